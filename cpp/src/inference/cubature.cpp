#include "inference/cubature.hpp"

#include <numeric>

#include "base/scratch.hpp"
#include "expression/log_density.hpp"
#include "math/batch.hpp"
#include "math/elementary.hpp"
#include "plan/factor.hpp"
#include "tree/lobatto.hpp"

namespace bspkl {
namespace {

constexpr std::size_t kSide = lobatto::kNodes;
constexpr std::size_t kArea = kSide * kSide;
constexpr double kRectanglesPerEfold = 25;
constexpr double kFoldsPerShare = 100;
constexpr double kFirstReach = 12;
/// A log that may rise by more than this between nodes has a peak that they miss.
constexpr double kMissedPeak = 3;

using Square = std::array<double, kArea>;

/// The tensor product of two Lobatto rules. The inner variable runs fastest.
struct Rectangle {
  std::array<Span, 2> spans;
  Columns shared;  ///< The parts of the integrand that do not depend on the axis.
  Square log_areas{};
  Square log_weights{};  ///< With the areas.
  double log_bound = 0;  ///< On its share of the weight.
  bool frozen = false;
};

/// The integral of one function over one rectangle, in units of exp(`log_scale`).
struct Patch {
  double log_scale = -kInf;
  double value = 0;
  /// Along each variable, and then beyond each of the four ends.
  std::array<double, 6> errors{};
  std::array<lobatto::Row, 2> peaks{};  ///< By variable, the highest log at each node.
  lobatto::Row outer_masses{};

  [[nodiscard]] double error() const { return std::accumulate(errors.begin(), errors.end(), 0.0); }
};

/// Combines the values along each variable's lines. `apply(a, b, k)` takes `b` from place `k`.
template <class Apply, class Join>
BSPKL_INLINE std::array<lobatto::Row, 2> fold_lines(const Square& values, double start, Apply apply,
                                                    Join join) {
  std::array<lobatto::Row, 2> folded;  // NOLINT(*-member-init)
  folded[0].fill(start);
  for (std::size_t j = 0; j < kSide; ++j) {
    const double* line = &values[j * kSide];
    for (std::size_t i = 0; i < kSide; ++i) folded[0][i] = apply(folded[0][i], line[i], j);
    std::array<double, 4> lanes{start, start, start, start};
    for (std::size_t i = 0; i < kSide; i += 4) {
      for (std::size_t k = 0; k < 4; ++k) lanes[k] = apply(lanes[k], line[i + k], i + k);
    }
    folded[1][j] = join(join(lanes[0], lanes[2]), join(lanes[1], lanes[3]));
  }
  return folded;
}

/// Adds the areas to the logs. Returns, by variable, the highest log at each node.
BSPKL_VECTORISED std::array<lobatto::Row, 2> peaks_of(const Square& areas, Square& logs) {
  for (std::size_t k = 0; k < kArea; ++k) logs[k] = logs[k] < kInf ? logs[k] + areas[k] : -kInf;
  const auto larger = [](double a, double b, std::size_t = 0) { return a > b ? a : b; };
  return fold_lines(logs, -kInf, larger, larger);
}

/// By variable, the integral over the other one at each node.
BSPKL_VECTORISED std::array<lobatto::Row, 2> profiles_of(const Square& logs, double top) {
  const lobatto::Row weights = lobatto::weights();
  Square values;  // NOLINT(*-member-init)
  for (std::size_t k = 0; k < kArea; ++k) {
    const double depth = logs[k] - top;
    const elementary::ReducedExp e = elementary::reduce_exp(depth > -300 ? depth : -300);
    values[k] = (1 + e.fraction) * elementary::power_of_two(e.k);
  }
  const auto add = [&](double sum, double value, std::size_t k) {
    return sum + weights[k] * value;
  };
  return fold_lines(values, 0, add, std::plus());
}

/// A peak between nodes is counted at its bound, or at `ceiling` plus the weight there if that is
/// lower. So the readers see its mass, and ask for more nodes.
Patch integrate_patch(const Rectangle& r, Square& logs, double floor, double ceiling) {
  Patch patch;
  patch.peaks = peaks_of(r.log_areas, logs);
  std::array<lobatto::Scaled, 2> scaled{};  // Under an infinite floor, their values are 1.
  for (const int v : {0, 1}) lobatto::scale(r.spans[v], patch.peaks[v].data(), kInf, scaled[v]);
  const double top = scaled[0].log_scale;
  const int steeper = scaled[1].rise > scaled[0].rise ? 1 : 0;
  const double rise = scaled[steeper].rise - 1;
  if (top == -kInf || top + rise < floor) return patch;

  patch.log_scale = top;
  if (rise > kMissedPeak) {
    const double weight = r.log_weights[std::ranges::max_element(logs) - logs.begin()];
    patch.log_scale = std::clamp(ceiling + weight, top, top + rise);
    patch.errors[steeper] = 0.1;
  }
  const std::array<lobatto::Row, 2> profiles = profiles_of(logs, top);
  for (const int v : {0, 1}) {
    const lobatto::Sum sum = lobatto::integrate(profiles[v], scaled[v].values);
    patch.value = sum.value;
    patch.errors[v] += sum.error;
    for (const int side : {0, 1}) {
      if (r.spans[v].ends[side] != End::kOpen) continue;
      const double last = side == 0 ? profiles[v].front() : profiles[v].back();
      if (last > 1e-100)
        patch.errors[2 + 2 * v + side] =
            lobatto::beyond(last, profiles[v][side == 0 ? 1 : kSide - 2]);
    }
  }
  // A bound that stands in for the value must not pass for a sound sample of a tail.
  if (rise > kMissedPeak) patch.errors[steeper] += 3 * patch.value;
  patch.outer_masses = profiles[1];
  return patch;
}

class Cubature final : public SpecialRule {
 public:
  Cubature(const Integrand& outer, const Integrand& inner, const Inputs& inputs)
      : levels_{&inner, &outer}, inputs_(inputs), typical_(inner.typical_axes[1]) {
    const Ex axis = inner.step.axes[1].slot;
    Graph& graph = *axis->graph;
    Exs parents{inner.step.variable.slot, inner.step.axes[0].slot};
    Factors terms;
    add_terms(terms, expand_densities(inner.step.weight));
    const auto own =
        std::ranges::stable_partition(terms, [axis](const Factor& f) { return !f.log->has(axis); });

    GridForm form(inner.log, axis);
    shared_parts_ = form.without.size();
    own_parts_ = form.alone.size();
    form.without.push_back(total(graph, {terms.begin(), own.begin()}));
    form.alone.push_back(total(graph, own));
    shared_ = Tape(parents, form.without);
    own_ = Tape({&axis, 1}, form.alone);
    entries_ = std::move(form.entries);
  }

  void compute(double budget) override {
    depth_ = 20 - std::log(budget);
    for (Rectangle& r : rectangles_) sample(r);
    if (rectangles_.empty()) lay_first_rectangles();
    const double mass = 1;
    improve({&mass, 1}, budget, [&](const Rectangle& r, Patch* out) { *out = weigh(r); });
  }

  bool start_again(double budget) override {
    rectangles_.clear();
    tail_folds_ = 0;
    compute(budget);
    return true;
  }

  bool refine(const Cloud& points, double budget) override {
    Points at = prepare(points.coordinates.data(), points.size());
    // Each stretch of a power law comes from parents of its own.
    for (const double x : points.coordinates)
      tail_folds_ = std::max(tail_folds_, std::log(std::abs(x - typical_.lo) / typical_.width()));
    return improve(points.masses, budget,
                   [&](const Rectangle& r, Patch* out) { integrate(r, at, out); });
  }

  void evaluate(const double* x, std::size_t count, Integral* out,
                Handover* handover) const override {
    Points at = prepare(x, count);
    Scratch<Patch> patches(count);
    std::vector<double> log_errors(count, -kInf);
    Lanes lanes;
    for (const Rectangle& r : rectangles_) {
      integrate(r, at, patches.data());
      lobatto::Row nodes{};
      if (handover != nullptr) r.spans[1].nodes(lobatto::nodes(), nodes.data());
      for (std::size_t i = 0; i < count; ++i) {
        const Patch& patch = patches[i];
        if (patch.log_scale == -kInf) continue;
        log_errors[i] = log_add(log_errors[i], patch.log_scale + std::log(patch.error()));
        for (std::size_t j = 0; j < kSide && handover != nullptr; ++j) {
          lanes.rows.push_back(i);
          lanes.x.push_back(nodes[j]);
          lanes.masses.push_back(patch.log_scale +
                                 fast_log(patch.outer_masses[j] * lobatto::weights()[j]));
        }
      }
    }
    for (std::size_t i = 0; i < count; ++i) {
      const double log = at.log_totals[i];
      out[i] = {log, log == -kInf ? 0 : log_add(0, log_errors[i] - log)};
    }
    for (std::size_t k = 0; k < lanes.x.size(); ++k) {
      const std::size_t i = lanes.rows[k];
      handover->add(i, lanes.x[k], handover->masses[i] * fast_exp(lanes.masses[k] - out[i].log));
    }
  }

 private:
  /// Values of the axis, while they are integrated over one rectangle after another.
  struct Points {
    Columns own;
    std::vector<double> log_units;  ///< The density of one unit of weight, if it is spread out.
    std::vector<double> log_totals;
  };

  void lay_first_rectangles() {
    std::array<std::vector<Span>, 2> spans;
    for (const int v : {0, 1}) {
      const Integrand& level = *levels_[v];
      std::vector<Landmark> marks = level.fixed_landmarks;
      divide(level.step.variable.domain, false, marks, level.typical,
             level.reach(kFirstReach, level.typical), spans[v]);
    }
    for (const Span& a : spans[0]) {
      for (const Span& b : spans[1]) sample(rectangles_.emplace_back(Rectangle{{a, b}}));
    }
  }

  void sample(Rectangle& r) const {
    inputs_.poll();
    std::array<lobatto::Row, 2> x{};
    for (const int v : {0, 1}) r.spans[v].nodes(lobatto::nodes(), x[v].data());
    const double stretch = r.spans[0].log_stretch() + r.spans[1].log_stretch();
    const Columns parents(2, kArea);
    for (std::size_t k = 0; k < kArea; ++k) {
      parents[0][k] = x[0][k % kSide];
      parents[1][k] = x[1][k / kSide];
      r.log_areas[k] = stretch + r.spans[0].growth() * lobatto::nodes()[k % kSide] +
                       r.spans[1].growth() * lobatto::nodes()[k / kSide];
    }
    r.shared.resize(shared_parts_ + 1, kArea);
    shared_.run(parents.inputs(), r.shared.all(), kArea, &inputs_);
    for (std::size_t k = 0; k < kArea; ++k) {
      const double log = r.shared[shared_parts_][k];
      r.log_weights[k] = log < kInf ? log + r.log_areas[k] : -kInf;
    }
    const Patch patch = weigh(r);
    r.log_bound = patch.log_scale + std::log(patch.value + patch.error());
  }

  [[nodiscard]] Patch weigh(const Rectangle& r) const {
    Square logs;  // NOLINT(*-member-init)
    std::copy_n(r.shared[shared_parts_], kArea, logs.begin());
    return integrate_patch(r, logs, -kInf, kInf);
  }

  [[nodiscard]] Points prepare(const double* x, std::size_t count) const {
    Points at{Columns(own_parts_ + 1, count), {}, std::vector(count, -kInf)};
    own_.run({&x, 1}, at.own.all(), count, &inputs_);
    for (std::size_t i = 0; i < count; ++i) {
      const double spread =
          std::max(std::abs(x[i] - 0.5 * (typical_.lo + typical_.hi)), typical_.width());
      at.log_units.push_back(at.own[own_parts_][i] - std::log(spread));
    }
    return at;
  }

  void integrate(const Rectangle& r, Points& at, Patch* out) const {
    inputs_.poll();
    Scratch<Square> own(own_parts_);
    std::vector<const double*> in(r.shared.inputs().begin(), r.shared.inputs().end() - 1);
    for (std::size_t k = 0; k < own_parts_; ++k) in.push_back(own[k].data());
    Square logs;  // NOLINT(*-member-init)
    double* const result = logs.data();
    for (std::size_t i = 0; i < at.log_totals.size(); ++i) {
      // A light rectangle can matter only far out in a tail.
      double& total = at.log_totals[i];
      out[i].log_scale = -kInf;
      if (r.log_bound + depth_ < std::min(total - at.log_units[i], rectangles_[0].log_bound))
        continue;
      for (std::size_t k = 0; k < own_parts_; ++k) own[k].fill(at.own[k][i]);
      entries_.run(in, {&result, 1}, kArea, &inputs_);
      out[i] = integrate_patch(r, logs, total - depth_ + 10, at.log_units[i]);
      if (out[i].value > 0) total = log_add(total, out[i].log_scale + std::log(out[i].value));
    }
  }

  /// Divides a rectangle, or adds the one beyond it, for the largest of a patch's errors.
  bool divide_for(std::size_t index, const Patch& patch, std::vector<Rectangle>& added) {
    Rectangle& r = rectangles_[index];
    const auto worst =
        static_cast<int>(std::ranges::max_element(patch.errors) - patch.errors.begin());
    const int v = worst < 2 ? worst : worst / 2 - 1;
    Pieces pieces;
    if (worst < 2) {
      pieces = lobatto::subdivide(r.spans[v], patch.peaks[v].data());
    } else if (Span near = r.spans[v]; const auto beyond = near.extend(worst % 2)) {
      pieces.add(near);
      pieces.add(*beyond);
    }
    for (const Span& piece : pieces) {
      Rectangle& part = added.emplace_back(Rectangle{r.spans});
      part.spans[v] = piece;
      sample(part);
    }
    r.frozen = pieces.count == 0;
    return !r.frozen;
  }

  /// Divides the worst rectangles until the errors of some functions, weighted by `masses`, are
  /// within the budget. Returns false if they are still far from it.
  bool improve(std::span<const double> masses, double budget,
               const std::function<void(const Rectangle&, Patch*)>& integrate_all) {
    const std::size_t count = masses.size();
    const auto most = static_cast<std::size_t>(kRectanglesPerEfold * (2 - std::log(budget)) *
                                               (1 + std::min(tail_folds_, 400.0) / kFoldsPerShare));
    std::vector<std::vector<Patch>> patches;
    double error = 0;
    for (bool again = count > 0; again;) {
      for (std::size_t k = patches.size(); k < rectangles_.size(); ++k)
        integrate_all(rectangles_[k], patches.emplace_back(count).data());
      const std::vector<Blame> blames = blames_of(patches, masses);
      error = 0;
      for (const Blame& blame : blames) error += blame.error;
      if (rectangles_.size() >= most) break;

      std::vector<Rectangle> added;
      std::vector<std::size_t> gone;
      again = false;
      for (auto b = blames.begin(); b != blames.end() && error > (again ? 0.3 : 0.6) * budget &&
                                    b->error > 1e-3 * blames[0].error;
           ++b) {
        if (divide_for(b->rectangle, patches[b->rectangle][b->point], added))
          gone.push_back(b->rectangle);
        error -= b->error;
        again = true;
      }
      std::ranges::sort(gone, std::greater());
      for (const std::size_t k : gone) {
        rectangles_.erase(rectangles_.begin() + static_cast<std::ptrdiff_t>(k));
        patches.erase(patches.begin() + static_cast<std::ptrdiff_t>(k));
      }
      std::ranges::move(added, std::back_inserter(rectangles_));
    }
    std::ranges::stable_sort(rectangles_, std::greater(), &Rectangle::log_bound);
    return error < 3 * budget;
  }

  struct Blame {
    double error = 0;
    std::size_t rectangle = 0;
    std::size_t point = 0;  ///< That has the largest part in it.
  };

  /// The worst first.
  [[nodiscard]] std::vector<Blame> blames_of(const std::vector<std::vector<Patch>>& patches,
                                             std::span<const double> masses) const {
    std::vector<double> log_totals(masses.size(), -kInf);
    for (const std::vector<Patch>& row : patches) {
      for (std::size_t i = 0; i < masses.size(); ++i) {
        if (row[i].log_scale > -kInf)
          log_totals[i] = log_add(log_totals[i], row[i].log_scale + std::log(row[i].value));
      }
    }
    std::vector<Blame> blames;
    for (std::size_t k = 0; k < patches.size(); ++k) {
      Blame blame{0, k};
      double worst = 0;
      for (std::size_t i = 0; i < masses.size() && !rectangles_[k].frozen; ++i) {
        const Patch& patch = patches[k][i];
        if (patch.log_scale == -kInf) continue;
        const double error =
            masses[i] * std::min(patch.error() * fast_exp(patch.log_scale - log_totals[i]), 1.0);
        blame.error += error;
        if (error > worst) blame.point = i;
        worst = std::max(worst, error);
      }
      if (blame.error > 0) blames.push_back(blame);
    }
    std::ranges::stable_sort(blames, std::greater(), &Blame::error);
    return blames;
  }

  std::array<const Integrand*, 2> levels_;
  const Inputs& inputs_;
  Interval typical_;  ///< Of the axis.
  Tape shared_;       ///< From the variables to their parts of the log, and to the weight.
  Tape own_;          ///< The same from the axis.
  Tape entries_;      ///< From both kinds of parts to the log.
  std::size_t shared_parts_ = 0;
  std::size_t own_parts_ = 0;
  double tail_folds_ = 0;              ///< How far out it has been read.
  double depth_ = 0;                   ///< Below which a share of the weight is negligible.
  std::vector<Rectangle> rectangles_;  ///< The heaviest first.
};

}  // namespace

std::unique_ptr<SpecialRule> cubature(const Integrand& outer, const Integrand& inner,
                                      const Inputs& inputs) {
  return std::make_unique<Cubature>(outer, inner, inputs);
}

}  // namespace bspkl
