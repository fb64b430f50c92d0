#pragma once

#include "plan/guide.hpp"
#include "plan/step.hpp"

/// How far from its usual values the constants of some steps may take a variable.
namespace bspkl {

/// The largest finite number in some steps. A narrow feature cannot lie far beyond it.
double largest_number(const Steps& steps, const std::vector<int>& ids);

/// The largest offset or bound in those that need integrals, in the units of any of its terms.
double largest_constant(const Steps& steps, const std::vector<int>& ids);

/// The e-folds that pass every constant, each in the units of its own expression, with room to
/// spare. One that is large only in another variable's units would send a tail so far out that
/// doubles could not resolve its kernel.
double ample_reach(const Steps& steps, const std::vector<int>& ids, Guide& guide);

}  // namespace bspkl
