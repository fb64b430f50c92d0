#include "inference/draws/drawer.hpp"

#include <sstream>

#include "bspkl/error.hpp"
#include "inference/draws/backward.hpp"
#include "inference/draws/completion.hpp"
#include "inference/draws/rejection.hpp"
#include "inference/sampling/adaptation.hpp"
#include "plan/question.hpp"

namespace bspkl::draws {
namespace {

/// The share of the time that the first way has to get started.
constexpr double kPatience = 0.35;
/// The share of the tolerance for the rejection step, and that for the messages.
constexpr double kShare = 0.3;
constexpr std::size_t kMostNumbers = 1 << 28;
constexpr std::size_t kMostBlocksAtOnce = 16;
constexpr std::size_t kSampledBlock = 128;
/// Weights are judged after this many proposals, and must then have this effective share.
constexpr double kTrial = 1 << 16;
constexpr double kLeastEffective = 0.005;

constexpr const char* kNothingFits =
    "no point was found that fits the evidence, which may be impossible";

std::string figure(double x) {
  std::ostringstream text;
  text.precision(2);
  text << x;
  return text.str();
}

class Drawer {
 public:
  Drawer(Problem& problem, const Network& network, const Order& order, const Options& options,
         Workers& workers)
      : problem_(problem),
        order_(order),
        options_(options),
        workers_(workers),
        completion_(problem, order.values, order.guards),
        joint_(joint_of(problem, network, completion_.informed, completion_.guards)) {
    joint_.factors = without_barren(std::move(joint_.factors), variables_in(joint_.values));
  }

  Sample run() {
    if (!options_.sampling) {
      plan_ = plan_backward(problem_, joint_.factors,
                            {false, options_.gaussian_blocks, [this] { workers_.poll(); }});
    }
    using Way = void (Drawer::*)();
    std::vector<Way> ways{&Drawer::by_importance};
    if (plan_ && plan_->messages.work < kMostWork) {
      const bool easy = plan_->messages.work < kEasyWork && !plan_->nested;
      ways.insert(easy ? ways.begin() : ways.end(), &Drawer::backward);
    }
    for (std::size_t i = 0; i < ways.size(); ++i) {
      const bool impatient = i == 0 && ways.size() > 1;
      workers_.stop_after(impatient ? kPatience * workers_.seconds_left() : kInf);
      try {
        (this->*ways[i])();
      } catch (const OutOfTime&) {
        if (!impatient || workers_.seconds_left() <= 0) throw;
        ways.push_back(ways[i]);
      } catch (const LimitError& error) {
        if (ways[i] != &Drawer::by_importance || ways.size() == 1) throw;
        complain(error.what());
      }
      if (sample_.impossible || sample_.error <= options_.tol) return std::move(sample_);
    }
    throw LimitError("there are no draws within tol=" + figure(options_.tol) + ": " + complaint_);
  }

 private:
  void backward() {
    Solution found;
    const auto through = [&](const Inputs& messages) {
      sample_.impossible = found.log_evidence == -kInf && found.error < kInf;
      if (sample_.impossible) return;
      if (found.log_evidence == -kInf) return complain(kNothingFits);
      if (!(found.error < options_.tol)) {
        return complain("the trees stop at an error of " + figure(found.error) + "; raise tol");
      }
      const auto steps = static_cast<double>(plan_->conditionals.size());
      const BackwardSampler sampler(problem_, *plan_, joint_.values, messages,
                                    options_.tol / (1 + steps));
      collect([&](Random& random, Columns& out) { sampler.propose(random, out); }, &found);
    };
    solve(problem_, plan_->messages, false, kShare * options_.tol, workers_, found, {}, kNoLimit,
          through);
  }

  void by_importance() {
    const NoiseModel model(problem_, joint_.factors, joint_.values);
    const Sobol sobol(model.coordinates());
    const Pilot pilot = adapt(model, sobol, workers_);
    if (!pilot.arrived) return complain(kNothingFits);
    const std::size_t values = joint_.values.size();
    const auto propose = [&](Random& random, Columns& out) {
      const std::uint64_t stream = random.bits();
      const Columns points(model.coordinates(), kSampledBlock);
      Columns part;
      out.resize(values + 1, Proposal::kBlocks * kSampledBlock);
      for (int block = 0; block < Proposal::kBlocks; ++block) {
        workers_.poll();
        const std::size_t first = block * kSampledBlock;
        double* logs = out[values] + first;
        pilot.proposal.draw(sobol, stream, 0, block, points, logs);
        model.evaluate(points, part);
        for (std::size_t i = 0; i < kSampledBlock; ++i)
          logs[i] += part[NoiseModel::kHolds][i] > 0 ? part[NoiseModel::kLogLikelihood][i] : -kInf;
        for (std::size_t k = 0; k < values; ++k)
          std::copy_n(part[NoiseModel::kFirstValue + k], kSampledBlock, out[k] + first);
      }
    };
    collect(propose, nullptr);
  }

  /// The mass that the proposals may have missed. With a `known` integral, their mean weight shows
  /// it. Otherwise, what no proposal has met may still weigh as much as a few of the heaviest.
  static double missed(const Rejection& seen, const Solution* known) {
    if (known == nullptr) return 5 * seen.largest_share();
    const double gap = std::abs(seen.log_mean_weight() - known->log_evidence);
    return known->error + std::max(gap - 4.5 * seen.standard_error(), 0.0);
  }

  void collect(const Propose& propose, const Solution* known) {
    workers_.stop_after(kInf);
    const double started = workers_.seconds();
    Rejection kept(order_.values.size(), kShare * options_.tol);
    struct Block {
      std::optional<Random> random;
      Columns points;
    };
    std::vector<Block> blocks(kMostBlocksAtOnce);
    for (std::size_t first = 0, count = 1;; first += count, count = blocks_to_add(kept, first)) {
      workers_.for_each(count, [&](std::size_t i) {
        workers_.poll();
        Random& random = blocks[i].random.emplace(order_.seed, first + i);
        Columns given;
        propose(random, given);
        completion_.complete(given, random, blocks[i].points);
      });
      double error = kInf;
      for (std::size_t i = 0; i < count; ++i) {
        kept.add(blocks[i].points, *blocks[i].random);  // NOLINT(*-optional-access)
        error = kept.excess() + missed(kept, known);
        if (kept.size() < order_.count || !(error <= options_.tol)) continue;
        sample_ = {kept.take(order_.count), error,
                   known != nullptr ? known->method : Method::kSampling};
        return;
      }
      if (gives_up(kept, error, known != nullptr, workers_.seconds() - started)) return;
    }
  }

  /// How many more blocks to make at once, which has no effect on the draws.
  [[nodiscard]] std::size_t blocks_to_add(const Rejection& kept, std::size_t so_far) const {
    const std::size_t in_all = so_far * order_.count / std::max<std::size_t>(kept.size(), 1);
    const std::size_t wanted = kept.size() < order_.count ? in_all + 1 - so_far : so_far / 4;
    return std::clamp<std::size_t>(wanted, 1, kMostBlocksAtOnce);
  }

  bool gives_up(const Rejection& kept, double error, bool by_trees, double seconds) {
    const auto have = static_cast<double>(kept.size());
    const auto wanted = static_cast<double>(order_.count);
    const double times = std::max(wanted / (have + 1), by_trees ? 1 : error / options_.tol);
    if (by_trees && !(error <= options_.tol) && kept.proposed() > kTrial / 16) {
      complain("they miss the mass that the trees found by " + figure(error) + "; raise tol");
    } else if (kept.proposed() >= kTrial && kept.effective() < kLeastEffective * kept.proposed()) {
      complain("the model is too wide for trees, and its evidence too strong for sampling");
    } else if (seconds > 0.05 * options_.time_limit &&
               seconds * (times - 1) > 2 * workers_.seconds_left()) {
      complain("they would take about " + figure(seconds * times) + " s; raise time_limit" +
               (wanted > have ? ", or ask for fewer" : " or tol"));
    } else {
      return false;
    }
    return true;
  }

  /// The first complaint is about the most promising way.
  void complain(const std::string& text) {
    if (complaint_.empty()) complaint_ = text;
  }

  Problem& problem_;
  const Order& order_;
  const Options& options_;
  Workers& workers_;
  Completion completion_;
  Joint joint_;
  std::optional<BackwardPlan> plan_;
  Sample sample_;
  std::string complaint_;
};

}  // namespace

Sample draw(Problem& problem, const Network& network, const Order& order, const Options& options,
            Workers& workers) {
  if (order.count > kMostNumbers / (order.values.size() + 1)) {
    throw LimitError(std::to_string(order.count) + " draws of " +
                     std::to_string(order.values.size()) +
                     " variables would take over 2 GiB; ask for fewer draws, or give a query");
  }
  return Drawer(problem, network, order, options, workers).run();
}

}  // namespace bspkl::draws
