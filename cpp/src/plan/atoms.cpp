#include "plan/atoms.hpp"

#include "expression/solve.hpp"
#include "plan/domains.hpp"
#include "plan/ties.hpp"

namespace bspkl {
namespace {

/// Whether a sum of integers moves in steps of its finest term, and `target` lies between them.
bool falls_between_steps(Ex sum, double target) {
  if (sum->op != Op::kSum || !std::ranges::all_of(sum->args, &Node::integer, &Ex::operator*))
    return false;
  const double step =
      std::abs(std::ranges::min(sum->numbers, {}, [](double k) { return std::abs(k); }));
  const auto offset = [step](double x) { return std::abs(std::remainder(x / step, 1)); };
  const double rounding = 1e-6 + 1e-13 * (std::abs(target) + std::abs(sum->value)) / step;
  return std::ranges::all_of(sum->numbers, [&](double k) { return offset(k) < 1e-14; }) &&
         offset(target - sum->value) > rounding;
}

}  // namespace

bool may_take(const RandomVariables& variables, Ex value, Ex target) {
  const auto ties = [&](Ex taken) { return !same_value(taken, target)->is(0); };
  if (value->constant()) return ties(value);
  if (falls_between_steps(value, target->value)) return false;
  if (value->op == Op::kVariable || value->boolean()) return true;
  Domains domains(variables);
  if (const std::vector<double>* listed = domains.values(value))
    return std::ranges::any_of(*listed, [&](double v) { return ties(number(value, v)); });
  if (value->variables.size() != 1 || !value->variables[0]->integer) return true;
  const Ex n = value->variables[0];
  const auto found = solve(value, n, target);
  return !found || !found->exact || std::ranges::any_of(found->roots, [&](const Root& root) {
    return ties(substitute(value, n, number(n, std::round(root.value->value))));
  });
}

Conditional seen_at(const RandomVariables& variables, Conditional c, Ex target) {
  if (c.kind != Conditional::Kind::kChoice && c.kind != Conditional::Kind::kMixture) return c;
  for (Conditional& part : c.parts) {
    const bool skips = part.kind == Conditional::Kind::kPlain && !part.args[0]->constant() &&
                       !may_take(variables, part.args[0], target);
    part = skips ? Conditional::plain(number(target, target->value > 0 ? -1 : 1))
                 : seen_at(variables, std::move(part), target);
  }
  return c;
}

}  // namespace bspkl
