#pragma once

#include <optional>

#include "base/columns.hpp"
#include "expression/tape.hpp"
#include "inference/sampling/local_effect.hpp"
#include "inference/sampling/score_table.hpp"
#include "plan/problem.hpp"

namespace bspkl {

/// A joint density in noise coordinates: each variable is drawn from its prior as a function of a
/// standard normal, so the density is that of the normals times a likelihood.
class NoiseModel {
 public:
  /// For a few points, it makes no tables and has no local effects.
  enum class Use : std::uint8_t { kSampling, kFewPoints };

  /// Throws `LimitError` if the density cannot be written so.
  NoiseModel(Problem& problem, const Factors& factors, const Exs& values, Use use = Use::kSampling);

  /// A point has this many normals, and then a uniform for each local effect.
  [[nodiscard]] std::size_t dimensions() const { return dimensions_; }
  [[nodiscard]] std::size_t coordinates() const { return dimensions_ + effects_.size(); }
  [[nodiscard]] const Exs& values() const { return values_; }

  /// Whether the evidence provably leaves a value no choice.
  [[nodiscard]] bool is_fixed(std::size_t value) const { return fixed_[value]; }

  /// The columns of the result. The values follow them.
  enum Output : std::uint8_t {
    kLogLikelihood,  ///< Without the indicators.
    kHolds,          ///< Whether the indicators hold.
    kMargin,         ///< Grows on the way to where they do.
    kRunaway,        ///< Whether a great likelihood holds a variable at the end of the doubles.
    kFirstValue,
  };

  void evaluate(const Columns& noise, Columns& out) const;

 private:
  struct Draw {
    Tape tape;
    std::vector<std::size_t> parents;
    bool random = true;
    bool real = true;
    std::optional<ScoreTable> table;
  };

  struct Effect {
    LocalEffect proposal;
    std::vector<std::size_t> given;
  };

  void compile(const Exs& order, const ExMap<Ex>& recipes, const ExMap<Ex>& effects, Ex noise);

  Use use_;
  std::vector<Draw> draws_;
  std::vector<Effect> effects_;  ///< Of the last draws.
  std::size_t dimensions_ = 0;
  Exs values_;
  std::vector<bool> fixed_;
  Tape outputs_;
};

}  // namespace bspkl
