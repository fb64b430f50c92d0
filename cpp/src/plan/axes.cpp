#include "plan/axes.hpp"

#include <numeric>
#include <set>

namespace bspkl {
namespace {

constexpr std::size_t kMostAxisParts = 200;

double cost_of(Ex e, Domains& domains) {
  const std::vector<double>* values = domains.values(e);
  return values != nullptr ? std::log(static_cast<double>(values->size())) : kTreeAxisCost;
}

/// The greatest step of which all the numbers are whole multiples; 0 if there is no coarse one.
double common_step(std::span<const double> numbers) {
  double step = 0;
  double largest = 0;
  for (double c : numbers) largest = std::max(largest, std::abs(c));
  for (double c : numbers) {
    for (c = std::abs(c); c > 1e-12 * largest;)
      step = std::exchange(c, std::abs(std::remainder(step, c)));
  }
  const bool coarse = step > 1e-7 * largest;
  return coarse ? std::abs(numbers[0]) / std::round(std::abs(numbers[0]) / step) : 0;
}

/// A small cut between the parts of the terms and their variables, found greedily.
class Cut {
 public:
  Cut(Domains& domains, bool branching) : domains_(domains), branching_(branching) {}

  void add(Ex part) {
    for (Ex e : candidates(part)) nodes_.insert(e);
  }

  /// A plain sum keeps its last bits, unless its multiples are here without them.
  void join_rounded() {
    for (Ex e : Exs(nodes_.begin(), nodes_.end())) {
      const Ex core = e->op == Op::kSum ? as_multiple(-e).core : e;
      if (core == e || !nodes_.contains(core)) continue;
      nodes_.erase(e);
      multiples_.emplace_back(e, Multiple{core});
    }
  }

  /// Replaces nodes with their operands while that costs no more.
  void descend() {
    for (bool changed = true; changed;) {
      changed = false;
      for (Ex e : Exs(nodes_.rbegin(), nodes_.rend())) {
        if (e->op == Op::kVariable || e->args.size() > nodes_.size() + 8) continue;
        Exs operands;
        for (Ex a : e->args) {
          for (Ex c : candidates(a)) operands.push_back(c);
        }
        sort_unique(operands);
        double added = 0;
        for (Ex c : operands) added += nodes_.contains(c) ? 0 : cost_of(c, domains_);
        if (added > cost_of(e, domains_) + 1e-9) continue;
        nodes_.erase(e);
        nodes_.insert(operands.begin(), operands.end());
        changed = true;
      }
    }
  }

  /// Each group of nodes with variables in common gives way to those variables, if they are as
  /// cheap.
  Axes finish() {
    Exs chosen;
    for (Exs rest(nodes_.begin(), nodes_.end()); !rest.empty();) {
      Exs group{rest.back()};
      rest.pop_back();
      Exs variables = variables_in(group);
      for (std::size_t i = 0; i < rest.size();) {
        if (std::ranges::none_of(rest[i]->variables, [&](Ex v) { return among(variables, v); })) {
          ++i;
          continue;
        }
        group.push_back(rest[i]);
        rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(std::exchange(i, 0)));
        variables = variables_in(group);
      }
      const bool simpler = variables.size() < 64 && total(variables) <= total(group) + 1e-9;
      chosen.insert(chosen.end(), (simpler ? variables : group).begin(),
                    (simpler ? variables : group).end());
    }
    Axes axes = variable_axes(std::move(chosen), domains_);
    for (const auto& entry : multiples_) {
      if (among(axes.nodes, entry.second.core)) axes.multiples.push_back(entry);
    }
    return axes;
  }

 private:
  double total(const Exs& nodes) {
    return std::accumulate(nodes.begin(), nodes.end(), 0.0,
                           [&](double sum, Ex e) { return sum + cost_of(e, domains_); });
  }

  /// The nodes that could be axes in place of `part`. An axis must be finite, and defined wherever
  /// the branch that reads it is not taken.
  Exs candidates(Ex part) {
    const auto unfit = [&](Ex e) { return e->has_term || (branching_ && e->partial); };
    Exs found;
    if (!unfit(part)) found.push_back(part);
    for (Ex n : found.empty() ? below({&part, 1}, unfit) : Exs()) {
      std::ranges::remove_copy_if(n->args, std::back_inserter(found), unfit);
    }
    std::erase_if(found, [](Ex e) { return e->variables.empty(); });
    for (Ex& e : found) {
      const Multiple multiple = as_multiple(e);
      if (multiple.core == e) continue;
      if (std::ranges::count(multiples_, e, &std::pair<Ex, Multiple>::first) == 0)
        multiples_.emplace_back(e, multiple);
      e = multiple.core;
    }
    return found;
  }

  Domains& domains_;
  bool branching_;
  std::set<Ex> nodes_;
  std::vector<std::pair<Ex, Multiple>> multiples_;
};

}  // namespace

Multiple as_multiple(Ex e) {
  if (e->op != Op::kSum) return {e};
  if (e->args.size() == 1) return {e->args[0], e->numbers[0], e->value};
  const bool lattice = std::ranges::all_of(e->args, &Node::integer, &Ex::operator*);
  const double step = lattice ? common_step(e->numbers) : 0;
  const double scale = step > 0 ? std::copysign(step, e->numbers[0]) : e->numbers[0];
  if (scale == 1 && e->value == 0) return {e};
  std::vector<double> weights;
  for (double c : e->numbers) {
    // Rounding off the last bits lets multiples that were computed in different ways meet.
    int exponent = 0;
    const double fraction = std::frexp(c / scale, &exponent);
    weights.push_back(step > 0 ? std::round(c / scale)
                               : std::ldexp(std::round(std::ldexp(fraction, 48)), exponent - 48));
  }
  return {e->graph->node(Op::kSum, e->args, weights), scale, e->value};
}

Axes variable_axes(Exs variables, Domains& domains) {
  sort_unique(variables);
  Axes axes{std::move(variables)};
  for (Ex e : axes.nodes) {
    axes.cost += cost_of(e, domains);
    axes.trees += domains.values(e) == nullptr ? 1 : 0;
  }
  return axes;
}

Axes cheapest_axes(std::span<const Ex> terms, Ex x, Domains& domains) {
  Exs variables = variables_in(terms);
  std::erase(variables, x);
  const auto direct = [](Ex term) { return term->op == Op::kTable || term->op == Op::kMessage; };
  const auto plain = [&](Ex term) {
    return direct(term) &&
           std::ranges::all_of(term->args, [](Ex a) { return a->op == Op::kVariable; });
  };
  const bool one_real = variables.size() == 1 && variables[0]->has_real;
  if (variables.empty() || std::ranges::all_of(terms, plain) ||
      (one_real &&
       std::ranges::all_of(terms, [&](Ex t) { return direct(t) || t->op == Op::kDensity; }) &&
       below(terms, [](Ex n) { return !n->analytic; }).size() <= terms.size())) {
    return variable_axes(std::move(variables), domains);
  }
  const Exs parts = parts_without(terms, x);
  if (parts.size() > kMostAxisParts) return variable_axes(std::move(variables), domains);
  Cut cut(domains, std::ranges::any_of(depending_on(terms, x), [](Ex n) {
            return n->op == Op::kChoose || n->op == Op::kOr || n->op == Op::kAnd ||
                   n->op == Op::kLogSumExp;
          }));
  for (Ex part : parts) cut.add(part);
  cut.join_rounded();
  cut.descend();
  return cut.finish();
}

}  // namespace bspkl
