#include "inference/convolution.hpp"

#include <numbers>

#include "base/scratch.hpp"
#include "expression/log_density.hpp"
#include "math/batch.hpp"
#include "math/elementary.hpp"
#include "plan/sums.hpp"

namespace bspkl {
namespace {

constexpr int kTaps = 8;
constexpr std::size_t kLanes = 8;
/// Nodes past each end of a table, which its interpolation reads.
constexpr std::size_t kPad = kTaps;
constexpr std::size_t kMostNodes = 2400;
/// Below this, the taps between nodes ask for a shorter step than the sum over them does.
constexpr double kFineAccuracy = 1e-6;
constexpr double kFiner = 0.65;
constexpr double kWidestStep = 0.3;
constexpr double kLowestLog = -1e100;
constexpr double kLargestError = 1e3;
/// Of a sum's terms, one in this many shows where the others can matter.
constexpr std::size_t kStride = 6;
/// The share of the error with half of the nodes that is taken to be left with all of them.
constexpr double kAliasShare = 0.1;
/// The differences behind the errors give their size, and no bound.
constexpr double kMargin = 4;

using Taps = std::array<double, kTaps>;

/// Lagrange's weights for the nodes -3 to 4, at `at` between 0 and 1.
BSPKL_INLINE Taps taps_at(double at) {
  constexpr Taps kScale{-1.0 / 5040, 1.0 / 720, -1.0 / 240, 1.0 / 144,
                        -1.0 / 144,  1.0 / 240, -1.0 / 720, 1.0 / 5040};
  Taps taps = kScale;
  double before = 1;
  double after = 1;
  for (int k = 0; k < kTaps; ++k) {
    taps[k] *= before;
    taps[kTaps - 1 - k] *= after;
    before *= at - (k - 3);
    after *= at - (4 - k);
  }
  return taps;
}

BSPKL_INLINE double interpolate(const Taps& taps, const double* first) {
  double value = 0;
  for (int k = 0; k < kTaps; ++k) value += taps[k] * first[k];
  return value;
}

/// Adds to each node's error that of interpolating beside it, from the eighth differences.
void add_interpolation_errors(const std::vector<double>& logs, std::vector<double>& errors) {
  constexpr std::array kDifference{1.0, -8.0, 28.0, -56.0, 70.0, -56.0, 28.0, -8.0, 1.0};
  constexpr double kAtMiddle = 35.0 / 32768;
  const std::size_t n = logs.size();
  std::vector<double> own(n);
  for (std::size_t i = 0; i < n; ++i) {
    const std::size_t first = std::clamp<std::size_t>(i, 4, n - 5) - 4;
    double difference = 0;
    for (std::size_t k = 0; k < kDifference.size(); ++k)
      difference += kDifference[k] * logs[first + k];
    own[i] = kAtMiddle * std::abs(difference);
  }
  // A difference changes sign from place to place, so its neighbours count too.
  for (std::size_t i = 0; i < n; ++i) {
    const double most = std::max({own[i > 0 ? i - 1 : i], own[i], own[std::min(i + 1, n - 1)]});
    errors[i] = std::min(errors[i] + most + 4 * kEpsilon * std::abs(logs[i]), kLargestError);
  }
}

/// A table with `below` more nodes before it, along the line that a power law makes there.
struct Extended {
  std::vector<double> logs;
  std::vector<double> errors;
  double slope;  ///< By node.

  Extended(const std::vector<double>& v, const std::vector<double>& e, std::size_t below)
      : logs(below + v.size() + kPad), errors(logs.size(), e.back()), slope(v[1] - v[0]) {
    std::ranges::copy(v, &logs[below]);
    std::ranges::copy(e, &errors[below]);
    const double bend = std::abs(v[2] - 2 * v[1] + v[0]);
    for (std::size_t k = 1; k <= below; ++k) {
      const auto far = static_cast<double>(k);
      logs[below - k] = v[0] - std::max(slope, 0.0) * far;
      errors[below - k] = std::min(e[0] + bend * far * far, kLargestError);
    }
    for (std::size_t i = below + v.size(); i < logs.size(); ++i)
      logs[i] = std::max(3 * (logs[i - 1] - logs[i - 2]) + logs[i - 3], 10 * kLowestLog);
  }
};

/// A table read at a fixed distance below each node.
struct Shifted {
  const double* logs;
  const double* errors;
  Taps taps;

  Shifted(const Extended& table, double position) {
    const auto node = static_cast<std::size_t>(position);
    logs = &table.logs[node - 3];
    taps = taps_at(position - static_cast<double>(node));
    const double nearest = position + 0.5;
    errors = &table.errors[static_cast<std::size_t>(nearest)];
  }
};

using Row = std::array<double, kLanes>;
using Offset = std::array<Shifted, 2>;

BSPKL_INLINE Row terms_at(const Offset& offset, std::size_t first, Row& top) {
  const auto& [a, b] = offset;
  Row term{};
  for (int k = 0; k < kTaps; ++k) {
    for (std::size_t i = 0; i < kLanes; ++i)
      term[i] += a.taps[k] * a.logs[first + k + i] + b.taps[k] * b.logs[first + k + i];
  }
  for (std::size_t i = 0; i < kLanes; ++i) top[i] = term[i] > top[i] ? term[i] : top[i];
  return term;
}

/// The trapezoid rule over all offsets, for `kLanes` nodes from `first` on. Terms more than `depth`
/// below the largest are left out.
BSPKL_VECTORISED void sum_offsets(std::span<const Offset> offsets, std::size_t first, double depth,
                                  std::array<double, 2> ratios, double* logs, double* errors) {
  const std::size_t last = offsets.size() - 1;
  Scratch<Row> terms(last + 1);
  Scratch<std::size_t> taken(last + 1);
  Row top;  // NOLINT(*-member-init)
  top.fill(-kInf);
  for (std::size_t j = 0; j <= last; j += kStride) terms[j] = terms_at(offsets[j], first, top);
  std::size_t count = 0;
  for (std::size_t j = 0, next = 0; j <= last; j += kStride) {
    const Row& before = terms[j > 0 ? j - kStride : j];
    const Row& after = terms[std::min(j + kStride, last)];
    std::int64_t matters = 0;
    for (std::size_t i = 0; i < kLanes; ++i) {
      // A peak between these terms rises by less than its bend.
      const double here = terms[j][i];
      const bool peak = (here >= before[i]) & (here >= after[i]);
      matters |= here + (peak ? 2 * here - before[i] - after[i] : 0) > top[i] - depth ? 1 : 0;
    }
    if (matters == 0) continue;
    next = std::max(next + kStride, j + 1) - kStride;
    for (; next < std::min(j + kStride, last + 1); ++next) {
      if (next % kStride != 0) terms[next] = terms_at(offsets[next], first, top);
      taken[count++] = next;
    }
  }
  std::array<Row, 2> halves{};
  Row inherited{};
  for (const std::size_t j : std::span(taken.data(), count)) {
    const bool end = j == 0 || j == last;
    Row term = terms[j];
    const auto& [a, b] = offsets[j];
    // The terms past an end form a geometric series.
    const double ratio = end ? ratios[j == 0 ? 0 : 1] : 0;
    const double own = 1 / (1 - ratio * ratio);
    for (std::size_t i = 0; i < kLanes; ++i) term[i] = fast_exp(term[i] - top[i]);
    for (std::size_t i = 0; i < kLanes; ++i) {
      halves[j % 2][i] += own * term[i];
      inherited[i] += own * (1 + ratio) * term[i] * (a.errors[first + i] + b.errors[first + i]);
    }
    for (std::size_t i = 0; i < kLanes && end; ++i) halves[1 - j % 2][i] += own * ratio * term[i];
  }
  for (std::size_t i = 0; i < kLanes; ++i) {
    const double total = halves[0][i] + halves[1][i];
    const double alias = std::abs(halves[0][i] - halves[1][i]) / total;
    logs[i] = top[i] + fast_log(total);
    errors[i] = inherited[i] / total + alias * (kAliasShare + alias) + fast_exp(2 - depth);
  }
}

}  // namespace

Convolution::Convolution(const Step& step, double extent, double budget, const Inputs& inputs)
    : inputs_(inputs) {
  Graph& graph = *step.body->graph;
  const Ex t = graph.placeholder(0, {}, false, true);
  const double accuracy = std::clamp(budget / kMargin, 1e-12, 1e-3);
  const double rare = 0.1 * accuracy * accuracy;
  reach_ = 2 - std::log(accuracy);
  Exs logs;
  range_ = {kInf, -kInf};
  double most = 0;
  for (std::size_t i = 0; i < step.addends.size(); ++i) {
    const Addend& a = step.addends[i];
    if (i == 0 || kind_of(a) != kind_of(step.addends[i - 1])) {
      Exs parameters;
      for (int k = 0; k < info(a.law.family).arity; ++k)
        parameters.push_back(graph.constant(a.law.parameters[k]));
      const Ex size = exp(t - std::log(a.scale));
      logs.push_back(log_density(a.law.family, size + a.shift, parameters) + log(size));
      counts_.push_back(0);
      // Lower down, the density is either negligible or a power.
      most = a.log_of(a.law.upper_quantile(rare));
      const double power_law = a.log_median + std::log(0.1 * accuracy);
      const double negligible = a.log_of(a.law.quantile(0.01 * accuracy * accuracy));
      const bool bends =
          a.law.family == Family::kLogNormal || a.law.family == Family::kInverseGamma;
      range_.lo = std::min(range_.lo, bends ? negligible : std::max(negligible, power_law));
    }
    kinds_.push_back(static_cast<int>(logs.size()) - 1);
    ++counts_.back();
    range_.hi = log_add(range_.hi, most);
  }
  addends_ = Tape({&t, 1}, expand_densities(logs));
  if (extent > 0) range_.hi = std::max(range_.hi, std::min(std::log(2 * extent), range_.hi + 30));
  const double sigmas = std::numbers::pi / std::sqrt(2 * std::log(2 / accuracy));
  step_ = sigmas * std::min(1.25 * narrowest_log_width(step.addends), kWidestStep / 0.7);
  step_ *= std::min(std::pow(accuracy / kFineAccuracy, 0.5 / kTaps), 1.0);
}

Columns Convolution::addends_at(const double* t, std::size_t count) const {
  Columns values(counts_.size(), count);
  addends_.run({&t, 1}, values.all(), count);
  for (double* column : values.all()) {
    for (std::size_t i = 0; i < count; ++i)
      column[i] = column[i] > kLowestLog ? column[i] : kLowestLog;
  }
  return values;
}

/// Far up, one addend makes the sum. Far down, they share it.
void Convolution::asymptote(bool above, const double* t, std::size_t count, double* out) const {
  std::vector<double> at(t, t + count);
  for (double& x : at) x -= above ? 0 : std::log(static_cast<double>(kinds_.size()));
  const Columns values = addends_at(at.data(), count);
  for (std::size_t i = 0; i < count; ++i) {
    out[i] = above ? -kInf : 0;
    for (std::size_t k = 0; k < counts_.size(); ++k) {
      out[i] = above ? log_add(out[i], values[k][i] + std::log(counts_[k]))
                     : out[i] + counts_[k] * values[k][i];
    }
  }
}

Convolution::Table Convolution::convolve(const Table& a, const Table& b) const {
  const std::size_t n = a.logs.size();
  const std::size_t below = n + kPad;
  const std::array sides{Extended(a.logs, a.errors, below), Extended(b.logs, b.errors, below)};
  const std::size_t middle = drops_.size() / 2;
  std::vector<Offset> offsets;
  offsets.reserve(drops_.size());
  for (std::size_t j = 0; j < drops_.size(); ++j) {
    offsets.push_back({Shifted(sides[0], static_cast<double>(below) - drops_[2 * middle - j]),
                       Shifted(sides[1], static_cast<double>(below) - drops_[j])});
  }
  std::array<double, 2> ratios{};
  for (const int side : {0, 1}) ratios[side] = std::exp(-std::max(sides[side].slope, 1e-6));

  Table sum{std::vector<double>(n), std::vector<double>(n)};
  for (std::size_t first = 0; first < n; first += kLanes) {
    // Further out, the lesser addend is below its table and the greater is the whole sum.
    const std::size_t far = std::max(first + kLanes, static_cast<std::size_t>(reach_ / step_));
    const std::size_t reach = std::min(middle, far / kStride * kStride + kStride);
    sum_offsets(std::span(offsets).subspan(middle - reach, 2 * reach + 1), first, reach_ + 8,
                ratios, &sum.logs[first], &sum.errors[first]);
  }
  const double log_step = std::log(step_);
  const std::vector<double> errors = sum.errors;
  for (std::size_t i = 0; i < n; ++i) {
    sum.logs[i] = std::max(sum.logs[i] + log_step, kLowestLog);
    // The even and the odd nodes may agree by chance, but not in three sums in a row.
    sum.errors[i] =
        std::max({errors[i > 0 ? i - 1 : i], errors[i], errors[std::min(i + 1, n - 1)]});
  }
  add_interpolation_errors(sum.logs, sum.errors);
  return sum;
}

bool Convolution::refine(const Cloud& points, double budget) {
  std::vector<Integral> found(points.size());
  evaluate(points.coordinates.data(), points.size(), found.data(), nullptr);
  double error = budget;
  for (std::size_t i = 0; i < found.size(); ++i) error += points.masses[i] * found[i].error;
  // The error of the taps goes as the eighth power of the step.
  const double finer =
      std::clamp(std::pow(0.5 * budget / error, 1.0 / kTaps), kFiner * kFiner, kFiner);
  const double wider = 3 + 0.15 * range_.width();
  if (range_.width() + 2 * wider > kMostNodes * kFiner * step_) return false;
  range_ = {range_.lo - wider, range_.hi + wider};
  reach_ += wider;
  step_ *= finer;
  tabulate();
  return true;
}

void Convolution::tabulate() {
  const Interval range = range_;
  double step = std::max(step_, range.width() / kMostNodes);
  const std::size_t n = (static_cast<std::size_t>(range.width() / step) / kLanes + 2) * kLanes;
  step_ = step = range.width() / static_cast<double>(n - kLanes);

  std::vector<double> t(n);
  for (std::size_t i = 0; i < n; ++i) t[i] = range.lo + step * (static_cast<double>(i) - 4);
  const std::size_t middle = n / kStride * kStride;
  drops_.resize(2 * middle + 1);
  for (std::size_t j = 0; j < drops_.size(); ++j)
    drops_[j] = step * (static_cast<double>(middle) - static_cast<double>(j));
  batch::log_sigmoid(drops_.data(), drops_.data(), drops_.size());
  for (double& drop : drops_) drop = std::min(-drop / step, static_cast<double>(n + 4));

  const Columns values = addends_at(t.data(), n);
  std::vector<Table> tables;
  for (const double* column : values.inputs()) {
    Table& table = tables.emplace_back(Table{{column, column + n}, std::vector<double>(n)});
    add_interpolation_errors(table.logs, table.errors);
  }
  // In pairs, so that equal addends share their partial sums.
  std::vector<int> level = kinds_;
  while (level.size() > 1) {
    std::vector<int> next;
    for (std::size_t i = 0; i + 1 < level.size(); i += 2) {
      inputs_.poll();
      if (i == 0 || level[i] != level[i - 2] || level[i + 1] != level[i - 1])
        tables.push_back(convolve(tables[level[i]], tables[level[i + 1]]));
      next.push_back(static_cast<int>(tables.size()) - 1);
    }
    if (level.size() % 2 == 1) next.push_back(level.back());
    level = std::move(next);
  }
  table_ = std::move(tables[level[0]]);

  const std::size_t back = std::min(static_cast<std::size_t>(1 / step) + 1, n / 2);
  for (const int side : {0, 1}) {
    const std::size_t end = side == 0 ? 4 : n - 4;
    const std::size_t inner = side == 0 ? end + back : end - back;
    const std::array at{t[end], t[inner]};
    std::array<double, 2> limit{};
    asymptote(side == 1, at.data(), 2, limit.data());
    joints_[side] = table_.logs[end] - limit[0];
    drifts_[side] = std::abs(table_.logs[inner] - limit[1] - joints_[side]);
  }
}

void Convolution::evaluate(const double* x, std::size_t count, Integral* out,
                           Handover* /*handover*/) const {
  Scratch<double> t(count);
  batch::log(x, t.data(), count);
  const std::size_t last = table_.logs.size() - 4;
  std::array<std::vector<double>, 2> outside;
  for (std::size_t i = 0; i < count; ++i) {
    out[i] = {};
    if (!(std::abs(t[i]) < kInf)) continue;
    if (!range_.contains(t[i])) {
      outside[t[i] > range_.hi ? 1 : 0].push_back(t[i]);
      continue;
    }
    const double position = 4 + (t[i] - range_.lo) / step_;
    const std::size_t node = std::min(static_cast<std::size_t>(position), last - 1);
    const Taps taps = taps_at(position - static_cast<double>(node));
    const double error = kMargin * std::max(table_.errors[node], table_.errors[node + 1]);
    // Where the table is rough, a polynomial could rise far above it.
    const double ceiling = std::max(table_.logs[node], table_.logs[node + 1]) + 1;
    out[i] = {std::min(interpolate(taps, &table_.logs[node - 3]), ceiling) - t[i], error};
  }
  for (const int side : {0, 1}) {
    std::vector<double>& limits = outside[side];
    if (limits.empty()) continue;
    asymptote(side == 1, limits.data(), limits.size(), limits.data());
    const double end = side == 0 ? range_.lo : range_.hi;
    const std::size_t node = side == 0 ? 4 : last;
    for (std::size_t i = 0, k = 0; i < count; ++i) {
      if (!(std::abs(t[i]) < kInf && (side == 0 ? t[i] < end : t[i] > end))) continue;
      out[i] = {joints_[side] + limits[k++] - t[i],
                table_.errors[node] + 2 * drifts_[side] * std::abs(t[i] - end)};
    }
  }
}

}  // namespace bspkl
