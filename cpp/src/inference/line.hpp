#pragma once

#include <functional>
#include <vector>

#include "inference/integrand.hpp"
#include "tree/panel.hpp"

namespace bspkl {

/// What an integrand can ask of the messages below it.
class Inputs : public MessageSource {
 public:
  /// Appends the cuts and anchors of a message's trees along one axis. `args` holds NaN for the
  /// arguments that are not fixed.
  virtual void landmarks(int message, int axis, const double* args,
                         std::vector<Landmark>& out) const = 0;
  /// Throws if the run should stop.
  virtual void poll() const = 0;
};

/// The integral of a step at one row.
struct Integral {
  double log = -kInf;
  double error = 0;  ///< Of the log, from the quadrature.
  double noise = 0;  ///< Of the log, from the messages that it read.
};

/// How well an integral is wanted: its log, to `absolute` plus `share` of its depth below `top`.
struct Tolerance {
  double absolute = 0;
  double share = 0;
  double top = -kInf;

  [[nodiscard]] double at(double log) const {
    return absolute + (share > 0 && log < top && log > -kInf ? share * (top - log) : 0);
  }
};

/// Appends the landmarks of row `row`, whose outputs are in `values`. Returns false if some jumps
/// may be missing.
bool landmarks_of(const Integrand& integrand, const Inputs& inputs, lanes::Inputs axes,
                  const Columns& values, std::size_t row, Interval range,
                  std::vector<Landmark>& out);

/// Adaptive integrals along the variable of a step, for a batch of rows at once. Each line is cut
/// at its landmarks, and the log of the integrand is fitted on each panel.
class Lines {
 public:
  struct Cell {
    Panel panel;
    std::array<Tail, 2> tails;
    double log_mass = -kInf;  ///< Without the tails; not computed while the bound is negligible.
    double noise = 0;
    std::array<double, 2> tail_noise{};  ///< The most at the nodes that give each tail its slope.
    double parent_residual = kInf;
    Interval suspect{kInf, -kInf};  ///< The range of t in which the watch fears a peak.
    int row = 0;
    int next = -1;
    int stalls = 0;  ///< Splits in a row that did not help.
    bool measured = false;
    bool frozen = false;
  };

  /// The log of the factor by which errors in a cell count for more: in the sampled part, and in
  /// each tail.
  using Emphasis = std::function<std::array<double, 3>(const Cell&)>;

  /// An unbounded end is first sampled over `reach` e-folds.
  void start(const Integrand& integrand, const Inputs& inputs, lanes::Inputs axes, std::size_t rows,
             double reach = 12);
  void refine(Tolerance tolerance, const Emphasis& emphasis = {});
  /// Samples beyond an open end. Returns false if doubles have run out.
  bool extend(int cell, int side);

  [[nodiscard]] const Integral& result(std::size_t row) const { return rows_[row].integral; }
  /// False if a zero may be due to a missed region.
  [[nodiscard]] bool complete() const { return complete_; }
  [[nodiscard]] const std::vector<Cell>& cells() const { return cells_; }

  /// Appends points that carry the integral of a row, weighted by their shares of it.
  void points(std::size_t row, double least_share, WeightedPoints& out) const;
  static void points(const Cell& cell, WeightedPoints& out);

 private:
  struct Row {
    Integral integral;
    int first = -1;
    int count = 0;
    bool settled = false;
  };

  void add(int row, const Span& span, double parent_residual = kInf, int stalls = 0);
  void sample();
  void heed_watch(Cell& cell, std::size_t first_lane) const;
  void heed_neighbours(Cell& cell) const;
  void judge(Row& row, Tolerance tolerance, const Emphasis& emphasis);
  double measure(Row& row, double accuracy, bool all);
  void split(int cell, double depth);

  const Integrand* integrand_ = nullptr;
  const Inputs* inputs_ = nullptr;
  Columns values_;
  Columns lanes_;
  std::vector<Row> rows_;
  std::vector<Cell> cells_;
  std::vector<int> pending_;
  std::vector<Landmark> landmarks_;
  std::vector<Span> spans_;
  bool complete_ = true;
};

}  // namespace bspkl
