#include "inference/sampling/tally.hpp"

#include <numeric>

#include "base/scratch.hpp"
#include "bspkl/error.hpp"

namespace bspkl {
namespace {

constexpr double kStandardErrors = 4.5;
constexpr double kBins = 700;
constexpr std::size_t kMostDistinct = 200000;

/// A binary search for all values at once, so that none waits for a load or mispredicts a branch.
void count_below(const std::vector<double>& edges, std::span<const double> values,
                 std::size_t* out) {
  std::fill_n(out, values.size(), 0);
  for (std::size_t left = edges.size(); left > 1; left -= left / 2) {
    const double* middle = &edges[left / 2];
    for (std::size_t i = 0; i < values.size(); ++i)
      out[i] += static_cast<std::size_t>(middle[out[i]] < values[i]) * (left / 2);
  }
  for (std::size_t i = 0; i < values.size() && !edges.empty(); ++i)
    out[i] += static_cast<std::size_t>(edges[out[i]] < values[i]);
}

}  // namespace

double spread_of(std::span<const double> estimates) {
  const auto n = static_cast<double>(estimates.size());
  const double mean = std::accumulate(estimates.begin(), estimates.end(), 0.0) / n;
  double squares = 0;
  for (double x : estimates) squares += (x - mean) * (x - mean);
  return std::isnan(squares) ? kInf : kStandardErrors * std::sqrt(squares / (n * (n - 1)));
}

Tally::Tally(std::span<const double> values, std::span<const double> weights, Kind kind,
             std::size_t replicates)
    : kind_(kind), replicates_(replicates) {
  std::vector<std::pair<double, double>> sorted;
  double total = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!(weights[i] > 0 && std::isfinite(values[i]))) continue;
    sorted.emplace_back(values[i], weights[i]);
    total += weights[i];
  }
  std::ranges::sort(sorted);
  const auto repeats = [&](std::size_t i, std::size_t times) {
    return i >= times && sorted[i].first == sorted[i - times].first;
  };
  if (kind_ == Kind::kInteger) {
    // The pairs tell how many values there are, as birthdays do.
    double singles = 0;
    double pairs = 0;
    for (std::size_t i = 0; i < sorted.size(); ++i) {
      singles += repeats(i, 1) ? 0 : 1;
      pairs += repeats(i, 1) && !repeats(i, 2) ? 1 : 0;
    }
    if (singles < kBins + 10 * pairs) kind_ = Kind::kCountable;
  }
  double passed = 0;
  double next = 0;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    const auto [x, weight] = sorted[i];
    if (passed < 0.5) centre_ = x;
    passed += weight / total;
    if (kind_ == Kind::kCountable) continue;
    if (repeats(i, kind_ == Kind::kInteger ? 2 : 1) &&
        (known_atoms_.empty() || known_atoms_.back() != x))
      known_atoms_.push_back(x);
    if (passed < next || (!edges_.empty() && edges_.back() == x)) continue;
    edges_.push_back(x);
    next = passed + std::min(1 / kBins, 0.3 * std::min(passed, 1 - passed));  // Finer in the tails.
  }
  for (Replicate& r : replicates_) r.bins.resize(edges_.size() + 1);
}

void Tally::add(std::size_t replicate, std::span<const double> values, const double* weights) {
  Replicate& r = replicates_[replicate];
  Scratch<std::size_t> bins(values.size());
  count_below(edges_, values, bins.data());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double x = values[i];
    const double w = weights[i];
    if (!(w > 0) || std::isnan(x)) continue;
    const double square = w * (x - centre_) * (x - centre_);
    r.weight += w;
    r.first += w * (x - centre_);
    r.second += square;
    r.largest = std::max(r.largest, square);
    if (kind_ == Kind::kCountable || std::ranges::binary_search(known_atoms_, x)) {
      r.atoms[x] += w;
    } else {
      r.bins[bins[i]] += w;
      r.seen = hull(r.seen, {x, x});
    }
  }
  if (r.atoms.size() > kMostDistinct) {
    throw LimitError(
        "the model is too wide for trees, and a discrete variable in the query has too many values "
        "to sample; ask for the probability of an event instead");
  }
}

Tally::Replicate Tally::pooled() const {
  Replicate all{std::vector<double>(edges_.size() + 1)};
  for (const Replicate& r : replicates_) {
    for (std::size_t j = 0; j < r.bins.size(); ++j) all.bins[j] += r.bins[j];
    for (const auto& [x, w] : r.atoms) all.atoms[x] += w;
    all.seen = hull(all.seen, r.seen);
    all.weight += r.weight;
    all.first += r.first;
    all.second += r.second;
    all.largest = std::max(all.largest, r.largest);
  }
  return all;
}

double Tally::cdf_error(const Replicate& all) const {
  std::vector<std::pair<double, std::ptrdiff_t>> steps;  // A place, and its bin or -1 for an atom.
  for (const auto& [x, w] : all.atoms) steps.emplace_back(x, -1);
  for (std::size_t j = 0; j < edges_.size(); ++j) steps.emplace_back(edges_[j], j);
  std::ranges::sort(steps);
  std::vector<double> cdfs(replicates_.size());
  std::vector<double> masses(replicates_.size());
  std::vector<std::vector<std::pair<double, double>>> atoms;  // Descending, and taken from the end.
  for (const Replicate& r : replicates_)
    std::ranges::sort(atoms.emplace_back(r.atoms.begin(), r.atoms.end()), std::greater());
  double worst = 0;
  for (const auto& [x, bin] : steps) {
    for (std::size_t k = 0; k < cdfs.size(); ++k) {
      const Replicate& r = replicates_[k];
      const bool hit = bin < 0 && !atoms[k].empty() && atoms[k].back().first == x;
      masses[k] = (bin >= 0 ? r.bins[bin] : hit ? atoms[k].back().second : 0) / r.weight;
      if (hit) atoms[k].pop_back();
      cdfs[k] += masses[k];
    }
    worst = std::max({worst, spread_of(cdfs), spread_of(masses)});
  }
  // Within a bin the density is taken as flat, which its neighbours show the cost of.
  double uneven = std::max(all.bins.front(), all.bins.back());
  for (std::size_t j = 1; j + 1 < edges_.size(); ++j) {
    const double a = all.bins[j] / (edges_[j] - edges_[j - 1]);
    const double b = all.bins[j + 1] / (edges_[j + 1] - edges_[j]);
    // Beside a far denser or emptier bin, all of the mass may lie at one end.
    const double contrast = a == b ? 0 : std::abs(a - b) / (a + b);
    const double share = std::max(0.25 * contrast, 0.6 * std::pow(contrast, 4));
    uneven = std::max(uneven, share * (all.bins[j] + all.bins[j + 1]));
  }
  // A narrow bin of integers also spreads mass onto its atoms, and onto values that never occur.
  double lumpy = 0;
  for (std::size_t j = 1; j < edges_.size() && kind_ == Kind::kInteger; ++j)
    lumpy = std::max(lumpy, all.bins[j] / (edges_[j] - edges_[j - 1]));
  return worst + (uneven + lumpy) / all.weight;
}

double Tally::error(bool fixed) const {
  const Replicate all = pooled();
  const double shift = all.first / all.weight;
  const double variance = all.second / all.weight - shift * shift;
  double error = cdf_error(all);
  // A value that no point has moved may still move, and then its std is all wrong.
  if (variance == 0) return fixed ? 0 : kInf;
  std::vector<double> means;
  std::vector<double> variances;
  for (const Replicate& r : replicates_) {
    means.push_back(r.first / r.weight);
    variances.push_back(r.second / r.weight - 2 * shift * means.back());
  }
  // A moment that a few points carry is not known, however well the replicates agree.
  error = std::max({error, spread_of(means) / std::sqrt(variance),
                    0.5 * spread_of(variances) / variance, 10 * all.largest / all.second});
  return std::isfinite(variance) ? error : kInf;
}

std::shared_ptr<const Law> Tally::law() const {
  const Replicate all = pooled();
  std::vector<std::pair<double, double>> atoms;
  for (const auto& [x, w] : all.atoms) atoms.emplace_back(x, std::log(w));
  Curve curve;
  for (std::size_t j = 0; j < all.bins.size(); ++j) {
    const bool integer = kind_ == Kind::kInteger;
    const double step = integer ? 1 : 0;
    const double lo = j == 0 ? all.seen.lo : edges_[j - 1] + step;
    const double hi = j == edges_.size() ? all.seen.hi : edges_[j];
    const double width = hi - lo + step;
    if (!(all.bins[j] > 0 && width > 0 && width < kInf)) continue;
    Panel& panel =
        curve.panels.emplace_back(Span::linear(lo, hi, integer, End::kPlain, End::kPlain));
    panel.values.fill(std::log(all.bins[j] / width));
    panel.fit();
  }
  const double shift = all.first / all.weight;
  return tabulated_law(std::move(atoms), {std::move(curve)},
                       {std::log(all.weight), centre_ + shift,
                        std::max(all.second / all.weight - shift * shift, 0.0)});
}

}  // namespace bspkl
