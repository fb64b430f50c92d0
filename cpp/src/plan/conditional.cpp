#include "plan/conditional.hpp"

#include "expression/algebra.hpp"
#include "expression/log_density.hpp"
#include "plan/ties.hpp"

namespace bspkl {
namespace {

using Kind = Conditional::Kind;

template <class Leaf>
bool every_leaf(const Conditional& c, Leaf leaf) {
  if (c.parts.empty()) return leaf(c);
  return std::ranges::all_of(c.parts, [&](const Conditional& p) { return every_leaf(p, leaf); });
}

/// A choice or mixture of the log probabilities that `of` gives for its parts.
template <class Of>
Ex blend(const Conditional& c, Of of) {
  Exs logs;
  for (const Conditional& part : c.parts) logs.push_back(of(part));
  if (c.kind == Kind::kChoice) return choose(c.args[0], logs);
  for (std::size_t i = 0; i < logs.size(); ++i) logs[i] = logs[i] + log(c.args[i]);
  return combine(Op::kLogSumExp, std::move(logs));
}

Ex between(Ex lower, Ex value, Ex upper) {
  return both(less_equal(lower, value), less_equal(value, upper));
}

Ex restricted(const Conditional& c, Ex value, Ex log_term) {
  if (log_term->is(-kInf)) return log_term;
  return log_term + indicator(between(c.args[0], value, c.args[1])) -
         c.parts[0].log_within(c.args[0], c.args[1]);
}

/// The number just below the values that are at least `lower`.
Ex exclusive(Family family, Ex lower) {
  return info(family).discrete ? -call(Op::kFloor, -lower) - 1 : lower;
}

bool alike(const Conditional& a, const Conditional& b) {
  return (a.kind == Kind::kPlain || a.kind == Kind::kDraw || a.kind == Kind::kListed) &&
         a.kind == b.kind && a.family == b.family && a.offset == b.offset &&
         a.args.size() == b.args.size();
}

/// The quantiles that vectorise; null for the others.
Ex direct_draw(Family family, const Exs& p, Ex z) {
  const auto waiting = [z] { return -call(Op::kLogNormalCdf, -z); };
  // clang-format off
  switch (family) {
    case Family::kNormal: return p[0] + p[1] * z;
    case Family::kUniform: return p[0] + (p[1] - p[0]) * call(Op::kNormalCdf, z);
    case Family::kExponential: return waiting() / p[0];
    case Family::kWeibull: return p[1] * exp(log(waiting()) / p[0]);
    case Family::kBernoulli: return less(call(Op::kNormalCdf, -z), p[0]);
    default: return {};
  }
  // clang-format on
}

/// Which of the `weights` the uniform `u` falls in.
Ex drawn_index(const Exs& weights, Ex u) {
  Exs passed{number(u, 0)};
  Ex total = passed[0];
  for (std::size_t i = 0; i + 1 < weights.size(); ++i) {
    total = total + weights[i];
    passed.push_back(less(total, u));
  }
  return sum(*u->graph, passed);
}

}  // namespace

Conditional Conditional::choice(Ex index, std::vector<Conditional> parts) {
  if (!std::ranges::all_of(parts, [&](const Conditional& p) { return alike(p, parts[0]); })) {
    return {Kind::kChoice, {index}, std::move(parts)};
  }
  Conditional merged = parts[0];
  Exs options(parts.size());
  for (std::size_t k = 0; k < merged.args.size(); ++k) {
    for (std::size_t i = 0; i < parts.size(); ++i) options[i] = parts[i].args[k];
    merged.args[k] = choose(index, options);
  }
  return merged;
}

Conditional Conditional::affine(Ex shift, double factor) const {
  if (shift->is(0) && factor == 1) return *this;
  if (kind == Kind::kDraw && has_location(family) && (factor > 0 || family != Family::kGumbel)) {
    Conditional moved = *this;
    Ex& location = moved.args[args.size() - 2];
    location = shift + factor * location;
    moved.args.back() = std::abs(factor) * args.back();
    return moved;
  }
  if (kind == Kind::kMixture) {
    Conditional moved = *this;
    for (Conditional& part : moved.parts) part = part.affine(shift, factor);
    return moved;
  }
  if (kind == Kind::kAffine) return parts[0].affine(shift + factor * args[0], factor * scale);
  return {Kind::kAffine, {shift}, {*this}, family, 0, factor};
}

Conditional Conditional::substituted(const Substitution& substitution) const {
  Conditional changed = *this;
  changed.args = substitute(args, substitution);
  for (Conditional& part : changed.parts) part = part.substituted(substitution);
  return changed;
}

bool Conditional::continuous() const {
  return every_leaf(*this, [](const Conditional& c) {
    return c.kind == Kind::kDraw && !info(c.family).discrete;
  });
}

bool Conditional::discrete() const {
  return every_leaf(*this, [](const Conditional& c) {
    return c.kind == Kind::kListed || (c.kind == Kind::kDraw && info(c.family).discrete);
  });
}

bool Conditional::explicit_form() const {
  return every_leaf(
      *this, [](const Conditional& c) { return c.kind != Kind::kPlain || c.args[0]->countable; });
}

bool Conditional::has_mixture() const {
  return kind == Kind::kMixture || std::ranges::any_of(parts, &Conditional::has_mixture);
}

Interval Conditional::range() const {
  switch (kind) {
    case Kind::kPlain:
      return args[0]->range;
    case Kind::kDraw: {
      const auto [lower, upper] = support(family, args);
      return {lower->range.lo, upper->range.hi};
    }
    case Kind::kListed:
      return {offset, offset + static_cast<double>(args.size()) - 1};
    case Kind::kTruncated:
      return intersect(parts[0].range(), {args[0]->range.lo, args[1]->range.hi});
    case Kind::kAffine: {
      const Interval inner = parts[0].range();
      const auto [lo, hi] = std::minmax({scale * inner.lo, scale * inner.hi});
      return Interval::enclosing(args[0]->range.lo + lo, args[0]->range.hi + hi);
    }
    default: {
      Interval all{kInf, -kInf};
      for (const Conditional& part : parts) all = hull(all, part.range());
      return all;
    }
  }
}

Ex Conditional::log_mass(Ex value) const {
  const Ex never = number(value, -kInf);
  switch (kind) {
    case Kind::kPlain:
      return indicator(same_value(args[0], value));
    case Kind::kDraw:
      if (!info(family).discrete || !value->integer) return never;
      if (family == Family::kBernoulli && value->boolean()) {
        return select(value, log(args[0]), log(1 - args[0]));
      }
      return value->constant() && !range().contains(value->value)
                 ? never
                 : bspkl::log_density(family, value, args);
    case Kind::kListed: {
      if (!value->integer) return never;
      Exs logs;
      for (Ex p : args) logs.push_back(log(p));
      return select(within(value, range()), choose(value - offset, logs), never);
    }
    case Kind::kTruncated:
      return restricted(*this, value, parts[0].log_mass(value));
    case Kind::kAffine:
      return never;
    default:
      return blend(*this, [&](const Conditional& part) { return part.log_mass(value); });
  }
}

Ex Conditional::log_density(Ex value) const {
  switch (kind) {
    case Kind::kDraw:
      if (family == Family::kLogNormal && value->positive()) {
        return bspkl::log_density(Family::kNormal, log(value), args) - log(value);
      }
      if (!info(family).discrete) return bspkl::log_density(family, value, args);
      [[fallthrough]];
    case Kind::kPlain:
    case Kind::kListed:
      return number(value, -kInf);
    case Kind::kTruncated:
      return restricted(*this, value, parts[0].log_density(value));
    case Kind::kAffine:
      return parts[0].log_density((value - args[0]) / scale) - std::log(std::abs(scale));
    default:
      return blend(*this, [&](const Conditional& part) { return part.log_density(value); });
  }
}

Ex Conditional::log_within(Ex lower, Ex upper) const {
  switch (kind) {
    case Kind::kPlain:
      return indicator(both(lower->is(-kInf) ? number(lower, 1) : at_most(lower, args[0]),
                            upper->is(kInf) ? number(upper, 1) : at_most(args[0], upper)));
    case Kind::kDraw:
      return log_between(family, exclusive(family, lower), upper, args);
    case Kind::kListed: {
      Exs inside;
      for (std::size_t i = 0; i < args.size(); ++i) {
        inside.push_back(args[i] *
                         between(lower, number(lower, offset + static_cast<double>(i)), upper));
      }
      return log(sum(*lower->graph, inside));
    }
    case Kind::kTruncated:
      return parts[0].log_within(max(lower, args[0]), min(upper, args[1])) -
             parts[0].log_within(args[0], args[1]);
    case Kind::kAffine:
      if (scale < 0) std::swap(lower, upper);
      return parts[0].log_within((lower - args[0]) / scale, (upper - args[0]) / scale);
    default:
      return blend(*this, [&](const Conditional& part) { return part.log_within(lower, upper); });
  }
}

Conditional Conditional::truncated_inside() const {
  Conditional inner = parts[0];
  const Ex lower = args[0];
  const Ex upper = args[1];
  const auto cut = [](Conditional part, Ex from, Ex to) {
    return Conditional{Kind::kTruncated, {from, to}, {std::move(part)}};
  };
  if (inner.kind == Kind::kTruncated) {
    return cut(inner.parts[0], max(lower, inner.args[0]), min(upper, inner.args[1]))
        .truncated_inside();
  }
  if (inner.kind == Kind::kDraw) return *this;
  if (inner.kind == Kind::kAffine) {
    Exs ends{(lower - inner.args[0]) / inner.scale, (upper - inner.args[0]) / inner.scale};
    if (inner.scale < 0) std::swap(ends[0], ends[1]);
    inner.parts[0] = cut(inner.parts[0], ends[0], ends[1]);
    return inner;
  }
  const Ex total = inner.log_within(lower, upper);
  for (std::size_t i = 0; i < inner.args.size() && inner.kind == Kind::kListed; ++i) {
    const Ex kept = between(lower, number(lower, inner.offset + static_cast<double>(i)), upper);
    inner.args[i] = inner.args[i] * kept * exp(-total);
  }
  for (std::size_t i = 0; i < inner.parts.size(); ++i) {
    const Ex kept = inner.parts[i].log_within(lower, upper);
    if (inner.kind == Kind::kMixture) inner.args[i] = inner.args[i] * exp(kept - total);
    // A part that is never drawn must still be a distribution.
    if (!kept->is(-kInf)) inner.parts[i] = cut(inner.parts[i], lower, upper);
  }
  return inner;
}

Ex Conditional::sample(Ex z) const {
  const Ex u = call(Op::kNormalCdf, z);
  const auto quantile = [&](const Conditional& c, Ex lower, Ex upper) {
    Exs inputs{z, exclusive(c.family, lower), upper};
    inputs.insert(inputs.end(), c.args.begin(), c.args.end());
    return folded(Op::kQuantile, inputs, {}, c.family);
  };
  Exs options;
  switch (kind) {
    case Kind::kPlain:
      return args[0];
    case Kind::kDraw:
      if (const Ex direct = direct_draw(family, args, z)) return direct;
      return quantile(*this, number(u, -kInf), number(u, kInf));
    case Kind::kListed:
      return drawn_index(args, u) + offset;
    case Kind::kTruncated:
      return parts[0].kind == Kind::kDraw ? quantile(parts[0], args[0], args[1])
                                          : truncated_inside().sample(z);
    case Kind::kAffine:
      return args[0] + scale * parts[0].sample(z);
    case Kind::kChoice:
      for (const Conditional& part : parts) options.push_back(part.sample(z));
      return choose(args[0], options);
    case Kind::kMixture:
      break;
  }
  Ex before = number(u, 0);  // What is left of u after picking a part is uniform again.
  for (std::size_t i = 0; i < parts.size(); ++i) {
    options.push_back(parts[i].sample(call(Op::kProbit, (u - before) / args[i])));
    before = before + args[i];
  }
  return choose(drawn_index(args, u), options);
}

}  // namespace bspkl
