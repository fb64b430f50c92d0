#include "plan/lower.hpp"

#include <map>

#include "bspkl/error.hpp"
#include "expression/log_density.hpp"
#include "expression/rewrite.hpp"
#include "plan/atoms.hpp"
#include "plan/mixed_readings.hpp"
#include "plan/ties.hpp"
#include "plan/translator.hpp"

namespace bspkl {
namespace {

using Kind = Conditional::Kind;

/// The terms that a running sum may gather before it becomes a variable.
constexpr std::size_t kMostGathered = 16;

/// The log likelihood of many exact values of one draw, through their sufficient statistics where
/// there are any.
void add_sample(Family family, const Exs& parameters, std::vector<double> values, Exs& terms) {
  Graph& graph = *parameters[0]->graph;
  std::ranges::sort(values);
  const auto count = static_cast<double>(values.size());
  if (family == Family::kLogNormal && values.front() > 0) {
    double jacobian = 0;
    for (double& v : values) jacobian -= v = std::log(v);
    terms.push_back(graph.constant(jacobian));
    family = Family::kNormal;
  }
  if (family == Family::kNormal) {
    double shift = 0;
    double squares = 0;
    const double middle = values[values.size() / 2];
    for (double v : values) shift += (v - middle) / count;
    for (double v : values) squares += (v - middle - shift) * (v - middle - shift);
    terms.push_back(count * log_density(family, graph.constant(middle + shift), parameters));
    terms.push_back(-0.5 * squares * pow(parameters[1], -2));
    return;
  }
  const Conditional draw = Conditional::draw(family, parameters);
  const bool collapses =
      values.size() > 2 && !has_location(family) && family != Family::kTriangular;
  for (auto run = values.begin(); run != values.end();) {
    const auto next = std::upper_bound(run, values.end(), *run);
    const Ex value = graph.constant(*run);
    Ex term = info(family).discrete ? draw.log_mass(value) : draw.log_density(value);
    if (collapses) term = expand_densities(term);  // The sum then collects like terms.
    if (collapses && run != values.begin() && next != values.end()) {
      // The extreme values alone decide whether all lie in the support.
      const Ex whole = term;
      for (Ex part : whole->op == Op::kSum ? whole->args : std::span<const Ex>()) {
        if (part->op == Op::kIndicator) term = term - part;
      }
    }
    terms.push_back(static_cast<double>(next - run) * term);
    run = next;
  }
}

/// For variables of the network, the end of the range to measure each from.
using Anchors = std::map<int, double>;

class Lowering {
 public:
  Lowering(const Network& network, std::span<const int> query, Anchors anchors, Problem& problem)
      : network_(network),
        anchors_(std::move(anchors)),
        problem_(problem),
        translator_(network, problem),
        children_(network.variables.size()),
        read_(network.variables.size()),
        pinned_(network.variables.size()) {
    problem.contributions.resize(network.variables.size() + 1);
    for (int v : query) read_[v] = true;
    relevant_ = read_;
    for (const Variable& v : network.variables) {
      for (int parent : v.parents) {
        read_[parent] = true;
        ++children_[parent];
      }
    }
  }

  void mark_read(const Expr& e) {
    if (e.kind == Expr::Kind::kVariable) read_[e.index] = relevant_[e.index] = true;
    for (const Expr& arg : e.args) mark_read(arg);
  }

  void add_event(const Expr& event) {
    const auto last = static_cast<int>(network_.variables.size());
    problem_.contributions[last].value =
        translator_.realise(translator_.definition(event, last, 0));
  }

  void add(int index, const Observation* seen) {
    const Variable& variable = network_.variables[index];
    Contribution& out = problem_.contributions[index];
    out.observed = seen != nullptr;
    if (out.observed) relevant_[index] = true;
    if (seen != nullptr && seen->repeated) return add_repeats(index, seen->readings);
    if (variable.per_item) return;

    const Conditional c = translator_.definition(variable.definition, index, 0);
    if (c.kind == Kind::kDraw && std::ranges::all_of(c.args, &Node::constant, &Ex::operator*)) {
      out.prior = Distribution{c.family, {}};
      for (std::size_t k = 0; k < c.args.size(); ++k) out.prior->parameters[k] = c.args[k]->value;
    }
    pinned_[index] = c.kind == Kind::kPlain && variable.kind == Marginal::Kind::kReal &&
                     std::ranges::any_of(variable.parents, [&](int p) { return pinned_[p]; }) &&
                     moves(variable.definition, index);
    if (seen == nullptr) {
      out.value = c.kind == Kind::kPlain ? in_place_of_noise(variable, c.args[0]) : Ex();
      if (!out.value) out.value = unobserved(index, c);
    } else if (seen->readings.empty()) {
      out.value = translator_.realise(c);
      Ex log = constant(-kInf);
      for (std::size_t i = 0; i < seen->values.size(); ++i) {
        log = select(same_value(out.value, constant(seen->values[i])),
                     constant(std::log(seen->weights[i])), log);
      }
      add_terms(out.factors, log);
    } else {
      add_terms(out.factors, observe(index, c, seen->readings[0]));
    }
  }

  void finish() {
    mixed_.finish(problem_);
    const auto& errors = translator_.watch().errors();
    if (errors.empty()) return;
    relevant_.push_back(true);  // The event.
    for (std::size_t v = network_.variables.size(); v-- > 0;) {
      for (int parent : network_.variables[v].parents)
        relevant_[parent] = relevant_[parent] || relevant_[v];
    }
    for (const auto& [v, error] : errors) problem_.rounding += relevant_[v] ? error : 0;
  }

  /// The draws that a comparison asked more digits of than they have.
  Anchors wanted_anchors() {
    const ExMap<double>& strained = translator_.watch().strained();
    Anchors wanted;
    for (int v = 0; v < std::ssize(network_.variables) && !strained.empty(); ++v) {
      const Contribution& c = problem_.contributions[v];
      if (!c.prior || c.observed || c.value->variables.size() != 1) continue;
      if (const auto found = strained.find(c.value->variables[0]); found != strained.end())
        wanted[v] = substitute(c.value, found->first, constant(found->second))->value;
    }
    return wanted;
  }

 private:
  [[nodiscard]] Ex constant(double value) const { return problem_.graph.constant(value); }

  /// Along `s = earlier + noise`, the sums would grow with the chain and make a Gaussian block
  /// dense. Now and then `s` is drawn instead, and a noise that nothing else reads follows from it.
  Ex in_place_of_noise(const Variable& variable, Ex line) {
    const auto is_normal = [&](Ex x) { return problem_.variables.is_normal(x); };
    if (line->op != Op::kSum || line->args.size() <= kMostGathered + variable.parents.size() ||
        !std::ranges::all_of(line->args, is_normal)) {
      return {};
    }
    for (int parent : variable.parents) {
      Contribution& noise = problem_.contributions[parent];
      if (!noise.prior || noise.observed || children_[parent] > 1) continue;
      const std::size_t k = position(line->args, noise.value);
      if (k == line->args.size()) continue;
      const Ex rest = line - line->numbers[k] * noise.value;
      const Ex drawn = translator_.realise(
          problem_.variables.conditionals.at(noise.value).affine(rest, line->numbers[k]));
      noise.value = (drawn - rest) / line->numbers[k];
      return drawn;
    }
    return {};
  }

  Ex unobserved(int index, const Conditional& c) {
    const auto realise = [&](const Conditional& part) { return translator_.realise(part); };
    const Ex anchored = anchors_.contains(index) ? measured_from(anchors_.at(index), c, realise)
                                                 : measured_from_poles(c, realise);
    if (anchored) return anchored;
    if (c.kind != Kind::kMixture || !c.continuous() || children_[index] > 0) return realise(c);
    // With a variable for each component, the marginal is fitted one component at a time.
    const Ex selector = realise({Kind::kListed, c.args});
    Exs components;
    for (const Conditional& part : c.parts) components.push_back(realise(part));
    return choose(selector, components);
  }

  /// Whether a formula moves with the pinned variables, where they are now. If it stays level, as
  /// `max(x, 0)` does below zero, its value is an atom.
  bool moves(const Expr& e, int index) {
    using Syntax = Expr::Kind;
    if (e.kind == Syntax::kVariable) return pinned_[e.index];
    if (is_random(e) || (e.kind >= Syntax::kLess && e.kind <= Syntax::kNot)) return false;
    const auto value = [&](const Expr& part) {
      return translator_.realise(translator_.definition(part, index, 0));
    };
    if (e.kind == Syntax::kIf || e.kind == Syntax::kLookup) {
      const Ex key = value(e.args[0]);
      if (!key->constant()) return false;
      if (e.kind == Syntax::kIf) return moves(e.args[key->is(0) ? 2 : 1], index);
      const auto k = std::ranges::find(e.keys, key->value) - e.keys.begin();
      return k < std::ssize(e.keys) && moves(e.args[k + 1], index);
    }
    const auto is = [&](Function f) { return e.kind == Syntax::kCall && e.function == f; };
    if (is(Function::kFloor) || is(Function::kCeil)) return false;
    const auto moving = [&](const Expr& part) { return moves(part, index); };
    if (!is(Function::kMin) && !is(Function::kMax)) return std::ranges::any_of(e.args, moving);
    const Ex result = value(e);
    return result->constant() && std::ranges::all_of(e.args, [&](const Expr& part) {
             return value(part) != result || moving(part);
           });
  }

  /// Sets the variable's value, and gives the term for the reading.
  Ex observe(int index, const Conditional& c, Reading reading) {
    Contribution& out = problem_.contributions[index];
    if (reading.lower < reading.upper) {
      Interval range{reading.lower, reading.upper};
      if (c.kind == Kind::kPlain) {
        for (const double bound : {range.lo, range.hi})
          translator_.watch().comparison(c.args[0], bound, index);
      }
      if (!read_[index]) return c.log_within(constant(range.lo), constant(range.hi));
      out.value = translator_.realise(c, range);
      return Conditional::plain(out.value).log_within(constant(range.lo), constant(range.hi));
    }
    out.value = constant(reading.lower);
    if (!c.explicit_form()) {
      out.equations.emplace_back(translator_.realise(c), reading.lower);
      pinned_[index] = true;
      return constant(0);
    }
    const Conditional seen = seen_at(problem_.variables, c, out.value);
    const Ex mass = seen.log_mass(out.value);
    if (MixedReadings::takes(seen)) {
      mixed_.add(index, seen, out.value);
      pinned_[index] = mass->is(-kInf);
      return constant(0);
    }
    if (pinned_[index] && mass->is(0)) {
      throw EvidenceError(
          "the evidence on \"" + network_.variables[index].name +
          "\" is implied by the other evidence, so it has no finite density; leave it out");
    }
    if (!mass->is(-kInf)) return mass;
    pinned_[index] = true;
    return c.log_density(out.value);
  }

  void add_repeats(int index, const std::vector<Reading>& readings) {
    const Variable& variable = network_.variables[index];
    Contribution& out = problem_.contributions[index];
    std::map<std::pair<Family, Exs>, std::vector<double>> samples;
    std::vector<double>* sample = nullptr;
    Exs terms;
    Conditional c;
    bool reusable = false;
    for (std::size_t item = 0; item < readings.size(); ++item) {
      if (!reusable) {
        const std::size_t before = problem_.variables.conditionals.size();
        c = translator_.definition(variable.definition, index, static_cast<int>(item));
        reusable = !variable.per_item && problem_.variables.conditionals.size() == before;
        sample = nullptr;
      }
      if (c.kind == Kind::kDraw && readings[item].lower == readings[item].upper) {
        if (sample == nullptr) sample = &samples[{c.family, c.args}];
        sample->push_back(readings[item].lower);
      } else {
        pinned_[index] = false;
        terms.push_back(observe(index, c, readings[item]));
      }
    }
    for (auto& [draw, values] : samples)
      add_sample(draw.first, draw.second, std::move(values), terms);
    const bool impossible = std::ranges::any_of(terms, [](Ex t) { return t->is(-kInf); });
    add_terms(out.factors, impossible ? constant(-kInf) : sum(problem_.graph, terms));
    out.value = {};
  }

  const Network& network_;
  Anchors anchors_;
  Problem& problem_;
  Translator translator_;
  MixedReadings mixed_;
  std::vector<int> children_;
  std::vector<bool> read_;
  std::vector<bool> relevant_;  ///< Whether the answer depends on a variable.
  /// Whether a variable's value is fixed by exact observations of real numbers.
  std::vector<bool> pinned_;
};

}  // namespace

void lower(const Network& network, std::span<const Observation> evidence,
           std::span<const int> query, const Expr* event, Problem& problem) {
  std::vector<const Observation*> seen(network.variables.size());
  for (const Observation& observation : evidence) seen[observation.variable] = &observation;
  const auto run = [&](Anchors anchors) {
    Lowering lowering(network, query, std::move(anchors), problem);
    if (event != nullptr) lowering.mark_read(*event);
    for (std::size_t v = 0; v < seen.size(); ++v) lowering.add(static_cast<int>(v), seen[v]);
    if (event != nullptr) lowering.add_event(*event);
    lowering.finish();
    return lowering.wanted_anchors();
  };
  Anchors anchors = run({});
  if (anchors.empty()) return;
  problem.contributions.clear();
  problem.shared.clear();
  problem.requirements.clear();
  problem.rounding = 0;
  run(std::move(anchors));
}

}  // namespace bspkl
