#include "inference/integrand.hpp"

#include "expression/log_density.hpp"
#include "expression/solve.hpp"
#include "plan/far_kernels.hpp"
#include "plan/knots.hpp"

namespace bspkl {
namespace {

using Kind = Landmark::Kind;

constexpr int kFirstHoistedSlot = 1 << 20;
constexpr std::size_t kMostEchoedLandmarks = 8;

Kind kind_of(const Knot& knot) {
  return knot.hard() ? Kind::kEdge : knot.anchor ? Kind::kPeak : Kind::kPlain;
}

Exs joined(Exs first, const Exs& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

/// Stands for a value of a message's axis.
Ex axis_value(Ex like) { return like->graph->placeholder(kFirstHoistedSlot - 1, {}, false, true); }

Exs solutions_of(Ex f, Ex x, Ex target) {
  Exs values;
  if (const auto found = solve(f, x, target)) {
    for (const Root& root : found->roots) values.push_back(root.value);
  }
  return values;
}

/// How much of a change in `read` reaches `body`, where that is not constant.
Ex share_of(Ex body, Ex read) {
  if (body == read) return number(body, 1);
  const std::size_t at = body->op == Op::kSum ? position(body->args, read) : body->args.size();
  const auto mixes = [](Ex a) { return a->op == Op::kLogSumExp || a->op == Op::kChoose; };
  if (at < body->args.size() && std::ranges::none_of(body->args, mixes))
    return number(body, std::abs(body->numbers[at]));
  return abs(derivative(body, read));
}

/// A message that is divided out must not be too low, or the quotient has mass where there is none.
/// Where its fit is rough, it is raised past its ceiling.
Ex with_safe_divisors(Ex body, const Steps& steps) {
  Ex safe = body;
  for (std::size_t k = 0; body->op == Op::kSum && k < body->args.size(); ++k) {
    const Ex read = body->args[k];
    if (read->op != Op::kMessage || body->numbers[k] > 0 ||
        steps[message_of(read)].tree_axes() == 0)
      continue;
    const Ex noise = body->graph->node(Op::kNoise, {&read, 1});
    safe = safe + 20 * body->numbers[k] * max(noise - 0.1, number(body, 0));
  }
  return safe;
}

/// Where the only kernel whose scale may vanish with the variable has its centre, if that does not
/// move with the variable. The message may have a pole there.
Ex funnel_centre(const Step& step) {
  if (!step.on_line()) return {};
  const Ex x = step.variable.slot;
  Exs kernels = depending_on({&step.body, 1}, x);
  std::erase_if(kernels, [x](Ex n) {
    return n->op != Op::kDensity || !has_location(n->family) || !n->args.back()->has(x) ||
           n->args.back()->range.lo > 0;
  });
  return kernels.size() == 1 && !kernels[0]->args[0]->has(x) ? kernels[0]->args[0] : Ex();
}

/// The kernels whose peaks on the line move with the axes and have no closed form.
Exs unsolved_kernels(const Step& step) {
  const Ex x = step.variable.slot;
  Exs kernels = step.on_line() && !x->integer ? depending_on({&step.body, 1}, x) : Exs();
  std::erase_if(kernels, [x](Ex n) {
    if (n->op != Op::kDensity || !has_location(n->family)) return true;
    const Ex z = n->args[0];
    return z->op != Op::kSum || !z->has(x) || z->variables.size() == 1 || solve(z, x, number(x, 0));
  });
  return kernels;
}

/// Whether a kernel is narrow beside the way that its peak usually travels.
bool is_needle(Ex kernel, const Step& step, Guide& guide) {
  constexpr double kNeedleRatio = 50;
  const Ex x = step.variable.slot;
  const Substitution sources = step.sources();
  const Ex z = kernel->args[0];
  std::vector<Weighted> moving;
  for (std::size_t k = 0; k < z->args.size(); ++k) {
    if (z->args[k]->has(x)) moving.push_back({z->args[k], z->numbers[k]});
  }
  const double scale = guide.typical(substitute(kernel->args.back(), sources)).hi;
  return guide.typical(substitute(sum(*x->graph, moving), sources)).width() > kNeedleRatio * scale;
}

/// Whether a log is multiplied by another real quantity, as by a shape parameter.
bool has_real_exponent(Ex log) {
  const auto is_log = [](Ex a) {
    return a->op == Op::kLog || a->op == Op::kLog1p || a->op == Op::kLog1pSquare;
  };
  const auto has_log = [&](Ex a) {
    return is_log(a) || (a->op == Op::kSum && std::ranges::any_of(a->args, is_log));
  };
  return std::ranges::any_of(below({&log, 1}, [](Ex n) { return n->has_real; }), [&](Ex n) {
    return (n->op == Op::kProduct || n->op == Op::kTimes) &&
           std::ranges::any_of(n->args, has_log) &&
           std::ranges::count_if(n->args, &Node::has_real, &Ex::operator*) > 1;
  });
}

bool has_heavy_family(const Step& step) {
  return std::ranges::any_of(step.addends,
                             [](const Addend& a) { return has_heavy_tail(a.law.family); }) ||
         std::ranges::any_of(below({&step.body, 1}, [](Ex n) { return n->has_term; }), [](Ex n) {
           return n->op == Op::kDensity && has_heavy_tail(n->family);
         });
}

/// The reader's terms in the message's axes alone, and the priors of parents that it leaves to
/// later.
Tape hint_for(const Step& reader, Ex read, const Step& from, const Guide& guide) {
  const Ex body = reader.body;
  constexpr int kLargestHint = 100;
  Exs axes;
  for (std::size_t k = 0; k < from.axes.size(); ++k) {
    if (from.axes[k].states == 0) axes.push_back(read->args[k]);
  }
  if (from.nested) return {};
  std::vector<Weighted> terms;
  for (const Axis& axis : reader.axes) {
    if (axes.size() == 2 && std::ranges::count(axes, axis.slot) > 0)
      terms.push_back({guide.log_prior(axis.source, axis.slot), 1});
  }
  for (std::size_t k = 0; body->op == Op::kSum && k < body->args.size(); ++k) {
    const Ex term = body->args[k];
    const auto is_axis = [&](Ex v) { return std::ranges::count(axes, v) > 0; };
    if (term->size < kLargestHint && std::ranges::all_of(term->variables, is_axis) &&
        std::ranges::none_of(
            below(
                {&term, 1}, [](Ex n) { return n->has_term; }),
            [](Ex n) { return n->op == Op::kMessage; })) {
      terms.push_back({term, body->numbers[k]});
    }
  }
  const Ex hint = expand_densities(sum(*body->graph, terms));
  return hint->constant() ? Tape() : Tape(axes, {&hint, 1});
}

}  // namespace

Integrand::Integrand(const Step& step, const Steps& steps, Guide& guide, double largest)
    : step(step) {
  Graph& graph = *step.body->graph;
  const Ex x = step.variable.slot ? step.variable.slot : graph.placeholder(0, {0, 0}, true, false);
  const Ex body = expand_densities(step.body);
  const Exs slots = step.slots();
  if (step.variable.slot && step.variable.states == 0)
    typical = guide.typical(step.variable.source);
  for (const Axis& axis : step.axes) {
    typical_axes.push_back(axis.states == 0 && (!step.nested || step.weight)
                               ? guide.typical(axis.source)
                               : axis.domain);
  }

  Exs extra;
  const Exs read_nodes = compile_reads(steps, guide, body, extra);
  const auto noise_of = [&](Ex terms) {
    Exs noises;
    for (Ex read : read_nodes)
      noises.push_back(call(Op::kTimes, share_of(terms, read), graph.node(Op::kNoise, {&read, 1})));
    return sum(graph, noises);
  };
  log = with_safe_divisors(body, steps);
  mixes_powers = has_real_exponent(body);
  has_power_tail = has_heavy_family(step);
  const Ex widened = largest < kInf ? with_far_kernel_widened(step, largest, guide) : step.body;
  const bool same = widened == step.body;
  Exs results{same ? log : with_safe_divisors(expand_densities(widened), steps)};
  Exs outputs;
  for (Ex read : read_nodes) {
    outputs.insert(outputs.end(), read->args.begin(), read->args.end());
    outputs.push_back(share_of(body, read));
  }
  noisy = !read_nodes.empty();
  if (step.on_line()) watch = PeakWatch(widened, x, steps);
  if (noisy || !watch.empty()) results.push_back(noise_of(body));
  results = joined(std::move(results), watch.outputs());
  if (noisy) {
    arguments = Tape(joined({x}, slots), outputs);
    argument_outputs = outputs.size();
  }

  outputs.clear();
  Exs inputs;
  results = hoist(results, {x}, kFirstHoistedSlot, outputs, inputs);
  inputs.insert(inputs.begin(), x);
  lanes = Tape(inputs, results);
  hoisted = static_cast<int>(outputs.size());
  for (Read& read : reads) {
    for (int& output : read.row_values) output += output < 0 ? 0 : hoisted;
  }
  outputs = joined(std::move(outputs), extra);

  const bool tabulated = step.has_tree();
  const std::vector<Knot> knots = step.on_line() || tabulated
                                      ? knots_of(step.body, steps, step.variable.states > 0)
                                      : std::vector<Knot>();
  if (step.on_line())
    outputs = compile_landmarks(same ? knots : knots_of(widened, steps), guide, std::move(outputs));
  // Landmarks that lie close together would leave the usual values to the sparse nodes of a tail.
  for (const double end : {typical.lo - typical.width(), typical.hi + typical.width()}) {
    if (!watch.empty() && x->range.contains(end)) fixed_landmarks.push_back({end, Kind::kCell});
  }
  unsearched_kernels = unsolved_kernels(step);
  const bool needles = std::ranges::any_of(
      unsearched_kernels, [&](Ex kernel) { return is_needle(kernel, step, guide); });
  if (needles) search_for_needles();
  if (step.delta) finders.emplace_back(step.delta, x, slots);
  rows = Tape(slots, outputs);
  row_outputs = static_cast<int>(outputs.size());
  if (!tabulated) return;
  compile_cuts(knots);
  if (!needles && can_share(steps, knots, read_nodes))
    shared.emplace(step, steps, log, !watch.empty(), noise_of);
  if (step.variable.slot && step.tree_axes() == 1) compile_echoes(steps, knots, read_nodes);
  bounds.emplace(step.delta ? body + graph.node(Op::kDelta, {&step.delta, 1}) : body,
                 joined(slots, {x}));
}

void Integrand::search_for_needles() {
  for (Ex kernel : std::exchange(unsearched_kernels, {}))
    needle_finders.emplace_back(kernel->args[0], step.variable.slot, step.slots(), false);
  shared.reset();
}

Exs Integrand::compile_reads(const Steps& steps, const Guide& guide, Ex body, Exs& outputs) {
  Exs nodes = below({&body, 1}, [](Ex n) { return n->has_term; });
  std::erase_if(nodes, [&](Ex n) { return n->op != Op::kMessage || steps[message_of(n)].exact; });
  const Ex x = step.variable.slot;
  for (Ex node : nodes) {
    Read& read = reads.emplace_back(message_of(node));
    const Step& from = steps[read.message];
    read.hint = hint_for(step, node, from, guide);
    for (std::size_t k = 0; k < node->args.size() && step.on_line() && !from.nested; ++k) {
      const Ex arg = node->args[k];
      read.row_values.push_back(arg->has(x) ? -1 : static_cast<int>(outputs.size()));
      if (!arg->has(x)) outputs.push_back(arg);
      if (!arg->has(x) || from.axes[k].states > 0) continue;
      const Exs places = arg == x ? Exs() : solutions_of(arg, x, axis_value(x));
      if (arg != x && places.empty()) continue;
      read.inverses.push_back(
          {static_cast<int>(k), static_cast<int>(places.size()),
           places.empty() ? Tape() : Tape(joined({axis_value(x)}, step.slots()), places)});
    }
  }
  return nodes;
}

Exs Integrand::compile_landmarks(const std::vector<Knot>& knots, Guide& guide, Exs outputs) {
  const Ex x = step.variable.slot;
  const auto [lower, upper] = limits_of(step.body, x);
  limits = static_cast<int>(outputs.size());
  outputs.insert(outputs.end(), {lower, upper});
  for (const Knot& knot : knots) {
    // What moves with `x` only through tests changes at their knots alone.
    const auto untested = [x](Ex n) { return n->has(x) && !is_comparison(n->op); };
    if (!among(below({&knot.zero, 1}, untested), x)) continue;
    if (const auto places = places_of(knot, x)) {
      for (Ex place : *places) {
        if (place->constant()) {
          fixed_landmarks.push_back({place->value, kind_of(knot)});
        } else if (!place->has_term || expand_densities(place) == place) {
          landmarks.emplace_back(static_cast<int>(outputs.size()), kind_of(knot));
          outputs.push_back(place);
        }
      }
    } else if (knot.zero->variables.size() == 1) {
      const Guide::Zeros& zeros = guide.zeros(knot.zero, typical, knot.order == 0);
      found_all = found_all && (zeros.complete || knot.order > 0);
      for (double zero : zeros.places) fixed_landmarks.push_back({zero, kind_of(knot)});
    } else if (knot.order == 0) {
      finders.emplace_back(knot.zero, x, step.slots());
    }
  }
  return outputs;
}

bool Integrand::can_share(const Steps& steps, const std::vector<Knot>& knots,
                          const Exs& read_nodes) const {
  const Ex x = step.variable.slot;
  if (!step.on_line() || x->integer) return false;
  const auto moves = [&](Ex e) {
    return e->has(x) && std::ranges::any_of(step.axes, [e](const Axis& axis) {
             return axis.states == 0 && e->has(axis.slot);
           });
  };
  const auto slides = [&](Ex read) {
    const Step& from = steps[message_of(read)];
    return from.nested ? moves(read)
                       : from.tree_axes() == 1 && std::ranges::any_of(read->args, moves);
  };
  // Beside a plateau, which looks resolved, a peak can hide in the first gap of a panel.
  const auto levels_off = [&](Ex e) {
    return std::ranges::any_of(depending_on({&e, 1}, x), [x](Ex n) {
      return n->op == Op::kMin || n->op == Op::kMax || (n != x && n->integer);
    });
  };
  // The nodes that lead up to one peak give no sign of a second.
  const auto doubled = [x](const Knot& k) { return places_of(k, x).value_or(Exs()).size() > 1; };
  const auto sharp = [&](const Knot& k) {
    return moves(k.zero) && (k.order != Knot::kSoft || levels_off(k.zero) || doubled(k));
  };
  return std::ranges::none_of(knots, sharp) && std::ranges::none_of(read_nodes, slides);
}

void Integrand::compile_cuts(const std::vector<Knot>& knots) {
  std::vector<Knot> all = step.kinks;
  const Ex x = step.variable.slot;
  std::ranges::copy_if(knots, std::back_inserter(all),
                       [x](const Knot& k) { return !k.hard() && !(x && k.zero->has(x)); });
  if (const Ex centre = funnel_centre(step)) all.push_back({centre, 0, true});
  Exs outputs;
  for (const Knot& knot : all) {
    const auto moves = [&](const Axis& axis) {
      return axis.states == 0 && knot.zero->has(axis.slot);
    };
    if (std::ranges::count_if(step.axes, moves) != 1) continue;
    const auto axis = std::ranges::find_if(step.axes, moves) - step.axes.begin();
    const Ex u = step.axes[axis].slot;
    auto places = places_of(knot, u);
    if (!places && knot.zero->variables.size() == 1) {
      std::vector<double> zeros;
      ZeroFinder(knot.zero, u, {}, knot.order == 0).find(u->range, typical_axes[axis], {}, zeros);
      places.emplace();
      for (double zero : zeros) places->push_back(number(u, zero));
    }
    for (Ex place : places.value_or(Exs())) {
      outputs.push_back(place);
      cut_axes.emplace_back(static_cast<int>(axis), kind_of(knot));
    }
  }
  if (!outputs.empty()) cuts = Tape(step.slots(), outputs);
}

void Integrand::compile_echoes(const Steps& steps, const std::vector<Knot>& knots,
                               const Exs& read_nodes) {
  const Ex x = step.variable.slot;
  const Ex u = std::ranges::find(step.axes, 0, &Axis::states)->slot;
  const auto add = [&](Ex f, Ex target, int read, int axis) {
    const Exs places = f->has(x) && f->has(u) && echoes.size() < kMostEchoedLandmarks
                           ? solutions_of(f, u, target)
                           : Exs();
    if (places.empty()) return;
    echoes.push_back({read, axis, static_cast<int>(places.size()),
                      Tape(joined({x, axis_value(x)}, step.slots()), places)});
  };
  for (std::size_t r = 0; r < read_nodes.size(); ++r) {
    const Step& from = steps[reads[r].message];
    for (std::size_t k = 0;
         k < from.axes.size() && from.tree_axes() == 1 && !from.nested && step.on_line(); ++k) {
      if (from.axes[k].states == 0)
        add(read_nodes[r]->args[k], axis_value(x), static_cast<int>(r), static_cast<int>(k));
    }
  }
  // The peaks of the kernel itself, however large their expressions, and then its other knots.
  for (Ex n : depending_on({&step.body, 1}, x)) {
    if (n->op == Op::kDensity && has_location(n->family)) add(n->args[0], number(x, 0), -1, 0);
  }
  for (std::size_t i = 0, found = echoes.size(); i < knots.size() && found == 0; ++i)
    add(knots[i].zero, number(x, 0), -1, 0);
}

}  // namespace bspkl
