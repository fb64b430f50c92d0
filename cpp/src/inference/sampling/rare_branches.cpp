#include "inference/sampling/rare_branches.hpp"

#include <numeric>

#include "inference/moments.hpp"

namespace bspkl {
namespace {

constexpr std::size_t kMostDimensions = 12;
constexpr std::size_t kMostTests = 8;
constexpr int kMostStages = 30;
constexpr std::size_t kMostAdded = 3;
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

}  // namespace

void add_rare_branches(Problem& problem, const Factors& factors, const NoiseModel& model,
                       const Sobol& sobol, Workers& workers, Pilot& pilot) {
  if (!pilot.arrived || model.coordinates() > kMostDimensions) return;
  const Exs tests = open_tests(factors, model.values());
  if (tests.empty()) return;
  Exs asked = tests;
  asked.insert(asked.end(), model.values().begin(), model.values().end());
  Columns outcomes;
  NoiseModel(problem, factors, asked).evaluate(pilot.points, outcomes);

  std::vector<Component> found;
  for (std::size_t k = 0; k < 2 * tests.size(); ++k) {
    const bool holds = k % 2 == 0;
    std::vector<double> weights = pilot.log_weights;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if ((outcomes[NoiseModel::kFirstValue + k / 2][i] > 0) != holds) weights[i] = -kInf;
    }
    if (normalise(weights) >= kSeen) continue;
    Factors with = factors;
    add_terms(with, indicator(holds ? tests[k / 2] : negation(tests[k / 2])));
    const NoiseModel side(problem, with, model.values());
    if (side.coordinates() != model.coordinates()) continue;  // The test has fixed a variable.
    const Pilot branch = adapt(side, sobol, workers, kMostStages);
    const double share = branch.arrived ? share_of(branch, pilot) : 0;
    if (!(share > kLeastShare)) continue;
    found.push_back(std::ranges::max(branch.components, {}, &Component::share));
    found.back().share = std::min(share, 0.5);
  }
  if (found.empty()) return;
  std::ranges::stable_sort(found, std::greater(), &Component::share);
  found.resize(std::min(found.size(), kMostAdded));
  found.insert(found.begin(), pilot.components.begin(), pilot.components.end());
  pilot.draw_from(std::move(found), model, sobol, workers);
}

}  // namespace bspkl
