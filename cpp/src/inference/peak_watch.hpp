#pragma once

#include <array>

#include "expression/lanes.hpp"
#include "plan/step.hpp"

namespace bspkl {

/// The terms of an integrand whose peaks no landmark may mark. On the slope of the other terms, a
/// peak between two nodes leaves no summit in the sum, so each is sampled on its own too.
class PeakWatch {
 public:
  static constexpr std::size_t kMostNodes = 16;
  using Ceilings = std::array<double, kMostNodes>;

  PeakWatch() = default;
  /// The densities in `log` are not yet written out.
  PeakWatch(Ex log, Ex x, const Steps& steps);

  [[nodiscard]] bool empty() const { return outputs_.empty(); }
  /// What to sample: the sum of the other terms, and then each watched one.
  [[nodiscard]] const Exs& outputs() const { return outputs_; }

  /// How high the log may be in each gap between the nodes `t`, whose `samples` start at `first`;
  /// or -inf where no peak hides. Returns false if there is none.
  bool ceilings(std::span<const double> t, lanes::Inputs samples, std::size_t first,
                Ceilings& out) const;

 private:
  struct Term {
    double top;
    double margin;  ///< By which a peak may pass what its flanks suggest.
  };

  Exs outputs_;
  std::vector<Term> terms_;
};

}  // namespace bspkl
