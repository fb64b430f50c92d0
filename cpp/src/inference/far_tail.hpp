#pragma once

#include "inference/line.hpp"
#include "inference/moments.hpp"

namespace bspkl {

/// Tails that fall more slowly than this decide which moments exist, so they are checked.
inline constexpr double kHeavy = 3;
/// A probability below exp(-kVanishing), or 1e-300, has no say in the moments. So a reading divided
/// by a Normal that is thousands of sigmas from zero has a mean.
inline constexpr double kVanishing = 690;

/// One tail of a line of one row, seen over many e-folds of the distance from its usual values.
class FarTail {
 public:
  /// `direction` is -1 or 1.
  FarTail(const Lines& lines, const Integrand& integrand, int direction)
      : lines_(lines), integrand_(integrand), direction_(direction) {}

  /// If a moment diverges as the log of the log, a piece that has that moment infinite; else none.
  /// A continuous mixture of powers that reach down to the critical one does so, too slowly for any
  /// slope to show.
  [[nodiscard]] Moments slow_divergence() const;

  /// The points on which that verdict rests. Failing one, those just past where a heavy tail ends
  /// abruptly, which may only be as far as a message has looked.
  [[nodiscard]] std::vector<double> tests() const;

  [[nodiscard]] double noise_at(double x) const;

 private:
  [[nodiscard]] double at(double folds) const;
  [[nodiscard]] const Lines::Cell* cell_at(double x) const;
  /// Of the mass in one e-fold; NaN outside the line.
  [[nodiscard]] double log_mass(double folds) const;

  const Lines& lines_;
  const Integrand& integrand_;
  int direction_;
};

}  // namespace bspkl
