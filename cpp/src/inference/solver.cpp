#include "inference/solver.hpp"

#include <atomic>
#include <deque>
#include <map>

#include "inference/convolution.hpp"
#include "inference/cubature.hpp"
#include "inference/message.hpp"
#include "inference/root.hpp"
#include "plan/extents.hpp"

namespace bspkl {
namespace {

constexpr int kMostSweeps = 60;
constexpr double kUsualReach = 17;
constexpr double kClose = 0.1;
/// Of the tolerance. Trees look no further for lost mass than it needs, so they can vouch for no
/// more.
constexpr double kLeastClaim = 0.3;
constexpr double kClaimMargin = 3;
constexpr int kMostFruitlessSweeps = 8;
/// Each tightens the budget, which must fall far if a little lost mass could move a moment.
constexpr int kMostIdleSweeps = 9;
/// What a little mass does to the standard deviation from five or six of them away.
constexpr double kTailCost = 16;
constexpr double kSuspectSpreads = 100;
/// Of a point that tests a heavy tail, as a multiple of the tolerance.
constexpr double kProbeMass = 10;
/// The most that the log may be off there.
constexpr double kTailMiss = 0.3;
/// Steps with more work than this share their rows among the threads, and not the level's steps.
constexpr double kHeavyStep = 3e7;

/// Lost mass may lie as far out as that much of the tail begins, where it moves the moments most,
/// or at the `distance` of some feature.
double cost_of_losing(double mass, const Law& law, double distance) {
  if (!(mass > 1e-12 && mass < 0.5)) return 0;
  const double variance = law.variance();
  if (!(variance > 0 && variance < kInf)) return 0;
  const double far = std::max(
      {law.quantile(mass, true) - law.mean(), law.mean() - law.quantile(mass, false), distance});
  return mass * far * far / variance;
}

/// The mass by which the parts of a distribution fall short of the total, which other steps
/// computed, and the error that it may make in the moments.
struct Loss {
  double mass = 0;
  double cost = 0;
  bool unexplained = false;  ///< By any estimate, so that it is a whole peak.
};

/// `wide` says that a tree of two axes is behind `own`. No constant is larger than `extent`.
Loss loss_of(const RootResult& own, const RootResult& total, bool wide, double extent) {
  const double shortfall = total.log_mass - own.log_mass;
  // Fits seldom lose as much as a tenth of their estimate, so more than that may be a far peak.
  const double usual = total.error + 0.1 * own.error;
  // A ridge can fade from a tree of two axes, and no estimate would know of it.
  Loss loss{shortfall - (wide ? 0.1 * total.error : usual)};
  loss.unexplained = loss.mass > 10 * (own.error + total.error);
  if (!own.law) return loss;
  const double distance = loss.unexplained ? extent
                          : shortfall > usual
                              ? std::min(extent, kSuspectSpreads * std::sqrt(own.law->variance()))
                              : 0;
  loss.cost = cost_of_losing(loss.mass, *own.law, distance);
  return loss;
}

class Solver final : public Inputs {
 public:
  Solver(Problem& problem, const Plan& plan, bool events, double tolerance, Workers& workers)
      : plan_(plan),
        events_(events),
        tolerance_(tolerance),
        workers_(workers),
        nodes_(plan.steps.size()) {
    Guide guide(problem);
    const std::vector<int> order = plan.needed();
    const double largest = largest_number(plan.steps, order);
    int longest = 1;
    for (int id : order) {
      workers.poll();
      nodes_[id].integrand = &integrands_.emplace_back(plan.steps[id], plan.steps, guide, largest);
      const Step& step = plan.steps[id];
      nodes_[id].wide = step.has_wide_tree() || std::ranges::any_of(step.inputs, [&](int input) {
                          return nodes_[input].wide;
                        });
      for (int input : step.inputs) {
        integrands_.back().mixes_powers |= nodes_[input].integrand->mixes_powers;
        integrands_.back().has_power_tail |= nodes_[input].integrand->has_power_tail;
      }
      longest = std::max(longest, plan.steps[id].count);
      closed_form_ = closed_form_ && plan.steps[id].exact;
      has_trees_ = has_trees_ || plan.steps[id].tree_axes() > 0;
    }
    extent_ = largest_constant(plan.steps, order);
    for (Integrand& integrand : integrands_) integrand.extent = extent_;
    // A constant that is far for one variable is as far, in widths, for those that it is tied to.
    if (std::ranges::any_of(integrands_,
                            [](const Integrand& i) { return i.farthest_reach() > kUsualReach; })) {
      const double ample = ample_reach(plan.steps, order, guide);
      for (Integrand& integrand : integrands_) integrand.ample_reach = ample;
    }
    budget_ = (events ? 0.15 : 0.3) * tolerance / longest;

    std::map<int, int> totals;
    const auto root_of_total = [&](int step) {
      const auto [entry, added] = totals.try_emplace(step, static_cast<int>(roots_.size()));
      if (added) add_root({&whole_parts_.emplace_back(Part{step}), 1}, false);
      return entry->second;
    };
    root_of_total(plan.evidence);
    for (const Target& target : plan.targets) {
      if (target.closed_form) {
        targets_.push_back({-1, -1});
        continue;
      }
      const int total = root_of_total(target.total);
      targets_.push_back({static_cast<int>(roots_.size()), total});
      add_root(target.parts, !events);
    }
    for (int id : order) {
      for (int input : plan.steps[id].inputs) nodes_[input].read = true;
    }
    for (int id : order) {
      if (nodes_[id].read) add_message(id);
    }
    for (const Integrand& integrand : integrands_) {
      for (const Integrand::Read& read : integrand.reads) {
        if (read.hint.size() > 0) nodes_[read.message].message->set_hint(read.hint);
      }
    }
  }

  void send(const Scouts& scouts) {
    for (const auto& [id, cloud] : scouts) nodes_[id].message->set_scouts(cloud);
  }

  void run(Solution& best, std::size_t allowance) {
    allowance_ = allowance;
    double last_error = kInf;
    double least_error = best.error;
    bool tails_tested = true;
    for (int sweep = 1, fruitless = 0, idle = 0;
         sweep <= kMostSweeps && fruitless < kMostFruitlessSweeps && idle < kMostIdleSweeps;
         ++sweep) {
      const bool changed = upward(last_error < kClose);
      if (std::ranges::any_of(nodes_,
                              [](const Node& n) { return n.message && n.message->stuck(); }))
        return;
      if (renew_cliffs()) continue;
      // Every message met its budget, or can do no better.
      if (!changed && sweep > 1 && tails_tested) {
        tighten();
        ++idle;
        continue;
      }
      integrate_roots();
      downward();
      Solution now = solution(best);
      fruitless = now.error < 0.7 * least_error || now.error > 0.3 ? 0 : fruitless + 1;
      least_error = std::min(least_error, now.error);
      now.sweeps = sweep;
      last_error = now.error;
      if (last_error < kClose) {
        workers_.stop_after(kInf);
        allowance_ = kNoLimit;
      }
      const bool same = confirms_divergence(now);
      tails_tested = same || !has_doubtful_tails(false);
      if (has_doubtful_tails(same)) now.error = kInf;
      // The least of many estimates may be a lucky one, which a later sweep can show.
      if (const double gap = std::abs(now.log_evidence - best.log_evidence);
          gap > now.error + best.error)
        best.error = gap + now.error;
      if (!(now.error > best.error) || (best.error > 0.3 && best.method != Method::kSampling))
        best = std::move(now);
      if (best.error <= tolerance_ || results_[0].log_mass == -kInf) return;
    }
  }

  void read(int message, lanes::Inputs args, std::size_t n, double* log_value,
            double* noise) const override {
    nodes_[message].message->read(args, n, log_value, noise);
  }
  void landmarks(int message, int axis, const double* args,
                 std::vector<Landmark>& out) const override {
    nodes_[message].message->landmarks(axis, args, out);
  }
  void poll() const override { workers_.poll(); }
  void charge(std::size_t operations) const override {
    if (allowance_ != kNoLimit && spent_.fetch_add(operations) + operations > allowance_)
      throw OutOfTime();
  }

 private:
  struct Node {
    Integrand* integrand = nullptr;
    std::unique_ptr<Message> message;
    std::vector<Cloud*> incoming;
    std::vector<Cloud>* outgoing = nullptr;
    int level = 0;
    bool read = false;
    bool wide = false;  ///< Whether it, or anything below it, is a tree of two axes.
    bool changed = false;
    double error = 0;  ///< With that of everything below it.
    bool complete = true;
  };

  struct Root {
    std::vector<RootPart> parts;
    std::vector<std::vector<Cloud>*> clouds;
    bool distribution;
    bool wide = false;
  };

  /// One cloud for each read of a step, known to the messages that they go to.
  std::vector<Cloud>* connect(const Integrand& integrand) {
    std::vector<Cloud>& clouds = clouds_.emplace_back(integrand.reads.size());
    for (std::size_t r = 0; r < clouds.size(); ++r) {
      clouds[r].axes = plan_.steps[integrand.reads[r].message].axes.size();
      clouds[r].reader = static_cast<int>(clouds_.size());
      nodes_[integrand.reads[r].message].incoming.push_back(&clouds[r]);
    }
    return &clouds;
  }

  void add_root(std::span<const Part> parts, bool distribution) {
    Root& root = roots_.emplace_back(Root{{}, {}, distribution});
    for (const Part& part : parts) {
      root.parts.emplace_back(part, *nodes_[part.step].integrand);
      root.wide = root.wide || nodes_[part.step].wide;
      root.clouds.push_back(connect(*nodes_[part.step].integrand));
    }
  }

  [[nodiscard]] std::unique_ptr<SpecialRule> rule_for(const Integrand& integrand) const {
    const Step& step = integrand.step;
    if (!step.addends.empty())
      return std::make_unique<Convolution>(step, integrand.extent, budget_, *this);
    if (step.inputs.empty() || !plan_.steps[step.inputs[0]].weight) return nullptr;
    return cubature(integrand, *nodes_[step.inputs[0]].integrand, *this);
  }

  void add_message(int id) {
    Node& node = nodes_[id];
    node.message = std::make_unique<Message>(*node.integrand, *this, workers_, budget_,
                                             rule_for(*node.integrand));
    node.outgoing = connect(*node.integrand);
    for (int input : plan_.steps[id].inputs)
      node.level = std::max(node.level, nodes_[input].level + 1);
    levels_.resize(std::max<std::size_t>(levels_.size(), node.level + 1));
    levels_[node.level].push_back(id);
  }

  template <class Task>
  void for_level(const std::vector<int>& level, Task task) {
    const auto heavy = [&](int id) {
      return plan_.steps[id].point_work * std::pow(50, plan_.steps[id].tree_axes()) > kHeavyStep;
    };
    if (level.size() < 8 && std::ranges::any_of(level, heavy)) {
      std::ranges::for_each(level, task);
    } else {
      workers_.for_each(level.size(), [&](std::size_t i) { task(level[i]); });
    }
  }

  bool upward(bool close) {
    for (const std::vector<int>& level : levels_) {
      for_level(level, [&](int id) {
        const bool inputs_changed = std::ranges::any_of(
            plan_.steps[id].inputs, [&](int input) { return nodes_[input].changed; });
        nodes_[id].changed = nodes_[id].message->update(inputs_changed, close);
      });
    }
    return std::ranges::any_of(nodes_, &Node::changed);
  }

  /// Returns whether some message must be made again, with a search for the peaks that it missed.
  bool renew_cliffs() {
    bool any = false;
    for (Node& node : nodes_) {
      if (!node.message || node.integrand->unsearched_kernels.empty() || !node.message->has_cliff())
        continue;
      node.message->forget();
      node.integrand->search_for_needles();
      any = true;
    }
    return any;
  }

  void tighten() {
    budget_ *= 0.2;
    for (Node& node : nodes_) {
      if (node.message) node.message->set_budget(budget_);
    }
  }

  void integrate_roots() {
    results_.resize(roots_.size());
    workers_.for_each(roots_.size(), [&](std::size_t i) {
      // A root is one integral, so it can afford far more than its share.
      results_[i] = integrate_root(roots_[i].parts, *this, std::min(0.01 * tolerance_, budget_),
                                   1e-4 * budget_, roots_[i].distribution ? probe_mass() : 0,
                                   roots_[i].clouds);
    });
  }

  void downward() {
    for (auto level = levels_.rbegin(); level != levels_.rend(); ++level) {
      for_level(*level, [&](int id) {
        if (!plan_.steps[id].exact)
          nodes_[id].message->absorb(nodes_[id].incoming, *nodes_[id].outgoing);
        for (Cloud* cloud : nodes_[id].incoming) cloud->clear();
      });
    }
    for (const std::vector<int>& level : levels_) {
      for (int id : level) {
        Node& node = nodes_[id];
        node.error = node.message->error();
        node.complete = node.message->complete();
        add_inputs(plan_.steps[id], node.error, node.complete);
      }
    }
    for (std::size_t i = 0; i < roots_.size(); ++i) {
      for (const RootPart& part : roots_[i].parts)
        add_inputs(part.integrand.step, results_[i].error, results_[i].complete);
      results_[i].error +=
          8 * kEpsilon * (results_[i].log_mass > -kInf ? 8 + std::abs(results_[i].log_mass) : 0);
      if (results_[i].log_mass == -kInf && !results_[i].complete) results_[i].error = kInf;
    }
  }

  void add_inputs(const Step& step, double& error, bool& complete) const {
    for (int input : step.inputs) {
      error += nodes_[input].error;
      complete = complete && nodes_[input].complete;
    }
  }

  /// Returns whether the last sweep saw each infinite moment too.
  bool confirms_divergence(const Solution& now) {
    bool seen = true;
    moments_.resize(now.laws.size(), 2);
    for (std::size_t i = 0; i < now.laws.size(); ++i) {
      const auto& law = now.laws[i];
      const int finite = !law || law->variance() < kInf ? 2 : std::isfinite(law->mean()) ? 1 : 0;
      seen = std::exchange(moments_[i], finite) <= finite && seen;
    }
    return seen;
  }

  /// Far tails decide which moments exist, but count for little in the error. So their samples must
  /// be sound, and the error too small to hide a large miss at a probe, unless two sweeps agree.
  [[nodiscard]] bool has_doubtful_tails(bool confirmed) const {
    const double most = std::max(kTailMiss * probe_mass(), confirmed ? 0.01 : 0);
    return std::ranges::any_of(results_, [&](const RootResult& root) {
      return root.tail_noise >= 0 && !(root.tail_noise < kTailMiss && root.error < most);
    });
  }

  [[nodiscard]] double probe_mass() const { return std::min(kProbeMass * tolerance_, 0.1); }

  /// Raises the error of `best` if this sweep shows that it had lost mass.
  [[nodiscard]] Solution solution(Solution& best) const {
    Solution out{results_[0].log_mass,
                 {},
                 {},
                 events_ ? 0 : results_[0].error,
                 closed_form_ ? Method::kClosedForm : Method::kTrees};
    if (out.log_evidence == -kInf) out.error = results_[0].error;
    // Marginals come by different routes, and one may see a mode that the total has missed too.
    std::vector<double> largest(results_.size(), -kInf);
    for (const auto& [own, total] : targets_) {
      if (own >= 0) largest[total] = std::max(largest[total], results_[own].log_mass);
    }
    for (std::size_t i = 0; i < targets_.size() && out.log_evidence > -kInf; ++i) {
      if (const auto& closed = plan_.targets[i].closed_form) {
        out.laws.push_back(closed_form_law(*closed));
        continue;
      }
      const RootResult& own = results_[targets_[i].first];
      const RootResult& total = results_[targets_[i].second];
      const double log_ratio = own.log_mass - total.log_mass;
      out.laws.push_back(own.law);
      out.log_probabilities.push_back(std::min(log_ratio, 0.0));
      const Loss loss = loss_of(own, total, roots_[targets_[i].first].wide, extent_);
      if (const std::size_t k = out.log_probabilities.size() - 1;
          loss.unexplained && k < best.log_probabilities.size() &&
          best.log_probabilities[k] < -0.5 * loss.mass)
        best.error = std::max(best.error, claim(loss.cost));
      const double tail_cost = own.law && own.law->variance() < kInf ? kTailCost : 2;
      const double error =
          events_ ? std::expm1(own.error + total.error) + std::max(log_ratio, 0.0)
                  : std::max({own.error, 2 * (std::abs(log_ratio) - total.error), loss.cost,
                              tail_cost * (largest[targets_[i].second] - own.log_mass)});
      out.error = std::isnan(error) || std::isnan(log_ratio) ? kInf : std::max(out.error, error);
    }
    out.error = claim(out.error);
    return out;
  }

  [[nodiscard]] double claim(double estimate) const {
    if (!(estimate < 0.5)) return kInf;  // The estimate is of first order.
    // What holds a run back is seen by few particles, and the least of several sweeps is kept.
    if (estimate > tolerance_) return 4 * estimate;
    // An estimate gives the size of the error, so it takes as much margin as the tolerance leaves.
    const double wary = kClaimMargin * estimate + (has_trees_ ? kLeastClaim * tolerance_ : 0);
    return closed_form_ ? estimate : std::max(estimate, std::min(wary, 0.9 * tolerance_));
  }

  const Plan& plan_;
  bool events_;
  double tolerance_;
  double budget_ = 0;
  double extent_ = 0;
  std::size_t allowance_ = kNoLimit;
  mutable std::atomic<std::size_t> spent_ = 0;
  bool closed_form_ = true;
  bool has_trees_ = false;
  Workers& workers_;
  std::deque<Integrand> integrands_;
  std::deque<Part> whole_parts_;
  std::deque<std::vector<Cloud>> clouds_;
  std::vector<Node> nodes_;
  std::vector<std::vector<int>> levels_;
  std::vector<Root> roots_;
  std::vector<RootResult> results_;
  std::vector<int> moments_;  ///< How many of each marginal's two were finite in the last sweep.
  std::vector<std::pair<int, int>> targets_;  ///< The root of each, and that of its total.
};

}  // namespace

void solve(Problem& problem, const Plan& plan, bool events, double tolerance, Workers& workers,
           Solution& best, const Scouts& scouts, std::size_t allowance,
           const std::function<void(const Inputs&)>& then) {
  Solver solver(problem, plan, events, tolerance, workers);
  solver.send(scouts);
  solver.run(best, allowance);
  if (then) then(solver);
}

}  // namespace bspkl
