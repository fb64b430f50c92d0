// The downward half of `AdaptiveTree`: particles come in, weigh the leaves, and test them.

#include <numeric>

#include "inference/adaptive_tree.hpp"

namespace bspkl {
namespace {

constexpr std::size_t kKeptPerLeaf = 48;
/// The share of a particle's mass that the leaf across a nearby face is taken to have.
constexpr double kLent = 0.03;
constexpr double kLentToRough = 0.3;

/// Replaces a run of particles by `count` of equal mass, by systematic resampling.
void resample(std::span<const Particle> run, std::size_t count, std::minstd_rand& random,
              std::vector<Particle>& out) {
  if (run.size() <= count) {
    out.insert(out.end(), run.begin(), run.end());
    return;
  }
  double total = 0;
  for (const Particle& p : run) total += p.mass;
  const double share = total / static_cast<double>(count);
  double next = share * static_cast<double>(random()) / (std::minstd_rand::max() + 1.0);
  for (const Particle& p : run) {
    next -= p.mass;
    if (next >= 0) continue;
    const double picks = std::ceil(-next / share);
    out.push_back({p.at, picks * share, p.leaf});
    next += picks * share;
  }
}

/// Thins the particles of one leaf cell by cell over their own extent, so that tails stay covered
/// however light they are.
void thin_evenly(std::span<const Particle> particles, const Leaf& leaf, int axes, int cells,
                 std::size_t each, std::minstd_rand& random, std::vector<Particle>& out) {
  const std::size_t n = particles.size();
  if (n == 0) return;
  std::vector<int> cell(n);
  std::vector<double> t(n);
  int count = 1;
  for (int axis = 0; axis < axes; ++axis, count *= cells + 2) {
    for (std::size_t i = 0; i < n; ++i) t[i] = particles[i].at[axis];
    leaf.spans[axis].coordinates(t.data(), t.data(), n);
    const auto [lo, hi] = std::ranges::minmax(t);
    const double scale = hi > lo && hi - lo < kInf ? cells / (hi - lo) : 0;
    for (std::size_t i = 0; i < n; ++i) {
      // An atom on a face, where the function may jump, must not be lost among its neighbours.
      const double x = particles[i].at[axis];
      const int inner = scale > 0 ? std::min(static_cast<int>((t[i] - lo) * scale), cells - 1) : 0;
      cell[i] += count * (at_edge(x, leaf.spans[axis].lo)   ? cells
                          : at_edge(x, leaf.spans[axis].hi) ? cells + 1
                                                            : inner);
    }
  }
  std::vector<std::size_t> start(count + 1);
  for (int c : cell) ++start[c + 1];
  std::partial_sum(start.begin(), start.end(), start.begin());
  std::vector<Particle> sorted(n);
  std::vector<std::size_t> next = start;
  for (std::size_t i = 0; i < n; ++i) sorted[next[cell[i]]++] = particles[i];
  for (int c = 0; c < count; ++c)
    resample(std::span(sorted).subspan(start[c], start[c + 1] - start[c]), each, random, out);
}

/// -1 or 1 if `x` lies past that open end of the span, where the fit is extrapolated; else 0.
int past_open_end(const Span& span, double x) {
  if (span.direction == 0) return 0;
  const double t = span.coordinate(x);
  const bool past = std::abs(t) > 1 + 1e-6 && span.ends[t < 0 ? 0 : 1] == End::kOpen;
  return !past ? 0 : t < 0 ? -1 : 1;
}

/// Particles past an open end are thinned apart, since no other can show how the fit errs there.
void thin(std::span<Particle> particles, const Leaf& leaf, int axes, int cells, std::size_t each,
          std::minstd_rand& random, std::vector<Particle>& out) {
  const auto past = std::ranges::stable_partition(particles, [&](const Particle& p) {
    return past_open_end(leaf.spans[0], p.at[0]) == 0 &&
           (axes == 1 || past_open_end(leaf.spans[1], p.at[1]) == 0);
  });
  thin_evenly({particles.begin(), past.begin()}, leaf, axes, cells, each, random, out);
  // The error grows with the distance as the mass falls, so one draw would often miss most of it.
  thin_evenly(past, leaf, axes, cells, (axes == 1 ? 6 : 1) * each, random, out);
}

/// Moves each value that several particles share to `atoms`, where no thinning can lose it. It goes
/// as two halves, so that the next message knows it for an atom too.
std::span<Particle> without_atoms(std::span<Particle> particles, std::vector<Particle>& atoms) {
  std::ranges::stable_sort(particles, {}, [](const Particle& p) { return p.at[0]; });
  std::size_t kept = 0;
  for (std::size_t i = 0, found = 0; i < particles.size();) {
    Particle merged = particles[i];
    const std::size_t first = i;
    for (++i; i < particles.size() && particles[i].at[0] == merged.at[0]; ++i)
      merged.mass += particles[i].mass;
    if (i - first == 1 || ++found > kKeptPerLeaf) {
      particles[kept++] = merged;
    } else {
      merged.mass /= 2;
      atoms.insert(atoms.end(), 2, merged);
    }
  }
  return particles.first(kept);
}

/// Where several messages read this one, each answer needs only its own mass to be covered.
double keep_largest_sender(std::span<Particle> particles) {
  double total = 0;
  double largest = 0;
  double run = 0;
  for (std::size_t i = 0; i < particles.size(); ++i) {
    run = (i > 0 && particles[i].sender == particles[i - 1].sender ? run : 0) + particles[i].mass;
    largest = std::max(largest, run);
    total += particles[i].mass;
  }
  for (Particle& p : particles) p.mass *= largest / total;
  return largest;
}

}  // namespace

std::vector<Particle> AdaptiveTree::receive(std::vector<Particle> particles,
                                            std::minstd_rand& random) {
  std::vector<std::size_t> start(tree_.size() + 2);
  for (Particle& p : particles) {
    p.leaf = tree_.locate(p.at);
    ++start[p.leaf + 1];
  }
  std::exclusive_scan(start.begin(), start.end(), start.begin(), std::size_t{0});
  std::vector<Particle> sorted(particles.size());
  std::vector<std::size_t> next = start;
  for (const Particle& p : particles) sorted[next[p.leaf + 1]++] = p;

  particles_.clear();
  std::vector<Particle> sample;
  const int axes = tree_.axes();
  for (int leaf = 0; leaf < tree_.size(); ++leaf) {
    std::span<Particle> own =
        std::span(sorted).subspan(start[leaf + 1], start[leaf + 2] - start[leaf + 1]);
    if (own.empty()) continue;
    const double mass = keep_largest_sender(own);
    if (pinned_) {
      const std::size_t first = sample.size();
      own = without_atoms(own, sample);
      particles_.insert(particles_.end(), sample.begin() + static_cast<std::ptrdiff_t>(first),
                        sample.end());
      if (own.empty()) continue;
    }
    const std::size_t kept = particles_.size();
    thin(own, tree_[leaf], axes, axes == 1 ? 24 : 7, axes == 1 ? kKeptPerLeaf / 24 : 1, random,
         particles_);
    const int cells = mass > 0.02 ? (axes == 1 ? 6 : 4) : mass > 1e-5 ? 3 : 2;
    thin(std::span(particles_).subspan(kept), tree_[leaf], axes, cells,
         axes == 1 && mass > 0.02 ? 2 : 1, random, sample);
  }
  weigh_by_particles();
  return sample;
}

void AdaptiveTree::weigh_by_particles() {
  for (Use& use : uses_) use.mass = 0;
  for (Particle& p : particles_) {
    p.leaf = tree_.locate(p.at);
    uses_[p.leaf].mass += p.mass;
    // Particles can stop short of a face that the posterior crosses.
    for (int axis = 0; axis < tree_.axes(); ++axis) {
      const Span& span = tree_[p.leaf].spans[axis];
      const double t = span.coordinate(p.at[axis]);
      const double face = t < 0 ? span.lo : span.hi;
      if (std::abs(t) < 0.7 || span.ends[t < 0 ? 0 : 1] == End::kOpen) continue;
      Point across = p.at;
      across[axis] = span.integer ? face + std::copysign(1, t) : std::nextafter(face, t * kInf);
      const int other = tree_.locate(across);
      if (other < 0) continue;
      const Span& there = tree_[other].spans[axis];
      const double room =
          std::min((there.hi - there.lo) / (4 * std::abs(face - p.at[axis]) + 1e-300), 1.0);
      uses_[other].mass +=
          (tree_[other].form == Leaf::Form::kRough ? kLentToRough : kLent) * room * p.mass;
    }
  }
}

double AdaptiveTree::check(std::span<const Particle> sample, std::span<const Integral> truth) {
  struct Tally {
    double mass = 0;
    double missed = 0;
    double inherited = 0;
    double worst = 0;
  };
  std::vector<Tally> tallies(tree_.size());
  for (Use& use : uses_) use.beyond = {};
  double error = 0;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    const Particle& p = sample[i];
    const Leaf& leaf = tree_[p.leaf];
    double fit = 0;
    double noise = 0;
    evaluate(p.at.data(), tree_.axes() == 2 ? &p.at[1] : nullptr, 1, &fit, &noise);
    const double gap = truth[i].log == fit ? 0 : truth[i].log - fit;
    const double miss = std::isnan(gap) ? 1 : std::abs(std::expm1(std::min(gap, 12.0)));
    error += p.mass * std::min(truth[i].error, 1e3);

    // A tail that leaves its line goes on doing so, further out than the fit sends particles.
    const double drift = gap > 0 ? std::max(miss, std::min(30 * miss, 3.0)) : miss;
    bool outside = false;
    for (int axis = 0; axis < tree_.axes(); ++axis) {
      const int side = past_open_end(leaf.spans[axis], p.at[axis]);
      if (side == 0) continue;
      uses_[p.leaf].beyond[2 * axis + (side < 0 ? 0 : 1)] += p.mass * drift;
      outside = true;
    }
    if (outside) {
      error += 2 * p.mass * drift;
      continue;
    }
    Tally& tally = tallies[p.leaf];
    tally.mass += p.mass;
    tally.inherited += p.mass * truth[i].noise;
    tally.missed += p.mass * miss;
    if (p.mass * miss > tally.worst) {
      tally.worst = p.mass * miss;
      uses_[p.leaf].worst = p.at;
    }
  }
  for (int leaf = 0; leaf < tree_.size(); ++leaf) {
    Use& use = uses_[leaf];
    use.inherited = tallies[leaf].mass > 0 ? tallies[leaf].inherited / tallies[leaf].mass : 0;
    use.miss = tallies[leaf].mass > 0 ? 2 * tallies[leaf].missed / tallies[leaf].mass : 0;
    error += error_of(leaf) + (use.miss > 4 ? tallies[leaf].missed : 0);
  }
  // On two axes the few points of the check lie far apart, and may have been lucky.
  return tree_.axes() * error;
}

}  // namespace bspkl
