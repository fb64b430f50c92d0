#include "inference/peak_watch.hpp"

#include "expression/log_density.hpp"
#include "expression/rewrite.hpp"
#include "expression/solve.hpp"
#include "plan/factor.hpp"
#include "tree/span.hpp"

namespace bspkl {
namespace {

constexpr int kValueSlot = 1 << 23;
constexpr std::size_t kMostWatched = 3;
/// Of more terms than this, which repeat one form, only a few are looked at.
constexpr std::size_t kMostExamined = 12;
/// A summit that falls less than this to its neighbours shows its true height.
constexpr double kResolvedDrop = 4;
/// The flanks of a power law say nothing of how high its peak is.
constexpr double kCuspMargin = 20;

/// Whether `x` reaches a term by one way, which has one inverse. The term then has a landmark at
/// its peak, or is concave enough to show it.
bool is_tame(Ex term, Ex x, const Steps& steps) {
  const Ex head = bare(term);
  if (head == x || head->op == Op::kIndicator || (head != term && term->numbers[0] < 0))
    return true;
  const bool message = head->op == Op::kMessage;
  if (message && steps[message_of(head)].tree_axes() == 0) return true;
  if (head->op == Op::kChoose || head->op == Op::kLogSumExp) {
    return std::ranges::all_of(head->args.subspan(head->op == Op::kChoose ? 1 : 0),
                               [&](Ex part) { return !part->has(x) || is_tame(part, x, steps); });
  }
  if (!message && head->op != Op::kDensity && head->op != Op::kLogBetween &&
      head->op != Op::kLogSigmoid && head->op != Op::kLogNormalCdf)
    return true;
  int ways = 0;
  for (Ex arg : head->args) {
    if (!arg->has(x) || arg->countable) continue;
    if (++ways > (head->op == Op::kLogBetween ? 2 : 1)) return false;
    if (arg == x || polynomial(arg, x, 1).size() == 2) continue;
    const auto found = solve(arg, x, x->graph->placeholder(kValueSlot, {}, false, true));
    if (!found || found->roots.size() != 1) return false;
  }
  return true;
}

/// Raises `highs`, a term's greatest sample in each gap, where it may peak unseen. Returns a bit
/// for each such gap.
unsigned raise_summits(std::span<const double> t, const double* v, double margin, double* highs) {
  const std::size_t gaps = t.size() - 1;
  unsigned hiding = 0;
  int turns = 0;
  double highest = -kInf;
  const auto raise = [&](std::size_t gap, double height) {
    highs[gap] = std::max(highs[gap], height);
    highest = std::max(highest, height);
    hiding |= 1U << gap;
  };
  for (std::size_t j = 1; j < gaps; ++j) {
    const double left = v[j] - v[j - 1];
    const double right = v[j] - v[j + 1];
    const double drop = std::max(std::abs(left), std::abs(right));
    if (!(left * right > 0 && drop < kInf && drop + margin > kResolvedDrop) ||
        drop < 1e-6 + 1e-12 * std::abs(v[j]))
      continue;
    turns += drop > kResolvedDrop ? 1 : 0;
    if (left < 0) continue;
    raise(j - 1, v[j] + drop + margin);
    raise(j, v[j] + drop + margin);
  }
  for (const bool first : {true, false}) {
    const auto at = [&](std::size_t j) { return v[first ? j : gaps - j]; };
    const auto slope = [&](std::size_t j) { return (at(j + 1) - at(j)) / (t[j + 1] - t[j]); };
    const double rise = -slope(1) * (t[1] - t[0]);
    if (rise > kResolvedDrop && rise < kInf &&
        turns_in_end_gap(t.data(), slope(0), slope(1), slope(2)))
      raise(first ? 0 : gaps - 1, at(1) + rise);
  }
  // Waves that the nodes do not resolve may peak in any gap.
  for (std::size_t gap = 0; gap < gaps && turns > 1; ++gap) raise(gap, highest);
  return hiding;
}

}  // namespace

PeakWatch::PeakWatch(Ex log, Ex x, const Steps& steps) {
  Factors factors;
  add_terms(factors, log);
  const Exs terms = logs_of(factors);
  Exs moving;
  Exs rest;
  std::ranges::partition_copy(terms, std::back_inserter(moving), std::back_inserter(rest),
                              [x](Ex term) { return term->has(x); });
  const auto periodic = [](Ex n) { return n->op == Op::kSin || n->op == Op::kCos; };
  const bool wavy = std::ranges::any_of(depending_on(moving, x), periodic);
  Exs wild;
  const std::size_t stride = moving.size() / kMostExamined + 1;
  for (std::size_t k = 0; k < moving.size(); k += stride) {
    // The later terms are the readings, which the last of a run speaks for.
    const auto run = std::span(moving).subspan(k, std::min(stride, moving.size() - k));
    Exs& group = is_tame(run.back(), x, steps) ? rest : wild;
    group.insert(group.end(), run.begin(), run.end());
    // Many terms outweigh the rest, so that their summits are those of the whole.
    if (wild.size() > kMostWatched && !wavy) return;
  }
  if (wild.empty()) return;
  if (wild.size() > kMostWatched) wild = {sum(*x->graph, wild)};
  outputs_ = wild;
  outputs_.insert(outputs_.begin(), sum(*x->graph, rest));
  outputs_ = expand_densities(outputs_);
  for (std::size_t k = 0; k < wild.size(); ++k) {
    const Ex head = bare(wild[k]);
    const bool cusp = head->op == Op::kDensity && has_heavy_tail(head->family);
    terms_.push_back({outputs_[1 + k]->range.hi, cusp ? kCuspMargin : 0});
  }
}

bool PeakWatch::ceilings(std::span<const double> t, lanes::Inputs samples, std::size_t first,
                         Ceilings& out) const {
  const std::size_t gaps = t.size() - 1;
  const auto highs_of = [&](const double* v) {
    Ceilings highs;  // NOLINT(*-member-init)
    for (std::size_t j = 0; j < gaps; ++j) highs[j] = std::max(v[j], v[j + 1]);
    return highs;
  };
  out = highs_of(samples[0] + first);
  unsigned hiding = 0;
  for (std::size_t k = 0; k < terms_.size(); ++k) {
    const double* v = samples[1 + k] + first;
    Ceilings highs = highs_of(v);
    hiding |= raise_summits(t, v, terms_[k].margin, highs.data());
    for (std::size_t j = 0; j < gaps; ++j) out[j] += std::min(highs[j], terms_[k].top);
  }
  for (std::size_t j = 0; j < gaps && hiding != 0; ++j) {
    if ((hiding >> j & 1) == 0 || !(out[j] < kInf)) out[j] = -kInf;
  }
  return hiding != 0;
}

}  // namespace bspkl
