#include "inference/sampling/rays.hpp"

#include <random>

#include "bspkl/error.hpp"
#include "expression/lanes.hpp"
#include "inference/far_tail.hpp"
#include "inference/sampling/noise_model.hpp"

namespace bspkl {
namespace {

/// The normal scores along a ray. The last has a probability of about 1e-284.
constexpr std::array kScores{4.0, 5.0, 6.0, 7.5, 9.0, 11.0, 14.0, 18.0, 25.0, 36.0};
constexpr std::size_t kOrigins = 3;
/// The work grows as the square of this.
constexpr std::size_t kMostVariables = 24;
/// A ray's probability is a guess from one draw. By Markov's inequality it is seldom this many
/// times too high.
constexpr double kOverstated = 1e4;
constexpr double kLeastFall = 0.02;
/// Further out than this score, or 1e-72, a ray only follows a divergence that has begun. A moment
/// that needs a Weibull's shape to be 0.002 is not the one that anybody asks about.
constexpr double kLastSurprise = 18;
/// A share of a moment is not looked up if it is below this part of the claimed error.
constexpr double kNegligible = 0.1;

/// Whether some node could give a value a tail that falls only as a power.
bool may_have_power_tail(const Problem& problem, const Exs& roots) {
  const bool gaussian = std::ranges::all_of(variables_in(roots), [&](Ex x) {
    return problem.variables.is_normal(x) || x->range.width() < kInf;
  });
  return std::ranges::any_of(below(roots, [](Ex n) { return !n->constant(); }), [&](Ex n) {
    if (n->op == Op::kDensity) {
      const bool rate = n->family == Family::kExponential || n->family == Family::kGamma ||
                        n->family == Family::kGeometric || n->family == Family::kNegativeBinomial;
      return !n->args[0]->constant() &&
             (has_heavy_tail(n->family) || (rate && n->args.back()->range.lo <= 0));
    }
    if (n->range.width() < kInf) return false;
    for (std::size_t k = 0; n->op == Op::kProduct && k < n->args.size(); ++k) {
      if (n->numbers[k] < 0 && n->args[k]->range.contains(0)) return true;
    }
    if (n->op == Op::kExp || n->op == Op::kExpm1) return !gaussian;
    return n->op == Op::kPower || n->op == Op::kTan;
  });
}

/// Runs of `kScores.size()` points: from each origin, along each axis, in each direction.
Columns rays(std::size_t dimensions, double stretch) {
  Columns noise(dimensions, kOrigins * dimensions * 2 * kScores.size());
  std::minstd_rand random;
  const std::size_t rows = noise.rows() / kOrigins;
  for (std::size_t k = 0; k < dimensions; ++k) {
    const std::size_t first = random();
    for (std::size_t origin = 0; origin < kOrigins; ++origin) {
      // The strata are wide, so that some origin takes each likely branch.
      const double stratum = static_cast<double>((first + origin) % kOrigins) - 1.5;
      double* z = noise[k] + origin * rows;
      std::fill_n(z, rows, stratum + static_cast<double>(random()) / std::minstd_rand::max());
      z += 2 * k * kScores.size();
      for (const double scale : {stretch, -stretch})
        z = std::ranges::transform(kScores, z, [scale](double score) { return scale * score; }).out;
    }
  }
  return noise;
}

/// The log of the posterior probability beyond each point, if the ray stood for all others.
std::vector<double> log_masses(const Columns& out, double log_evidence) {
  std::array log_tails = kScores;
  for (double& z : log_tails) z = lanes::unary(Op::kLogNormalCdf, -z);
  std::vector<double> logs(out.rows(), -kInf);
  for (std::size_t i = 0; i < logs.size(); ++i) {
    const double log =
        out[NoiseModel::kLogLikelihood][i] - log_evidence + log_tails[i % kScores.size()];
    if (out[NoiseModel::kHolds][i] > 0 && log > -kVanishing) logs[i] = log;
  }
  return logs;
}

/// The largest share of the highest moment of `law` that lies where it has too little mass.
/// Shares below `least` are not looked up.
double lacking_share(const Law& law, const double* values, const std::vector<double>& logs,
                     double least) {
  // Without a variance there is no promise for the mean, except that it exists.
  const bool variance = law.variance() < kInf;
  const double mean = law.mean();
  const double scale =
      variance ? std::sqrt(law.variance()) : law.quantile(0.01, true) - law.quantile(0.01, false);
  double worst = 0;
  for (std::size_t first = 0; first < logs.size() && scale > 0; first += kScores.size()) {
    double before = -kInf;
    bool rising = false;
    double fall = 1;  // How fast the log of the share falls, against that of the mass.
    for (std::size_t i = first; i < first + kScores.size(); ++i) {
      const double gap = values[i] - mean;
      if (kScores[i - first] > kLastSurprise && !rising) break;
      if (std::isnan(gap)) continue;
      if (std::isinf(gap)) {
        if (fall < 0 && logs[i] > -kInf) return kInf;
        break;
      }
      const double own = logs[i] + (variance ? 2 : 1) * (std::log(std::abs(gap)) - std::log(scale));
      fall = before > -kInf && own > -kInf ? (before - own) / (logs[i - 1] - logs[i]) : 1;
      if (kScores[i - first] < kLastSurprise) rising = fall < kLeastFall;
      // The tail may have been lost anywhere since the point before.
      const double share =
          std::exp(std::max(own, std::exchange(before, own))) / std::clamp(fall, kLeastFall, 1.0);
      if (share > std::max(worst, variance ? least : 1) &&
          kOverstated * law.tail(mean + 0.5 * gap, gap > 0) < std::exp(logs[i]))
        worst = share;
    }
  }
  return worst;
}

/// Blanks the values that do not move smoothly along their rays. Those are the rounding of vast
/// terms that cancel.
void blank_rounding(const NoiseModel& model, const Columns& out) {
  Columns nudged;
  model.evaluate(rays(model.dimensions(), 1 + 1e-7), nudged);
  for (std::size_t k = NoiseModel::kFirstValue; k < out.size(); ++k) {
    for (std::size_t i = 0; i < out.rows(); ++i) {
      const double change = std::abs(nudged[k][i] / out[k][i] - 1);
      if (std::isfinite(out[k][i]) && !(change > 0 && change < 0.01)) out[k][i] = kNaN;
    }
  }
}

double follow_rays(const NoiseModel& model, std::span<const Law* const> laws,
                   const Solution& solution) {
  Columns out;
  model.evaluate(rays(model.dimensions(), 1), out);
  const std::vector<double> logs = log_masses(out, solution.log_evidence);
  const auto worst = [&] {
    double share = 0;
    for (std::size_t k = 0; k < laws.size(); ++k) {
      share = std::max(share, lacking_share(*laws[k], out[NoiseModel::kFirstValue + k], logs,
                                            kNegligible * solution.error));
    }
    return share;
  };
  if (worst() == 0) return 0;
  blank_rounding(model, out);
  return worst();
}

}  // namespace

double error_along_rays(Problem& problem, const Joint& joint, const Solution& solution) {
  Exs values;
  std::vector<const Law*> laws;
  for (std::size_t k = 0; k < solution.laws.size(); ++k) {
    const Law* law = solution.laws[k].get();
    if (law == nullptr || joint.values[k]->range.width() < kInf || !std::isfinite(law->mean()))
      continue;
    values.push_back(joint.values[k]);
    laws.push_back(law);
  }
  if (values.empty()) return 0;
  const Factors factors = without_barren(joint.factors, variables_in(values));
  Exs roots = logs_of(factors);
  roots.insert(roots.end(), values.begin(), values.end());
  if (variables_in(roots).size() > kMostVariables || !may_have_power_tail(problem, roots)) return 0;

  try {
    return follow_rays({problem, factors, values, NoiseModel::Use::kFewPoints}, laws, solution);
  } catch (const LimitError&) {  // The model cannot be sampled.
    return 0;
  }
}

}  // namespace bspkl
