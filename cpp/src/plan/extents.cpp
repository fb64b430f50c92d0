#include "plan/extents.hpp"

namespace bspkl {
namespace {

/// Calls `note` with each constant of a step, and the expression that it is set against.
template <class Note>
void for_constants(const Step& step, Note note) {
  if (step.exact) return;
  for (const double end : {step.variable.domain.lo, step.variable.domain.hi}) {
    if (std::isfinite(end)) note(std::abs(end), step.variable.slot);
  }
  for (Ex n : below({&step.body, 1}, [](Ex e) { return !e->constant(); })) {
    if (n->op == Op::kSum && !n->has_term) note(std::abs(n->value), n);
  }
}

}  // namespace

double largest_number(const Steps& steps, const std::vector<int>& ids) {
  Exs bodies;
  for (int id : ids) {
    if (steps[id].body) bodies.push_back(steps[id].body);
  }
  double largest = 0;
  const auto note = [&](double x) {
    if (std::isfinite(x)) largest = std::max(largest, std::abs(x));
  };
  for (Ex n : below(bodies, [](Ex) { return true; })) {
    if (n->op == Op::kVariable) {
      std::ranges::for_each(std::array{n->range.lo, n->range.hi}, note);
    } else if (!n->has_term) {
      note(n->value);
      std::ranges::for_each(n->numbers, note);
    }
  }
  return largest;
}

double largest_constant(const Steps& steps, const std::vector<int>& ids) {
  double largest = 0;
  for (int id : ids) {
    for_constants(steps[id], [&](double size, Ex e) {
      double unit = 1;  // Of the variable that must go furthest to match it.
      for (double k : e && e->op == Op::kSum ? e->numbers : std::span<const double>())
        unit = std::min(unit, std::abs(k));
      largest = std::max(largest, std::min(size / unit, 1e300));
    });
  }
  return largest;
}

double ample_reach(const Steps& steps, const std::vector<int>& ids, Guide& guide) {
  double widths = 1;
  for (int id : ids) {
    const Step& step = steps[id];
    Exs terms;
    std::vector<double> sizes;
    for_constants(step, [&](double size, Ex e) {
      if (!e || size == 0) return;
      const bool sum = e->op == Op::kSum;
      for (std::size_t k = 0; k < (sum ? e->args.size() : 1); ++k) {
        terms.push_back(sum ? e->args[k] : e);
        sizes.push_back(sum ? size / std::abs(e->numbers[k]) : size);
      }
    });
    if (terms.empty()) continue;
    const std::vector<Interval> typical = guide.typical(terms, step.sources());
    for (std::size_t k = 0; k < terms.size(); ++k)
      widths = std::max(widths, sizes[k] / typical[k].width());
  }
  return std::log(widths) + 8;
}

}  // namespace bspkl
