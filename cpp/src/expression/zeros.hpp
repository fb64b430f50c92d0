#pragma once

#include <vector>

#include "expression/bounds.hpp"

namespace bspkl {

/// The zeros of an expression along one variable, by interval bisection.
class ZeroFinder {
 public:
  /// `f` depends on `x` and on the `others` alone. A search that is not `thorough` gives up sooner.
  ZeroFinder(Ex f, Ex x, std::span<const Ex> others, bool thorough = true);

  /// Appends the points of `range` where `f` changes sign. The search works outward from `near`,
  /// the range that matters most. Returns false if it gave up on part of the range.
  bool find(Interval range, Interval near, std::span<const double> others,
            std::vector<double>& zeros) const;
  /// The same, without the points where `f` jumps or is rounded across zero. On each side, it also
  /// gives the first change of sign beyond the reach of that search.
  bool find_roots(Interval range, Interval near, std::span<const double> others,
                  std::vector<double>& roots) const;

 private:
  Bounds value_;
  Bounds slope_;
  bool smooth_;
  int budget_;
};

}  // namespace bspkl
