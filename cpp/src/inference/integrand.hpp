#pragma once

#include <optional>
#include <vector>

#include "base/columns.hpp"
#include "expression/tape.hpp"
#include "expression/zeros.hpp"
#include "inference/peak_watch.hpp"
#include "inference/shared_form.hpp"
#include "plan/guide.hpp"
#include "plan/step.hpp"
#include "tree/division.hpp"

namespace bspkl {

/// A step, compiled. A row is one point of its axes, and a lane is a row with a value of its
/// variable. Whatever does not depend on the variable is computed once for each row.
struct Integrand {
  /// `largest` is the plan's largest number, far beyond which a kernel may be widened.
  Integrand(const Step& step, const Steps& steps, Guide& guide, double largest = kInf);

  /// One place where the step reads a message.
  struct Read {
    int message = 0;
    std::vector<int> row_values;  ///< For each argument, its row output, or -1 if it is not fixed.
    /// For each axis of a tree that moves with the variable: the variable at given values of that
    /// axis, as a function of those values and the step's axes.
    struct Inverse {
      int axis = 0;
      int solutions = 0;  ///< 0 if the axis is the variable itself.
      Tape tape;
    };
    std::vector<Inverse> inverses;
    /// The step's terms in the message's tree axes alone, as a function of those; else empty. They
    /// are part of the message's weight, and are known before any sweep.
    Tape hint;
  };

  /// Where a feature at some value of the variable comes out on the step's one tree axis: a
  /// function of that value, of a value of the read's own axis, and of the step's axes.
  struct Echo {
    int read = -1;  ///< If the feature is one of a message whose axis moves with the step's.
    int axis = 0;
    int solutions = 0;
    Tape tape;
  };

  /// From now on, each row finds the peaks of the kernels that have no closed form. That is slow,
  /// but the samples that lead up to one needle give no sign of the next.
  void search_for_needles();

  /// The limits of the variable in a row whose outputs are in `values`.
  [[nodiscard]] Interval range(const Columns& values, std::size_t row) const {
    return intersect(Interval::enclosing(values[limits][row], values[limits + 1][row]),
                     step.variable.domain);
  }

  /// The e-folds of a tail to sample: `least`, or enough to pass the plan's largest constant, where
  /// a far threshold can make a heavy tail rise again.
  [[nodiscard]] double reach(double least, Interval usual) const {
    const double needed = ample_reach.value_or(std::log(extent / usual.width()) + 5);
    return std::max(std::min(needed, kMostReach), least);
  }

  [[nodiscard]] std::size_t lane_outputs() const { return 2 + watch.outputs().size(); }

  /// The most that the variable or an axis would need.
  [[nodiscard]] double farthest_reach() const {
    double most = reach(0, typical);
    for (Interval usual : typical_axes) most = std::max(most, reach(0, usual));
    return most;
  }

  const Step& step;
  Ex log;             ///< The body, with its densities written out.
  double extent = 0;  ///< The largest constant of the plan.
  static constexpr double kMostReach = 80;
  std::optional<double> ample_reach;  ///< Past every constant, each in its own units.
  Interval typical;                   ///< Of the variable.
  std::vector<Interval> typical_axes;

  Tape rows;  ///< From the axes to the row outputs, of which the first `hoisted` feed `lanes`.
  int row_outputs = 0;
  int hoisted = 0;
  /// From the variable and the hoisted values to the log, its noise, and the watch's outputs.
  Tape lanes;
  bool noisy = false;
  /// Whether here or below a real variable may set the power of a tail.
  bool mixes_powers = false;
  /// Whether it, or a step below it, has a family whose tail falls as a power.
  bool has_power_tail = false;
  PeakWatch watch;

  int limits = 0;  ///< The row outputs of the lower and the upper limit start here.
  std::vector<std::pair<int, Landmark::Kind>> landmarks;  ///< Row outputs.
  std::vector<Landmark> fixed_landmarks;
  std::vector<ZeroFinder> finders;         ///< For jumps without a closed form, and for the delta.
  std::vector<ZeroFinder> needle_finders;  ///< For narrow peaks without one.
  Exs unsearched_kernels;
  bool found_all = true;  ///< Whether the fixed landmarks are complete.

  std::vector<Read> reads;
  /// From the variable and the axes to each read's arguments, and its share in the value.
  Tape arguments;
  std::size_t argument_outputs = 0;

  /// For each tree axis, the landmarks of the message, from the listed axes; the rest are NaN.
  Tape cuts;
  std::vector<std::pair<int, Landmark::Kind>> cut_axes;
  std::vector<Echo> echoes;
  std::optional<SharedForm> shared;  ///< Unless something sharp moves with the tree axes.
  std::optional<Bounds> bounds;      ///< Of the log, over the axes and then the variable.

 private:
  Exs compile_landmarks(const std::vector<Knot>& knots, Guide& guide, Exs outputs);
  Exs compile_reads(const Steps& steps, const Guide& guide, Ex body, Exs& outputs);
  [[nodiscard]] bool can_share(const Steps& steps, const std::vector<Knot>& knots,
                               const Exs& read_nodes) const;
  void compile_cuts(const std::vector<Knot>& knots);
  void compile_echoes(const Steps& steps, const std::vector<Knot>& knots, const Exs& read_nodes);
};

}  // namespace bspkl
