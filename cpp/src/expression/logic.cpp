#include <array>

#include "expression/algebra.hpp"
#include "expression/rewrite.hpp"
#include "expression/traverse.hpp"

namespace bspkl {
namespace {

/// Pushing a comparison inward lists the paths through an expression, so its size is capped.
constexpr int kLargestPushed = 20000;
constexpr std::size_t kMostTests = 6;

Ex truth(Ex like, bool holds) { return number(like, holds ? 1 : 0); }

/// `weight * inner + rest`, where `inner` is a minimum, a maximum or a choice.
struct Piecewise {
  Ex inner;
  double weight = 1;
  Ex rest;

  [[nodiscard]] Ex with(Ex branch) const { return weight * branch + rest; }
};

bool is_piecewise(Ex a) {
  return a->op == Op::kMin || a->op == Op::kMax || (a->op == Op::kChoose && !a->countable);
}

/// Long sums are left whole, since each can travel as one axis.
Piecewise piecewise_part(Ex a) {
  if (a->size > kLargestPushed) return {};
  if (is_piecewise(a)) return {a, 1, number(a, 0)};
  if (a->op != Op::kSum) return {};
  const auto count = std::ranges::count_if(a->args, is_piecewise);
  const bool opposed = a->args.size() == 2 && a->numbers[0] * a->numbers[1] < 0;
  if (count != 1 && !(count == 2 && opposed)) return {};
  const auto k = std::ranges::find_if(a->args, is_piecewise) - a->args.begin();
  return {a->args[k], a->numbers[k], a - a->numbers[k] * a->args[k]};
}

template <class Test>
Exs tested(const Piecewise& part, Test test) {
  Exs results;
  for (Ex b : part.inner->args.subspan(part.inner->op == Op::kChoose ? 1 : 0)) {
    results.push_back(test(part.with(b)));
  }
  return results;
}

/// Compares logs in place of exponentials, which keeps lognormal models linear.
Ex without_exponentials(Ex a) {
  if (a->op != Op::kSum || a->args.size() + (a->value != 0 ? 1 : 0) != 2 ||
      !std::ranges::all_of(a->args, [](Ex b) { return b->op == Op::kExp; })) {
    return {};
  }
  const double other = a->value != 0 ? a->value : a->numbers[1];
  Ex gap = a->args[0]->args[0] - std::log(-other / a->numbers[0]);
  if (a->value == 0) gap = gap - a->args[1]->args[0];
  return a->numbers[0] > 0 ? gap : -gap;
}

/// A product of powers, as `2 * sqrt(max(x, 0))`, is positive where its factors are.
Ex by_factors(Ex a) {
  if (a->op == Op::kSum && a->args.size() == 1 && a->value == 0 && a->numbers[0] > 0)
    a = a->args[0];
  if (a->op != Op::kProduct || std::ranges::min(a->numbers) <= 0) return {};
  Exs tests;
  for (Ex factor : a->args) {
    if (factor->range.lo < 0) return {};
    tests.push_back(above_zero(factor, true));
  }
  return combine(Op::kAnd, std::move(tests));
}

/// A sum that is flat on one side of a magnitude's zero, as `abs(x) - x` is, written as a choice.
/// Its rounding there must not decide a comparison.
Ex with_flat_side(Ex a) {
  for (std::size_t k = 0; a->op == Op::kSum && a->args.size() <= kMostTests && k < a->args.size();
       ++k) {
    if (a->args[k]->op != Op::kAbs) continue;
    const Ex inner = a->args[k]->args[0];
    const Ex rest = a - a->numbers[k] * a->args[k];
    const Ex above = rest + a->numbers[k] * inner;
    const Ex beneath = rest - a->numbers[k] * inner;
    if (above->constant() || beneath->constant())
      return select(above_zero(inner, true), above, beneath);
  }
  return {};
}

bool leads_negative(Ex a) { return a->op == Op::kSum && a->numbers[0] < 0; }

Ex rewritten_comparison(Ex a, bool strict) {
  if (const Piecewise part = piecewise_part(a); part.inner) {
    Exs tests = tested(part, [&](Ex b) { return above_zero(b, strict); });
    if (part.inner->op == Op::kChoose) return choose(part.inner->args[0], tests);
    const bool every = (part.inner->op == Op::kMin) == (part.weight > 0);
    return combine(every ? Op::kAnd : Op::kOr, std::move(tests));
  }
  if (const Ex sides = with_flat_side(a)) return above_zero(sides, strict);
  if (const Ex gap = without_exponentials(a)) return above_zero(gap, strict);
  if (const Ex signs = strict && !a->diffuse ? by_factors(a) : Ex()) return signs;
  // One form for a comparison and its opposite lets them share an axis.
  if (leads_negative(a)) return negation(above_zero(-a, !strict));
  return folded(strict || a->diffuse ? Op::kPositive : Op::kNonNegative, {&a, 1});
}

/// The first test of a small table of tests on real numbers, as `'low' if x < 1 else ...` makes.
/// An equation on its value is then a range of `x`, which integrals can use.
Ex threshold_behind(Ex a) {
  const Ex inner = a->op == Op::kSum && a->args.size() == 1 ? a->args[0] : a;
  const auto test = [](Ex index) { return index->boolean() && index->has_real; };
  return inner->op == Op::kTable && inner->args.size() <= kMostTests &&
                 std::ranges::all_of(inner->args, test)
             ? inner->args[0]
             : Ex();
}

Ex is_zero(Ex a) {
  if (a->constant()) return truth(a, a->value == 0);
  if (a->nonzero()) return truth(a, false);
  if (a->boolean()) return negation(a);
  if (a->op == Op::kSum && !a->integer && (a - a->value)->integer) return truth(a, false);
  if (a->op == Op::kSum && a->args.size() == 1 && a->args[0]->boolean()) {
    return select(a->args[0], truth(a, a->value + a->numbers[0] == 0), truth(a, a->value == 0));
  }
  if (const Ex test = threshold_behind(a)) {
    return select(test, is_zero(substitute(a, test, number(a, 1))),
                  is_zero(substitute(a, test, number(a, 0))));
  }
  if (const Piecewise part = piecewise_part(a); part.inner) {
    Exs hits = tested(part, is_zero);
    if (part.inner->op == Op::kChoose) return choose(part.inner->args[0], hits);
    const double sign = (part.inner->op == Op::kMin) == (part.weight > 0) ? 1 : -1;
    Exs tests = tested(part, [&](Ex b) { return above_zero(sign * b, false); });
    tests.push_back(combine(Op::kOr, std::move(hits)));
    return combine(Op::kAnd, std::move(tests));
  }
  const Ex positive = leads_negative(a) ? -a : a;
  return folded(Op::kZero, {&positive, 1});
}

/// Drops the operands of a minimum or maximum that never decide it.
void drop_dominated(Op op, Exs& args) {
  const auto best = [&](Ex a) { return op == Op::kMin ? a->range.lo : -a->range.hi; };
  const auto worst = [&](Ex a) { return op == Op::kMin ? a->range.hi : -a->range.lo; };
  if (args.size() > 1) std::erase(args, number(args[0], op == Op::kMin ? kInf : -kInf));
  const Ex surest = *std::ranges::min_element(args, {}, worst);
  std::erase_if(args, [&](Ex a) { return a != surest && best(a) >= worst(surest); });
}

/// The single table that a choice between constants or like tables amounts to, if it does.
Ex merged_table(Ex index, std::span<const Ex> branches) {
  Ex model;
  for (Ex b : branches) {
    if (b->constant()) continue;
    if (b->op != Op::kTable) return {};
    if (!model) model = b;
    const std::size_t rank = model->args.size();
    if (!std::ranges::equal(b->args, model->args) ||
        !std::ranges::equal(b->numbers.first(rank), model->numbers.first(rank))) {
      return {};
    }
  }
  Exs indices{index};
  std::vector<double> numbers{static_cast<double>(branches.size())};
  const std::size_t rank = model ? model->args.size() : 0;
  for (std::size_t k = 0; k < rank; ++k) {
    // An index that can be out of range would spoil the branches that never read it.
    const Interval range = model->args[k]->range;
    if (range.lo < 0 || range.hi >= model->numbers[k]) return {};
    indices.push_back(model->args[k]);
    numbers.push_back(model->numbers[k]);
  }
  for (Ex b : branches) {
    if (b->constant()) {
      numbers.insert(numbers.end(), model ? model->numbers.size() - rank : 1, b->value);
    } else {
      const auto entries = b->numbers.subspan(rank);
      numbers.insert(numbers.end(), entries.begin(), entries.end());
    }
  }
  return table(indices, numbers);
}

}  // namespace

Ex combine(Op op, Exs args) {
  const Ex like = args[0];
  if (op == Op::kLogSumExp) {
    std::erase_if(args, [](Ex a) { return a->range.hi == -kInf || std::isnan(a->value); });
    if (args.empty()) return number(like, -kInf);
    std::sort(args.begin(), args.end());
    return args.size() == 1 ? args[0] : folded(op, args);
  }
  Exs flat;
  for (Ex a : args) {
    if (a->op == op) {
      flat.insert(flat.end(), a->args.begin(), a->args.end());
    } else {
      flat.push_back(a);
    }
  }
  sort_unique(flat);
  if (op == Op::kMin || op == Op::kMax) {
    drop_dominated(op, flat);
  } else {
    const bool decisive = op == Op::kOr;
    for (Ex a : flat) {
      if (a->constant() ? (a->value > 0) == decisive
                        : a->op == Op::kNot && among(flat, a->args[0])) {
        return truth(like, decisive);
      }
    }
    std::erase_if(flat, [](Ex a) { return a->constant(); });
    if (flat.empty()) return truth(like, !decisive);
  }
  return flat.size() == 1 ? flat[0] : folded(op, flat);
}

Ex negation(Ex a) {
  if (a->op == Op::kNot) return a->args[0];
  if (a->op == Op::kOr && a->size < kLargestPushed) {  // Conjunctions split into factors.
    Exs negated;
    for (Ex b : a->args)
      negated.push_back(b->op == Op::kNot ? b->args[0] : folded(Op::kNot, {&b, 1}));
    return combine(Op::kAnd, std::move(negated));
  }
  return folded(Op::kNot, {&a, 1});
}

Ex above_zero(Ex a, bool strict) {
  if (a->constant()) return truth(a, strict ? a->value > 0 : a->value >= 0);
  if (strict ? a->positive() : a->range.lo >= 0) return truth(a, true);
  if (strict ? a->range.hi <= 0 : a->negative()) return truth(a, false);
  if (a->boolean()) return a;
  const int key = 2 * a->id + (strict ? 1 : 0);
  auto& known = a->graph->comparisons;
  if (const auto found = known.find(key); found != known.end()) return found->second;
  const Ex result = rewritten_comparison(a, strict);
  return known[key] = result;
}

Ex less(Ex a, Ex b) { return a == b ? truth(a, false) : above_zero(b - a, true); }
Ex less_equal(Ex a, Ex b) { return a == b ? truth(a, true) : above_zero(b - a, false); }
Ex equal(Ex a, Ex b) { return a == b ? truth(a, true) : is_zero(a - b); }

Ex within(Ex a, Interval range) {
  if (range.lo == range.hi) return equal(a, number(a, range.lo));
  return both(a->range.lo >= range.lo ? truth(a, true) : above_zero(a - range.lo, false),
              a->range.hi <= range.hi ? truth(a, true) : above_zero(range.hi - a, false));
}

Ex indicator(Ex condition) { return folded(Op::kIndicator, {&condition, 1}); }

Ex choose(Ex index, std::span<const Ex> branches) {
  if (index->constant()) {
    const bool valid = index->value >= 0 && index->value < static_cast<double>(branches.size());
    return valid ? branches[static_cast<std::size_t>(index->value)] : number(index, kNaN);
  }
  if (std::ranges::all_of(branches, [&](Ex b) { return b == branches[0]; })) return branches[0];
  const auto chooses_again = [&](Ex b) {
    return b->op == Op::kChoose && b->args[0] == index && b->args.size() == branches.size() + 1;
  };
  if (std::ranges::any_of(branches, chooses_again)) {
    Exs inner;
    for (Ex b : branches) inner.push_back(chooses_again(b) ? b->args[inner.size() + 1] : b);
    return choose(index, inner);
  }
  if (branches.size() == 2 && index->boolean()) {
    const Ex no = branches[0];
    const Ex yes = branches[1];
    if (index->op == Op::kNot) return choose(index->args[0], std::array{yes, no});
    if (no->boolean() && yes->boolean()) {
      if (no->constant()) return no->is(0) ? both(index, yes) : either(negation(index), yes);
      if (yes->constant()) return yes->is(0) ? both(negation(index), no) : either(index, no);
    }
  }
  if (const Ex merged = merged_table(index, branches)) return merged;
  Exs args{index};
  args.insert(args.end(), branches.begin(), branches.end());
  return folded(Op::kChoose, args);
}

Ex select(Ex condition, Ex then, Ex otherwise) {
  return choose(condition, std::array{otherwise, then});
}

Ex table(std::span<const Ex> indices, std::span<const double> numbers) {
  const std::size_t rank = indices.size();
  const auto entries = numbers.subspan(rank);
  if (std::ranges::all_of(entries, [&](double x) { return x == entries[0]; })) {
    return number(indices[0], entries[0]);
  }
  const auto fixed = std::ranges::find_if(indices, [](Ex a) { return a->constant(); });
  if (fixed == indices.end() || rank == 1) return folded(Op::kTable, indices, numbers);

  const auto axis = static_cast<std::size_t>(fixed - indices.begin());
  if (!((*fixed)->value >= 0 && (*fixed)->value < numbers[axis])) return number(*fixed, kNaN);
  Exs rest;
  std::vector<double> slice;
  std::size_t run = 1;
  for (std::size_t k = 0; k < rank; ++k) {
    if (k == axis) continue;
    rest.push_back(indices[k]);
    slice.push_back(numbers[k]);
    if (k > axis) run *= static_cast<std::size_t>(numbers[k]);
  }
  const std::size_t stride = run * static_cast<std::size_t>(numbers[axis]);
  for (auto at = run * static_cast<std::size_t>((*fixed)->value); at < entries.size();
       at += stride) {
    const auto part = entries.subspan(at, run);
    slice.insert(slice.end(), part.begin(), part.end());
  }
  return table(rest, slice);
}

Ex table(Ex index, std::span<const double> entries) {
  std::vector<double> numbers{static_cast<double>(entries.size())};
  numbers.insert(numbers.end(), entries.begin(), entries.end());
  return table({&index, 1}, numbers);
}

}  // namespace bspkl
