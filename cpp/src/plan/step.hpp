#pragma once

#include <vector>

#include "density/distribution.hpp"
#include "expression/rewrite.hpp"

namespace bspkl {

/// An equation that holds where a function is not smooth, or has a peak or a steep rise.
struct Knot {
  /// The order of a knot that is only a feature worth sampling.
  static constexpr int kSoft = 9;
  /// That of a feature which samples at a distance might not reveal.
  static constexpr int kHidden = 10;

  Ex zero;
  int order = 0;        ///< The lowest derivative that jumps.
  bool anchor = false;  ///< Whether the function may fall off from it as a power of the distance.

  [[nodiscard]] bool hard() const { return order < kSoft; }
  bool operator==(const Knot&) const = default;
};

struct Axis {
  Ex slot;          ///< What the step's body calls it.
  Ex source;        ///< What it stands for, in the model's variables.
  Interval domain;  ///< Outside this, the message is zero.
  int states = 0;   ///< If listed, the slot is an index below this; on an axis of a tree, 0.
};

/// `scale * (x - shift)` for a draw x, which is positive.
struct Addend {
  Distribution law;
  double shift = 0;
  double scale = 1;
  double log_median = 0;
  double log_width = 0;  ///< About one standard deviation of the log.

  [[nodiscard]] double log_of(double x) const { return std::log(scale * (x - shift)); }
};

/// One message: the log of the integral of exp(body) over one variable, as a function of its axes.
/// A step holds no numerics.
struct Step {
  Axis variable;  ///< With a null slot, the step only multiplies its inputs.
  std::vector<Axis> axes;
  Ex body;
  Ex delta;  ///< If not null, the integral is a sum over the zeros of this.

  /// Computed at each point where it is read, since a tree would need too many leaves.
  bool nested = false;
  /// Finite sums all the way down, so that it has no error to control.
  bool exact = false;
  std::vector<Knot> kinks;  ///< Of the message, over its axes' slots.
  std::vector<int> inputs;  ///< The steps that it reads, which come before it.

  /// If not null, the step is the inner of two integrals that one cubature computes. Its axes are
  /// the outer variable and then a free one. The body is this plus a log density of the free one.
  Ex weight;
  /// If any, the message is the density of their sum, and has no body. Equal ones are neighbours.
  std::vector<Addend> addends;

  int depth = 0;          ///< Of integrals within integrals, at one point.
  int count = 1;          ///< Of inexact steps at and below this one.
  double point_work = 1;  ///< Operations for one point.
  double entries = 0;     ///< Numbers that the message holds.
  double work = 0;        ///< Operations for the whole message.
  double total_work = 0;  ///< Operations for this step and all below it.

  [[nodiscard]] int tree_axes() const {
    return static_cast<int>(std::ranges::count(axes, 0, &Axis::states));
  }
  [[nodiscard]] bool has_tree() const { return tree_axes() > 0 && !nested; }
  [[nodiscard]] bool has_wide_tree() const { return tree_axes() == 2 && !nested; }
  [[nodiscard]] bool on_line() const { return variable.slot && variable.states == 0 && !delta; }
  [[nodiscard]] Exs slots() const {
    Exs all;
    for (const Axis& axis : axes) all.push_back(axis.slot);
    return all;
  }
  /// Each slot, the variable's too, with what it stands for.
  [[nodiscard]] Substitution sources() const {
    Substitution all;
    for (const Axis& axis : axes) all.emplace_back(axis.slot, axis.source);
    if (variable.slot) all.emplace_back(variable.slot, variable.source);
    return all;
  }
};

using Steps = std::vector<Step>;

inline int message_of(Ex read) { return static_cast<int>(read->value); }

}  // namespace bspkl
