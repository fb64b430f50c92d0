#include "plan/parts.hpp"

#include "expression/log_density.hpp"
#include "plan/axes.hpp"
#include "plan/branches.hpp"
#include "plan/guide.hpp"
#include "plan/ties.hpp"

namespace bspkl {
namespace {

constexpr std::size_t kMostParts = 512;

/// If a term bounds `value`, the same bound on `t`. With a solution substituted for one variable,
/// the algebra might not see that the others drop out.
Ex with_bound_on(Ex term, Ex value, Ex t) {
  if (term->op != Op::kIndicator) return term;
  const Ex test = term->args[0]->op == Op::kNot ? term->args[0]->args[0] : term->args[0];
  if (test->op != Op::kPositive) return term;
  const Multiple gap = as_multiple(test->args[0]);
  const Multiple own = as_multiple(value);
  if (gap.core != own.core) return term;
  return substitute(term, test->args[0], gap.scale / own.scale * (t - own.offset) + gap.offset);
}

/// Puts `t` for a sum over one variable where a term has its density. Behind a substituted root,
/// the peaks of that density could not be found.
Ex with_densities_on(Ex term, Ex value, Ex t) {
  if (value->op != Op::kSum || value->args.size() < 2 || value->variables.size() > 1) return term;
  const Ex first = *std::ranges::max_element(value->args, {}, [](Ex a) { return a->size; });
  const double weight = value->numbers[position(value->args, first)];
  Substitution change;
  for (Ex n : below({&term, 1}, [](Ex e) { return e->has_term; })) {
    const Ex z = n->op == Op::kDensity ? n->args[0] : Ex();
    if (!z || z->op != Op::kSum || !std::ranges::includes(z->args, value->args)) continue;
    const double k = z->numbers[position(z->args, first)] / weight;
    change.emplace_back(z, z - k * value + k * t);
  }
  return change.empty() ? term : substitute(term, change);
}

class PartPlanner {
 public:
  PartPlanner(Problem& problem, Domains& domains, const Steps& steps, const PlanRoot& root)
      : problem_(problem), graph_(problem.graph), domains_(domains), steps_(steps), root_(root) {}

  std::vector<Part> all(Ex value, const Factors& factors) {
    std::vector<Part> parts;
    for (const Branch& branch : branches_of(value).value_or(std::vector<Branch>())) {
      Factors guarded = factors;
      add_terms(guarded, indicator(branch.guard));
      if (!branch.value->countable) {
        add_density(branch.value, guarded, parts);
      } else if (!add_atoms(branch.value, std::move(guarded), parts)) {
        return {};
      }
    }
    return parts;
  }

 private:
  Part along(Factors factors, Ex t) {
    const int step = root_(std::move(factors), t);
    return {step, {}, steps_[step].variable.slot};
  }

  /// The density of `value` at t is the integral of a delta, which is solved for one variable.
  void add_density(Ex value, Factors factors, std::vector<Part>& parts) {
    if (value->op == Op::kVariable) return parts.push_back(along(std::move(factors), value));
    if (const Multiple m = as_multiple(value);
        m.core != value && m.core->range != Interval{} && value->args.size() == 1) {
      // Other units would round away the mass that crowds against an end of the range.
      const std::size_t first = parts.size();
      add_density(m.core, std::move(factors), parts);
      for (Part& part : std::span(parts).subspan(first))
        part.value = m.scale * part.value + m.offset;
      return;
    }
    if (!saturates(value)) return add_solved_density(value, std::move(factors), parts);
    // Each half is measured from its own end, for the same reason.
    const Ex a = value->args[0];
    for (const double side : {-1, 1}) {
      Factors half = factors;
      add_terms(half, indicator(above_zero(side * a, true)));
      const bool tanh = value->op == Op::kTanh;
      const Ex distance = tanh ? 2 * call(Op::kSigmoid, -2 * side * a) : call(value->op, -side * a);
      const std::size_t first = parts.size();
      add_solved_density(distance, std::move(half), parts);
      for (Part& part : std::span(parts).subspan(first))
        part.value = -side * part.value + (tanh || side > 0 ? side : 0);
    }
  }

  /// Whether a sigmoid, or the like, is often within 1e-9 of 1 or -1.
  bool saturates(Ex value) {
    const double far = value->op == Op::kSigmoid ? 20 : value->op == Op::kTanh ? 10 : 6;
    if (value->op != Op::kSigmoid && value->op != Op::kTanh && value->op != Op::kNormalCdf)
      return false;
    const Interval usual = Guide(problem_).typical(value->args[0]);
    const Interval likely = intersect(value->args[0]->range,
                                      {usual.lo - 3 * usual.width(), usual.hi + 3 * usual.width()});
    return likely.hi > far || (value->op == Op::kTanh && likely.lo < -far);
  }

  void add_solved_density(Ex value, Factors factors, std::vector<Part>& parts) {
    const Ex t = problem_.variables.add_plain(value, value->range, false);
    for (Factor& f : factors) {
      f.log = with_bound_on(f.log, value, t);
      if (!f.owner) f.log = with_densities_on(f.log, value, t);
    }
    ExMap<double> readers;
    for (const Factor& f : factors) {
      for (Ex x : f.log->variables)
        readers[x] += f.log->op == Op::kIndicator                                  ? 0.01
                      : f.log->op == Op::kDensity && has_heavy_tail(f.log->family) ? 0.1
                                                                                   : 1;
    }
    const auto found = invert(value, t, [&](Ex x) { return readers[x]; });
    if (!found) {
      const Ex gap = value - t;
      factors.push_back({graph_.node(Op::kDelta, {&gap, 1}), {}});
      return parts.push_back(along(std::move(factors), t));
    }
    for (const Root& solution : found->roots) {
      Factors solved = substitute(factors, {{found->variable, solution.value}});
      add_terms(solved,
                indicator(both(solution.guard, within(solution.value, found->variable->range))));
      add_terms(solved, -solution.log_slope);
      parts.push_back(along(std::move(solved), t));
    }
  }

  bool add_atoms(Ex value, Factors factors, std::vector<Part>& parts) {
    if (value->constant()) {
      parts.push_back({root_(std::move(factors), {}), {value->value}});
      return true;
    }
    // A function of one integer has that integer's distribution, moved.
    Ex core = value;
    Ex outer = graph_.placeholder(0, {}, false, false);
    const Ex hole = outer;
    while (core->op != Op::kVariable && domains_.values(core) == nullptr) {
      const Multiple m = as_multiple(core);
      Exs inner;
      std::ranges::remove_copy_if(core->args, std::back_inserter(inner), &Node::constant,
                                  &Ex::operator*);
      if (core->variables.size() == 1 && core->variables[0]->integer) inner = {core->variables[0]};
      if (m.core == core && (inner.size() != 1 || !inner[0]->countable)) break;
      outer =
          substitute(outer, hole,
                     m.core != core ? m.scale * hole + m.offset : substitute(core, inner[0], hole));
      core = m.core != core ? m.core : inner[0];
    }
    const std::vector<double>* listed = domains_.values(core);
    if (const Ex part = listed == nullptr ? listed_part(core) : Ex()) {
      return std::ranges::all_of(*domains_.values(part), [&](double v) {
        Factors given = factors;
        add_terms(given, indicator(same_value(part, graph_.constant(v))));
        return parts.size() < kMostParts &&
               add_atoms(substitute(value, part, graph_.constant(v)), std::move(given), parts);
      });
    }
    if (listed == nullptr && !core->integer) return false;
    const Ex index = listed != nullptr && core->op != Op::kVariable ? domains_.index(core) : core;
    Ex t = index;
    if (index->op != Op::kVariable) {
      t = problem_.variables.add_plain(
          index,
          listed != nullptr ? Interval{0, static_cast<double>(listed->size()) - 1} : index->range,
          true);
      if (listed != nullptr) problem_.variables.labels.push_back(t);
      equate(index, t, factors);
    }
    Part part = along(std::move(factors), t);
    if (const int states = steps_[part.step].variable.states; states > 0) {
      for (int k = 0; k < states; ++k) {
        const double v = listed != nullptr ? (*listed)[k] : t->range.lo + k;
        part.atoms.push_back(outer == hole ? v
                                           : substitute(outer, hole, graph_.constant(v))->value);
      }
    }
    part.value = substitute(outer, hole, part.value);
    parts.push_back(std::move(part));
    return true;
  }

  /// A part with few values, if fixing such parts leaves a function of one long integer. A plain
  /// sum of integers has no gaps, and needs no such help.
  Ex listed_part(Ex value) {
    const auto is_long = [&](Ex x) { return x->integer && domains_.values(x) == nullptr; };
    const auto simple = [&](Ex a) {
      return a->op == Op::kVariable || domains_.values(a) != nullptr;
    };
    if (value->op == Op::kVariable ||
        (value->integer && value->op == Op::kSum && std::ranges::all_of(value->args, simple)))
      return {};
    if (value->integer && std::ranges::count_if(value->variables, is_long) != 1) return {};
    const Exs nodes = below({&value, 1}, [](Ex n) { return n->countable && !n->constant(); });
    for (auto n = nodes.rbegin(); n != nodes.rend(); ++n) {
      const std::vector<double>* values = domains_.values(*n);
      if (values != nullptr && values->size() <= kMostParts / 8) return *n;
    }
    return {};
  }

  /// Adds `index == t`, by substitution if a long integer variable can be solved for.
  void equate(Ex index, Ex t, Factors& factors) {
    for (auto x = index->variables.rbegin(); x != index->variables.rend(); ++x) {
      const Exs line =
          (*x)->integer && domains_.values(*x) == nullptr ? polynomial(index, *x, 1) : Exs();
      if (line.size() != 2 || !(line[1]->is(1) || line[1]->is(-1))) continue;
      const Ex solution = line[1] * (t - line[0]);
      factors = substitute(factors, {{*x, solution}});
      return add_terms(factors, indicator(within(solution, (*x)->range)));
    }
    add_terms(factors, indicator(equal(index, t)));
    keep_present({&t, 1}, factors);
  }

  Problem& problem_;
  Graph& graph_;
  Domains& domains_;
  const Steps& steps_;
  const PlanRoot& root_;
};

}  // namespace

std::vector<Part> parts_of(Ex value, const Factors& factors, Problem& problem, Domains& domains,
                           const Steps& steps, const PlanRoot& root) {
  return PartPlanner(problem, domains, steps, root).all(value, factors);
}

}  // namespace bspkl
