#include "expression/solve.hpp"

#include <numbers>

#include "expression/rewrite.hpp"

namespace bspkl {
namespace {

/// Larger expressions are left to numerical methods, which also bounds the recursion.
constexpr int kLargestWalk = 400;
constexpr int kCarrierSlot = 1 << 23;

Exs multiplied(const Exs& p, const Exs& q) {
  Exs r(p.size() + q.size() - 1, number(p[0], 0));
  for (std::size_t i = 0; i < p.size(); ++i) {
    for (std::size_t j = 0; j < q.size(); ++j) r[i + j] = r[i + j] + p[i] * q[j];
  }
  return r;
}

Exs coefficients(Ex f, Ex x, std::size_t most, int& budget) {
  if (!f->has(x)) return {f};
  if (f == x) return {number(x, 0), number(x, 1)};
  const bool chosen = f->op == Op::kChoose && !f->args[0]->has(x);
  if (--budget < 0 || (f->op != Op::kSum && f->op != Op::kProduct && !chosen)) return {};

  std::vector<Exs> parts;
  std::size_t length = 0;
  for (Ex a : f->args) {
    parts.push_back(coefficients(a, x, most, budget));
    if (parts.back().empty()) return {};
    length = std::max(length, parts.back().size());
  }
  if (f->op == Op::kProduct) {
    Exs result{number(x, 1)};
    for (std::size_t k = 0; k < parts.size(); ++k) {
      const double p = f->numbers[k];
      if (parts[k].size() == 1) {
        result = multiplied(result, {pow(parts[k][0], p)});
        continue;
      }
      if (p != 1 && p != 2) return {};
      result = multiplied(result, p == 1 ? parts[k] : multiplied(parts[k], parts[k]));
      if (result.size() > most) return {};
    }
    return result;
  }
  Exs result;
  for (std::size_t d = 0; d < length; ++d) {
    Exs args;
    for (const Exs& part : parts) args.push_back(d < part.size() ? part[d] : number(x, 0));
    if (chosen) args[0] = f->args[0];
    std::vector<Weighted> terms;
    for (std::size_t k = 0; k < args.size() && !chosen; ++k)
      terms.push_back({args[k], f->numbers[k]});
    result.push_back(chosen ? rebuild(f, args) : sum(*f->graph, terms, d == 0 ? f->value : 0));
  }
  return result;
}

/// `f` as `inner ** exponent * factor + rest`, where only `inner` depends on the variable.
struct Peeled {
  Ex inner;
  double exponent = 1;
  Ex factor;
  Ex rest;
};

Peeled peel(Ex f, Ex x) {
  if (f->op != Op::kSum && f->op != Op::kProduct) return {};
  Peeled p;
  std::vector<Weighted> others;
  double weight = 0;
  for (std::size_t k = 0; k < f->args.size(); ++k) {
    if (!f->args[k]->has(x)) {
      others.push_back({f->args[k], f->numbers[k]});
    } else if (p.inner) {
      return {};
    } else {
      p.inner = f->args[k];
      weight = f->numbers[k];
    }
  }
  if (f->op == Op::kSum) return {p.inner, 1, number(f, weight), sum(*f->graph, others, f->value)};
  return {p.inner, weight, product(*f->graph, others), number(f, 0)};
}

/// The one increasing function through which `f` depends on `x`, as exp(x) for a lognormal; or `x`.
Ex sole_carrier(Ex f, Ex x) {
  if (f->size > kLargestWalk) return x;
  const Exs nodes = depending_on({&f, 1}, x);
  for (Ex inner = x, carrier = x;;) {
    const auto reads = [inner](Ex n) { return std::ranges::count(n->args, inner) > 0; };
    if (std::ranges::count_if(nodes, reads) != 1) return carrier;
    inner = *std::ranges::find_if(nodes, reads);
    if (inner == f) return x;
    if (is_increasing(inner->op)) carrier = inner;
  }
}

/// The inverse of an increasing function, and the values that the function takes.
std::pair<Ex, Interval> inverse(Op op, Ex y) {
  constexpr double kQuarterTurn = std::numbers::pi / 2;
  // clang-format off
  switch (op) {
    case Op::kExp: return {log(y), {0, kInf}};
    case Op::kExpm1: return {call(Op::kLog1p, y), {-1, kInf}};
    case Op::kLog: return {exp(y), {}};
    case Op::kLog1p: return {call(Op::kExpm1, y), {}};
    case Op::kAtan: return {call(Op::kTan, y), {-kQuarterTurn, kQuarterTurn}};
    case Op::kTan: return {call(Op::kAtan, y), {}};
    case Op::kTanh: return {0.5 * (log(y + 1) - log(1 - y)), {-1, 1}};
    case Op::kSigmoid: return {call(Op::kLogit, y), {0, 1}};
    case Op::kLogSigmoid: return {-log(call(Op::kExpm1, -y)), {-kInf, 0}};
    case Op::kLogit: return {call(Op::kSigmoid, y), {}};
    case Op::kNormalCdf: return {call(Op::kProbit, y), {0, 1}};
    case Op::kLogNormalCdf: return {call(Op::kProbit, exp(y)), {-kInf, 0}};
    case Op::kProbit: return {call(Op::kNormalCdf, y), {}};
    default: return {};
  }
  // clang-format on
}

Ex log_abs(Ex a) { return log(abs(a)); }
Ex sign_of(Ex a) { return 2 * above_zero(a, false) - 1; }
bool is_even(double p) { return std::fmod(p, 2) == 0; }
bool is_odd(double p) { return std::abs(std::fmod(p, 2)) == 1; }

class Solver {
 public:
  explicit Solver(Ex x) : x_(x) {}

  /// Solves `f == goal.value`, carrying the guard and the slope of the functions peeled so far.
  bool solve(Ex f, const Root& goal) {
    if (goal.guard->is(0)) return true;
    if (f == x_) {
      found.roots.push_back(goal);
      return true;
    }
    if (--budget_ < 0) return false;
    if (const Peeled p = peel(f, x_); p.inner) return solve_power(p, goal);
    if (is_increasing(f->op)) {
      const auto [value, range] = inverse(f->op, goal.value);
      if (!value) return false;
      const Ex inner = f->graph->placeholder(0, {}, false, true);
      const Ex slope = substitute(derivative(call(f->op, inner), inner), inner, value);
      return solve(f->args[0], step(goal, value, within(goal.value, range), log(slope)));
    }
    if (f->op == Op::kAbs) {
      return both_signs(f->args[0], step(goal, goal.value, above_zero(goal.value, false), zero()));
    }
    if (f->op == Op::kAtan2) return solve_bearing(f->args[0], f->args[1], goal);
    if (const auto solved = solve_rational(f, x_, x_, goal)) return *solved;
    if (const Ex inner = sole_carrier(f, x_); inner != x_) {
      const Ex hole = f->graph->placeholder(kCarrierSlot, inner->range, false, inner->diffuse);
      if (const auto solved = solve_rational(substitute(f, inner, hole), hole, inner, goal))
        return *solved;
    }
    if (f->op != Op::kMin && f->op != Op::kMax && f->op != Op::kChoose) return false;
    found.exact = false;
    return std::ranges::all_of(f->args.subspan(f->op == Op::kChoose ? 1 : 0),
                               [&](Ex a) { return !a->has(x_) || solve(a, goal); });
  }

  Roots found;

 private:
  [[nodiscard]] Ex zero() const { return number(x_, 0); }
  [[nodiscard]] Ex yes() const { return number(x_, 1); }

  static Root step(const Root& goal, Ex value, Ex guard, Ex log_slope) {
    return {value, both(goal.guard, guard), goal.log_slope + log_slope};
  }

  void divide_by(Ex factor) {
    for (Ex f : factor->op == Op::kProduct ? factor->args : std::span<const Ex>(&factor, 1)) {
      if (f->nonzero()) continue;
      found.vanishing.push_back(f);
      found.exact = found.exact && f->countable;
    }
  }

  bool both_signs(Ex f, const Root& goal) {
    if (goal.value->is(0)) {  // The two roots meet, and each brings its density.
      const double log_sides = f->range.lo < 0 && f->range.hi > 0 ? std::numbers::ln2 : 0;
      return solve(f, {goal.value, goal.guard, goal.log_slope - log_sides});
    }
    return (f->range.hi <= 0 || solve(f, goal)) &&
           (f->range.lo >= 0 || solve(f, {-goal.value, goal.guard, goal.log_slope}));
  }

  bool solve_power(const Peeled& p, const Root& goal) {
    divide_by(p.factor);
    const Ex y = (goal.value - p.rest) / p.factor;
    const Root scaled = step(goal, y, yes(), log_abs(p.factor));
    if (p.exponent == 1) return solve(p.inner, scaled);
    const Ex slope = (1 - 1 / p.exponent) * log_abs(y) + std::log(std::abs(p.exponent));
    if (is_odd(p.exponent) && p.inner->range.lo < 0) {
      const Ex root = p.exponent == -1 ? pow(y, -1) : sign_of(y) * pow(abs(y), 1 / p.exponent);
      return solve(p.inner, step(scaled, root, yes(), slope));
    }
    const Root root = step(scaled, pow(y, 1 / p.exponent), above_zero(y, false), slope);
    return is_even(p.exponent) ? both_signs(p.inner, root) : solve(p.inner, root);
  }

  /// At the angle t, `rise` and `run` are one positive multiple of sin t and cos t.
  bool solve_bearing(Ex rise, Ex run, const Root& goal) {
    if (rise->has(x_) && run->has(x_)) return false;
    const bool upward = rise->has(x_);
    const Ex other = upward ? run : rise;
    const Ex own_share = call(upward ? Op::kSin : Op::kCos, goal.value);
    const Ex other_share = call(upward ? Op::kCos : Op::kSin, goal.value);
    // Near an axis, the short side is the one to solve for.
    if (other->diffuse && other_share->constant() && std::abs(other_share->value) < 0.1)
      return false;
    divide_by(other);
    const Ex guard = both(within(goal.value, {-std::numbers::pi, std::numbers::pi}),
                          select(above_zero(other, true), above_zero(other_share, true),
                                 above_zero(-other_share, true)));
    return solve(upward ? rise : run, step(goal, other * own_share / other_share, guard,
                                           2 * log_abs(other_share) - log_abs(other)));
  }

  /// For a quadratic in `u`, or a ratio of two lines, where `u` stands for `inner`. Empty for any
  /// other form.
  std::optional<bool> solve_rational(Ex f, Ex u, Ex inner, const Root& goal) {
    if (const Exs c = polynomial(f, u, 2); c.size() > 1) return solve_polynomial(inner, c, goal);
    for (std::size_t k = 0; f->op == Op::kProduct && k < f->args.size(); ++k) {
      const Exs d = f->numbers[k] == -1 ? polynomial(f->args[k], u, 1) : Exs();
      const Exs n = d.size() == 2 ? polynomial(f * f->args[k], u, 1) : Exs();
      if (n.size() != 2) continue;
      const Ex determinant = n[1] * d[0] - n[0] * d[1];
      if (!determinant->nonzero()) break;
      const Ex gap = n[1] - goal.value * d[1];
      return solve(inner, step(goal, (goal.value * d[0] - n[0]) / gap, yes(),
                               2 * log_abs(gap) - log_abs(determinant)));
    }
    return std::nullopt;
  }

  bool solve_polynomial(Ex inner, const Exs& c, const Root& goal) {
    const Ex rest = c[0] - goal.value;
    found.exact = found.exact && c.back()->nonzero();
    if (c.size() == 2) return solve(inner, step(goal, -rest / c[1], yes(), log_abs(c[1])));
    const Ex discriminant = c[1] * c[1] - 4 * c[2] * rest;
    const Ex q = -0.5 * (c[1] + sign_of(c[1]) * sqrt(discriminant));  // Free of cancellation.
    const Root root = step(goal, q, above_zero(discriminant, false), 0.5 * log(discriminant));
    return solve(inner, {q / c[2], root.guard, root.log_slope}) &&
           solve(inner, {rest / q, root.guard, root.log_slope});
  }

  Ex x_;
  int budget_ = kLargestWalk;
};

}  // namespace

Exs polynomial(Ex f, Ex x, int degree) {
  int budget = kLargestWalk;
  Exs c = coefficients(f, x, static_cast<std::size_t>(degree) + 1, budget);
  while (c.size() > 1 && c.back()->is(0)) c.pop_back();
  return c;
}

std::optional<Roots> solve(Ex f, Ex x, Ex target) {
  Solver solver(x);
  if (!solver.solve(f, {target, number(x, 1), number(x, 0)})) return std::nullopt;
  return std::move(solver.found);
}

std::optional<Threshold> threshold(Ex f, Ex x) {
  Threshold t{number(x, 0), number(x, 1)};
  const auto scale = [&](Ex factor, Ex rest) {
    t.at = (t.at - rest) / factor;
    t.rising = select(above_zero(factor, true), t.rising, negation(t.rising));
    return factor->nonzero();
  };
  for (int steps = 0; f != x; ++steps) {
    if (steps == kLargestWalk) return std::nullopt;
    if (const Peeled p = peel(f, x); p.inner) {
      if (!scale(p.factor, p.rest)) return std::nullopt;
      f = p.inner;
      if (p.exponent == 1) continue;
      if (f->range.lo >= 0) {
        t.at = pow(max(t.at, number(x, 0)), 1 / p.exponent);
        if (p.exponent < 0) t.rising = negation(t.rising);
      } else if (is_odd(p.exponent) && p.exponent > 0) {
        t.at = sign_of(t.at) * pow(abs(t.at), 1 / p.exponent);
      } else {
        return std::nullopt;
      }
    } else if (is_increasing(f->op) && f->op != Op::kFloor) {
      const Interval range = inverse(f->op, t.at).second;
      t.at = inverse(f->op, min(max(t.at, number(x, range.lo)), number(x, range.hi))).first;
      f = f->args[0];
    } else {
      const Exs c = polynomial(f, x, 1);
      if (c.size() != 2 || !scale(c[1], c[0])) return std::nullopt;
      break;
    }
  }
  return t;
}

}  // namespace bspkl
