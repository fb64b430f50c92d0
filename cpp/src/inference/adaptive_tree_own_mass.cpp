// The part of `AdaptiveTree` that weighs its leaves before any particles have come down.

#include "inference/adaptive_tree.hpp"

namespace bspkl {
namespace {

constexpr int kTeethOfComb = 8;
constexpr double kToothPower = 0.3;
constexpr double kUnresolved = 0.3;

/// How high some logs at a leaf's nodes may rise between them.
double bound_between_nodes(const Leaf& leaf, const std::vector<double>& logs) {
  double bound = std::ranges::max(logs);
  for (int axis = 0; axis < kTreeAxes; ++axis) {
    const int n = leaf.nodes[axis];
    for (int line = 0; line < leaf.nodes[1 - axis] && n > 1 && !leaf.spans[axis].listed(n);
         ++line) {
      chebyshev::Row row{};
      chebyshev::Row bounds{};
      for (int j = 0; j < n; ++j)
        row[j] = logs[line * leaf.stride(1 - axis) + j * leaf.stride(axis)];
      secant_bounds(row.data(), n, bounds.data());
      bound = std::max(bound, *std::max_element(bounds.begin(), bounds.begin() + n - 1));
    }
  }
  return bound;
}

}  // namespace

/// The log of the tree's own mass per unit of t at each node. The prior's typical range lends a
/// weight with heavy tails, since a likelihood need have no finite integral.
std::vector<double> AdaptiveTree::own_log_masses(int index) const {
  const Leaf& leaf = tree_[index];
  std::array<chebyshev::Row, kTreeAxes> weights{};
  for (int axis = 0; axis < tree_.axes(); ++axis) {
    const Span& span = leaf.spans[axis];
    chebyshev::Row x{};
    span.nodes(leaf.nodes[axis], x.data());
    const double stretch = span.listed(leaf.nodes[axis]) ? 0 : span.log_stretch();
    for (int j = 0; j < leaf.nodes[axis]; ++j) {
      const double z = std::min(
          std::abs(x[j] - 0.5 * (typical_[axis].lo + typical_[axis].hi)) / typical_[axis].width(),
          1e150);
      weights[axis][j] = stretch + span.growth() * chebyshev::nodes(leaf.nodes[axis])[j] -
                         2 * std::log1p(0.25 * z * z);
    }
  }
  std::vector<double> logs = leaf.values;
  for (int i = 0; i < leaf.size(); ++i)
    logs[i] += weights[0][i % leaf.nodes[0]] + weights[1][i / leaf.nodes[0]];
  if (hint_ == nullptr) return logs;
  // The hint is tempered, since the rest of the weight may pull the other way.
  const Columns points(tree_.axes(), leaf.size());
  write_nodes(leaf, points, 0, 1);
  const std::vector<double> hints = (*hint_)(points.inputs(), logs.size());
  for (int i = 0; i < leaf.size(); ++i)
    logs[i] += hints[i] > -kInf ? 0.7 * std::min(hints[i], 1e3) : -1e3;
  return logs;
}

void AdaptiveTree::note_ends(int index, const std::vector<double>& logs) {
  const Span& span = tree_[index].spans[0];
  const int n = tree_[index].nodes[0];
  const chebyshev::Row& t = chebyshev::nodes(n);
  Use& use = uses_[index];
  for (const int side : {0, 1}) {
    const int end = side * (n - 1);
    const int next = side == 0 ? 1 : n - 2;
    use.own_ends[side] = logs[end];
    use.end_gaps[side] = std::abs(span.at(t[end]) - span.at(t[next]));
    use.own_slopes[side] =
        (logs[end] - logs[next] - span.growth() * (t[end] - t[next])) / use.end_gaps[side];
  }
}

/// A log that rises out of one leaf, and is low again at the next one's second node, has a peak in
/// between of which that leaf's own nodes say nothing.
void AdaptiveTree::heed_neighbours(int index) {
  const Span& span = tree_[index].spans[0];
  Use& use = uses_[index];
  if (tree_[index].residual < kUnresolved || span.integer) return;
  for (const int side : {0, 1}) {
    if (span.ends[side] == End::kOpen || span.ends[side] == End::kEdge) continue;
    const int other = tree_.locate(
        {side == 0 ? std::nextafter(span.lo, -kInf) : std::nextafter(span.hi, kInf), 0});
    if (other < 0 || !(use.own_slopes[side] > 0)) continue;
    const double bound =
        use.own_ends[side] + uses_[other].own_slopes[1 - side] * use.end_gaps[side] - 1;
    if (!(bound > use.own_bound + 1 && bound < kInf)) continue;
    use.own_bound = bound;
    use.rising_end = side;
  }
}

void AdaptiveTree::weigh_by_own_mass() {
  double total = -kInf;
  for (int index = 0; index < tree_.size(); ++index) {
    Use& use = uses_[index];
    const Leaf& leaf = tree_[index];
    if (!use.weighed) {
      const std::vector<double> logs = own_log_masses(index);
      use.own_sum = std::ranges::max(logs) - tree_.axes();
      use.own_bound = bound_between_nodes(leaf, logs);
      if (hint_ != nullptr && use.own_bound > use.own_sum + 10) {
        // A steep rise of the message and a steeper fall of the hint can look like a peak.
        std::vector<double> weights = logs;
        for (int i = 0; i < leaf.size(); ++i)
          weights[i] = logs[i] > -kInf ? logs[i] - leaf.values[i] : -kInf;
        use.own_bound = std::min(use.own_bound, bound_between_nodes(leaf, leaf.values) +
                                                    bound_between_nodes(leaf, weights));
      }
      use.own_bound -= tree_.axes();
      use.rising_end = -1;
      if (tree_.axes() == 1) note_ends(index, logs);
      use.weighed = true;
    }
    total = log_add(total, use.own_sum);
  }
  for (int index = 0; index < tree_.size() && tree_.axes() == 1 && !probed_; ++index)
    heed_neighbours(index);
  const int teeth = probed_ ? granted_ / kLeavesPerNeedle : 0;
  for (int index = 0; index < tree_.size(); ++index) {
    Use& use = uses_[index];
    // A light tooth may carry some variance, but draws no particles until it is resolved.
    const double height = std::ranges::max(tree_[index].values) - top_;
    const double tooth = teeth > 0 ? kToothPower * height - 2 : -kInf;
    const double share = std::max(teeth > kTeethOfComb ? -kInf : use.own_bound - total, tooth);
    use.mass = use.own_bound == -kInf ? 0 : std::exp(std::min(share, 0.0));
  }
}

}  // namespace bspkl
