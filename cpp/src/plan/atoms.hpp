#pragma once

#include "plan/problem.hpp"

/// A reading that passes for an atom leaves out every branch that has only a density there, so it
/// matters which values a countable formula skips.
namespace bspkl {

/// False if `value` provably never equals the number `target`.
bool may_take(const RandomVariables& variables, Ex value, Ex target);

/// The same distribution as far as a reading of `target` can tell, with a number in place of each
/// formula that skips it.
Conditional seen_at(const RandomVariables& variables, Conditional c, Ex target);

}  // namespace bspkl
