#include "inference/line.hpp"

#include "base/scratch.hpp"
#include "math/elementary.hpp"

namespace bspkl {
namespace {

constexpr int kMostAddedCells = 400;
constexpr int kMostLineRounds = 100;
constexpr std::size_t kCellsPerPass = 64;
constexpr double kWatchedResidual = 0.05;
constexpr double kRoomPerResidual = 30;
constexpr double kSuspectDepth = 10;

void add_mapped(const Integrand::Read::Inverse& inverse, lanes::Inputs axes, std::size_t row,
                std::size_t first, std::vector<Landmark>& out) {
  const std::size_t count = out.size() - first;
  thread_local Columns in;
  thread_local Columns places;
  in.resize(1 + axes.size(), count);
  places.resize(inverse.solutions, count);
  for (std::size_t i = 0; i < count; ++i) in[0][i] = out[first + i].x;
  for (std::size_t k = 0; k < axes.size(); ++k) std::fill_n(in[1 + k], count, axes[k][row]);
  inverse.tape.run(in.inputs(), places.all(), count);
  for (std::size_t i = 0; i < count; ++i) out[first + i].x = places[0][i];
  for (int s = 1; s < inverse.solutions; ++s) {
    for (std::size_t i = 0; i < count; ++i) out.push_back({places[s][i], out[first + i].kind});
  }
}

/// End nodes lie a few roundings inside a knot. Far from zero that would bias a steep integrand,
/// so their values are carried on to the ends. Returns the larger change.
double carry_to_ends(Panel& panel, const double* x) {
  double largest = 0;
  const Span& span = panel.span;
  for (const int side : {0, 1}) {
    if (span.integer || (span.ends[side] != End::kEdge && span.ends[side] != End::kSeam)) continue;
    const int at = side == 0 ? 0 : Panel::kNodes - 1;
    const int next = side == 0 ? 1 : Panel::kNodes - 2;
    const double slope = (panel.values[next] - panel.values[at]) / (x[next] - x[at]);
    const double change = slope * ((side == 0 ? span.lo : span.hi) - x[at]);
    // A larger change means a pole or an unresolved fall, of which the slope says nothing.
    if (!(std::abs(change) < 1e-4)) continue;
    panel.values[at] += change;
    largest = std::max(largest, std::abs(change));
  }
  return largest;
}

}  // namespace

bool landmarks_of(const Integrand& integrand, const Inputs& inputs, lanes::Inputs axes,
                  const Columns& values, std::size_t row, Interval range,
                  std::vector<Landmark>& out) {
  out.insert(out.end(), integrand.fixed_landmarks.begin(), integrand.fixed_landmarks.end());
  for (const auto& [output, kind] : integrand.landmarks) out.push_back({values[output][row], kind});
  thread_local std::vector<double> args;
  for (const Integrand::Read& read : integrand.reads) {
    if (read.inverses.empty()) continue;
    args.clear();
    for (int output : read.row_values) args.push_back(output < 0 ? kNaN : values[output][row]);
    for (const auto& inverse : read.inverses) {
      const std::size_t first = out.size();
      inputs.landmarks(read.message, inverse.axis, args.data(), out);
      if (inverse.solutions > 0) add_mapped(inverse, axes, row, first, out);
    }
  }
  bool complete = integrand.found_all;
  if ((integrand.finders.empty() && integrand.needle_finders.empty()) || range.empty())
    return complete;
  args.clear();
  for (const double* axis : axes) args.push_back(axis[row]);
  std::vector<double> zeros;
  for (const ZeroFinder& finder : integrand.finders)
    complete &= finder.find(range, integrand.typical, args, zeros);
  for (double zero : zeros) out.push_back({zero, Landmark::Kind::kEdge});
  zeros.clear();
  for (const ZeroFinder& finder : integrand.needle_finders)
    finder.find(range, integrand.typical, args, zeros);
  for (double zero : zeros) out.push_back({zero, Landmark::Kind::kPlain});
  return complete;
}

void Lines::start(const Integrand& integrand, const Inputs& inputs, lanes::Inputs axes,
                  std::size_t rows, double reach) {
  integrand_ = &integrand;
  inputs_ = &inputs;
  values_.resize(integrand.row_outputs, rows);
  integrand.rows.run(axes, values_.all(), rows, &inputs);
  rows_.assign(rows, {});
  cells_.clear();
  pending_.clear();
  complete_ = true;
  const bool integer = integrand.step.variable.slot->integer;
  for (std::size_t row = 0; row < rows; ++row) {
    Interval range = integrand.range(values_, row);
    if (integer) range = {std::ceil(range.lo - 1e-6), std::floor(range.hi + 1e-6)};
    if (range.empty() || range.lo == kInf || range.hi == -kInf ||
        (!integer && range.lo == range.hi))
      continue;
    landmarks_.clear();
    spans_.clear();
    complete_ &= landmarks_of(integrand, inputs, axes, values_, row, range, landmarks_);
    divide(range, integer, landmarks_, integrand.typical, integrand.reach(reach, integrand.typical),
           spans_);
    for (const Span& span : spans_) add(static_cast<int>(row), span);
    rows_[row].count = 0;
  }
}

void Lines::add(int row, const Span& span, double parent_residual, int stalls) {
  pending_.push_back(static_cast<int>(cells_.size()));
  Cell& cell = cells_.emplace_back();
  cell.panel.span = span;
  cell.parent_residual = parent_residual;
  cell.stalls = stalls;
  cell.row = row;
  cell.next = std::exchange(rows_[row].first, pending_.back());
  ++rows_[row].count;
}

void Lines::sample() {
  const auto hoisted = static_cast<std::size_t>(integrand_->hoisted);
  for (std::size_t at = 0; at < pending_.size(); at += kCellsPerPass) {
    inputs_->poll();
    const std::span<const int> batch =
        std::span(pending_).subspan(at, std::min(kCellsPerPass, pending_.size() - at));
    lanes_.resize(1 + hoisted + integrand_->lane_outputs(), batch.size() * Panel::kNodes);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Cell& cell = cells_[batch[i]];
      cell.panel.span.nodes(Panel::kNodes, lanes_[0] + i * Panel::kNodes);
      for (std::size_t k = 0; k < hoisted; ++k)
        std::fill_n(lanes_[1 + k] + i * Panel::kNodes, Panel::kNodes, values_[k][cell.row]);
    }
    integrand_->lanes.run(lanes_.inputs().first(hoisted + 1), lanes_.all().subspan(hoisted + 1),
                          lanes_.rows(), inputs_);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      Cell& cell = cells_[batch[i]];
      Panel& panel = cell.panel;
      std::copy_n(lanes_[hoisted + 1] + i * Panel::kNodes, Panel::kNodes, panel.values.begin());
      const double carried = carry_to_ends(panel, lanes_[0] + i * Panel::kNodes);
      panel.fit();
      // The knot itself is rounded, by about a tenth of the distance carried.
      panel.residual = std::max(panel.residual, 0.1 * carried);
      if (panel.span.direction != 0) cell.tails = {panel.tail(0), panel.tail(1)};
      if (!integrand_->watch.empty()) heed_watch(cell, i * Panel::kNodes);
      if (integrand_->noisy) {
        const double* noises = lanes_[hoisted + 2] + i * Panel::kNodes;
        const double noise = noises[std::ranges::max_element(panel.values) - panel.values.begin()];
        cell.noise = noise < kInf ? noise : 0;
        for (const int j : Panel::kTailNodes) {
          cell.tail_noise[0] = std::max(cell.tail_noise[0], noises[j]);
          cell.tail_noise[1] = std::max(cell.tail_noise[1], noises[Panel::kNodes - 1 - j]);
        }
      }
    }
  }
  for (std::size_t i = 0; i < pending_.size() && !integrand_->watch.empty(); ++i)
    heed_neighbours(cells_[pending_[i]]);
  pending_.clear();
}

/// Raises the bound of a cell if the log rises into it, and is low again at its second node.
void Lines::heed_neighbours(Cell& cell) const {
  Panel& panel = cell.panel;
  if (!panel.rough() || panel.span.integer) return;
  const chebyshev::Row& t = chebyshev::nodes(Panel::kNodes);
  const auto node = [](int side, int j) { return side == 0 ? j : Panel::kNodes - 1 - j; };
  const auto fall = [&](const Panel& p, int side) {
    return p.values[node(side, 0)] - p.values[node(side, 1)];
  };
  const auto gap = [&](const Panel& p, int side) {
    return std::abs(p.span.at(t[node(side, 0)]) - p.span.at(t[node(side, 1)]));
  };
  for (const int side : {0, 1}) {
    const End end = panel.span.ends[side];
    if (end == End::kOpen || end == End::kEdge || !(fall(panel, side) > 0)) continue;
    for (int i = rows_[cell.row].first; i >= 0; i = cells_[i].next) {
      const Panel& other = cells_[i].panel;
      if (side == 0 ? other.span.hi != panel.span.lo : other.span.lo != panel.span.hi) continue;
      if (!(fall(other, 1 - side) > 0)) break;
      const double width = gap(panel, side);
      const double bound = panel.values[node(side, 0)] + std::log(width) +
                           fall(other, 1 - side) * width / gap(other, 1 - side);
      if (!(bound > panel.log_bound && bound < kInf)) break;
      panel.log_bound = bound;
      cell.suspect = hull(cell.suspect, side == 0 ? Interval{-1, t[1]} : Interval{-t[1], 1});
    }
  }
}

/// Raises the bound of a cell in which a watched term may peak between the nodes.
void Lines::heed_watch(Cell& cell, std::size_t first_lane) const {
  Panel& panel = cell.panel;
  const PeakWatch& watch = integrand_->watch;
  const auto t = std::span(chebyshev::nodes(Panel::kNodes)).first(Panel::kNodes);
  PeakWatch::Ceilings ceilings;  // NOLINT(*-member-init)
  if (panel.residual < kWatchedResidual ||
      !watch.ceilings(t, lanes_.inputs().last(watch.outputs().size()), first_lane, ceilings))
    return;
  const double growth = panel.span.growth();
  double highest = -kInf;
  for (int j = 0; j + 1 < Panel::kNodes; ++j) {
    // A fit that is good beside the fall of the log leaves little room between its nodes.
    const double room =
        std::max(panel.values[j], panel.values[j + 1]) + kRoomPerResidual * panel.residual;
    ceilings[j] = std::min(ceilings[j], room < kInf ? room : kInf) +
                  growth * t[growth > 0 ? j + 1 : j] + fast_log(t[j + 1] - t[j]);
    highest = std::max(highest, ceilings[j]);
  }
  for (int j = 0; j + 1 < Panel::kNodes; ++j) {
    if (ceilings[j] > highest - kSuspectDepth) cell.suspect = hull(cell.suspect, {t[j], t[j + 1]});
  }
  const double bound = highest + panel.span.log_stretch() + 1;
  if (bound < panel.log_bound - kSuspectDepth) cell.suspect = {kInf, -kInf};
  panel.log_bound = std::max(panel.log_bound, bound);
}

/// Integrates the fits that may matter, and returns the log of their sum.
double Lines::measure(Row& row, double accuracy, bool all) {
  double top = -kInf;
  int likeliest = -1;
  for (int i = row.first; i >= 0; i = cells_[i].next) {
    const Cell& cell = cells_[i];
    if (cell.measured) {
      top = std::max(top, cell.log_mass);
    } else if (likeliest < 0 || cell.panel.log_bound > cells_[likeliest].panel.log_bound) {
      likeliest = i;
    }
  }
  const double depth = all ? kInf : 3 - fast_log(accuracy);
  const auto take = [&](Cell& cell) {
    if (cell.measured || !(cell.panel.log_bound > top - depth)) return;
    cell.log_mass = cell.panel.log_mass(accuracy);
    cell.measured = true;
    top = std::max(top, cell.log_mass);
  };
  if (likeliest >= 0) take(cells_[likeliest]);
  for (int i = row.first; i >= 0; i = cells_[i].next) take(cells_[i]);
  if (top == -kInf) return top;

  double total = 0;
  double noise = 0;
  for (int i = row.first; i >= 0; i = cells_[i].next) {
    const Cell& cell = cells_[i];
    double mass = cell.measured ? fast_exp(cell.log_mass - top) : 0;
    for (const Tail& tail : cell.tails) {
      if (std::abs(tail.log_mass) < kInf) mass += fast_exp(std::min(tail.log_mass - top, 50.0));
    }
    total += mass;
    noise += mass * cell.noise;
  }
  row.integral.noise = noise / total;
  return top + std::log(total);
}

void Lines::judge(Row& row, Tolerance tolerance, const Emphasis& emphasis) {
  const double accuracy = std::clamp(0.02 * tolerance.absolute, 1e-15, 1e-4);
  const double total = row.integral.log = measure(row, accuracy, static_cast<bool>(emphasis));
  row.settled = true;
  row.integral.error = 0;
  if (total == -kInf) return;
  // There is no use in being more exact than the inputs.
  const double wanted = std::max(tolerance.at(total), 0.3 * row.integral.noise);
  const double allowed = 0.3 * (wanted < 0.1 ? wanted : std::expm1(std::min(wanted, 600.0)));
  const double depth = 4 - fast_log(std::min(allowed, 0.1));
  const bool room = row.count < kMostAddedCells;

  double error = accuracy;
  for (int i = row.first; i >= 0; i = cells_[i].next) {
    const std::array<double, 3> extra = emphasis ? emphasis(cells_[i]) : std::array<double, 3>{};
    for (const int side : {0, 1}) {
      const Tail tail = cells_[i].tails[side];
      if (tail.log_mass == -kInf) continue;
      const Panel& panel = cells_[i].panel;
      // A tail that still rises is followed, unless it starts too far down to be more than noise.
      const double end =
          panel.values[side == 0 ? 0 : Panel::kNodes - 1] + panel.span.chart(2 * side - 1);
      const double doubt = tail.log_mass < kInf
                               ? tail.doubt * fast_exp(tail.log_mass + extra[1 + side] - total)
                           : end > total - 200 - 1e-6 * std::abs(total) ? kInf
                                                                        : 0;
      error += doubt;
      if (doubt > allowed && room && extend(i, side)) row.settled = false;
    }
    const Cell& cell = cells_[i];
    const bool trusted = cell.measured && !cell.panel.rough();
    const double doubt = trusted ? cell.panel.residual * fast_exp(cell.log_mass + extra[0] - total)
                                 : std::min(cell.panel.residual + (cell.measured ? 0 : 1), 1.0) *
                                       fast_exp(cell.panel.log_bound + extra[0] - total);
    error += doubt;
    if (doubt > allowed && room && !cell.frozen) {
      split(i, depth + extra[0]);
      row.settled = false;
    }
  }
  row.integral.error = std::log1p(error);
}

bool Lines::extend(int cell, int side) {
  const auto beyond = cells_[cell].panel.span.extend(side);
  if (!beyond) return false;
  cells_[cell].tails[side] = {};
  add(cells_[cell].row, *beyond);
  return true;
}

void Lines::split(int index, double depth) {
  Cell& cell = cells_[index];
  const Panel& panel = cell.panel;
  const double residual = panel.residual;
  const int stalls = residual < 1e-3 && residual > 0.6 * cell.parent_residual ? cell.stalls + 1 : 0;
  Pieces pieces;
  if (stalls < 3 &&
      !(residual < 2 * rounding_noise(panel.span, panel.values.data(), Panel::kNodes))) {
    const Interval focus = focus_of(panel.log_masses().data(), Panel::kNodes, depth);
    pieces = subdivide(panel.span, panel.values.data(), Panel::kNodes, hull(focus, cell.suspect));
  }
  cell.frozen = pieces.count == 0;
  if (cell.frozen) {
    // Samples that are mostly rounding error say nothing of what lies between them.
    const double sampled = std::ranges::max(panel.log_masses());
    cell.panel.log_bound = std::min(panel.log_bound, sampled + panel.span.log_stretch() + 2);
    return;
  }

  const int row = cell.row;
  cell = {{pieces.spans[0]}, {}, -kInf, 0, {}, residual, {kInf, -kInf}, row, cell.next, stalls};
  pending_.push_back(index);
  for (int k = 1; k < pieces.count; ++k) add(row, pieces.spans[k], residual, stalls);
}

void Lines::refine(Tolerance tolerance, const Emphasis& emphasis) {
  for (Row& row : rows_) row.settled = false;
  for (int round = 0; !std::ranges::all_of(rows_, &Row::settled); ++round) {
    sample();
    for (Row& row : rows_) {
      if (round == kMostLineRounds) row.count = kMostAddedCells;
      if (!row.settled) judge(row, tolerance, emphasis);
    }
  }
}

void Lines::points(const Cell& cell, WeightedPoints& out) {
  static_cast<void>(cell.panel.log_mass(1e-5, &out));
  for (const int side : {0, 1}) {
    if (!(std::abs(cell.tails[side].log_mass) < kInf)) continue;
    out.x.push_back(cell.panel.span.at(2 * side - 1));
    out.weight.push_back(std::exp(cell.tails[side].log_mass - out.log_unit));
  }
}

void Lines::points(std::size_t row, double least_share, WeightedPoints& out) const {
  out.log_unit = rows_[row].integral.log;
  const double least = out.log_unit + std::log(least_share);
  for (int i = rows_[row].first; i >= 0 && out.log_unit > -kInf; i = cells_[i].next) {
    const Cell& cell = cells_[i];
    const double most = cell.measured ? cell.log_mass : cell.panel.log_bound;
    if (std::max({most, cell.tails[0].log_mass, cell.tails[1].log_mass}) > least) points(cell, out);
  }
}

}  // namespace bspkl
