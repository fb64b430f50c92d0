#include "plan/translator.hpp"

#include <numbers>
#include <numeric>

#include "bspkl/error.hpp"
#include "expression/log_density.hpp"
#include "plan/branches.hpp"
#include "plan/spikes.hpp"
#include "plan/ties.hpp"

namespace bspkl {
namespace {

using Syntax = Expr::Kind;
using Kind = Conditional::Kind;

constexpr double kWeightSlack = 1e-3;
constexpr double kLongestListedGap = 64;
constexpr int kWatchedItems = 8;
/// Nearer to 1 than this, a Binomial's probability is rounded enough to count failures instead.
constexpr double kLeastComplement = 1e-7;

std::string_view failing(Constraint constraint) {
  // clang-format off
  switch (constraint) {
    case Constraint::kReal: return "is not finite";
    case Constraint::kPositive: return "is not positive";
    case Constraint::kNonNegative: return "is negative";
    case Constraint::kProbability: return "is outside [0, 1]";
    case Constraint::kPositiveProbability: return "is outside (0, 1]";
    case Constraint::kInteger: return "is not a whole number";
    default: return "is not a whole number of at least 0";
  }
  // clang-format on
}

/// Whether integer `keys` are close enough together to list every value between them.
bool dense_integers(std::span<const double> keys) {
  const auto [lo, hi] = std::ranges::minmax(keys);
  return hi - lo < static_cast<double>(keys.size()) + kLongestListedGap &&
         std::ranges::all_of(keys, [](double k) { return k == std::floor(k); });
}

}  // namespace

bool is_random(const Expr& e) {
  if (e.kind == Syntax::kShared) return false;
  return e.kind >= Syntax::kDraw || std::ranges::any_of(e.args, is_random);
}

Translator::Translator(const Network& network, Problem& problem)
    : network_(network), problem_(problem), path_(constant(1)), watch_(problem) {}

Factors& Translator::factors() const { return problem_.contributions[variable_].factors; }

template <class Complaint>
void Translator::require(Ex holds, Complaint complaint) {
  if (holds->is(1)) return;
  holds = either(negation(path_), holds);
  if (!holds->is(1)) problem_.requirements.push_back({holds, variable_, complaint()});
}

Conditional Translator::definition(const Expr& expr, int variable, int item) {
  variable_ = variable;
  item_ = item;
  shared_.clear();
  return conditional(expr);
}

Ex Translator::realise(const Conditional& conditional) {
  Interval range;
  return realise(conditional, range);
}

Ex Translator::realise(const Conditional& c, Interval& range) {
  if (c.kind == Kind::kPlain) return c.args[0];
  if (c.kind == Kind::kDraw && c.family == Family::kLogNormal) {
    return exp(realise(Conditional::draw(Family::kNormal, c.args)));
  }
  if (const auto far = watch_.from_far_origin(c)) {
    const auto& [origin, moved] = *far;
    Interval rest{range.lo - origin, range.hi - origin};
    const Ex x = realise(moved, rest);
    if (rest == Interval{}) range = rest;
    return x + origin;
  }
  const bool discrete = c.discrete();
  if ((discrete || c.continuous()) && !c.has_mixture() && !rounds_an_end(c)) {
    const auto whole = [&](Interval r) {
      return discrete ? Interval{std::ceil(r.lo), std::floor(r.hi)} : r;
    };
    const Interval support = whole(c.range());
    Interval kept = intersect(support, whole(range));
    if (discrete ? kept.empty() : !(kept.lo < kept.hi)) {
      kept = support.empty() ? Interval{} : support;
    } else {
      range = {};
    }
    Conditional drawn = c;
    if (kept != support) drawn = {Kind::kTruncated, {constant(kept.lo), constant(kept.hi)}, {c}};
    const Ex x = problem_.variables.add(problem_.graph, kept, discrete, std::move(drawn));
    if (c.kind == Kind::kListed) problem_.variables.labels.push_back(x);
    note_spikes(x, watch_.guide(), problem_.variables);
    const Ex log = discrete ? c.log_mass(x) : c.log_density(x);
    factors().push_back({log->has(x) ? log : log + presence(x), kept == support ? x : Ex()});
    return x;
  }
  if (c.kind == Kind::kTruncated) return realise(c.truncated_inside());
  if (c.kind == Kind::kAffine) return c.args[0] + c.scale * realise(c.parts[0]);
  if (c.kind == Kind::kMixture) {
    return realise(Conditional::choice(realise({Kind::kListed, c.args}), c.parts), range);
  }
  if (discrete || c.continuous()) {  // A choice with mixtures in it: give each its selector.
    Conditional opened = c;
    for (Conditional& part : opened.parts) {
      if (part.kind == Kind::kMixture)
        part = Conditional::choice(realise({Kind::kListed, part.args}), part.parts);
    }
    if (!opened.has_mixture()) return realise(opened, range);
  }
  Exs options;
  for (const Conditional& part : c.parts) options.push_back(realise(part));
  return choose(c.args[0], options);
}

Conditional Translator::conditional(const Expr& e) {
  switch (e.kind) {
    case Syntax::kDraw:
      return draw(e);
    case Syntax::kCategorical:
    case Syntax::kMixture:
      return weighted(e);
    case Syntax::kTruncated:
      return truncated(e);
    case Syntax::kLookup:
      return lookup(e);
    case Syntax::kIf: {
      const Ex test = value(e.args[0]);
      if (test->constant()) return conditional(e.args[test->is(0) ? 2 : 1]);
      Conditional yes = conditional_where(test, e.args[1]);
      return Conditional::choice(test,
                                 {conditional_where(negation(test), e.args[2]), std::move(yes)});
    }
    case Syntax::kSum:
    case Syntax::kProduct:
      if (is_random(e)) return sum_with_draw(e);
      [[fallthrough]];
    default:
      return Conditional::plain(value(e));
  }
}

Conditional Translator::conditional_where(Ex condition, const Expr& expr) {
  if (expr.kind == Syntax::kNumber) return Conditional::plain(constant(expr.number));
  const Ex outer = std::exchange(path_, both(path_, condition));
  Conditional result = conditional(expr);
  path_ = outer;
  return result;
}

/// `x + Normal(0, 2)` is a variable with a density, which keeps a chain a chain.
Conditional Translator::sum_with_draw(const Expr& e) {
  std::size_t last = e.args.size() - 1;
  while (!is_random(e.args[last])) --last;
  const bool additive = e.kind == Syntax::kSum;
  std::vector<Weighted> others;
  for (std::size_t k = 0; k < e.args.size(); ++k) {
    if (k == last) continue;
    const Ex operand = value(e.args[k]);
    others.push_back(additive ? Weighted{operand, e.keys[k]}
                              : Weighted{power(operand, constant(e.keys[k])), 1});
  }
  const Ex rest = additive ? sum(problem_.graph, others) : product(problem_.graph, others);
  const Conditional drawn = conditional(e.args[last]);
  // Beside another draw, whose tail may reach far, a bounded one would be lost to rounding.
  const bool narrow =
      std::isfinite(drawn.range().width()) && std::ranges::count_if(e.args, is_random) > 1;
  if (drawn.continuous() && additive && !narrow) return drawn.affine(rest, e.keys[last]);
  if (drawn.continuous() && !additive && e.keys[last] == 1 && rest->constant() && rest->nonzero()) {
    return drawn.affine(constant(0), rest->value);
  }
  const Ex x = realise(drawn);
  return Conditional::plain(additive ? watched(rest + e.keys[last] * x)
                                     : rest * power(x, constant(e.keys[last])));
}

Conditional Translator::lookup(const Expr& e) {
  const Ex key = value(e.args[0]);
  std::vector<std::size_t> order(e.keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return e.keys[i]; });
  std::erase_if(order, [&](std::size_t i) { return !key->range.contains(e.keys[i]); });
  std::vector<double> keys;
  for (std::size_t i : order) keys.push_back(e.keys[i]);
  const auto complaint = [] {
    return std::string("a lookup has no entry for the value of its index");
  };
  if (keys.empty()) {
    require(constant(0), complaint);
    return conditional(e.args[1]);
  }
  const bool consecutive = key->integer && dense_integers(keys) &&
                           keys.back() - keys.front() + 1 == static_cast<double>(keys.size());
  Exs hits;
  for (double k : keys) hits.push_back(same_value(key, constant(k)));
  const Ex found = consecutive ? within(key, {keys.front(), keys.back()}) : combine(Op::kOr, hits);
  require(found, complaint);
  std::vector<Conditional> parts;
  for (std::size_t i = 0; i < keys.size(); ++i)
    parts.push_back(conditional_where(hits[i], e.args[order[i] + 1]));
  const Ex index =
      consecutive && found->is(1) ? key - keys.front() : folded(Op::kRank, {&key, 1}, keys);
  return Conditional::choice(index, std::move(parts));
}

Conditional Translator::draw(const Expr& e) {
  const FamilyInfo& about = info(e.family);
  Exs parameters = values(e.args);
  const Exs conditions = requirements(e.family, parameters);
  for (std::size_t k = 0; k < conditions.size(); ++k) {
    require(conditions[k], [&] {
      const std::string name(about.name);
      if (k == parameters.size())
        return "the parameters of " + name + " are not in increasing order";
      return "the " + std::string(about.parameters[k].name) + " of " + name + " " +
             std::string(failing(about.parameters[k].constraint));
    });
  }
  const Constraint last = about.parameters[parameters.size() - 1].constraint;
  if (last == Constraint::kProbability || last == Constraint::kPositiveProbability) {
    const Ex p = parameters.back();
    const Ex excess = excess_if_near_one(e.args.back(), p);
    if (excess && excess != p - 1 && e.family == Family::kBernoulli &&
        (path_->is(1) || conditions[0]->is(1)))
      return {Kind::kListed, {-excess, p}};
    if (excess && excess != p - 1 && e.family == Family::kBinomial && excess->constant() &&
        -kLeastComplement < excess->value && excess->value < 0 && conditions[0]->is(1)) {
      return Conditional::plain(parameters[0] -
                                realise(Conditional::draw(e.family, {parameters[0], -excess})));
    }
    if (excess && excess != p - 1) watch_.complement(p, variable_);
  }
  // Where its branch is not taken, the draw may be a hidden variable, which needs some density.
  const bool doubtful =
      !combine(Op::kAnd, conditions)->is(1) ||
      std::ranges::any_of(parameters, [](Ex p) { return p->partial || p->has_term; });
  for (std::size_t k = 0; k < parameters.size() && doubtful && !path_->is(1); ++k) {
    const double harmless = about.ordered ? static_cast<double>(k) : 1;
    if (about.ordered || !parameters[k]->constant()) {
      parameters[k] = select(path_, parameters[k], constant(harmless));
    }
  }
  return Conditional::draw(e.family, std::move(parameters));
}

Conditional Translator::weighted(const Expr& e) {
  const bool mixture = e.kind == Syntax::kMixture;
  const std::size_t count = mixture ? e.args.size() / 2 : e.args.size();
  const std::string name = mixture ? "the weights of Mixture" : "the probabilities of Categorical";
  Exs weights = values(std::span(e.args).first(count));
  const Ex all = sum(problem_.graph, weights);
  Exs signs;
  for (Ex w : weights) signs.push_back(above_zero(w + 1e-12, false));
  const Ex nonnegative = combine(Op::kAnd, std::move(signs));
  const Ex complete = within(all, {1 - kWeightSlack - 1e-12, 1 + kWeightSlack + 1e-12});
  require(nonnegative, [&] { return "one of " + name + " is negative"; });
  require(complete, [&] { return name + " do not sum to 1"; });
  const Ex usable = both(nonnegative, complete)->is(1) ? constant(1) : path_;
  for (Ex& w : weights) w = select(usable, w / all, constant(1 / static_cast<double>(count)));

  if (!mixture && dense_integers(e.keys)) {
    const auto [lo, hi] = std::ranges::minmax(e.keys);
    Exs listed(static_cast<std::size_t>(hi - lo) + 1, constant(0));
    for (std::size_t i = 0; i < count; ++i) {
      Ex& p = listed[static_cast<std::size_t>(e.keys[i] - lo)];
      p = p->is(0) ? weights[i] : p + weights[i];
    }
    return {Kind::kListed, std::move(listed), {}, Family::kNormal, lo};
  }
  std::vector<Conditional> parts;
  for (std::size_t i = 0; i < count; ++i) {
    parts.push_back(mixture ? conditional_where(above_zero(weights[i], true), e.args[count + i])
                            : Conditional::plain(constant(e.keys[i])));
  }
  return {Kind::kMixture, std::move(weights), std::move(parts)};
}

Conditional Translator::truncated(const Expr& e) {
  const Conditional inner = conditional(e.args[0]);
  Ex lower = value(e.args[1]);
  Ex upper = value(e.args[2]);
  const Ex mass = inner.log_within(lower, upper);
  Ex possible = inner.continuous() ? less(lower, upper) : less_equal(lower, upper);
  if (mass->constant()) {
    possible = constant(mass->value > -kInf ? 1 : 0);
  } else if (inner.kind == Kind::kDraw) {
    const auto [first, last] = support(inner.family, inner.args);
    possible = both(possible, both(less_equal(first, upper), less_equal(lower, last)));
  }
  require(possible,
          [] { return std::string("Truncated leaves no probability between its bounds"); });
  if (!possible->is(1)) {
    lower = select(path_, lower, constant(-kInf));
    upper = select(path_, upper, constant(kInf));
  }
  return {Kind::kTruncated, {lower, upper}, {inner}};
}

Exs Translator::values(std::span<const Expr> exprs) {
  Exs results;
  results.reserve(exprs.size());
  for (const Expr& e : exprs) results.push_back(value(e));
  return results;
}

Ex Translator::value(const Expr& e) {
  switch (e.kind) {
    case Syntax::kNumber:
      return constant(e.number);
    case Syntax::kVariable:
      return variable(e.index);
    case Syntax::kColumn:
      return constant(network_.columns[e.index].values[item_]);
    case Syntax::kSum:
    case Syntax::kProduct: {
      std::vector<Weighted> operands;
      operands.reserve(e.args.size());
      for (std::size_t k = 0; k < e.args.size(); ++k) {
        operands.push_back({value(e.args[k]), e.keys[k]});
        if (e.kind == Syntax::kProduct && e.keys[k] < 0) power(operands[k].ex, constant(-1));
      }
      if (e.kind == Syntax::kProduct) return product(problem_.graph, operands);
      cancel_unit(e, operands);
      return watched(sum(problem_.graph, operands));
    }
    case Syntax::kCall:
      return function(e);
    case Syntax::kAnd:
    case Syntax::kOr:
      return logical(e);
    case Syntax::kNot:
      return negation(value(e.args[0]));
    case Syntax::kShared:
      if (!shared_.contains(e.index)) shared_[e.index] = value(e.args[0]);
      return shared_[e.index];
    case Syntax::kPower:
    case Syntax::kLess:
    case Syntax::kLessEqual:
    case Syntax::kEqual:
      break;
    default:
      return realise(conditional(e));
  }
  const Exs a = values(e.args);
  if (e.kind == Syntax::kPower) {
    const Ex excess = a[0]->constant() ? excess_if_near_one(e.args[0], a[0]) : Ex();
    return excess && !excess->is(0) ? exp(a[1] * call(Op::kLog1p, excess)) : power(a[0], a[1]);
  }
  if (e.kind == Syntax::kEqual) return equality(a[0], a[1]);
  for (const std::size_t side : {0, 1}) {
    if (a[side]->constant()) watch_.comparison(a[1 - side], a[side]->value, variable_);
  }
  return e.kind == Syntax::kLess ? strictly_less(a[0], a[1]) : at_most(a[0], a[1]);
}

Ex Translator::watched(Ex total) {
  if (item_ < kWatchedItems) watch_.sum(total, variable_);
  return total;
}

Ex Translator::variable(int index) {
  if (!network_.variables[index].per_item) return problem_.contributions[index].value;
  const std::pair key{index, item_};
  if (const auto found = items_.find(key); found != items_.end()) return found->second;
  const Ex path = std::exchange(path_, constant(1));
  const int reader = std::exchange(variable_, index);
  auto shared = std::exchange(shared_, {});
  const Ex result = items_[key] = realise(conditional(network_.variables[index].definition));
  shared_ = std::move(shared);
  variable_ = reader;
  path_ = path;
  return result;
}

Ex Translator::logical(const Expr& e) {
  const bool all = e.kind == Syntax::kAnd;
  const Ex outer = path_;
  Exs operands;
  for (const Expr& arg : e.args) {
    // Only what can be undefined needs to know where it is reached.
    if (!operands.empty() && !arg.args.empty()) {
      const Ex before = combine(all ? Op::kAnd : Op::kOr, operands);
      path_ = both(outer, all ? before : negation(before));
    }
    operands.push_back(value(arg));
  }
  path_ = outer;
  return combine(all ? Op::kAnd : Op::kOr, std::move(operands));
}

Ex Translator::power(Ex base, Ex exponent) {
  require(either(above_zero(exponent, false), negation(equality(base, constant(0)))),
          [] { return std::string("it divides by zero"); });
  if (!exponent->integer) {
    require(either(above_zero(base, false), equal(exponent, call(Op::kFloor, exponent))),
            [] { return std::string("a negative number is raised to a fractional power"); });
  }
  return pow(base, exponent);
}

Ex Translator::equality(Ex a, Ex b) {
  const Ex gap = a - b;
  if (gap->countable) return same_value(a, b);
  if (gap->nonzero()) return constant(0);
  const auto branches = branches_of(gap);
  if (!branches) throw LimitError("an equality compares an expression with too many branches");
  const double offset = gap->op == Op::kSum ? gap->value : 0;  // It gives the ties their scale.
  Exs atoms{constant(0)};
  for (const Branch& branch : *branches) {
    if (branch.value->countable)
      atoms.push_back(both(branch.guard, same_value(branch.value - offset, constant(-offset))));
  }
  return combine(Op::kOr, std::move(atoms));
}

/// The floor of a real number is an integer variable, so that no integrand has endless jumps.
Ex Translator::floor(Ex a) {
  if (a->countable) return floor_of_countable(a);
  if (const auto known = floors_.find(a); known != floors_.end()) return known->second;
  Interval range = call(Op::kFloor, a)->range;
  if (a->diffuse && range.hi == a->range.hi && range.hi > range.lo) range.hi -= 1;
  if (range.lo == range.hi) return constant(range.lo);
  const bool total = !a->partial && !a->has_term;
  if (!total) a = select(path_, a, constant(range.clamp(0)));
  const Ex k = problem_.variables.add_plain(call(Op::kFloor, a), range, true);
  // It is charged to no variable, since all may share it; it drops out where nothing reads it.
  problem_.shared.push_back({indicator(both(less_equal(k, a), less(a, k + 1))), k});
  return floors_[a] = k;
}

Ex Translator::function(const Expr& e) {
  const Exs args = values(e.args);
  const Ex a = args[0];
  const auto needs = [&](Ex holds, const char* complaint) {
    require(holds, [complaint] { return std::string(complaint); });
  };
  // clang-format off
  switch (e.function) {
    case Function::kExp: return exp(a);
    case Function::kExpm1: return call(Op::kExpm1, a);
    case Function::kAbs: return abs(a);
    case Function::kMin: return combine(Op::kMin, args);
    case Function::kMax: return combine(Op::kMax, args);
    case Function::kSin: return call(Op::kSin, a);
    case Function::kCos: return call(Op::kCos, a);
    case Function::kTan:
      if (std::max(a->range.hi, -a->range.lo) <= std::numbers::pi / 2) return call(Op::kTan, a);
      return call(Op::kSin, a) / call(Op::kCos, a);
    case Function::kTanh: return call(Op::kTanh, a);
    case Function::kAtan: return call(Op::kAtan, a);
    case Function::kAtan2: return call(Op::kAtan2, a, args[1]);
    case Function::kFloor: return floor(a);
    case Function::kCeil: return -floor(-a);
    case Function::kSigmoid: return call(Op::kSigmoid, a);
    case Function::kNormalCdf: return call(Op::kNormalCdf, a);
    case Function::kHypot: return sqrt(a * a + args[1] * args[1]);
    case Function::kLog:
      needs(above_zero(a, true), "the argument of log is not positive");
      if (const Ex excess = excess_if_near_one(e.args[0], a); excess && excess != a - 1) return call(Op::kLog1p, excess);
      watch_.logarithm(a);
      return log(a);
    case Function::kLog1p:
      needs(above_zero(a + 1, true), "the argument of log1p is not above -1");
      return call(Op::kLog1p, a);
    case Function::kSqrt:
      needs(above_zero(a, false), "the argument of sqrt is negative");
      return sqrt(a);
    case Function::kLogit:
      needs(both(above_zero(a, true), above_zero(1 - a, true)), "the argument of logit is outside (0, 1)");
      return call(Op::kLogit, a);
  }
  // clang-format on
  return {};
}

}  // namespace bspkl
