#pragma once

#include <functional>

#include "plan/domains.hpp"
#include "plan/plan.hpp"

namespace bspkl {

/// Plans the integral of some factors over all but one variable, which may be null, and returns its
/// step.
using PlanRoot = std::function<int(Factors, Ex)>;

/// The distribution of a formula under some factors, as densities and lists of atoms. Empty if it
/// is beyond the trees.
std::vector<Part> parts_of(Ex value, const Factors& factors, Problem& problem, Domains& domains,
                           const Steps& steps, const PlanRoot& root);

}  // namespace bspkl
