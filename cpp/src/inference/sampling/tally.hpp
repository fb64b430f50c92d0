#pragma once

#include <span>
#include <unordered_map>

#include "inference/law.hpp"

namespace bspkl {

/// Four and a half standard errors of the mean of independent estimates.
double spread_of(std::span<const double> estimates);

/// The weighted samples of one value, by replicate: their moments, their atoms and a histogram.
class Tally {
 public:
  /// A countable value has atoms alone, unless it is an integer that seldom repeats.
  enum class Kind : std::uint8_t { kReal, kInteger, kCountable };

  /// The pilot's values and weights place the bins.
  Tally(std::span<const double> values, std::span<const double> weights, Kind kind,
        std::size_t replicates);

  /// Different replicates may be added to at once.
  void add(std::size_t replicate, std::span<const double> values, const double* weights);

  /// A value that has not moved has a known spread only if it is thought to be `fixed`.
  [[nodiscard]] double error(bool fixed) const;
  [[nodiscard]] std::shared_ptr<const Law> law() const;

 private:
  struct Replicate {
    std::vector<double> bins;
    std::unordered_map<double, double> atoms;
    Interval seen{kInf, -kInf};
    double weight = 0;
    double first = 0;  ///< Moments about the pilot's centre.
    double second = 0;
    double largest = 0;  ///< Of any one point's part in `second`.
  };

  [[nodiscard]] Replicate pooled() const;
  [[nodiscard]] double cdf_error(const Replicate& all) const;

  Kind kind_;
  double centre_ = 0;
  std::vector<double> edges_;
  std::vector<double> known_atoms_;
  std::vector<Replicate> replicates_;
};

}  // namespace bspkl
