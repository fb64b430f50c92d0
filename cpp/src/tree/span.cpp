#include "tree/span.hpp"

#include "math/batch.hpp"

namespace bspkl {
namespace {

constexpr double kSmallestDistance = 1e-300;
constexpr double kLargestDistance = 1e300;
/// A log chart over fewer e-folds gains nothing, and a linear one fits Gaussians exactly.
constexpr double kShortestLogChart = 1.0;
/// In e-folds: how far a sample must lie above the secant of its two neighbours on one side.
constexpr double kValley = 10;

double resolution(double x) { return std::abs(x) * kEpsilon; }

Span simplified(const Span& s) {
  const bool closed = s.ends[0] != End::kOpen && s.ends[1] != End::kOpen;
  const bool brief = std::abs(s.last - s.first) <= kShortestLogChart || s.listed(64);
  if (s.direction == 0 || (closed && brief)) {
    return Span::linear(s.lo, s.hi, s.integer, s.ends[0], s.ends[1]);
  }
  return s;
}

/// -1 or 1 if the coefficients decay slowly because of something at that end, else 0.
int rough_side(const chebyshev::Row& c, int n, double least_ratio) {
  if (n < 6 || !(std::abs(c[n - 2]) > least_ratio * std::abs(c[n - 4]))) return 0;
  int same = 0;
  for (int k = n - 4; k < n - 1; ++k) same += c[k] * c[k + 1] > 0 ? 1 : -1;
  return same / 3;
}

}  // namespace

Pieces towards_end(const Span& span, int side, double closeness) {
  const double width = span.hi - span.lo;
  const double anchor = side == 0 ? span.lo : span.hi;
  const int away = side == 0 ? 1 : -1;
  const double reach = width / 4;
  if (span.integer) {
    if (reach < 4 * Span::kNearestInteger) return {};
    const auto t = [&](double distance) { return away * (2 * distance / width - 1); };
    const std::array ts{t(chebyshev::kMaxNodes - 0.5), t(Span::kNearestInteger), t(reach)};
    Pieces pieces =
        side == 0 ? cut_at(span, {ts[0], ts[1], ts[2]}) : cut_at(span, {ts[2], ts[1], ts[0]});
    Span& middle = pieces.spans[side == 0 ? 2 : 1];
    if (pieces.count == 4)
      middle = Span::logarithmic(middle.lo, middle.hi, anchor, true, End::kPlain, End::kPlain);
    return pieces;
  }
  const double nearest = std::max({std::min(0x1p-36 * std::abs(anchor), 1e-5 * width),
                                   16 * resolution(anchor), closeness * width, kSmallestDistance});
  if (reach < 64 * nearest) return {};

  const auto halves = span.cut(anchor + away * reach);
  Span near = halves[side];
  near.anchor = anchor;
  near.direction = static_cast<std::int8_t>(away);
  near.ends[side] = End::kOpen;
  (side == 0 ? near.first : near.last) = std::log(nearest);
  (side == 0 ? near.last : near.first) =
      std::log(std::abs((side == 0 ? near.hi : near.lo) - anchor));
  Pieces pieces;
  if (side == 1) pieces.add(halves[0]);
  if (const double middle = reach * std::exp(-6.0); middle > 64 * nearest) {
    for (const Span& part : near.cut(anchor + away * middle)) pieces.add(part);
  } else {
    pieces.add(near);
  }
  if (side == 0) pieces.add(halves[1]);
  return pieces;
}

Pieces cut_at(const Span& span, std::initializer_list<double> ts) {
  Pieces pieces;
  Span rest = span;
  for (double t : ts) {
    if (!(t > -1 && t < 1)) continue;
    const double x = span.at(t);
    const double margin = span.integer ? 0 : 32 * resolution(x) + kSmallestDistance;
    if (!(x >= rest.lo + margin && x < rest.hi - margin)) continue;
    const auto halves = rest.cut(x);
    pieces.add(halves[0]);
    rest = halves[1];
  }
  if (pieces.count > 0) pieces.add(rest);
  return pieces;
}

Span Span::linear(double lo, double hi, bool integer, End lo_end, End hi_end) {
  return {lo, hi, 0, lo, hi, 0, integer, {lo_end, hi_end}};
}

Span Span::logarithmic(double lo, double hi, double anchor, bool integer, End lo_end, End hi_end) {
  return simplified({lo,
                     hi,
                     anchor,
                     std::log(std::abs(lo - anchor)),
                     std::log(std::abs(hi - anchor)),
                     static_cast<std::int8_t>(lo > anchor ? 1 : -1),
                     integer,
                     {lo_end, hi_end}});
}

Span Span::tail(double start, double anchor, double length, bool integer, End end) {
  const double near = std::log(std::abs(start - anchor));
  const double far = std::max(std::min(near + length, std::log(kLargestDistance)), near + 1);
  if (start > anchor) return {start, kInf, anchor, near, far, 1, integer, {end, End::kOpen}};
  return {-kInf, start, anchor, far, near, -1, integer, {End::kOpen, end}};
}

double Span::at(double t) const {
  return direction == 0 ? chart(t) : anchor + direction * std::exp(chart(t));
}

double Span::coordinate(double x) const {
  double t = 0;
  coordinates(&x, &t, 1);
  return t;
}

void Span::coordinates(const double* x, double* t, std::size_t count) const {
  if (direction != 0) {
    for (std::size_t i = 0; i < count; ++i) {
      const double distance = direction * (x[i] - anchor);
      t[i] = std::min(std::max(distance, 1e-307), 1e308);
    }
    batch::log(t, t, count);
    x = t;
  }
  const double start = first;
  const double scale = last == first ? 0 : 2 / (last - first);
  for (std::size_t i = 0; i < count; ++i) t[i] = (x[i] - start) * scale - 1;
}

double Span::log_stretch() const {
  return std::log(0.5 * std::abs(last - first)) + (direction == 0 ? 0 : chart(0));
}

void Span::nodes(int n, double* x) const { nodes(std::span(chebyshev::nodes(n)).first(n), x); }

void Span::nodes(std::span<const double> t, double* x) const {
  const auto n = static_cast<int>(t.size());
  if (listed(n)) {
    for (int j = 0; j < n; ++j) x[j] = std::min(lo + j, hi);
    return;
  }
  const double start = first;
  const double half = 0.5 * (last - first);
  for (int j = 0; j < n; ++j) x[j] = start + half * (1 + t[j]);
  if (direction != 0) {
    batch::exp(x, x, n);
    for (int j = 0; j < n; ++j) x[j] = anchor + direction * x[j];
  }
  if (ends[0] != End::kOpen) x[0] = lo;
  if (ends[1] != End::kOpen) x[n - 1] = hi;
  if (integer) {
    for (int j = 0; j < n; ++j)
      x[j] = std::min(std::max(std::round(x[j]), lo + j), hi - (n - 1 - j));
    for (int j = 1; j < n; ++j) x[j] = std::max(x[j], x[j - 1] + 1);
    return;
  }
  // Far enough in to clear the rounding of the knot, and too near to disturb the fit.
  const auto nudge = [](double end, double next) {
    const double gap = next - end;
    return std::copysign(
        std::min(std::max(2e-11 * std::abs(gap), 4 * resolution(end)), 0.5 * std::abs(gap)), gap);
  };
  if (ends[0] == End::kSeam || ends[0] == End::kEdge) x[0] += nudge(x[0], x[1]);
  if (ends[1] == End::kSeam || ends[1] == End::kEdge) x[n - 1] += nudge(x[n - 1], x[n - 2]);
}

chebyshev::Row Span::coefficients(const double* values, int n, int stride) const {
  if (!integer) return chebyshev::coefficients(values, n, stride);
  chebyshev::Row t{};
  nodes(n, t.data());
  coordinates(t.data(), t.data(), n);
  return chebyshev::coefficients(chebyshev::resampled(t.data(), values, n, stride).data(), n);
}

std::array<Span, 2> Span::cut(double x) const {
  std::array<Span, 2> halves{*this, *this};
  halves[0].hi = integer ? std::floor(x) : x;
  halves[1].lo = integer ? halves[0].hi + 1 : x;
  halves[0].ends[1] = halves[1].ends[0] = End::kPlain;
  if (direction != 0) {
    halves[0].last = std::log(std::abs(halves[0].hi - anchor));
    halves[1].first = std::log(std::abs(halves[1].lo - anchor));
  }
  return {simplified(halves[0]), simplified(halves[1])};
}

std::optional<Span> Span::extend(int side) {
  const double reached = side == 0 ? first : last;
  const double length = std::max(1.5 * std::abs(last - first), 8.0);
  const bool outward = (side == 1) == (direction == 1);
  const double goal =
      outward ? std::min(reached + length, std::log(kLargestDistance))
              : std::max(reached - length,
                         std::log(std::max(16 * resolution(anchor), kSmallestDistance)));
  if ((outward ? goal - reached : reached - goal) < 1) return std::nullopt;
  const double boundary = at(side == 0 ? -1 : 1);
  (side == 0 ? first : last) = goal;
  const auto halves = cut(boundary);
  // The near part keeps its chart, and so its samples.
  const Span beyond = halves[side];
  (side == 0 ? first : last) = reached;
  (side == 0 ? lo : hi) = side == 0 ? halves[1].lo : halves[0].hi;
  ends[side] = End::kPlain;
  return beyond;
}

Interval focus_of(const double* values, int n, double depth) {
  const chebyshev::Row& t = chebyshev::nodes(n);
  const double top = *std::max_element(values, values + n);
  int first = 0;
  int last = n - 1;
  while (values[first] < top - depth) ++first;
  while (values[last] < top - depth) --last;
  // A peak may hide between low samples, and cuts elsewhere would never settle that.
  chebyshev::Row bounds{};
  secant_bounds(values, n, bounds.data());
  for (int j = 0; j + 1 < n; ++j) {
    if (!(bounds[j] > top)) continue;
    first = std::min(first, j + 1);
    last = std::max(last, j);
  }
  Interval focus{t[std::max(first - 1, 0)], t[std::min(last + 1, n - 1)]};
  if (first != last || (first != 0 && first != n - 1) || n < 3) return focus;

  // All of the mass is in the gap at one end: follow the fall there as a power of the distance.
  const int step = first == 0 ? 1 : -1;
  const double fall = top - values[first + step];
  const double power =
      std::log((top - values[first + 2 * step]) / fall) / std::log((1 + t[2]) / (1 + t[1]));
  if (power > 0.5 && power < kInf && bounds[first == 0 ? 0 : n - 2] <= top) {
    // A cut that falls short leaves the same span again, so the power is taken to be high.
    const double reach =
        (1 + t[1]) * std::max(std::pow(depth / fall, 1 / std::max(power, 2.0)), 1e-6);
    (first == 0 ? focus.hi : focus.lo) = t[first] + step * reach;
  }
  return focus;
}

Pieces subdivide(const Span& span, const double* values, int n, Interval focus, double closeness) {
  if (span.listed(n)) return {};
  if (span.listed(3 * n)) return cut_at(span, {span.coordinate(span.lo + n - 1)});
  const chebyshev::Row& t = chebyshev::nodes(n);
  const auto zero = [&](int j) { return values[j] == -kInf; };
  const bool finite = std::none_of(values, values + n, [](double v) { return v == -kInf; });
  const chebyshev::Row c = finite ? chebyshev::coefficients(values, n) : chebyshev::Row{};

  for (const int side : {0, 1}) {
    const int end = side * (n - 1);
    const int next = side == 0 ? 1 : n - 2;
    const bool matters = side == 0 ? focus.lo <= t[1] : focus.hi >= t[n - 2];
    const bool sharp = finite ? rough_side(c, n, 0.45) == 2 * side - 1 : zero(end) && !zero(next);
    if (sharp && matters && span.direction == 0 && span.ends[side] != End::kPlain) {
      if (const Pieces pieces = towards_end(span, side, closeness); pieces.count > 0) return pieces;
    }
  }
  if (focus.width() < 0.9) {
    // A sliver beside the focus is not worth a cell.
    const double slack = 0.3 * focus.width();
    const Pieces pieces =
        cut_at(span, {focus.lo > slack - 1 ? focus.lo : -1, focus.hi < 1 - slack ? focus.hi : 1});
    if (pieces.count > 0) return pieces;
  }
  for (int j = 0; j + 1 < n; ++j) {  // Close in on an edge of the support.
    if (zero(j) == zero(j + 1)) continue;
    if (const Pieces pieces = cut_at(span, {t[j], t[j + 1]}); pieces.count > 0) return pieces;
  }
  const bool extended = span.direction != 0 && std::abs(span.last - span.first) > 12;
  return cut_at(span, {0.5 * rough_side(c, n, extended ? 0.1 : 0.3)});
}

void secant_bounds(const double* values, int n, double* bounds) {
  const chebyshev::Row& t = chebyshev::nodes(n);
  std::array<double, chebyshev::kMaxNodes + 2> slope;  // NOLINT(*-member-init)
  slope[0] = slope[n] = kNaN;
  for (int j = 0; j + 1 < n; ++j) {
    const double s = (values[j + 1] - values[j]) / (t[j + 1] - t[j]);
    slope[j + 1] = std::abs(s) < kInf ? s : kNaN;
  }
  for (int j = 0; j + 1 < n; ++j) {
    const double width = t[j + 1] - t[j];
    const double from_left = values[j] + std::max(slope[j], 0.0) * width;
    const double from_right = values[j + 1] - std::min(slope[j + 2], 0.0) * width;
    // A secant bounds nothing past a node at which the log bends up, as it does in a valley.
    const bool left_bends_up = (slope[j + 1] - slope[j]) * width > kValley;
    const bool right_bends_up = (slope[j + 2] - slope[j + 1]) * width > kValley;
    const bool left = left_bends_up != right_bends_up && !std::isnan(from_left + from_right)
                          ? right_bends_up
                          : from_left < from_right || from_right != from_right;
    const double crossing = left ? from_left : from_right;
    const double ends = std::max(values[j], values[j + 1]);
    bounds[j] = crossing > ends ? crossing : ends;
  }
  if (n < 4) return;
  if (!turns_in_end_gap(t.data(), slope[1], slope[2], slope[3]))
    bounds[0] = std::max(values[0], values[1]);
  if (!turns_in_end_gap(t.data(), -slope[n - 1], -slope[n - 2], -slope[n - 3]))
    bounds[n - 2] = std::max(values[n - 2], values[n - 1]);
}

double rounding_noise(const Span& span, const double* values, int n) {
  const auto [least, top] = std::ranges::minmax(std::span(values, n));
  if (top - least > 200 + 1e3 * resolution(top)) return 0;
  chebyshev::Row x{};
  span.nodes(n, x.data());
  double noise = 0;
  for (int j = 0; j + 1 < n; ++j) {
    const double shift = span.integer ? 0 : resolution(x[j]) / (x[j + 1] - x[j]);
    noise = std::max(noise, std::abs(values[j + 1] - values[j]) * shift);
  }
  return noise + 4 * resolution(top);
}

}  // namespace bspkl
