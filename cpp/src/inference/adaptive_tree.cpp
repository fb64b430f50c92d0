#include "inference/adaptive_tree.hpp"

#include <numeric>

#include "tree/kl_bound.hpp"

namespace bspkl {
namespace {

/// Nodes along an unbounded end, where only the shape of the tail is wanted at first.
constexpr int kScoutNodes = 5;
constexpr double kScoutInset = 1e-5;
constexpr double kScoutShare = 2e-3;
constexpr std::array<int, 3> kMostOwnLeaves{0, 80, 160};
constexpr std::array<int, 3> kMostLeaves{0, 4000, 20000};
constexpr int kMostRounds = 40;
constexpr double kSliver = 0.1;
constexpr int kMostSlivers = 4;
constexpr int kMostZeroSplits = 24;
constexpr double kMostHidden = 100;
constexpr double kNeedle = 8;  ///< How far a log rises above all nodes of its leaf.
constexpr double kLoosest = 1e-2;

bool unbounded(const Span& span) { return !std::isfinite(span.hi - span.lo); }
bool is_scout(const Leaf& leaf) { return unbounded(leaf.spans[0]) || unbounded(leaf.spans[1]); }

void add_landmarks(const Span& span, bool first, std::vector<Landmark>& out) {
  if (!first) out.push_back({span.lo - (span.integer ? 0.5 : 0), Landmark::Kind::kCell});
  if (span.direction != 0) out.push_back({span.anchor, Landmark::Kind::kAnchor});
}

/// How many times more mass a leaf may have than its particles say. A rough fit can lie far below a
/// ridge, and the slope of a poor one says little of a pole beyond its samples.
double hidden_factor(const Leaf& leaf, int axes) {
  const bool rough = leaf.form == Leaf::Form::kRough;
  // A scout's few nodes leave errors of one sign over long stretches, which nothing averages away.
  const double least = axes == 1 ? 3 : 1;
  if (axes == 2 || is_scout(leaf))
    return rough ? std::clamp(leaf.residual, least, kMostHidden) : least;
  // On one axis, it is cheap to fear the worst.
  const bool open = std::ranges::count(leaf.spans[0].ends, End::kOpen) > 0;
  const double factor =
      (rough ? std::exp(leaf.residual) : 1) + (open ? kMostHidden * leaf.residual : 0);
  return std::min(factor, kMostHidden * kMostHidden);
}

/// The line of nodes along `axis` that says most about how to divide it.
chebyshev::Row telling_fibre(const Leaf& leaf, int axis) {
  const int n = leaf.nodes[axis];
  chebyshev::Row best{};
  double highest = -kInf;
  for (int line = 0; line < leaf.nodes[1 - axis]; ++line) {
    const chebyshev::Row row = leaf.fibre(axis, line);
    const auto [least, most] = std::minmax_element(row.begin(), row.begin() + n);
    const double telling =
        *most == -kInf    ? -kInf
        : *least == -kInf ? 1e300
                          : chebyshev::residual(chebyshev::coefficients(row.data(), n).data(), n);
    if (line == 0 || telling > highest) {
      best = row;
      highest = telling;
    }
  }
  return best;
}

}  // namespace

AdaptiveTree::AdaptiveTree(std::span<const std::vector<Span>> divisions,
                           std::array<Interval, kTreeAxes> typical, const Tape* hint, double budget)
    : tree_(divisions), typical_(typical), hint_(hint) {
  uses_.resize(tree_.size(), {.tolerance = 0.3 * budget});
  for (int leaf = 0; leaf < tree_.size(); ++leaf) set_order(leaf);
  if (divisions.size() == 2) return;
  if (std::isfinite(divisions[0][0].lo)) pins_.push_back({divisions[0][0].lo, {}});
  for (const Span& span : divisions[0]) {
    if (span.ends[1] == End::kEdge) pins_.push_back({span.hi, {}});
  }
}

void AdaptiveTree::set_order(int index) {
  Leaf& leaf = tree_[index];
  for (int axis = 0; axis < tree_.axes(); ++axis) {
    const Span& span = leaf.spans[axis];
    leaf.nodes[axis] = unbounded(span) ? kScoutNodes : chebyshev::kMaxNodes;
  }
}

void AdaptiveTree::landmarks(int axis, double other, std::vector<Landmark>& out) const {
  if (tree_.axes() == 1 || std::isnan(other)) {
    out.insert(out.end(), landmarks_[axis].begin(), landmarks_[axis].end());
    return;
  }
  Point slice{other, other};
  slice[axis] = kNaN;
  bool first = true;
  tree_.partition().slice(slice.data(), [&](int leaf) {
    add_landmarks(tree_[leaf].spans[axis], std::exchange(first, false), out);
  });
}

/// The landmarks for a line whose course is not known: those of the leaves with most mass.
void AdaptiveTree::list_landmarks() {
  constexpr int kMostAcross = 6;
  std::vector<int> leaves(tree_.size());
  std::iota(leaves.begin(), leaves.end(), 0);
  if (tree_.axes() == 2 && tree_.size() > kMostAcross) {
    std::ranges::stable_sort(leaves, std::greater(), [&](int leaf) { return uses_[leaf].mass; });
    leaves.resize(kMostAcross);
  }
  for (int axis = 0; axis < tree_.axes(); ++axis) {
    std::vector<Landmark>& list = landmarks_[axis];
    list.clear();
    for (int leaf : leaves) {
      const Span& span = tree_[leaf].spans[axis];
      add_landmarks(span, false, list);
      if (tree_.axes() == 2)
        list.push_back({span.hi + (span.integer ? 0.5 : 0), Landmark::Kind::kCell});
    }
    const auto key = [](const Landmark& m) { return std::pair(m.x, m.kind); };
    std::ranges::sort(list, {}, key);
    list.erase(std::ranges::unique(list, {}, key).begin(), list.end());
  }
}

/// Doubles cannot resolve the needle that a scale near 0 makes, so on two axes the nodes keep off
/// an edge by as much of a gap as the `tolerance` allows.
void AdaptiveTree::write_nodes(const Leaf& leaf, const Columns& points, std::size_t first,
                               double tolerance) {
  for (int axis = 0; axis < static_cast<int>(points.size()); ++axis) {
    chebyshev::Row x{};
    const Span& span = leaf.spans[axis];
    const int last = leaf.nodes[axis] - 1;
    span.nodes(last + 1, x.data());
    if (points.size() == 2 && !span.integer) {
      const double inset =
          unbounded(leaf.spans[1 - axis]) ? kScoutInset : std::min(0.1 * tolerance, kScoutInset);
      if (span.ends[0] == End::kEdge) x[0] += inset * (x[1] - x[0]);
      if (span.ends[1] == End::kEdge) x[last] += inset * (x[last - 1] - x[last]);
    }
    for (int i = 0; i < leaf.size(); ++i)
      points[axis][first + i] = x[axis == 0 ? i % leaf.nodes[0] : i / leaf.nodes[0]];
  }
}

void AdaptiveTree::sample(const Oracle& oracle, std::span<const int> leaves, Tolerance tolerance) {
  std::size_t count = 0;
  for (int leaf : leaves) count += tree_[leaf].size();
  Columns points(tree_.axes(), count);
  std::size_t at = 0;
  for (int index : leaves) {
    write_nodes(tree_[index], points, at, tolerance.absolute);
    at += tree_[index].size();
  }
  std::vector<Integral> integrals(count);
  oracle(points, tolerance, integrals.data());
  at = 0;
  for (int index : leaves) {
    Leaf& leaf = tree_[index];
    leaf.values.resize(leaf.size());
    uses_[index].noise = kInf;
    uses_[index].weighed = uses_[index].outdated = false;
    for (double& value : leaf.values) {
      const Integral& integral = integrals[at++];
      value = std::abs(integral.log) < kInf ? integral.log : -kInf;
      if (value > -kInf) uses_[index].noise = std::min(uses_[index].noise, integral.noise);
      top_ = std::max(top_, value);
    }
  }
}

void AdaptiveTree::sample_stale(const Oracle& oracle) {
  std::vector<int> stale;
  for (int leaf = 0; leaf < tree_.size(); ++leaf) {
    if (std::exchange(uses_[leaf].stale, false)) stale.push_back(leaf);
  }
  // Scouts come last, since how well they are wanted depends on how far below the top they lie.
  const auto group = [&](int leaf) {
    const bool idle = is_scout(tree_[leaf]) && uses_[leaf].tolerance >= kLoosest;
    return std::pair(idle || (is_scout(tree_[leaf]) && particles_.empty()),
                     std::ilogb(uses_[leaf].tolerance) / 3);
  };
  std::ranges::stable_sort(stale, {}, group);
  for (auto first = stale.begin(); first != stale.end();) {
    const auto last =
        std::find_if(first, stale.end(), [&](int leaf) { return group(leaf) != group(*first); });
    double tolerance = kInf;
    for (auto leaf = first; leaf != last; ++leaf)
      tolerance = std::min(tolerance, uses_[*leaf].tolerance);
    sample(oracle, {first, last}, {tolerance, group(*first).first ? kScoutShare : 0, top_ - 10});
    first = last;
  }
  for (int leaf : stale) tree_[leaf].fit(top_);
  list_landmarks();
}

void AdaptiveTree::refit(const Oracle& oracle) {
  top_ = -kInf;
  for (Use& use : uses_) {
    use.stale = true;
    use.frozen = false;
  }
  sample_stale(oracle);
}

void AdaptiveTree::pin_edges(const Oracle& oracle, double budget) {
  const Columns points(1, pins_.size());
  std::vector<Integral> values(pins_.size());
  for (std::size_t i = 0; i < pins_.size(); ++i) points[0][i] = pins_[i].first;
  oracle(points, {0.3 * budget}, values.data());
  for (std::size_t i = 0; i < pins_.size(); ++i) pins_[i].second = values[i];
  pinned_ = true;
}

void AdaptiveTree::evaluate(const double* first, const double* second, std::size_t count,
                            double* out, double* noise) const {
  tree_.evaluate(first, second, count, out, noise);
  for (std::size_t k = 0; k < pins_.size() && pinned_; ++k) {
    const auto& [edge, value] = pins_[k];
    for (std::size_t i = 0; i < count; ++i) {
      if (!at_edge(first[i], edge)) continue;
      out[i] = value.log;
      noise[i] = value.error + value.noise;
    }
  }
}

void AdaptiveTree::outdate() {
  for (Use& use : uses_) {
    use.outdated = true;
    use.frozen = false;
  }
}

double AdaptiveTree::spread(int leaf) const {
  const double residual = tree_[leaf].residual;
  const bool rough = tree_[leaf].form == Leaf::Form::kRough && residual > 0;
  return std::max(rough ? 4 : residual, uses_[leaf].miss);
}

double AdaptiveTree::error_of(int leaf) const {
  return misplaced_mass(hidden_factor(tree_[leaf], tree_.axes()) * uses_[leaf].mass, spread(leaf));
}

void AdaptiveTree::refine_by_own_mass(const Oracle& oracle, double budget) {
  for (int round = 0; round < kMostRounds; ++round) {
    weigh_by_own_mass();
    if (tree_.size() > kMostOwnLeaves[tree_.axes()] + granted_ || !split_worst(budget, true)) break;
    sample_stale(oracle);
  }
  if (tree_.axes() == 2) list_landmarks();
}

bool AdaptiveTree::refine_by_particles(const Oracle& oracle, double budget) {
  bool changed = false;
  for (int leaf = 0, count = tree_.size(); leaf < count; ++leaf) {
    for (int end = 0; end < 2 * tree_.axes(); ++end) {
      if (std::exchange(uses_[leaf].beyond[end], 0) > 0.1 * budget)
        changed |= extend(leaf, end / 2, end % 2);
    }
    // Nodes that were integrated loosely when the leaf had less mass, or from poorer inputs.
    Use& use = uses_[leaf];
    if (use.mass * std::min(use.tolerance, spread(leaf)) > budget ||
        (use.outdated && use.mass * std::max(use.inherited, spread(leaf)) > 0.3 * budget)) {
      use.tolerance = std::min(use.tolerance, 0.2 * budget / use.mass);
      use.miss = 0;
      changed = use.stale = true;
      use.frozen = false;
    }
  }
  for (int round = 0; round < kMostRounds && tree_.size() < kMostLeaves[tree_.axes()]; ++round) {
    sample_stale(oracle);
    weigh_by_particles();
    if (!split_worst(budget, false)) break;
    changed = true;
  }
  sample_stale(oracle);
  return changed;
}

bool AdaptiveTree::split_worst(double budget, bool own) {
  std::vector<std::pair<double, int>> errors;
  double total = 0;
  for (int leaf = 0; leaf < tree_.size(); ++leaf) {
    const double error = error_of(leaf);
    if (uses_[leaf].frozen || error == 0) continue;
    errors.emplace_back(-error, leaf);
    total += error;
  }
  if (total <= budget) return false;
  std::ranges::sort(errors);
  bool changed = false;
  for (auto next = errors.begin(); next != errors.end() && total > 0.5 * budget; ++next) {
    changed |= split(next->second, budget, own);
    total += next->first;
  }
  return changed;
}

Interval AdaptiveTree::focus(int index, int axis, double budget, bool own) const {
  const Leaf& leaf = tree_[index];
  if (own && uses_[index].rising_end >= 0) {
    const double gap = 1 + chebyshev::nodes(leaf.nodes[0])[1];
    return uses_[index].rising_end == 0 ? Interval{-1, gap - 1} : Interval{1 - gap, 1};
  }
  if (own) {
    const std::vector<double> logs = own_log_masses(index);
    chebyshev::Row profile{};
    profile.fill(-kInf);
    for (int i = 0; i < leaf.size(); ++i) {
      double& top = profile[axis == 0 ? i % leaf.nodes[0] : i / leaf.nodes[0]];
      top = std::max(top, logs[i]);
    }
    return focus_of(profile.data(), leaf.nodes[axis],
                    5 + std::max(std::log(uses_[index].mass / budget), 0.0));
  }
  Interval range{kInf, -kInf};
  for (const Particle& p : particles_) {
    if (p.leaf == index && p.mass > 1e-3 * budget) range = hull(range, {p.at[axis], p.at[axis]});
  }
  if (range.empty()) return {-1, 1};
  const Interval t{leaf.spans[axis].coordinate(range.lo), leaf.spans[axis].coordinate(range.hi)};
  // Particles that came through a poor fit are only a hint.
  const double margin = 0.3 * t.width() + (spread(index) > 1 ? 0.05 : 1e-3);
  return intersect({std::min(t.lo, 1.0) - margin, std::max(t.hi, -1.0) + margin}, {-1, 1});
}

bool AdaptiveTree::split(int index, double budget, bool own) {
  const Leaf& leaf = tree_[index];
  Use& use = uses_[index];
  const double tolerance = std::min(0.3 * budget / use.mass, kLoosest);
  const bool hidden = use.miss > 10 * (leaf.residual + use.tolerance) + 3 * use.noise;
  if (hidden && cut_at(index, use.worst, tolerance)) return true;

  const double residual = leaf.residual;
  use.stalls = residual < 1e-3 && residual > 0.6 * use.parent_residual ? use.stalls + 1 : 0;
  // The inputs are refined where the particles are, which may be far from every node.
  const double noise = use.miss > 1 ? std::min(use.noise, use.inherited) : use.noise;
  const int first = leaf.roughness[1] > leaf.roughness[0] ? 1 : 0;
  for (int k = 0; k < tree_.axes() && use.stalls < 2 + 2 * tree_.axes() &&
                  (hidden || spread(index) > 1.5 * noise);
       ++k) {
    const int axis = k == 0 ? first : 1 - first;
    const int n = leaf.nodes[axis];
    const chebyshev::Row values = telling_fibre(leaf, axis);
    if (!hidden && leaf.roughness[axis] < 2 * rounding_noise(leaf.spans[axis], values.data(), n) &&
        leaf.roughness[axis] >= use.miss)
      continue;
    if (k == 1 && leaf.roughness[axis] < 0.1 * leaf.roughness[first]) break;
    Interval mass = focus(index, axis, budget, own);
    // Along a narrow ridge, the mass always seems to end just inside the last cut.
    if (mass.width() < kSliver && (mass.lo == -1 || mass.hi == 1) && ++use.slivers > kMostSlivers)
      mass = {-1, 1};
    const Pieces pieces = subdivide(leaf.spans[axis], values.data(), n, mass, kTreeCloseness);
    if (pieces.count == 0) continue;
    apply(index, axis, {pieces.begin(), pieces.end()}, tolerance);
    return true;
  }
  use.frozen = true;
  return false;
}

void AdaptiveTree::apply(int leaf, int axis, std::span<const Span> pieces, double tolerance) {
  const int first_new = tree_.size();
  const Use fresh{.tolerance = tolerance,
                  .parent_residual = tree_[leaf].residual,
                  .stalls = uses_[leaf].stalls,
                  .slivers = uses_[leaf].slivers};
  tree_.split(leaf, axis, pieces);
  uses_[leaf] = fresh;
  uses_.resize(tree_.size(), fresh);
  set_order(leaf);
  for (int added = first_new; added < tree_.size(); ++added) set_order(added);
}

/// Puts a corner at a point where something hides between the nodes.
bool AdaptiveTree::cut_at(int leaf, Point at, double tolerance) {
  bool changed = false;
  if (pinned_ && std::ranges::count(pins_, at[0], &std::pair<double, Integral>::first) == 0)
    pins_.push_back({at[0], {}});
  for (int axis = 0; axis < tree_.axes(); ++axis) {
    const Span span = tree_[leaf].spans[axis];
    if (!(std::abs(span.coordinate(at[axis])) < 1 - 1e-9) || span.listed(tree_[leaf].nodes[axis]) ||
        std::min(at[axis] - span.lo, span.hi - at[axis]) < 32 * kEpsilon * std::abs(at[axis])) {
      continue;
    }
    auto halves = span.cut(at[axis]);
    halves[0].ends[1] = halves[1].ends[0] = End::kKnot;
    apply(leaf, axis, halves, tolerance);
    changed = true;
  }
  return changed;
}

bool AdaptiveTree::extend(int leaf, int axis, int side) {
  Span near = tree_[leaf].spans[axis];
  const auto beyond = near.ends[side] == End::kOpen ? near.extend(side) : std::nullopt;
  if (beyond)
    apply(leaf, axis, side == 0 ? std::array{*beyond, near} : std::array{near, *beyond},
          uses_[leaf].tolerance);
  return beyond.has_value();
}

bool AdaptiveTree::probe(const Oracle& oracle, const std::vector<double>& probes, double budget,
                         double depth) {
  Columns points(3, probes.size());
  std::ranges::copy(probes, points[0]);
  tree_.evaluate(points[0], nullptr, probes.size(), points[1], points[2]);
  Columns at(1, probes.size());
  std::ranges::copy(probes, at[0]);
  std::vector<Integral> truth(probes.size());
  oracle(at, {0.3 * budget, kScoutShare, top_ - 20}, truth.data());

  std::vector<std::pair<double, double>> surprises;
  for (std::size_t i = 0; i < probes.size(); ++i) {
    if (std::max(truth[i].log, points[1][i]) < top_ - depth) continue;
    const double expected = 5 * (points[2][i] + truth[i].noise + truth[i].error) + 30 * budget;
    const double gap = truth[i].log - points[1][i];
    // A notch counts as a peak does, unless the fit has no mass to lose there.
    const double excess = points[1][i] > top_ - 20 ? std::abs(gap) : gap;
    // A needle that is fitted well still needs a cut, or a mixture that reads it steps over it.
    const double tallest = std::ranges::max(tree_[tree_.locate({probes[i], 0})].values);
    if (excess > expected + 1e-12 * std::abs(std::max(truth[i].log, points[1][i])) ||
        truth[i].log > std::max(tallest + kNeedle, top_ - 20))
      surprises.emplace_back(-std::min(excess, 1e300), probes[i]);
  }
  // A leaf is cut once a round. Among many surprises the middle one goes first, to halve them.
  const auto leaf_of = [&](const std::pair<double, double>& s) {
    return tree_.locate({s.second, 0});
  };
  for (auto run = surprises.begin(); run != surprises.end();) {
    const auto end = std::find_if(run, surprises.end(),
                                  [&](const auto& s) { return leaf_of(s) != leaf_of(*run); });
    if (end - run > 4) run[(end - run) / 2].first = -kInf;
    run = end;
  }
  std::ranges::sort(surprises);
  bool changed = false;
  for (const auto& [excess, x] : surprises) {
    const int leaf = tree_.locate({x, 0});
    if (leaf < 0 || uses_[leaf].stale || !cut_at(leaf, {x, 0}, 0.3 * budget)) continue;
    changed = true;
    granted_ += kLeavesPerNeedle;
  }
  if (changed) sample_stale(oracle);
  return changed;
}

bool AdaptiveTree::search_zeros(const Oracle& oracle,
                                const std::function<bool(const Leaf&)>& proved) {
  int splits = 0;
  bool all = true;
  for (int first = 0; first < tree_.size();) {
    const int count = tree_.size();
    for (int index = 0; index < count; ++index) {
      const Leaf& leaf = tree_[index];
      const bool listed = leaf.spans[0].listed(leaf.nodes[0]) &&
                          (tree_.axes() == 1 || leaf.spans[1].listed(leaf.nodes[1]));
      if (leaf.form != Leaf::Form::kZero || uses_[index].frozen) continue;
      uses_[index].frozen = true;
      if (listed || proved(leaf)) continue;
      const int axis = tree_.axes() == 1 ? 0 : uses_[index].stalls++ % 2;
      const chebyshev::Row flat{};
      const Pieces pieces = splits++ < kMostZeroSplits ? subdivide(leaf.spans[axis], flat.data(),
                                                                   leaf.nodes[axis], {-1, 1})
                                                       : Pieces();
      if (pieces.count > 0)
        apply(index, axis, {pieces.begin(), pieces.end()}, uses_[index].tolerance);
      all = all && pieces.count > 0;
    }
    first = count;
    if (first < tree_.size()) sample_stale(oracle);
  }
  return all;
}

}  // namespace bspkl
