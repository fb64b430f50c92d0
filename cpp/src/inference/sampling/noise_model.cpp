#include "inference/sampling/noise_model.hpp"

#include "base/scratch.hpp"
#include "bspkl/error.hpp"
#include "expression/log_density.hpp"
#include "expression/rewrite.hpp"

namespace bspkl {
namespace {

using Kind = Conditional::Kind;

constexpr double kMostTriedStates = 64;
constexpr std::size_t kCostOfTable = 12;
/// Only a pole of the likelihood drives a real variable beyond this, or its reciprocal.
constexpr double kExtreme = 1e-60;
constexpr double kGreatLogLikelihood = 50;

/// A number that is positive where the condition holds, and rises towards there.
Ex margin_of(Ex condition) {
  const Exs nodes = below({&condition, 1}, [](Ex n) { return n->boolean(); });
  const auto margin = [](Ex n, Exs args) {
    // In "unless the selector is k, x > 0", a flat margin for the selector would hide that of x.
    for (std::size_t k = 0; n->op == Op::kOr && n->has_real && k < args.size(); ++k) {
      const Ex a = n->args[k];
      if (!a->has_real && a->op == Op::kNot && a->args[0]->op == Op::kZero)
        args[k] = select(a, args[k], number(a, -kInf));
    }
    if (n->op == Op::kAnd || n->op == Op::kOr)
      return combine(n->op == Op::kAnd ? Op::kMin : Op::kMax, args);
    if (n->op == Op::kNot) return -args[0];
    if (n->op == Op::kChoose) return choose(n->args[0], std::span(args).subspan(1));
    if (n->op == Op::kZero) return 0.5 - abs(n->args[0]);
    if (is_comparison(n->op))
      return n->args[0] + (!n->args[0]->integer ? 0 : n->op == Op::kPositive ? -0.5 : 0.5);
    return n - 0.5;
  };
  return transform({&condition, 1}, nodes, margin)[0];
}

bool has_fixed_support(const Conditional& c) {
  if (c.kind == Kind::kDraw) {
    const auto [lower, upper] = support(c.family, c.args);
    return lower->constant() && upper->constant();
  }
  const bool moves = c.kind != Kind::kChoice && c.kind != Kind::kMixture &&
                     !std::ranges::all_of(c.args, &Node::constant, &Ex::operator*);
  return !moves && std::ranges::all_of(c.parts, has_fixed_support);
}

/// The discrete variables that one factor of the evidence leaves a single value, with that value.
ExMap<Ex> forced_values(const Factors& factors) {
  ExMap<Ex> forced;
  for (const Factor& f : factors) {
    if (f.owner || f.log->variables.size() != 1) continue;
    const Ex x = f.log->variables[0];
    if (!x->integer || x->range.width() >= kMostTriedStates) continue;
    Exs possible;
    for (int k = 0; k <= static_cast<int>(x->range.width()); ++k) {
      const Ex state = number(x, x->range.lo + k);
      if (!substitute(f.log, x, state)->is(-kInf)) possible.push_back(state);
    }
    if (possible.size() == 1) forced[x] = possible[0];
  }
  return forced;
}

/// What each variable is drawn from, once exact evidence has solved for some. A solved variable is
/// still needed for its children's draws. It stands for its solution if that can be had before
/// them, and else is drawn.
class Priors {
 public:
  Priors(const RandomVariables& variables, const Exs& present, ExMap<Ex> forced)
      : variables_(variables), present_(present), given_(std::move(forced)) {
    for (const auto& [x, solution] : variables.solutions) {
      // One that only some branches solve for is present, and idle in those.
      if (among(present, x)) {
        idle_.emplace_back(x, solution);
      } else if (is_ready(solution, x)) {
        given_[x] = solution;
      }
    }
    std::ranges::sort(idle_, {}, &std::pair<Ex, Ex>::first);
  }

  /// The variables that are not drawn, with their values.
  [[nodiscard]] const ExMap<Ex>& given() const { return given_; }

  /// Whether `x` is drawn before all that have parents.
  [[nodiscard]] bool is_first(Ex x) const {
    const Conditional& c = variables_.conditionals.at(x);
    return among(present_, x) && c.parts.empty() && variables_in(c.args).empty();
  }

  [[nodiscard]] Conditional of(Ex x) const {
    Substitution ready = idle_;
    std::erase_if(ready, [&](const auto& s) { return !is_ready(s.second, x); });
    const Conditional& c = variables_.conditionals.at(x);
    return ready.empty() ? c : c.substituted(ready);
  }

  /// Whether the draw of `x` sees the values that its `parents` have in the model.
  [[nodiscard]] bool are_true(Ex x, const Exs& parents) const {
    return std::ranges::all_of(parents, [&](Ex p) {
      if (!among(present_, p)) return given_.contains(p);
      const auto solved = variables_.solutions.find(p);
      return given_.contains(x) || solved == variables_.solutions.end() ||
             is_ready(solved->second, x);
    });
  }

 private:
  [[nodiscard]] bool is_ready(Ex value, Ex x) const {
    return std::ranges::all_of(value->variables,
                               [&](Ex v) { return (among(present_, v) && v < x) || is_first(v); });
  }

  const RandomVariables& variables_;
  const Exs& present_;
  ExMap<Ex> given_;
  Substitution idle_;
};

}  // namespace

NoiseModel::NoiseModel(Problem& problem, const Factors& factors, const Exs& values, Use use)
    : use_(use), values_(values) {
  Graph& graph = problem.graph;
  const Ex noise = graph.placeholder(0, {}, false, true);
  Exs present = logs_of(factors);
  present.insert(present.end(), values.begin(), values.end());
  present = variables_in(present);

  const Priors priors(problem.variables, present, forced_values(factors));
  const ExMap<Ex>& given = priors.given();

  ExMap<Ex> recipes;
  Exs order;
  for (Exs pending = present; !pending.empty();) {
    const Ex x = pending.back();
    pending.pop_back();
    if (x == noise || recipes.contains(x)) continue;
    const Ex recipe = recipes[x] = given.contains(x) ? given.at(x) : priors.of(x).sample(noise);
    pending.insert(pending.end(), recipe->variables.begin(), recipe->variables.end());
    order.push_back(x);
  }
  std::ranges::sort(order, std::less(), [&](Ex x) { return std::pair(!priors.is_first(x), x); });
  std::vector<Weighted> terms;
  Exs leaves;
  Exs parents;
  for (Ex x : order) {
    Exs inputs(recipes[x]->variables.begin(), recipes[x]->variables.end());
    if (std::erase(inputs, noise) > 0 && x->has_real) leaves.push_back(x);
    parents.insert(parents.end(), inputs.begin(), inputs.end());
    const Conditional c = priors.of(x);
    if (among(present, x) && !has_fixed_support(c) && !priors.are_true(x, inputs)) {
      throw LimitError(
          "the model is too wide for trees, and its exact evidence on a formula cannot be sampled; "
          "give an interval instead");
    }
    if (among(present, x) && c.kind != Kind::kPlain && !given.contains(x))
      terms.push_back({x->integer ? c.log_mass(x) : c.log_density(x), -1});
  }

  // An idle variable is drawn from its prior, which may never reach the density that it was lent.
  ExMap<Ex> lent;
  for (const RandomVariables::Idle& idle : problem.variables.idle) {
    const Conditional c = priors.of(idle.variable);
    if (among(present, idle.variable) && c.kind != Kind::kPlain)
      lent[idle.term] = select(idle.when, c.log_density(idle.variable), graph.constant(0));
  }

  Exs conditions{graph.constant(1)};
  for (const Factor& f : factors) {
    if (f.log->op == Op::kDelta) {
      throw LimitError(
          "the model is too wide for trees, and has exact evidence on a formula that cannot be "
          "solved for any variable; give an interval instead");
    }
    const bool condition = f.log->op == Op::kIndicator && !f.owner;
    if (condition) conditions.push_back(f.log->args[0]);
    if (!condition) terms.push_back({lent.contains(f.log) ? lent[f.log] : f.log, 1});
  }
  const Ex holds = combine(Op::kAnd, std::move(conditions));
  Substitution settled(given.begin(), given.end());
  for (Ex condition : conjuncts(holds)) {
    const bool negated = condition->op == Op::kNot;
    if (!condition->constant())
      settled.emplace_back(negated ? condition->args[0] : condition,
                           graph.constant(negated ? 0 : 1));
  }
  for (Ex value : substitute(values, settled)) fixed_.push_back(value->range.width() == 0);
  const Ex log_likelihood = expand_densities(sum(graph, terms));

  // A variable in a condition stays with the mixture, which can be walked to where that holds.
  sort_unique(parents);
  sort_unique(leaves);
  std::erase_if(leaves,
                [&](Ex x) { return use == Use::kFewPoints || among(parents, x) || holds->has(x); });
  Factors addends;
  add_terms(addends, log_likelihood);
  const ExMap<Ex> effects = local_effects(leaves, logs_of(addends));
  std::ranges::stable_partition(order, [&](Ex x) { return !effects.contains(x); });
  compile(order, recipes, effects, noise);
  Exs outputs{log_likelihood, holds, margin_of(holds), graph.constant(0)};
  outputs.insert(outputs.end(), values.begin(), values.end());
  outputs_ = Tape(order, outputs);
}

void NoiseModel::compile(const Exs& order, const ExMap<Ex>& recipes, const ExMap<Ex>& effects,
                         Ex noise) {
  ExMap<std::size_t> places;
  const auto inputs_of = [&](Ex e, std::vector<std::size_t>& columns) {
    Exs inputs(e->variables.begin(), e->variables.end());
    std::erase(inputs, noise);
    for (Ex input : inputs) columns.push_back(places.at(input));
    inputs.push_back(noise);
    return inputs;
  };
  for (Ex x : order) {
    const Ex recipe = recipes.at(x);
    Draw& draw = draws_.emplace_back();
    draw.tape = Tape(inputs_of(recipe, draw.parents), {&recipe, 1});
    draw.random = recipe->has(noise);
    draw.real = x->has_real;
    if (use_ == Use::kSampling && draw.random && draw.real && draw.parents.empty() &&
        draw.tape.cost() > kCostOfTable)
      draw.table.emplace(draw.tape);
    if (const auto effect = effects.find(x); effect != effects.end()) {
      const Ex log = substitute(effect->second, x, recipe);
      std::vector<std::size_t> given;
      const Exs inputs = inputs_of(log, given);
      effects_.push_back({{inputs, log, effects.size()}, std::move(given)});
    } else if (draw.random) {
      ++dimensions_;
    }
    places[x] = draws_.size() - 1;
  }
}

void NoiseModel::evaluate(const Columns& noise, Columns& out) const {
  const std::size_t n = noise.rows();
  Scratch<Columns> workspace(1);
  Columns& variables = workspace[0];
  variables.resize(draws_.size(), n);
  std::vector<double> log_ratio(n);
  Scratch<double> local(n);
  const auto columns = [&](const std::vector<std::size_t>& places) {
    std::vector<const double*> found;
    found.reserve(places.size() + 1);
    for (std::size_t place : places) found.push_back(variables[place]);
    return found;
  };
  const std::size_t first_effect = draws_.size() - effects_.size();
  for (std::size_t i = 0, coordinate = 0; i < draws_.size(); ++i) {
    const double* own = draws_[i].random ? noise[coordinate++] : variables[i];
    if (i >= first_effect) {
      const Effect& effect = effects_[i - first_effect];
      effect.proposal.draw(columns(effect.given), own, n, local.data(), log_ratio.data());
      own = local.data();
    }
    if (const std::optional<ScoreTable>& table = draws_[i].table) {
      table->run(draws_[i].tape, own, variables[i], n);
      continue;
    }
    std::vector<const double*> inputs = columns(draws_[i].parents);
    inputs.push_back(own);
    draws_[i].tape.run(inputs, variables.all().subspan(i, 1), n);
  }
  out.resize(kFirstValue + values_.size(), n);
  outputs_.run(variables.inputs(), out.all(), n);
  lanes::accumulate(log_ratio.data(), 1, out[kLogLikelihood], n);
  for (std::size_t i = 0; i < n; ++i) {
    if (!(out[kLogLikelihood][i] < kInf)) out[kLogLikelihood][i] = -kInf;
    if (std::isnan(out[kMargin][i])) out[kMargin][i] = -kInf;
    for (std::size_t k = 0; k < draws_.size() && out[kLogLikelihood][i] > kGreatLogLikelihood;
         ++k) {
      const double size = std::abs(variables[k][i]);
      if (draws_[k].real && (size < kExtreme || size > 1 / kExtreme)) out[kRunaway][i] = 1;
    }
  }
}

}  // namespace bspkl
