#include "plan/knots.hpp"

#include "expression/log_density.hpp"
#include "expression/solve.hpp"
#include "expression/zeros.hpp"
#include "plan/factor.hpp"

namespace bspkl {
namespace {

constexpr int kHighestKink = 3;
constexpr std::size_t kMostKinks = 24;
constexpr std::size_t kMostSoftKnots = 48;
constexpr std::size_t kMostBends = 200;
constexpr int kLargestSoftEquation = 60;
constexpr double kLongestIndex = 4096;

/// A value near the peak of a family with the given centred parameters; null if it has no peak.
Ex centre_of(Family family, std::span<const Ex> p) {
  if (has_location(family)) return number(p[0], 0);
  // clang-format off
  switch (family) {
    case Family::kLogNormal: return exp(p[0]);
    case Family::kGamma: return p[0] / p[1];
    case Family::kInverseGamma: return p[1] / p[0];
    case Family::kWeibull:
    case Family::kPert: return p[1];
    case Family::kBeta: return p[0] / (p[0] + p[1]);
    case Family::kPoisson:
    case Family::kChiSquared: return p[0];
    case Family::kBinomial: return p[0] * p[1];
    case Family::kNegativeBinomial: return p[0] * (1 - p[1]) / p[1];
    default: return {};
  }
  // clang-format on
}

class Collector {
 public:
  Collector(const Steps& steps, bool mixture) : steps_(steps), mixture_(mixture) {}

  void add(Ex zero, int order, bool anchor = true) {
    // What cannot change sign has no knot inside the range, though it may have a peak at an end.
    const bool hard = order < Knot::kSoft;
    if (zero->variables.empty() || !zero->range.contains(0) ||
        (!hard && zero->size > kLargestSoftEquation))
      return;
    if (hard && zero->diffuse && (zero->range.lo == 0 || zero->range.hi == 0) &&
        zero->op != Op::kAbs)
      return;
    if (zero->op == Op::kSum && zero->numbers[0] < 0) zero = -zero;
    found.push_back({zero, order, anchor});
  }

  void visit(Ex n) {
    const auto a = n->args;
    switch (n->op) {
      case Op::kPositive:
      case Op::kNonNegative:
      case Op::kZero:
      case Op::kAtan2:
        return add(a[0], 0);
      case Op::kAbs:
        return add(a[0], 1);
      case Op::kMin:
      case Op::kMax:
        for (std::size_t i = 0; i < a.size() && a.size() <= 16; ++i) {
          for (std::size_t j = 0; j < i; ++j) add(a[i] - a[j], 1);
        }
        return;
      case Op::kProduct:
        for (std::size_t k = 0; k < a.size(); ++k) {
          // A divisor that keeps its sign can vanish only at the knots of its own parts.
          if (n->numbers[k] < 0 && (a[k]->range.lo < 0 || a[k]->size <= kLargestSoftEquation))
            add(a[k], 0);
          if (n->numbers[k] > 1) add(a[k], Knot::kHidden, false);
        }
        return;
      case Op::kSigmoid:
      case Op::kLogSigmoid:
      case Op::kTanh:
      case Op::kAtan:
      case Op::kNormalCdf:
      case Op::kLogNormalCdf:
        return add(a[0], Knot::kSoft);
      case Op::kChoose:
      case Op::kTable:
      case Op::kRank:
        for (Ex index : n->op == Op::kTable ? a : a.first(1)) visit_index(index, n);
        return;
      case Op::kDensity:
        return visit_density(n);
      case Op::kLogBetween:
        add(a[1] - a[0], 1);
        if (const Ex centre = centre_of(n->family, a.subspan(2))) {
          for (Ex end : a.first(2)) add(end - centre, Knot::kSoft);
        }
        return;
      case Op::kMessage:
        return visit_message(n);
      default:
        return;
    }
  }

  std::vector<Knot> found;

 private:
  /// A long integer axis is fitted as if smooth, so each value that is looked up needs a knot.
  void visit_index(Ex index, Ex n) {
    const bool on_tree = std::ranges::any_of(
        index->variables, [](Ex v) { return v->integer && v->range.width() >= 64; });
    if (!on_tree || index->boolean() || index->op == Op::kRank) return;
    if (n->op == Op::kRank) {
      for (double key : n->numbers) add(index - key, 0);
    } else if (index->range.width() < kLongestIndex) {
      for (int k = 0; k <= static_cast<int>(index->range.width()); ++k)
        add(index - (index->range.lo + k), 0);
    }
  }

  void visit_density(Ex n) {
    const Ex z = n->args[0];
    const auto p = n->args.subspan(1);
    const auto [lower, upper] = support(n->family, p);
    if (!lower->is(-kInf) && (z - lower)->range.lo < 0) add(z - lower, 0);
    if (!upper->is(kInf) && (upper - z)->range.lo < 0) add(upper - z, 0);
    if (n->family == Family::kTriangular) add(z - p[1], 1);
    if (n->family == Family::kLaplace) return add(z, 1);
    const Ex centre = centre_of(n->family, p);
    if (!centre) return;
    const bool normal = n->family == Family::kNormal;
    if (has_location(n->family) || mixture_ || n->size < 12)
      add(z - centre, mixture_ ? Knot::kHidden : Knot::kSoft,
          !normal && (mixture_ || has_location(n->family)));
    // Further down, a Gumbel's log overflows, and no node would come between that and its peak.
    if (n->family == Family::kGumbel) add(z + 4 * p.back(), Knot::kHidden, false);
    const bool heavy = n->family == Family::kCauchy || n->family == Family::kStudentT;
    if (heavy || (mixture_ && has_location(n->family))) {
      for (const double side : {-1, 1})
        add(z + side * (normal ? 8 : heavy ? 1.5 : 20) * p.back(), Knot::kHidden, false);
    }
  }

  void visit_message(Ex n) {
    const Step& step = steps_[message_of(n)];
    Substitution arguments;
    for (std::size_t k = 0; k < step.axes.size(); ++k) {
      arguments.emplace_back(step.axes[k].slot, n->args[k]);
      const Interval domain = step.axes[k].domain;
      const int order = n->args[k]->diffuse ? 1 : 0;
      if (domain.lo > n->args[k]->range.lo) add(n->args[k] - domain.lo, order);
      if (domain.hi < n->args[k]->range.hi) add(n->args[k] - domain.hi, order);
    }
    for (const Knot& kink : step.kinks)
      add(substitute(kink.zero, arguments), kink.order, kink.anchor);
  }

  const Steps& steps_;
  bool mixture_;
};

/// Keeps one knot for each equation, the lowest orders first.
void tidy(std::vector<Knot>& knots) {
  std::ranges::sort(knots, [](const Knot& a, const Knot& b) {
    return a.zero != b.zero ? a.zero < b.zero
                            : std::pair(a.order, b.anchor) < std::pair(b.order, a.anchor);
  });
  knots.erase(std::ranges::unique(knots, {}, &Knot::zero).begin(), knots.end());
  std::ranges::stable_sort(knots, {}, &Knot::order);
  for (std::size_t i = 0; i < knots.size() && knots.size() <= 4 * kMostKinks; ++i) {
    const Ex a = knots[i].zero;
    const auto rounded = [a](const Knot& k) {
      return a->op == Op::kSum && k.zero->op == Op::kSum &&
             std::abs(a->value - k.zero->value) <= 1e-14 * std::abs(a->value) &&
             std::ranges::equal(a->args, k.zero->args) &&
             std::ranges::equal(a->numbers, k.zero->numbers);
    };
    knots.erase(
        std::remove_if(knots.begin() + static_cast<std::ptrdiff_t>(i) + 1, knots.end(), rounded),
        knots.end());
  }
}

/// Thins the knots of a range of orders evenly. Refinement finds what they would have shown.
void thin(std::vector<Knot>& knots, int least, int greatest, std::size_t most) {
  const auto chosen = [&](const Knot& k) { return k.order >= least && k.order <= greatest; };
  const std::size_t stride =
      static_cast<std::size_t>(std::ranges::count_if(knots, chosen)) / most + 1;
  std::size_t seen = 0;
  std::erase_if(knots, [&](const Knot& k) { return chosen(k) && seen++ % stride != 0; });
}

/// Where `zero` turns in `x`, if that does not depend on anything else.
Exs turning_points(Ex zero, Ex x) {
  const Ex slope = derivative(zero, x);
  std::vector<double> zeros;
  if (slope->variables.size() == 1 && slope->has(x))
    ZeroFinder(slope, x, {}).find(x->range, {-1, 1}, {}, zeros);
  Exs points;
  for (std::size_t i = 0; i < std::min(zeros.size(), kMostKinks); ++i)
    points.push_back(number(x, zeros[i]));
  return points;
}

/// Where the peak of a kernel crosses a jump, along one axis of two. If the kernel is narrow, two
/// such places bound a stripe that no node need meet.
Exs stripe_edges(const Step& step, const std::vector<Knot>& jumps) {
  const Ex x = step.variable.slot;
  Exs edges;
  if (step.tree_axes() != 2 || !step.on_line() || x->integer || jumps.empty()) return edges;
  for (Ex n : depending_on({&step.body, 1}, x)) {
    if (n->op != Op::kDensity || !has_location(n->family)) continue;
    for (Ex peak : places_of({n->args[0]}, x).value_or(Exs())) {
      for (const Knot& jump : jumps) {
        const Ex edge = substitute(jump.zero, x, peak);
        const auto moves = [edge](const Axis& a) { return a.states == 0 && edge->has(a.slot); };
        if (jump.order == 0 && std::ranges::count_if(step.axes, moves) == 1) edges.push_back(edge);
      }
    }
  }
  return edges;
}

}  // namespace

std::vector<Knot> knots_of(Ex body, const Steps& steps, bool mixture) {
  const Exs nodes = below({&body, 1}, [](Ex n) { return !n->variables.empty(); });
  Collector collector(
      steps, mixture || std::ranges::any_of(nodes, [](Ex n) { return n->op == Op::kLogSumExp; }));
  for (Ex n : nodes) collector.visit(n);
  tidy(collector.found);
  thin(collector.found, 1, Knot::kSoft - 1, kMostBends);
  thin(collector.found, Knot::kSoft, Knot::kHidden, kMostSoftKnots);
  return std::move(collector.found);
}

std::optional<Exs> places_of(const Knot& knot, Ex x) {
  const auto found = solve(knot.zero, x, number(x, 0));
  if (!found) return std::nullopt;
  Exs places;
  for (const Root& root : found->roots) places.push_back(root.value);
  return places;
}

bool narrow(Limits& limits, Ex condition, Ex x) {
  const bool negated = condition->op == Op::kNot;
  const Ex comparison = negated ? condition->args[0] : condition;
  if (!is_comparison(comparison->op) || (negated && comparison->op == Op::kZero)) return false;
  const auto cut = threshold(comparison->args[0], x);
  if (!cut) return false;
  const Ex above = comparison->op == Op::kZero ? number(x, 1)
                   : negated                   ? negation(cut->rising)
                                               : cut->rising;
  const Ex beneath = comparison->op == Op::kZero ? above : negation(above);
  limits.lower = max(limits.lower, select(above, cut->at, number(x, -kInf)));
  limits.upper = min(limits.upper, select(beneath, cut->at, number(x, kInf)));
  return true;
}

Limits limits_of(Ex body, Ex x) {
  Limits limits{number(x, x->range.lo), number(x, x->range.hi)};
  const bool many = body->op == Op::kSum;
  for (std::size_t k = 0; k < (many ? body->args.size() : 1); ++k) {
    const Ex term = many ? body->args[k] : body;
    if (!term->has(x) || (many && body->numbers[k] < 0)) continue;
    Exs conditions;
    if (term->op == Op::kIndicator) conditions.push_back(term->args[0]);
    if (term->op == Op::kLogBetween) conditions.push_back(less(term->args[0], term->args[1]));
    if (term->op == Op::kDensity) {
      const auto [lower, upper] = support(term->family, term->args.subspan(1));
      if (!lower->is(-kInf)) conditions.push_back(less_equal(lower, term->args[0]));
      if (!upper->is(kInf)) conditions.push_back(less_equal(term->args[0], upper));
    }
    for (std::size_t i = 0; term->op == Op::kMessage && i < term->args.size(); ++i) {
      conditions.push_back(within(term->args[i], {term->numbers[2 * i], term->numbers[2 * i + 1]}));
    }
    for (const Ex& condition : conditions) {
      for (Ex part : conjuncts(condition)) {
        if (part->has(x)) narrow(limits, part, x);
      }
    }
  }
  return limits;
}

std::vector<Knot> kinks_of(const Step& step, const Steps& steps) {
  const Ex x = step.variable.slot;
  Collector out(steps, false);
  std::vector<Knot> moving;
  for (const Knot& knot : knots_of(step.delta ? step.body + abs(step.delta) : step.body, steps)) {
    if (!knot.hard()) continue;
    if (x && knot.zero->has(x)) {
      moving.push_back(knot);
    } else {
      out.found.push_back(knot);
    }
  }
  moving.resize(std::min(moving.size(), kMostKinks));
  for (Ex edge : stripe_edges(step, moving)) out.add(edge, kHighestKink);

  // Integration raises the order by one, but a sum or a delta does not.
  const auto meet = [&](Ex place, int order, Ex own) {
    for (const Knot& other : moving) {
      // An expression that is flat on one side of the place passes the other knot on as it is.
      const bool flat = !other.zero->diffuse && !x->integer && order == 1;
      const int combined = flat             ? other.order
                           : step.on_line() ? order + other.order + 1
                                            : order + (step.delta ? 0 : other.order);
      if (other.zero != own && combined <= kHighestKink)
        out.add(substitute(other.zero, x, place), combined);
    }
  };
  if (step.variable.states > 0) {
    for (int state = 0; state < std::min<int>(step.variable.states, kMostKinks); ++state)
      meet(number(x, state), 0, {});
  } else if (!moving.empty()) {
    for (const double end : {x->range.lo, x->range.hi}) {
      if (std::isfinite(end)) meet(number(x, end), 0, {});
    }
    for (const Knot& knot : moving) {
      for (Ex n : depending_on({&knot.zero, 1}, x)) {  // In some branch, it may not move at all.
        for (Ex branch : n->op == Op::kChoose ? n->args.subspan(1) : std::span<const Ex>()) {
          const Ex still = branch->has(x) ? branch : substitute(knot.zero, n, branch);
          if (!still->has(x)) out.add(still, knot.order);
        }
      }
      const auto places = places_of(knot, x);
      if (!places && knot.zero->variables.size() == 1) continue;  // No axis moves it.
      for (Ex place : places ? Exs() : turning_points(knot.zero, x))
        out.add(substitute(knot.zero, x, place), knot.order);
      const auto roots = solve(knot.zero, x, number(x, 0));
      for (const Root& root : roots && (roots->exact || knot.zero->diffuse || !step.on_line() ||
                                        knot.zero->variables.size() == 1)
                                  ? roots->roots
                                  : std::vector<Root>()) {
        meet(root.value, knot.order, knot.zero);
        for (const Knot& birth : knots_of(root.value + root.guard, steps)) {
          if (birth.hard())
            out.add(birth.zero, std::min(birth.order + knot.order + 1, kHighestKink));
        }
      }
    }
  }
  std::erase_if(out.found, [&](const Knot& k) {
    return k.zero->size > (k.order == 0 ? 4 : 1) * kLargestSoftEquation ||
           std::ranges::none_of(step.axes, [&](const Axis& axis) {
             return axis.states == 0 && k.zero->has(axis.slot);
           });
  });
  tidy(out.found);
  out.found.resize(std::min(out.found.size(), kMostKinks));
  return std::move(out.found);
}

}  // namespace bspkl
