#include "inference/draws/backward.hpp"

#include "base/scratch.hpp"
#include "expression/traverse.hpp"
#include "inference/draws/line_sampler.hpp"
#include "inference/integrate.hpp"
#include "inference/solver.hpp"
#include "plan/extents.hpp"

namespace bspkl::draws {
namespace {

constexpr std::size_t kBlock = 256;
constexpr std::size_t kLinesAtOnce = 8;

Exs variables_of(const BackwardPlan& plan) {
  Exs all;
  for (const Step& step : plan.conditionals) all.push_back(step.variable.source);
  for (const Recipe& recipe : plan.gaussians) all.push_back(recipe.variable);
  sort_unique(all);
  return all;
}

/// The rows that still have weight, in groups with equal axes. A group shares one conditional.
class Groups {
 public:
  Groups(const Columns& axes, const double* log_weights) {
    for (std::size_t row = 0; row < axes.rows(); ++row) {
      const auto defined = [row](const double* axis) { return std::isfinite(axis[row]); };
      if (log_weights[row] > -kInf && std::ranges::all_of(axes.inputs(), defined))
        rows_.push_back(row);
    }
    const auto before = [&](std::size_t a, std::size_t b) {
      for (const double* axis : axes.inputs()) {
        if (axis[a] != axis[b]) return axis[a] < axis[b];
      }
      return false;
    };
    std::ranges::stable_sort(rows_, before);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (i == 0 || before(rows_[i - 1], rows_[i])) starts_.push_back(i);
    }
    axes_.resize(axes.size(), starts_.size());
    for (std::size_t k = 0; k < axes.size(); ++k) {
      for (std::size_t g = 0; g < starts_.size(); ++g) axes_[k][g] = axes[k][rows_[starts_[g]]];
    }
    starts_.push_back(rows_.size());
  }

  [[nodiscard]] std::size_t size() const { return axes_.rows(); }
  [[nodiscard]] std::span<const std::size_t> rows(std::size_t group) const {
    return std::span(rows_).subspan(starts_[group], starts_[group + 1] - starts_[group]);
  }
  /// The axes of the groups from `first` on.
  [[nodiscard]] std::vector<const double*> axes(std::size_t first) const {
    std::vector<const double*> columns;
    for (const double* axis : axes_.inputs()) columns.push_back(axis + first);
    return columns;
  }

 private:
  std::vector<std::size_t> rows_;
  std::vector<std::size_t> starts_;
  Columns axes_;
};

}  // namespace

BackwardSampler::BackwardSampler(Problem& problem, const BackwardPlan& plan, const Exs& values,
                                 const Inputs& messages, double tolerance)
    : messages_(messages),
      tolerance_(tolerance),
      variables_(variables_of(plan)),
      gaussians_(variables_, plan.gaussians),
      values_(values.size()) {
  Guide guide(problem);
  const double extent = largest_constant(plan.messages.steps, plan.messages.needed());
  const auto first_value = [](const Axis& axis) {
    return axis.states > 0 ? std::ceil(axis.source->range.lo) : 0;
  };
  for (const Step& step : plan.conditionals) {
    messages.poll();
    Exs axes;
    for (const Axis& axis : step.axes) axes.push_back(axis.source - first_value(axis));
    stages_.push_back({Integrand(step, plan.messages.steps, guide),
                       position(variables_, step.variable.source), Formula(variables_, axes),
                       first_value(step.variable)});
    stages_.back().integrand.extent = extent;
  }
  Exs outputs = values;
  outputs.push_back(plan.log_density);
  outputs_ = Formula(variables_, outputs);
}

void BackwardSampler::propose(Random& random, Columns& out) const {
  const Columns table(variables_.size(), kBlock);
  std::vector<double> log_weights(kBlock);
  Columns axes;
  for (const Stage& stage : stages_) {
    axes.resize(stage.integrand.step.axes.size(), kBlock);
    stage.axes.evaluate(table, axes.all());
    double* x = table[stage.column];
    std::fill_n(x, kBlock, kNaN);
    if (stage.integrand.step.on_line()) {
      draw_on_line(stage, axes, random, x, log_weights.data());
    } else {
      draw_listed(stage, axes, random, x, log_weights.data());
    }
    for (std::size_t i = 0; i < kBlock; ++i) {
      if (std::isnan(x[i])) log_weights[i] = -kInf;
    }
  }
  gaussians_.draw(table, random);
  out.resize(values_ + 1, kBlock);
  outputs_.evaluate(table, out.all());
  lanes::accumulate(log_weights.data(), 1, out[values_], kBlock);
}

void BackwardSampler::draw_listed(const Stage& stage, const Columns& axes, Random& random,
                                  double* x, double* log_weights) const {
  const Groups groups(axes, log_weights);
  const std::vector<double> ones(groups.size(), 1);
  std::vector<Integral> integrals(groups.size());
  Handover shares{ones.data(), 0};
  integrate(stage.integrand, messages_, groups.axes(0), groups.size(), {tolerance_},
            integrals.data(), &shares);
  const Lanes& lanes = shares.lanes;
  std::vector<double> cumulative;
  for (std::size_t first = 0; first < lanes.x.size(); first += cumulative.size()) {
    const std::size_t group = lanes.rows[first];
    cumulative.clear();
    for (std::size_t i = first; i < lanes.x.size() && lanes.rows[i] == group; ++i)
      cumulative.push_back(lanes.masses[i] + (i > first ? cumulative.back() : 0));
    for (std::size_t row : groups.rows(group)) {
      const auto chosen =
          std::ranges::lower_bound(cumulative, random.uniform() * cumulative.back());
      const std::size_t lane = first + (chosen - cumulative.begin());
      x[row] = stage.first_value + lanes.x[lane];
      log_weights[row] -= std::log(lanes.masses[lane]);
    }
  }
}

void BackwardSampler::draw_on_line(const Stage& stage, const Columns& axes, Random& random,
                                   double* x, double* log_weights) const {
  const Groups groups(axes, log_weights);
  Scratch<Lines> workspace(1);
  Lines& lines = workspace[0];
  LineSampler sampler;
  for (std::size_t first = 0; first < groups.size(); first += kLinesAtOnce) {
    const std::size_t count = std::min(kLinesAtOnce, groups.size() - first);
    lines.start(stage.integrand, messages_, groups.axes(first), count);
    lines.refine({tolerance_});
    for (std::size_t line = 0; line < count; ++line) {
      sampler.reset(lines, line);
      for (std::size_t row : groups.rows(first + line)) {
        const LineSampler::Point point = sampler.draw(random);
        x[row] = point.x;
        log_weights[row] -= point.log_density;
      }
    }
  }
}

}  // namespace bspkl::draws
