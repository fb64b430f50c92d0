#pragma once

#include "plan/guide.hpp"

namespace bspkl {

/// Notes the discrete parents of a real `x` that have a state in which it is a spike beside the
/// others. Summed over early, such a parent would leave a needle on a plateau, which a tree over
/// other variables could step over.
void note_spikes(Ex x, Guide& guide, RandomVariables& variables);

/// Whether the sum of `terms` over `selector` would leave such a needle.
bool buries_spike(const Exs& terms, Ex selector, const RandomVariables& variables);

/// Splits off the states of each spiked term that lack `x`. They then stay formulas, whose peaks
/// are known, where a tree over `x` would have to find them.
Factors with_spikes_apart(const Factors& factors, Ex x, const RandomVariables& variables);

}  // namespace bspkl
