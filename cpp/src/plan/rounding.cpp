#include "plan/rounding.hpp"

#include "expression/algebra.hpp"
#include "expression/log_density.hpp"
#include "expression/solve.hpp"
#include "expression/traverse.hpp"

namespace bspkl {
namespace {

constexpr double kNear = 1e-4;
constexpr double kFarWidths = 1e4;
/// Smaller errors are left to the allowance that every answer has.
constexpr double kNoticed = 1e-13;
/// No variable can be told from zero below this.
constexpr double kLeastNumber = 1e-300;
/// Below this shape, more than 1e-9 of a Gamma lies under the least number.
constexpr double kUnderflowingShape = 0.03;
/// Below this shape, more than 1e-8 of a Beta lies within a rounding of 1.
constexpr double kCrowdingShape = 0.5;
/// Where a Beta's two parts meet. Both would count a reading just there, so it is no round number.
constexpr double kSeam = 0.4971498726941339;

/// Whether an operand of `total` is a multiple of a real variable that no other has. The sum then
/// varies as much as that variable does, and the integrals judge its rounding.
bool has_free_term(Ex total) {
  ExMap<int> readers;
  for (Ex term : total->args) {
    for (Ex x : term->variables) ++readers[x];
  }
  const auto free = [&](Ex x) { return x->op == Op::kVariable && x->has_real && readers[x] == 1; };
  return std::ranges::any_of(total->args, [&](Ex term) {
    return free(term) || (term->op == Op::kProduct && std::ranges::any_of(term->args, free));
  });
}

bool is_fixed_draw(const Conditional& c) {
  return c.kind == Conditional::Kind::kDraw &&
         std::ranges::all_of(c.args, &Node::constant, &Ex::operator*);
}

}  // namespace

double RoundingWatch::median_size(Ex a) {
  if (a->constant()) return std::abs(a->value);
  Guide::Draws sizes = guide_.draws(a);
  for (double& x : sizes) x = std::isnan(x) ? kInf : std::abs(x);
  std::ranges::sort(sizes);
  return sizes[sizes.size() / 2];
}

void RoundingWatch::charge(int variable, double error) {
  if (error > kNoticed) errors_[variable] = std::max(errors_[variable], error);
}

bool RoundingWatch::near_one(Ex a) {
  if (a->range.hi < 1 - kNear || a->range.lo > 1 + kNear) return false;
  return (a->constant() || !a->integer) && median_size(a - 1) < kNear;
}

void RoundingWatch::sum(Ex total, int variable) {
  if (total->op != Op::kSum || !total->diffuse || (total->args.size() == 1 && total->value == 0))
    return;
  const bool one_sign = std::ranges::all_of(total->args, [](Ex a) { return a->range.lo >= 0; }) &&
                        std::ranges::min(total->numbers) > 0 && total->value >= 0;
  if (one_sign || has_free_term(total)) return;
  Guide::Draws ratios{};  // Of the terms to their sum.
  ratios.fill(std::abs(total->value));
  for (std::size_t k = 0; k < total->args.size(); ++k) {
    const Guide::Draws terms = guide_.draws(total->args[k]);
    for (std::size_t i = 0; i < terms.size(); ++i)
      ratios[i] += std::abs(total->numbers[k] * terms[i]);
  }
  const Guide::Draws totals = guide_.draws(total);
  for (std::size_t i = 0; i < totals.size(); ++i) {
    ratios[i] /= std::abs(totals[i]);
    if (std::isnan(ratios[i])) ratios[i] = 0;
  }
  // A sum that cancels at some draws alone is larger at the others, which then decide.
  std::ranges::sort(ratios);
  charge(variable, 8 * kEpsilon * ratios[1]);
}

void RoundingWatch::logarithm(Ex a) {
  if (a->op != Op::kVariable || a->range != Interval{0, kInf}) return;
  const Conditional& c = problem_.variables.conditionals.at(a);
  if (is_fixed_draw(c) && c.family == Family::kGamma && c.args[0]->value < kUnderflowingShape)
    strained_[a] = 0;
}

void RoundingWatch::complement(Ex p, int variable) {
  charge(variable, 4 * kEpsilon / median_size(p - 1));
}

void RoundingWatch::comparison(Ex a, double bound, int variable) {
  const Interval range = a->range;
  if (a->countable || a->op == Op::kVariable || !(range.lo < bound && bound < range.hi)) return;
  const Ex x = a->variables[0];
  if (a->variables.size() == 1 && x->range != Interval{}) {
    const auto cut = threshold(a - bound, x);
    for (const double end : {x->range.lo, x->range.hi}) {
      if (!cut || !cut->at->constant() || std::isinf(end)) continue;
      const double blur = std::max(4 * kEpsilon * std::abs(end), kLeastNumber);
      const double distance = std::abs(cut->at->value - end);
      charge(variable, blur / distance);
      if (distance < 1e6 * blur) strained_[x] = end;
    }
  }
  double lost = 0;
  for (Ex side : a->op == Op::kMin || a->op == Op::kMax ? a->args : std::span<const Ex>(&a, 1)) {
    const double offset = side->op == Op::kSum ? side->value : 0;
    lost = std::max(lost, std::abs(offset - bound - offset + bound));
  }
  if (lost <= kNoticed * std::abs(bound)) return;
  const double room =
      std::min({bound - range.lo, range.hi - bound, 0.1 * guide_.typical(a).width()});
  charge(variable, 4 * lost / room);
}

std::optional<std::pair<double, Conditional>> RoundingWatch::from_far_origin(const Conditional& c) {
  if (c.kind != Conditional::Kind::kDraw || info(c.family).discrete) return std::nullopt;
  const bool ordered = info(c.family).ordered;
  if (ordered ? !is_fixed_draw(c) : !has_location(c.family)) return std::nullopt;
  const std::size_t first = ordered ? 0 : c.args.size() - 2;
  const Ex place = c.args[first];
  const double origin = place->constant() || place->op == Op::kSum ? place->value : 0;
  const double near = std::abs(origin) / kFarWidths;
  if (near == 0) return std::nullopt;
  const Ex last = c.args.back();
  const double width = ordered                 ? last->value - origin
                       : last->range.hi < kInf ? last->range.hi
                                               : median_size(last);
  if (!(width < near) || !(median_size(place - origin) < near)) return std::nullopt;
  Conditional moved = c;
  for (std::size_t k = first; k < (ordered ? c.args.size() : first + 1); ++k)
    moved.args[k] = c.args[k] - origin;
  return std::pair(origin, moved);
}

bool rounds_an_end(const Conditional& c) {
  if (c.kind != Conditional::Kind::kAffine || !c.args[0]->constant()) return false;
  const Interval inner = c.parts[0].range();
  const auto rounded = [&](double end) {
    return std::isfinite(end) && !(end == 0 && c.args[0]->is(0));
  };
  return rounded(inner.lo) || rounded(inner.hi);
}

Ex measured_from(double end, const Conditional& draw, const Realise& realise) {
  if (!is_fixed_draw(draw)) return {};
  Exs p = draw.args;
  const auto drawn = [&](Family family, Exs parameters) {
    return realise(Conditional::draw(family, std::move(parameters)));
  };
  if (draw.family == Family::kBeta && end == 1) return 1 - drawn(Family::kBeta, {p[1], p[0]});
  if (draw.family == Family::kGamma) {  // A product whose log is a sum, and cannot underflow.
    const Ex fall = drawn(Family::kExponential, {p[0]});
    return drawn(Family::kGamma, {p[0] + 1, p[1]}) * exp(-fall);
  }
  if (!info(draw.family).ordered || info(draw.family).discrete) return {};
  const double sign = p.back()->is(end) ? -1 : 1;
  if (sign < 0) std::ranges::reverse(p);
  for (Ex& point : p) point = sign * (point - end);
  return sign * drawn(draw.family, p) + end;
}

Ex measured_from_poles(const Conditional& draw, const Realise& realise) {
  if (!is_fixed_draw(draw) || draw.family != Family::kBeta) return {};
  const double a = draw.args[0]->value;
  const double b = draw.args[1]->value;
  if (!(b < kCrowdingShape)) return {};
  if (!(a < 1)) return measured_from(1, draw, realise);
  // Evidence may leave the mass at either pole, so each part is measured from its own.
  Graph& graph = *draw.args[0]->graph;
  const Ex zero = graph.constant(0);
  const std::array ends{graph.constant(kSeam), graph.constant(1 - kSeam)};
  const std::array sides{draw, Conditional::draw(Family::kBeta, {draw.args[1], draw.args[0]})};
  Exs masses;
  Exs distances;
  for (const std::size_t i : {0, 1}) masses.push_back(exp(sides[i].log_within(zero, ends[i])));
  const Ex upper = realise({Conditional::Kind::kListed, masses});
  for (const std::size_t i : {0, 1})
    distances.push_back(realise({Conditional::Kind::kTruncated, {zero, ends[i]}, {sides[i]}}));
  return choose(upper, Exs{distances[0], 1 - distances[1]});
}

}  // namespace bspkl
