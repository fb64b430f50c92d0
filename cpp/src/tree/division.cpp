#include "tree/division.hpp"

#include <utility>

namespace bspkl {
namespace {

using Kind = Landmark::Kind;

/// A span this many times longer than its distance from an anchor gets a log chart.
constexpr double kGrading = 6;
/// A gap of this many typical widths, as up to a limit of 1e30, is as good as endless: on a linear
/// chart, no node would come near what lies beside its ends.
constexpr double kVast = 1e6;
/// In e-folds.
constexpr double kLongestChart = 24;
constexpr double kUsualFolds = 6;

struct Cut {
  double x;
  End end;
  double left = -kInf;  ///< The nearest anchor at or before it.
  double right = kInf;
};

End end_for(Kind kind) {
  return kind == Kind::kPlain  ? End::kPlain
         : kind == Kind::kPeak ? End::kKnot
         : kind == Kind::kCell ? End::kSeam
                               : End::kEdge;
}

/// On an integer axis cuts lie half way between values, and an edge on a value sets it apart.
void move_between_integers(std::vector<Landmark>& landmarks) {
  for (std::size_t i = 0, count = landmarks.size(); i < count; ++i) {
    const auto [x, kind] = landmarks[i];
    const double nearest = std::round(x);
    const bool on_value =
        kind == Kind::kEdge && std::abs(x - nearest) <= 1e-9 * (1 + 1e-4 * std::abs(x));
    if (kind != Kind::kAnchor) landmarks[i].x = on_value ? nearest + 0.5 : std::floor(x) + 0.5;
    if (on_value) landmarks.push_back({nearest - 0.5, kind});
  }
}

class Divider {
 public:
  Divider(bool integer, Interval typical, std::vector<Span>& spans)
      : inset_(integer ? 0.5 : 0),
        nearest_(integer ? Span::kNearestInteger : 0),
        usual_(typical.lo),
        unit_(typical.width()),
        spans_(spans) {}

  void between(Cut a, Cut b) {
    if (const auto inner = step_into_gap(a, 1, b.x - a.x))
      add(std::exchange(a, *inner), *inner, kNaN);
    const auto inner = step_into_gap(b, -1, b.x - a.x);
    across(a, inner.value_or(b));
    if (inner) add(*inner, b, kNaN);
  }

  /// From the last cut on one side to infinity.
  void beyond(const Cut& last, int direction, double scale, double reach) {
    double anchor = direction > 0 ? last.left : last.right;
    Cut start = last;
    // On a chart about a vastly distant anchor, the usual values would be lost to rounding.
    const bool distant =
        std::abs(anchor - usual_) > kVast * unit_ && std::abs(last.x - usual_) < kVast * unit_;
    const bool own = distant || std::abs(anchor - last.x) <= nearest_ || !std::isfinite(anchor) ||
                     last.end == End::kPlain;
    if (own) {
      anchor = last.x;
      scale = std::max({scale, 1e-9 * std::abs(last.x), nearest_});
      start = {last.x + direction * (inset_ > 0 ? std::ceil(scale) : scale), End::kPlain};
    }
    if (!own)
      reach = std::max(reach - std::max(std::log(std::abs(last.x - anchor) / unit_), 0.0), 3.0);
    if (own && direction > 0) add(last, start, kNaN);
    push(Span::tail(start.x + direction * inset_, anchor, reach, inset_ > 0, start.end));
    if (own && direction < 0) add(start, last, kNaN);
  }

 private:
  void across(const Cut& a, const Cut& b) {
    const double width = b.x - a.x;
    const auto graded = [&](double distance) {
      return distance > nearest_ && width > kGrading * distance;
    };
    const bool from_left = graded(a.x - a.left);
    const bool from_right = graded(b.right - b.x);
    if (from_left != from_right && (from_left ? b.right == b.x : a.left == a.x) && inset_ == 0) {
      const double middle = a.x + 0.5 * width;  // The other end may be singular, and needs its own.
      add(a, {middle, End::kPlain}, from_left ? a.left : kNaN);
      return add({middle, End::kPlain}, b, from_right ? b.right : kNaN);
    }
    if (!from_left || !from_right)
      return add(a, b, from_left ? a.left : from_right ? b.right : kNaN);
    const Cut middle{a.x + (inset_ > 0 ? std::floor(0.5 * width) : 0.5 * width), End::kPlain};
    add(a, middle, a.left);
    add(middle, b, b.right);
  }

  /// If the gap is vast, the place inside it where a log chart from one end can start.
  [[nodiscard]] std::optional<Cut> step_into_gap(const Cut& end, int direction,
                                                 double width) const {
    const double room = std::max({unit_, 10 / kVast * std::abs(end.x), 2 * nearest_});
    const double to_anchor = direction > 0 ? end.x - end.left : end.right - end.x;
    if (!(width > kVast * room) || (to_anchor > nearest_ && to_anchor < kVast * room)) return {};
    Cut inner{end.x + direction * (inset_ > 0 ? std::ceil(room) : room), End::kPlain};
    (direction > 0 ? inner.left : inner.right) = end.x;
    return inner;
  }

  void add(const Cut& a, const Cut& b, double anchor) {
    const double lo = a.x + inset_;
    const double hi = b.x - inset_;
    push(std::isnan(anchor) ? Span::linear(lo, hi, inset_ > 0, a.end, b.end)
                            : Span::logarithmic(lo, hi, anchor, inset_ > 0, a.end, b.end));
  }

  /// On a very long log chart, all usual distances would fall between two nodes.
  void push(const Span& span) {
    Pieces pieces;
    if (span.direction != 0 && std::abs(span.last - span.first) > kLongestChart) {
      const auto at = [&](double folds) {
        return (2 * (std::log(unit_) + folds) - span.first - span.last) / (span.last - span.first);
      };
      const auto [from, to] = std::minmax({at(-kUsualFolds), at(kUsualFolds)});
      pieces = cut_at(span, {from > -0.95 ? from : -1, to < 0.95 ? to : 1});
    }
    if (pieces.count == 0) pieces.add(span);
    spans_.insert(spans_.end(), pieces.begin(), pieces.end());
  }

  double inset_;
  double nearest_;
  double usual_;
  double unit_;
  std::vector<Span>& spans_;
};

}  // namespace

void divide(Interval range, bool integer, std::vector<Landmark>& landmarks, Interval typical,
            double reach, std::vector<Span>& spans) {
  if (integer) range = {range.lo - 0.5, range.hi + 0.5};
  std::erase_if(landmarks, [](const Landmark& m) { return !(std::abs(m.x) < 1e300); });
  const auto inside = [&](const Landmark& m) {
    return m.kind != Kind::kAnchor && m.x > range.lo && m.x < range.hi &&
           std::abs(m.x - typical.lo) < kVast * typical.width();
  };
  const bool bounded = range.width() < kVast * typical.width();
  if (!bounded && std::ranges::count_if(landmarks, inside) + (range == Interval{} ? 0 : 1) < 2) {
    landmarks.insert(landmarks.end(), {{typical.lo, Kind::kCell}, {typical.hi, Kind::kCell}});
  }
  if (integer) move_between_integers(landmarks);
  for (const double end : {range.lo, range.hi}) {
    if (std::isfinite(end)) landmarks.push_back({end, Kind::kEdge});
  }
  std::ranges::sort(landmarks, [](const Landmark& a, const Landmark& b) {
    return a.x != b.x ? a.x < b.x : a.kind < b.kind;
  });

  thread_local std::vector<Cut> cuts;
  cuts.clear();
  double anchor = -kInf;
  Kind previous = Kind::kPlain;
  for (const auto& [x, kind] : landmarks) {
    const bool anchors = kind == Kind::kEdge || kind == Kind::kPeak || kind == Kind::kAnchor;
    // The same place, reached by different arithmetic.
    const bool cell = kind == Kind::kCell || previous == Kind::kCell;
    const bool again =
        !cuts.empty() && x - cuts.back().x <= (cell ? 4096 : 8) * kEpsilon * std::abs(x);
    if (again && previous == Kind::kCell && kind == Kind::kEdge && range.contains(x))
      cuts.back().x = x;
    if (anchors) anchor = again ? cuts.back().x : x;
    for (auto cut = cuts.rbegin(); anchors && cut != cuts.rend() && cut->right == kInf; ++cut)
      cut->right = anchor;
    if (kind == Kind::kAnchor || !range.contains(x)) continue;
    previous = again ? std::min(previous, kind) : kind;
    if (again) {
      cuts.back().end = std::max(cuts.back().end, end_for(kind));
      cuts.back().left = anchor;
    } else {
      cuts.push_back({x, end_for(kind), anchor, anchors ? x : kInf});
    }
  }
  if (cuts.empty()) return;

  Divider divider(integer, typical, spans);
  // A tail starts on the scale of the cuts beside it, which a vast limit is not one of.
  const auto scale_from = [&](double end) {
    double extent = 0;
    for (const Cut& cut : cuts) {
      const double distance = std::abs(cut.x - end);
      if (distance < kVast * std::max(typical.width(), std::abs(end)))
        extent = std::max(extent, distance);
    }
    return extent > 0 ? 2 * extent : typical.width();
  };
  if (range.lo == -kInf) divider.beyond(cuts.front(), -1, scale_from(cuts.front().x), reach);
  for (std::size_t i = 0; i + 1 < cuts.size(); ++i) divider.between(cuts[i], cuts[i + 1]);
  if (range.hi == kInf) divider.beyond(cuts.back(), 1, scale_from(cuts.back().x), reach);
}

}  // namespace bspkl
