#pragma once

#include "inference/solver.hpp"

namespace bspkl {

/// Weighted draws from the posterior, on the axes of a plan's trees; or none if the plan can hide
/// no mode. A tree's own clouds go only where its fit has mass, so they cannot show a ridge that
/// runs between its nodes. The sampler comes from the prior, and meets it by another way.
Scouts scouts_for(Problem& problem, const Joint& joint, const Plan& plan, bool events,
                  double tolerance, Workers& workers);

}  // namespace bspkl
