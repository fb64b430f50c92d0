#include "plan/plan.hpp"

#include <set>

#include "expression/log_density.hpp"
#include "plan/gaussian.hpp"
#include "plan/gaussian_rows.hpp"
#include "plan/junction_tree.hpp"
#include "plan/lines.hpp"
#include "plan/parts.hpp"
#include "plan/sums.hpp"

namespace bspkl {
namespace {

constexpr double kWorkPerPlannedTerm = 1e5;
constexpr std::size_t kMostLongTerms = 4;

class Planner {
 public:
  Planner(Problem& problem, const Joint& joint, double block_width, const Request& request,
          Plan& plan)
      : problem_(problem),
        graph_(problem.graph),
        block_width_(block_width),
        special_rules_(request.special_rules),
        steps_(plan.steps),
        domains_(problem.variables),
        eliminator_(graph_, plan.steps, domains_, request.poll),
        factors_(without_barren(joint.factors, variables_in(joint.values))) {
    collapse_long_sums();
  }

  /// Plans the whole integral. `wanted` are the variables whose marginals may be asked for.
  int evidence(Exs wanted) {
    for (Ex& x : wanted) x = with_long_sums(x);
    blocks_.emplace(graph_, without_barren(factors_, variables_in(wanted)), long_sums_,
                    block_width_);
    problem_.rounding += blocks_->rounding();
    tree_.emplace(graph_, eliminator_, split_by_branch(blocks_->factors()));
    evidence_ = constant_step(tree_->total());
    take({{}, {{evidence_}}});
    return evidence_;
  }

  [[nodiscard]] int gaussians() const { return blocks_->size(); }
  [[nodiscard]] bool declined() const { return declined_ || blocks_->declined(); }

  Target event(Ex holds) {
    Factors factors = factors_;
    const Ex simple = collapsed(with_long_sums(holds), factors);
    add_terms(factors, indicator(simple));
    return {{}, {{root(std::move(factors), {}), {1}}}, evidence_};
  }

  Target marginal(Ex value) {
    value = with_long_sums(value);
    Exs members;
    Exs outer;
    for (Ex x : value->variables) (blocks_->eliminated(x) ? members : outer).push_back(x);
    Target shared;
    Ex line = members.size() == 1 ? members[0] : Ex();
    if (members.size() > 1) line = line_in(value, [&](Ex x) { return among(members, x); });
    if (line && line->variables.size() < members.size()) line = {};
    if (members.empty() || line) {
      const auto first_new = static_cast<std::ptrdiff_t>(steps_.size());
      shared = members.empty() ? from_tree(value, outer, {}) : of_member(value, line, outer);
      // Planning from scratch has a price too, so it is tried only against a step that costs more.
      const double price = kWorkPerPlannedTerm * static_cast<double>(factors_.size() + 20);
      // Nor does a member that is a mixture along one line gain by it.
      const auto cheap = [&](const Step& step) {
        return step.work < price || (line && step.tree_axes() < 2 && !step.nested);
      };
      if (work_of(shared) < kInf && std::all_of(steps_.begin() + first_new, steps_.end(), cheap))
        return shared;
    }
    Factors factors = factors_;
    const Ex simple = value->countable ? collapsed(value, factors) : value;
    const auto first_new = static_cast<std::ptrdiff_t>(steps_.size());
    Target alone{{}, parts_of(simple, factors), evidence_};
    if (!members.empty() && !line) return alone;
    // Two axes that a block would have removed tend to hold a ridge, which costs more than it
    // seems.
    const bool flat = std::all_of(steps_.begin() + first_new, steps_.end(),
                                  [](const Step& s) { return s.tree_axes() < 2; });
    return added_work(shared) <= (flat              ? 1
                                  : members.empty() ? 3
                                                    : 30) *
                                     added_work(alone)
               ? shared
               : alone;
  }

  void take(const Target& target) { taken_.merge(added_steps(target)); }

  [[nodiscard]] double work_of(const Target& target) const {
    double work = target.parts.empty() && !target.closed_form ? kInf : 0;
    for (const Part& part : target.parts) work += steps_[part.step].total_work;
    return work;
  }

 private:
  /// The steps that a target needs beyond those of the targets before it.
  [[nodiscard]] std::set<int> added_steps(const Target& target) const {
    std::set<int> added;
    std::vector<int> pending;
    for (const Part& part : target.parts) pending.push_back(part.step);
    while (!pending.empty()) {
      const int step = pending.back();
      pending.pop_back();
      if (taken_.contains(step) || !added.insert(step).second) continue;
      pending.insert(pending.end(), steps_[step].inputs.begin(), steps_[step].inputs.end());
    }
    return added;
  }

  [[nodiscard]] double added_work(const Target& target) const {
    double work = target.parts.empty() ? kInf : 0;
    for (int step : added_steps(target)) work += steps_[step].work;
    return work;
  }

  int constant_step(Ex log) { return eliminator_.root({{log, {}}}, {}); }

  int root(Factors factors, Ex x) {
    const Exs keep = x ? Exs{x} : Exs();
    const GaussianBlocks blocks(graph_, without_barren(std::move(factors), keep), keep,
                                block_width_);
    declined_ = declined_ || blocks.declined();
    return eliminator_.root(eliminator_.reduce(split_by_branch(blocks.factors()), keep), x);
  }

  Target from_tree(Ex value, const Exs& variables, const Factor& extra) {
    auto [factors, total] = tree_->around(variables);
    if (extra.log) factors.push_back(extra);
    if (value->variables.size() == 1) factors = mixed(std::move(factors), value->variables[0]);
    return {{}, parts_of(value, factors), constant_step(total)};
  }

  /// Integrates over two parents of `x` at once, if evidence ties them together. A tree over `x`
  /// and one parent would go through all that evidence again at each of its nodes.
  Factors mixed(Factors factors, Ex x) {
    Exs parents = variables_in(logs_of(factors));
    const auto jumps_across_axes = [](const Factor& f) {
      return f.log->op == Op::kIndicator && f.log->variables.size() > 1;
    };
    if (!special_rules_ || parents.size() != 3 || std::ranges::any_of(factors, jumps_across_axes) ||
        std::ranges::any_of(parents, &Node::integer, &Ex::operator*))
      return factors;
    std::erase(parents, x);
    const auto has_both = [&](const Factor& f) {
      return f.log->has(parents[0]) && f.log->has(parents[1]);
    };
    const Factors weight = tree_->around(parents).factors;
    const auto links = [&](Ex parent) {
      return std::ranges::any_of(
          factors, [&](const Factor& f) { return f.log->has(x) && f.log->has(parent); });
    };
    if (variables_in(logs_of(weight)) != parents || !std::ranges::all_of(parents, links) ||
        std::ranges::none_of(weight, [&](const Factor& f) { return !f.owner && has_both(f); }))
      return factors;

    const auto alone = [x](const Factor& f) {
      return std::ranges::equal(f.log->variables, Exs{x});
    };
    Factors own;
    Factors rest;
    std::ranges::partition_copy(factors, std::back_inserter(own), std::back_inserter(rest), alone);
    const Ex read = eliminator_.builder().double_integral(
        logs_of(rest), total(graph_, weight) - total(graph_, own), parents, x);
    if (!read) return factors;
    own.push_back({read, {}});
    return own;
  }

  /// Given the variables outside its block, a member or a weighted sum of members is Normal.
  Target of_member(Ex value, Ex member, Exs outer) {
    const Exs moments = blocks_->moments(member);
    if (member->op == Op::kSum) {
      const Ex line = std::exchange(member, graph_.placeholder(0, {}, false, true));
      value = substitute(value, standing_for(line, member, value));
    }
    if (moments[0]->constant() && moments[1]->constant()) {
      const bool lognormal = value->op == Op::kExp;
      if (const Multiple m = as_multiple(lognormal ? value->args[0] : value); m.core == member) {
        return {Distribution{
            lognormal ? Family::kLogNormal : Family::kNormal,
            {m.offset + m.scale * moments[0]->value, std::abs(m.scale) * moments[1]->value}}};
      }
    }
    const Conditional normal = Conditional::draw(Family::kNormal, moments);
    const Ex x = problem_.variables.add(graph_, {}, false, normal);
    for (Ex v : variables_in(moments)) outer.push_back(v);
    sort_unique(outer);
    return from_tree(substitute(value, member, x), outer, {normal.log_density(x), x});
  }

  /// Where Gaussian variables enter `value` only through a sum, makes that sum a variable, so that
  /// the others can still leave in closed form.
  Ex collapsed(Ex value, Factors& factors) {
    for (Ex line = normal_line(value); line; line = normal_line(value))
      value = substitute(
          value, collapse(line, problem_.variables.add_plain(line, {}, false), value, factors));
    return value;
  }

  /// Does the same for a few long sums in terms that no block could take, as of interval evidence.
  void collapse_long_sums() {
    Exs terms = logs_of(factors_);
    std::erase_if(terms, [](Ex t) {
      return t->variables.size() <= kLongRow ||
             (t->op == Op::kDensity && t->family == Family::kNormal && t->args[2]->constant());
    });
    if (terms.size() > kMostLongTerms) return;
    for (Ex term : terms) {
      term = with_long_sums(term);
      const Ex line = normal_line(term);
      if (!line || line->args.size() <= kLongRow) continue;
      collapse(line, long_sums_.emplace_back(problem_.variables.add_plain(line, {}, false)), term,
               factors_);
      long_lines_.push_back(line);
    }
  }

  [[nodiscard]] Ex with_long_sums(Ex value) const {
    for (std::size_t k = 0; k < long_lines_.size(); ++k)
      value = substitute(value, standing_for(long_lines_[k], long_sums_[k], value));
    return value;
  }

  Substitution collapse(Ex line, Ex w, Ex value, Factors& factors) {
    Substitution change = standing_for(line, w, value);
    factors = substitute(factors, change);
    add_terms(factors, graph_.constant(-std::log(std::abs(line->numbers.back()))));
    return change;
  }

  /// A weighted sum of Normal variables that enter `value` in no other way, or null.
  Ex normal_line(Ex value) {
    if (block_width_ < 0) return {};
    return line_in(value, [&](Ex x) { return problem_.variables.is_normal(x); });
  }

  std::vector<Part> parts_of(Ex value, const Factors& factors) {
    return bspkl::parts_of(value, factors, problem_, domains_, steps_,
                           [this](Factors given, Ex x) { return root(std::move(given), x); });
  }

  Problem& problem_;
  Graph& graph_;
  double block_width_;
  bool special_rules_;
  Steps& steps_;
  Domains domains_;
  Eliminator eliminator_;
  Factors factors_;
  Exs long_lines_;
  Exs long_sums_;  ///< The variables that stand for them.
  std::optional<GaussianBlocks> blocks_;
  std::optional<JunctionTree> tree_;
  std::set<int> taken_;
  int evidence_ = -1;
  bool declined_ = false;
};

Plan plan_with(Problem& problem, const Joint& whole, const Request& request, double block_width,
               bool& declined) {
  const bool events = request.events;
  Plan plan;
  // An event on two addends is one integral over a cdf.
  const Joint joint =
      request.special_rules ? with_sums_merged(problem, whole, events ? 3 : 2, plan.steps) : whole;
  Planner planner(problem, joint, block_width, request, plan);
  plan.evidence = planner.evidence(events ? Exs() : variables_in(joint.values));
  plan.work = plan.steps[plan.evidence].total_work;
  for (Ex value : joint.values) {
    if (plan.work > request.most_work) break;
    plan.targets.push_back(events ? planner.event(value) : planner.marginal(value));
    planner.take(plan.targets.back());
    plan.work = std::max(plan.work, planner.work_of(plan.targets.back()));
  }
  double entries = 0;
  for (int id : plan.needed()) entries += plan.steps[id].entries;
  if (entries > kMostEntries) plan.work = kInf;
  plan.gaussians = planner.gaussians();
  declined = planner.declined();
  return plan;
}

}  // namespace

bool Plan::has_special_rules() const {
  return std::ranges::any_of(
      needed(), [&](int id) { return steps[id].weight || !steps[id].addends.empty(); });
}

std::vector<int> Plan::needed() const {
  std::vector<int> roots{evidence};
  for (const Target& target : targets) {
    if (target.total >= 0) roots.push_back(target.total);
    for (const Part& part : target.parts) roots.push_back(part.step);
  }
  return needed_by(roots);
}

std::vector<int> Plan::needed_by(const std::vector<int>& roots) const {
  std::vector<bool> read(steps.size());
  for (int root : roots) read[root] = true;
  std::vector<int> order;
  for (auto i = static_cast<int>(steps.size()); i-- > 0;) {
    if (!read[i]) continue;
    order.push_back(i);
    for (int input : steps[i].inputs) read[input] = true;
  }
  std::ranges::reverse(order);
  return order;
}

Plan make_plan(Problem& problem, const Joint& joint, const Request& request) {
  bool declined = false;
  Plan plan =
      plan_with(problem, joint, request, request.gaussian_blocks ? kUsualBlockWidth : -1, declined);
  if (plan.work < kCheapEnough || !declined) return plan;
  Plan other = plan_with(problem, joint, request, kInf, declined);
  return other.work < plan.work ? std::move(other) : std::move(plan);
}

}  // namespace bspkl
