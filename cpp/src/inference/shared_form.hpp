#pragma once

#include <functional>

#include "expression/tape.hpp"
#include "inference/peak_watch.hpp"
#include "plan/step.hpp"

namespace bspkl {

/// An integrand as `exp(outer(u, v) + A(x, u) + B(x, v))`, compiled so that all rows can share one
/// partition of x. The integrals over a grid of rows are then a matrix product.
struct SharedForm {
  /// Terms in x and in some of the tree axes.
  struct Side {
    std::vector<int> axes;  ///< The step's axes that tell its rows apart.
    Tape rows;              ///< From the step's axes to the values that do not depend on x.
    int hoisted = 0;
    /// From the values of `columns`, then those, to the watch's outputs, the log and its noise.
    Tape entries;
    PeakWatch watch;
  };

  Tape columns;  ///< From x and the step's axes to the values that depend on no tree axis.
  int column_outputs = 0;
  std::vector<Side> sides;  ///< One or two.
  Tape outer;               ///< From the step's axes to a log and its noise.

  /// `body` has its densities written out. `noise_of` gives the noise of a sum of terms.
  SharedForm(const Step& step, const Steps& steps, Ex body, bool watched,
             const std::function<Ex(Ex)>& noise_of);
};

/// Replaces the largest parts of `roots` that lack all of the ascending `variables` by placeholders
/// numbered from `first_slot`. Each new part is appended to `parts`, and its placeholder to
/// `slots`.
Exs hoist(const Exs& roots, const Exs& variables, int first_slot, Exs& parts, Exs& slots);

/// An expression to be computed on a grid: its parts that lack `x`, those that have only `x`, and
/// a tape from both, in that order, to its value.
struct GridForm {
  GridForm(Ex whole, Ex x);

  Exs without;
  Exs alone;
  Tape entries;
};

}  // namespace bspkl
