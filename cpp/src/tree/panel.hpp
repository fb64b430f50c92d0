#pragma once

#include "tree/quadrature.hpp"
#include "tree/span.hpp"

namespace bspkl {

/// The mass beyond an open end of a panel.
struct Tail {
  double log_mass = -kInf;
  double decay = 0;  ///< Of the log of the mass per unit of the chart, going out.
  double bend = 0;   ///< How much the decay changes in one unit.
  double doubt = 0;  ///< The relative error of the mass.
};

/// A piece of a function of one variable, as a polynomial of its log.
struct Panel {
  static constexpr int kNodes = chebyshev::kMaxNodes;
  /// With a larger residual, the polynomial is dropped for straight lines between the samples.
  static constexpr double kRough = 0.5;
  /// The nodes from which a tail is judged, counted from its end.
  static constexpr std::array kTailNodes{0, 2, 4};

  Span span;
  chebyshev::Row values{};
  chebyshev::Row coefficients{};
  double residual = 0;
  double log_bound = kInf;  ///< A generous figure for the mass of the sampled part.

  /// Fits the `values`.
  void fit();

  [[nodiscard]] bool listed() const { return span.listed(kNodes); }
  [[nodiscard]] bool rough() const { return !(residual < kRough); }

  /// The logs with the chart's Jacobian, less a constant.
  [[nodiscard]] chebyshev::Row log_masses() const;
  /// Like `log_bound`, for the function times exp(log_weights), which is given at the nodes.
  [[nodiscard]] double bound(const chebyshev::Row& log_weights) const;

  /// The log of the mass between two values of t, tails left out.
  [[nodiscard]] double log_mass(double accuracy, WeightedPoints* points = nullptr,
                                Interval t = {-1, 1}) const;
  /// `power` weights the function by that power of the distance from the anchor.
  [[nodiscard]] Tail tail(int side, double power = 0) const;
  [[nodiscard]] double log_value(double x) const;
};

}  // namespace bspkl
