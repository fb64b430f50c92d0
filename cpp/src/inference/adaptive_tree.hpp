#pragma once

#include <functional>
#include <random>

#include "inference/line.hpp"
#include "tree/log_tree.hpp"

namespace bspkl {

/// A point of a tree, with the posterior mass that it stands for.
struct Particle {
  Point at;
  double mass = 0;
  int leaf = -1;
  int sender = 0;
};

/// Whether an atom of an axis is at an edge, to within the rounding of a sum.
inline bool at_edge(double x, double edge) { return std::abs(x - edge) <= 1e-14 * std::abs(x); }

/// One tree of a message, and the decisions about where to refine it.
///
/// Before any weights have come down, a leaf's mass is the tree's own. After that it is the mass of
/// the posterior's particles in it. Leaves are split in the order of their KL bounds.
class AdaptiveTree {
 public:
  /// Integrates at points given as one column for each axis.
  using Oracle = std::function<void(const Columns& points, Tolerance, Integral* out)>;

  AdaptiveTree(std::span<const std::vector<Span>> divisions,
               std::array<Interval, kTreeAxes> typical, const Tape* hint, double budget);

  [[nodiscard]] const LogTree& tree() const { return tree_; }
  [[nodiscard]] const std::vector<Landmark>& landmarks(int axis) const { return landmarks_[axis]; }
  void landmarks(int axis, double other, std::vector<Landmark>& out) const;

  /// Makes the tree exact at its edges, where an axis that has atoms is read with positive
  /// probability.
  void pin_edges(const Oracle& oracle, double budget);
  /// As `LogTree::evaluate`, with the pinned values.
  void evaluate(const double* first, const double* second, std::size_t count, double* out,
                double* noise) const;

  /// Says that probes will find each peak. The flanks of a comb would lead on from tooth to tooth.
  void rely_on_probes() { probed_ = true; }

  /// Samples every leaf anew.
  void refit(const Oracle& oracle);
  /// Notes that the function has changed a little. Leaves are sampled anew where that matters.
  void outdate();
  /// Refines until the tree's own mass is fitted to the budget.
  void refine_by_own_mass(const Oracle& oracle, double budget);
  /// Refines until the error under the last particles is within the budget. Returns whether it
  /// changed.
  bool refine_by_particles(const Oracle& oracle, double budget);
  /// Cuts where the true function is far above the fit at one of `probes`, on one axis, and
  /// within `depth` of the top.
  bool probe(const Oracle& oracle, const std::vector<double>& probes, double budget, double depth);
  /// Halves the leaves that are zero at their nodes unless `proved` for their box. Returns whether
  /// all that remain are proved.
  bool search_zeros(const Oracle& oracle, const std::function<bool(const Leaf&)>& proved);

  /// Takes the particles of a sweep, and returns a few that stand for them all.
  std::vector<Particle> receive(std::vector<Particle> particles, std::minstd_rand& random);
  /// Compares the fit with the true values at those few, and returns the tree's error.
  double check(std::span<const Particle> sample, std::span<const Integral> truth);

 private:
  /// A needle that is left rough gives no echo in the next message.
  static constexpr int kLeavesPerNeedle = 16;

  struct Use {
    double mass = 0;
    double tolerance = 0;  ///< Of the integrals at its nodes.
    double noise = 0;      ///< The least at any node.
    double inherited = 0;  ///< The noise at the particles, when it was last checked.
    double miss = 0;       ///< The error seen at particles.
    Point worst{};         ///< Where that was largest.
    std::array<double, 2 * kTreeAxes> beyond{};  ///< The error seen past each open end.
    double parent_residual = kInf;
    int stalls = 0;
    int slivers = 0;                     ///< Cuts close beside an end, among those that made it.
    double own_sum = 0;                  ///< The log of the tree's own mass in it, roughly.
    double own_bound = 0;                ///< The same, generously.
    std::array<double, 2> own_ends{};    ///< Its log at each end node, on one axis.
    std::array<double, 2> end_gaps{};    ///< From there to the next node.
    std::array<double, 2> own_slopes{};  ///< Outward, over that gap.
    int rising_end = -1;                 ///< Where the neighbour's slope sets `own_bound`.
    bool weighed = false;
    bool outdated = false;
    bool stale = true;
    bool frozen = false;
  };

  static void write_nodes(const Leaf& leaf, const Columns& points, std::size_t first,
                          double tolerance);
  void sample_stale(const Oracle& oracle);
  void sample(const Oracle& oracle, std::span<const int> leaves, Tolerance tolerance);
  [[nodiscard]] double spread(int leaf) const;
  [[nodiscard]] double error_of(int leaf) const;
  [[nodiscard]] std::vector<double> own_log_masses(int leaf) const;
  void note_ends(int leaf, const std::vector<double>& logs);
  void heed_neighbours(int leaf);
  void weigh_by_own_mass();
  void weigh_by_particles();
  bool split_worst(double budget, bool own);
  [[nodiscard]] Interval focus(int leaf, int axis, double budget, bool own) const;
  bool split(int leaf, double budget, bool own);
  void apply(int leaf, int axis, std::span<const Span> pieces, double tolerance);
  bool cut_at(int leaf, Point at, double tolerance);
  bool extend(int leaf, int axis, int side);
  void set_order(int leaf);
  void list_landmarks();

  LogTree tree_;
  std::vector<Use> uses_;
  std::vector<Particle> particles_;
  std::array<Interval, kTreeAxes> typical_;
  std::array<std::vector<Landmark>, kTreeAxes> landmarks_;
  std::vector<std::pair<double, Integral>> pins_;
  bool pinned_ = false;
  bool probed_ = false;
  const Tape* hint_;
  double top_ = -kInf;
  int granted_ = tree_.size();  ///< Leaves that do not count against its search of its own mass.
};

}  // namespace bspkl
