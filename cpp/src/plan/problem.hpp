#pragma once

#include <optional>
#include <string>
#include <vector>

#include "density/distribution.hpp"
#include "plan/conditional.hpp"
#include "plan/factor.hpp"

namespace bspkl {

/// A condition without which a variable is undefined.
struct Requirement {
  Ex holds;
  int variable;           ///< Whose contribution it belongs to.
  std::string complaint;  ///< Such as "the argument of log is not positive".
};

/// What one variable of the network adds to the joint density.
struct Contribution {
  Ex value;  ///< Null if it has one for each item.
  Factors factors;
  /// Expressions observed exactly, with their values, if that is not yet among the factors.
  std::vector<std::pair<Ex, double>> equations;
  /// Its prior, if that is a family with constant parameters.
  std::optional<Distribution> prior;
  bool observed = false;
};

/// The random variables of a graph, and how each is drawn from the prior.
struct RandomVariables {
  ExMap<Conditional> conditionals;
  /// Integer variables whose values are labels, to be listed however many there are.
  Exs labels;
  /// What the exact evidence on formulas has made of the variables that it was solved for.
  ExMap<Ex> solutions;
  /// By discrete variable, the real ones that it can make a spike of. Those are integrated first.
  ExMap<Exs> spiked;
  /// A term that lends a variable some density `when` a branch has solved for it.
  struct Idle {
    Ex variable;
    Ex when;
    Ex term;
  };
  std::vector<Idle> idle;

  Ex add(Graph& graph, Interval range, bool integer, Conditional conditional) {
    const Ex x = graph.variable(range, integer);
    conditionals.emplace(x, std::move(conditional));
    return x;
  }

  /// A variable that stands for `value`.
  Ex add_plain(Ex value, Interval range, bool integer) {
    return add(*value->graph, range, integer, Conditional::plain(value));
  }

  [[nodiscard]] bool is_normal(Ex x) const {
    if (x->op != Op::kVariable || x->range != Interval{}) return false;
    const Conditional& c = conditionals.at(x);
    return c.kind == Conditional::Kind::kDraw && c.family == Family::kNormal;
  }
};

/// A network and its evidence, as expressions. A deterministic variable is only a name for one.
struct Problem {
  Graph graph;
  RandomVariables variables;
  std::vector<Contribution> contributions;  ///< By variable of the network, and last the event's.
  Factors shared;  ///< Definitions of variables that several contributions may read.
  std::vector<Requirement> requirements;
  double rounding = 0;  ///< The error that its formulas bring in double precision.
};

}  // namespace bspkl
