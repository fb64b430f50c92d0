#pragma once

#include <span>
#include <vector>

#include "expression/rewrite.hpp"

namespace bspkl {

/// A term of the log of the joint density.
struct Factor {
  Ex log;
  /// The variable over which the term integrates to 1, whatever the others are; or null.
  Ex owner;
};

using Factors = std::vector<Factor>;

/// Appends `log` as the smallest terms that it splits into: sums, and indicators of conjunctions.
void add_terms(Factors& factors, Ex log);

/// A term that is 0 over the bounded range of `x`. A variable that no term mentioned would never be
/// summed over.
Ex presence(Ex x);

/// Adds the presence of each of `variables` that `factors` from `first` on do not mention.
void keep_present(std::span<const Ex> variables, Factors& factors, std::size_t first = 0);

Exs logs_of(std::span<const Factor> factors);
Ex total(Graph& graph, std::span<const Factor> factors);

/// Substitutes variables. A factor whose owner is replaced no longer has one.
Factors substitute(std::span<const Factor> factors, const Substitution& substitution);

/// Drops the densities of variables that nothing depends on, unless they are in the ascending
/// `keep`.
Factors without_barren(Factors factors, std::span<const Ex> keep);

/// Whether some term over variables is not the density of one.
bool has_evidence(std::span<const Factor> factors);

/// Splits each term that a discrete variable switches between unrelated real ones.
Factors split_by_branch(std::span<const Factor> factors);

/// A term without its weight and its constant.
inline Ex bare(Ex term) {
  return term->op == Op::kSum && term->args.size() == 1 ? term->args[0] : term;
}

/// The operands of a conjunction, or the condition itself.
inline std::span<const Ex> conjuncts(const Ex& condition) {
  return condition->op == Op::kAnd ? condition->args : std::span<const Ex>(&condition, 1);
}

}  // namespace bspkl
