#pragma once

#include <vector>

#include "expression/rewrite.hpp"

namespace bspkl {

/// The distribution of a value, with expressions for parameters.
struct Conditional {
  enum class Kind : std::uint8_t {
    kPlain,      ///< `args[0]`, for sure.
    kDraw,       ///< `family(args...)`.
    kListed,     ///< The integer `offset + i` with probability `args[i]`.
    kChoice,     ///< `parts[args[0]]`.
    kMixture,    ///< `parts[i]` with probability `args[i]`.
    kTruncated,  ///< `parts[0]` given `args[0] <= x <= args[1]`.
    kAffine,     ///< `args[0] + scale * parts[0]`, which is continuous.
  };

  Kind kind = Kind::kPlain;
  Exs args;
  std::vector<Conditional> parts;
  Family family = Family::kNormal;
  double offset = 0;
  double scale = 1;

  static Conditional plain(Ex value) { return {Kind::kPlain, {value}}; }
  static Conditional draw(Family family, Exs parameters) {
    return {Kind::kDraw, std::move(parameters), {}, family};
  }
  /// Parts of one family become one draw whose parameters are chosen.
  static Conditional choice(Ex index, std::vector<Conditional> parts);

  /// `shift + factor * x`, for a continuous distribution.
  [[nodiscard]] Conditional affine(Ex shift, double factor) const;
  /// With nodes replaced in all of its parameters.
  [[nodiscard]] Conditional substituted(const Substitution& substitution) const;

  /// Whether every part is a continuous draw, or every part a discrete one.
  [[nodiscard]] bool continuous() const;
  [[nodiscard]] bool discrete() const;
  /// Whether `log_mass` and `log_density` between them describe it.
  [[nodiscard]] bool explicit_form() const;
  [[nodiscard]] bool has_mixture() const;

  [[nodiscard]] Interval range() const;
  /// log P(X = value).
  [[nodiscard]] Ex log_mass(Ex value) const;
  /// The log density of the continuous parts.
  [[nodiscard]] Ex log_density(Ex value) const;
  /// log P(lower <= X <= upper).
  [[nodiscard]] Ex log_within(Ex lower, Ex upper) const;

  /// The same distribution with truncation moved inside choices and mixtures.
  [[nodiscard]] Conditional truncated_inside() const;
  /// A draw, as a function of a standard normal `z`.
  [[nodiscard]] Ex sample(Ex z) const;
};

}  // namespace bspkl
