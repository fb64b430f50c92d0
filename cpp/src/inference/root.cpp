#include "inference/root.hpp"

#include "expression/solve.hpp"
#include "inference/far_tail.hpp"

namespace bspkl {
namespace {

constexpr double kRootReach = 16;
constexpr double kFirstTolerance = 1e-2;
/// A tail whose slope changes by less than this in an e-fold is taken to be a power law.
constexpr double kStraight = 4e-3;
/// A lognormal tail that falls more slowly than this may yet give way to a heavy one.
constexpr double kMasking = 6;
constexpr double kLevel = 1e-4;
/// A slow tail has more mass than its end shows, and each that has a say must have been checked.
constexpr double kCheckedBeyond = 30;

/// Just above a critical power, a slighter bend could still take a moment away.
bool is_straight(const Tail& tail) {
  const double critical = std::floor(tail.decay - kLeastDecay);
  const double room = critical < 1 ? 1 : std::max(tail.decay - critical, 0.1);
  return !(tail.bend > kStraight * room);
}

/// How much an error at x counts in the mean and the standard deviation, beyond the cdf.
class Importance {
 public:
  Importance() = default;
  Importance(const Moments& whole, std::span<const Moments> pieces) : centre_(whole.mean) {
    if (whole.variance < kInf) {
      scale_ = std::sqrt(whole.variance);
      power_ = scale_ > 0 ? 2 : 0;
    } else if (std::isfinite(whole.mean)) {
      for (const Moments& m : pieces)
        scale_ += std::exp(m.log_mass - whole.log_mass) * std::abs(m.mean - centre_);
      power_ = scale_ > 0 ? 1 : 0;
    }
  }

  [[nodiscard]] double log_at(double mean, double variance = 0) const {
    if (power_ == 0) return 0;
    const double z =
        power_ == 2 ? std::hypot(mean - centre_, std::sqrt(variance)) : std::abs(mean - centre_);
    return std::isnan(z) ? 0
                         : log_add(0, power_ * (std::log(std::min(z, 1e308)) - std::log(scale_)) -
                                          std::log(2.0));
  }

 private:
  double centre_ = 0;
  double scale_ = 0;
  int power_ = 0;
};

/// The state of one part while its target is being integrated.
class PartIntegral {
 public:
  PartIntegral(const RootPart& part, const Inputs& inputs, double tolerance)
      : part_(part),
        inputs_(inputs),
        on_line_(part.integrand.step.on_line()),
        accuracy_(std::clamp(0.01 * tolerance, 1e-14, 1e-8)) {
    if (on_line_) {
      lines_.start(part.integrand, inputs, {}, 1, kRootReach);
      return;
    }
    const auto states = static_cast<std::size_t>(std::max(part.integrand.step.variable.states, 1));
    lanes_.rows.resize(states);
    for (std::size_t k = 0; k < states; ++k) lanes_.x.push_back(static_cast<double>(k));
    Columns values;
    evaluate(part.integrand, inputs, {}, 1, lanes_, values);
    for (std::size_t k = 0; k < states; ++k) {
      atoms_.emplace_back(part.part.atoms.empty() ? 0 : part.part.atoms[k],
                          values[0][k] < kInf ? values[0][k] : -kInf);
    }
  }

  void refine(double tolerance, const Importance* importance, double log_total) {
    if (!on_line_) return;
    Lines::Emphasis emphasis;
    // The line's tolerance is relative to its own mass, and a light part matters less.
    const double log_share = std::min(lines_.result(0).log - log_total, 0.0);
    if (importance != nullptr)
      emphasis = [&](const Lines::Cell& cell) { return emphasis_of(cell, *importance, log_share); };
    lines_.refine({tolerance}, emphasis);
    for (int round = 0; round < 12 && follow_tails(); ++round) lines_.refine({tolerance}, emphasis);
    if (part_.value) list_values();
  }

  [[nodiscard]] double error() const { return on_line_ ? lines_.result(0).error + unlisted_ : 0; }
  /// Whether a tail does not fall at all. That is a bound standing in for a value, and would take
  /// every moment away.
  [[nodiscard]] bool has_level_tail() const {
    return std::ranges::any_of(lines_.cells(), [&](const Lines::Cell& cell) {
      const auto level = [&](int side) {
        const Tail& tail = cell.tails[side];
        return std::abs(tail.log_mass) < kInf && tail.decay < kLevel && is_heavy(cell, side);
      };
      return level(0) || level(1);
    });
  }
  /// The most noise in the samples from which a heavy tail, or its abrupt end, is judged; or -1 if
  /// there is none.
  [[nodiscard]] double heavy_tail_noise() const {
    double noise = -1;
    for (const Lines::Cell& cell : lines_.cells()) {
      for (const int side : {0, 1}) {
        if (is_heavy(cell, side)) noise = std::max(noise, cell.tail_noise[side]);
      }
    }
    for (const double x : tests_) noise = std::max(noise, far_tail(0).noise_at(x));
    return noise;
  }
  [[nodiscard]] bool complete() const { return lines_.complete(); }

  void add_moments(std::vector<Moments>& pieces) const {
    for (const auto& [value, log_mass] : atoms_) pieces.push_back({log_mass, value});
    for (const Lines::Cell& cell : part_.value ? std::span<const Lines::Cell>() : lines_.cells()) {
      pieces.push_back(mapped(moments_of(cell.panel, accuracy_)));
      for (const int side : {0, 1}) pieces.push_back(mapped(moments_of_tail(cell.panel, side)));
    }
    for (int side = 0; side < 2 && on_line_ && !part_.value; ++side)
      pieces.push_back(mapped(far_tail(side).slow_divergence()));
  }

  void hand_down(const Importance& importance, double log_total, double least_mass,
                 double probe_mass, std::vector<Cloud>& clouds) {
    if (clouds.empty()) return;
    Lanes lanes;
    const auto add = [&](double x, double log_mass) {
      if (!(log_mass > std::log(least_mass))) return;
      lanes.x.push_back(on_line_ && part_.integrand.step.variable.slot->integer ? std::round(x)
                                                                                : x);
      lanes.masses.push_back(std::exp(std::min(log_mass, 3.0)));
    };
    for (std::size_t k = 0; k < lanes_.x.size(); ++k) {
      add(lanes_.x[k], atoms_[k].second - log_total + importance.log_at(atoms_[k].first));
    }
    for (const Lines::Cell& cell : lines_.cells()) {
      // Over many e-folds, the points of the mass are not those of the moments.
      const int slices = cell.panel.span.direction != 0 && !cell.panel.span.integer
                             ? 1 + static_cast<int>(std::abs(cell.panel.span.growth()) / 3)
                             : 1;
      WeightedPoints points{cell.panel.log_bound};
      for (int k = 0; k < std::min(slices, 8) && points.log_unit > -kInf; ++k) {
        const double width = 2.0 / std::min(slices, 8);
        static_cast<void>(
            cell.panel.log_mass(1e-9, &points, {-1 + k * width, -1 + (k + 1) * width}));
      }
      for (std::size_t i = 0; i < points.x.size(); ++i) {
        add(points.x[i], std::log(points.weight[i]) + points.log_unit - log_total +
                             importance.log_at(value_at(points.x[i])));
      }
      // Under a wild bound every weight underflows, and the fit at fault would never hear of it.
      if (cell.measured && std::ranges::none_of(points.weight, [](double w) { return w > 0; })) {
        chebyshev::Row nodes{};
        cell.panel.span.nodes(Panel::kNodes, nodes.data());
        add(nodes[std::ranges::max_element(cell.panel.values) - cell.panel.values.begin()],
            cell.log_mass - log_total);
      }
      for (const int side : {0, 1}) {
        const Moments tail = mapped(moments_of_tail(cell.panel, side));
        const double end = 2 * side - 1;
        const double log_mass =
            tail.log_mass - log_total + importance.log_at(tail.mean, tail.variance);
        add(cell.panel.span.at(end), log_mass);
        // Near the critical power, the variance lies 1 / margin e-folds past the last sample.
        if (const double margin = cell.tails[side].decay - 2;
            probe_mass > 0 && tail.variance < kInf && margin < 0.5 && is_heavy(cell, side)) {
          const double x =
              cell.panel.span.at(end * (1 + 1 / (margin * std::abs(cell.panel.span.growth()))));
          if (std::isfinite(x)) add(x, log_mass);
        }
        if (!is_heavy(cell, side) || probe_mass == 0) continue;
        for (const int j : Panel::kTailNodes)
          add(cell.panel.span.at(-end * chebyshev::nodes(Panel::kNodes)[j]), std::log(probe_mass));
      }
    }
    for (int side = 0; side < 2 && on_line_ && probe_mass > 0; ++side)
      std::ranges::copy(far_tail(side).tests(), std::back_inserter(tests_));
    for (const double x : tests_) add(x, std::log(probe_mass));
    lanes.rows.resize(lanes.x.size());
    bspkl::hand_down(part_.integrand, inputs_, {}, lanes, least_mass, clouds);
  }

  void add_to(std::vector<std::pair<double, double>>& atoms, std::vector<Curve>& curves) const {
    atoms.insert(atoms.end(), atoms_.begin(), atoms_.end());
    if (!on_line_ || part_.value) return;
    Curve& curve = curves.emplace_back(Curve{{}, part_.scale, part_.offset});
    for (const Lines::Cell& cell : lines_.cells()) {
      if (cell.panel.log_bound > -kInf) curve.panels.push_back(cell.panel);
    }
    std::ranges::sort(curve.panels, {}, [](const Panel& p) { return p.span.lo; });
  }

 private:
  [[nodiscard]] double value_at(double n) const {
    const double* in = &(n = part_.value ? std::round(n) : n);
    return part_.value ? (*part_.value)({&in, 1}, 1)[0] : part_.offset + part_.scale * n;
  }

  [[nodiscard]] Moments mapped(const Moments& m) const {
    return {m.log_mass, value_at(m.mean), part_.value ? 0 : part_.scale * part_.scale * m.variance};
  }

  [[nodiscard]] bool is_heavy(const Lines::Cell& cell, int side) const {
    const Span& span = cell.panel.span;
    const Tail& tail = cell.tails[side];
    const bool may_hide = part_.integrand.has_power_tail && !is_straight(tail);
    return std::isinf(side == 0 ? span.lo : span.hi) &&
           tail.decay < (may_hide ? kMasking : kHeavy) &&
           far_tail(side).slow_divergence().log_mass == -kInf &&
           cell.panel.values[side == 0 ? 0 : Panel::kNodes - 1] + span.chart(2 * side - 1) >
               lines_.result(0).log - kVanishing - kCheckedBeyond;
  }

  [[nodiscard]] FarTail far_tail(int side) const { return {lines_, part_.integrand, 2 * side - 1}; }

  [[nodiscard]] std::array<double, 3> emphasis_of(const Lines::Cell& cell,
                                                  const Importance& importance,
                                                  double log_share) const {
    std::array<double, 3> extra{log_share, log_share, log_share};
    const Panel& panel = cell.panel;
    if (panel.log_bound == -kInf) return extra;
    if (panel.rough() || part_.value) {
      chebyshev::Row weights{};
      panel.span.nodes(Panel::kNodes, weights.data());
      for (double& w : weights) w = importance.log_at(value_at(w));
      extra[0] += panel.bound(weights) - panel.log_bound;
    } else {
      const Moments m = mapped(moments_of(panel, 1e-5));
      extra[0] += importance.log_at(m.mean, m.variance);
    }
    for (const int side : {0, 1}) {
      const Moments m = mapped(moments_of_tail(panel, side));
      if (m.log_mass == -kInf) continue;
      // The nearer a moment is to diverging, the more an error in the slope moves it.
      const double decay = cell.tails[side].decay;
      const double margin = std::isinf(side == 0 ? panel.span.lo : panel.span.hi)
                                ? decay - (m.variance < kInf       ? 2
                                           : std::isfinite(m.mean) ? 1
                                                                   : 0)
                                : decay;
      extra[1 + side] += importance.log_at(m.mean, m.variance) + 2 * std::log(decay / margin);
    }
    return extra;
  }

  /// A heavy tail that is still bending, as a lognormal's is, says nothing yet about the moments.
  bool follow_tails() {
    bool extended = false;
    for (int i = 0, count = static_cast<int>(lines_.cells().size()); i < count; ++i) {
      for (const int side : {0, 1}) {
        const Lines::Cell& cell = lines_.cells()[i];
        if (!is_heavy(cell, side) || is_straight(cell.tails[side])) continue;
        extended |= lines_.extend(i, side);
      }
    }
    return extended;
  }

  /// A function of an integer that is not linear becomes a list of atoms.
  void list_values() {
    atoms_.clear();
    const double least = lines_.result(0).log + std::log(1e-3 * kListedTail);
    std::vector<double> values;
    std::vector<double> logs;
    unlisted_ = 0;
    for (const Lines::Cell& cell : lines_.cells()) {
      const Span& span = cell.panel.span;
      if (!(cell.panel.log_bound > least)) continue;
      const Interval t = focus_of(cell.panel.values.data(), Panel::kNodes,
                                  std::max(cell.panel.log_bound - least, 1.0));
      const double first = cell.panel.listed() ? span.lo : std::round(span.at(t.lo));
      const double count = (cell.panel.listed() ? span.hi : std::round(span.at(t.hi))) - first + 1;
      if (static_cast<double>(values.size()) + count > kMostAtoms) unlisted_ = kInf;
      for (int i = 0; i < static_cast<int>(std::min(count, kMostAtoms)) && unlisted_ == 0; ++i) {
        values.push_back(first + i);
        logs.push_back(cell.panel.log_value(first + i));
      }
    }
    const double* in = values.data();
    values = (*part_.value)({&in, 1}, values.size());
    Moments whole;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (std::isnan(values[i])) continue;
      atoms_.emplace_back(values[i], logs[i]);
      whole.add({logs[i], values[i]});
    }
    // Values that were nearly left out must not matter, or those that were might.
    const Importance importance(whole, {});
    for (const auto& [value, log_mass] : atoms_) {
      if (log_mass < least + 5)
        unlisted_ += std::exp(log_mass - whole.log_mass + importance.log_at(value));
    }
  }

  const RootPart& part_;
  const Inputs& inputs_;
  bool on_line_;
  double accuracy_;
  double unlisted_ = 0;
  Lines lines_;
  Lanes lanes_;
  std::vector<double> tests_;
  std::vector<std::pair<double, double>> atoms_;
};

}  // namespace

RootPart::RootPart(const Part& part, const Integrand& integrand)
    : part(part), integrand(integrand) {
  if (!integrand.step.on_line()) return;
  const Ex n = integrand.step.variable.slot;
  const Exs line = polynomial(part.value, n, 1);
  if (line.size() == 2) {
    offset = line[0]->value;
    scale = line[1]->value;
  } else {
    value.emplace(std::span(&n, 1), std::span(&part.value, 1));
  }
}

RootResult integrate_root(std::span<const RootPart> parts, const Inputs& inputs, double tolerance,
                          double least_mass, double probe_mass,
                          std::span<std::vector<Cloud>* const> clouds) {
  const bool distribution = probe_mass > 0;
  std::vector<PartIntegral> integrals;
  integrals.reserve(parts.size());
  for (const RootPart& part : parts) {
    integrals.emplace_back(part, inputs, tolerance)
        .refine(std::max(tolerance, parts.size() > 1 ? kFirstTolerance : 0), nullptr, 0);
  }
  Moments whole;
  Importance importance;
  const auto gather = [&] {
    std::vector<Moments> pieces;
    for (const PartIntegral& integral : integrals) integral.add_moments(pieces);
    whole = {};
    const auto top = std::ranges::max_element(pieces, {}, &Moments::log_mass);
    std::erase_if(pieces, [least = top == pieces.end() ? 0 : top->log_mass - kVanishing](
                              const Moments& m) { return m.log_mass < least; });
    for (const Moments& piece : pieces) whole.add(piece);
    if (distribution) importance = Importance(whole, pieces);
  };
  gather();
  RootResult result;
  const bool lines =
      std::ranges::any_of(parts, [](const RootPart& p) { return p.integrand.step.on_line(); });
  // The importance rests on the moments, so it is renewed until they hold still.
  for (int round = 0; round < 5 && lines && whole.log_mass > -kInf; ++round) {
    const double variance = whole.variance;
    for (PartIntegral& integral : integrals)
      integral.refine(tolerance / std::sqrt(parts.size()), &importance, whole.log_mass);
    gather();
    if (variance == whole.variance || std::abs(std::log(variance / whole.variance)) < 0.3) break;
  }

  result.log_mass = whole.log_mass;
  std::vector<std::pair<double, double>> atoms;
  std::vector<Curve> curves;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    result.error += distribution && integrals[i].has_level_tail() ? kInf : integrals[i].error();
    result.complete = result.complete && integrals[i].complete();
    if (whole.log_mass == -kInf) continue;
    integrals[i].hand_down(importance, whole.log_mass, least_mass, probe_mass, *clouds[i]);
    if (distribution && !clouds[i]->empty())
      result.tail_noise = std::max(result.tail_noise, integrals[i].heavy_tail_noise());
    if (distribution) integrals[i].add_to(atoms, curves);
  }
  if (distribution && whole.log_mass > -kInf)
    result.law = tabulated_law(std::move(atoms), std::move(curves), whole);
  return result;
}

}  // namespace bspkl
