#include "plan/eliminator.hpp"

#include <random>
#include <set>

#include "plan/closed_forms.hpp"
#include "plan/knots.hpp"
#include "plan/remembered_orders.hpp"
#include "plan/spikes.hpp"

namespace bspkl {
namespace {

constexpr double kDiagonalKinkCost = 0.6 * kTreeAxisCost;
constexpr double kCombCost = 0.2 * kTreeAxisCost;
constexpr double kSpikeCost = 3 * kTreeAxisCost;
/// Another order is tried while the planning so far is cheap beside the work that it could save.
constexpr int kMostRestarts = 12;
constexpr double kWorkPerPlannedNode = 2e4;
constexpr double kMostPlannedNodes = 1e5;
constexpr double kReadsPerAxis = 100;
constexpr std::size_t kFewestMerged = 4;
constexpr std::size_t kLightestMerged = 200;
/// Scores are brought up to date at once only where that is this cheap.
constexpr std::size_t kMostEager = 24;

bool is_barren(const Factors& factors, Ex x) {
  return factors.size() == 1 && factors[0].owner == x;
}

}  // namespace

/// The factors of one reduction, and its variables by the cost of eliminating them.
class Eliminator::Queue {
 public:
  Queue(Eliminator& owner, std::span<const Ex> keep, bool order_barren, int attempt)
      : owner_(owner),
        keep_(keep),
        order_barren_(order_barren),
        random_(attempt + 1),
        noise_(attempt == 0       ? 0
               : attempt % 2 == 1 ? 0.5
                                  : kTreeAxisCost + 1) {}

  void add(const Factor& factor) {
    for (Ex x : factor.log->variables) {
      if (among(keep_, x)) continue;
      variables_[x].factors.push_back(factors_.size());
      stale_.insert(x);
    }
    factors_.push_back(factor);
  }

  /// The next variable, or null. A stale score is trusted while no step gets wider for it.
  Ex next() {
    if (stale_.size() == 1 && queue_.empty() && !factors_of(*stale_.begin()).empty())
      return *stale_.begin();
    for (bool all = queue_.empty();; all = true) {
      for (Ex x : Exs(all || recent_.size() > kMostEager ? Exs() : recent_)) {
        if (stale_.contains(x) && variables_[x].factors.size() <= kMostEager) score(x);
      }
      recent_.clear();
      while (all && !stale_.empty()) score(*stale_.begin());
      while (!queue_.empty() && stale_.contains(queue_.begin()->second))
        score(queue_.begin()->second);
      if (queue_.empty()) return {};
      if (all || queue_.begin()->first <= widest_ + 0.05) break;
    }
    widest_ = std::max(widest_, queue_.begin()->first);
    return queue_.begin()->second;
  }

  /// The variable with this slot, if it is still here.
  Ex find(double slot) {
    if (by_slot_.empty()) {
      for (const auto& entry : variables_) by_slot_.emplace(entry.first->value, entry.first);
    }
    const auto found = by_slot_.find(slot);
    return found == by_slot_.end() || factors_of(found->second).empty() ? Ex() : found->second;
  }

  /// Removes a variable and its factors.
  Factors take(Ex x) {
    Factors taken = factors_of(x);
    for (std::size_t i : variables_[x].factors) factors_[i] = {};
    queue_.erase({variables_[x].cost, x});
    stale_.erase(x);
    recent_ = variables_in(logs_of(taken));
    std::erase_if(recent_, [&](Ex v) { return v == x || among(keep_, v); });
    stale_.insert(recent_.begin(), recent_.end());
    return taken;
  }

  Factors rest() {
    std::erase_if(factors_, [](const Factor& f) { return !f.log; });
    return std::move(factors_);
  }

 private:
  struct Entry {
    std::vector<std::size_t> factors;
    double cost = 0;
  };

  Factors factors_of(Ex x) {
    std::vector<std::size_t>& indices = variables_[x].factors;
    std::erase_if(indices, [&](std::size_t i) { return !factors_[i].log; });
    Factors found;
    for (std::size_t i : indices) found.push_back(factors_[i]);
    return found;
  }

  void score(Ex x) {
    queue_.erase({variables_[x].cost, x});
    stale_.erase(x);
    const Factors factors = factors_of(x);
    if (factors.empty()) return;
    const double cost = owner_.cost(factors, x, order_barren_);
    // Of equals, the one with fewer terms goes first: children before the hub that they share.
    const double luck = cost < 0 ? 0 : noise_ * static_cast<double>(random_() % 1000) / 1000;
    queue_.emplace(variables_[x].cost =
                       cost + luck + (cost < 0 ? 0 : 1e-3 * std::min<double>(factors.size(), 20)),
                   x);
  }

  Eliminator& owner_;
  std::span<const Ex> keep_;
  bool order_barren_;
  std::minstd_rand random_;
  double noise_;
  Factors factors_;
  ExMap<Entry> variables_;
  std::set<std::pair<double, Ex>> queue_;
  std::set<Ex> stale_;
  std::unordered_map<double, Ex> by_slot_;
  Exs recent_;
  double widest_ = -1;
};

Axes Eliminator::axes_for(Exs& terms, Ex x, Exs& outside) {
  Axes axes = cheapest_axes(terms, x, domains_);
  if (axes.trees < 2) return axes;
  Exs divided = divided_out(terms, x);
  if (divided == terms) return axes;
  const Exs jacobians(divided.begin() + std::ssize(terms), divided.end());
  divided.resize(terms.size());
  Axes other = cheapest_axes(divided, x, domains_);
  if (other.cost >= axes.cost) return axes;
  outside = jacobians;
  terms = std::move(divided);
  return other;
}

double Eliminator::cost(const Factors& factors, Ex x, bool order_barren) {
  poll_();
  const auto listed = [&](Ex v) { return domains_.values(v) != nullptr; };
  if (is_barren(factors, x) &&
      !(order_barren && std::ranges::all_of(factors[0].log->variables, listed)))
    return -1;
  Exs terms = logs_of(factors);
  const auto deltas = std::ranges::count_if(terms, [](Ex t) { return t->op == Op::kDelta; });
  if (deltas > (x->integer ? 0 : 1)) return 1e9;
  Exs outside;
  const Axes axes = axes_for(terms, x, outside);
  if (buries_spike(terms, x, domains_.variables())) return axes.cost + kSpikeCost;
  // The sum over a long integer may leave a comb on a real axis, and the other order never does.
  const bool comb =
      x->integer && !listed(x) && std::ranges::any_of(axes.nodes, &Node::has_real, &Ex::operator*);
  if (comb || axes.trees != 2) return axes.cost + (comb ? kCombCost : 0);
  if (!x->integer && x->range.lo == 0 && by_euler_integral(terms, x)) return axes.cost - 1;
  const auto crosses = [x](const Knot& k) {
    return k.hard() && k.zero->has(x) && k.zero->variables.size() > 1;
  };
  const bool kinked = std::ranges::any_of(knots_of(sum(graph_, terms), steps()), crosses) &&
                      kinked_diagonally(builder_.draft(graph_, terms, x, axes));
  return axes.cost + (kinked ? kDiagonalKinkCost : 0);
}

Ex Eliminator::integral(Exs terms, Ex x) {
  if (std::ranges::none_of(terms, [](Ex t) { return t->op == Op::kDelta; })) {
    if (const Ex closed = by_cdf(terms, x)) return closed;
    if (const Ex closed = by_euler_integral(terms, x)) return closed;
  }
  Exs logs;
  const Axes axes = axes_for(terms, x, logs);
  const Ex closed = axes.trees > 0 ? by_listing(terms, x) : Ex();
  logs.push_back(closed ? closed : builder_.add(builder_.draft(graph_, terms, x, axes)));
  return sum(graph_, logs);
}

Factors Eliminator::eliminate(const Factors& factors, Ex x, Exs* integrated) {
  if (is_barren(factors, x)) {
    if (integrated != nullptr) *integrated = logs_of(factors);
    return {};
  }
  Factors split;
  for (const Factor& f : factors) add_terms(split, f.log);
  if (!domains_.variables().spiked.empty())
    split = with_spikes_apart(split, x, domains_.variables());
  Factors result;
  Exs terms;
  for (const Factor& f : merged(std::move(split))) {
    if (f.log->has(x)) {
      terms.push_back(f.log);
    } else {
      result.push_back(f);
    }
  }
  Exs others = variables_in(terms);
  std::erase(others, x);
  if (integrated != nullptr) *integrated = terms;
  add_terms(result, integral(std::move(terms), x));
  keep_present(others, result);
  return result;
}

/// The work of the steps from `first_step` on that the factors read.
double Eliminator::work_of(const Factors& factors, int first_step) const {
  double work = 0;
  std::set<int> pending;
  for (Ex n : below(logs_of(factors), [](Ex e) { return e->has_term; })) {
    if (n->op != Op::kMessage) continue;
    const Step& step = steps()[message_of(n)];
    pending.insert(message_of(n));
    work += step.nested ? step.point_work *
                              std::pow(kReadsPerAxis, std::min<std::size_t>(n->variables.size(), 3))
                        : 0;
  }
  while (!pending.empty() && *pending.rbegin() >= first_step) {
    const Step& step = steps()[pending.extract(*pending.rbegin()).value()];
    work += step.work;
    pending.insert(step.inputs.begin(), step.inputs.end());
  }
  return work;
}

Factors Eliminator::reduce(const Factors& factors, std::span<const Ex> keep,
                           std::vector<Elimination>* history) {
  RememberedOrders::Order* known = RememberedOrders::entry(factors, keep, history != nullptr);
  if (known != nullptr && !known->empty()) {
    RememberedOrders::Order slots = *known;
    return reduce_once(factors, keep, history, 0, slots);
  }
  int first_own = 0;  // Steps that the factors read already are the same in any order.
  for (Ex n : below(logs_of(factors), [](Ex e) { return e->has_term; })) {
    if (n->op == Op::kMessage) first_own = std::max(first_own, message_of(n) + 1);
  }
  const int nodes_before = graph_.size();
  RememberedOrders::Order best_slots;
  Factors best = reduce_once(factors, keep, history, 0, best_slots);
  double least = work_of(best, first_own);
  for (int attempt = 1; attempt <= kMostRestarts; ++attempt) {
    const double spent =
        graph_.size() - nodes_before + 50.0 * attempt * static_cast<double>(factors.size());
    if (least < kWorkPerPlannedNode * spent || spent > kMostPlannedNodes) break;
    std::vector<Elimination> order;
    RememberedOrders::Order slots;
    Factors other =
        reduce_once(factors, keep, history != nullptr ? &order : nullptr, attempt, slots);
    if (const double work = work_of(other, first_own); work < 0.7 * least) {
      least = work;
      best = std::move(other);
      best_slots = std::move(slots);
      if (history != nullptr) *history = std::move(order);
    }
  }
  if (known != nullptr) *known = std::move(best_slots);
  return best;
}

Factors Eliminator::reduce_once(const Factors& factors, std::span<const Ex> keep,
                                std::vector<Elimination>* history, int attempt,
                                std::vector<double>& slots) {
  Queue queue(*this, keep, history != nullptr, attempt);
  for (const Factor& f : factors) queue.add(f);
  for (std::size_t i = 0;; ++i) {
    Ex x = i < slots.size() ? queue.find(slots[i]) : Ex();
    if (!x) {
      x = queue.next();
      if (!x) break;
      slots.resize(i);
      slots.push_back(x->value);
    }
    Exs terms;
    Factors result = eliminate(queue.take(x), x, history != nullptr ? &terms : nullptr);
    for (const Factor& f : result) queue.add(f);
    if (history != nullptr) history->push_back({x, std::move(result), std::move(terms)});
  }
  return queue.rest();
}

Ex Eliminator::product_of(const Exs& terms, const Exs& variables) {
  const Axes axes = variable_axes(variables, domains_);
  const auto messages =
      std::ranges::count_if(terms, [](Ex t) { return bare(t)->op == Op::kMessage; });
  if (axes.trees > 2 || axes.cost > 2 * kTreeAxisCost + 2 ||
      (static_cast<std::size_t>(messages) < kFewestMerged &&
       below(terms, [](Ex n) { return !n->constant(); }).size() < kLightestMerged)) {
    return {};
  }
  // Children computed on the spot are exact wherever the product's own peak turns out to be.
  Exs inputs;
  for (Ex term : terms) {
    const Ex read = bare(term);
    inputs.push_back(read->op == Op::kMessage ? substitute(term, read, builder_.nested(read))
                                              : term);
  }
  Step step = builder_.draft(graph_, inputs, {}, axes);
  const auto jumps = std::ranges::count(step.kinks, 0, &Knot::order);
  return kinked_diagonally(step) || jumps > 4 ? Ex() : builder_.add(std::move(step));
}

Factors Eliminator::merged(Factors factors) {
  double size = 0;
  for (const Factor& f : factors) size += f.log->size;
  if (factors.size() < kFewestMerged && size < kLightestMerged) return factors;

  // A term joins the group of the widest set of variables that covers it, unless it may be needed
  // as a limit, a peak, or the density of a barren variable.
  std::map<Exs, Exs> groups;
  Factors result;
  for (const Factor& f : factors) {
    const Op op = bare(f.log)->op;
    if (f.owner || f.log->variables.empty() || op == Op::kIndicator || op == Op::kDelta ||
        (op == Op::kDensity && factors.size() < 40)) {
      result.push_back(f);
    } else {
      groups[{f.log->variables.begin(), f.log->variables.end()}].push_back(f.log);
    }
  }
  for (auto& [variables, terms] : groups) {
    const auto wider = std::ranges::find_if(groups, [&](const auto& other) {
      return other.first.size() > variables.size() && other.first.size() <= 2 &&
             other.second.size() >= kFewestMerged && std::ranges::includes(other.first, variables);
    });
    if (wider == groups.end()) continue;
    wider->second.insert(wider->second.end(), terms.begin(), terms.end());
    terms.clear();
  }
  for (const auto& [variables, terms] : groups) {
    const Ex product = terms.empty() ? Ex() : product_of(terms, variables);
    for (Ex term : product ? Exs{product} : terms) result.push_back({term, {}});
  }
  return result;
}

int Eliminator::root(const Factors& factors, Ex x) {
  return message_of(builder_.add(builder_.draft(graph_, logs_of(factors), x, {})));
}

}  // namespace bspkl
