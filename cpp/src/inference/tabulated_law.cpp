#include <map>
#include <mutex>
#include <numeric>

#include "base/checkpoint.hpp"
#include "inference/law.hpp"
#include "inference/law_record.hpp"
#include "math/ordinal.hpp"

namespace bspkl {
namespace {

constexpr double kAccuracy = 1e-13;
/// Atoms that came from arithmetic on fractions match a value this close.
constexpr double kSameAtom = 1e-13;

/// A curve with the probability before and after each panel.
class Cumulative {
 public:
  Cumulative(Curve curve, double log_total) : curve_(std::move(curve)), log_total_(log_total) {
    const std::size_t n = curve_.panels.size();
    below_.resize(n + 1);
    above_.resize(n + 1);
    std::vector<double> masses;
    for (const Panel& panel : curve_.panels) masses.push_back(part(panel, kInf, false));
    std::partial_sum(masses.begin(), masses.end(), below_.begin() + 1);
    std::partial_sum(masses.rbegin(), masses.rend(), above_.rbegin() + 1);
  }

  [[nodiscard]] const Curve& curve() const { return curve_; }
  [[nodiscard]] bool integer() const { return curve_.panels[0].span.integer; }
  [[nodiscard]] double total() const { return below_.back(); }
  [[nodiscard]] double value(double n) const { return curve_.offset + curve_.scale * n; }

  [[nodiscard]] double tail(double x, bool upper) const {
    x = (x - curve_.offset) / curve_.scale;
    upper = upper == (curve_.scale > 0);
    if (integer()) {
      const bool whole = curve_.scale == 1 && curve_.offset == std::floor(curve_.offset);
      const double slack = whole || std::isinf(x) ? 0 : 1e-9 + 1e-13 * std::abs(x);
      x = curve_.scale > 0 ? std::floor(x + slack) : std::ceil(x - slack) - 1;
    }
    const std::size_t i = first_reaching(x);
    if (i == curve_.panels.size() || x < curve_.panels[i].span.lo)
      return upper ? above_[i] : below_[i];
    return (upper ? above_[i + 1] : below_[i]) + part(curve_.panels[i], x, upper);
  }

  /// The log density, or on a lattice the log probability.
  [[nodiscard]] double log_value(double x) const {
    const double n = (x - curve_.offset) / curve_.scale;
    x = integer() ? std::round(n) : n;
    if (integer() && !(std::abs(n - x) <= 1e-9 + 1e-13 * std::abs(n))) return -kInf;
    const std::size_t i = first_reaching(x);
    if (i == curve_.panels.size() || x < curve_.panels[i].span.lo || std::isinf(x)) return -kInf;
    return curve_.panels[i].log_value(x) - log_total_ - (integer() ? 0 : std::log(step()));
  }

  /// The point of the lattice nearest to x.
  [[nodiscard]] double snapped(double x) const {
    return value(std::round((x - curve_.offset) / curve_.scale));
  }

  void add_breaks(std::vector<double>& breaks) const {
    for (const Panel& panel : curve_.panels)
      breaks.insert(breaks.end(), {value(panel.span.lo), value(panel.span.hi)});
  }
  [[nodiscard]] double step() const { return std::abs(curve_.scale); }

 private:
  [[nodiscard]] std::size_t first_reaching(double x) const {
    return std::ranges::lower_bound(curve_.panels, x, {},
                                    [](const Panel& p) { return p.span.hi; }) -
           curve_.panels.begin();
  }

  /// The probability within one panel past x, or up to it.
  [[nodiscard]] double part(const Panel& panel, double x, bool upper) const {
    const Span& span = panel.span;
    if (upper ? x >= span.hi : (x <= span.lo && !span.integer)) return 0;
    const double t = x >= span.hi ? kInf
                     : x <= span.lo && !span.integer
                         ? -kInf
                         : span.coordinate(x + (upper && span.integer ? 1 : 0));
    const Interval sampled =
        upper ? Interval{std::max(t, -1.0), 1} : Interval{-1, std::min(t, 1.0)};
    double mass =
        sampled.empty() ? 0 : std::exp(panel.log_mass(kAccuracy, nullptr, sampled) - log_total_);
    for (const int side : {0, 1}) {
      const Tail tail = panel.tail(side);
      if (!(std::abs(tail.log_mass) < kInf)) continue;
      const double past =
          tail.decay * std::max(((2 * side - 1) * t - 1) * std::abs(span.growth()), 0.0);
      mass += std::exp(tail.log_mass - log_total_) *
              (upper == (side == 1) ? std::exp(-past) : -std::expm1(-past));
    }
    return mass;
  }

  Curve curve_;
  double log_total_;
  std::vector<double> below_;
  std::vector<double> above_;
};

class TabulatedLaw final : public Law {
 public:
  /// `values` are distinct and ascending, and `masses` are their shares of the whole.
  TabulatedLaw(std::vector<double> values, std::vector<double> masses, std::vector<Curve> curves,
               const Moments& moments)
      : moments_(moments), values_(std::move(values)), masses_(std::move(masses)) {
    below_.resize(values_.size() + 1);
    above_.resize(values_.size() + 1);
    std::partial_sum(masses_.begin(), masses_.end(), below_.begin() + 1);
    std::partial_sum(masses_.rbegin(), masses_.rend(), above_.rbegin() + 1);
    total_ = below_.back();
    for (Curve& curve : curves) {
      if (!curve.panels.empty())
        total_ += curves_.emplace_back(std::move(curve), moments.log_mass).total();
    }
  }

  [[nodiscard]] double mean() const override { return moments_.mean; }
  [[nodiscard]] double variance() const override {
    return std::isnan(moments_.mean) ? kNaN : moments_.variance;
  }

  [[nodiscard]] double tail(double x, bool upper) const override {
    const auto passed = std::ranges::upper_bound(values_, x + slack(x)) - values_.begin();
    double p = upper ? above_[passed] : below_[passed];
    for (const Cumulative& curve : curves_) p += curve.tail(x, upper);
    return std::min(p / total_, 1.0);
  }

  [[nodiscard]] double pmf(double x) const override {
    const auto at = std::ranges::lower_bound(values_, x - slack(x));
    double p = at != values_.end() && *at <= x + slack(x) ? masses_[at - values_.begin()] : 0;
    for (const Cumulative& curve : curves_) p += curve.integer() ? std::exp(curve.log_value(x)) : 0;
    return p / total_;
  }

  [[nodiscard]] double log_pdf(double x) const override {
    double log = -kInf;
    for (const Cumulative& curve : curves_)
      log = curve.integer() ? log : log_add(log, curve.log_value(x));
    return log - std::log(total_);
  }

  [[nodiscard]] double quantile(double p, bool upper) const override {
    std::call_once(listed_, [this] { list_breaks(); });
    if (p == 0 || p == 1) return (p == 1) != upper ? breaks_.back() : breaks_.front();
    if (p > 0.5 && !curves_.empty() && values_.empty() && !curves_[0].integer())
      return quantile(1 - p, !upper);
    const std::vector<double>& at_breaks = tails_[upper ? 1 : 0];
    // Forgives the rounding of a sum of atoms, as 0.1 + 0.7 >= 0.8 needs.
    const auto short_of = [&](double tail) {
      return upper ? tail > p * (1 + 1e-14) : tail < p * (1 - 1e-14);
    };
    const auto i = std::min<std::size_t>(
        std::ranges::partition_point(at_breaks, short_of) - at_breaks.begin(), breaks_.size() - 1);
    if (i == 0 || curves_.empty()) return breaks_[i];
    const double before = at_breaks[i] + (upper ? 1 : -1) * pmf(breaks_[i]);
    if (before != at_breaks[i] && short_of(before)) return breaks_[i];
    const double way = (p - at_breaks[i - 1]) / (before - at_breaks[i - 1]);
    return solve(p, upper, {breaks_[i - 1], breaks_[i]}, way);
  }

  [[nodiscard]] std::vector<std::pair<double, double>> atoms() const override {
    std::vector<double> values = values_;
    for (const Cumulative& curve : curves_) {
      if (!curve.integer()) continue;
      const double first = curve.snapped(quantile(kListedTail, false));
      const double count = (quantile(kListedTail, true) - first) / curve.step() + 1.5;
      check_atom_count(count);
      for (int i = 0; i < static_cast<int>(count); ++i)
        values.push_back(curve.snapped(first + i * curve.step()));
    }
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    std::vector<std::pair<double, double>> all;
    for (double value : values) {
      checkpoint(16);
      if (const double p = pmf(value); p > 0) all.emplace_back(value, p);
    }
    return all;
  }

  void record(LawWriter& write) const override {
    write(LawKind::kTabulated, values_, masses_, moments_);
    for (const Cumulative& part : curves_)
      write(part.curve().panels, part.curve().scale, part.curve().offset);
  }

 private:
  static double slack(double x) { return std::abs(x) > 1e12 ? 0 : kSameAtom * std::abs(x); }

  void list_breaks() const {
    breaks_ = values_;
    for (const Cumulative& curve : curves_) curve.add_breaks(breaks_);
    std::ranges::sort(breaks_);
    breaks_.erase(std::unique(breaks_.begin(), breaks_.end()), breaks_.end());
    for (double x : breaks_) {
      for (const int upper : {0, 1}) tails_[upper].push_back(tail(x, upper == 1));
    }
  }

  /// Newton's method on the log of the tail, kept within a bracket.
  [[nodiscard]] double solve(double p, bool upper, Interval bracket, double way) const {
    double x = bracket.lo + way * bracket.width();
    for (int step = 0; step < 200; ++step) {
      if (!(x > bracket.lo && x < bracket.hi) || (step > 8 && step % 2 == 1))
        x = ordinal_middle(bracket.lo, bracket.hi);
      if (x == bracket.lo || x == bracket.hi) break;
      const double here = tail(x, upper);
      ((upper ? here > p : here < p) ? bracket.lo : bracket.hi) = x;
      const double gap = std::log(p / here);
      const double move = (upper ? -gap : gap) * here / std::exp(log_pdf(x));
      if (std::abs(gap) < 1e-8 && std::isfinite(move)) return bracket.clamp(x + move);
      x += move;
    }
    for (const Cumulative& curve : curves_) {
      const double atom = curve.integer() ? curve.snapped(bracket.hi) : kNaN;
      if (std::abs(atom - bracket.hi) <= 1e-6 * curve.step()) return atom;
    }
    return bracket.hi;
  }

  Moments moments_;
  double total_ = 0;
  std::vector<double> values_;
  std::vector<double> masses_;
  std::vector<double> below_;
  std::vector<double> above_;
  std::vector<Cumulative> curves_;

  mutable std::once_flag listed_;
  mutable std::vector<double> breaks_;
  mutable std::array<std::vector<double>, 2> tails_;
};

}  // namespace

std::shared_ptr<const Law> tabulated_law(std::vector<std::pair<double, double>> atoms,
                                         std::vector<Curve> curves, const Moments& moments) {
  std::ranges::sort(atoms);
  std::vector<double> values;
  std::vector<double> masses;
  for (const auto& [value, log_mass] : atoms) {
    if (log_mass == -kInf) continue;
    if (values.empty() || value - values.back() > kSameAtom * std::abs(value) ||
        std::isinf(value)) {
      values.push_back(value);
      masses.push_back(0);
    }
    masses.back() += std::exp(log_mass - moments.log_mass);
  }
  return std::make_shared<TabulatedLaw>(std::move(values), std::move(masses), std::move(curves),
                                        moments);
}

std::shared_ptr<const Law> tabulated_law(LawReader& read) {
  std::vector<double> values;
  std::vector<double> masses;
  std::vector<Curve> curves;
  Moments moments;
  read(values, masses, moments);
  LawReader::require(values.size() == masses.size());
  while (!read.done()) {
    auto& [panels, scale, offset] = curves.emplace_back();
    read(panels, scale, offset);
  }
  return std::make_shared<TabulatedLaw>(std::move(values), std::move(masses), std::move(curves),
                                        moments);
}

}  // namespace bspkl
