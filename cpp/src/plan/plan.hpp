#pragma once

#include <functional>
#include <optional>

#include "density/distribution.hpp"
#include "plan/equations.hpp"
#include "plan/step.hpp"

namespace bspkl {

/// Above this much work, Gaussian blocks wider than usual are worth planning too.
inline constexpr double kCheapEnough = 2e8;
inline constexpr double kUsualBlockWidth = 2;
/// Trees go first up to this much work, and are not tried past the next figure.
inline constexpr double kEasyWork = 1e9;
inline constexpr double kMostWork = 2e11;
/// Numbers held by all messages together: 1 GiB.
inline constexpr double kMostEntries = 1 << 27;

/// One part of a distribution: the integrand of a step without axes, before it is integrated.
struct Part {
  int step = -1;
  /// The value at each state of the step's variable, if that is listed or absent.
  std::vector<double> atoms;
  /// Else the value as a function of the step's variable, which is linear if that is real.
  Ex value;
};

/// The distribution of one expression, or the probability of one event.
struct Target {
  std::optional<Distribution> closed_form;
  std::vector<Part> parts;
  /// The step that the parts must add up to, or by which an event's is divided.
  int total = -1;
};

struct Plan {
  Steps steps;
  int evidence = -1;  ///< The step that gives the log of the whole integral.
  std::vector<Target> targets;
  int gaussians = 0;  ///< Variables in Gaussian blocks.
  double work = 0;    ///< Estimated operations; infinite if there is no way.

  [[nodiscard]] bool has_special_rules() const;

  /// The steps that are read, directly or not, in an order in which they can be computed.
  [[nodiscard]] std::vector<int> needed() const;
  /// The same for some steps alone.
  [[nodiscard]] std::vector<int> needed_by(const std::vector<int>& roots) const;
};

struct Request {
  bool events = false;  ///< The values are events, whose probabilities are wanted.
  bool gaussian_blocks = true;
  std::function<void()> poll;  ///< Called often; throws if planning should stop.
  double most_work = kInf;     ///< A plan that passes this is left unfinished.
  bool special_rules = false;  ///< Whether steps may be convolutions or cubatures.
};

/// Plans the integral of a joint density, and the distribution of each of its values.
Plan make_plan(Problem& problem, const Joint& joint, const Request& request);

}  // namespace bspkl
