#include "inference/shared_form.hpp"

#include "plan/factor.hpp"

namespace bspkl {
namespace {

constexpr int kFirstColumnSlot = 1 << 21;
constexpr int kFirstRowSlot = 1 << 22;

}  // namespace

Exs hoist(const Exs& roots, const Exs& variables, int first_slot, Exs& parts, Exs& slots) {
  ExMap<Ex> known;
  for (std::size_t k = 0; k < parts.size(); ++k) known[parts[k]] = slots[k];
  return separate(roots, variables, std::identity(), [&](Ex part) {
    const auto [entry, added] = known.try_emplace(part);
    if (added) {
      entry->second = part->graph->placeholder(first_slot + static_cast<int>(parts.size()),
                                               part->range, part->integer, false);
      parts.push_back(part);
      slots.push_back(entry->second);
    }
    return entry->second;
  });
}

GridForm::GridForm(Ex whole, Ex x) {
  Exs slots;
  const Exs entry = hoist({whole}, {x}, kFirstRowSlot, without, slots);
  Exs moving = slots;
  sort_unique(moving);
  Exs own_slots;
  const Exs joined = hoist(entry, moving, kFirstColumnSlot, alone, own_slots);
  slots.insert(slots.end(), own_slots.begin(), own_slots.end());
  entries = Tape(slots, joined);
}

SharedForm::SharedForm(const Step& step, const Steps& steps, Ex body, bool watched,
                       const std::function<Ex(Ex)>& noise_of) {
  Graph& graph = *body->graph;
  const Ex x = step.variable.slot;
  std::vector<int> tree_axes;
  Exs tree_slots;
  for (std::size_t k = 0; k < step.axes.size(); ++k) {
    if (step.axes[k].states > 0) continue;
    tree_axes.push_back(static_cast<int>(k));
    tree_slots.push_back(step.axes[k].slot);
  }
  Factors terms;
  add_terms(terms, body);
  const auto second = [&](const Factor& f) {
    return tree_slots.size() == 2 && f.log->has(x) && f.log->has(tree_slots[1]);
  };
  const bool splits =
      std::ranges::any_of(terms, second) && std::ranges::none_of(terms, [&](const Factor& f) {
        return second(f) && f.log->has(tree_slots[0]);
      });
  const auto grouped = [&](const Factors& all) {
    std::array<Factors, 3> found;
    for (const Factor& f : all)
      found[!f.log->has(x) ? 2 : splits && second(f) ? 1 : 0].push_back(f);
    return found;
  };
  const std::array<Factors, 3> groups = grouped(terms);
  Factors densities;
  if (watched) add_terms(densities, step.body);
  const std::array<Factors, 3> watched_groups = grouped(densities);
  const auto with_noise = [&](const Factors& group) {
    const Ex log = total(graph, group);
    return Exs{log, noise_of(log)};
  };
  outer = Tape(step.slots(), with_noise(groups[2]));

  sort_unique(tree_slots);
  Exs column_parts;
  Exs column_slots;
  std::vector<Exs> results;
  std::vector<PeakWatch> watches;
  for (int side = 0; side < (splits ? 2 : 1); ++side) {
    Exs outputs = watches.emplace_back(total(graph, watched_groups[side]), x, steps).outputs();
    std::ranges::copy(with_noise(groups[side]), std::back_inserter(outputs));
    results.push_back(hoist(outputs, tree_slots, kFirstColumnSlot, column_parts, column_slots));
  }
  Exs inputs = step.slots();
  inputs.insert(inputs.begin(), x);
  columns = Tape(inputs, column_parts);
  column_outputs = static_cast<int>(column_parts.size());

  Exs moving = column_slots;
  sort_unique(moving);
  for (std::size_t side = 0; side < results.size(); ++side) {
    Exs row_parts;
    Exs row_slots;
    const Exs entries = hoist(results[side], moving, kFirstRowSlot, row_parts, row_slots);
    inputs = column_slots;
    inputs.insert(inputs.end(), row_slots.begin(), row_slots.end());
    sides.push_back({splits ? std::vector{tree_axes[side]} : tree_axes,
                     Tape(step.slots(), row_parts), static_cast<int>(row_parts.size()),
                     Tape(inputs, entries), std::move(watches[side])});
  }
}

}  // namespace bspkl
