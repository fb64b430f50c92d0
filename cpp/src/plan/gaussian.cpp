#include "plan/gaussian.hpp"

#include <numbers>

#include "base/checkpoint.hpp"
#include "expression/log_density.hpp"
#include "plan/front.hpp"
#include "plan/ordering.hpp"
#include "plan/principal_axes.hpp"

namespace bspkl {
namespace {

/// A variance that is smaller than its terms by this factor is not taken from the recurrence.
constexpr double kMostCancellation = 1e5;
constexpr std::size_t kFewestCompressed = 4;

void renumber(GaussianRow& row, const std::vector<int>& place) {
  std::vector<std::pair<int, Scalar>> entries;
  for (std::size_t k = 0; k < row.columns.size(); ++k)
    entries.emplace_back(place[row.columns[k]], row.coefficients[k]);
  std::ranges::sort(entries, {}, &std::pair<int, Scalar>::first);
  for (std::size_t k = 0; k < entries.size(); ++k)
    std::tie(row.columns[k], row.coefficients[k]) = entries[k];
}

}  // namespace

class GaussianBlocks::State {
 public:
  State(Graph& graph, GaussianRows input, Use use)
      : factors(std::move(input.others)),
        declined(input.declined),
        size(static_cast<int>(input.variables.size())),
        graph_(graph) {
    if (size == 0) return;
    // Readings that lie many sigmas from zero lose that many roundings as they cancel.
    double squares = 0;
    for (const GaussianRow& row : input.rows) {
      if (!row.offset.ex && !row.weight.ex)
        squares += row.weight.value * row.offset.value * row.offset.value;
    }
    rounding = 8 * kEpsilon * std::sqrt(squares);
    std::vector<GaussianRow> misfits;
    if (use == Use::kMoments) turn_ = turn_to_principal_axes(graph, input, misfits);
    stretch_long_rows(graph, input);
    variables = std::move(input.variables);
    std::vector<std::vector<int>> scopes;
    for (const GaussianRow& row : input.rows) {
      if (scopes.empty() || scopes.back() != row.columns) scopes.push_back(row.columns);
    }
    place_ = minimum_degree(variables.size(), scopes);
    for (GaussianRow& row : input.rows) renumber(row, place_);
    std::vector<std::vector<GaussianRow>> buckets(variables.size());
    for (GaussianRow& row : compressed(std::move(input.rows), misfits))
      buckets[row.columns[0]].push_back(std::move(row));

    Exs terms;
    long double constant = 0;
    const auto add = [&](const Scalar& term) {
      if (term.ex) return terms.push_back(term.ex);
      constant += term.value;
      rounding += kEpsilon * (1 + std::abs(term.value));
    };
    for (Ex term : input.normalisers) add(Scalar(term));
    for (std::size_t c = 0; c < buckets.size(); ++c) {
      eliminate(c, buckets, misfits);
      const Scalar precision = conditionals_.back().weight;
      add(0.5 * std::log(2 * std::numbers::pi / (precision.ex ? 1 : precision.value)));
      if (precision.ex) terms.push_back(-0.5 * log(precision.ex));
    }
    for (const GaussianRow& misfit : misfits) {
      if (misfit.offset.ex && misfit.offset.ex->has_real) {
        // As a density it shows the planner its peak, and may join another block.
        const Ex sigma = pow(misfit.weight.in(graph), -0.5);
        terms.push_back(
            log_density(Family::kNormal, misfit.offset.ex, Exs{graph.constant(0), sigma}) +
            log(sigma));
        add(0.5 * std::log(2 * std::numbers::pi));
      } else {
        add(misfit.weight * misfit.offset * misfit.offset * -0.5);
      }
    }
    add_terms(factors, sum(graph, terms) + static_cast<double>(constant));
    if (!std::isfinite(rounding)) rounding = 0;
  }

  Exs moments(Ex x) {
    if (x->op == Op::kSum) return moments_of_sum(x->args, x->numbers, x->value);
    if (!turn_.loads.empty()) return moments_of_sum({&x, 1}, std::array{1.0}, 0);
    if (means_.empty()) back_substitute();
    const int c = place_[position(variables, x)];
    // As a sum of squares, a variance neither cancels nor seems to have poles.
    const Ex variance = covariances_[c][0].ex;
    if (cancelled_[c] > 0 || (variance && variance->range.lo < 0))
      return moments_of_sum({&x, 1}, std::array{1.0}, 0);
    return {means_[c].in(graph_), sqrt(covariances_[c][0].in(graph_))};
  }

  [[nodiscard]] std::vector<std::array<Ex, 3>> conditionals() const {
    Exs placed(variables.size());
    for (std::size_t i = 0; i < placed.size(); ++i) placed[place_[i]] = variables[i];
    std::vector<std::array<Ex, 3>> all;
    for (std::size_t c = placed.size(); c-- > 0;) {
      const GaussianRow& row = conditionals_[c];
      Exs terms{row.offset.in(graph_)};
      for (std::size_t j = 1; j < row.columns.size(); ++j)
        terms.push_back((row.coefficients[j] * Scalar(placed[row.columns[j]])).in(graph_));
      all.push_back({placed[c], -sum(graph_, terms), pow(row.weight.in(graph_), -0.5)});
    }
    return all;
  }

  Factors factors;
  bool declined;
  int size;
  double rounding = 0;
  Exs variables;

 private:
  /// Forward substitution writes the sum in the conditionals' residuals, which are independent.
  [[nodiscard]] Exs moments_of_sum(std::span<const Ex> members, std::span<const double> weights,
                                   double offset) const {
    std::vector<Scalar> loads(conditionals_.size());
    for (std::size_t k = 0; k < members.size(); ++k) {
      const std::size_t i = position(variables, members[k]);
      if (turn_.loads.empty()) {
        loads[place_[i]] = weights[k];
        continue;
      }
      offset += weights[k] * turn_.offsets[i];
      for (std::size_t j = 0; j < loads.size(); ++j)
        loads[place_[j]].value += weights[k] * turn_.loads[i][j];
    }
    Scalar mean = offset;
    Scalar variance;
    for (std::size_t c = 0; c < loads.size(); ++c) {
      if (loads[c].zero()) continue;
      const GaussianRow& row = conditionals_[c];
      checkpoint(row.columns.size());
      mean = mean - loads[c] * row.offset;
      variance = variance + (loads[c] * loads[c]) / row.weight;
      for (std::size_t j = 1; j < row.columns.size(); ++j)
        loads[row.columns[j]] = loads[row.columns[j]] - loads[c] * row.coefficients[j];
    }
    return {mean.in(graph_), sqrt(variance.in(graph_))};
  }

  void eliminate(std::size_t c, std::vector<std::vector<GaussianRow>>& buckets,
                 std::vector<GaussianRow>& misfits) {
    std::vector<GaussianRow> rows = std::move(buckets[c]);
    // Groups of equal size leave rows of equal weight to the parent that they share.
    if (rows.size() > kFewestCompressed) rows = compressed(std::move(rows), misfits);
    std::vector<int> columns{static_cast<int>(c)};
    for (const GaussianRow& row : rows) {
      if (row.columns != columns)
        columns.insert(columns.end(), row.columns.begin(), row.columns.end());
      if (columns.size() < 4 * row.columns.size() + 64 && &row != &rows.back()) continue;
      std::ranges::sort(columns);
      columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
    }
    Front front(columns, [&](int column) -> std::optional<GaussianRow> {
      std::vector<GaussianRow>& waiting = buckets[column];
      const auto row = std::ranges::find_if(waiting, [&](const GaussianRow& r) {
        return is_numeric(r) && !r.coefficients[0].zero() &&
               std::ranges::includes(columns, r.columns);
      });
      if (row == waiting.end()) return std::nullopt;
      GaussianRow lent = std::move(*row);
      waiting.erase(row);
      return lent;
    });
    const auto unknown_weight = [](const GaussianRow& row) { return bool(row.weight.ex); };
    if (std::ranges::count_if(rows, unknown_weight) > 2 + std::ssize(columns) &&
        std::ranges::all_of(rows, is_numeric)) {
      front.fill(std::move(rows), misfits);
    } else {
      // A numeric pivot keeps later rotations simple.
      std::ranges::stable_partition(rows,
                                    [](const GaussianRow& r) { return !r.coefficients[0].ex; });
      for (const GaussianRow& row : rows) front.add(row, misfits);
    }
    if (!front.has_row(0)) front.add({{columns[0]}, {1.0}, 0.0, kTraceWeight}, misfits);
    conditionals_.push_back(front.row(0));
    if (columns.size() == 1) return;
    // The next front holds all of these columns, which the recurrence for the variances needs.
    buckets[columns[1]].push_back(
        {{columns.begin() + 1, columns.end()}, std::vector<Scalar>(columns.size() - 1), 0.0, 1.0});
    for (std::size_t i = 1; i < front.size(); ++i) {
      if (front.has_row(i)) buckets[columns[1]].push_back(front.row(i));
    }
  }

  void back_substitute() {
    means_.resize(conditionals_.size());
    covariances_.resize(conditionals_.size());
    cancelled_.resize(conditionals_.size());
    for (std::size_t c = conditionals_.size(); c-- > 0;) {
      const GaussianRow& row = conditionals_[c];
      std::vector<Scalar>& own = covariances_[c];
      own.resize(row.columns.size());
      means_[c] = row.offset * -1.0;
      own[0] = Scalar(1) / row.weight;
      double largest = 0;
      for (std::size_t j = 1; j < own.size(); ++j) {
        means_[c] = means_[c] - row.coefficients[j] * means_[row.columns[j]];
        // The columns from the j-th on are all among those of the j-th's conditional.
        const std::vector<int>& columns = conditionals_[row.columns[j]].columns;
        const std::vector<Scalar>& covariances = covariances_[row.columns[j]];
        checkpoint(columns.size());
        for (std::size_t k = j, at = 0; k < own.size(); ++k) {
          while (columns[at] != row.columns[k]) ++at;
          own[j] = own[j] - row.coefficients[k] * covariances[at];
          if (k > j) own[k] = own[k] - row.coefficients[j] * covariances[at];
        }
        own[0] = own[0] - row.coefficients[j] * own[j];
        if (!row.coefficients[j].ex && !covariances[0].ex) {
          largest =
              std::max(largest, std::pow(row.coefficients[j].value, 2) *
                                    std::max(covariances[0].value, cancelled_[row.columns[j]]));
        }
      }
      if (!own[0].ex && largest > kMostCancellation * own[0].value) cancelled_[c] = largest;
    }
  }

  Graph& graph_;
  PrincipalAxes turn_;  ///< If it has loads, the columns are its new variables.
  std::vector<int> place_;
  std::vector<GaussianRow> conditionals_;
  std::vector<Scalar> means_;
  std::vector<double> cancelled_;  ///< The largest term of a variance that lost its digits, or 0.
  std::vector<std::vector<Scalar>> covariances_;  ///< Over the columns of each conditional.
};

GaussianBlocks::GaussianBlocks(Graph& graph, const Factors& factors, std::span<const Ex> keep,
                               double width, Use use)
    : state_(std::make_unique<State>(
          graph, width < 0 ? GaussianRows{.others = factors} : gaussian_rows(factors, keep, width),
          use)) {}
GaussianBlocks::~GaussianBlocks() = default;

const Factors& GaussianBlocks::factors() const { return state_->factors; }
bool GaussianBlocks::eliminated(Ex x) const { return among(state_->variables, x); }
int GaussianBlocks::size() const { return state_->size; }
double GaussianBlocks::rounding() const { return state_->rounding; }
bool GaussianBlocks::declined() const { return state_->declined; }
Exs GaussianBlocks::moments(Ex line) { return state_->moments(line); }
std::vector<std::array<Ex, 3>> GaussianBlocks::conditionals() const {
  return state_->conditionals();
}

}  // namespace bspkl
