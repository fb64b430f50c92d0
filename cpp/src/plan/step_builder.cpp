#include "plan/step_builder.hpp"

#include <array>
#include <bit>
#include <numeric>

#include "expression/bounds.hpp"
#include "expression/log_density.hpp"
#include "expression/solve.hpp"
#include "math/ordinal.hpp"
#include "plan/knots.hpp"

namespace bspkl {
namespace {

constexpr double kPointsOnLine = 150;
/// For one point: a few operations at each of some thousand nodes.
constexpr double kWorkOfCubature = 1e4;
constexpr double kWorkForZeros = 200;
constexpr std::array<double, 3> kPointsInTree{1, 150, 2500};
constexpr double kMostStates = 1 << 26;

/// Moves each end of each axis inward as far as interval arithmetic proves the message zero.
void shrink_domains(Step& step) {
  Ex body = expand_densities(step.body);
  if (step.delta) body = body + body->graph->node(Op::kDelta, {&step.delta, 1});
  for (Axis& axis : step.axes) {
    if (axis.states > 0) continue;
    const Bounds bounds(body, {&axis.slot, 1});
    const auto zero = [&](double a, double b) {
      const Interval x{std::min(a, b), std::max(a, b)};
      return bounds({&x, 1}).hi == -kInf;
    };
    const auto edge = [&](double from, double to) {
      const auto finite = [](double v) { return std::clamp(v, -1e100, 1e100); };
      if (!zero(from, finite(from)) || zero(from, to)) return from;
      std::int64_t out = ordinal(finite(from));
      std::int64_t in = ordinal(to);
      for (std::int64_t middle = std::midpoint(out, in); middle != out;
           middle = std::midpoint(out, in)) {
        (zero(from, from_ordinal(middle)) ? out : in) = middle;
      }
      const double last = from_ordinal(out);
      if (axis.slot->integer) return from < to ? std::floor(last) + 1 : std::ceil(last) - 1;
      // An atom may sit on the edge, which is the rounder of the two numbers.
      const auto roundness = [](std::int64_t i) {
        return std::countr_zero(static_cast<std::uint64_t>(std::abs(i)));
      };
      return std::abs(last) < 1e-150 ? 0 : roundness(in) > roundness(out) ? from_ordinal(in) : last;
    };
    const Interval narrowed{edge(axis.domain.lo, axis.domain.hi),
                            edge(axis.domain.hi, axis.domain.lo)};
    if (narrowed.lo < narrowed.hi || (axis.slot->integer && !narrowed.empty()))
      axis.domain = narrowed;
    // An end of the domain stands for any kink there.
    std::erase_if(step.kinks, [&](const Knot& kink) {
      const Exs line = polynomial(kink.zero, axis.slot, 1);
      if (line.size() != 2 || !line[0]->constant() || !line[1]->constant() || axis.slot->integer)
        return false;
      const double place = -line[0]->value / line[1]->value;
      return std::min(place - axis.domain.lo, axis.domain.hi - place) <= 1e-13 * std::abs(place);
    });
  }
}

}  // namespace

bool kinked_diagonally(const Step& step) {
  return std::ranges::any_of(step.kinks, [&](const Knot& kink) {
    const auto crosses = [&](const Axis& axis) {
      return axis.states == 0 && kink.zero->has(axis.slot);
    };
    return kink.order <= 2 && std::ranges::count_if(step.axes, crosses) > 1;
  });
}

Axis StepBuilder::axis_for(Ex source, int slot) {
  Graph& graph = *source->graph;
  if (const std::vector<double>* values = domains_.values(source)) {
    const Interval indices{0, static_cast<double>(values->size()) - 1};
    return {graph.placeholder(slot, indices, true, false), source, indices,
            static_cast<int>(values->size())};
  }
  return {graph.placeholder(slot, source->range, source->integer, source->diffuse), source,
          source->range};
}

Step StepBuilder::draft(Graph& graph, std::span<const Ex> terms, Ex x, const Axes& axes) {
  const auto value = [&](const Axis& axis) {
    return axis.states > 0 ? domains_.value_at(axis.source, axis.slot) : axis.slot;
  };
  Step step;
  Substitution slots;
  for (Ex node : axes.nodes) {
    step.axes.push_back(axis_for(node, static_cast<int>(step.axes.size()) + 1));
    slots.emplace_back(node, value(step.axes.back()));
  }
  for (const auto& [node, multiple] : axes.multiples) {
    slots.emplace_back(
        node, multiple.scale * slots[position(axes.nodes, multiple.core)].second + multiple.offset);
  }
  if (x) step.variable = axis_for(x, 0);

  Exs logs;
  if (std::ranges::all_of(axes.nodes, [](Ex e) { return e->op == Op::kVariable; })) {
    if (x) slots.emplace_back(x, value(step.variable));
    logs = substitute(terms, slots);
  } else {
    logs = separate(
        terms, {&x, 1}, [&](Ex) { return value(step.variable); },
        [&](Ex part) { return substitute(part, slots); });
  }
  for (Ex& term : logs) {
    if (term->op != Op::kDelta) continue;
    if (step.delta || !x || x->integer) step.point_work = kInf;
    step.delta = term->args[0];
    term = x ? -log(abs(derivative(step.delta, step.variable.slot))) : graph.constant(0);
  }
  const bool zero = std::ranges::any_of(logs, [](Ex t) { return t->is(-kInf); });
  step.body = zero ? graph.constant(-kInf) : sum(graph, logs);
  if (axes.trees > 0 && axes.trees <= 4) step.kinks = kinks_of(step, steps_);
  return step;
}

void StepBuilder::estimate(Step& step) const {
  const Exs nodes =
      below(step.weight ? Exs{step.body, step.weight} : Exs{step.body}, [](Ex) { return true; });
  for (Ex n : nodes) {
    if (n->op == Op::kMessage) step.inputs.push_back(message_of(n));
  }
  auto per_lane = static_cast<double>(nodes.size());
  for (int input : step.inputs) per_lane += steps_[input].nested ? steps_[input].point_work : 0;
  std::ranges::sort(step.inputs);
  step.inputs.erase(std::unique(step.inputs.begin(), step.inputs.end()), step.inputs.end());

  step.exact = step.tree_axes() == 0 && !step.on_line() && !step.delta;
  for (int input : step.inputs) {
    const Step& from = steps_[input];
    step.exact = step.exact && from.exact;
    step.depth = std::max(step.depth, from.nested ? from.depth : 0);
    step.count = std::min(step.count + (from.exact ? 0 : from.count), 1 << 24);
    step.total_work += from.total_work;
  }
  step.depth += step.on_line() ? 1 : 0;
  step.point_work *= per_lane * (step.on_line() ? kPointsOnLine
                                 : step.delta   ? kWorkForZeros
                                                : std::max(step.variable.states, 1));

  const int trees = step.tree_axes();
  step.nested = step.nested || trees > 2 || (kinked_diagonally(step) && step.depth < 2);
  if (step.nested) return;
  double states = 1;
  for (const Axis& axis : step.axes) states *= std::max(axis.states, 1);
  const double points = states * kPointsInTree[trees] * (kinked_diagonally(step) ? 10 : 1);
  step.entries = points * (step.exact ? 1 : 4);
  step.work = points > kMostStates ? kInf : points * step.point_work;
  step.total_work += step.work;
}

int StepBuilder::intern(Step step) {
  Exs key = step.slots();
  for (Ex part : {step.variable.slot, step.delta, step.weight, step.body})
    key.push_back(part ? part : number(step.body, 0));
  const auto [entry, added] =
      known_.try_emplace({std::move(key), step.nested}, static_cast<int>(steps_.size()));
  if (!added) return entry->second;
  if (!step.kinks.empty() || step.delta) shrink_domains(step);
  estimate(step);
  steps_.push_back(std::move(step));
  return entry->second;
}

Ex StepBuilder::add(Step step) {
  Graph& graph = *step.body->graph;
  Exs args;
  for (const Axis& axis : step.axes)
    args.push_back(axis.states > 0 ? domains_.index(axis.source) : axis.source);
  const int id = intern(std::move(step));
  std::vector<double> domain;
  for (const Axis& axis : steps_[id].axes)
    domain.insert(domain.end(), {axis.domain.lo, axis.domain.hi});
  return graph.node(Op::kMessage, args, domain, id);
}

Ex StepBuilder::double_integral(std::span<const Ex> terms, Ex weight, const Exs& parents, Ex x) {
  Graph& graph = *x->graph;
  const Exs nodes = below(terms, [](Ex n) { return n->has_term; });
  const auto costly = [&](Ex n) {
    return n->op == Op::kDelta || (n->op == Op::kMessage && steps_[message_of(n)].nested);
  };
  const auto crosses = [](const Knot& k) { return k.hard() && k.zero->variables.size() > 1; };
  if (std::ranges::any_of(nodes, costly) ||
      std::ranges::any_of(knots_of(sum(graph, terms), steps_), crosses))
    return {};

  Step inner = draft(graph, terms, parents[0], {{parents[1], x}, {}, 0, 2});
  inner.weight = substitute(weight, {{parents[0], inner.variable.slot},
                                     {parents[1], inner.axes[0].slot},
                                     {x, inner.axes[1].slot}});
  inner.nested = true;
  const Ex read = add(std::move(inner));
  Step outer = draft(graph, {&read, 1}, parents[1], {{x}, {}, 0, 1});
  outer.nested = true;
  const Ex result = add(std::move(outer));
  steps_[message_of(result)].point_work = kWorkOfCubature;
  return result;
}

Ex StepBuilder::nested(Ex read) {
  const Step& step = steps_[message_of(read)];
  if (!step.has_tree() || step.depth > 1) return read;
  Step copy{step.variable, step.axes, step.body, step.delta, true, false, step.kinks};
  return read->graph->node(Op::kMessage, read->args, read->numbers, intern(std::move(copy)));
}

}  // namespace bspkl
