#include "inference/engine.hpp"

#include <sstream>

#include "base/checkpoint.hpp"
#include "bspkl/error.hpp"
#include "inference/draws/drawer.hpp"
#include "inference/sampling/rays.hpp"
#include "inference/sampling/sampler.hpp"
#include "inference/strategy.hpp"
#include "plan/lower.hpp"
#include "plan/question.hpp"

namespace bspkl {
namespace {

/// The most probability that an undefined region may have.
constexpr double kUndefinedLimit = 1e-9;
constexpr double kSecondsPerDoubt = 0.3;
constexpr double kRoughError = 0.03;
constexpr std::array kMethodNames{"closed form", "trees", "sampling"};

std::string quoted(const std::string& name) { return "\"" + name + "\""; }

/// One call: lowering, the checks on undefined regions, and the questions themselves.
class Run {
 public:
  Run(const Network& network, std::span<const Observation> evidence, std::span<const int> query,
      const Expr* event, const Options& options)
      : network_(network),
        evidence_(evidence),
        options_(options),
        workers_(options.threads, options.time_limit, [this](double seconds) {
          if (options_.on_progress) options_.on_progress({seconds, answer_.sweeps, answer_.error});
        }) {
    try {
      lower(network, evidence, query, event, problem_);
      lowered_ = true;
    } catch (const OutOfTime&) {  // NOLINT(*-empty-catch): there will be no answer.
    }
  }

  [[nodiscard]] const Problem& problem() const { return problem_; }

  const Solution& answer(const Exs& values, bool events) {
    if (!lowered_) return answer_;
    Joint joint;
    try {
      joint = joint_of(problem_, network_, values, check_doubts());
      if (options_.sampling) {
        sample(problem_, joint, events, options_.tol, GiveUp::kNever, workers_, answer_);
      } else {
        Strategy(problem_, joint, events, options_, workers_).solve(options_.tol, kInf, answer_);
      }
    } catch (const OutOfTime&) {  // NOLINT(*-empty-catch): the best complete sweep stands.
    }
    const Watch untimed({});  // An answer that is in must not be lost to the clock.
    if (answer_.error < kInf) answer_.error += error_along_rays(problem_, joint, answer_);
    // A large estimate is itself uncertain, and hints at a mode that few points met.
    if (answer_.error > std::max(options_.tol, kRoughError)) {
      answer_.error *= answer_.error / kRoughError;
      if (answer_.error > 0.5) answer_.error = kInf;
    }
    answer_.error += problem_.rounding < 0.5 ? problem_.rounding : kInf;
    if (answer_.log_evidence == -kInf && answer_.error < kInf)
      throw ImpossibleEvidence(impossible());
    if (answer_.log_evidence == -kInf) answer_ = {};
    if (evidence_.empty() && answer_.sweeps > 0) answer_.log_evidence = 0;
    return answer_;
  }

  draws::Sample draw(std::span<const int> query, std::size_t count, std::uint64_t seed) {
    try {
      if (!lowered_) throw OutOfTime();
      draws::Order order{{}, check_doubts(), count, seed};
      for (int v : query) order.values.push_back(problem_.contributions[v].value);
      draws::Sample sample = draws::draw(problem_, network_, order, options_, workers_);
      if (sample.impossible) throw ImpossibleEvidence(impossible());
      return sample;
    } catch (const OutOfTime&) {
      throw LimitError(
          "time ran out before the draws were made; raise time_limit, or ask for fewer");
    }
  }

  std::string explanation(const Exs& values) {
    const Joint joint = joint_of(problem_, network_, values, {});
    const auto [method, lines] =
        Strategy(problem_, joint, false, options_, workers_).explain(options_.tol, network_);
    return "method: " + std::string(kMethodNames[static_cast<std::size_t>(method)]) + "\n" + lines;
  }

  [[noreturn]] void refuse() {
    joint_of(problem_, network_, {}, {});  // Throws if one variable is to blame.
    throw ImpossibleEvidence(impossible());
  }

  void report(Accuracy& accuracy) const {
    accuracy = {answer_.error, answer_.error <= options_.tol,
                kMethodNames[static_cast<std::size_t>(answer_.method)]};
  }

 private:
  /// Refuses undefined regions that matter, and returns the conditions that leave out the others.
  Exs check_doubts() {
    Exs guards;
    for (const Doubt& doubt : doubts_of(problem_)) {
      Solution found;
      for (const double tolerance : {0.2, 1e-3}) {
        found = {};
        const Joint joint =
            joint_of(problem_, network_, {negation(doubt.holds)}, {}, doubt.variables);
        Strategy(problem_, joint, true, options_, workers_)
            .solve(tolerance, kSecondsPerDoubt, found);
        if (found.log_probabilities.empty() ||
            std::abs(found.log_probabilities[0] - std::log(kUndefinedLimit)) > 1)
          break;
      }
      if (found.sweeps == 0) guards.push_back(doubt.holds);  // Sampling never reached the region.
      if (found.log_probabilities.empty()) continue;
      const double probability = std::exp(found.log_probabilities[0]);
      if (probability > kUndefinedLimit) throw ModelError(undefined(doubt, probability));
      if (found.log_probabilities[0] > -kInf) guards.push_back(doubt.holds);
    }
    return guards;
  }

  [[nodiscard]] std::string undefined(const Doubt& doubt, double probability) const {
    const auto v = static_cast<std::size_t>(doubt.variables[0]);
    std::ostringstream text;
    text.precision(2);
    text << (v < network_.variables.size() ? "variable " + quoted(network_.variables[v].name)
                                           : "the event")
         << ": " << doubt.complaint << " with probability " << probability
         << "; keep it in range, for example with Truncated, max or a condition";
    return text.str();
  }

  [[nodiscard]] std::string impossible() const {
    constexpr std::size_t kMostNames = 12;
    std::string names;
    for (std::size_t i = 0; i < std::min(evidence_.size(), kMostNames); ++i) {
      names += (i > 0 ? ", " : "") + quoted(network_.variables[evidence_[i].variable].name);
    }
    if (evidence_.size() > kMostNames) names += " and others";
    return "the evidence on " + names +
           " is impossible: the model gives it probability zero; check the values and the model";
  }

  const Network& network_;
  std::span<const Observation> evidence_;
  const Options& options_;
  Solution answer_;
  Workers workers_;
  const Watch watch_{[this] { workers_.poll(); }};
  Problem problem_;
  bool lowered_ = false;
};

/// A query, less the variables whose posterior is their prior, a plain family.
class Question {
 public:
  Question(const Network& network, std::span<const Observation> evidence, const Problem& problem)
      : problem_(problem), informed_(network.variables.size()) {
    for (const Observation& observation : evidence) informed_[observation.variable] = true;
    for (std::size_t v = informed_.size(); v-- > 0;) {
      for (int parent : network.variables[v].parents)
        informed_[parent] = informed_[parent] || informed_[v];
    }
  }

  [[nodiscard]] bool keeps_prior(int v) const {
    return !informed_[v] && problem_.contributions[v].prior;
  }

  [[nodiscard]] Exs values(std::span<const int> query) const {
    Exs all;
    for (int v : query) {
      if (!keeps_prior(v)) all.push_back(problem_.contributions[v].value);
    }
    return all;
  }

 private:
  const Problem& problem_;
  std::vector<bool> informed_;  ///< Whether there is evidence on each variable or below it.
};

}  // namespace

void refuse_impossible(const Network& network, std::span<const Observation> evidence) {
  Run(network, evidence, {}, nullptr, {}).refuse();
}

std::string explain(const Network& network, std::span<const Observation> evidence,
                    std::span<const int> query, const Options& options) {
  Options untimed = options;
  untimed.time_limit = kInf;
  Run run(network, evidence, query, nullptr, untimed);
  return run.explanation(Question(network, evidence, run.problem()).values(query));
}

Posterior infer(const Network& network, std::span<const Observation> evidence,
                std::span<const int> query, const Options& options) {
  Run run(network, evidence, query, nullptr, options);
  const Question question(network, evidence, run.problem());
  const Solution& answer = run.answer(question.values(query), false);

  Posterior posterior;
  run.report(posterior);
  posterior.log_evidence = answer.log_evidence;
  std::size_t next = 0;
  for (int v : query) {
    std::shared_ptr<const Law> law;
    if (answer.sweeps > 0)
      law = question.keeps_prior(v) ? closed_form_law(*run.problem().contributions[v].prior)
                                    : answer.laws[next++];
    const Variable& variable = network.variables[v];
    posterior.marginals.emplace_back(variable.name, variable.kind, variable.states, std::move(law));
  }
  return posterior;
}

Draws draw(const Network& network, std::span<const Observation> evidence,
           std::span<const int> query, std::size_t count, std::uint64_t seed,
           const Options& options) {
  draws::Sample sample = Run(network, evidence, query, nullptr, options).draw(query, count, seed);
  Draws result{{sample.error, true, kMethodNames[static_cast<std::size_t>(sample.method)]}};
  for (std::size_t k = 0; k < query.size(); ++k) {
    const Variable& v = network.variables[query[k]];
    result.columns.push_back({v.name, v.kind, v.states, std::move(sample.columns[k])});
  }
  return result;
}

Probability probability(const Network& network, std::span<const Observation> evidence,
                        const Expr& event, const Options& options) {
  Run run(network, evidence, {}, &event, options);
  const Solution& answer = run.answer({run.problem().contributions.back().value}, true);
  Probability result;
  run.report(result);
  result.log = answer.log_probabilities.empty() ? kNaN : answer.log_probabilities[0];
  return result;
}

}  // namespace bspkl
