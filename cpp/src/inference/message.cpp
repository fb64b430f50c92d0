#include "inference/message.hpp"

#include <map>
#include <numeric>

#include "base/scratch.hpp"

namespace bspkl {
namespace {

/// A tree starts with one leaf over this many typical widths either side of the middle.
constexpr double kCoreWidths = 2.5;
constexpr double kNeedleWidths = 0.1;
constexpr std::size_t kMostSharpMarks = 12;
constexpr double kScoutReach = 17;
constexpr double kLeastShare = 1e-4;
constexpr std::size_t kMostSampledRows = 160;
constexpr std::size_t kOutermostRows = 5;

/// The first division of an axis: a core around the typical values, and scouts beyond.
std::vector<Span> first_division(const Axis& axis, Interval typical, double reach,
                                 std::vector<Landmark>& marks) {
  using Kind = Landmark::Kind;
  const Interval domain = axis.domain;
  const double width = std::max(typical.width(), axis.slot->integer ? 4.0 : 0);
  const double middle = domain.clamp(0.5 * (typical.lo + typical.hi));
  for (const int side : {-1, 1}) {
    const double edge = side < 0 ? domain.lo : domain.hi;
    const double core = middle + side * kCoreWidths * width;
    if (side * (edge - core) > 4 * width) {
      marks.push_back({core, Kind::kCell});
      marks.push_back(
          {std::isfinite(side < 0 ? domain.hi : domain.lo) && domain.width() == kInf &&
                   std::abs((side < 0 ? domain.hi : domain.lo) - middle) < kCoreWidths * width
               ? (side < 0 ? domain.hi : domain.lo)
               : middle,
           Kind::kAnchor});
    }
    // Values that spread over many decades from an edge.
    const double near = side < 0 ? typical.lo : typical.hi;
    if (domain.contains(near) && side * (edge - near) < 0.02 * width)
      marks.push_back({near, Kind::kPlain});
  }
  std::vector<Span> spans;
  divide(domain, axis.slot->integer, marks, typical, reach, spans);
  if (spans.empty())
    spans.push_back(
        Span::linear(domain.lo, domain.hi, axis.slot->integer, End::kPlain, End::kPlain));
  return spans;
}

/// On two axes a cut costs a row of leaves. Only edges get one, and what no node would meet: the
/// marks that crowd around a needle, and a few that lie out among the scouts.
std::vector<Landmark> sharp_marks(const std::vector<Landmark>& marks, Interval typical) {
  std::vector<Landmark> sharp;
  std::ranges::copy_if(marks, std::back_inserter(sharp), [&](const Landmark& m) {
    const auto beside = [&](const Landmark& other) {
      return other.kind != Landmark::Kind::kEdge && other.x != m.x &&
             std::abs(other.x - m.x) < kNeedleWidths * hull(typical, {m.x, m.x}).width();
    };
    const bool far =
        std::abs(m.x - 0.5 * (typical.lo + typical.hi)) > kCoreWidths * typical.width();
    return m.kind == Landmark::Kind::kEdge ||
           (marks.size() <= kMostSharpMarks && (far || std::ranges::any_of(marks, beside)));
  });
  return sharp;
}

}  // namespace

Message::Message(const Integrand& integrand, const Inputs& inputs, Workers& workers, double budget,
                 std::unique_ptr<SpecialRule> rule)
    : integrand_(integrand),
      step_(integrand.step),
      inputs_(inputs),
      workers_(workers),
      budget_(budget),
      strides_(step_.axes.size()),
      rule_(std::move(rule)) {
  for (std::size_t k = step_.axes.size(); k-- > 0;) {
    if (step_.axes[k].states == 0) {
      tree_axes_.insert(tree_axes_.begin(), static_cast<int>(k));
    } else {
      strides_[k] = states_;
      states_ *= step_.axes[k].states;
    }
  }
}

template <class Coordinate>
std::ptrdiff_t Message::state_of(Coordinate coordinate) const {
  std::size_t state = 0;
  for (std::size_t k = 0; k < strides_.size(); ++k) {
    if (strides_[k] == 0) continue;
    const double index = coordinate(k);
    if (!(index >= 0 && index < step_.axes[k].states)) return -1;
    state += static_cast<std::size_t>(index) * strides_[k];
  }
  return static_cast<std::ptrdiff_t>(state);
}

void Message::write_state(std::size_t state, const Columns& rows, std::size_t first,
                          std::size_t count) const {
  for (std::size_t k = 0; k < strides_.size(); ++k) {
    const double index =
        strides_[k] == 0 ? kNaN : static_cast<double>(state / strides_[k] % step_.axes[k].states);
    std::fill_n(rows[k] + first, count, index);
  }
}

void Message::integrate_rows(const Columns& rows, Tolerance tolerance, Integral* out,
                             Handover* handover) const {
  if (rule_) return rule_->evaluate(rows[0], rows.rows(), out, handover);
  // Batches have a fixed size, so that answers do not depend on the number of threads.
  const auto batch = static_cast<std::size_t>(std::clamp(5e4 / step_.point_work, 12.0, 4096.0));
  const std::size_t batches = (rows.rows() + batch - 1) / batch;
  std::vector<Handover> parts(handover != nullptr ? batches : 0);
  workers_.for_each(batches, [&](std::size_t b) {
    std::vector<const double*> axes;
    for (const double* column : rows.inputs()) axes.push_back(column + b * batch);
    if (handover != nullptr) parts[b] = {handover->masses + b * batch, handover->least_mass};
    if (!integrate(integrand_, inputs_, axes, std::min(batch, rows.rows() - b * batch), tolerance,
                   out + b * batch, handover != nullptr ? &parts[b] : nullptr)) {
      complete_ = false;
    }
  });
  for (std::size_t b = 0; b < parts.size(); ++b) {
    Lanes& all = handover->lanes;
    for (std::size_t row : parts[b].lanes.rows) all.rows.push_back(b * batch + row);
    all.x.insert(all.x.end(), parts[b].lanes.x.begin(), parts[b].lanes.x.end());
    all.masses.insert(all.masses.end(), parts[b].lanes.masses.begin(), parts[b].lanes.masses.end());
  }
}

void Message::integrate_state(std::size_t state, const Columns& points, Tolerance tolerance,
                              Integral* out, Handover* handover) {
  const std::size_t count = points.rows();
  Columns rows = rows_of(state, points);
  if (lines_.empty()) return integrate_rows(rows, tolerance, out, handover);

  const std::vector<std::size_t> rest =
      lines_[state].integrate(rows.inputs(), count, tolerance, out, handover);
  if (rest.empty()) return;
  const Columns left(rows.size(), rest.size());
  std::vector<double> masses;
  for (std::size_t i = 0; i < rest.size(); ++i) {
    for (std::size_t k = 0; k < rows.size(); ++k) left[k][i] = rows[k][rest[i]];
    if (handover != nullptr) masses.push_back(handover->masses[rest[i]]);
  }
  std::vector<Integral> integrals(rest.size());
  Handover own{masses.data(), handover != nullptr ? handover->least_mass : 0};
  integrate_rows(left, tolerance, integrals.data(), handover != nullptr ? &own : nullptr);
  for (std::size_t i = 0; i < rest.size(); ++i) out[rest[i]] = integrals[i];
  for (std::size_t i = 0; i < own.lanes.x.size(); ++i)
    handover->add(rest[own.lanes.rows[i]], own.lanes.x[i], own.lanes.masses[i]);
}

Columns Message::rows_of(std::size_t state, const Columns& points) const {
  Columns rows(step_.axes.size(), points.rows());
  write_state(state, rows, 0, rows.rows());
  for (std::size_t k = 0; k < tree_axes_.size(); ++k)
    std::copy_n(points[k], rows.rows(), rows[tree_axes_[k]]);
  return rows;
}

AdaptiveTree::Oracle Message::oracle(std::size_t state) {
  return [this, state](const Columns& points, Tolerance tolerance, Integral* out) {
    integrate_state(state, points, tolerance, out);
  };
}

void Message::read(lanes::Inputs args, std::size_t count, double* log_value, double* noise) const {
  if (step_.nested) return read_nested(args, count, log_value, noise);
  const auto state_at = [&](std::size_t i) {
    return state_of([&](std::size_t k) { return args[k][i]; });
  };
  for (std::size_t at = 0; at < count;) {
    const std::ptrdiff_t state = state_at(at);
    if (state < 0 || trees_.empty()) {
      log_value[at] = state < 0 ? -kInf : table_[state];
      noise[at++] =
          state < 0 || step_.exact ? 0 : integrals_[state].error + integrals_[state].noise;
      continue;
    }
    std::size_t end = args.size() == tree_axes_.size() ? count : at + 1;
    while (end < count && state_at(end) == state) ++end;
    trees_[state].evaluate(args[tree_axes_[0]] + at,
                           tree_axes_.size() == 2 ? args[tree_axes_[1]] + at : nullptr, end - at,
                           log_value + at, noise + at);
    at = end;
  }
}

void Message::read_nested(lanes::Inputs args, std::size_t count, double* log_value,
                          double* noise) const {
  Scratch<Integral> integrals(count);
  if (rule_) {
    rule_->evaluate(args[0], count, integrals.data(), nullptr);
  } else if (!integrate(integrand_, inputs_, args, count, {tolerance_}, integrals.data())) {
    complete_ = false;
  }
  for (std::size_t i = 0; i < count; ++i) {
    log_value[i] = integrals[i].log;
    noise[i] = integrals[i].error * 0.3 + integrals[i].noise;
  }
}

void Message::landmarks(int axis, const double* args, std::vector<Landmark>& out) const {
  constexpr std::size_t kMostTrees = 8;
  const int along = tree_axes_[0] == axis ? 0 : 1;
  const double other = tree_axes_.size() == 2 ? args[tree_axes_[1 - along]] : kNaN;
  if (const std::ptrdiff_t state = state_of([&](std::size_t k) { return args[k]; }); state >= 0) {
    return trees_[state].landmarks(along, other, out);
  }
  for (std::size_t state = 0, used = 0; state < states_ && used < kMostTrees; ++state) {
    bool matches = true;
    for (std::size_t k = 0; k < strides_.size(); ++k) {
      matches =
          matches && (strides_[k] == 0 || std::isnan(args[k]) ||
                      args[k] == static_cast<double>(state / strides_[k] % step_.axes[k].states));
    }
    if (matches) trees_[state].landmarks(along, other, out);
    used += matches ? 1 : 0;
  }
}

void Message::tabulate() {
  constexpr std::size_t kRowsAtOnce = 1 << 15;
  table_.resize(states_);
  integrals_.resize(step_.exact ? std::min(states_, kRowsAtOnce) : states_);
  Columns rows;
  for (std::size_t first = 0; first < states_; first += kRowsAtOnce) {
    rows.resize(step_.axes.size(), std::min(kRowsAtOnce, states_ - first));
    for (std::size_t k = 0; k < strides_.size(); ++k) {
      const auto states = static_cast<std::size_t>(step_.axes[k].states);
      std::size_t index = first / strides_[k] % states;
      for (std::size_t i = 0, left = strides_[k] - first % strides_[k]; i < rows.rows(); ++i) {
        rows[k][i] = static_cast<double>(index);
        if (--left > 0) continue;
        left = strides_[k];
        index = index + 1 == states ? 0 : index + 1;
      }
    }
    Integral* out = integrals_.data() + (step_.exact ? 0 : first);
    integrate_rows(rows, {tolerance_}, out);
    for (std::size_t i = 0; i < rows.rows(); ++i) table_[first + i] = out[i].log;
  }
  if (step_.exact) integrals_ = {};
}

AdaptiveTree Message::first_tree(std::size_t state) const {
  const Columns row(step_.axes.size(), 1);
  const Columns places(integrand_.cut_axes.size(), 1);
  write_state(state, row, 0, 1);
  integrand_.cuts.run(row.inputs(), places.all(), 1, &inputs_);
  std::vector<std::vector<Span>> divisions;
  std::array<Interval, kTreeAxes> typical;
  for (int axis : tree_axes_) {
    std::vector<Landmark> marks;
    for (std::size_t k = 0; k < places.size(); ++k) {
      if (integrand_.cut_axes[k].first == axis)
        marks.push_back({places[k][0], integrand_.cut_axes[k].second});
    }
    const Interval usual = typical[divisions.size()] = integrand_.typical_axes[axis];
    if (tree_axes_.size() == 2) marks = sharp_marks(marks, usual);
    divisions.push_back(
        first_division(step_.axes[axis], usual, integrand_.reach(kScoutReach, usual), marks));
  }
  return {divisions, typical, hint_, budget_};
}

bool Message::update(bool inputs_changed, bool close) {
  if (rule_) {
    const bool anew = std::exchange(tolerance_, budget_) == kInf || inputs_changed;
    if (anew) rule_->compute(budget_);
    stuck_ = error_ > budget_ && !rule_->refine(read_at_, budget_);
    // It may have been spent on points that came through poor inputs.
    if (stuck_ && inputs_changed && !close && pardons_-- > 0) stuck_ = !rule_->start_again(budget_);
    return anew || error_ > budget_;
  }
  if (tree_axes_.empty() || step_.nested) {
    const double wanted = 0.5 * budget_ / std::max(mass_, 1.0);
    const bool tighter = tolerance_ == kInf || (error_ > budget_ && wanted < tolerance_);
    if (tighter) tolerance_ = wanted;
    if (!step_.nested && (tighter || inputs_changed)) tabulate();
    return tighter || inputs_changed;
  }
  const bool first = trees_.empty();
  for (std::size_t state = 0; state < states_ && first; ++state) {
    trees_.push_back(first_tree(state));
    if (integrand_.shared) lines_.emplace_back(integrand_, inputs_);
  }
  masses_.resize(states_);
  const double total = std::accumulate(masses_.begin(), masses_.end(), 0.0);
  std::atomic<bool> changed = first || (inputs_changed && !close);
  workers_.for_each(states_, [&](std::size_t state) {
    if (inputs_changed && !lines_.empty()) lines_[state].reset();
    if (first || (inputs_changed && !close)) {
      trees_[state].refit(oracle(state));
    } else if (inputs_changed) {
      trees_[state].outdate();
    }
    const Ex slot = step_.axes[tree_axes_[0]].slot;
    const bool atoms = tree_axes_.size() == 1 && !slot->diffuse && !slot->integer;
    if (first) explore(state);
    const double share = 0.5 * (masses_[state] / total + 1 / static_cast<double>(states_));
    if (masses_[state] > 0 && trees_[state].refine_by_particles(oracle(state), share * budget_))
      changed = true;
    if (atoms) trees_[state].pin_edges(oracle(state), budget_);
  });
  return changed;
}

/// A few of the incoming points, for a message without trees.
Cloud Message::sample_of_rows(std::span<Cloud* const> incoming) {
  Cloud all{step_.axes.size()};
  double largest = 0;
  double total = 0;
  std::map<std::ptrdiff_t, std::pair<std::size_t, double>>
      listed;  // The row, and one reader's mass.
  double sent = 0;
  int reader = -1;
  for (const Cloud* cloud : incoming) {
    if (cloud->reader != reader) {
      reader = cloud->reader;
      sent = 0;
      for (auto& entry : listed) entry.second.second = 0;
    }
    const double mass = std::accumulate(cloud->masses.begin(), cloud->masses.end(), 0.0);
    largest = std::max(largest, sent += mass);
    total += mass;
    for (std::size_t i = 0; i < cloud->size(); ++i) {
      const std::ptrdiff_t state = state_of([&](std::size_t k) { return cloud->point(i)[k]; });
      if (state < 0) continue;
      if (step_.nested) {
        all.add(cloud->point(i), cloud->masses[i]);
        continue;
      }
      const auto [entry, added] = listed.try_emplace(state, all.size(), 0);
      if (added) all.add(cloud->point(i), 0);
      auto& [row, own] = entry->second;
      all.masses[row] = std::max(all.masses[row], own += cloud->masses[i]);
    }
  }
  for (double& mass : all.masses) mass *= step_.nested ? largest / total : 1;
  if (all.size() <= kMostSampledRows) return all;

  // The chance to stay goes with the root of the mass, which keeps some of the tails.
  double roots = 0;
  for (double mass : all.masses) roots += std::sqrt(mass);
  Cloud sample{all.axes};
  const double stride = roots / kMostSampledRows;
  double next = stride * static_cast<double>(random_()) / std::minstd_rand::max();
  // The outermost points test the tails, however light they are.
  std::vector<double> places(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) places[i] = all.point(i)[0];
  std::ranges::sort(places);
  const Interval inner{places[kOutermostRows], places[all.size() - 1 - kOutermostRows]};
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!inner.contains(all.point(i)[0])) {
      sample.add(all.point(i), all.masses[i]);
      continue;
    }
    const double root = std::sqrt(all.masses[i]);
    next -= root < stride ? root : 0;
    if (root < stride && next > 0) continue;
    next += root < stride ? stride : 0;
    sample.add(all.point(i), root * std::max(root, stride));
  }
  return sample;
}

void Message::add_particles(const Cloud& cloud,
                            std::vector<std::vector<Particle>>& by_state) const {
  for (std::size_t i = 0; i < cloud.size(); ++i) {
    const double* point = cloud.point(i);
    const std::ptrdiff_t state = state_of([&](std::size_t k) { return point[k]; });
    const Point at{point[tree_axes_[0]], tree_axes_.size() == 2 ? point[tree_axes_[1]] : 0};
    if (state >= 0) by_state[state].push_back({at, cloud.masses[i], -1, cloud.reader});
  }
}

void Message::absorb_in_trees(std::span<Cloud* const> incoming, std::vector<Cloud>& outgoing) {
  std::vector<std::vector<Particle>> particles(states_);
  if (scouts_ != nullptr) add_particles(*scouts_, particles);
  for (std::size_t state = 0; state < states_; ++state) keep_surprises(state, particles[state]);
  for (const Cloud* cloud : incoming) add_particles(*cloud, particles);
  for (std::size_t state = 0; state < states_; ++state) {
    particles[state] = trees_[state].receive(std::move(particles[state]), random_);
    masses_[state] = 0;
    for (const Particle& p : particles[state]) masses_[state] += p.mass;
  }
  mass_ = std::accumulate(masses_.begin(), masses_.end(), 0.0);
  for (std::size_t state = 0; state < states_; ++state) {
    const std::vector<Particle>& sample = particles[state];
    const Columns points(tree_axes_.size(), sample.size());
    std::vector<double> masses;
    for (const Particle& p : sample) {
      for (std::size_t k = 0; k < tree_axes_.size(); ++k) points[k][masses.size()] = p.at[k];
      masses.push_back(p.mass);
    }
    std::vector<Integral> truth(sample.size());
    Handover handover{masses.data(), kLeastShare * budget_};
    integrate_state(state, points, {0.3 * budget_ / std::max(mass_, 1.0)}, truth.data(),
                    outgoing.empty() ? nullptr : &handover);
    hand_down(integrand_, inputs_, rows_of(state, points).inputs(), handover.lanes,
              handover.least_mass, outgoing);
    error_ += trees_[state].check(sample, truth);
  }
}

void Message::absorb(std::span<Cloud* const> incoming, std::vector<Cloud>& outgoing) {
  error_ = 0;
  if (!trees_.empty()) return absorb_in_trees(incoming, outgoing);
  const Cloud sample = sample_of_rows(incoming);
  const Columns rows(step_.axes.size(), sample.size());
  for (std::size_t i = 0; i < sample.size(); ++i) {
    for (std::size_t k = 0; k < sample.axes; ++k) rows[k][i] = sample.point(i)[k];
  }
  mass_ = std::accumulate(sample.masses.begin(), sample.masses.end(), 0.0);
  std::vector<Integral> truth(sample.size());
  Handover handover{sample.masses.data(), kLeastShare * budget_};
  if (rule_) read_at_ = sample;
  if (step_.nested || !outgoing.empty()) {
    // A rule stands in for the message that its step reads, so only those further down need points.
    const bool hands_down = !outgoing.empty() && !(rule_ && step_.count <= 2);
    integrate_rows(rows, {tolerance_}, truth.data(), hands_down ? &handover : nullptr);
    hand_down(integrand_, inputs_, rows.inputs(), handover.lanes, handover.least_mass, outgoing);
  }
  for (std::size_t i = 0; i < sample.size(); ++i) {
    if (!step_.nested) truth[i] = integrals_[state_of([&](std::size_t k) { return rows[k][i]; })];
    error_ += sample.masses[i] * std::min(truth[i].error, 1e3);
  }
}

}  // namespace bspkl
