#include "plan/spikes.hpp"

namespace bspkl {
namespace {

constexpr double kMostSpikeStates = 16;
/// A spike is narrower than this share of what all states cover.
constexpr double kSpikeShare = 0.1;

void add_parameters(const Conditional& c, Exs& all) {
  all.insert(all.end(), c.args.begin(), c.args.end());
  for (const Conditional& part : c.parts) add_parameters(part, all);
}

bool has_spike(const Conditional& c, Ex selector, Guide& guide) {
  const auto median = [&](Ex e) {
    if (e->constant()) return e->value;
    const Interval usual = guide.typical(e);
    return 0.5 * (usual.lo + usual.hi);
  };
  Interval covered{kInf, -kInf};
  double least = kInf;
  for (int k = 0; k <= static_cast<int>(selector->range.width()); ++k) {
    const Conditional part = c.substituted({{selector, number(selector, selector->range.lo + k)}});
    const Ex low = part.sample(number(selector, -1));
    const double start = median(low);
    const double width = median(part.sample(number(selector, 1)) - low);
    if (!(width > 0)) continue;
    covered = hull(covered, {start, start + width});
    least = std::min(least, width);
  }
  return least < kSpikeShare * covered.width();
}

}  // namespace

void note_spikes(Ex x, Guide& guide, RandomVariables& variables) {
  const Conditional& c = variables.conditionals.at(x);
  Exs parameters;
  add_parameters(c, parameters);
  const Exs parents = variables_in(parameters);
  if (x->integer || std::ranges::all_of(parents, &Node::integer, &Ex::operator*)) return;
  for (Ex parent : parents) {
    if (parent->integer && parent->range.width() < kMostSpikeStates && has_spike(c, parent, guide))
      variables.spiked[parent].push_back(x);
  }
}

bool buries_spike(const Exs& terms, Ex selector, const RandomVariables& variables) {
  const auto found = variables.spiked.find(selector);
  if (found == variables.spiked.end()) return false;
  const Exs present = variables_in(terms);
  return std::ranges::count_if(present, &Node::has_real, &Ex::operator*) > 1 &&
         std::ranges::any_of(found->second, [&](Ex x) { return among(present, x); });
}

Factors with_spikes_apart(const Factors& factors, Ex x, const RandomVariables& variables) {
  Factors result;
  for (const Factor& f : factors) {
    const auto selects = [&](Ex v) { return v != x && buries_spike({f.log}, v, variables); };
    const auto selector = std::ranges::find_if(f.log->variables, selects);
    Exs with;
    Exs without;
    const Ex zero = number(x, 0);
    for (int k = 0; selector != f.log->variables.end() && k <= (*selector)->range.width(); ++k) {
      const Ex branch = substitute(f.log, *selector, number(x, (*selector)->range.lo + k));
      with.push_back(branch->has(x) ? branch : zero);
      without.push_back(branch->has(x) ? zero : branch);
    }
    if (variables_in(without).empty() || variables_in(with).empty()) {
      result.push_back(f);
      continue;
    }
    for (const Exs& branches : {with, without})
      result.push_back({choose(*selector - (*selector)->range.lo, branches), {}});
  }
  return result;
}

}  // namespace bspkl
