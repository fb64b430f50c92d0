#pragma once

#include <vector>

#include "plan/problem.hpp"

namespace bspkl {

/// Decides which expressions have few enough values to be listed in a table.
class Domains {
 public:
  explicit Domains(const RandomVariables& variables) : variables_(variables) {}

  /// The ascending values that an expression may take; null if it is not to be listed.
  const std::vector<double>* values(Ex e);

  [[nodiscard]] const RandomVariables& variables() const { return variables_; }

  /// The position of an expression's value in its list.
  Ex index(Ex e);
  /// The value of `e` at position `index`.
  Ex value_at(Ex e, Ex index);

 private:
  std::vector<double> enumerate(Ex e);
  std::vector<double> of_sum(Ex e);
  std::vector<double> of_function(Ex e);

  const RandomVariables& variables_;
  ExMap<std::vector<double>> known_;
};

}  // namespace bspkl
