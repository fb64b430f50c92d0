#include "inference/integrate.hpp"

#include "base/scratch.hpp"
#include "math/batch.hpp"

namespace bspkl {
namespace {

constexpr std::size_t kLinesAtOnce = 12;
constexpr std::size_t kLanesAtOnce = 4096;

/// The columns of `axes` from row `first` on.
std::vector<const double*> from_row(lanes::Inputs axes, std::size_t first) {
  std::vector<const double*> shifted;
  for (const double* axis : axes) shifted.push_back(axis + first);
  return shifted;
}

bool integrate_lines(const Integrand& integrand, const Inputs& inputs, lanes::Inputs axes,
                     std::size_t count, Tolerance tolerance, Integral* out, Handover* handover) {
  Scratch<Lines> workspace(1);
  Lines& lines = workspace[0];
  bool complete = true;
  WeightedPoints points;
  for (std::size_t first = 0; first < count; first += kLinesAtOnce) {
    const std::size_t rows = std::min(kLinesAtOnce, count - first);
    lines.start(integrand, inputs, from_row(axes, first), rows);
    lines.refine(tolerance);
    complete = complete && lines.complete();
    for (std::size_t row = 0; row < rows; ++row) {
      out[first + row] = lines.result(row);
      if (handover == nullptr) continue;
      const double mass = handover->masses[first + row];
      points.x.clear();
      points.weight.clear();
      lines.points(row, handover->least_mass / mass, points);
      for (std::size_t i = 0; i < points.x.size(); ++i) {
        const double x =
            integrand.step.variable.slot->integer ? std::round(points.x[i]) : points.x[i];
        handover->add(first + row, x, mass * std::min(points.weight[i], 1.0));
      }
    }
  }
  return complete;
}

/// The lanes of a sum: every state, the zeros of the delta, or the row alone.
bool list_lanes(const Integrand& integrand, lanes::Inputs axes, std::size_t count, Lanes& lanes) {
  lanes.rows.clear();
  lanes.x.clear();
  bool complete = true;
  std::vector<double> others(axes.size());
  for (std::size_t row = 0; row < count; ++row) {
    if (integrand.step.delta) {
      for (std::size_t k = 0; k < axes.size(); ++k) others[k] = axes[k][row];
      complete &= integrand.finders[0].find_roots(integrand.step.variable.domain, integrand.typical,
                                                  others, lanes.x);
    } else {
      for (int state = 0; state < std::max(integrand.step.variable.states, 1); ++state)
        lanes.x.push_back(state);
    }
    lanes.rows.resize(lanes.x.size(), row);
  }
  return complete;
}

bool sum_lanes(const Integrand& integrand, const Inputs& inputs, lanes::Inputs axes,
               std::size_t count, Integral* out, Handover* handover) {
  struct Workspace {
    Lanes lanes;
    Columns values;
  };
  Scratch<Workspace> workspace(1);
  auto& [lanes, values] = workspace[0];
  const std::size_t step = std::max<std::size_t>(
      integrand.step.delta ? 16 : kLanesAtOnce / std::max(integrand.step.variable.states, 1), 1);
  bool complete = true;
  for (std::size_t first = 0; first < count; first += step) {
    inputs.poll();
    const std::size_t rows = std::min(step, count - first);
    const std::vector<const double*> part = from_row(axes, first);
    complete &= list_lanes(integrand, part, rows, lanes);
    evaluate(integrand, inputs, part, rows, lanes, values);
    const std::size_t n = lanes.x.size();
    double* weights = values[0];
    Integral* results = out + first;
    std::fill_n(results, rows, Integral());
    for (std::size_t i = 0; i < n; ++i) {
      weights[i] = weights[i] < kInf ? weights[i] : -kInf;
      results[lanes.rows[i]].log = std::max(results[lanes.rows[i]].log, weights[i]);
    }
    for (std::size_t i = 0; i < n; ++i)
      weights[i] -= weights[i] == -kInf ? 0 : results[lanes.rows[i]].log;
    batch::exp(weights, weights, n);
    Scratch<double> totals(rows);
    std::fill_n(totals.data(), rows, 0.0);
    for (std::size_t i = 0; i < n; ++i) totals[lanes.rows[i]] += weights[i];
    for (std::size_t i = 0; i < n && (integrand.noisy || handover != nullptr); ++i) {
      if (weights[i] == 0) continue;
      const std::size_t row = lanes.rows[i];
      const double share = weights[i] / totals[row];
      if (integrand.noisy && values[1][i] < kInf) results[row].noise += share * values[1][i];
      if (handover != nullptr)
        handover->add(first + row, lanes.x[i], share * handover->masses[first + row]);
    }
    batch::log(totals.data(), totals.data(), rows);
    for (std::size_t row = 0; row < rows; ++row) results[row].log += totals[row];
  }
  return complete;
}

}  // namespace

bool integrate(const Integrand& integrand, const Inputs& inputs, lanes::Inputs axes,
               std::size_t count, Tolerance tolerance, Integral* out, Handover* handover) {
  return integrand.step.on_line()
             ? integrate_lines(integrand, inputs, axes, count, tolerance, out, handover)
             : sum_lanes(integrand, inputs, axes, count, out, handover);
}

void evaluate(const Integrand& integrand, const Inputs& inputs, lanes::Inputs axes,
              std::size_t count, const Lanes& lanes, Columns& out) {
  Scratch<Columns> workspace(2);
  Columns& rows = workspace[0];
  Columns& in = workspace[1];
  rows.resize(integrand.row_outputs, count);
  integrand.rows.run(axes, rows.all(), count, &inputs);
  const std::size_t n = lanes.x.size();
  in.resize(1 + integrand.hoisted, n);
  std::ranges::copy(lanes.x, in[0]);
  for (int k = 0; k < integrand.hoisted; ++k) {
    for (std::size_t i = 0; i < n; ++i) in[1 + k][i] = rows[k][lanes.rows[i]];
  }
  out.resize(integrand.lane_outputs(), n);
  integrand.lanes.run(in.inputs(), out.all(), n, &inputs);
}

void hand_down(const Integrand& integrand, const Inputs& inputs, lanes::Inputs axes,
               const Lanes& lanes, double least_mass, std::vector<Cloud>& clouds) {
  Scratch<Columns> workspace(2);
  Columns& in = workspace[0];
  Columns& args = workspace[1];
  std::vector<double> point;
  for (std::size_t first = 0; first < lanes.x.size() && !clouds.empty(); first += kLanesAtOnce) {
    const std::size_t n = std::min(kLanesAtOnce, lanes.x.size() - first);
    in.resize(1 + axes.size(), n);
    std::copy_n(&lanes.x[first], n, in[0]);
    for (std::size_t k = 0; k < axes.size(); ++k) {
      for (std::size_t i = 0; i < n; ++i) in[1 + k][i] = axes[k][lanes.rows[first + i]];
    }
    args.resize(integrand.argument_outputs, n);
    integrand.arguments.run(in.inputs(), args.all(), n, &inputs);
    std::size_t column = 0;
    for (Cloud& cloud : clouds) {
      point.resize(cloud.axes);
      for (std::size_t i = 0; i < n; ++i) {
        const double mass = lanes.masses[first + i] * args[column + cloud.axes][i];
        for (std::size_t k = 0; k < cloud.axes; ++k) point[k] = args[column + k][i];
        if (mass > least_mass && mass < kInf) cloud.add(point.data(), mass);
      }
      column += cloud.axes + 1;
    }
  }
}

}  // namespace bspkl
