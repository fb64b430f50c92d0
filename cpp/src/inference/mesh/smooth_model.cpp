#include "inference/mesh/smooth_model.hpp"

#include <map>

#include "expression/log_density.hpp"
#include "plan/gaussian.hpp"
#include "plan/knots.hpp"
#include "plan/ordering.hpp"

namespace bspkl {
namespace {

constexpr int kWidestClique = 4;
/// More data than this make a posterior too narrow for a mesh that must cover the prior.
constexpr std::size_t kTermsPerVariable = 12;
constexpr double kBuriedTip = 12;
constexpr std::size_t kMostVariables = 5000;

bool is_plain(Ex e) { return e->op == Op::kVariable && e->range == Interval{}; }

bool is_normal(Ex term) {
  return term->op == Op::kDensity && term->family == Family::kNormal && term->args[2]->constant();
}

/// A quick test, which spares most other models the cost of a closer look.
bool is_candidate(const Factors& factors) {
  Exs nonlinear;
  std::size_t terms = 0;
  for (const Factor& f : factors) {
    const Ex term = bare(f.log);
    if (term->constant()) continue;
    ++terms;
    if (term->variables.size() > kWidestClique ||
        (term->op == Op::kDensity && has_heavy_tail(term->family)) ||
        std::ranges::any_of(term->variables, &Node::integer, &Ex::operator*)) {
      return false;
    }
    const bool linear = is_normal(term) && term->args[0]->op == Op::kSum;
    for (Ex part : linear            ? term->args[0]->args
                   : is_normal(term) ? term->args.first(1)
                                     : std::span<const Ex>(&term, 1)) {
      if (!is_plain(part))
        nonlinear.insert(nonlinear.end(), part->variables.begin(), part->variables.end());
    }
  }
  sort_unique(nonlinear);
  if (nonlinear.size() < 2) return false;
  const std::size_t variables = variables_in(logs_of(factors)).size();
  return variables <= kMostVariables && terms <= kTermsPerVariable * variables;
}

/// Lists the gauges of a term. Returns false if it is not smooth.
class Gauges {
 public:
  bool add(Ex log) {
    term_ = log;
    return std::ranges::all_of(below({&log, 1}, [](Ex n) { return !n->constant(); }),
                               [&](Ex n) { return visit(n); });
  }

  std::map<Ex, bool> found;  ///< Whether each is periodic.
  bool pointed = false;

 private:
  /// A power or a log of a base that reaches zero does no harm at an edge of a variable, where
  /// nodes crowd, and little at the tip of a cone, which has no width in the other axes.
  bool may_vanish(Ex base, double exponent) {
    if (base->range.lo != 0) return false;
    if (bare(base)->op == Op::kVariable) return true;
    if (exponent <= 0 || base->op != Op::kSum || base->args.size() < 2 ||
        base->variables.size() < 2)
      return false;
    const Ex at_tip = substitute(term_, base, number(base, 0));
    pointed =
        pointed || !(at_tip->range.hi < term_->range.hi - kBuriedTip) || term_->range.hi == kInf;
    return true;
  }

  /// The factor makes the bend show even when the base dips half way between two nodes.
  bool singular_at_zero(Ex base, double exponent) {
    if (!(base->range.lo > 0)) return may_vanish(base, exponent);
    found.emplace(-8 * log(base), false);
    return true;
  }

  bool visit(Ex n) {
    const Ex a = n->args.empty() ? n : n->args[0];
    switch (n->op) {
      case Op::kVariable:
      case Op::kSum:
      case Op::kTimes:
        return true;
      case Op::kProduct:
        for (std::size_t k = 0; k < n->args.size(); ++k) {
          const double p = n->numbers[k];
          if (!(p > 0 && p == std::floor(p)) && !singular_at_zero(n->args[k], p)) return false;
        }
        return true;
      case Op::kLog:
      case Op::kLgamma:
        return singular_at_zero(a, 0);
      case Op::kLog1p:
        return singular_at_zero(a + 1, 0);
      case Op::kExp:
      case Op::kExpm1:
        if (bare(a)->op != Op::kVariable) found.emplace(3 * a, false);
        return true;
      case Op::kLogBetween:  // A bound that can leave the support comes with a minimum or maximum.
        if (has_heavy_tail(n->family) || n->family == Family::kLaplace || info(n->family).ordered)
          return false;
        [[fallthrough]];
      case Op::kLogSigmoid:
      case Op::kLogNormalCdf:
        found.emplace(n, false);
        return true;
      case Op::kSigmoid:
      case Op::kNormalCdf:
        found.emplace(-0.5 * pow(a, 2), false);
        return true;
      case Op::kTanh:
      case Op::kAtan:
        found.emplace(-2 * pow(a, 2), false);
        return true;
      case Op::kSin:
      case Op::kCos:
        found[-2 * pow(a, 2)] = true;
        return true;
      default:
        return false;
    }
  }

  Ex term_;
};

/// Moves conditions on one variable into its support. Returns false if there is any other.
bool take_limits(Factors& factors, ExMap<Interval>& supports) {
  for (const Factor& f : factors) {
    if (f.log->op != Op::kIndicator) continue;
    if (f.log->variables.size() != 1) return false;
    const Ex x = f.log->variables[0];
    Interval& support = supports.try_emplace(x, x->range).first->second;
    Limits limits{number(x, support.lo), number(x, support.hi)};
    if (!narrow(limits, f.log->args[0], x) || !limits.lower->constant() ||
        !limits.upper->constant() || !(limits.lower->value < limits.upper->value)) {
      return false;
    }
    support = {limits.lower->value, limits.upper->value};
  }
  std::erase_if(factors, [](const Factor& f) { return f.log->op == Op::kIndicator; });
  return true;
}

SmoothModel::Term term_of(const Factor& f, Ex expanded) {
  SmoothModel::Term term{expanded, {}, expanded->range.hi};
  const Ex density = bare(f.log);
  if (density->op != Op::kDensity) return term;
  if (info(density->family).discrete && (f.log == density || f.log->numbers[0] > 0))
    term.top = std::min(term.top, f.log == density ? 0 : f.log->value);
  const auto parameters = density->args.subspan(1);
  if (f.log == density && density->args[0] == f.owner &&
      std::ranges::all_of(parameters, &Node::constant, &Ex::operator*)) {
    term.prior = {density->family, {}};
    for (std::size_t k = 0; k < parameters.size(); ++k)
      term.prior->parameters[k] = parameters[k]->value;
  }
  return term;
}

std::vector<int> positions(Ex e, const Exs& variables) {
  std::vector<int> found;
  for (Ex x : e->variables) found.push_back(static_cast<int>(position(variables, x)));
  return found;
}

void find_cliques(SmoothModel& model) {
  model.separators.resize(model.variables.size());
  const auto join = [&](std::span<const int> axes) {
    std::vector<int>& separator = model.separators[axes[0]];
    std::vector<int> merged;
    std::ranges::set_union(separator, axes.subspan(1), std::back_inserter(merged));
    separator = std::move(merged);
  };
  for (const SmoothModel::Factor& f : model.factors) join(f.axes);
  for (const std::vector<int>& separator : model.separators) {
    model.width = std::max(model.width, static_cast<int>(separator.size()) + 1);
    if (!separator.empty()) join(separator);
  }
}

}  // namespace

std::optional<SmoothModel> smooth_model(Graph& graph, const Factors& all, const Exs& values,
                                        bool gaussian_blocks) {
  const auto core = [](Ex value) { return value->op == Op::kExp ? value->args[0] : value; };
  if (std::ranges::any_of(values, [&](Ex v) { return core(v)->op != Op::kVariable; })) return {};
  const Exs wanted = variables_in(values);
  Factors factors = without_barren(all, wanted);
  if (!is_candidate(factors)) return {};
  if (variables_in(logs_of(factors)).size() > wanted.size())
    factors = GaussianBlocks(graph, factors, wanted, gaussian_blocks ? 2 : -1).factors();
  const Exs variables = variables_in(logs_of(factors));
  ExMap<Interval> supports;
  if (!take_limits(factors, supports) || !std::ranges::includes(variables, wanted)) {
    return {};
  }
  const Exs logs = expand_densities(logs_of(factors));
  Gauges gauges;
  if (!std::ranges::all_of(logs, [&](Ex log) { return gauges.add(log); })) return {};

  std::vector<std::vector<int>> scopes;
  for (Ex log : logs) scopes.push_back(positions(log, variables));
  const std::vector<int> place = minimum_degree(variables.size(), scopes);
  const auto axes_of = [&](Ex e) {
    std::vector<int> axes = positions(e, variables);
    for (int& axis : axes) axis = place[axis];
    std::ranges::sort(axes);
    return axes;
  };

  SmoothModel model;
  model.pointed = gauges.pointed;
  model.variables.resize(variables.size());
  for (std::size_t i = 0; i < variables.size(); ++i) model.variables[place[i]] = variables[i];
  for (Ex x : model.variables)
    model.supports.push_back(supports.contains(x) ? supports[x] : x->range);
  std::map<std::vector<int>, Exs> groups;
  for (std::size_t i = 0; i < logs.size(); ++i) {
    if (logs[i]->constant()) {
      model.constant += logs[i]->value;
      continue;
    }
    SmoothModel::Term& term = model.terms.emplace_back(term_of(factors[i], logs[i]));
    groups[term.axes = axes_of(logs[i])].push_back(logs[i]);
    if (factors[i].owner && (term.prior || is_normal(factors[i].log)))
      term.owner = axes_of(factors[i].owner)[0];
  }
  for (const auto& [axes, terms] : groups) model.factors.push_back({sum(graph, terms), axes});
  find_cliques(model);
  if (model.width < 2 || model.width > kWidestClique || !std::isfinite(model.constant)) return {};
  for (const auto& [gauge, periodic] : gauges.found) {
    if (!gauge->constant()) model.factors.push_back({gauge, axes_of(gauge), true, periodic});
  }
  for (Ex value : values) model.targets.push_back({axes_of(value)[0], value->op == Op::kExp});
  return model;
}

}  // namespace bspkl
