#include "inference/mesh/mesh_solver.hpp"

#include <complex>
#include <numbers>
#include <ranges>

#include "base/scratch.hpp"
#include "inference/mesh/bulk.hpp"
#include "inference/mesh/mesh_law.hpp"
#include "inference/mesh/sums.hpp"

namespace bspkl {
namespace {

using std::numbers::pi;

constexpr int kMostPasses = 14;
constexpr double kFirstNodes = 15;
/// How near to an edge the first mesh goes, as a share of the box.
constexpr double kFirstInset = 1e-11;
constexpr std::size_t kMostNodes = 4096;
/// With bends up to this, no peak can hide between nodes, and sums are good to about a tenth.
constexpr double kVisibleBend = 6;
constexpr double kAimedBend = 2.8;
/// The aliasing is the error with half of the nodes. At most these shares of it are left in a sum
/// and in an interpolated cdf. The tip of a cone converges too slowly for that.
constexpr double kPointed = 8;
constexpr double kSumShare = 0.125;
constexpr double kOwnShare = 0.5;
constexpr double kMostRefinement = 16;
constexpr double kDeepestBox = 1500;
constexpr double kLeastTolerance = 1e-10;
/// Entries of a clique, by its width, at which trees are about as quick.
constexpr std::array<double, 5> kFairEntries{0, 0, 2e5, 2e6, 8e6};
/// Past this many in all tables together, an entry costs about three times as much.
constexpr double kCachedEntries = 3e6;
/// Entries of all tables together, and steps over all cliques.
constexpr double kMostEntries = 6e7;
constexpr double kMostSteps = 2e9;

/// How a mesh should be made, as learnt from the passes so far.
struct Layout {
  Interval range;
  Spacing spacing;
  double fineness = 1;  ///< Beyond what the bends ask for.
};

/// The masses' content just below the highest frequency, where no phase can hide it.
double ripple(const std::vector<double>& masses) {
  static const std::complex<double> turn = std::polar(1.0, 0.96 * pi);
  std::complex<double> total = 0;
  for (double mass : masses) {  // Written out, since the library's product checks for NaN.
    total = {mass + total.real() * turn.real() - total.imag() * turn.imag(),
             total.real() * turn.imag() + total.imag() * turn.real()};
  }
  return std::abs(total);
}

class MeshSolver {
 public:
  MeshSolver(const SmoothModel& model, double tolerance, Effort effort, Workers& workers)
      : model_(model),
        count_(model.variables.size()),
        tolerance_(tolerance),
        effort_(effort),
        workers_(workers),
        share_(0.7 * tolerance / (kOwnShare + kSumShare * static_cast<double>(count_))),
        tail_(2e-4 * tolerance / static_cast<double>(count_)),
        // On a Gaussian, half of the nodes leave an error of 2 exp(-(pi sigma / gap)^2 / 2).
        bend_(1.1 * pi * pi / (2 * std::log(2 / std::min(share_, 1e-3)))),
        grading_(0.28 * std::sqrt(bend_)),
        depth_(margin() + 8 + static_cast<double>(model.terms.size())) {}

  /// Without `out`, it stops as soon as it has laid fine meshes.
  bool run(Solution* out) {
    if (!start()) return false;
    for (const SmoothModel::Factor& factor : model_.factors)
      tables_.emplace_back(factor, model_.variables);
    for (int pass = 0; pass < kMostPasses; ++pass) {
      if (!lay_meshes()) return false;
      if (settling_ && out == nullptr) return true;
      if (!sample()) return false;
      if (sharpen()) continue;
      workers_.for_each(tables_.size(), [&](std::size_t i) {
        if (!tables_[i].factor->gauge) tables_[i].exponentiate();
      });
      sums_ = sum_tables(model_, meshes_, tables_, settling_ && !model_.targets.empty(), workers_);
      if (sums_.log_total == -kInf) return false;
      const double missing = bulk_.log_outside + margin() - sums_.log_total;
      if (missing > 0) {
        if (!deepen(depth_ + missing + 3)) return false;
        if (!settling_ && widened_) continue;
      }
      if (settling_ && finish(*out)) return true;
      adapt();
    }
    return false;
  }

 private:
  /// How far below the total the mass outside the box must be. It allows for its distance.
  [[nodiscard]] double margin() const { return 12 - std::log(tolerance_); }

  bool start() {
    while ((bulk_ = bulk_of(model_, depth_)).box.empty()) {
      depth_ *= 3;
      if (depth_ > kDeepestBox) return false;
    }
    layouts_.resize(count_);
    for (std::size_t v = 0; v < count_; ++v) {
      const Interval box = bulk_.box[v];
      layouts_[v].spacing = {{box.lo}, {box.width() / kFirstNodes}};
      layouts_[v].range = inset(v, box, kFirstInset * box.width());
    }
    return bulk_.log_outside < kInf;
  }

  /// Starts again from a box that reaches deeper, unless it is the same.
  bool deepen(double depth) {
    if (depth > kDeepestBox) return false;
    const Bulk old = std::exchange(bulk_, bulk_of(model_, depth_ = depth));
    widened_ = bulk_.box != old.box;
    for (std::size_t v = 0; v < count_ && widened_; ++v)
      layouts_[v].range = inset(v, bulk_.box[v], kFirstInset * bulk_.box[v].width());
    settling_ = settling_ && !widened_;
    return bulk_.log_outside < kInf;
  }

  /// Keeps a range at least `distance` from the edges of the support, as far as doubles allow.
  [[nodiscard]] Interval inset(std::size_t v, Interval range, double distance) const {
    const Interval support = model_.supports[v];
    const auto room = [&](double edge) {
      return std::isinf(edge) ? 0 : std::max({distance, 2048 * kEpsilon * std::abs(edge), 1e-200});
    };
    return intersect(range, {support.lo + room(support.lo), support.hi - room(support.hi)});
  }

  [[nodiscard]] double size(std::span<const int> axes) const {
    double product = 1;
    for (int axis : axes) product *= static_cast<double>(meshes_[axis].size());
    return product;
  }

  /// Returns false if they would cost too much.
  bool lay_meshes() {
    meshes_.clear();
    for (std::size_t v = 0; v < count_; ++v) {
      const Layout& layout = layouts_[v];
      meshes_.emplace_back(layout.range, model_.supports[v], layout.spacing,
                           settling_ ? grading_ / layout.fineness : 0.35, kMostNodes);
      if (meshes_[v].size() == 0) return false;
    }
    double entries = 0;
    for (const SmoothModel::Factor& factor : model_.factors) entries += size(factor.axes);
    double steps = 0;
    double fair = 0;
    for (std::size_t v = 0; v < count_; ++v) {
      entries += 3 * size(model_.separators[v]);
      steps += static_cast<double>(meshes_[v].size()) * size(model_.separators[v]);
      fair += kFairEntries[model_.separators[v].size() + 1];
    }
    // A rough pass is followed by one with at least twice the entries.
    const double cost = entries > kCachedEntries ? 3 * steps : steps;
    spent_ += cost;
    if (effort_ == Effort::kFirstTry && (cost * (settling_ ? 1 : 2) > fair || spent_ > 2 * fair))
      return false;
    return entries < kMostEntries && steps < kMostSteps;
  }

  /// Fills the tables, and adds up their bends by variable. Returns false if one is undefined.
  bool sample() {
    // Fresh pages would cost more than filling them does, so all tables share one kept buffer.
    const auto entries = [&](const Table& t) {
      return static_cast<std::size_t>(size(t.factor->axes));
    };
    std::size_t total_entries = 0;
    for (const Table& table : tables_) total_entries += entries(table);
    double* next = memory_.emplace(total_entries).data();
    for (Table& table : tables_) {
      table.values = {next, entries(table)};
      next += table.values.size();
    }
    workers_.for_each(tables_.size(),
                      [&](std::size_t i) { tables_[i].sample(meshes_, depth_, workers_); });
    bends_.resize(count_);
    for (std::size_t v = 0; v < count_; ++v) bends_[v].assign(meshes_[v].size(), 0);
    for (const Table& table : tables_) {  // Gauges come last.
      if (std::isnan(table.top)) return false;
      for (std::size_t a = 0; a < table.bends.size(); ++a) {
        std::vector<double>& total = bends_[table.factor->axes[a]];
        for (std::size_t i = 0; i < total.size(); ++i) {
          total[i] = table.factor->gauge ? std::max(total[i], table.bends[a][i])
                                         : total[i] + table.bends[a][i];
        }
      }
    }
    return true;
  }

  /// Refines the meshes if a peak could hide in one. Returns whether it could.
  bool sharpen() {
    const auto bent = [](const std::vector<double>& bends) { return std::ranges::max(bends); };
    if (std::ranges::max(bends_ | std::views::transform(bent)) <= kVisibleBend) {
      sharpenings_ = 0;
      return false;
    }
    for (std::size_t v = 0; v < count_; ++v) {
      if (bent(bends_[v]) > 0.7 * kVisibleBend) respace(v, settling_ ? bend_ : kAimedBend);
    }
    ++sharpenings_;
    return true;
  }

  /// Sets the gaps that would give the bend `aim`, where those are narrower.
  void respace(std::size_t v, double aim) {
    const Mesh& mesh = meshes_[v];
    const std::vector<double>& bends = bends_[v];
    Layout& layout = layouts_[v];
    const double widest = layout.range.width() / (settling_ ? 24 : kFirstNodes);
    // Beside an edge, the gaps were set by the grading and say nothing of what is needed.
    const auto room = [&](double x) {
      return std::min(x - model_.supports[v].lo, model_.supports[v].hi - x);
    };
    // Gaps that follow a ripple add bends of their own, so repeated tries look further around.
    const std::size_t reach = sharpenings_ < 2 ? 1 : 4 * (sharpenings_ - 1);
    layout.spacing = {mesh.x, mesh.width};
    for (std::size_t i = 0; i < mesh.size(); ++i) {
      const double bend = *std::max_element(bends.data() + (i - std::min(i, reach)),
                                            bends.data() + std::min(i + reach + 1, mesh.size()));
      const double most = room(mesh.x[i]) < 8 * mesh.width[i] ? 1e100 : 1;
      double& gap = layout.spacing.gap[i];
      gap *= std::clamp(std::sqrt(aim / bend), 1 / kMostRefinement, most);
      gap = std::min(gap, widest) / layout.fineness;
    }
  }

  [[nodiscard]] MeshMarginal marginal(std::size_t v, bool exponential) const {
    return {meshes_[v], sums_.masses[v], model_.supports[v], exponential};
  }

  /// The mass beyond one end of a mesh, if it goes on falling as it does there.
  [[nodiscard]] double beyond(std::size_t v, int side) const {
    const std::vector<double>& masses = sums_.masses[v];
    const double last = side == 0 ? masses.front() : masses.back();
    const double next = side == 0 ? masses[1] : masses[masses.size() - 2];
    return last == 0 ? 0 : last / std::clamp(next / last - 1, 0.01, 1.0);
  }

  /// Cuts a range down to where the mass is, or widens it where that reaches an end.
  void trim(std::size_t v, const std::vector<double>& importance, bool may_shrink) {
    const Mesh& mesh = meshes_[v];
    const std::vector<double>& masses = sums_.masses[v];
    const Interval old = layouts_[v].range;
    std::array<double, 2> ends{old.lo, old.hi};
    for (const int side : {0, 1}) {
      const auto node = [&](std::size_t k) { return side == 0 ? k : mesh.size() - 1 - k; };
      double outside = beyond(v, side) * importance[node(0)];
      const double edge = side == 0 ? model_.supports[v].lo : model_.supports[v].hi;
      const double distance = mesh.x[node(0)] - edge;
      if (outside > tail_ && std::abs(distance) < 8 * mesh.width[node(0)]) {
        // A power of the distance from the edge, of which the last two nodes give the exponent.
        const double power = std::log(masses[node(1)] / masses[node(0)]) /
                             std::log((mesh.x[node(1)] - edge) / distance);
        ends[side] = edge + distance * std::pow(0.3 * tail_ / outside,
                                                1 / std::clamp(power - 0.15, 0.3, 1.0));
      } else if (outside > tail_) {
        ends[side] = bulk_.box[v].clamp(ends[side] + (side - 0.5) * old.width());
      } else if (may_shrink) {
        std::size_t k = 0;
        while (k + 2 < mesh.size() && (outside += masses[node(k)] * importance[node(k)]) < tail_)
          ++k;
        if (k == 0) continue;
        // The chord of a log that bends down puts the end too near, which a lower level makes up
        // for.
        const double inner = masses[node(k)] * importance[node(k)];
        const double outer = std::max(masses[node(k - 1)] * importance[node(k - 1)], 1e-6 * inner);
        const double way =
            inner > outer ? std::log(inner / (0.3 * tail_)) / std::log(inner / outer) : 1;
        ends[side] = std::lerp(mesh.x[node(k)], mesh.x[node(k - 1)], std::clamp(way, 0.0, 1.0));
      }
    }
    layouts_[v].range = inset(v, {ends[0], ends[1]}, 0);
  }

  /// Lays out the next pass from the sums of this one.
  void adapt() {
    std::vector<std::vector<double>> importance(count_);
    for (const SmoothModel::Target& target : model_.targets)
      importance[target.variable] = marginal(target.variable, target.exponential).importance();
    bool covered = true;
    for (std::size_t v = 0; v < count_; ++v)
      covered = covered && sums_.masses[v].front() + sums_.masses[v].back() < 0.1;
    const bool again = std::exchange(settling_, covered);
    for (std::size_t v = 0; v < count_; ++v) {
      importance[v].resize(meshes_[v].size(), 1);
      trim(v, importance[v], covered && !again);
      // Near a pole, the log of the error goes with the number of nodes.
      if (const double error = aliasing(v); again && error > share_) {
        layouts_[v].fineness *=
            std::clamp(1.05 * std::log(0.5 * share_) / std::log(std::min(error, 0.3)), 1.1, 2.0);
      }
      respace(v, covered ? bend_ : kAimedBend);
    }
  }

  [[nodiscard]] double aliasing(std::size_t v) const {
    return (model_.pointed ? kPointed : 1) * std::max(sums_.aliasing[v], ripple(sums_.masses[v]));
  }

  /// The share of a target's second moment that losing this much mass could cost.
  [[nodiscard]] double cost_of_losing(double lost, const SmoothModel::Target& target) const {
    const std::vector<double>& masses = sums_.masses[target.variable];
    const std::vector<double> importance =
        marginal(target.variable, target.exponential).importance();
    double cost = 0;
    for (const int side : {0, 1}) {
      const auto node = [&](std::size_t k) { return side == 0 ? k : masses.size() - 1 - k; };
      cost += beyond(target.variable, side) * importance[node(0)];
      std::size_t k = 0;
      // Under a tail that falls as a power, less mass from further out costs more.
      for (double outside = 0; k + 1 < masses.size() && (outside += masses[node(k)]) < lost; ++k)
        cost += masses[node(k)] * importance[node(k)];
      cost += lost * importance[node(k > 0 ? k - 1 : 0)];
    }
    return cost;
  }

  bool finish(Solution& out) {
    double worst = 0;
    double lost = std::exp(bulk_.log_outside - sums_.log_total);
    double sums = 8 * kEpsilon * (8 + std::abs(sums_.log_total));
    for (const Table& table : tables_)
      sums += table.factor->gauge ? 0 : 8 * kEpsilon * (8 + std::abs(table.top));
    for (std::size_t v = 0; v < count_; ++v) {
      lost += 2 * (beyond(v, 0) + beyond(v, 1));
      sums += kSumShare * aliasing(v);
      worst = std::max(worst, aliasing(v));
      for (std::size_t i = 0; i < meshes_[v].size(); ++i)  // The nodes themselves are rounded.
        sums += 4 * kEpsilon * sums_.masses[v][i] * std::abs(meshes_[v].x[i]) / meshes_[v].width[i];
    }
    sums += kOwnShare * worst;
    double tails = lost;
    for (const SmoothModel::Target& target : model_.targets)
      tails = std::max(tails, cost_of_losing(lost, target));
    if (tails > 0.2 * tolerance_ && lost < 8 * tail_ * static_cast<double>(count_)) tail_ *= 0.01;
    if (!(sums + tails <= tolerance_)) return false;

    Solution found{sums_.log_total, std::vector<std::shared_ptr<const Law>>(model_.targets.size())};
    std::vector<double> errors(model_.targets.size() + 1, sums + tails);
    workers_.for_each(model_.targets.size(), [&](std::size_t i) {
      const auto [v, exponential] = model_.targets[i];
      found.laws[i] = marginal(v, exponential).law(aliasing(v), 0.1 * tolerance_, errors[i]);
    });
    found.error = std::ranges::max(errors);
    found.sweeps = 1;
    if (!std::ranges::all_of(errors, [&](double e) { return e <= tolerance_; })) {
      share_ *= 0.3;
      return false;
    }
    out = std::move(found);
    return true;
  }

  const SmoothModel& model_;
  std::size_t count_;
  double tolerance_;
  Effort effort_;
  Workers& workers_;
  double share_;  ///< Of the error, for each variable's aliasing.
  double tail_;   ///< The mass that may lie beyond each end of a mesh.
  double bend_;
  double grading_;
  double depth_;
  bool settling_ = false;  ///< Whether the meshes are meant to be the last.
  bool widened_ = false;
  std::size_t sharpenings_ = 0;  ///< In a row.
  double spent_ = 0;             ///< The cost of all passes.
  Bulk bulk_;
  std::vector<Layout> layouts_;
  std::vector<Mesh> meshes_;
  std::vector<Table> tables_;
  std::optional<Scratch<double>> memory_;
  std::vector<std::vector<double>> bends_;
  Sums sums_;
};

/// One model for the marginals; or one with the event and one without.
std::vector<SmoothModel> models_of(Graph& graph, const Joint& joint, const Request& request) {
  std::vector<SmoothModel> models;
  const auto add = [&](const Factors& factors, const Exs& values) {
    auto model = smooth_model(graph, factors, values, request.gaussian_blocks);
    if (model) models.push_back(std::move(*model));
    return model.has_value();
  };
  if (!request.events) {
    add(joint.factors, joint.values);
    return models;
  }
  if (joint.values.size() != 1) return {};
  Factors with = joint.factors;
  add_terms(with, indicator(joint.values[0]));
  if (!add(with, {})) return {};
  const bool evidence = !without_barren(joint.factors, {}).empty();
  return !evidence || add(joint.factors, {}) ? std::move(models) : std::vector<SmoothModel>();
}

}  // namespace

Exs widest_mesh_clique(Graph& graph, const Joint& joint, const Request& request, double tolerance,
                       Effort effort, Workers& workers) {
  const std::vector<SmoothModel> models = models_of(graph, joint, request);
  if (models.empty() || !MeshSolver(models[0], tolerance, effort, workers).run(nullptr)) return {};
  const SmoothModel& model = models[0];
  const auto widest = std::ranges::max_element(model.separators, {}, &std::vector<int>::size);
  Exs clique{model.variables[widest - model.separators.begin()]};
  for (int axis : *widest) clique.push_back(model.variables[axis]);
  return clique;
}

bool solve_on_meshes(Graph& graph, const Joint& joint, const Request& request, double tolerance,
                     Effort effort, Workers& workers, Solution& out) {
  if (tolerance < kLeastTolerance) return false;
  const std::vector<SmoothModel> models = models_of(graph, joint, request);
  std::array<Solution, 2> found{Solution{}, Solution{.log_evidence = 0, .error = 0}};
  for (std::size_t i = 0; i < models.size(); ++i) {
    const double share = std::min(tolerance, 0.02) * (request.events ? 0.45 : 1);
    if (!MeshSolver(models[i], share, effort, workers).run(&found[i])) return false;
  }
  if (models.empty()) return false;
  out = std::move(found[0]);
  if (request.events) {
    out.log_probabilities = {std::min(out.log_evidence - found[1].log_evidence, 0.0)};
    out.log_evidence = found[1].log_evidence;
    out.error = std::expm1(out.error + found[1].error);
  }
  return true;
}

}  // namespace bspkl
