#include "plan/sums.hpp"

#include <map>

namespace bspkl {
namespace {

/// A narrower sum needs too many nodes on a log scale, and a wider addend too long a range.
constexpr double kLeastLogWidth = 0.012;
constexpr double kMostLogWidth = 25;
constexpr double kWorkPerAddend = 2e4;

/// A variable or its exp, with the sums that hold it and its coefficient in each.
struct Candidate {
  Addend addend;
  std::vector<std::pair<Ex, double>> uses;
};

bool is_plain_draw(const Conditional& c) {
  return c.kind == Conditional::Kind::kDraw && !info(c.family).discrete &&
         std::ranges::all_of(c.args, &Node::constant, &Ex::operator*) && c.range().hi == kInf;
}

bool is_positive_draw(const Conditional& c) { return is_plain_draw(c) && c.range().lo > -kInf; }

std::optional<Addend> addend_of(const Problem& problem, Ex x) {
  const Conditional& c = problem.variables.conditionals.at(x);
  if (!is_plain_draw(c) || c.range() != x->range ||
      !(is_positive_draw(c) || c.family == Family::kNormal))
    return {};
  const bool normal = c.family == Family::kNormal;
  Addend addend{{normal ? Family::kLogNormal : c.family, {}}, normal ? 0 : x->range.lo};
  for (std::size_t k = 0; k < c.args.size(); ++k) addend.law.parameters[k] = c.args[k]->value;
  return addend;
}

/// In `y = a + b + Draw(...)`, the last draw was made a shifted density of y. This gives it a
/// variable of its own again, if it could be an addend.
Joint unshifted(Problem& problem, const Joint& joint) {
  const auto& conditionals = problem.variables.conditionals;
  const auto is_draw = [&](Ex x) { return conditionals.at(x).kind == Conditional::Kind::kDraw; };
  Substitution change;
  Factors kept;
  Factors own;
  for (const Factor& f : joint.factors) {
    const Conditional* c = f.owner ? &conditionals.at(f.owner) : nullptr;
    if (c == nullptr || c->kind != Conditional::Kind::kAffine || !is_positive_draw(c->parts[0]) ||
        !std::ranges::all_of(c->args[0]->variables, is_draw) ||
        // Evidence may have solved for a variable of the shift.
        !std::ranges::includes(f.log->variables, c->args[0]->variables)) {
      kept.push_back(f);
      continue;
    }
    const Conditional shifted = *c;
    const Ex x =
        problem.variables.add(problem.graph, shifted.parts[0].range(), false, shifted.parts[0]);
    change.emplace_back(f.owner, shifted.args[0] + shifted.scale * x);
    own.push_back({shifted.parts[0].log_density(x), x});
  }
  if (change.empty()) return joint;
  kept = substitute(kept, change);
  kept.insert(kept.end(), own.begin(), own.end());
  return {std::move(kept), substitute(joint.values, change)};
}

/// By the node that stands for each addend.
std::map<Ex, Candidate> candidates_in(const Problem& problem, const Joint& joint) {
  ExMap<Addend> roots;
  Exs readers = joint.values;
  for (const Factor& f : joint.factors) {
    const bool root = f.owner && f.log->variables.size() == 1;
    if (const auto addend = root ? addend_of(problem, f.owner) : std::nullopt) {
      roots.emplace(f.owner, *addend);
    } else {
      readers.push_back(f.log);
    }
  }
  std::map<Ex, Candidate> found;
  if (roots.size() < 2) return found;
  const auto logarithm = [&](Ex x) { return x->range.lo == -kInf && roots.contains(x); };
  Exs spoilt;
  const auto use = [&](Ex a, Ex reader, double weight) {
    const Ex x = a->op == Op::kExp && logarithm(a->args[0]) ? a->args[0] : a;
    if (!roots.contains(x) || (reader && reader->op == Op::kExp && logarithm(a))) return;
    if (!reader || reader->op != Op::kSum || logarithm(a)) return spoilt.push_back(x);
    found.try_emplace(a, roots.at(x)).first->second.uses.emplace_back(reader, weight);
  };
  for (Ex n : below(readers, [](Ex e) { return e->has_real; })) {
    for (std::size_t k = 0; k < n->args.size(); ++k)
      use(n->args[k], n, n->op == Op::kSum ? n->numbers[k] : 0);
  }
  for (Ex reader : readers) use(reader, {}, 0);
  sort_unique(spoilt);
  std::erase_if(found, [&](const auto& entry) { return among(spoilt, entry.first->variables[0]); });
  return found;
}

}  // namespace

double narrowest_log_width(std::span<const Addend> addends) {
  // Among subsets, the narrowest is one of those that take the addends by variance over size.
  std::vector<std::pair<double, double>> parts;
  for (const Addend& a : addends) {
    const double median = std::exp(a.log_median - addends[0].log_median);
    parts.emplace_back(median * a.log_width * a.log_width, median);
  }
  std::ranges::sort(parts);
  double least = kInf;
  double size = 0;
  double variance = 0;
  for (const auto& [ratio, median] : parts)
    least = std::min(least, std::sqrt(variance += ratio * median) / (size += median));
  return least;
}

Joint with_sums_merged(Problem& problem, const Joint& whole, std::size_t fewest, Steps& steps) {
  const Joint joint = unshifted(problem, whole);
  Graph& graph = problem.graph;
  // Addends belong together if their coefficients have one positive ratio in all sums.
  std::map<std::vector<std::pair<Ex, double>>, std::vector<std::pair<Ex, Addend>>> groups;
  for (auto& [node, candidate] : candidates_in(problem, joint)) {
    candidate.addend.scale = std::abs(candidate.uses[0].second);
    for (auto& use : candidate.uses) use.second /= candidate.addend.scale;
    groups[candidate.uses].emplace_back(node, candidate.addend);
  }
  Substitution change;
  Exs merged;
  Factors densities;
  for (auto& [uses, members] : groups) {
    if (members.size() < fewest) continue;
    const auto key = [](const std::pair<Ex, Addend>& m) { return kind_of(m.second); };
    std::ranges::stable_sort(members, {}, key);
    Step step;
    std::vector<Weighted> terms;
    double shift = 0;
    for (std::size_t i = 0; i < members.size(); ++i) {
      Addend& a = members[i].second;
      if (i > 0 && key(members[i]) == key(members[i - 1])) {
        a = members[i - 1].second;
      } else {
        a.log_median = a.log_of(a.law.quantile(0.5));
        a.log_width = a.log_of(a.law.upper_quantile(0.16)) - a.log_median;
      }
      step.addends.push_back(a);
      terms.push_back({members[i].first, a.scale});
      shift += a.scale * a.shift;
    }
    const auto tame = [](const Addend& a) {
      return a.log_width < kMostLogWidth && std::abs(a.log_median) < 200;
    };
    if (!std::ranges::all_of(step.addends, tame) ||
        !(narrowest_log_width(step.addends) > kLeastLogWidth))
      continue;

    const Interval range{0, kInf};
    const Ex total = problem.variables.add_plain(sum(graph, terms, -shift), range, false);
    for (const auto& [node, addend] : members) {
      change.emplace_back(
          node, node == members[0].first ? (total + shift) / addend.scale : graph.constant(0));
      merged.push_back(node->variables[0]);
    }
    step.axes = {{graph.placeholder(1, range, false, true), total, range}};
    step.body = graph.constant(0);
    step.nested = true;
    // Readers must not step over the peak, which may lie close beside the edge.
    double middle = 0;
    for (const Addend& a : step.addends) middle += std::exp(a.log_median);
    step.kinks = {{step.axes[0].slot - middle, Knot::kHidden}};
    step.total_work = step.work = kWorkPerAddend * static_cast<double>(members.size());
    densities.push_back({graph.node(Op::kMessage, {&total, 1}, std::array{range.lo, range.hi},
                                    static_cast<double>(steps.size())),
                         total});
    steps.push_back(std::move(step));
  }
  if (change.empty()) return whole;

  sort_unique(merged);
  Joint result{std::move(densities), substitute(joint.values, change)};
  Factors rest;
  std::ranges::remove_copy_if(joint.factors, std::back_inserter(rest),
                              [&](const Factor& f) { return f.owner && among(merged, f.owner); });
  const Exs logs = substitute(logs_of(rest), change);
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest[i].owner) {
      result.factors.push_back({logs[i], rest[i].owner});
    } else {
      add_terms(result.factors, logs[i]);
    }
  }
  return result;
}

}  // namespace bspkl
