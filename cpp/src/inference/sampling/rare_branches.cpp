#include "inference/sampling/rare_branches.hpp"

#include "inference/moments.hpp"

namespace bspkl {
namespace {

constexpr std::size_t kMostDimensions = 12;
constexpr std::size_t kMostTests = 8;
constexpr int kMostStages = 20;
constexpr int kMostAdded = 3;
/// A side with fewer effective points than this has not been measured.
constexpr double kSeen = 20;
/// Of the mass or of a variance.
constexpr double kLeastShare = 1e-5;

/// The comparisons that choose between branches, less those that the evidence decides.
Exs open_tests(const Factors& factors, const Exs& values) {
  Exs roots = logs_of(factors);
  roots.insert(roots.end(), values.begin(), values.end());
  Exs tests = below(roots, [](Ex n) { return !n->constant(); });
  std::erase_if(tests, [](Ex n) { return !is_comparison(n->op); });
  for (const Factor& f : factors) {
    if (f.log->op != Op::kIndicator) continue;
    std::erase(tests, f.log->args[0]);
    std::erase(tests, negation(f.log->args[0]));
  }
  tests.resize(std::min(tests.size(), kMostTests));
  return tests;
}

/// Of one value over a pilot's points.
Moments moments_of(const Pilot& pilot, const double* values) {
  Moments whole;
  for (std::size_t i = 0; i < pilot.log_weights.size(); ++i)
    whole.add({pilot.log_weights[i], values != nullptr ? values[i] : 0});
  return whole;
}

/// The largest share that a `branch` has of the mass, or of a variance, that the `pilot` has found.
double share_of(const Pilot& branch, const Pilot& pilot) {
  const double mass =
      std::exp(moments_of(branch, nullptr).log_mass - moments_of(pilot, nullptr).log_mass);
  double share = mass;
  for (std::size_t k = NoiseModel::kFirstValue; k < pilot.outputs.size(); ++k) {
    const Moments own = moments_of(branch, branch.outputs[k]);
    const Moments known = moments_of(pilot, pilot.outputs[k]);
    share = std::fmax(share,
                      mass * (own.variance + std::pow(own.mean - known.mean, 2)) / known.variance);
  }
  return share;
}

/// That some test falls on a side which the pilot has not measured. Each is in units of its own
/// spread, so that a walk heads for the nearest.
Ex unseen_sides(const Exs& tests, const NoiseModel& tested, const Pilot& pilot) {
  Columns outcomes;
  tested.evaluate(pilot.points, outcomes);
  Exs sides{number(tests[0], 0)};
  for (std::size_t k = 0; k < tests.size(); ++k) {
    const double* holds = outcomes[NoiseModel::kFirstValue + 2 * k];
    const double spread =
        std::sqrt(moments_of(pilot, outcomes[NoiseModel::kFirstValue + 2 * k + 1]).variance);
    const Ex gap = tests[k]->args[0];
    const Ex test =
        gap->diffuse && std::isnormal(spread) ? call(tests[k]->op, gap / spread) : tests[k];
    for (const bool side : {false, true}) {
      std::vector<double> weights = pilot.log_weights;
      for (std::size_t i = 0; i < weights.size(); ++i) {
        if ((holds[i] > 0) != side) weights[i] = -kInf;
      }
      if (normalise(weights) < kSeen) sides.push_back(side ? test : negation(test));
    }
  }
  return combine(Op::kOr, std::move(sides));
}

}  // namespace

void add_rare_branches(Problem& problem, const Factors& factors, const NoiseModel& model,
                       const Sobol& sobol, Workers& workers, Pilot& pilot) {
  if (!pilot.arrived || model.coordinates() > kMostDimensions) return;
  const Exs tests = open_tests(factors, model.values());
  if (tests.empty()) return;
  Exs asked;
  for (Ex test : tests) asked.insert(asked.end(), {test, test->args[0]});
  asked.insert(asked.end(), model.values().begin(), model.values().end());
  const NoiseModel tested(problem, factors, asked);

  for (int added = 0; added < kMostAdded; ++added) {
    const Ex unseen = unseen_sides(tests, tested, pilot);
    if (unseen->constant()) return;
    Factors with = factors;
    add_terms(with, indicator(unseen));
    const NoiseModel sides(problem, with, model.values());
    if (sides.coordinates() != model.coordinates()) return;  // The test has fixed a variable.
    const Pilot branch = adapt(sides, sobol, workers, kMostStages);
    const double share = branch.arrived ? share_of(branch, pilot) : 0;
    if (!(share > kLeastShare)) return;
    std::vector<Component> mixture = pilot.components;
    mixture.push_back(std::ranges::max(branch.components, {}, &Component::share));
    mixture.back().share = std::min(share, 0.5);
    pilot.draw_from(std::move(mixture), model, sobol, workers);
  }
}

}  // namespace bspkl
