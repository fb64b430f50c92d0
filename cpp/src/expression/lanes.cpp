#include "expression/lanes.hpp"

#include <array>
#include <numbers>

#include "density/distribution.hpp"
#include "math/batch.hpp"
#include "math/elementary.hpp"
#include "math/simd.hpp"

namespace bspkl::lanes {
namespace {

constexpr std::size_t kChunk = 64;

template <class F>
BSPKL_INLINE void map(double* out, std::size_t n, F f) {
  for (std::size_t i = 0; i < n; ++i) out[i] = f(i);
}

void log_poisson(const double* x, const double* m, double* out, std::size_t n) {
  std::array<double, kChunk> log_x;      // NOLINT(*-member-init)
  std::array<double, kChunk> remainder;  // NOLINT(*-member-init)
  batch::deviance(x, m, out, n);
  for (std::size_t at = 0; at < n; at += kChunk) {
    const std::size_t count = std::min(kChunk, n - at);
    batch::log(x + at, log_x.data(), count);
    batch::stirling_error(x + at, remainder.data(), count);
    for (std::size_t i = 0; i < count; ++i) {
      const double rest = remainder[i] + 0.5 * (log_x[i] + std::log(2 * std::numbers::pi));
      out[at + i] = x[at + i] > 0 ? -out[at + i] - rest : x[at + i] == 0 ? -m[at + i] : -kInf;
    }
  }
}

Distribution distribution_at(const Node& node, Inputs parameters, std::size_t lane) {
  Distribution d{node.family, {}};
  for (std::size_t k = 0; k < parameters.size(); ++k) d.parameters[k] = parameters[k][lane];
  return d;
}

double log_between(const Node& node, Inputs args, std::size_t lane) {
  if (args[0][lane] >= args[1][lane]) return -kInf;
  return distribution_at(node, args.subspan(2), lane).log_between(args[0][lane], args[1][lane]);
}

/// A truncated Normal's normaliser, as a difference of its smaller tails unless they would cancel.
void normal_log_between(const Node& node, Inputs args, double* out, std::size_t n) {
  std::array<double, kChunk> inner;  // NOLINT(*-member-init)
  std::array<double, kChunk> outer;  // NOLINT(*-member-init)
  for (std::size_t at = 0; at < n; at += kChunk) {
    const std::size_t count = std::min(kChunk, n - at);
    for (std::size_t i = 0; i < count; ++i) {
      const double lower = (args[0][at + i] - args[2][at + i]) / args[3][at + i];
      const double upper = (args[1][at + i] - args[2][at + i]) / args[3][at + i];
      inner[i] = lower > -upper ? -lower : upper;
      outer[i] = lower > -upper ? -upper : lower;
    }
    // One limit is often so far off that its tail underflows.
    if (std::all_of(inner.data(), inner.data() + count, [](double z) { return z > 40; })) {
      inner.fill(0);
    } else {
      batch::log_normal_cdf(inner.data(), inner.data(), count);
    }
    batch::log_normal_cdf(outer.data(), outer.data(), count);
    accumulate(inner.data(), -1, outer.data(), count);
    batch::exp(outer.data(), outer.data(), count);
    for (std::size_t i = 0; i < count; ++i) outer[i] = outer[i] < 0.5 ? -outer[i] : kNaN;
    batch::log1p(outer.data(), outer.data(), count);
    for (std::size_t i = 0; i < count; ++i) {
      const double log = inner[i] + outer[i];
      out[at + i] = args[3][at + i] > 0 && log > -kInf ? log : log_between(node, args, at + i);
    }
  }
}

/// Inverts through whichever tail keeps the truncated interval resolvable.
double truncated_quantile(const Distribution& d, double z, double lower, double upper) {
  const Distribution normal{Family::kNormal, {0, 1}};
  if (lower == -kInf && upper == kInf) {
    const double tail = std::exp(normal.log_sf(std::abs(z)));
    return z < 0 ? d.quantile(tail) : d.upper_quantile(tail);
  }
  const double inside = d.log_between(lower, upper);
  const double below = log_add(d.log_cdf(lower), normal.log_cdf(z) + inside);
  const double above = log_add(d.log_sf(upper), normal.log_sf(z) + inside);
  const double x = below < above ? d.quantile(std::exp(below)) : d.upper_quantile(std::exp(above));
  return std::min(std::max(x, info(d.family).discrete ? std::floor(lower) + 1 : lower), upper);
}

double table_entry(const Node& node, Inputs index, std::size_t lane) {
  double at = 0;
  for (std::size_t k = 0; k < index.size(); ++k) {
    if (!(index[k][lane] >= 0 && index[k][lane] < node.numbers[k])) return kNaN;
    at = at * node.numbers[k] + index[k][lane];
  }
  return node.numbers[index.size() + static_cast<std::size_t>(at)];
}

double rank(std::span<const double> values, double x) {
  if (std::isnan(x)) return kNaN;
  auto i = static_cast<std::size_t>(std::ranges::lower_bound(values, x) - values.begin());
  if (i == values.size() || (i > 0 && x - values[i - 1] < values[i] - x)) --i;
  return static_cast<double>(i);
}

}  // namespace

BSPKL_VECTORISED void unary(Op op, const double* x, double* out, std::size_t n) {
  using I = std::size_t;
  const Distribution normal{Family::kNormal, {0, 1}};
  // clang-format off
  switch (op) {
    case Op::kExp: return batch::exp(x, out, n);
    case Op::kExpm1: return batch::expm1(x, out, n);
    case Op::kLog: return batch::log(x, out, n);
    case Op::kLog1p: return batch::log1p(x, out, n);
    case Op::kSigmoid: return batch::sigmoid(x, out, n);
    case Op::kLogSigmoid: return batch::log_sigmoid(x, out, n);
    case Op::kNormalCdf: return batch::normal_cdf(x, out, n);
    case Op::kLogNormalCdf: return batch::log_normal_cdf(x, out, n);
    case Op::kSin: return batch::sin(x, out, n);
    case Op::kCos: return batch::cos(x, out, n);
    case Op::kLgamma: return batch::lgamma(x, out, n);
    case Op::kStirlingError: return batch::stirling_error(x, out, n);
    case Op::kLog1pSquare:
      map(out, n, [&](I i) { return std::abs(x[i]) > 1e150 ? std::abs(x[i]) : x[i] * x[i]; });
      batch::log1p(out, out, n);
      return map(out, n, [&](I i) { return std::abs(x[i]) > 1e150 ? 2 * out[i] : out[i]; });
    case Op::kAtan: return map(out, n, [&](I i) { return std::atan(x[i]); });
    case Op::kTan:
      return map(out, n, [&](I i) {
        return std::abs(x[i]) < std::numbers::pi / 2 ? std::tan(x[i]) : x[i] * kInf;
      });
    case Op::kTanh: return map(out, n, [&](I i) { return std::tanh(x[i]); });
    case Op::kLogit: return map(out, n, [&](I i) { return std::log(x[i]) - std::log1p(-x[i]); });
    case Op::kProbit: return map(out, n, [&](I i) { return normal.quantile(x[i]); });
    case Op::kFloor: return map(out, n, [&](I i) { return std::floor(x[i]); });
    case Op::kAbs: return map(out, n, [&](I i) { return std::abs(x[i]); });
    case Op::kPositive: return map(out, n, [&](I i) { return x[i] > 0 ? 1.0 : 0.0; });
    case Op::kNonNegative: return map(out, n, [&](I i) { return x[i] >= 0 ? 1.0 : 0.0; });
    case Op::kZero:
    case Op::kNot: return map(out, n, [&](I i) { return x[i] == 0 ? 1.0 : 0.0; });
    default: return map(out, n, [&](I i) { return x[i] > 0 ? 0.0 : -kInf; });
  }
  // clang-format on
}

BSPKL_VECTORISED void binary(Op op, const double* a, const double* b, double* out, std::size_t n) {
  using I = std::size_t;
  // clang-format off
  switch (op) {
    case Op::kProduct: return map(out, n, [&](I i) { return a[i] * b[i]; });
    case Op::kTimes: return map(out, n, [&](I i) { return a[i] == 0 ? 0.0 : a[i] * b[i]; });
    case Op::kMin: return map(out, n, [&](I i) { return b[i] < a[i] ? b[i] : a[i]; });
    case Op::kMax: return map(out, n, [&](I i) { return b[i] > a[i] ? b[i] : a[i]; });
    case Op::kAnd: return map(out, n, [&](I i) { return ((a[i] > 0) & (b[i] > 0)) ? 1.0 : 0.0; });
    case Op::kOr: return map(out, n, [&](I i) { return ((a[i] > 0) | (b[i] > 0)) ? 1.0 : 0.0; });
    case Op::kPower: return map(out, n, [&](I i) { return std::pow(a[i], b[i]); });
    case Op::kAtan2: return map(out, n, [&](I i) { return std::atan2(a[i], b[i]); });
    case Op::kLogPoisson: return log_poisson(a, b, out, n);
    default: break;
  }
  // clang-format on
  for (I i = 0; i < n; ++i) {  // Log-sum-exp, in which an undefined term counts as zero.
    const double p = a[i] > -kInf ? a[i] : -kInf;
    const double q = b[i] > -kInf ? b[i] : -kInf;
    const double top = p > q ? p : q;
    const double gap = p == q ? 0 : -std::abs(p - q);
    const double ratio = fast_exp(gap);
    const double sum = 1 + ratio;
    out[i] = top + (fast_log(sum) + (ratio - (sum - 1)));
  }
}

BSPKL_VECTORISED void power(const double* x, double exponent, double* out, std::size_t n) {
  using I = std::size_t;
  if (exponent == 2) return map(out, n, [&](I i) { return x[i] * x[i]; });
  if (exponent == 3) return map(out, n, [&](I i) { return x[i] * x[i] * x[i]; });
  if (exponent == 4) return map(out, n, [&](I i) { return (x[i] * x[i]) * (x[i] * x[i]); });
  if (exponent == -1) return map(out, n, [&](I i) { return 1 / x[i]; });
  if (exponent == -2) return map(out, n, [&](I i) { return 1 / (x[i] * x[i]); });
  if (exponent == 0.5) return map(out, n, [&](I i) { return std::sqrt(x[i]); });
  if (exponent == -0.5) return map(out, n, [&](I i) { return 1 / std::sqrt(x[i]); });
  if (exponent == std::floor(exponent)) {  // Exact on integers, and defined below zero.
    if (std::abs(exponent) < 32) {
      const auto bits = static_cast<unsigned>(std::abs(exponent));
      return map(out, n, [&](I i) {
        double product = 1;
        double square = x[i];
        for (unsigned bit = 1; bit < 32; bit *= 2, square *= square)
          product *= (bits & bit) != 0 ? square : 1;
        return exponent < 0 ? 1 / product : product;
      });
    }
    return map(out, n, [&](I i) { return std::pow(x[i], exponent); });
  }
  batch::log(x, out, n);
  for (I i = 0; i < n; ++i) out[i] = fast_exp(exponent * out[i]);
}

BSPKL_VECTORISED void affine(const double* x, double scale, double offset, double* out,
                             std::size_t n) {
  for (std::size_t i = 0; i < n; ++i) out[i] = offset + scale * x[i];
}

BSPKL_VECTORISED void accumulate(const double* x, double scale, double* out, std::size_t n) {
  for (std::size_t i = 0; i < n; ++i) out[i] += scale * x[i];
}

void apply(const Node& node, Inputs args, double* out, std::size_t n) {
  using I = std::size_t;
  if (is_unary(node.op)) return unary(node.op, args[0], out, n);
  if (is_binary(node.op)) return binary(node.op, args[0], args[1], out, n);
  switch (node.op) {
    case Op::kSum:
      affine(args[0], node.numbers[0], node.value, out, n);
      for (I k = 1; k < args.size(); ++k) accumulate(args[k], node.numbers[k], out, n);
      return;
    case Op::kProduct:
      return map(out, n, [&](I i) {
        double product = 1;
        for (I k = 0; k < args.size(); ++k) product *= power(args[k][i], node.numbers[k]);
        return product;
      });
    case Op::kChoose:
      return map(out, n, [&](I i) {
        const double k = args[0][i];
        return k >= 0 && k + 1 < static_cast<double>(args.size()) ? args[static_cast<I>(k) + 1][i]
                                                                  : kNaN;
      });
    case Op::kTable:
      return map(out, n, [&](I i) { return table_entry(node, args, i); });
    case Op::kRank:
      return map(out, n, [&](I i) { return rank(node.numbers, args[0][i]); });
    case Op::kLogBetween:
      if (node.family == Family::kNormal) return normal_log_between(node, args, out, n);
      return map(out, n, [&](I i) { return log_between(node, args, i); });
    case Op::kQuantile:
      for (I i = 0; i < n; ++i) {
        const auto repeats = [i](const double* arg) { return i > 0 && arg[i] == arg[i - 1]; };
        out[i] = std::ranges::all_of(args, repeats)
                     ? out[i - 1]
                     : truncated_quantile(distribution_at(node, args.subspan(3), i), args[0][i],
                                          args[1][i], args[2][i]);
      }
      return;
    default:
      binary(node.op, args[0], args[1], out, n);
      for (I k = 2; k < args.size(); ++k) binary(node.op, out, args[k], out, n);
  }
}

double unary(Op op, double x) {
  // The library's functions are closer to correctly rounded, and quicker on one number.
  if (op == Op::kExp) return std::exp(x);
  if (op == Op::kLog) return std::log(x);
  double y = 0;
  unary(op, &x, &y, 1);
  return y;
}

double power(double x, double exponent) {
  if (exponent == -2) return 1 / x / x;
  return exponent == 1 ? x : exponent == 2 ? x * x : exponent == -1 ? 1 / x : std::pow(x, exponent);
}

}  // namespace bspkl::lanes
