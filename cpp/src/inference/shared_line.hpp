#pragma once

#include "inference/integrate.hpp"
#include "tree/lobatto.hpp"

namespace bspkl {

/// One partition of a step's variable for all the rows of one tree. What depends on the variable
/// alone is computed once, and exp is taken once for each entry of each side.
class SharedLine {
 public:
  SharedLine(const Integrand& integrand, const Inputs& inputs)
      : integrand_(&integrand), form_(&*integrand.shared), inputs_(&inputs) {}

  /// Call when the messages below have changed.
  void reset() { panels_.clear(); }

  /// Integrates the rows that the partition resolves, refining it as far as that pays, and returns
  /// the other rows. All must have the same values on the listed axes.
  std::vector<std::size_t> integrate(lanes::Inputs axes, std::size_t count, Tolerance tolerance,
                                     Integral* out, Handover* handover);

 private:
  struct Entry {
    double log_scale;
    double value;
    double error;
    double log_rise;
    double noise;
    bool rising;  ///< At an open end, so that nothing bounds what lies beyond.
  };

  struct Panel {
    Span span;
    lobatto::Row x{};
    lobatto::Row jacobian{};  ///< Relative to exp(log_stretch).
    double log_stretch = 0;
    std::vector<double> columns;

    bool sampled = false;        ///< For the present batch, as are the rest.
    std::vector<Entry> entries;  ///< By row.
    std::vector<lobatto::Row> values;
    std::size_t worst_row = 0;
    double worst = 0;
    int complaints = 0;
  };

  class Batch;

  void start(lanes::Inputs axes);
  void add(const Span& span, lanes::Inputs axes);

  const Integrand* integrand_;
  const SharedForm* form_;
  const Inputs* inputs_;
  std::vector<Panel> panels_;
  std::size_t most_panels_ = 0;
  bool abandoned_ = false;
};

}  // namespace bspkl
