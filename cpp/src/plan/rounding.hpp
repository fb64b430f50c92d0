#pragma once

#include <functional>
#include <map>
#include <optional>

#include "plan/guide.hpp"

namespace bspkl {

/// Watches formulas as they are lowered, for digits that double precision loses. It judges by a
/// few draws from the prior.
class RoundingWatch {
 public:
  explicit RoundingWatch(Problem& problem) : problem_(problem), guide_(problem) {}

  /// Whether `a` is mostly so near 1 that its distance from there is rounded.
  bool near_one(Ex a);

  /// Each of these notes a relative error, and charges it to a variable of the network.
  /// A sum whose terms may cancel.
  void sum(Ex total, int variable);
  /// A probability whose complement is taken by subtraction.
  void complement(Ex p, int variable);
  /// A comparison with a number, which may be lost beside a larger one.
  void comparison(Ex a, double bound, int variable);

  /// The log of a variable that may underflow.
  void logarithm(Ex a);

  /// For a draw that lies very many widths from zero, an origin and the draw as measured from it.
  /// Its powers and products then do not cancel when they are multiplied out.
  std::optional<std::pair<double, Conditional>> from_far_origin(const Conditional& c);

  /// The largest error charged to each variable.
  [[nodiscard]] const std::map<int, double>& errors() const { return errors_; }
  /// Real variables that are read nearer to an end of their range than can be told from it,
  /// each with that end.
  [[nodiscard]] const ExMap<double>& strained() const { return strained_; }
  [[nodiscard]] Guide& guide() { return guide_; }

 private:
  void charge(int variable, double error);
  double median_size(Ex a);

  Problem& problem_;
  Guide guide_;
  std::map<int, double> errors_;
  ExMap<double> strained_;
};

/// Whether a draw has been scaled or shifted so that an end of its range is rounded. The mass that
/// crowds there is safe only in the draw's own units.
bool rounds_an_end(const Conditional& c);

/// Turns a distribution into a value.
using Realise = std::function<Ex(const Conditional&)>;

/// A draw with constant parameters, rewritten over others that keep their digits near `end`. Null
/// if the family has no such form.
Ex measured_from(double end, const Conditional& draw, const Realise& realise);

/// The same for a draw that crowds against an end of its range, and null for any other.
Ex measured_from_poles(const Conditional& draw, const Realise& realise);

}  // namespace bspkl
