#pragma once

#include <map>
#include <memory>
#include <optional>

#include "base/workers.hpp"
#include "inference/cloud.hpp"
#include "inference/law.hpp"
#include "plan/plan.hpp"

namespace bspkl {

class Inputs;

enum class Method : std::uint8_t { kClosedForm, kTrees, kSampling };

/// The answers to a plan.
struct Solution {
  double log_evidence = kNaN;
  /// By target: the distribution of a value, or the log probability of an event.
  std::vector<std::shared_ptr<const Law>> laws;
  std::vector<double> log_probabilities;
  double error = kInf;
  Method method = Method::kTrees;
  int sweeps = 0;
};

/// By step, points of the posterior that were found without the trees.
using Scouts = std::map<int, Cloud>;

inline constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();

/// Sweeps up and down until the error is within `tolerance`, nothing can be refined, or time is up.
/// `best` is kept up to date with the best complete sweep. It throws `OutOfTime` after `allowance`
/// operations, which unlike the clock is repeatable. Once a sweep is close, that and any early stop
/// of the `workers` are lifted. `then` may use the messages of the last sweep.
void solve(Problem& problem, const Plan& plan, bool events, double tolerance, Workers& workers,
           Solution& best, const Scouts& scouts = {}, std::size_t allowance = kNoLimit,
           const std::function<void(const Inputs&)>& then = {});

}  // namespace bspkl
