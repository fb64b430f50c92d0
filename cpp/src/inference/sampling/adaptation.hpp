#pragma once

#include "base/workers.hpp"
#include "inference/sampling/noise_model.hpp"
#include "inference/sampling/proposal.hpp"

namespace bspkl {

/// A proposal for a model, with a weighted sample from it.
struct Pilot {
  Proposal proposal;
  std::vector<Component> components;  ///< Those that the proposal was made of.
  Columns points;
  Columns outputs;
  std::vector<double> log_weights;
  bool arrived = false;  ///< False if the posterior was never reached.
  /// Whether it lies so far out in the prior that no point could meet another mode.
  bool remote = false;

  /// Takes another proposal, and a new sample.
  void draw_from(std::vector<Component> mixture, const NoiseModel& model, const Sobol& sobol,
                 Workers& workers);
};

/// Normalises the weights in place, from their logs, and returns their effective number.
double normalise(std::vector<double>& weights);

/// Each point's share of the variance of `x`, if it lies far from the mean; else 0.
std::vector<double> far_parts_of_variance(const double* x, const std::vector<double>& weights);

/// Walks from the prior to the posterior, tempering the likelihood and relaxing the indicators as
/// the cross-entropy method does, and fits a mixture at each stage.
Pilot adapt(const NoiseModel& model, const Sobol& sobol, Workers& workers, int most_stages = 150);

}  // namespace bspkl
