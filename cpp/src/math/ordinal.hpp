#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace bspkl {

/// Doubles in their order, as integers.
inline std::int64_t ordinal(double x) {
  const auto bits = std::bit_cast<std::int64_t>(std::abs(x));
  return x < 0 ? -bits : bits;
}

inline double from_ordinal(std::int64_t i) {
  return std::copysign(std::bit_cast<double>(std::abs(i)), static_cast<double>(i));
}

/// The double half way between two others in their order, which finds any scale in 64 steps.
inline double ordinal_middle(double a, double b) {
  return from_ordinal(std::midpoint(ordinal(a), ordinal(b)));
}

}  // namespace bspkl
