#pragma once

#include "inference/integrate.hpp"

namespace bspkl {

/// Computes a message of one axis where it is read, from a table of its own in place of line
/// integrals.
class SpecialRule {
 public:
  virtual ~SpecialRule() = default;

  /// Makes the first table, or renews it from inputs that have changed.
  virtual void compute(double budget) = 0;

  /// Lowers the error at `points`. Returns false if that costs too much.
  virtual bool refine(const Cloud& points, double budget) = 0;
  /// Drops what `refine` has added. Returns false if that cannot help.
  virtual bool start_again(double /*budget*/) { return false; }

  virtual void evaluate(const double* x, std::size_t count, Integral* out,
                        Handover* handover) const = 0;
};

}  // namespace bspkl
