#include "plan/far_kernels.hpp"

#include "expression/log_density.hpp"
#include "expression/rewrite.hpp"

namespace bspkl {
namespace {

/// As a share of its distance from zero.
constexpr double kFinestKernel = 1e-10;
constexpr double kFarBeyond = 1e3;

/// The only term that joins the variable to a real axis, if it is a light-tailed location family.
Ex sole_kernel(const Step& step) {
  const Ex x = step.variable.slot;
  if (!step.on_line() || x->integer || step.body->op != Op::kSum) return {};
  Ex kernel;
  for (Ex term : step.body->args) {
    const auto moves = [term](const Axis& a) { return a.states == 0 && term->has(a.slot); };
    if (!term->has(x) || std::ranges::none_of(step.axes, moves)) continue;
    if (std::exchange(kernel, term)) return {};
  }
  const bool fits = kernel && kernel->op == Op::kDensity && has_location(kernel->family) &&
                    !has_heavy_tail(kernel->family) && kernel->args[0]->op == Op::kSum &&
                    kernel->args[0]->has(x);
  return fits ? kernel : Ex();
}

}  // namespace

Ex with_far_kernel_widened(const Step& step, double largest, Guide& guide) {
  const Ex kernel = sole_kernel(step);
  if (!kernel) return step.body;
  const Ex z = kernel->args[0];
  std::vector<Weighted> terms;
  for (std::size_t k = 0; k < z->args.size(); ++k) {
    if (!z->args[k]->has(step.variable.slot)) terms.push_back({z->args[k], z->numbers[k]});
  }
  const Ex place = sum(*z->graph, terms);
  if (place->range.width() < kInf) return step.body;

  const Interval usual = guide.typical(substitute(place, step.sources()));
  const double far = kFarBeyond * std::max({largest, -usual.lo, usual.hi});
  Exs args(kernel->args.begin(), kernel->args.end());
  args.back() = max(args.back(), kFinestKernel * (abs(place) - far));
  return substitute(step.body, kernel, rebuild(kernel, args));
}

}  // namespace bspkl
