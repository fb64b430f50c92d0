#pragma once

#include "bspkl/options.hpp"
#include "inference/sampling/sampler.hpp"
#include "inference/solver.hpp"

namespace bspkl {

/// Gives the methods their turns at one integral, until one of them is within the tolerance:
/// meshes, trees with special rules, plain trees, costly meshes, and sampling.
class Strategy {
 public:
  /// With `events`, the joint's values are events, whose probabilities are wanted.
  Strategy(Problem& problem, const Joint& joint, bool events, const Options& options,
           Workers& workers);

  /// Keeps `best` up to date. Trees with nothing to show after `patience` seconds lose their turn.
  void solve(double tolerance, double patience, Solution& best);

  /// The method that should answer, and lines that say how wide its work is and why.
  std::pair<Method, std::string> explain(double tolerance, const Network& network);

 private:
  [[nodiscard]] Plan plan(bool special_rules) const;
  void sweep(const Plan& plan, double tolerance, Solution& best, std::size_t allowance);
  /// Returns false if the trees were cut short.
  bool try_trees(const Plan& plan, double tolerance, double patience, Solution& best,
                 std::size_t allowance = kNoLimit);
  void try_sampling(double tolerance, GiveUp give_up, Solution& best);

  Problem& problem_;
  const Joint& joint_;
  Request request_;
  Workers& workers_;
};

}  // namespace bspkl
