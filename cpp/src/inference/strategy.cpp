#include "inference/strategy.hpp"

#include "bspkl/error.hpp"
#include "inference/mesh/mesh_solver.hpp"
#include "inference/sampling/collapse.hpp"
#include "inference/sampling/scouting.hpp"
#include "plan/explain.hpp"

namespace bspkl {
namespace {

/// Sampling will not improve on trees that stalled below this error.
constexpr double kBeyondSampling = 1e-4;
/// The share of the time left in which trees must come close.
constexpr double kPatience = 0.35;
/// Where sampling should be quick, trees first get this many operations: about a second.
constexpr std::size_t kFirstAllowance = 2'000'000'000;
constexpr double kEasySampling = 5e-4;

}  // namespace

Strategy::Strategy(Problem& problem, const Joint& joint, bool events, const Options& options,
                   Workers& workers)
    : problem_(problem),
      joint_(joint),
      request_{events, options.gaussian_blocks, [&workers] { workers.poll(); }, kMostWork},
      workers_(workers) {}

Plan Strategy::plan(bool special_rules) const {
  Request request = request_;
  request.special_rules = special_rules;
  return make_plan(problem_, joint_, request);
}

void Strategy::sweep(const Plan& plan, double tolerance, Solution& best, std::size_t allowance) {
  const Scouts scouts = scouts_for(problem_, joint_, plan, request_.events, tolerance, workers_);
  bspkl::solve(problem_, plan, request_.events, tolerance, workers_, best, scouts, allowance);
}

bool Strategy::try_trees(const Plan& plan, double tolerance, double patience, Solution& best,
                         std::size_t allowance) {
  if (!(plan.work < kEasyWork)) return false;
  bool ended = true;
  workers_.stop_after(std::min(patience, kPatience * workers_.seconds_left()));
  try {
    sweep(plan, tolerance, best, allowance);
  } catch (const OutOfTime&) {
    if (workers_.seconds_left() <= 0) throw;
    ended = false;
  }
  workers_.stop_after(kInf);
  return ended;
}

void Strategy::try_sampling(double tolerance, GiveUp give_up, Solution& best) {
  try {
    const Joint joint = request_.gaussian_blocks ? with_blocks_collapsed(problem_, joint_) : joint_;
    sample(problem_, joint, request_.events, tolerance, give_up, workers_, best);
  } catch (const LimitError&) {
    if (give_up == GiveUp::kNever) throw;
  }
}

void Strategy::solve(double tolerance, double patience, Solution& best) {
  const auto try_meshes = [&](Effort effort) {
    return solve_on_meshes(problem_.graph, joint_, request_, tolerance, effort, workers_, best);
  };
  const auto done = [&] { return best.error <= tolerance || best.log_evidence == -kInf; };
  if (try_meshes(Effort::kFirstTry)) return;

  Plan trees = plan(true);
  if (trees.has_special_rules()) {
    try_trees(trees, tolerance, patience, best);
    if (done()) return;
    trees = plan(false);
  }
  // Without evidence there is no mode to miss, and the prior is a good proposal.
  const bool forward = !request_.events && tolerance >= kEasySampling && trees.work < kEasyWork &&
                       !has_evidence(joint_.factors);
  bool ended = try_trees(trees, tolerance, patience, best, forward ? kFirstAllowance : kNoLimit);
  if (forward && !ended) {
    try_sampling(tolerance, GiveUp::kIfCostly, best);
    if (!done()) ended = try_trees(trees, tolerance, patience, best);
  }
  if (done() || try_meshes(Effort::kLastTry) || (ended && best.error < kBeyondSampling)) return;

  const bool possible = trees.work < kMostWork;
  try_sampling(tolerance, possible ? GiveUp::kIfTimeIsShort : GiveUp::kNever, best);
  if (!done() && !ended && possible) sweep(trees, tolerance, best, kNoLimit);
}

std::pair<Method, std::string> Strategy::explain(double tolerance, const Network& network) {
  request_.most_work = kInf;
  Plan trees = plan(true);
  if (trees.has_special_rules() && !(trees.work < kEasyWork)) trees = plan(false);
  const bool easy = trees.work < kEasyWork;
  const Exs clique = widest_mesh_clique(problem_.graph, joint_, request_, tolerance,
                                        easy ? Effort::kFirstTry : Effort::kLastTry, workers_);
  if (!clique.empty()) return {Method::kTrees, describe_meshes(clique, problem_, network)};
  const bool exact =
      std::ranges::all_of(trees.needed(), [&](int id) { return trees.steps[id].exact; });
  const Method method = !easy ? Method::kSampling : exact ? Method::kClosedForm : Method::kTrees;
  return {method, describe(trees, problem_, network)};
}

}  // namespace bspkl
