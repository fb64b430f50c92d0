#include "plan/equations.hpp"

#include "bspkl/error.hpp"
#include "expression/log_density.hpp"
#include "expression/zeros.hpp"
#include "plan/atoms.hpp"
#include "plan/axes.hpp"
#include "plan/branches.hpp"
#include "plan/guide.hpp"
#include "plan/knots.hpp"
#include "plan/ties.hpp"

namespace bspkl {
namespace {

constexpr std::size_t kFewZeros = 8;

/// Some density over the range of `x`, for the states of a selector in which `x` is not used.
Ex idle_density(Problem& problem, Ex x) {
  const Interval r = x->range;
  // A sampler draws `x` from its prior, which then needs no weight.
  const Conditional& prior = problem.variables.conditionals.at(x);
  if (prior.kind == Conditional::Kind::kDraw && prior.continuous() && prior.range() == r &&
      std::ranges::all_of(prior.args, &Node::constant, &Ex::operator*)) {
    return prior.log_density(x);
  }
  const Interval typical = Guide(problem).typical(x);
  if (std::isfinite(r.width())) return presence(x) - std::log(r.width());
  if (r == Interval{}) {
    return log_density(
        Family::kNormal, x,
        Exs{number(x, 0.5 * (typical.lo + typical.hi)), number(x, 0.3 * typical.width())});
  }
  const double scale = r.lo > -kInf ? typical.hi - r.lo : r.hi - typical.lo;
  return log_density(Family::kHalfNormal, r.lo > -kInf ? x - r.lo : r.hi - x,
                     Exs{number(x, 0.5 * scale)});
}

/// Where the `branches` are countable and equal to `target`.
Ex at_atom_of(Problem& problem, std::span<const Branch> branches, Ex target) {
  Exs atoms{number(target, 0)};
  for (const Branch& b : branches) {
    if (b.value->countable && may_take(problem.variables, b.value, target))
      atoms.push_back(both(b.guard, same_value(b.value, target)));
  }
  return combine(Op::kOr, atoms);
}

/// `condition` at `x = value`, with `tie` for each comparison whose sides are equal there.
Ex at_boundary(Ex condition, Ex x, Ex value, bool tie) {
  if (is_comparison(condition->op) && substitute(condition->args[0], x, value)->is(0))
    return number(x, tie ? 1 : 0);
  if (condition->op == Op::kNot) return negation(at_boundary(condition->args[0], x, value, !tie));
  if (condition->op != Op::kAnd && condition->op != Op::kOr) return substitute(condition, x, value);
  Exs parts;
  for (Ex part : condition->args) parts.push_back(at_boundary(part, x, value, tie));
  return combine(condition->op, std::move(parts));
}

}  // namespace

struct EquationSolver::Solution {
  Ex variable;  ///< Null if the equation stays a delta.
  Ex value;
  Ex guard;
  Ex log_weight;
};

void EquationSolver::index_new_factors() {
  for (; indexed_ < joint_.factors.size(); ++indexed_) {
    for (Ex v : joint_.factors[indexed_].log->variables) factors_with_[v].push_back(indexed_);
  }
  for (std::size_t i = 0; i < joint_.values.size() && !values_indexed_; ++i) {
    for (Ex v : joint_.values[i]->variables) values_with_[v].push_back(i);
  }
  values_indexed_ = true;
}

void EquationSolver::replace(const Substitution& substitution) {
  Factors changed;
  std::vector<std::size_t> values;
  for (const auto& [x, solution] : substitution) {
    problem_.variables.solutions[x] = solution;
    for (std::size_t i : std::exchange(factors_with_[x], {})) {
      if (joint_.factors[i].log) changed.push_back(std::exchange(joint_.factors[i], {}));
    }
    for (std::size_t i : std::exchange(values_with_[x], {})) values.push_back(i);
  }
  for (const Factor& f : substitute(changed, substitution)) joint_.factors.push_back(f);
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  for (std::size_t i : values) {
    joint_.values[i] = substitute(joint_.values[i], substitution);
    for (Ex v : joint_.values[i]->variables) values_with_[v].push_back(i);
  }
}

std::vector<EquationSolver::Solution> EquationSolver::solutions(Ex value, Ex guard, Ex target,
                                                                bool at_end) {
  auto found =
      invert(value, target, [&](Ex x) { return static_cast<double>(factors_with_[x].size()); });
  if (!found && value->variables.size() == 1) {
    const Ex x = value->variables[0];
    std::vector<double> zeros;
    Limits limits{number(x, x->range.lo), number(x, x->range.hi)};
    for (Ex condition : conjuncts(guard)) {
      if (condition->variables.size() == 1 && condition->has(x)) narrow(limits, condition, x);
    }
    const bool all = ZeroFinder(value - target, x, {})
                         .find_roots({limits.lower->value, limits.upper->value},
                                     Guide(problem_).typical(x), {}, zeros);
    // A delta would be left with the same few zeros, and could give no marginal of `x`.
    if (all || (!value->partial && !zeros.empty() && zeros.size() <= kFewZeros)) {
      found = {x, {}};
      for (double zero : zeros) {
        const Ex slope = substitute(derivative(value, x), x, number(x, zero));
        found->roots.push_back({number(x, zero), number(x, 1), log(abs(slope))});
      }
    }
  }
  if (!found) {
    const Ex gap = value - target;
    return {{{}, {}, guard, problem_.graph.node(Op::kDelta, {&gap, 1})}};
  }
  std::vector<Solution> all;
  const Ex x = found->variable;
  for (const Root& root : found->roots) {
    // At an end of the range, as in abs(x) = 0, every branch that reaches it brings its density.
    const Ex taken =
        at_end ? at_boundary(guard, x, root.value, true) : substitute(guard, x, root.value);
    const Ex holds = combine(Op::kAnd, {root.guard, within(root.value, x->range), taken});
    if (!holds->is(0)) all.push_back({x, root.value, holds, -root.log_slope});
  }
  return all;
}

void EquationSolver::apply(const std::vector<Solution>& solutions) {
  if (solutions.size() == 1) {
    const Solution& s = solutions[0];
    if (s.variable) replace({{s.variable, s.value}});
    add_terms(joint_.factors, indicator(s.guard));
    add_terms(joint_.factors, s.log_weight);
    return;
  }
  Graph& graph = problem_.graph;
  const auto count = static_cast<double>(solutions.size());
  const Ex selector = problem_.variables.add(
      graph, {0, count - 1}, true,
      {Conditional::Kind::kListed, Exs(solutions.size(), graph.constant(1 / count))});
  problem_.variables.labels.push_back(selector);

  Substitution substitution;
  Factors added{{presence(selector), {}}};
  for (std::size_t i = 0; i < solutions.size(); ++i) {
    const Solution& s = solutions[i];
    const Ex x = s.variable;
    const Ex taken = equal(selector, graph.constant(static_cast<double>(i)));
    for (Ex condition : conjuncts(s.guard))
      add_terms(added, indicator(either(negation(taken), condition)));
    add_terms(added, select(taken, s.log_weight, graph.constant(0)));
    Exs options;
    for (const Solution& other : solutions)
      options.push_back(other.variable == x ? other.value : x);
    if (std::ranges::count(options, x) > 0) {
      const Ex term = select(taken, idle_density(problem_, x), graph.constant(0));
      problem_.variables.idle.push_back({x, taken, term});
      add_terms(added, term);
    }
    if (std::ranges::count(substitution, x, &std::pair<Ex, Ex>::first) == 0) {
      substitution.emplace_back(x, choose(selector, options));
    }
  }
  replace(substitution);
  joint_.factors.insert(joint_.factors.end(), added.begin(), added.end());
}

void EquationSolver::fix_in_values(Ex value, double observed) {
  const Multiple m = value->args.size() == 1 ? as_multiple(value) : Multiple{value};
  const Ex fixed = number(value, (observed - m.offset) / m.scale);
  for (std::size_t i : values_with_[value->variables.back()])
    joint_.values[i] = substitute(joint_.values[i], m.core, fixed);
}

void EquationSolver::observe(std::size_t index, double observed, const std::string& name) {
  index_new_factors();
  const Ex value = joint_.values[index];
  const Ex target = number(value, observed);
  const std::string subject = "the evidence on \"" + name + "\"";
  const auto branches = branches_of(value);
  if (!branches)
    throw LimitError(subject +
                     " is on an expression with too many branches; give an interval instead");

  if (const Ex at_atom = at_atom_of(problem_, *branches, target); !at_atom->is(0)) {
    // What is certain by now is still a probability if the formula as written has an atom there.
    const auto written = at_atom->is(1) ? branches_of(as_written_[index]) : std::nullopt;
    if (written && at_atom_of(problem_, *written, target)->is(0)) {
      throw EvidenceError(
          subject + " is implied by the other evidence, so it has no finite density; leave it out");
    }
    return add_terms(joint_.factors, indicator(at_atom));
  }

  const bool at_end = observed == value->range.lo || observed == value->range.hi;
  std::vector<Solution> all;
  for (const Branch& b : *branches) {
    if (b.value->countable || !b.value->range.contains(observed)) continue;
    for (const Solution& s : solutions(b.value, b.guard, target, at_end)) all.push_back(s);
  }
  if (all.empty())
    throw ImpossibleEvidence(subject + " is impossible: its expression never takes that value");
  for (const Solution& s : all) {
    if (s.log_weight->constant() && !std::isfinite(s.log_weight->value)) {
      throw EvidenceError(subject +
                          " has no finite density, because its expression is flat at that value; "
                          "give an interval instead");
    }
    if (!s.variable && all.size() > 1) {
      throw LimitError(subject +
                       " is on a piecewise expression that cannot be solved for any of its "
                       "variables; give an interval instead");
    }
  }
  fix_in_values(value, observed);
  apply(all);
}

void EquationSolver::finish() {
  std::erase_if(joint_.factors, [](const Factor& f) { return !f.log; });
}

}  // namespace bspkl
