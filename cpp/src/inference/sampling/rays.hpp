#pragma once

#include "inference/solver.hpp"

namespace bspkl {

/// The error in the moments of `solution` from far tails that it lacks.
///
/// Trees, meshes and samples see a tail only so far. This follows each variable in turn to the end
/// of its prior, with the noise of the others held, and looks up each value that it meets.
double error_along_rays(Problem& problem, const Joint& joint, const Solution& solution);

}  // namespace bspkl
