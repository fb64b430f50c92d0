#include "inference/far_tail.hpp"

namespace bspkl {
namespace {

// All in e-folds of the distance.
constexpr double kFirstBrink = 6;
constexpr double kBrinkStep = 2;
/// Between these, 1 / log(x) falls by equal factors, and a power of x by one and then its square.
constexpr std::array kDoublings{25.0, 50.0, 100.0};

}  // namespace

double FarTail::at(double folds) const {
  const Interval usual = integrand_.typical;
  const double x = usual.lo + direction_ * usual.width() * std::exp(folds);
  return integrand_.step.variable.slot->integer ? std::round(x) : x;
}

const Lines::Cell* FarTail::cell_at(double x) const {
  const auto cell = std::ranges::find_if(lines_.cells(), [x](const Lines::Cell& c) {
    return c.panel.span.lo <= x && x <= c.panel.span.hi;
  });
  return cell == lines_.cells().end() ? nullptr : &*cell;
}

double FarTail::log_mass(double folds) const {
  const double x = at(folds);
  const Lines::Cell* cell = cell_at(x);
  return cell == nullptr ? kNaN
                         : cell->panel.log_value(x) + folds + std::log(integrand_.typical.width());
}

double FarTail::noise_at(double x) const {
  const Lines::Cell* cell = cell_at(x);
  return cell == nullptr ? 0 : cell->noise;
}

Moments FarTail::slow_divergence() const {
  if (!integrand_.mixes_powers || cell_at(direction_ * kInf) == nullptr) return {};
  std::array<double, 3> logs{};
  std::ranges::transform(kDoublings, logs.begin(), [&](double folds) { return log_mass(folds); });
  for (const int power : {1, 2}) {
    const auto fall = [&](std::size_t k) {
      return logs[k] - logs[k + 1] - power * (kDoublings[k + 1] - kDoublings[k]);
    };
    if (fall(1) > 0.2 && fall(1) < 1 && fall(1) < 1.4 * fall(0) && fall(0) < 2)
      return {logs[2], power == 1 ? direction_ * kInf : at(kDoublings[2]), kInf};
  }
  return {};
}

std::vector<double> FarTail::tests() const {
  std::vector<double> points;
  if (slow_divergence().log_mass > -kInf) {
    for (const double folds : kDoublings) points.push_back(at(folds));
    return points;
  }
  const double least = lines_.result(0).log - kVanishing;
  std::array falls{kInf, kInf, kInf};
  double last = log_mass(kFirstBrink);
  for (int step = 1; last > least; ++step) {
    const double folds = kFirstBrink + step * kBrinkStep;
    if (folds >= kVanishing / 2) break;
    const double next = log_mass(folds);
    if (const double fall = std::ranges::min(falls);
        fall < kHeavy * kBrinkStep && last - next > fall + kHeavy)
      points.insert(points.end(), {at(folds), at(folds + kBrinkStep)});
    falls = {falls[1], falls[2], last - next};
    last = next;
  }
  return points;
}

}  // namespace bspkl
