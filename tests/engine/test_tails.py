"""Far tails, funnels and second peaks, against closed forms and plain quadrature."""

import itertools
import math
import warnings

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from .checks import assert_honest, check_moments, model_of, moments


@pytest.mark.parametrize("tol", [1e-3, 1e-5, 1e-7])
def test_a_message_that_is_read_past_its_samples_is_checked_there(tol):
    model = model_of("a = Uniform(0, 1); b = Uniform(0, 1); c = Uniform(0, 1)")
    for limit in 10 ** -np.arange(7, 35, 0.5):
        p, depth = model.probability(f"a * b * c < {limit}", tol=tol), -math.log(limit)
        assert_honest(p, abs(float(p) / (limit * (1 + depth + depth**2 / 2)) - 1), tol)


@pytest.mark.parametrize(("kernel", "shift"), [("Logistic", 0), ("Gumbel", np.euler_gamma)])
def test_a_narrow_kernel_over_a_heavy_tail(kernel, shift):
    post = model_of(f"a = InverseGamma(1.36, 3.39); b = {kernel}(a, 0.063)").infer(query="b")
    assert post.converged
    assert post["b"].std() == math.inf
    assert post["b"].mean() == pytest.approx(3.39 / 0.36 + 0.063 * shift, rel=1e-3)


@pytest.mark.parametrize(("scale", "sigma"), [(1, 2), (0.001, 1.69)])
def test_a_kernel_over_the_square_of_a_lognormal(scale, sigma):
    model = model_of(f"a = {scale} * LogNormal(0, {sigma}); b = Normal(a**2, 0.37)")
    square = stats.lognorm(2 * sigma, scale=scale**2)
    check_moments(model.infer(query="b"), "b", square.mean(), math.hypot(square.std(), 0.37))


@pytest.mark.filterwarnings("ignore::bspkl.AccuracyWarning")
@pytest.mark.parametrize("place", [1e9, 1e11])
def test_a_far_narrow_component_is_found_or_its_loss_is_owned(place):
    model = model_of(
        f"a = Mixture([0.999, 0.001], [Normal(0, 1), Normal({place}, 1)]); b = Logistic(a, 1)"
    )
    post = model.infer(query="b", time_limit=0.3)
    assert abs(post["b"].std() / (place * math.sqrt(0.001 * 0.999)) - 1) <= post.error


def test_a_funnel_has_its_pole_cut_out():
    post = model_of("a = Normal(2, Gamma(0.31, 0.49))").infer()
    check_moments(post, "a", 2, math.sqrt(0.31 * 1.31) / 0.49)


def test_a_tail_that_slowly_passes_a_critical_power_has_no_mean():
    assert model_of("a = exp(Normal(0, Exponential(10)))").infer()["a"].mean() == math.inf


def test_a_fall_faster_than_any_power_is_integrated():
    model = model_of("a = LogNormal(-0.63, 1.81); b = Normal(a, a); c = Uniform(b - 1, b + 1)")
    post = model.infer({"b": {"lower": 0.29}}, "c")
    z, step = np.linspace(-12, 12, 4001, retstep=True)
    truth = step * stats.norm.pdf(z) @ stats.norm.sf(0.29 / np.exp(1.81 * z - 0.63) - 1)
    assert_honest(post, abs(post.log_evidence - math.log(truth)), 1e-3)


@pytest.mark.parametrize("tol", [1e-4, 1e-6])
def test_both_peaks_of_a_quadratic_in_a_lognormal(tol):
    model = model_of(
        "a = Truncated(Normal(-0.95, 2), -1, inf); b = LogNormal(tanh(a / (2.19 + a**2)), 0.53);"
        "y = Normal((b - 0.43 * a**2) * b, 0.31)"
    )
    a, logs = np.linspace(-1, 15, 801)[:, None], np.linspace(-5, 4, 9001)
    b = np.exp(logs)
    joint = stats.norm.pdf(logs, np.tanh(a / (2.19 + a**2)), 0.53) * stats.norm.pdf(a, -0.95, 2)
    w = (joint * stats.norm.pdf(-3.2, (b - 0.43 * a**2) * b, 0.31)).sum(axis=1)
    check_moments(model.infer({"y": -3.2}, ["a", "b"], tol=tol), "a", *moments(a[:, 0], w), tol)


def test_a_vast_lower_bound_loses_no_tail():
    model = model_of("a = ChiSquared(40); b = StudentT(5, 0.58 * a, 1.87); c = min(a, b)")
    plain = model.infer({"b": {"upper": 21.2}}, "c", tol=1e-6)["c"]
    post = model.infer({"b": {"lower": -1e200, "upper": 21.2}}, "c")
    check_moments(post, "c", plain.mean(), plain.std())


def test_a_scaled_last_addend_joins_its_sum():
    model = model_of("y = 0.001 * Gamma(40, 1.38) + LogNormal(3.45, 2.87) + 0.31 * Exponential(2)")
    laws = [stats.gamma(40, scale=0.001 / 1.38), stats.expon(scale=0.155)]
    laws.append(stats.lognorm(2.87, scale=math.exp(3.45)))
    std = math.sqrt(sum(law.var() for law in laws))
    check_moments(model.infer(), "y", sum(law.mean() for law in laws), std)


def test_a_mode_that_one_marginal_sees_counts_for_all():
    model = model_of(
        "a = Normal(0.18, 1.44); b = Gumbel(2.23, 0.3 + sigmoid(a));"
        "x = Normal((2.45 * atan(10 * b) + b) * a / (3.8 + a**2), 0.68);"
        "y = Normal((b - 0.62 * b**2) / (0.84 + a**2), 0.38);"
        "z = Normal(cos(4.18 * (a + b)) + cos(0.98 * a) + a, 0.27)"
    )
    x, y, z = 3.4527488517899894, -68.47484035665634, 2.3209184443049042
    a, b = np.linspace(-2, 3, 2001)[:, None], np.linspace(9, 35, 3001)
    misses = ((x - (2.45 * np.arctan(10 * b) + b) * a / (3.8 + a**2)) / 0.68) ** 2
    misses += ((y - (b - 0.62 * b**2) / (0.84 + a**2)) / 0.38) ** 2
    misses += ((z - np.cos(4.18 * (a + b)) - np.cos(0.98 * a) - a) / 0.27) ** 2
    prior = stats.norm.pdf(a, 0.18, 1.44) * stats.gumbel_r.pdf(b, 2.23, 0.3 + 1 / (1 + np.exp(-a)))
    post = model.infer({"x": x, "y": y, "z": z}, ["a", "b"], tol=1e-4)
    check_moments(post, "a", *moments(a[:, 0], (prior * np.exp(-misses / 2)).sum(axis=1)), 1e-4)


def test_a_comb_of_needles_over_a_count():
    model = model_of("a = Beta(1.51, 1.09); n = Poisson(a); y = Normal(n, 1.1e-5)")
    post = model.infer({"n": {"lower": 4}, "a": {"lower": 0.97}}, ["n", "y"], tol=1e-4)
    check_moments(post, "y", post["n"].mean(), post["n"].std())


def test_an_event_far_from_the_nodes_of_a_nested_tail():
    model = model_of(
        "a = Laplace(0.62, 1.52); b = Pareto(hypot(a, 4.06), 3.73); c = Normal(b * b, b + 1.38);"
        "y = Normal(c + 2.78 * a, 0.3 + sigmoid(a))"
    )
    evidence = {"b": {"upper": 4.21}, "y": 25.9}
    loose, tight = (model.probability("c >= 114.6", evidence, tol=tol) for tol in (1e-3, 1e-5))
    assert_honest(loose, abs(loose.log - tight.log), 1e-3, tight.error)


@pytest.mark.parametrize("family", ["Gamma", "Beta"])
def test_rounding_makes_no_peak_far_out_in_an_unknown_shape(family):
    model = model_of(
        f"a = HalfCauchy(1.86); b = LogNormal(1.59, 0.94); x = {family}(a + 0.5, b + 0.5)"
    )
    post = model.infer({"x": 0.05}, ["a", "b"], time_limit=10)
    a, b = np.exp(np.linspace(-25, 8, 801))[:, None], np.exp(np.linspace(-7, 10, 801))
    law = (
        stats.beta(a + 0.5, b + 0.5) if family == "Beta" else stats.gamma(a + 0.5, 0, 1 / (b + 0.5))
    )
    prior = a * stats.halfcauchy.pdf(a, 0, 1.86) * stats.norm.pdf(np.log(b), 1.59, 0.94)
    check_moments(post, "a", *moments(a[:, 0], (prior * law.pdf(0.05)).sum(axis=1)))


def test_every_bump_of_a_sum_of_far_apart_mixtures_is_found():
    places = np.array([343.1, 7102.2, 27.1, 7013.7, 86.2, 186.2, 3041.6, 168.9])
    terms = [
        f"x{i} = Mixture([0.9, 0.1], [Normal(0, 1), Normal({c}, 1)])" for i, c in enumerate(places)
    ]
    p = model_of("; ".join(terms)).probability(" + ".join(f"x{i}" for i in range(8)) + " > 14371")
    high = np.array(list(itertools.product([0, 1], repeat=8)))
    truth = np.where(high, 0.1, 0.9).prod(axis=1) @ stats.norm.sf(14371, high @ places, 8**0.5)
    assert_honest(p, abs(float(p) / truth - 1), 1e-3)


def test_both_needles_of_a_reading_without_a_closed_form():
    model = model_of(
        "a = Weibull(3.4, 1.2); b = Truncated(Normal(1.34, 2), -1, 2);"
        "y = Logistic((b - 1.27 * a) / (0.59 + (b * a)**2), 1e-4)"
    )
    p = model.probability("b > 0.5", {"y": -0.2})

    def density(a):  # As the noise vanishes, b is a root of a quadratic.
        root = np.emath.sqrt(1 - 0.8 * a**2 * (0.118 - 1.27 * a)).real
        b = (np.array([-root, root]) - 1) / (0.4 * a**2)
        w = stats.norm.pdf(b, 1.34, 2) * (0.59 + (a * b) ** 2) / root * ((b > -1) & (b < 2))
        return stats.weibull_min.pdf(a, 3.4, 0, 1.2) * np.array([w @ (b > 0.5), w.sum()])

    within, whole = integrate.quad_vec(density, 0, 6, epsrel=1e-9)[0]
    assert_honest(p, abs(float(p) * whole / within - 1), 1e-3, 1e-6)


def test_the_cliff_at_the_end_of_a_range_is_found():
    model = model_of(
        "a = Uniform(-1.23, 2); b = Normal(a / (0.3 + a**2), 0.00026);"
        "y = Gamma(40, 1.18 + (a * b * a)**2)"
    )
    a, z = np.linspace(-1.23, 2, 100_001)[:, None], np.linspace(-6, 6, 25)
    b = a / (0.3 + a**2) + 0.00026 * z
    w = stats.gamma.pdf(4.45, 40, 0, 1 / (1.18 + (a * b * a) ** 2)) * stats.norm.pdf(z)
    w[[0, -1]] /= 2
    check_moments(model.infer({"y": 4.45}, ["a", "b"], tol=1e-5), "b", *moments(b, w), 1e-5, 1e-7)


def test_a_funnel_that_doubles_cannot_resolve_is_owned():
    text = "s = Gamma(0.38, 3.39); x = Gumbel({0} + s, s);"
    text += "y = Logistic((x - {0}) / (0.91 + s**2), 0.74)"
    near, far = (model_of(text.format(origin)).infer({"y": -0.14}, "s") for origin in (0, 581))
    assert_honest(far, abs(far.log_evidence - near.log_evidence), 1e-3, near.error)


@pytest.mark.parametrize("kernel", ["Logistic", "Laplace", "Gumbel"])
@pytest.mark.parametrize("place", [1e4, 1e7])
def test_a_far_component_is_carried_down_a_chain(kernel, place):
    chain = "".join(f"; x{i + 1} = {kernel}(x{i}, 1)" for i in range(4))
    model = model_of(f"x0 = Mixture([0.999, 0.001], [Logistic(0, 1), Logistic({place}, 1)]){chain}")
    p = model.probability("x4 > 150")
    assert_honest(p, abs(float(p) / 0.001 - 1), 1e-3)


def test_a_tree_does_not_creep_along_a_narrowing_ridge():
    model = model_of(
        "s = Beta(0.41, 3.01); a = Normal(s, hypot(s, 2.99)); b = Normal(a, 0.33);"
        "y = Normal(sqrt(a) if a > 0 else b, s)"
    )
    y, limit = 0.3059664066810853, -1.4986911333228812
    post = model.infer({"y": y, "b": {"upper": limit}}, [])

    def given(root):  # Of s, which takes the pole out of its prior.
        s, z = root ** (1 / 0.41), np.linspace(0, 1, 4001)
        prior = stats.norm(s, math.hypot(s, 2.99))
        x = y + np.interp(z, [0, 1], [max(-9 * s, -y), 9 * s])
        w = 2 * x * prior.pdf(x**2) * stats.norm.cdf(limit, x**2, 0.33) * stats.norm.pdf(y, x, s)
        b = limit - 8 * z
        a = stats.norm(
            s + (b - s) * prior.var() / (prior.var() + 0.33**2),
            (0.33**-2 + 1 / prior.var()) ** -0.5,
        )
        v = stats.norm.pdf(b, s, math.hypot(prior.std(), 0.33)) * a.cdf(0) * stats.norm.pdf(y, b, s)
        both = integrate.simpson(w, x=x) - integrate.simpson(v, x=b)
        return both * (1 - s) ** 2.01 / (0.41 * special.beta(0.41, 3.01))

    truth = integrate.fixed_quad(np.vectorize(given), 0, 1, n=60)[0]
    assert_honest(post, abs(post.log_evidence - math.log(truth)), 1e-3, 1e-5)


def test_a_bound_far_out_in_a_cubature_takes_no_moment_away():
    members = "".join(f"; x{i} = Normal(m, s)" for i in range(4))
    model = model_of(
        f"m = Uniform(-1.02, 2); s = LogNormal(0.81, 0.8){members}; a = Normal(x0, 1.44);"
        "b = Normal(x1, 2.79); c = Normal(x2, 2.57); n = Binomial(20, sigmoid(x3))"
    )
    evidence = {
        "a": 1.7077212200915612,
        "b": {"lower": -3.0367019914392164},
        "c": {"lower": 1.0792669077142936, "upper": 1.20159153173378},
        "n": {"lower": 12},
    }
    alone = model.infer(evidence, "x1", tol=1e-5)
    post = model.infer(evidence, ["m", "s", "x0", "x1", "x2", "x3"], tol=1e-5)
    check_moments(post, "x1", alone["x1"].mean(), alone["x1"].std(), 1e-5, alone.error)


@pytest.mark.parametrize("unit", [1, 1e-14])
def test_an_event_dozens_of_decades_out_behind_a_chain_of_scales(unit):
    model = model_of(
        f"a = ChiSquared(0.32); b = Gamma(40, a**0.86 / {unit}); "
        f"c = HalfNormal(1e-5 * (b / {unit})**0.87)"
    )
    answer, k = model.probability("c > 1e27"), 0.16 / (0.86 * 0.87)
    # The tail is a power law, whose constant is a product of moments.
    moments = special.poch(40, 0.87 * k) * 2 ** (k / 2) * special.poch(0.5, k / 2)
    truth = moments * 1e-32**k / (2**0.16 * special.gamma(1.16))
    assert_honest(answer, abs(float(answer) / truth - 1), 1e-3)


@pytest.mark.parametrize("tol", [1e-3, 1e-5])
def test_a_ridge_that_narrows_far_from_a_broad_peak(tol):
    model = model_of("a = Weibull(1.15, 4.35); b = Normal(-0.2, a); y = Normal((a + b) * a, 2.7)")
    posterior = model.infer({"y": -0.3}, query="b", tol=tol)
    a = np.exp(np.arange(-25, 5, 0.01))
    weights = a * stats.weibull_min.pdf(a, 1.15, scale=4.35)
    weights *= stats.norm.pdf(-0.3, a * (a - 0.2), np.hypot(a * a, 2.7))
    variance = 1 / (a**-2 + (a / 2.7) ** 2)
    means = variance * (-0.2 / a**2 + a * (-0.3 - a * a) / 2.7**2)
    spread = (means - np.average(means, weights=weights)) ** 2
    std = math.sqrt(np.average(variance + spread, weights=weights))
    assert_honest(posterior, abs(posterior["b"].std() / std - 1), tol)


@pytest.mark.parametrize("no_limit", [1e20, 1e200])
def test_a_vast_limit_does_not_set_the_scale_of_the_other_tail(no_limit):
    model = model_of(
        "a = Normal(2, 2.6); b = Normal(2 * a, 2.3); y = Normal(b - 3.66 * a, 3.2); "
        "z = Gumbel(0.7 * tanh(0.63 * (b - 0.2 * a**2)) + a * b, 0.8)"
    )
    evidence = {"y": {"lower": 2.8, "upper": no_limit}, "z": {"lower": 8.1}}
    answer = model.probability("b < -20", evidence)
    plain = model.probability("b < -20", evidence | {"y": {"lower": 2.8}})
    assert_honest(answer, abs(answer.log - plain.log), 1e-3, plain.error)


def test_a_far_component_of_a_variable_that_evidence_has_solved_for():
    model = model_of(
        "a = Normal(0, 1); b = Mixture([0.999, 0.001], [Normal(a, 0.8), Normal(40, 0.4)]); "
        "y = (b - 0.3 * a) * a"
    )
    posterior = model.infer({"y": 0.02}, query="b")
    size = np.exp(np.arange(-12, 3, 0.001))
    a = np.concatenate([size, -size])
    b = 0.02 / a + 0.3 * a
    density = 0.999 * stats.norm.pdf(b, a, 0.8) + 0.001 * stats.norm.pdf(b, 40, 0.4)
    std = moments(b, stats.norm.pdf(a) * density)[1]
    assert_honest(posterior, abs(posterior["b"].std() / std - 1), 1e-3)


def test_a_tail_at_the_edge_of_underflow_gives_no_infinite_mean():
    model = model_of(
        "a = Uniform(2.49, 6); b = LogNormal(1.89, 0.33); "
        "c = Gamma(a + 0.5, b); d = Gamma(a + 0.5, b)"
    )
    posterior = model.infer({"c": {"lower": 1.5210595614084637}}, query="d", tol=1e-5)
    assert posterior.converged
    assert posterior["d"].std() < math.inf


MEMBERS = "x = Gamma(a + 0.5, b); y = Gamma(a + 0.5, b); z = Gamma(a + 0.5, b)"


@pytest.mark.parametrize("tol", [1e-3, 1e-5])
@pytest.mark.parametrize("seen", [(8.49, 9.12), (0.26, 1.56)])
def test_a_mixture_of_powers_that_reaches_the_critical_one_has_no_variance(seen, tol):
    # Given a, the tail of z has the power 2 + 2a, so the variance goes as the integral of 1 / a.
    model = model_of(f"a = HalfNormal(2); b = Exponential(2); {MEMBERS}")
    post = model.infer(query="z", evidence=dict(zip("xy", seen, strict=True)), tol=tol)
    assert post.converged
    assert post["z"].std() == math.inf


@pytest.mark.parametrize("tol", [1e-3, 1e-4])
def test_one_that_has_little_weight_near_the_critical_power_has_one(tol):
    model = model_of(f"a = Gamma(3.63, 2.56); b = Exponential(2); {MEMBERS}")
    post = model.infer(query="z", evidence={"x": 9.5, "y": 7.6}, tol=tol)
    a = np.linspace(0, 20, 200001)[1:]
    k, rate = a + 0.5, 2 + 9.5 + 7.6  # Given a, b is Gamma(2k + 1, rate).
    logs = special.gammaln(2 * k + 1) - 2 * special.gammaln(k) + k * math.log(9.5 * 7.6 / rate**2)
    weights = stats.gamma.pdf(a, 3.63, scale=1 / 2.56) * np.exp(logs)
    second = np.average(rate**2 * (k + 1) / (2 * (2 * k - 1)), weights=weights)
    check_moments(post, "z", rate / 2, math.sqrt(second - rate**2 / 4), tol, 1e-7)


@pytest.mark.parametrize("unit", [1, 1e-19, 1e19])
def test_a_far_threshold_is_reached_in_any_unit(unit):
    model = model_of(
        "s = HalfCauchy(1.25) + Exponential(0.41) + 100 * HalfCauchy(0.92) + HalfCauchy(0.81); "
        f"x = Normal({unit} * s, {unit} * exp(tanh(s)))"
    )
    p = model.probability(f"x >= {7e8 * unit}")
    assert_honest(p, abs(float(p) / (2 / math.pi * 94.06 / 7e8) - 1), 1e-3, 1e-5)


@pytest.mark.parametrize("unit", [1, 1e20])
def test_a_kernel_is_followed_past_the_end_of_a_shared_partition(unit):
    model = model_of(
        f"a = Cauchy(0, 5800); b = {unit} * Mixture([0.999, 0.001], "
        f"[Normal(a / 2800, 1.3), Normal(-2, 0.1)]); near = -0.4 < b / {unit} <= 1.7"
    )
    p = model.probability("a >= 2e10", evidence={"near": False})
    near = integrate.quad(special.voigt_profile, -0.4, 1.7, args=(1.3, 5800 / 2800))[0]
    exact = stats.cauchy.sf(2e10, scale=5800) / (1 - 0.999 * near)
    assert_honest(p, abs(float(p) / exact - 1), 1e-3, 1e-9)


@pytest.mark.parametrize("scale", [0.08, 0.087, 0.095])
def test_a_tail_that_one_scout_fits_loosely(scale):
    model = model_of(f"a = Normal(-0.46, 0.3824); b = StudentT(5, a, {scale})")
    post = model.infer(query="b", evidence={"a": {"lower": 0.6716, "upper": 0.7477}})
    a = stats.truncnorm(1.1316 / 0.3824, 1.2077 / 0.3824, -0.46, 0.3824)
    check_moments(post, "b", a.mean(), math.sqrt(a.var() + scale**2 * 5 / 3))


@pytest.mark.filterwarnings("ignore::bspkl.AccuracyWarning")
def test_a_ridge_that_fades_from_a_long_tail_is_found_or_its_loss_is_owned():
    model = model_of(
        "a = Gamma(2.17, 1.42); b = LogNormal(tanh(a), 1.45); "
        "c = Normal(b if atan(2 * a) <= 1.39 else b, a + 3.18)"
    )
    seen = {"b": {"lower": 135}}
    parents, post = model.infer(seen, ["a", "b"], tol=1e-6), model.infer(seen, time_limit=3)
    a = parents["a"]
    std = math.sqrt(parents["b"].std() ** 2 + a.std() ** 2 + (a.mean() + 3.18) ** 2)
    assert abs(post["c"].std() / std - 1) <= post.error


@pytest.mark.parametrize(("share", "powers"), [(0.1, (2.01, 2.2)), (0.5, (2.015, 2.06))])
def test_two_powers_just_above_the_critical_one_have_a_variance(share, powers):
    parts = ", ".join(f"Pareto(1, {power})" for power in powers)
    model = model_of(f"x = Mixture([{share}, {1 - share}], [{parts}]); y = Normal(x, 1)")
    mean, second = (np.dot([share, 1 - share], [p / (p - k) for p in powers]) for k in (1, 2))
    check_moments(model.infer(query="y"), "y", mean, math.sqrt(second - mean**2 + 1))


def test_no_sweep_takes_a_bound_for_a_heavy_tail():
    model = model_of(
        "a = Weibull(4.28, 1.78); b = LogNormal(tanh(a), 0.14); c = Beta(1.1, 1.51); "
        "d = PERT(-1, 0.3, 2); y = Normal(0.75 * (c - 0.05 * b**2)**2 + d, a + 0.34)"
    )
    exact = model.infer({"y": 3.1529704735890025}, "b", tol=1e-5)["b"]
    for limit in (0.15, 0.3, 0.6):
        with warnings.catch_warnings(action="ignore"):
            post = model.infer({"y": 3.1529704735890025}, tol=1e-5, time_limit=limit, threads=1)
        assert not abs(post["b"].std() / exact.std() - 1) > post.error + 1e-5


def test_a_close_pair_of_jumps_far_out():
    p = model_of("a = Cauchy(0, 1)").probability("a * (a - 2000) + sin(a) < -999999 or a < -1e6")
    ends = [
        optimize.brentq(lambda a: (a - 1000) ** 2 + math.sin(a) - 1, *x)
        for x in [(997, 1000), (1000, 1003)]
    ]
    exact = np.diff(stats.cauchy.cdf(ends))[0] + stats.cauchy.cdf(-1e6)
    assert_honest(p, abs(float(p) / exact - 1), 1e-3, 1e-8)


@pytest.mark.parametrize(
    "formula",
    [
        "(0.82 + b) / b",
        "b / (1 + b) / b**2 + tanh(b)",
        "1 / b + sqrt(1 / b)",
        "(2 + tanh(b)) / b",
    ],
)
def test_a_formula_that_is_solved_numerically_or_as_a_ratio_keeps_its_tail(formula):
    post = model_of(f"b = Gamma(1.49, 0.22); r = {formula}").infer(query="r")
    value = np.vectorize(lambda b: eval(formula, {"b": b, "tanh": math.tanh, "sqrt": math.sqrt}))
    assert post.converged
    assert post["r"].std() == math.inf
    assert post["r"].mean() == pytest.approx(stats.gamma(1.49, scale=1 / 0.22).expect(value), 1e-3)


def test_a_ratio_of_two_lines_is_solved_in_closed_form():
    post = model_of("b = LogNormal(0.3, 0.8); r = (3 * b - 1) / (b + 2)").infer(query="r", tol=1e-8)
    r = np.array([-0.4, 0.0, 1.0, 2.5])
    exact = stats.lognorm(0.8, scale=math.exp(0.3)).cdf((2 * r + 1) / (3 - r))
    assert_honest(post, np.abs(post["r"].cdf(r) - exact).max(), 1e-8)


@pytest.mark.parametrize(
    "total",
    [
        "LogNormal(0.31, 2.1) + 0.001 * Pareto(0.43, 3.87) + 0.7 * InverseGamma(1.93, 0.38)",
        "Pareto(0.34, 1.89) + LogNormal(1.57, 2.24) + 2.06 * Exponential(1.86)",
    ],
)
def test_a_wide_lognormal_hides_no_power_tail(total):
    post = model_of(f"s = {total}").infer(query="s")
    assert post.converged
    assert post["s"].std() == math.inf


@pytest.mark.filterwarnings("ignore::bspkl.AccuracyWarning")
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a = exp(Logistic(0, 0.57)); x = a * a / (0.14 + a)", {}),
        ("a = exp(Exponential(4.7)) + 0.001 * exp(Exponential(1.6)); x = LogNormal(log(a), 1)", {}),
        ("x = HalfNormal(1) + 1e-6 * Pareto(1, 1.84)", {"method": "sampling", "tol": 1e-2}),
    ],
)
def test_a_variance_that_does_not_exist_is_never_vouched_for(text, options):
    post = model_of(text).infer(query="x", time_limit=1, **options)
    assert post.error == math.inf or post["x"].std() == math.inf


def test_the_rounding_of_vast_terms_that_cancel_is_no_tail():
    post = model_of("a = Cauchy(0, 1); b = Normal(a / 3, 1); r = 3 * b - a").infer(query="r")
    check_moments(post, "r", 0, 3)


def test_a_variance_that_lies_many_e_folds_past_the_samples():
    model = model_of("a = exp(Gamma(2.42, 2.06)); b = Weibull(5.33, 1.78); r = a / b")
    first, second = ((1 - k / 2.06) ** -2.42 * math.gamma(1 - k / 5.33) / 1.78**k for k in (1, 2))
    check_moments(model.infer(query="r"), "r", first, math.sqrt(second - first**2))


def test_a_shape_that_is_all_but_never_near_zero_costs_no_convergence():
    post = model_of("k = LogNormal(0.7, 0.2); t = Weibull(k, 3)").infer(query="t")
    z, weights = np.polynomial.hermite_e.hermegauss(20)
    raw = [
        np.average(special.gamma(1 + p / np.exp(0.7 + 0.2 * z)), weights=weights) for p in (1, 2)
    ]
    check_moments(post, "t", 3 * raw[0], 3 * math.sqrt(raw[1] - raw[0] ** 2), slack=1e-6)
