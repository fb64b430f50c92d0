#include "inference/sampling/scouting.hpp"

#include <numeric>

#include "bspkl/error.hpp"
#include "inference/sampling/adaptation.hpp"

namespace bspkl {
namespace {

/// With more variables, the walk to the posterior is slow and finds one mode at best.
constexpr std::size_t kMostScoutedVariables = 12;
/// A longer walk costs more than the trees, and ends too far out to meet a second mode.
constexpr int kMostScoutingStages = 14;
constexpr double kScouts = 400;
constexpr double kLeastScoutedShare = 1e-3;

/// Whether some variable may move a parameter of a term both up and down.
bool may_turn(const Factor& f) {
  const auto turns = [](Ex arg) {
    return std::ranges::any_of(arg->variables, [arg](Ex x) {
      const Interval slope = x->integer || arg == x ? Interval{0, 0} : derivative(arg, x)->range;
      return slope.lo < 0 && slope.hi > 0;
    });
  };
  return std::ranges::any_of(below({&f.log, 1}, [](Ex n) { return n->has_term; }), [&](Ex n) {
    return n->op != Op::kSum &&
           std::ranges::any_of(n->args, [&](Ex a) { return !a->has_term && turns(a); });
  });
}

/// The coordinate on an axis, in the `known` variables; null if it is an index into other values.
Ex coordinate_of(const Axis& axis, const Exs& known, const Problem& problem) {
  Ex value = axis.source;
  if (axis.states > 0 && !(value->integer && value->range.width() + 1 == axis.states)) return {};
  if (axis.states > 0) value = value - value->range.lo;
  for (;;) {  // A variable of the plan's own making stands for its median.
    const auto made =
        std::ranges::find_if(value->variables, [&](Ex x) { return !among(known, x); });
    if (made == value->variables.end()) return value;
    value =
        substitute(value, *made, problem.variables.conditionals.at(*made).sample(number(value, 0)));
  }
}

/// Each point's share of the posterior, raised as far as the moments of `targets` depend on it.
std::vector<double> importances(const Pilot& pilot, std::size_t targets) {
  std::vector<double> weights = pilot.log_weights;
  normalise(weights);
  std::vector<double> masses = weights;
  for (const double* x : pilot.outputs.inputs().subspan(NoiseModel::kFirstValue, targets)) {
    const std::vector<double> parts = far_parts_of_variance(x, weights);
    for (std::size_t i = 0; i < parts.size(); ++i) masses[i] = std::max(masses[i], parts[i]);
  }
  return masses;
}

void add_scouts(Problem& problem, const Factors& all, const Exs& targets, const Plan& plan,
                const std::vector<int>& ids, double tolerance, Workers& workers, Scouts& scouts) {
  if (std::ranges::none_of(ids, [&](int id) { return plan.steps[id].has_wide_tree(); })) return;
  const Factors factors = without_barren(all, variables_in(targets));
  const Exs known = variables_in(logs_of(factors));
  if (known.size() > kMostScoutedVariables || std::ranges::none_of(factors, may_turn)) return;
  Exs values = targets;
  std::vector<int> scouted;
  for (const int id : ids) {
    if (!plan.steps[id].has_tree()) continue;
    Exs point;
    for (const Axis& axis : plan.steps[id].axes)
      point.push_back(coordinate_of(axis, known, problem));
    if (std::ranges::count(point, Ex()) > 0) continue;
    values.insert(values.end(), point.begin(), point.end());
    scouted.push_back(id);
  }
  const NoiseModel model(problem, factors, values);
  const Pilot pilot = adapt(model, Sobol(model.coordinates()), workers, kMostScoutingStages);
  if (!pilot.arrived) return;

  // The chance to stay goes with a low power of the mass, since light modes are the ones sought.
  const std::vector<double> masses = importances(pilot, targets.size());
  std::vector<double> claims = masses;
  for (double& m : claims) m = m > kLeastScoutedShare * tolerance / kScouts ? std::pow(m, 0.2) : 0;
  const double stride = std::accumulate(claims.begin(), claims.end(), 0.0) / kScouts;
  double passed = 0;
  std::vector<double> point;
  for (std::size_t i = 0; i < masses.size(); ++i) {
    passed += claims[i];
    if (passed < stride || claims[i] == 0) continue;
    passed = std::fmod(passed, stride);
    std::size_t column = NoiseModel::kFirstValue + targets.size();
    for (const int id : scouted) {
      point.resize(scouts[id].axes = plan.steps[id].axes.size());
      for (double& x : point) x = pilot.outputs[column++][i];
      if (std::ranges::all_of(point, [](double x) { return std::isfinite(x); }))
        scouts[id].add(point.data(), masses[i] * std::max(stride / claims[i], 1.0));
    }
  }
}

}  // namespace

Scouts scouts_for(Problem& problem, const Joint& joint, const Plan& plan, bool events,
                  double tolerance, Workers& workers) {
  Scouts scouts;
  try {
    add_scouts(problem, joint.factors, events ? Exs() : joint.values, plan,
               events ? plan.needed_by({plan.evidence}) : plan.needed(), tolerance, workers,
               scouts);
    for (std::size_t k = 0; events && k < joint.values.size(); ++k) {
      Factors with = joint.factors;
      add_terms(with, indicator(joint.values[k]));
      add_scouts(problem, with, {}, plan, plan.needed_by({plan.targets[k].parts[0].step}),
                 tolerance, workers, scouts);
    }
  } catch (const LimitError&) {  // NOLINT(*-empty-catch): the model cannot be sampled.
  }
  return scouts;
}

}  // namespace bspkl
