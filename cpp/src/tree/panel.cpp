#include "tree/panel.hpp"

#include "math/elementary.hpp"

namespace bspkl {
namespace {

constexpr int kLast = Panel::kNodes - 1;

const chebyshev::Row& log_gaps() {
  static const chebyshev::Row logs = [] {
    const chebyshev::Row& t = chebyshev::nodes(Panel::kNodes);
    chebyshev::Row row{};
    for (int j = 0; j < kLast; ++j) row[j] = std::log(t[j + 1] - t[j]);
    return row;
  }();
  return logs;
}

double bound_of(const Span& span, const chebyshev::Row& logs) {
  if (span.listed(Panel::kNodes)) return *std::ranges::max_element(logs) + 2.5;
  chebyshev::Row bounds;  // NOLINT(*-member-init)
  secant_bounds(logs.data(), Panel::kNodes, bounds.data());
  const chebyshev::Row& t = chebyshev::nodes(Panel::kNodes);
  for (const int side : {0, 1}) {
    if (span.ends[side] != End::kEdge || span.integer) continue;
    const auto at = [&](int j) { return logs[side == 0 ? j : kLast - j]; };
    const double secant = at(1) + (at(1) - at(2)) * (t[1] - t[0]) / (t[2] - t[1]);
    double& bound = bounds[side == 0 ? 0 : kLast - 1];
    if (at(0) > -kInf)
      bound = std::max(bound, secant < at(0) + kRiseFromEdge ? secant : at(0) + kRiseFromEdge);
  }
  const chebyshev::Row& gaps = log_gaps();
  double top = -kInf;
  for (int j = 0; j < kLast; ++j) top = std::max(top, bounds[j] + gaps[j]);
  return top + span.log_stretch() + 2;
}

/// The straight line between the samples on either side of t.
double chord(const chebyshev::Row& values, double t) {
  const chebyshev::Row& nodes = chebyshev::nodes(Panel::kNodes);
  int j = 0;
  while (j + 1 < kLast && t > nodes[j + 1]) ++j;
  if (values[j] == -kInf || values[j + 1] == -kInf) return -kInf;
  return values[j] + (values[j + 1] - values[j]) * (t - nodes[j]) / (nodes[j + 1] - nodes[j]);
}

double listed_mass(const Panel& p, Interval t, WeightedPoints* points) {
  const auto first = static_cast<int>(std::round(p.span.at(t.lo)) - p.span.lo);
  const auto last = static_cast<int>(std::round(p.span.at(t.hi)) - p.span.lo);
  double top = -kInf;
  for (int j = first; j <= last; ++j) top = std::max(top, p.values[j]);
  if (top == -kInf) return top;
  double total = 0;
  for (int j = first; j <= last; ++j) {
    total += fast_exp(p.values[j] - top);
    if (points == nullptr) continue;
    points->x.push_back(p.span.lo + j);
    points->weight.push_back(std::exp(p.values[j] - points->log_unit));
  }
  return top + std::log(total);
}

double rough_mass(const Panel& p, Interval t, WeightedPoints* points) {
  const chebyshev::Row& nodes = chebyshev::nodes(Panel::kNodes);
  const chebyshev::Row logs = p.log_masses();
  const double top = *std::ranges::max_element(logs);
  const double unit = top + p.span.log_stretch();
  double total = 0;
  for (int j = 0; j < kLast; ++j) {
    const double a = std::max(nodes[j], t.lo);
    const double b = std::min(nodes[j + 1], t.hi);
    if (!(a < b) || std::max(logs[j], logs[j + 1]) < top - 700) continue;
    const double from = a == nodes[j] ? logs[j] : chord(logs, a);
    const double to = b == nodes[j + 1] ? logs[j + 1] : chord(logs, b);
    if (from == -kInf && to == -kInf) continue;
    // Beside a zero, the function is taken to reach half way.
    const double fall = std::min(from, to) == -kInf ? 2 : std::abs(to - from) + 1e-8;
    const double mass = (b - a) * fast_exp(std::max(from, to) - top) * (1 - fast_exp(-fall)) / fall;
    total += mass;
    if (points == nullptr) continue;
    const double inward = (b - a) / (2 + fall);
    points->x.push_back(p.span.at(from > to ? a + inward : b - inward));
    points->weight.push_back(mass * std::exp(unit - points->log_unit));
  }
  return total > 0 ? unit + std::log(total) : -kInf;
}

}  // namespace

void Panel::fit() {
  int zeros = 0;
  for (double& v : values) {
    v = std::abs(v) < kInf ? v : -kInf;  // Undefined regions are left out, and poles have no mass.
    zeros += v == -kInf ? 1 : 0;
  }
  if (zeros == kNodes) {
    residual = kInf;
    log_bound = -kInf;
    return;
  }
  log_bound = bound_of(span, log_masses());
  if (listed()) {
    residual = 0;
  } else if (zeros > 0) {
    residual = kInf;
  } else {
    coefficients = span.coefficients(values.data(), kNodes);
    // Where all of the mass is near one node, an error there is not averaged away.
    const bool concentrated =
        std::abs(coefficients[1]) + std::abs(coefficients[2]) > (span.integer ? 10 : 100);
    residual = chebyshev::residual(coefficients.data(), kNodes) * (concentrated ? 6 : 1);
    // The rounding of a vast fall may happen to spare the last coefficients.
    residual =
        std::max(residual, 8 * kEpsilon * (std::abs(coefficients[1]) + std::abs(coefficients[2])));
  }
}

chebyshev::Row Panel::log_masses() const {
  const chebyshev::Row& t = chebyshev::nodes(kNodes);
  const double growth = span.growth();
  chebyshev::Row logs;  // NOLINT(*-member-init)
  for (int j = 0; j < kNodes; ++j) logs[j] = values[j] + growth * t[j];
  return logs;
}

double Panel::bound(const chebyshev::Row& log_weights) const {
  chebyshev::Row logs = log_masses();
  for (int j = 0; j < kNodes; ++j) logs[j] += log_weights[j];
  return bound_of(span, logs);
}

double Panel::log_mass(double accuracy, WeightedPoints* points, Interval t) const {
  if (log_bound == -kInf) return -kInf;
  if (listed()) return listed_mass(*this, t, points);
  return rough() ? rough_mass(*this, t, points)
                 : log_integral(span, coefficients, t, accuracy, points);
}

Tail Panel::tail(int side, double power) const {
  if (span.ends[side] != End::kOpen || values[side == 0 ? 0 : kLast] == -kInf) return {};
  const chebyshev::Row& t = chebyshev::nodes(kNodes);
  const auto node = [side](int j) { return side == 0 ? j : kLast - j; };
  const auto log_mass_at = [&](int j) {
    return values[node(j)] + (1 + power) * span.chart(t[node(j)]);
  };
  const auto decay = [&](int outer, int inner) {
    return (log_mass_at(inner) - log_mass_at(outer)) /
           ((t[inner] - t[outer]) * std::abs(span.growth()));
  };
  const auto [end, near, far] = kTailNodes;
  const double rate = decay(end, near);
  const double slowing =
      (decay(near, far) - rate) / (0.5 * (t[far] - t[end]) * std::abs(span.growth()));
  const double bend = std::abs(slowing);
  if (!(rate > 0)) return {kInf, rate, bend, kInf};
  // The slope was measured inside the end, and goes on changing through the tail.
  const double doubt =
      2 * bend * (0.5 * (t[near] - t[end]) * std::abs(span.growth()) + std::min(1 / rate, 30.0)) /
      rate;
  // A mixture of powers falls ever more slowly. This is exact if it ends as a power of the log.
  const double left = 1 - std::clamp(slowing / (rate * rate), 0.0, 0.75);
  return {log_mass_at(0) - std::log(rate * left), rate, bend, doubt < 1 ? doubt : 1};
}

double Panel::log_value(double x) const {
  if (log_bound == -kInf) return -kInf;
  if (listed()) return values[static_cast<std::size_t>(x - span.lo)];
  const double t = span.coordinate(x);
  if (const int side = t > 0 ? 1 : 0; std::abs(t) > 1 && span.ends[side] == End::kOpen) {
    const Tail beyond = tail(side);
    const double reached = side == 0 ? span.first : span.last;
    const double further = span.chart(t) - reached;
    return values[side == 0 ? 0 : kLast] - beyond.decay * std::abs(further) - further;
  }
  if (rough()) return chord(values, t);
  double value = 0;
  chebyshev::evaluate(coefficients.data(), kNodes, &t, &value, 1);
  return value;
}

}  // namespace bspkl
