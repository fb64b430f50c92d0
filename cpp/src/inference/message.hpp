#pragma once

#include "base/workers.hpp"
#include "inference/adaptive_tree.hpp"
#include "inference/shared_line.hpp"
#include "inference/special_rule.hpp"

namespace bspkl {

/// The numerics of one step: a table over its listed axes, whose entries are numbers or trees; or
/// nothing at all, if the step is nested.
class Message {
 public:
  /// `budget` is the error that this message may add to an answer. `rule` may be null.
  Message(const Integrand& integrand, const Inputs& inputs, Workers& workers, double budget,
          std::unique_ptr<SpecialRule> rule);

  void set_budget(double budget) { budget_ = budget; }

  /// Terms of a reader that weigh the trees before any particles have come down.
  void set_hint(const Tape& hint) { hint_ = &hint; }

  /// Points that count as a reader's wherever a fit proves far too low at them.
  void set_scouts(const Cloud& scouts) { scouts_ = &scouts; }

  /// The upward pass: builds the message or refines it. Returns whether it changed. If the last
  /// sweep was `close`, changes in the inputs are followed only where they matter.
  bool update(bool inputs_changed, bool close);

  /// The downward pass: takes a cloud from each reader, measures the error where they lie, and
  /// fills a cloud for each of its own reads.
  void absorb(std::span<Cloud* const> incoming, std::vector<Cloud>& outgoing);

  /// Whether a tree of one axis falls sheer between two nodes, as if some integrals missed a peak.
  [[nodiscard]] bool has_cliff() const;
  /// Makes the next upward pass start afresh.
  void forget();

  /// As of the last downward pass.
  [[nodiscard]] double error() const { return error_; }
  /// Whether its special rule cannot meet the budget, or it is a comb too long to follow.
  [[nodiscard]] bool stuck() const { return stuck_ || too_many_teeth_; }
  /// False if a zero in it is not proved.
  [[nodiscard]] bool complete() const { return complete_; }

  void read(lanes::Inputs args, std::size_t count, double* log_value, double* noise) const;
  void landmarks(int axis, const double* args, std::vector<Landmark>& out) const;

 private:
  /// The position of a point's listed axes in the table; -1 if there is none.
  template <class Coordinate>
  [[nodiscard]] std::ptrdiff_t state_of(Coordinate coordinate) const;
  void write_state(std::size_t state, const Columns& rows, std::size_t first,
                   std::size_t count) const;
  [[nodiscard]] Columns rows_of(std::size_t state, const Columns& points) const;
  void integrate_rows(const Columns& rows, Tolerance tolerance, Integral* out,
                      Handover* handover = nullptr) const;
  void integrate_state(std::size_t state, const Columns& points, Tolerance tolerance, Integral* out,
                       Handover* handover = nullptr);
  [[nodiscard]] AdaptiveTree::Oracle oracle(std::size_t state);
  void read_nested(lanes::Inputs args, std::size_t count, double* log_value, double* noise) const;

  void tabulate();
  [[nodiscard]] AdaptiveTree first_tree(std::size_t state) const;
  void explore(std::size_t state);
  bool follow_echoes(std::size_t state, Interval ring);
  [[nodiscard]] bool has_teeth() const;
  [[nodiscard]] std::vector<double> echoes(std::size_t state, Interval ring) const;
  [[nodiscard]] bool proved_zero(std::size_t state, const Leaf& leaf) const;

  void add_particles(const Cloud& cloud, std::vector<std::vector<Particle>>& by_state) const;
  void keep_surprises(std::size_t state, std::vector<Particle>& scouts);
  void absorb_in_trees(std::span<Cloud* const> incoming, std::vector<Cloud>& outgoing);
  [[nodiscard]] Cloud sample_of_rows(std::span<Cloud* const> incoming);

  const Integrand& integrand_;
  const Step& step_;
  const Inputs& inputs_;
  Workers& workers_;
  double budget_;

  std::vector<int> tree_axes_;
  std::vector<std::size_t> strides_;  ///< By axis; 0 on an axis of a tree.
  std::size_t states_ = 1;
  std::vector<double> table_;
  std::vector<Integral> integrals_;  ///< The same with their errors, unless the step is exact.
  std::vector<AdaptiveTree> trees_;
  std::vector<SharedLine> lines_;  ///< For each tree, if the integrand allows.
  std::unique_ptr<SpecialRule> rule_;
  Cloud read_at_;  ///< A sample of where the rule was read in the last sweep.
  const Tape* hint_ = nullptr;
  const Cloud* scouts_ = nullptr;
  std::vector<double> masses_;  ///< Of each tree.
  double tolerance_ = kInf;     ///< That the table or the nested integrals were given.
  double mass_ = 1;
  double error_ = 0;
  bool stuck_ = false;
  int pardons_ = 2;
  std::atomic<bool> too_many_teeth_ = false;
  mutable std::atomic<bool> complete_ = true;
  std::minstd_rand random_;
};

}  // namespace bspkl
