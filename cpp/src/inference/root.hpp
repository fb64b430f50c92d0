#pragma once

#include "inference/integrate.hpp"
#include "inference/law.hpp"
#include "plan/plan.hpp"

namespace bspkl {

/// One part of a target, compiled.
struct RootPart {
  RootPart(const Part& part, const Integrand& integrand);

  const Part& part;
  const Integrand& integrand;
  /// The value as `offset + scale * n`, if the variable is an integer and that holds; else a tape.
  double scale = 1;
  double offset = 0;
  std::optional<Tape> value;
};

/// A target, as integrated over the messages of one sweep.
struct RootResult {
  double log_mass = -kInf;
  double error = 0;  ///< Of its own integrals.
  bool complete = true;
  double tail_noise = -1;  ///< Of the messages behind its heavy tails, if there are any.
  std::shared_ptr<const Law> law;
};

/// Integrates the parts of a target to `tolerance`, and fills the clouds of each part's reads.
/// With a positive `probe_mass` it makes a distribution: the tails then count as much as its
/// moments make them, and points of that mass test those that decide which moments exist.
RootResult integrate_root(std::span<const RootPart> parts, const Inputs& inputs, double tolerance,
                          double least_mass, double probe_mass,
                          std::span<std::vector<Cloud>* const> clouds);

}  // namespace bspkl
