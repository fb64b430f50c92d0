// The part of `Message` that looks for what the nodes of a new tree may have missed.

#include "inference/message.hpp"

namespace bspkl {
namespace {

constexpr std::size_t kFirstEchoes = 256;
constexpr std::size_t kMostEchoes = 8192;
constexpr int kMostProbeRounds = 20;
/// Counted from the usual value, on each side.
constexpr int kFirstTeeth = 127;
constexpr int kMostTeeth = 2000;
constexpr std::size_t kScoutedTeeth = 16;
/// E-folds below the budget at which a far tooth could still move a variance.
constexpr double kDeepestTooth = 18;
/// Scouts are not tried in a leaf with a smaller residual.
constexpr double kTrusted = 0.01;
/// One gap between nodes has this share of a cliff's fall, which is at least so many e-folds.
constexpr double kSheer = 0.9;
constexpr double kLeastFall = 3;
/// A cliff that starts this far below the top is of no account.
constexpr double kDeepestCliff = 40;

}  // namespace

bool Message::proved_zero(std::size_t state, const Leaf& leaf) const {
  std::vector<Interval> box;
  for (std::size_t k = 0; k < strides_.size(); ++k) {
    const Span& span = leaf.spans[tree_axes_[0] == static_cast<int>(k) ? 0 : 1];
    const auto index =
        static_cast<double>(strides_[k] == 0 ? 0 : state / strides_[k] % step_.axes[k].states);
    // The ends of a real span have no mass, and may belong to a neighbour.
    const auto inset = [&](double end) {
      return span.integer || std::isinf(end) ? 0 : 1e-13 * std::abs(end) + 1e-300;
    };
    box.push_back(strides_[k] == 0 ? Interval{span.lo + inset(span.lo), span.hi - inset(span.hi)}
                                   : Interval{index, index});
  }
  const Interval whole = step_.variable.slot ? step_.variable.domain : Interval{0, 0};
  box.push_back(whole);
  if ((*integrand_.bounds)(box).hi == -kInf) return true;
  for (int x = 0; x < step_.variable.states; ++x) {
    box.back() = {static_cast<double>(x), static_cast<double>(x)};
    if ((*integrand_.bounds)(box).hi > -kInf) return false;
  }
  return step_.variable.states > 0;
}

/// Each value of a long integer may leave a bump of its own on a real axis.
bool Message::has_teeth() const {
  return step_.on_line() && step_.variable.slot->integer &&
         !step_.axes[tree_axes_[0]].slot->integer;
}

/// Where narrow features of the inputs come out on the axis, if the tree's nodes could miss them.
/// Of teeth, it lists those whose distance from the usual value lies in `ring`.
std::vector<double> Message::echoes(std::size_t state, Interval ring) const {
  const std::size_t axes = step_.axes.size();
  const Columns row(axes, 1);
  const Columns values(integrand_.row_outputs, 1);
  write_state(state, row, 0, 1);
  const auto sorted_cuts = [](std::vector<Landmark>& marks) {
    std::vector<double> cuts;
    for (const Landmark& m : marks) {
      if (m.kind != Landmark::Kind::kAnchor && std::isfinite(m.x)) cuts.push_back(m.x);
    }
    std::ranges::sort(cuts);
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    return cuts;
  };
  // With the axis undefined, only the landmarks that do not move with it are left.
  std::vector<Landmark> marks;
  if (step_.on_line()) {
    integrand_.rows.run(row.inputs(), values.all(), 1, &inputs_);
    landmarks_of(integrand_, inputs_, row.inputs(), values, 0, {kInf, -kInf}, marks);
    for (double end : {step_.variable.domain.lo, step_.variable.domain.hi})
      marks.push_back({end, Landmark::Kind::kEdge});
  }
  for (int x = 0; x < step_.variable.states; ++x)
    marks.push_back({static_cast<double>(x), Landmark::Kind::kPlain});
  const bool teeth = has_teeth();
  if (teeth) {
    const Interval range = integrand_.range(values, 0);
    const double usual =
        std::round(range.clamp(0.5 * (integrand_.typical.lo + integrand_.typical.hi)));
    marks.clear();
    for (auto k = static_cast<int>(ring.lo); k < static_cast<int>(ring.hi); ++k) {
      for (const double x : {usual - k, usual + k}) {
        if (step_.variable.domain.contains(x)) marks.push_back({x, Landmark::Kind::kPlain});
      }
    }
  }
  const bool points = teeth || !step_.on_line();
  const std::vector<double> fixed = sorted_cuts(marks);

  const LogTree& tree = trees_[state].tree();
  const auto in_rough_leaf = [&](double u) {
    const int leaf = std::isfinite(u) ? tree.locate({u, 0}) : -1;
    return leaf >= 0 && tree[leaf].form == Leaf::Form::kRough && !tree[leaf].spans[0].integer;
  };
  const auto inside_leaf = [&](double u) {
    const int leaf = std::isfinite(u) ? tree.locate({u, 0}) : -1;
    return leaf >= 0 && !tree[leaf].spans[0].integer && tree[leaf].form != Leaf::Form::kZero &&
           std::abs(tree[leaf].spans[0].coordinate(u)) < 0.999;
  };
  std::vector<double> probes;
  const auto follow = [&](const Integrand::Echo& echo, const std::vector<double>& cuts, int moving,
                          double held) {
    const Columns in(2 + axes, cuts.size());
    const Columns out(echo.solutions, cuts.size());
    std::ranges::copy(cuts, in[moving]);
    std::fill_n(in[1 - moving], cuts.size(), held);
    for (std::size_t k = 0; k < axes; ++k) std::fill_n(in[2 + k], cuts.size(), row[k][0]);
    echo.tape.run(in.inputs(), out.all(), cuts.size(), &inputs_);
    for (const double* u : out.all()) {
      // A rough fit may lie far below the cliff that an end of the variable's range leaves, or
      // below a peak that lies beside a cut of the input. A bump on a plateau shows in no fit.
      for (std::size_t i = 0; i < cuts.size() && !points; ++i) {
        if (in_rough_leaf(u[i]) || (echo.read < 0 && inside_leaf(u[i]))) probes.push_back(u[i]);
      }
      for (std::size_t i = points ? 0 : 1; i < cuts.size(); ++i) {
        const double before = points ? u[i] : u[i - 1];
        double middle = 0.5 * (before + u[i]);
        if (step_.axes[tree_axes_[0]].slot->integer) middle = std::round(middle);
        const int leaf = std::isfinite(middle) ? tree.locate({middle, 0}) : -1;
        if (leaf < 0) continue;
        const Span& span = tree[leaf].spans[0];
        const bool narrow = std::abs(span.coordinate(before) - span.coordinate(u[i])) < 0.3;
        if (narrow && std::abs(span.coordinate(middle)) < 0.999) probes.push_back(middle);
      }
    }
  };
  for (const Integrand::Echo& echo : integrand_.echoes) {
    if (echo.read < 0) {
      follow(echo, fixed, 0, 0);
      continue;
    }
    std::vector<double> args;
    for (int output : integrand_.reads[echo.read].row_values)
      args.push_back(output < 0 ? kNaN : values[output][0]);
    marks.clear();
    inputs_.landmarks(integrand_.reads[echo.read].message, echo.axis, args.data(), marks);
    const std::vector<double> cuts = sorted_cuts(marks);
    if (teeth && !cuts.empty()) follow(echo, fixed, 0, cuts[cuts.size() / 2]);
    for (std::size_t i = 0; i < fixed.size() && !teeth; i += fixed.size() / 8 + 1)
      follow(echo, cuts, 1, fixed[i]);
  }
  std::ranges::sort(probes);
  probes.erase(std::unique(probes.begin(), probes.end()), probes.end());
  return probes;
}

/// Keeps the scouts at which the function is far above its fit.
void Message::keep_surprises(std::size_t state, std::vector<Particle>& scouts) {
  const LogTree& tree = trees_[state].tree();
  std::erase_if(scouts, [&](const Particle& p) {
    const int leaf = tree.locate(p.at);
    return leaf < 0 || (tree[leaf].form != Leaf::Form::kZero && tree[leaf].residual < kTrusted);
  });
  if (scouts.empty()) return;
  const Columns points(tree_axes_.size(), scouts.size());
  for (std::size_t i = 0; i < scouts.size(); ++i) {
    for (std::size_t k = 0; k < points.size(); ++k) points[k][i] = scouts[i].at[k];
  }
  const Columns fit(2, scouts.size());
  trees_[state].evaluate(points[0], points.size() == 2 ? points[1] : nullptr, scouts.size(), fit[0],
                         fit[1]);
  std::vector<Integral> truth(scouts.size());
  integrate_state(state, points, {0.1}, truth.data());
  for (std::size_t i = 0; i < scouts.size(); ++i) {
    if (!(truth[i].log > fit[0][i] + 1)) scouts[i].mass = 0;
  }
  std::erase_if(scouts, [](const Particle& p) { return p.mass == 0; });
}

bool Message::has_cliff() const {
  for (std::size_t state = 0; state < trees_.size() && tree_axes_.size() == 1; ++state) {
    const LogTree& tree = trees_[state].tree();
    double top = -kInf;
    double highest_cliff = -kInf;
    for (int i = 0; i < tree.size(); ++i) {
      const auto& values = tree[i].values;
      double fall = 0;
      double variation = 0;
      double brink = 0;
      for (std::size_t j = 1; j < values.size(); ++j) {
        const double step = std::abs(values[j] - values[j - 1]);
        top = std::max(top, values[j]);
        variation += step;
        if (step > fall) brink = std::max(values[j], values[j - 1]);
        fall = std::max(fall, step);
      }
      if (fall > std::max(kLeastFall, kSheer * variation) && variation < kInf)
        highest_cliff = std::max(highest_cliff, brink);
    }
    if (highest_cliff > top - kDeepestCliff) return true;
  }
  return false;
}

void Message::forget() {
  trees_.clear();
  lines_.clear();
}

/// Refines a tree where it has mass of its own, and looks for what its nodes may have missed.
void Message::explore(std::size_t state) {
  AdaptiveTree& tree = trees_[state];
  const AdaptiveTree::Oracle truth = oracle(state);
  if (!tree.search_zeros(truth, [&](const Leaf& leaf) { return proved_zero(state, leaf); }))
    complete_ = false;
  if (has_teeth() && !integrand_.echoes.empty()) tree.rely_on_probes();
  tree.refine_by_own_mass(truth, budget_);
  if (integrand_.echoes.empty()) return;
  follow_echoes(state, {0, kFirstTeeth});
  // Teeth may stand further apart the further out they are, or evidence may have moved them there.
  bool more = false;
  for (int from = kFirstTeeth; has_teeth() && from < kMostTeeth; from *= 2)
    more = follow_echoes(state, {1.0 * from, 2.0 * from});
  if (more) too_many_teeth_ = true;
}

/// Cuts a tree at the echoes that it has missed. Returns whether there were any.
bool Message::follow_echoes(std::size_t state, Interval ring) {
  AdaptiveTree& tree = trees_[state];
  const AdaptiveTree::Oracle truth = oracle(state);
  const bool outer = ring.lo > 0;
  const double depth = outer ? kDeepestTooth - std::log(budget_) : kInf;
  int round = 0;
  // A share of the echoes goes first, since each cut does away with those around it.
  for (; round < kMostProbeRounds; ++round) {
    const std::vector<double> all = echoes(state, ring);
    const auto surprised = [&](std::size_t most) {
      std::vector<double> some;
      for (std::size_t i = 0; i < all.size(); i += all.size() / most + 1) some.push_back(all[i]);
      return tree.probe(truth, some, budget_, depth);
    };
    if (outer && round == 0
            ? !surprised(kScoutedTeeth)
            : !surprised(kFirstEchoes) && (all.size() < kFirstEchoes || !surprised(kMostEchoes)))
      break;
    tree.refine_by_own_mass(truth, budget_);
  }
  return round > 0;
}

}  // namespace bspkl
