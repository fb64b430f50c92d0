#include "inference/mesh/table.hpp"

#include "base/columns.hpp"
#include "base/scratch.hpp"
#include "inference/shared_form.hpp"
#include "math/elementary.hpp"

namespace bspkl {
namespace {

constexpr std::size_t kEntriesAtOnce = 768;
/// Three standard deviations of a Gaussian.
constexpr double kNearTop = 4.5;
/// Lower values count as zero, so that the product of two never is subnormal, which is slow.
constexpr double kFloor = -345;
constexpr double kLowestLog = -1e150;

struct Levels {
  double near;
  double deep;
};

BSPKL_INLINE double larger(double a, double b) { return a > b ? a : b; }

/// A parabola rises an eighth of its bend between nodes, but a curved residual lets it rise more.
BSPKL_INLINE double bend_at(double before, double here, double after, Levels levels) {
  const double bend = std::abs(2 * here - before - after);
  const bool peak = (here >= larger(before, after)) & (here + 2 * bend > levels.deep);
  return (peak | (here > levels.near)) ? bend : 0;
}

/// Along the first axis, in rows of `n`.
BSPKL_VECTORISED void bends_along(const double* __restrict logs, std::size_t n, std::size_t rows,
                                  Levels levels, double* __restrict out) {
  for (std::size_t row = 0; row < rows; ++row, logs += n) {
    for (std::size_t i = 1; i + 1 < n; ++i)
      out[i] = larger(out[i], bend_at(logs[i - 1], logs[i], logs[i + 1], levels));
  }
}

/// Along another axis, whose neighbours lie `stride` apart, for the slice at one of its nodes.
BSPKL_VECTORISED double bend_across(const double* __restrict logs, std::size_t stride,
                                    Levels levels) {
  // Doubles that are not negative have the order of their bits, whose maximum vectorises.
  std::int64_t most = 0;
  const double* before = logs - stride;
  for (std::size_t i = 0; i < stride; ++i) {
    most = std::max(
        most, std::bit_cast<std::int64_t>(bend_at(before[i], logs[i], logs[i + stride], levels)));
  }
  return std::bit_cast<double>(most);
}

/// The bend at an end node, if the rise to it is flagging, so that the log may peak in the last
/// gap.
double bend_at_end(const double* end, std::ptrdiff_t inward, double deep) {
  const double rise = end[0] - end[inward];
  const double bend = end[inward] - end[2 * inward] - rise;
  return rise > 0 && rise < 4 * bend && end[0] + 2 * bend > deep ? bend : 0;
}

/// Raises zeros to a finite log, which keeps differences defined. Gives NaN for a NaN or a pole.
BSPKL_VECTORISED double top_of(double* __restrict logs, std::size_t count) {
  std::int64_t most = std::numeric_limits<std::int64_t>::min();
  std::int64_t bad = 0;
  const auto ordered = [](std::int64_t bits) {
    return bits < 0 ? bits ^ std::numeric_limits<std::int64_t>::max() : bits;
  };
  for (std::size_t i = 0; i < count; ++i) {
    bad |= logs[i] < kInf ? 0 : 1;
    logs[i] = larger(logs[i], kLowestLog);
    most = std::max(most, ordered(std::bit_cast<std::int64_t>(logs[i])));
  }
  return bad != 0 ? kNaN : std::bit_cast<double>(ordered(most));
}

BSPKL_VECTORISED void exp_below(double* __restrict logs, std::size_t count, double top) {
  for (std::size_t i = 0; i < count; ++i) {
    const double depth = logs[i] - top;
    const elementary::ReducedExp e = elementary::reduce_exp(larger(depth, kFloor));
    logs[i] = (1 + e.fraction) * (depth > kFloor ? elementary::power_of_two(e.k) : 0);
  }
}

}  // namespace

Table::Table(const SmoothModel::Factor& factor, const Exs& variables)
    : factor(&factor), bends(factor.axes.size()) {
  const Ex x = variables[factor.axes[0]];
  if (factor.axes.size() == 1) {
    entries_ = Tape({&x, 1}, {&factor.log, 1});
    return;
  }
  Exs others;
  for (int axis : std::span(factor.axes).subspan(1)) others.push_back(variables[axis]);
  GridForm form(factor.log, x);
  rows_ = Tape(others, form.without);
  row_parts_ = form.without.size();
  columns_ = Tape({&x, 1}, form.alone);
  column_parts_ = form.alone.size();
  entries_ = std::move(form.entries);
}

void Table::sample_rows(const std::vector<Mesh>& meshes, Workers& workers) {
  const std::vector<int>& axes = factor->axes;
  const std::size_t n = meshes[axes[0]].size();
  const std::size_t rows = values.size() / n;
  Scratch<Columns> workspace(3);
  Columns& at = workspace[0];
  Columns& row_values = workspace[1];
  Columns& lanes = workspace[2];
  at.resize(axes.size() - 1, rows);
  for (std::size_t a = 1, run = 1; a < axes.size(); run *= meshes[axes[a++]].size()) {
    for (double* out = at[a - 1]; out < at[a - 1] + rows;) {
      for (double x : meshes[axes[a]].x) out = std::fill_n(out, run, x);
    }
  }
  row_values.resize(row_parts_, rows);
  rows_.run(at.inputs(), row_values.all(), rows);

  const std::size_t block = std::min(kEntriesAtOnce / n + 1, rows);
  lanes.resize(column_parts_ + row_parts_, block * n);
  const double* x = meshes[axes[0]].x.data();
  columns_.run({&x, 1}, lanes.all().last(column_parts_), n);
  for (std::size_t k = row_parts_; k < lanes.size(); ++k) {
    for (std::size_t row = 1; row < block; ++row) std::copy_n(lanes[k], n, lanes[k] + row * n);
  }
  for (std::size_t first = 0, pass = 1; first < rows; first += block, ++pass) {
    if (pass % 64 == 0) workers.poll();
    const std::size_t count = std::min(block, rows - first);
    for (std::size_t k = 0; k < row_parts_; ++k) {
      for (std::size_t row = 0; row < count; ++row)
        std::fill_n(lanes[k] + row * n, n, row_values[k][first + row]);
    }
    double* out = &values[first * n];
    entries_.run(lanes.inputs(), {&out, 1}, count * n);
  }
}

void Table::sample(const std::vector<Mesh>& meshes, double depth, Workers& workers) {
  const std::vector<int>& axes = factor->axes;
  const std::size_t size = values.size();
  if (axes.size() == 1) {
    const double* x = meshes[axes[0]].x.data();
    double* out = values.data();
    entries_.run({&x, 1}, {&out, 1}, size);
  } else {
    sample_rows(meshes, workers);
  }
  top = top_of(values.data(), size);

  const Levels levels{factor->periodic ? -kInf : top - kNearTop, top - depth};
  std::size_t stride = 1;
  for (std::size_t a = 0; a < axes.size(); ++a) {
    const std::size_t n = meshes[axes[a]].size();
    std::vector<double>& bend = bends[a];
    bend.assign(n, 0);
    if (a == 0) bends_along(values.data(), n, size / n, levels, bend.data());
    for (std::size_t start = 0; a > 0 && start < size; start += stride * n) {
      for (std::size_t i = 1; i + 1 < n; ++i)
        bend[i] = std::max(bend[i], bend_across(&values[start + i * stride], stride, levels));
    }
    const auto inward = static_cast<std::ptrdiff_t>(stride);
    for (std::size_t start = 0; start < size; start += stride * n) {
      for (const double* line = &values[start]; line < &values[start] + stride; ++line) {
        bend[1] = std::max(bend[1], bend_at_end(line, inward, levels.deep));
        bend[n - 2] =
            std::max(bend[n - 2], bend_at_end(line + (n - 1) * stride, -inward, levels.deep));
      }
    }
    bend.front() = bend[1];
    bend.back() = bend[n - 2];
    stride *= n;
  }
}

void Table::exponentiate() { exp_below(values.data(), values.size(), top); }

}  // namespace bspkl
