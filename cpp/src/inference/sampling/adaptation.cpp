#include "inference/sampling/adaptation.hpp"

#include <numeric>

#include "math/batch.hpp"

namespace bspkl {
namespace {

constexpr int kFinalStages = 3;
constexpr std::uint64_t kFirstStream = 1 << 20;
/// The share of the points that each stage keeps, by level and by effective size.
constexpr double kElite = 0.2;
constexpr double kKept = 0.08;
constexpr std::size_t kMostComponents = 5;
constexpr int kMostScouts = 3;
/// Scouts go by a prior with this share of its log taken off, down to this many e-folds.
constexpr double kFlattening = 0.9;
constexpr double kScoutDepth = 20;
/// Values beyond this many variances get a component if they hold this share of the variance.
constexpr double kFarSquare = 25;
constexpr double kLeastTailShare = 0.1;
constexpr double kRemoteScore = 30;
constexpr std::size_t kMostPilotEntries = 1 << 24;

class Stage {
 public:
  Stage(const NoiseModel& model, const Sobol& sobol, const Proposal& proposal, int number,
        Workers& workers) {
    std::size_t block = model.dimensions() <= 12 ? 256 : model.dimensions() <= 32 ? 512 : 1024;
    const std::size_t columns = model.dimensions() + model.values().size();
    while (block > 16 && block * Proposal::kBlocks * columns > kMostPilotEntries) block /= 2;
    const std::size_t n = block * Proposal::kBlocks;
    points_.resize(model.dimensions(), n);
    outputs_.resize(NoiseModel::kFirstValue + model.values().size(), n);
    log_ratios_.resize(n);
    workers.for_each(Proposal::kBlocks, [&](std::size_t b) {
      workers.poll();
      const Columns points(model.coordinates(), block);
      Columns out;
      proposal.draw(sobol, kFirstStream + number, 0, static_cast<int>(b), points,
                    &log_ratios_[b * block]);
      model.evaluate(points, out);
      for (std::size_t k = 0; k < points_.size(); ++k)
        std::copy_n(points[k], block, points_[k] + b * block);
      for (std::size_t k = 0; k < out.size(); ++k)
        std::copy_n(out[k], block, outputs_[k] + b * block);
    });
  }

  [[nodiscard]] double size() const { return static_cast<double>(log_ratios_.size()); }

  /// The margin that the best points reach; infinite if enough of them meet the indicators.
  [[nodiscard]] double level() const {
    std::vector<double> margins(outputs_[NoiseModel::kMargin],
                                outputs_[NoiseModel::kMargin] + log_ratios_.size());
    const auto elite = margins.begin() + static_cast<std::ptrdiff_t>((1 - kElite) * size());
    std::ranges::nth_element(margins, elite);
    const double* holds = outputs_[NoiseModel::kHolds];
    return std::accumulate(holds, holds + margins.size(), 0.0) > 0.25 * kElite * size() ||
                   *elite > 0
               ? kInf
               : *elite;
  }

  [[nodiscard]] std::vector<double> log_weights(double power, double level) const {
    std::vector<double> logs = log_ratios_;
    for (std::size_t i = 0; i < logs.size(); ++i) {
      const bool inside =
          outputs_[NoiseModel::kHolds][i] > 0 || outputs_[NoiseModel::kMargin][i] >= level;
      const double log_likelihood = outputs_[NoiseModel::kLogLikelihood][i];
      logs[i] += inside && log_likelihood > -kInf ? power * log_likelihood : -kInf;
    }
    return logs;
  }

  [[nodiscard]] double effective_size(double power, double level) const {
    std::vector<double> weights = log_weights(power, level);
    return normalise(weights);
  }

  /// The greatest power of the likelihood, from `least` on, that keeps enough of the sample.
  [[nodiscard]] double next_power(double least, double level) const {
    const double wanted = std::min(kKept * size(), 0.5 * effective_size(least, level));
    if (effective_size(1, level) >= wanted) return 1;
    double low = std::max(least, 1e-30);
    double high = 1;
    for (int step = 0; step < 12; ++step) {
      const double middle = std::sqrt(low * high);
      (effective_size(middle, level) >= wanted ? low : high) = middle;
    }
    return low;
  }

  /// Fits to a resample. Very uneven weights are flattened first, or a few points would decide.
  std::vector<Component> fit(std::vector<double> logs, std::size_t most,
                             std::minstd_rand& random) const {
    const auto d = static_cast<double>(points_.size());
    std::vector<double> weights = logs;
    double effective = normalise(weights);
    for (int step = 0; step < 20 && effective < 10 * (d + 4); ++step) {
      for (double& log : logs) log *= 0.7;
      effective = normalise(weights = logs);
    }
    if (d == 0 || effective < d + 4) return {};
    const std::size_t count = log_ratios_.size() / 4;
    const Columns kept(points_.size(), count);
    double passed = weights[0];
    for (std::size_t k = 0, i = 0; k < count; ++k) {
      while (passed * static_cast<double>(count) < static_cast<double>(k) + 0.5 &&
             i + 1 < weights.size())
        passed += weights[++i];
      for (std::size_t axis = 0; axis < kept.size(); ++axis) kept[axis][k] = points_[axis][i];
    }
    const auto supported = static_cast<std::size_t>(effective / (d * d + 30));
    return fit_mixture(kept, std::clamp<std::size_t>(supported, 1, most), random);
  }

  /// A mode too light for the resample may still carry a variance, if the others are narrow. Adds
  /// components for what lies far from those `fitted` and matters, or would under a wider prior.
  void add_scouts(std::vector<double> logs, std::vector<Component>& fitted,
                  std::minstd_rand& random) const {
    std::vector<double> flat = logs;
    for (const double* x : points_.inputs()) {
      for (std::size_t i = 0; i < logs.size(); ++i) flat[i] += 0.5 * kFlattening * x[i] * x[i];
    }
    const std::array tops{std::ranges::max(logs), std::ranges::max(flat)};
    for (std::size_t i = 0; i < logs.size(); ++i)
      logs[i] = std::max(logs[i] - tops[0], flat[i] - tops[1]);
    std::vector<double> density(logs.size());
    for (const Component& c : fitted) {
      c.log_density(points_, density.data());
      const double rim = c.log_rim();
      for (std::size_t i = 0; i < logs.size(); ++i) logs[i] = density[i] > rim ? -kInf : logs[i];
    }
    const Component heaviest = std::ranges::max(fitted, {}, &Component::share);
    for (int left = kMostScouts; left-- > 0 && std::ranges::max(logs) > -kScoutDepth;) {
      std::vector<double> best;
      const auto place = std::ranges::max_element(logs) - logs.begin();
      for (const double* x : points_.inputs()) best.push_back(x[place]);
      const auto square_from_best = [&](auto coordinate) {
        double square = 0;
        for (std::size_t k = 0; k < best.size(); ++k)
          square += std::pow(coordinate(k) - best[k], 2);
        return square;
      };
      double room = kInf;
      for (const Component& c : fitted)
        room = std::min(room, 0.25 * square_from_best([&](std::size_t k) { return c.mean[k]; }));
      // The last one covers all that is left.
      std::vector<double> own(logs.size(), -kInf);
      for (std::size_t i = 0; i < logs.size(); ++i) {
        if (left == 0 || square_from_best([&](std::size_t k) { return points_[k][i]; }) < room)
          std::swap(own[i], logs[i]);
      }
      const std::vector<Component> found = fit(own, 1, random);
      // If its points are too few to show a shape, it borrows one.
      fitted.push_back(found.empty() ? Component{best, heaviest.factor} : found[0]);
      fitted.back().share = 0;
    }
  }

  /// A component for the far values that carry the most of some variance, if they carry much. They
  /// may come of another way to meet the evidence, which the resample is about to lose.
  void add_tail(const std::vector<double>& logs, std::vector<Component>& fitted,
                std::minstd_rand& random) const {
    std::vector<double> weights = logs;
    normalise(weights);
    std::vector<double> heaviest;
    double most = kLeastTailShare;
    for (const double* x : outputs_.inputs().subspan(NoiseModel::kFirstValue)) {
      std::vector<double> parts = far_parts_of_variance(x, weights);
      const double share = std::accumulate(parts.begin(), parts.end(), 0.0);
      if (!(share > most)) continue;
      most = share;
      heaviest = std::move(parts);
    }
    if (heaviest.empty()) return;
    batch::log(heaviest.data(), heaviest.data(), heaviest.size());
    for (Component& tail : fit(std::move(heaviest), 1, random)) {
      tail.share = 0.3 * most;
      fitted.push_back(std::move(tail));
    }
  }

  /// Gives up its sample.
  void move_to(Pilot& pilot) {
    pilot.log_weights = log_weights(1, kInf);
    pilot.points = std::move(points_);
    pilot.outputs = std::move(outputs_);
    pilot.arrived = std::ranges::max(pilot.log_weights) > -kInf;
  }

 private:
  Columns points_;
  Columns outputs_;
  std::vector<double> log_ratios_;
};

}  // namespace

double normalise(std::vector<double>& weights) {
  const double top = std::ranges::max(weights);
  if (top == -kInf) return 0;
  for (double& w : weights) w -= top;
  batch::exp(weights.data(), weights.data(), weights.size());
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& w : weights) w /= total;
  return 1 / std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
}

std::vector<double> far_parts_of_variance(const double* x, const std::vector<double>& weights) {
  std::vector<double> parts(weights.size());
  double mean = 0;
  double variance = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) mean += weights[i] > 0 ? weights[i] * x[i] : 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i] = weights[i] > 0 ? (x[i] - mean) * (x[i] - mean) : 0;
    variance += weights[i] * parts[i];
  }
  for (std::size_t i = 0; i < parts.size(); ++i)
    parts[i] = parts[i] > kFarSquare * variance ? weights[i] * parts[i] / variance : 0;
  return parts;
}

void Pilot::draw_from(std::vector<Component> mixture, const NoiseModel& model, const Sobol& sobol,
                      Workers& workers) {
  proposal = Proposal(components = std::move(mixture));
  Stage(model, sobol, proposal, -1, workers).move_to(*this);
}

Pilot adapt(const NoiseModel& model, const Sobol& sobol, Workers& workers, int most_stages) {
  Pilot pilot{Proposal(model.dimensions()), {Component::spherical(model.dimensions(), 1, 1)}};
  std::minstd_rand random;
  double power = 0;
  double reached = -kInf;
  for (int number = 0, finished = 0, stuck = 0; number < most_stages && stuck < 10; ++number) {
    Stage stage(model, sobol, pilot.proposal, number, workers);
    const double level = stage.level();
    const bool prior_will_do = number == 0 && stage.effective_size(1, kInf) > 0.3 * stage.size();
    std::vector<Component> fitted;
    if (!prior_will_do && finished < kFinalStages) {
      const double before = std::exchange(power, stage.next_power(power, level));
      finished += power == 1 && level == kInf ? 1 : 0;
      stuck = power > before || level > reached || finished > 0 ? 0 : stuck + 1;
      reached = std::max(reached, level);
      const std::vector<double> logs = stage.log_weights(power, level);
      fitted = stage.fit(logs, kMostComponents, random);
      if (!fitted.empty()) {
        stage.add_scouts(logs, fitted, random);
        stage.add_tail(logs, fitted, random);
      }
    }
    stage.move_to(pilot);
    if (fitted.empty()) break;
    pilot.proposal = Proposal(pilot.components = fitted);
    const Component& heaviest = *std::ranges::max_element(fitted, {}, &Component::share);
    pilot.remote =
        std::ranges::any_of(heaviest.mean, [](double z) { return std::abs(z) > kRemoteScore; });
  }
  return pilot;
}

}  // namespace bspkl
