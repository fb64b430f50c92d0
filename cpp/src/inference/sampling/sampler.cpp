#include "inference/sampling/sampler.hpp"

#include <deque>
#include <numeric>

#include "bspkl/error.hpp"
#include "inference/sampling/adaptation.hpp"
#include "inference/sampling/rare_branches.hpp"
#include "inference/sampling/tally.hpp"
#include "math/batch.hpp"
#include "plan/ties.hpp"

namespace bspkl {
namespace {

constexpr std::size_t kReplicates = 16;
constexpr std::size_t kBlock = 128;
constexpr std::uint32_t kMostRounds = 1 << 19;
/// A few seconds of work.
constexpr double kCostlyNumbers = 2e8;
/// With a smaller effective share of the points, the replicates' spread means nothing.
constexpr double kLeastEffective = 0.005;
constexpr double kLongInteger = 8;

/// Which values the evidence seems to leave no choice: it rules out each other value that the prior
/// gave, and a walk towards them arrives nowhere.
std::vector<bool> held_values(Problem& problem, const Factors& factors, const NoiseModel& model,
                              const Pilot& pilot, Workers& workers) {
  const Exs& values = model.values();
  std::vector<bool> fixed(values.size());
  std::vector<std::size_t> held;
  // The points at which a condition on two long integers holds can lie too far apart for a walk.
  const auto is_long = [](Ex x) { return x->integer && x->range.width() > kLongInteger; };
  const bool sparse = std::ranges::any_of(factors, [&](const Factor& f) {
    return f.log->op == Op::kIndicator && std::ranges::count_if(f.log->variables, is_long) > 1;
  });
  Exs moves{problem.graph.constant(0)};
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (model.is_fixed(k) || sparse || !values[k]->countable) continue;
    Interval possible{kInf, -kInf};
    Interval seen = possible;
    for (std::size_t i = 0; i < pilot.log_weights.size(); ++i) {
      const double x = pilot.outputs[NoiseModel::kFirstValue + k][i];
      seen = hull(seen, {x, x});
      if (pilot.log_weights[i] > -kInf) possible = hull(possible, {x, x});
    }
    if (possible.width() != 0 || !(seen.width() > 0)) continue;
    held.push_back(k);
    moves.push_back(negation(same_value(values[k], problem.graph.constant(possible.lo))));
  }
  if (held.empty()) return fixed;
  Factors with = factors;
  add_terms(with, indicator(combine(Op::kOr, std::move(moves))));
  const NoiseModel moved(problem, without_barren(std::move(with), {}), {});
  const bool reached = adapt(moved, Sobol(moved.coordinates()), workers).arrived;
  for (const std::size_t k : held) fixed[k] = !reached;
  return fixed;
}

Pilot pilot_for(Problem& problem, const Factors& factors, const NoiseModel& model,
                const Sobol& sobol, Workers& workers) {
  Pilot pilot = adapt(model, sobol, workers);
  add_rare_branches(problem, factors, model, sobol, workers, pilot);
  return pilot;
}

/// One integral, and the distribution of some values under it.
class Estimate {
 public:
  Estimate(Problem& problem, const Factors& factors, const Exs& values, Workers& workers)
      : model_(problem, without_barren(factors, variables_in(values)), values),
        sobol_(model_.coordinates()),
        pilot_(pilot_for(problem, without_barren(factors, variables_in(values)), model_, sobol_,
                         workers)),
        held_(held_values(problem, factors, model_, pilot_, workers)),
        log_unit_(std::ranges::max(pilot_.log_weights)),
        workers_(workers) {
    std::vector<double> weights = pilot_.log_weights;
    for (double& w : weights) w = std::exp(w - log_unit_);
    if (std::inner_product(weights.begin(), weights.end(), pilot_.outputs[NoiseModel::kRunaway],
                           0.0) > 0.9 * std::accumulate(weights.begin(), weights.end(), 0.0)) {
      throw EvidenceError(
          "the evidence has no finite density, so the posterior is improper: its likelihood grows "
          "without bound, as when readings that all equal their mean drive a scale to zero; keep "
          "the scale above a least value, or give the readings as intervals");
    }
    for (std::size_t k = 0; k < values.size(); ++k) {
      const auto kind = values[k]->integer     ? Tally::Kind::kInteger
                        : values[k]->countable ? Tally::Kind::kCountable
                                               : Tally::Kind::kReal;
      tallies_.emplace_back(std::span(pilot_.outputs[NoiseModel::kFirstValue + k], weights.size()),
                            weights, kind, kReplicates);
    }
  }

  [[nodiscard]] bool arrived() const { return pilot_.arrived; }
  [[nodiscard]] std::uint32_t rounds() const { return rounds_; }
  [[nodiscard]] double points() const {
    return static_cast<double>(kReplicates * kBlock * Proposal::kBlocks) * rounds_;
  }
  [[nodiscard]] double numbers_drawn() const {
    return points() * static_cast<double>(model_.coordinates());
  }

  /// Doubles the sample, which keeps each Sobol set balanced.
  void grow() {
    const std::uint32_t goal = std::max(2 * rounds_, 1U);
    workers_.for_each(kReplicates, [&](std::size_t r) {
      const Columns points(model_.coordinates(), kBlock);
      Columns out;
      std::array<double, kBlock> weights{};
      double total = 0;
      double squares = 0;
      double heaviest = 0;
      for (std::uint32_t round = rounds_; round < goal; ++round) {
        for (int block = 0; block < Proposal::kBlocks; ++block) {
          workers_.poll();
          pilot_.proposal.draw(sobol_, r, round, block, points, weights.data());
          model_.evaluate(points, out);
          for (std::size_t i = 0; i < kBlock; ++i) {
            weights[i] += out[NoiseModel::kHolds][i] > 0
                              ? out[NoiseModel::kLogLikelihood][i] - log_unit_
                              : -kInf;
          }
          batch::exp(weights.data(), weights.data(), kBlock);
          for (double w : weights) {
            total += w;
            squares += w * w;
            heaviest = std::max(heaviest, w);
          }
          for (std::size_t k = 0; k < tallies_.size(); ++k)
            tallies_[k].add(r, {out[NoiseModel::kFirstValue + k], kBlock}, weights.data());
        }
      }
      totals_[r] += total;
      squares_[r] += squares;
      heaviest_[r] = std::max(heaviest_[r], heaviest);
    });
    rounds_ = goal;
    const double total = sum(totals_);
    const double count = points();
    log = log_unit_ + std::log(total / count);
    // What no point has met may still have a few points' worth of probability.
    const double effective = total * total / sum(squares_);
    // Weights that have no bound hold several times their largest in a tail that no point reached.
    const double unseen =
        model_.coordinates() == 0 ? 0 : 10 / effective + 4 * std::ranges::max(heaviest_) / total;
    error = spread_of(totals_) * kReplicates / total;
    for (std::size_t k = 0; k < tallies_.size(); ++k)
      error = std::max(error, model_.is_fixed(k) ? 0 : tallies_[k].error(held_[k]));
    error = effective > kLeastEffective * count && error < 0.5 && !pilot_.remote ? error + unseen
                                                                                 : kInf;
  }

  [[nodiscard]] std::vector<std::shared_ptr<const Law>> laws() const {
    std::vector<std::shared_ptr<const Law>> all;
    for (const Tally& tally : tallies_) all.push_back(tally.law());
    return all;
  }

  double log = kNaN;
  double error = kInf;

 private:
  using PerReplicate = std::array<double, kReplicates>;
  static double sum(const PerReplicate& x) { return std::accumulate(x.begin(), x.end(), 0.0); }

  NoiseModel model_;
  Sobol sobol_;
  Pilot pilot_;
  std::vector<bool> held_;
  double log_unit_;
  Workers& workers_;
  std::vector<Tally> tallies_;
  PerReplicate totals_{};
  PerReplicate squares_{};
  PerReplicate heaviest_{};
  std::uint32_t rounds_ = 0;
};

}  // namespace

void sample(Problem& problem, const Joint& joint, bool events, double tolerance, GiveUp give_up,
            Workers& workers, Solution& best) {
  std::deque<Estimate> estimates;
  estimates.emplace_back(problem, joint.factors, events ? Exs() : joint.values, workers);
  if (events) {
    Factors with = joint.factors;
    add_terms(with, indicator(joint.values[0]));
    estimates.emplace_back(problem, with, Exs(), workers);
  }
  if (!std::ranges::all_of(estimates, &Estimate::arrived)) return;
  const double started = workers.seconds();
  for (Estimate& estimate : estimates) estimate.grow();
  for (int sweep = 1;; ++sweep) {
    Estimate& worst = *std::ranges::max_element(estimates, {}, &Estimate::error);
    const double error = events ? estimates[0].error + estimates[1].error : worst.error;
    if (best.method == Method::kSampling || best.sweeps == 0 || error < best.error) {
      best = {estimates[0].log, estimates[0].laws(), {}, error, Method::kSampling, sweep};
      if (events) best.log_probabilities = {std::min(estimates[1].log - estimates[0].log, 0.0)};
    }
    // At best, the error falls about as fast as the sample grows.
    const double growth = std::max(error / tolerance, 2.0);
    const bool too_far = give_up == GiveUp::kIfCostly
                             ? worst.numbers_drawn() * growth > kCostlyNumbers
                             : (workers.seconds() - started) * growth > workers.seconds_left();
    const bool hopeless = error == kInf
                              ? worst.rounds() >= 16
                              : give_up != GiveUp::kNever && worst.rounds() >= 4 && too_far;
    if (error <= tolerance || hopeless || worst.rounds() >= kMostRounds) return;
    worst.grow();
  }
}

}  // namespace bspkl
