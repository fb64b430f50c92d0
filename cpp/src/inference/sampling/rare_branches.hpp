#pragma once

#include "inference/sampling/adaptation.hpp"

namespace bspkl {

/// Walks to the sides of tests that the `pilot` has all but missed, and gives the proposal a
/// component for those that matter. Such a side is a mode of its own, with no slope that leads
/// there.
void add_rare_branches(Problem& problem, const Factors& factors, const NoiseModel& model,
                       const Sobol& sobol, Workers& workers, Pilot& pilot);

}  // namespace bspkl
