#include "expression/log_density.hpp"

#include <numbers>

#include "expression/rewrite.hpp"

namespace bspkl {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

/// Above this count or shape, the plain formulas lose more than 1e-10 to cancellation.
constexpr double kLarge = 3e4;

int location_of(Family family) {
  switch (family) {
    case Family::kNormal:
    case Family::kCauchy:
    case Family::kLaplace:
    case Family::kLogistic:
    case Family::kGumbel:
      return 0;
    case Family::kStudentT:
      return 1;
    default:
      return -1;
  }
}

/// Moves the location, or the lower end of a bounded family, to zero. Returns the shift.
Ex centre(Family family, Exs& parameters) {
  const Ex zero = number(parameters[0], 0);
  if (const int k = location_of(family); k >= 0) return std::exchange(parameters[k], zero);
  if (!info(family).ordered) return zero;
  const Ex lower = parameters[0];
  for (Ex& p : parameters) p = p - lower;
  return lower;
}

Ex lgamma(Ex a) { return call(Op::kLgamma, a); }
/// `sign * lgamma(a)`, lowered by its rounding error. Far out in the tail of an unknown shape that
/// error is vast, and must not pass for a peak.
Ex cautious_lgamma(double sign, Ex a) {
  return (a->range.hi > 1e12 && !a->constant() ? sign - 4e-15 : sign) * lgamma(a);
}
Ex xlogy(Ex x, Ex y) { return call(Op::kTimes, x, log(y)); }
Ex poisson_kernel(Ex x, Ex mean) { return call(Op::kLogPoisson, x, mean); }
bool large(Ex a) { return a->constant() ? a->value > kLarge : a->integer && a->range.hi > kLarge; }

Ex normal(Ex z, Ex sigma) { return -0.5 * pow(z / sigma, 2) - log(sigma) - 0.5 * std::log(2 * pi); }
Ex cauchy(Ex z, Ex scale) { return -call(Op::kLog1pSquare, z / scale) - log(scale) - std::log(pi); }

Ex student(Ex z, Ex df, Ex scale) {
  // log Γ((df + 1)/2) - log Γ(df/2) - log(df π)/2, by Stirling, which is exact for any df.
  const Ex constant = call(Op::kStirlingError, 0.5 * df + 0.5) -
                      call(Op::kStirlingError, 0.5 * df) + 0.5 * df * log(pow(df, -1) + 1) -
                      0.5 * (1 + std::log(2 * pi));
  return constant - log(scale) - 0.5 * (df + 1) * call(Op::kLog1pSquare, z / (scale * sqrt(df)));
}

Ex gamma(Ex x, Ex shape, Ex rate) {
  if (shape->constant() && large(shape)) return poisson_kernel(shape - 1, rate * x) + log(rate);
  return shape * log(rate) + cautious_lgamma(-1, shape) + xlogy(shape - 1, x) - rate * x;
}

/// Loader's form of the binomial probability of `hits` and `misses`.
Ex saddle_point(Ex hits, Ex misses, Ex p) {
  const Ex n = hits + misses;
  return poisson_kernel(hits, n * p) + poisson_kernel(misses, n * (1 - p)) - poisson_kernel(n, n);
}

Ex beta(Ex x, Ex a, Ex b) {
  if (a->constant() && b->constant() && large(a + b) && a->value >= 1 && b->value >= 1) {
    return saddle_point(a - 1, b - 1, x) + log(a + b - 1);
  }
  return cautious_lgamma(1, a + b) - lgamma(a) - lgamma(b) + xlogy(a - 1, x) + xlogy(b - 1, 1 - x);
}

Ex binomial(Ex k, Ex n, Ex p) {
  if (large(n)) return saddle_point(k, n - k, p);
  return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) + xlogy(k, p) + xlogy(n - k, 1 - p);
}

Ex negative_binomial(Ex k, Ex n, Ex p) {
  if (large(k) || large(n)) return saddle_point(n, k, p) + log(n) - log(n + k);
  return lgamma(k + n) - lgamma(n) - lgamma(k + 1) + n * log(p) + xlogy(k, 1 - p);
}

Ex triangular(Ex x, Ex mode, Ex width) {
  const Ex falling = select(less(mode, width), (width - x) / (width - mode), number(x, 1));
  return log(select(less(x, mode), x / mode, falling)) - log(width) + ln2;
}

/// The formula inside the support, for centred parameters.
Ex formula(Family family, Ex x, std::span<const Ex> p) {
  switch (family) {
    case Family::kNormal:
      return normal(x, p[1]);
    case Family::kLogNormal:
      return normal(log(x) - p[0], p[1]) - log(x);
    case Family::kHalfNormal:
      return normal(x, p[0]) + ln2;
    case Family::kStudentT:
      return student(x, p[0], p[2]);
    case Family::kCauchy:
      return cauchy(x, p[1]);
    case Family::kHalfCauchy:
      return cauchy(x, p[0]) + ln2;
    case Family::kLaplace:
      return -abs(x) / p[1] - log(p[1]) - ln2;
    case Family::kLogistic:
      return call(Op::kLogSigmoid, x / p[1]) + call(Op::kLogSigmoid, -x / p[1]) - log(p[1]);
    case Family::kGumbel:
      return -x / p[1] - exp(-x / p[1]) - log(p[1]);
    case Family::kUniform:
      return -log(p[1]);
    case Family::kTriangular:
      return triangular(x, p[1], p[2]);
    case Family::kPert:
      return beta(x / p[2], 4 * p[1] / p[2] + 1, 4 * (p[2] - p[1]) / p[2] + 1) - log(p[2]);
    case Family::kBeta:
      return beta(x, p[0], p[1]);
    case Family::kExponential:
      return log(p[0]) - p[0] * x;
    case Family::kGamma:
      return gamma(x, p[0], p[1]);
    case Family::kInverseGamma:
      return gamma(pow(x, -1), p[0], p[1]) - 2 * log(x);
    case Family::kChiSquared:
      return gamma(x, 0.5 * p[0], number(x, 0.5));
    case Family::kWeibull:
      return log(p[0]) - log(p[1]) + xlogy(p[0] - 1, x / p[1]) - exp(p[0] * log(x / p[1]));
    case Family::kPareto:
      return log(p[1]) - log(x) - p[1] * log(x / p[0]);
    case Family::kBernoulli:
      return select(above_zero(x, true), log(p[0]), log(1 - p[0]));
    case Family::kBinomial:
      return binomial(x, p[0], p[1]);
    case Family::kPoisson:
      return large(x) ? poisson_kernel(x, p[0]) : xlogy(x, p[0]) - p[0] - lgamma(x + 1);
    case Family::kGeometric:
      return xlogy(x - 1, 1 - p[0]) + log(p[0]);
    case Family::kNegativeBinomial:
      return negative_binomial(x, p[0], p[1]);
    case Family::kDiscreteUniform:
      return -log(p[1] + 1);
  }
  return {};
}

Ex is_whole(Ex a) { return equal(a, call(Op::kFloor, a)); }

Ex expanded(Family family, Ex x, std::span<const Ex> parameters) {
  const auto [lower, upper] = support(family, parameters);
  Exs terms{formula(family, x, parameters)};
  if (!lower->is(-kInf)) terms.push_back(indicator(less_equal(lower, x)));
  if (!upper->is(kInf)) terms.push_back(indicator(less_equal(x, upper)));
  if (info(family).discrete) terms.push_back(indicator(is_whole(x)));
  const bool outside = std::ranges::any_of(terms, [](Ex t) { return t->is(-kInf); });
  return outside ? number(x, -kInf) : sum(*x->graph, terms);
}

/// A count's probability between limits within its support, from the complement of its last
/// parameter. Null unless that has more digits than the parameter near 1, as a sigmoid's has.
Ex between_by_complement(Family family, Ex lower, Ex upper, const Exs& p) {
  const bool trials = family == Family::kBinomial;
  if (!trials && family != Family::kGeometric && family != Family::kNegativeBinomial) return {};
  const Ex q = 1 - p.back();
  if (q->constant() || q->op == Op::kSum) return {};
  const Ex n = p.size() == 2 ? p[0] : number(q, 1);
  const auto whole = [](Ex a) { return a->is(kInf) ? a : call(Op::kFloor, a); };
  if (trials)
    return folded(Op::kLogBetween, Exs{n - whole(upper) - 1, n - whole(lower) - 1, n, q}, {},
                  Family::kBinomial);
  const auto beyond = [&](Ex limit) {
    const Ex failures = whole(limit) + (family == Family::kGeometric ? 0 : 1);
    const Exs beta{number(q, 0), q, max(failures, number(q, 1)), n};
    return select(above_zero(failures, true), folded(Op::kLogBetween, beta, {}, Family::kBeta),
                  number(q, 0));
  };
  if (upper->is(kInf)) return beyond(lower);
  return beyond(lower) + log(-call(Op::kExpm1, min(beyond(upper) - beyond(lower), number(q, 0))));
}

Ex meets(Constraint constraint, Ex p) {
  if (p->constant() && !std::isfinite(p->value)) return number(p, 0);
  switch (constraint) {
    case Constraint::kReal:
      return number(p, 1);
    case Constraint::kPositive:
      return above_zero(p, true);
    case Constraint::kNonNegative:
      return above_zero(p, false);
    case Constraint::kProbability:
      return within(p, {0, 1});
    case Constraint::kPositiveProbability:
      return both(above_zero(p, true), within(p, {0, 1}));
    case Constraint::kInteger:
      return is_whole(p);
    case Constraint::kCount:
      return both(above_zero(p, false), is_whole(p));
  }
  return {};
}

}  // namespace

bool has_location(Family family) { return location_of(family) >= 0; }

Ex log_density(Family family, Ex value, std::span<const Ex> parameters) {
  Exs args(parameters.begin(), parameters.end());
  const Ex shift = centre(family, args);
  args.insert(args.begin(), value - shift);
  return value->graph->node(Op::kDensity, args, {}, 0, family);
}

Ex log_between(Family family, Ex lower, Ex upper, std::span<const Ex> parameters) {
  if (lower->is(-kInf) && upper->is(kInf)) return number(lower, 0);
  Exs args(parameters.begin(), parameters.end());
  const Ex shift = centre(family, args);
  lower = lower - shift;
  upper = upper - shift;
  const bool tail = lower->is(-kInf) || upper->is(kInf);
  if (tail && (family == Family::kNormal || family == Family::kLogistic)) {  // These vectorise.
    const Op op = family == Family::kNormal ? Op::kLogNormalCdf : Op::kLogSigmoid;
    return call(op, (upper->is(kInf) ? -lower : upper) / args[1]);
  }
  if (upper->is(kInf) && (family == Family::kExponential || family == Family::kWeibull)) {
    const Ex age = max(lower, number(lower, 0));
    return family == Family::kExponential ? -args[0] * age : -exp(args[0] * log(age / args[1]));
  }
  // Clipping to the support shows where the probability has kinks, and where it is zero.
  const auto [first, last] = support(family, args);
  const Ex before = info(family).discrete ? first - 1 : first;
  if (!lower->is(-kInf) || !before->is(-kInf)) lower = max(lower, before);
  if (!upper->is(kInf) || !last->is(kInf)) upper = min(upper, last);
  if (family == Family::kBernoulli) {
    const auto inside = [&](double k) {
      return both(above_zero(k - lower, true), above_zero(upper - k, false));
    };
    return select(inside(0), select(inside(1), number(lower, 0), log(1 - args[0])),
                  select(inside(1), log(args[0]), number(lower, -kInf)));
  }
  // As the probability nears 1, only a range that leaves out the surest value loses digits.
  const bool binomial = family == Family::kBinomial;
  const Ex flipped = (binomial ? upper == last : lower == before)
                         ? Ex()
                         : between_by_complement(family, lower, upper, args);
  args.insert(args.begin(), {lower, upper});
  const Ex direct = folded(Op::kLogBetween, args, {}, family);
  return flipped ? select(above_zero(args.back() - 0.5, true), flipped, direct) : direct;
}

Exs requirements(Family family, std::span<const Ex> parameters) {
  const FamilyInfo& about = info(family);
  Exs conditions;
  Ex ordered = number(parameters[0], 1);
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    conditions.push_back(meets(about.parameters[k].constraint, parameters[k]));
    if (about.ordered && k > 0)
      ordered = both(ordered, less_equal(parameters[k - 1], parameters[k]));
  }
  if (about.ordered && !about.discrete) {
    ordered = both(ordered, less(parameters.front(), parameters.back()));
  }
  conditions.push_back(ordered);
  return conditions;
}

std::pair<Ex, Ex> support(Family family, std::span<const Ex> p) {
  const auto constant = [&](double value) { return number(p[0], value); };
  if (info(family).ordered) return {p.front(), p.back()};
  if (has_location(family)) return {constant(-kInf), constant(kInf)};
  switch (family) {
    case Family::kBeta:
    case Family::kBernoulli:
      return {constant(0), constant(1)};
    case Family::kBinomial:
      return {constant(0), p[0]};
    case Family::kPareto:
      return {p[0], constant(kInf)};
    case Family::kGeometric:
      return {constant(1), constant(kInf)};
    default:
      return {constant(0), constant(kInf)};
  }
}

Exs expand_densities(std::span<const Ex> roots) {
  // Densities are terms, so they stand only under sums and choices.
  const Exs nodes = below(roots, [](Ex n) {
    return n->op == Op::kDensity || n->op == Op::kSum || n->op == Op::kChoose ||
           n->op == Op::kLogSumExp;
  });
  return transform(roots, nodes, [](Ex n, const Exs& args) {
    if (n->op != Op::kDensity) return rebuild(n, args);
    return expanded(n->family, args[0], std::span(args).subspan(1));
  });
}

Ex expand_densities(Ex root) { return expand_densities({&root, 1})[0]; }

}  // namespace bspkl
