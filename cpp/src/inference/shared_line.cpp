#include "inference/shared_line.hpp"

#include <numeric>

#include "base/scratch.hpp"
#include "math/batch.hpp"
#include "math/elementary.hpp"

namespace bspkl {
namespace {

using lobatto::kNodes;

/// With more panels than this, a row costs as much as it would on a line of its own.
constexpr std::size_t kMostAddedPanels = 48;
constexpr std::size_t kMostFirstPanels = 100;
constexpr int kMostSharedRounds = 24;
constexpr std::size_t kRowsPerPass = 24;
constexpr std::size_t kPolledTape = 50;
constexpr double kReach = 12;
constexpr double kLogOfGap = -1.5;

}  // namespace

/// The work on one batch of rows.
class SharedLine::Batch {
 public:
  Batch(SharedLine& line, lanes::Inputs axes, std::size_t count, Tolerance tolerance, Integral* out,
        Handover* handover)
      : line_(line),
        form_(*line.form_),
        axes_(axes),
        count_(count),
        tolerance_(tolerance),
        out_(out),
        handover_(handover),
        outer_(2, count),
        active_(count),
        tops_(count, -kInf) {
    std::iota(active_.begin(), active_.end(), 0);
    form_.outer.run(axes, outer_.all(), count, line.inputs_);
    for (const SharedForm::Side& side : form_.sides) sides_.push_back(distinct_rows(side));
    for (Panel& panel : line.panels_) panel.sampled = false;
  }

  std::vector<std::size_t> run() {
    for (int round = 0; !active_.empty(); ++round) {
      line_.inputs_->poll();
      for (Panel& panel : line_.panels_) {
        if (!panel.sampled) sample(panel);
        panel.worst = 0;
        panel.complaints = 0;
      }
      std::erase_if(active_, [&](std::size_t row) { return settle(row); });
      // Scouts lie far out, each with a peak of its own.
      if (active_.empty() || tolerance_.share > 0 || round == kMostSharedRounds || !split()) break;
    }
    return std::move(active_);
  }

 private:
  struct Side {
    std::vector<std::size_t> key_of;  ///< By row.
    Columns values;                   ///< By key.
    std::vector<lobatto::Scaled> scaled;
    std::vector<double> noise;
    std::vector<double> hidden;  ///< The log of what the watch fears between nodes, on that scale.
  };

  Side distinct_rows(const SharedForm::Side& form) const {
    Side side;
    side.key_of.resize(count_);
    std::vector<std::size_t> rows(count_);
    std::iota(rows.begin(), rows.end(), 0);
    if (form_.sides.size() == 1) {
      side.key_of = rows;
    } else {
      const double* u = axes_[form.axes[0]];
      std::ranges::sort(rows, {}, [u](std::size_t row) { return u[row]; });
      std::size_t keys = 0;
      for (std::size_t i = 0; i < count_; ++i) {
        const std::size_t row = rows[i];
        if (keys == 0 || u[row] != u[rows[keys - 1]]) rows[keys++] = row;
        side.key_of[row] = keys - 1;
      }
      rows.resize(keys);
    }
    const Columns at(axes_.size(), rows.size());
    for (std::size_t k = 0; k < axes_.size(); ++k) {
      for (std::size_t i = 0; i < rows.size(); ++i) at[k][i] = axes_[k][rows[i]];
    }
    side.values.resize(form.hoisted, rows.size());
    form.rows.run(at.inputs(), side.values.all(), rows.size(), line_.inputs_);
    side.scaled.resize(rows.size());
    side.noise.resize(rows.size());
    side.hidden.assign(rows.size(), -kInf);
    return side;
  }

  /// The logs and noises of one side on a panel, for a few keys, in the last two of `lanes_`.
  void evaluate(const Panel& panel, std::size_t side, std::span<const std::size_t> keys,
                bool tiled) {
    const SharedForm::Side& form = form_.sides[side];
    const auto columns = static_cast<std::size_t>(form_.column_outputs);
    lanes_.resize(columns + form.hoisted + form.watch.outputs().size() + 2, kRowsPerPass * kNodes);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      for (std::size_t k = 0; k < columns && !tiled; ++k)
        std::copy_n(&panel.columns[k * kNodes], kNodes, lanes_[k] + i * kNodes);
      for (int k = 0; k < form.hoisted; ++k)
        std::fill_n(lanes_[columns + k] + i * kNodes, kNodes, sides_[side].values[k][keys[i]]);
    }
    form.entries.run(lanes_.inputs().first(columns + form.hoisted),
                     lanes_.all().subspan(columns + form.hoisted), keys.size() * kNodes,
                     line_.inputs_);
  }

  /// The highest peak that may hide in a side's panel, for one of the keys last evaluated.
  [[nodiscard]] double hidden_in(const PeakWatch& watch, std::size_t key) const {
    const std::size_t outputs = watch.outputs().size();
    PeakWatch::Ceilings ceilings;  // NOLINT(*-member-init)
    return watch.ceilings(lobatto::nodes(), lanes_.inputs().last(outputs + 2).first(outputs),
                          key * kNodes, ceilings)
               ? *std::max_element(ceilings.begin(), ceilings.begin() + kNodes - 1) + kLogOfGap
               : -kInf;
  }

  void sample_side(const Panel& panel, std::size_t index) {
    Side& side = sides_[index];
    keys_.clear();
    for (std::size_t row : active_) keys_.push_back(side.key_of[row]);
    if (sides_.size() == 2) {
      std::ranges::sort(keys_);
      keys_.erase(std::unique(keys_.begin(), keys_.end()), keys_.end());
    }
    for (std::size_t at = 0; at < keys_.size(); at += kRowsPerPass) {
      const auto keys = std::span(keys_).subspan(at, std::min(kRowsPerPass, keys_.size() - at));
      if (form_.sides[index].entries.size() > kPolledTape) line_.inputs_->poll();
      evaluate(panel, index, keys, at > 0);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        double* logs = lanes_[lanes_.size() - 2] + i * kNodes;
        lobatto::Scaled& scaled = side.scaled[keys[i]];
        lobatto::scale(panel.span, logs,
                       sides_.size() == 1 ? tops_[keys[i]] - panel.log_stretch - 45 : -kInf,
                       scaled);
        for (int j = 0; j < kNodes && index == 0; ++j) scaled.values[j] *= panel.jacobian[j];
        const double* noises = lanes_[lanes_.size() - 1] + i * kNodes;
        const double noise = logs[0] == scaled.log_scale            ? noises[0]
                             : logs[kNodes - 1] == scaled.log_scale ? noises[kNodes - 1]
                                                                    : noises[kNodes / 2];
        side.noise[keys[i]] = noise < kInf ? noise : 0;
        if (!form_.sides[index].watch.empty())
          side.hidden[keys[i]] = hidden_in(form_.sides[index].watch, i) - scaled.log_scale;
      }
    }
  }

  void sample(Panel& panel) {
    static const lobatto::Scaled unit = [] {
      lobatto::Scaled ones{};
      ones.values.fill(1);
      return ones;
    }();
    for (std::size_t side = 0; side < sides_.size(); ++side) sample_side(panel, side);
    panel.sampled = true;
    panel.entries.resize(count_);
    if (handover_ != nullptr) panel.values.resize(count_);
    const bool two = sides_.size() == 2;
    for (std::size_t row : active_) {
      const std::size_t i = sides_[0].key_of[row];
      const std::size_t j = two ? sides_[1].key_of[row] : 0;
      const lobatto::Scaled& a = sides_[0].scaled[i];
      const lobatto::Scaled& b = two ? sides_[1].scaled[j] : unit;
      auto [value, error] = lobatto::integrate(a.values, b.values);
      // Two sides that peak apart may meet between the nodes.
      if (two && value < 1e-6 && !(error < 0.03 * value)) error = std::sqrt(value + 1e-200);
      bool rising = false;
      for (const int side : {0, 1}) {
        if (panel.span.ends[side] != End::kOpen) continue;
        const int end = side == 0 ? 0 : kNodes - 1;
        const int next = side == 0 ? 1 : kNodes - 2;
        error += lobatto::beyond(a.values[end] * b.values[end], a.values[next] * b.values[next]);
        rising = rising || a.values[end] * b.values[end] > 2 * a.values[next] * b.values[next];
      }
      const double log_scale = a.log_scale + b.log_scale + panel.log_stretch;
      double rise = a.rise + b.rise;
      const double own = sides_[0].hidden[i];
      const double other = two ? sides_[1].hidden[j] : -kInf;
      if (const double hidden = std::max({own, other, own + other}); std::abs(hidden) < kInf) {
        const double higher = std::max(rise, hidden);
        error = error * fast_exp(rise - higher) + fast_exp(hidden - higher);
        rise = higher;
      }
      panel.entries[row] = {
          log_scale, value, error, rise, sides_[0].noise[i] + (two ? sides_[1].noise[j] : 0),
          rising};
      if (value > 1e-4) tops_[row] = std::max(tops_[row], log_scale);
      for (int k = 0; k < kNodes && handover_ != nullptr; ++k)
        panel.values[row][k] = a.values[k] * b.values[k];
    }
  }

  /// Writes a row's integral if it is good enough; else charges the panels at fault.
  bool settle(std::size_t row) {
    std::vector<Panel>& panels = line_.panels_;
    const std::size_t n = panels.size();
    double top = -kInf;
    for (const Panel& panel : panels) top = std::max(top, panel.entries[row].log_scale);
    if (top == -kInf) return false;
    scales_.resize(2 * n);
    double unseen = 0;  // How far a peak between nodes may rise past what doubles hold.
    for (std::size_t p = 0; p < n; ++p) {
      scales_[p] = panels[p].entries[row].log_scale - top;
      const double risen = scales_[p] + panels[p].entries[row].log_rise;
      scales_[n + p] = std::min(risen, 600.0);
      unseen = std::max(unseen, risen - 600);
      if (panels[p].entries[row].rising && scales_[p] > -200) return false;
    }
    batch::exp(scales_.data(), scales_.data(), 2 * n);
    double total = 0;
    double error = 0;
    double noise = 0;
    for (std::size_t p = 0; p < n; ++p) {
      const Entry& entry = panels[p].entries[row];
      total += scales_[p] * entry.value;
      noise += scales_[p] * entry.value * entry.noise;
      error += scales_[n + p] * entry.error;
    }
    const double outer = std::abs(outer_[0][row]) < kInf ? outer_[0][row] : -kInf;
    const Integral result{top + fast_log(total) + outer, std::log1p(error / total) + unseen,
                          noise / total + outer_[1][row]};
    const double wanted = std::max(tolerance_.at(result.log), 0.3 * result.noise);
    if (outer == -kInf || (result.error <= wanted && total > 1e-250 &&
                           (error < 0.1 * total || tolerance_.share > 0))) {
      out_[row] = outer == -kInf ? Integral() : result;
      if (handover_ != nullptr && outer > -kInf) hand_over(row, total);
      return true;
    }
    for (std::size_t p = 0; p < n; ++p) {
      const double blame = scales_[n + p] * panels[p].entries[row].error / error;
      if (!(blame > 0.1)) continue;
      ++panels[p].complaints;
      if (blame > panels[p].worst) panels[p].worst_row = row;
      panels[p].worst = std::max(panels[p].worst, blame);
    }
    return false;
  }

  void hand_over(std::size_t row, double total) {
    for (std::size_t p = 0; p < line_.panels_.size(); ++p) {
      const Panel& panel = line_.panels_[p];
      const double unit = handover_->masses[row] * scales_[p] / total;
      for (int j = 0; j < kNodes && unit * panel.entries[row].value > handover_->least_mass; ++j) {
        handover_->add(row, panel.x[j], unit * panel.values[row][j] * lobatto::weights()[j]);
      }
    }
  }

  /// Splits the panels that hold back enough rows to be worth it. Returns whether there were any.
  bool split() {
    std::vector<Panel>& panels = line_.panels_;
    const std::size_t before = panels.size();
    std::vector<Span> added;
    for (Panel& panel : panels) {
      if (panel.complaints == 0 || before + added.size() >= line_.most_panels_) continue;
      lobatto::Row logs{};
      for (std::size_t side = 0; side < sides_.size(); ++side) {
        evaluate(panel, side, {&sides_[side].key_of[panel.worst_row], 1}, false);
        for (int j = 0; j < kNodes; ++j) logs[j] += lanes_[lanes_.size() - 2][j];
      }
      for (int j = 0; j < kNodes; ++j)
        logs[j] = std::abs(logs[j]) < kInf ? logs[j] + std::log(panel.jacobian[j]) : -kInf;
      const Pieces pieces =
          std::ranges::max(logs) > -kInf ? lobatto::subdivide(panel.span, logs.data()) : Pieces();
      added.insert(added.end(), pieces.begin(), pieces.end());
      if (pieces.count > 0) panel.complaints = -1;
    }
    std::erase_if(panels, [](const Panel& panel) { return panel.complaints < 0; });
    for (const Span& span : added) line_.add(span, axes_);
    return !added.empty();
  }

  SharedLine& line_;
  const SharedForm& form_;
  lanes::Inputs axes_;
  std::size_t count_;
  Tolerance tolerance_;
  Integral* out_;
  Handover* handover_;
  Columns outer_;
  std::vector<Side> sides_;
  std::vector<std::size_t> active_;
  std::vector<double> tops_;  ///< By row, a lower bound on its log, roughly.
  std::vector<std::size_t> keys_;
  std::vector<double> scales_;
  Columns lanes_;
};

void SharedLine::add(const Span& span, lanes::Inputs axes) {
  Panel& panel = panels_.emplace_back(span);
  span.nodes(lobatto::nodes(), panel.x.data());
  panel.log_stretch = span.log_stretch() + std::abs(span.growth());
  for (int j = 0; j < kNodes; ++j)
    panel.jacobian[j] = fast_exp(span.growth() * lobatto::nodes()[j] - std::abs(span.growth()));

  Scratch<Columns> in(1);
  in[0].resize(1 + axes.size(), kNodes);
  std::ranges::copy(panel.x, in[0][0]);
  for (std::size_t k = 0; k < axes.size(); ++k) std::fill_n(in[0][1 + k], kNodes, axes[k][0]);
  panel.columns.resize(static_cast<std::size_t>(form_->column_outputs) * kNodes);
  std::vector<double*> outputs;
  for (std::size_t at = 0; at < panel.columns.size(); at += kNodes)
    outputs.push_back(&panel.columns[at]);
  form_->columns.run(in[0].inputs(), outputs, kNodes, inputs_);
}

void SharedLine::start(lanes::Inputs axes) {
  const Step& step = integrand_->step;
  const Columns row(axes.size(), 1);
  for (std::size_t k = 0; k < axes.size(); ++k)
    row[k][0] = step.axes[k].states > 0 ? axes[k][0] : kNaN;
  const Columns values(integrand_->row_outputs, 1);
  integrand_->rows.run(row.inputs(), values.all(), 1, inputs_);
  const Interval range = integrand_->range(values, 0);
  std::vector<Landmark> landmarks;
  std::vector<Span> spans;
  if (range.lo < range.hi) {
    landmarks_of(*integrand_, *inputs_, row.inputs(), values, 0, range, landmarks);
    divide(range, false, landmarks, integrand_->typical,
           integrand_->reach(kReach, integrand_->typical), spans);
  }
  abandoned_ = spans.empty() || spans.size() > kMostFirstPanels;
  for (std::size_t i = 0; i < spans.size() && !abandoned_; ++i) add(spans[i], axes);
  most_panels_ = spans.size() + kMostAddedPanels;
}

std::vector<std::size_t> SharedLine::integrate(lanes::Inputs axes, std::size_t count,
                                               Tolerance tolerance, Integral* out,
                                               Handover* handover) {
  if (panels_.empty() && !abandoned_ && count > 0) start(axes);
  if (abandoned_ || count == 0) {
    std::vector<std::size_t> all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  std::vector<std::size_t> rest = Batch(*this, axes, count, tolerance, out, handover).run();
  for (Panel& panel : panels_) {
    panel.entries = {};
    panel.values = {};
  }
  abandoned_ = panels_.size() >= most_panels_ && tolerance.share == 0 && 2 * rest.size() > count;
  return rest;
}

}  // namespace bspkl
