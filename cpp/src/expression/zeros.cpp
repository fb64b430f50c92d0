#include "expression/zeros.hpp"

#include <queue>

#include "expression/rewrite.hpp"
#include "math/ordinal.hpp"

namespace bspkl {
namespace {

constexpr int kBudget = 3000;
constexpr int kMostNodeVisits = 100 * kBudget;
/// This many widths away, in asinh, cells may stay coarse so that only a change of sign is seen.
constexpr double kRemote = 4;
/// Zeros are sought this many widths of the range that matters away from it.
constexpr double kReach = 1e12;
/// Roots carry a distribution's tail, so changes of sign are sought on, while a square can be held.
constexpr double kLargestRoot = 1e150;
/// A root further off than this many widths may be mere rounding.
constexpr double kSuspectWidths = 1e3;

Exs joined(Ex x, std::span<const Ex> others) {
  Exs all{x};
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

int nodes_in(Ex f) {
  return static_cast<int>(below({&f, 1}, [](Ex) { return true; }).size());
}

bool without_jumps(Ex f, Ex x) {
  return std::ranges::none_of(depending_on({&f, 1}, x), [x](Ex n) {
    return n != x && (n->integer || n->op == Op::kAtan2 || n->partial);
  });
}

/// Regula falsi with the Illinois rule, and a bisection whenever that is slow.
template <class F>
double refined(F f, double a, double fa, double b, double fb) {
  if (fa == 0) return a;
  for (int step = 0; step < 300; ++step) {
    const double middle = step < 16 ? a + 0.5 * (b - a) : ordinal_middle(a, b);
    if (middle == a || middle == b) break;
    double x = (a * fb - b * fa) / (fb - fa);
    if (step % 4 == 3 || !(x > std::min(a, b) && x < std::max(a, b))) x = middle;
    const double fx = f(x);
    if (fx == 0) return x;
    if ((fx > 0) != (fb > 0)) {
      a = b;
      fa = fb;
    } else {
      fa *= 0.5;
    }
    b = x;
    fb = fx;
    if (std::abs(b - a) <= 4 * kEpsilon * std::abs(b)) break;
  }
  return b;
}

}  // namespace

ZeroFinder::ZeroFinder(Ex f, Ex x, std::span<const Ex> others, bool thorough)
    : value_(f, joined(x, others)),
      slope_(derivative(f, x), joined(x, others)),
      smooth_(without_jumps(f, x)),
      budget_(std::clamp(thorough ? kMostNodeVisits / nodes_in(f) : 0, kBudget / 40, kBudget)) {}

bool ZeroFinder::find(Interval range, Interval near, std::span<const double> others,
                      std::vector<double>& zeros) const {
  std::vector<Interval> box(1);
  for (double v : others) box.push_back({v, v});
  const auto over = [&](const Bounds& bounds, Interval x) {
    box[0] = x;
    return bounds(box);
  };
  const auto at = [&](double x) {
    const Interval y = over(value_, {x, x});
    return y.lo == y.hi ? y.lo : kNaN;
  };

  // Cells are halved in asinh of the distance from the middle, and the large and near go first.
  const double centre = 0.5 * (near.lo + near.hi);
  const double scale = near.width();
  const auto warp = [&](double x) { return std::asinh((x - centre) / scale); };
  struct Cell {
    double priority;
    Interval x;
    bool operator<(const Cell& other) const { return priority < other.priority; }
  };
  std::priority_queue<Cell> cells;
  const auto push = [&](double lo, double hi) {
    const double distance = std::max({warp(lo), -warp(hi), 0.0});
    cells.push({(warp(hi) - warp(lo)) * std::exp(-distance), {lo, hi}});
  };
  range = intersect(range, {centre - kReach * scale, centre + kReach * scale});
  if (range.empty()) return false;
  push(range.lo, range.hi);

  bool complete = true;
  for (int spent = 0; !cells.empty(); ++spent) {
    const Interval x = cells.top().x;
    cells.pop();
    const Interval y = over(value_, x);
    if (!y.contains(0) || y.lo == y.hi) continue;
    double middle = centre + scale * std::sinh(0.5 * (warp(x.lo) + warp(x.hi)));
    if (!(middle > x.lo && middle < x.hi)) middle = 0.5 * (x.lo + x.hi);

    const Interval slope = over(slope_, x);
    const bool bounded = smooth_ && std::isfinite(y.width());
    const bool monotone = bounded && (slope.lo >= 0 || slope.hi <= 0);
    // The mean value form excludes what dependence between operands would let through.
    if (bounded && !monotone &&
        std::abs(at(middle)) >
            std::max(slope.hi, -slope.lo) * std::max(middle - x.lo, x.hi - middle)) {
      continue;
    }
    const bool tiny = x.width() <= 1e-13 * std::max(std::abs(middle), 1e-3 * scale);
    const double distance = std::max(warp(x.lo), -warp(x.hi));
    // A search that serves all rows is made once, and can spend half of its budget on the far.
    const bool sparing = !others.empty() || 2 * spent > budget_;
    const bool remote =
        sparing && distance > kRemote && warp(x.hi) - warp(x.lo) < 0.25 * (distance - kRemote + 1);
    if (!monotone && !tiny && !remote && spent < budget_) {
      push(x.lo, middle);
      push(middle, x.hi);
      continue;
    }
    complete = complete && (monotone || tiny);
    const double left = at(x.lo);
    const double right = at(x.hi);
    if ((left > 0) != (right > 0) && !(remote && std::isnan(left - right)))
      zeros.push_back(refined(at, x.lo, left, x.hi, right));
  }
  return complete;
}

bool ZeroFinder::find_roots(Interval range, Interval near, std::span<const double> others,
                            std::vector<double>& roots) const {
  const auto first = static_cast<std::ptrdiff_t>(roots.size());
  const bool complete = find(range, near, others, roots);
  std::vector<Interval> box(1);
  for (double v : others) box.push_back({v, v});
  const auto at = [&](const Bounds& f, double x) {
    box[0] = {x, x};
    return f(box).lo;
  };
  const auto value = [&](double x) { return at(value_, x); };
  const double centre = 0.5 * (near.lo + near.hi);
  for (const double side : {-1, 1}) {
    double from = centre + side * kReach * near.width();
    while (range.contains(from) && std::abs(from) < kLargestRoot) {
      const double to = range.clamp(centre + (from - centre) * kReach);
      const double before = value(from);
      const double after = value(to);
      if (to == from || !std::isfinite(before) || std::isnan(after)) break;
      if ((before > 0) != (after > 0)) {
        roots.push_back(refined(value, from, before, to, after));
        break;
      }
      from = to;
    }
  }

  const auto jumps = [&](double x) {
    const double step = std::abs(value(x) / at(slope_, x));  // Newton's.
    return step > 1e-7 * near.width() + 1e-13 * std::abs(x);
  };
  // Vast terms that cancel change sign at random, and then no difference matches the slope.
  const auto is_rounding = [&](double x) {
    return std::ranges::none_of(std::array{1e-9 * x, 1e-6 * x, 1e-3 * x}, [&](double h) {
      return std::abs((value(x + h) - value(x - h)) / (2 * h * at(slope_, x)) - 1) < 0.02;
    });
  };
  // A root that is merely blurred is better than none.
  const auto widths = [&](double x) { return std::abs(x - centre) / near.width(); };
  const bool any_near = std::any_of(roots.begin() + first, roots.end(),
                                    [&](double x) { return widths(x) < kSuspectWidths; });
  const auto is_false = [&](double x) {
    return (!smooth_ && jumps(x)) ||
           (widths(x) > (any_near ? kSuspectWidths : kReach) && is_rounding(x));
  };
  roots.erase(std::remove_if(roots.begin() + first, roots.end(), is_false), roots.end());
  return complete;
}

}  // namespace bspkl
