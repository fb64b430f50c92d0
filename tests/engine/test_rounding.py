"""Formulas that lose digits in double precision are rewritten, or their error owns up to it."""

import math

import numpy as np
import pytest
from scipy import special, stats

import bspkl
from engine.checks import assert_honest, distance, model_of

TINY = math.exp(-40 + 0.125)  # The mean of LogNormal(-40, 0.5).
RATES = "a = LogNormal(-40, 0.5); b = LogNormal(-40, 0.5)"


@pytest.mark.parametrize(
    ("text", "event", "truth"),
    [
        (f"{RATES}; t = Bernoulli(1 - (1 - a) * (1 - b))", "t", 2 * TINY),
        (f"{RATES}; t = Bernoulli(1 - (1 - a)**10)", "t", 10 * TINY),
        (
            f"{RATES}; r = (1 - a) * (1 - 1e-17); s = r * exp(-b); t = Bernoulli(1 - s)",
            "t",
            2 * TINY + 1e-17,
        ),
        (f"{RATES}; works = Bernoulli((1 - a) * (1 - b))", "not works", 2 * TINY),
        (f"{RATES}; t = Bernoulli(sqrt(1 + a) - 1)", "t", TINY / 2),
        (f"{RATES}; t = Bernoulli(log((1 + a) / (1 - b)))", "t", 2 * TINY),
        ("a = Beta(1, 1e14); b = Beta(1, 1e14); t = Bernoulli(1 - (1 - a) * (1 - b))", "t", 2e-14),
        ("n = Poisson(3); t = Bernoulli(1 - (1 - 1e-18)**n)", "t", 3e-18),
        ("k = Bernoulli(0.5); t = Bernoulli(1 - (1 - [1e-18, 3e-18][k])**2)", "t", 4e-18),
        ("t = Bernoulli(1 - exp(-1e-15))", "t", 1e-15),
        ("t = Bernoulli(1 - (1 - 1e-20)**10)", "t", 1e-19),
        ("t = Bernoulli(log(1 + 1e-17))", "t", 1e-17),
        ("t = Bernoulli(normal_cdf(9) - normal_cdf(8))", "t", special.ndtr(-8) - special.ndtr(-9)),
        (
            "a = Normal(60, 1); t = Bernoulli(sigmoid(a) - sigmoid(a - 2))",
            "t",
            math.exp(-59.5) * math.expm1(2),
        ),
        ("t = Bernoulli(sigmoid(45.3))", "not t", math.exp(-45.3)),
        ("a = Beta(2, 0.1)", "1 - a < 1e-20", special.betainc(0.1, 2, 1e-20)),
        ("a = Beta(0.2, 0.1)", "1 - a < 1e-30", special.betainc(0.1, 0.2, 1e-30)),
        ("a = Beta(2, 0.1)", "a < 1e-20", special.betainc(2, 0.1, 1e-20)),
        ("a = Beta(2, 3)", "1 - a < 1e-20", special.betainc(3, 2, 1e-20)),
        ("a = Uniform(0, 1)", "1 - a < 1e-14", 1e-14),
        ("a = Triangular(1, 2, 5)", "a - 1 < 1e-18", 1e-36 / 4),
        ("x = Gamma(0.001, 1)", "log(x) < -1000", math.exp(-1) / math.gamma(1.001)),
        ("x = 5e10 * (2.25 - Exponential(4))", "x < -5e10", math.exp(-13)),
    ],
)
def test_a_small_probability_keeps_its_digits(text, event, truth):
    p = model_of(text).probability(event, tol=1e-6)
    assert_honest(p, abs(float(p) / truth - 1), 1e-6)


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("y = 1 - cos(a); a = Normal(0, 1e-9)", stats.chi2(1, scale=5e-19)),
        ("y = 1 - exp(-a); a = Exponential(1e20)", stats.expon(scale=1e-20)),
        ("y = log(1 + a); a = Exponential(1e20)", stats.expon(scale=1e-20)),
        (
            "y = 1 - (1 - a) * (1 - b); a = Exponential(1e20); b = Exponential(1e20)",
            stats.gamma(2, scale=1e-20),
        ),
    ],
)
def test_a_small_value_keeps_its_digits(text, law):
    posterior = model_of(text).infer(query=["y"])
    assert_honest(posterior, distance(posterior["y"], law), 1e-3)


def test_the_log_of_a_variable_that_underflows():
    posterior = model_of("x = Gamma(0.001, 1); y = log(x)").infer(query=["y"])
    assert_honest(posterior, abs(posterior["y"].mean() - special.digamma(0.001)) / 1000, 1e-3)
    assert_honest(
        posterior, abs(posterior["y"].cdf(-1000) - math.exp(-1) / math.gamma(1.001)), 1e-3
    )


@pytest.mark.parametrize("scale", [2.5, -2.5])
def test_an_offset_keeps_the_mass_at_a_pole(scale):
    posterior = model_of(f"y = 7 + {scale} * x; x = Gamma(0.1, 1)").infer(query=["y"], tol=1e-6)
    y, law = posterior["y"], stats.gamma(0.1)
    tail = y.sf if scale > 0 else y.cdf
    assert_honest(posterior, abs(tail(7 + scale * 0.5) - law.sf(0.5)), 1e-6)
    assert y.pdf(7 + scale * 0.5) == pytest.approx(law.pdf(0.5) / 2.5, rel=1e-5)
    assert y.median() == pytest.approx(7 + scale * law.median(), abs=1e-7)


def test_a_posterior_that_crowds_against_one():
    posterior = model_of("p = Beta(2, 0.1); y = Bernoulli(p)").infer({"y": [1] * 10}, tol=1e-6)
    law = stats.beta(12, 0.1)
    assert_honest(posterior, abs(posterior["p"].mean() - law.mean()) / law.std(), 1e-6)
    assert_honest(posterior, abs(posterior["p"].cdf(0.999) - law.cdf(0.999)), 1e-6)


@pytest.mark.parametrize(("a", "b"), [(0.2, 0.1), (0.1, 0.2), (0.5, 0.3)])
@pytest.mark.parametrize("successes", [0, 500])
def test_evidence_may_leave_the_mass_at_either_pole(a, b, successes):
    model = model_of(f"p = Beta({a}, {b}); k = Binomial(500, p); q = 1 - p")
    posterior = model.infer({"k": successes}, tol=1e-7)
    near, law = ("q", stats.beta(b, a + 500)) if successes else ("p", stats.beta(a, b + 500))
    assert_honest(posterior, distance(posterior[near], law), 1e-7)


@pytest.mark.filterwarnings("ignore::bspkl.AccuracyWarning")
@pytest.mark.parametrize(
    ("text", "event", "truth"),
    [
        ("a = Normal(0, 1e-7); t = Bernoulli(hypot(1, a) - 1)", "t", 5e-15),
        ("a = Normal(0, 1e-9); t = Bernoulli(3 - 3 * cos(a))", "t", 1.5e-18),
        ("t = Bernoulli(1 - (1 - Exponential(1e18))**2)", "t", 2e-18),
        ("a = Pareto(1, 2)", "a - 1 < 1e-20", 2e-20),
        ("a = Weibull(0.001, 1)", "log(a) < -1000", -math.expm1(-math.exp(-1))),
        ("a = Uniform(0, 1); b = Uniform(0, 1)", "2 - a - b < 1e-20", 5e-41),
    ],
)
def test_what_cannot_be_rewritten_is_owned_up_to(text, event, truth):
    p = model_of(text).probability(event, time_limit=0.5)
    assert p.error == math.inf or abs(float(p) / truth - 1) <= p.error


def test_a_formula_that_is_not_asked_about_adds_no_error():
    model = model_of("a = Normal(0, 1e-9); lost = hypot(1, a) - 1")
    assert model.probability("a > 0", tol=1e-12).converged


@pytest.mark.parametrize("unit", [1e-20, 0.1, 1e20])
def test_equality_and_order_agree_on_ties(unit):
    model = bspkl.Model({"j": "Binomial(6, 0.5)", "k": "Binomial(6, 0.5)"})
    a, b = f"3 * {unit} * j", f"{unit} * k * 3.0000000000000004"
    for event in [f"{a} == {b}", f"{a} <= {b} and {a} >= {b}", f"not ({a} < {b} or {a} > {b})"]:
        assert float(model.probability(event)) == pytest.approx(924 / 4096, rel=1e-12)


@pytest.mark.parametrize(("draw", "value", "ways"), [("Bernoulli(", 0, 1), ("Binomial(3, ", 2, 3)])
def test_a_failure_is_possible_however_near_to_one_its_probability_rounds(draw, value, ways):
    posterior = model_of(f"t = {draw}sigmoid(45.3))").infer({"t": value})
    assert_honest(posterior, abs(posterior.log_evidence + 45.3 - math.log(ways)), 1e-3)


def test_evidence_that_rounding_has_lost_is_not_called_impossible():
    with pytest.warns(bspkl.AccuracyWarning):
        model_of("t = Geometric(sigmoid(45.3))").infer({"t": 2})


@pytest.mark.parametrize(
    ("formula", "function"),
    [("tanh(a)", math.tanh), ("sigmoid(3 * a)", lambda a: special.expit(3 * a))],
)
def test_a_marginal_that_saturates(formula, function):
    posterior = model_of(f"a = Normal(4, 9); y = {formula}").infer(query=["y"], tol=1e-5)
    y, law = posterior["y"], stats.norm(4, 9)
    mean = law.expect(function, lb=-90, ub=90, points=[-3, 0, 3])
    assert_honest(posterior, abs(y.mean() - mean) / y.std(), 1e-5, slack=1e-8)
    assert_honest(posterior, abs(y.cdf(function(2)) - law.cdf(2)), 1e-5)


@pytest.mark.parametrize(
    "text", ["PERT({0} - 1, {0}, {0} + 2)", "Logistic({0}, 0.5)", "Gumbel({0} + Bernoulli(0.3), 1)"]
)
@pytest.mark.parametrize("lower", [None, 0.25])
def test_a_square_of_a_variable_far_from_zero(text, lower):
    def answer(far):
        model = model_of(f"a = {text.format(far)}; y = (a - {far}) - 0.75 * (a - {far})**2")
        return model.infer(lower and {"a": {"lower": far + lower}}, query="y", tol=1e-5)

    near, far = answer(0), answer(4e7)
    gap = np.abs(far["y"].cdf([-1, 0, 0.3]) - near["y"].cdf([-1, 0, 0.3])).max()
    assert_honest(far, gap, 1e-5, near.error + 1e-7)


def test_a_product_of_two_variables_far_from_zero():
    def answer(far):
        a, b = f"((a - {far}) / 1e-8)", f"((b - {far / 2}) / 4e-10)"
        model = model_of(
            f"a = Normal({far} + 2e-8, 1e-8); b = Logistic({far / 2}, 4e-10); "
            f"y = Normal(({b} - 0.5 * tanh(50 * {b})) * {a}, 0.8)"
        )
        return model.probability(f"{b} < -4", {"y": -0.7}, tol=1e-4)

    near, far = answer(0), answer(0.0159)
    assert_honest(far, abs(far.log - near.log), 1e-4, near.error + 1e-7)


@pytest.mark.parametrize("p", [0.25, 0.5, 0.75])
def test_a_beta_with_two_poles_counts_a_reading_once(p):
    posterior = model_of("p = Beta(0.3, 0.2); q = 1 - p").infer({"q": 1 - p})
    assert posterior.log_evidence == pytest.approx(stats.beta(0.3, 0.2).logpdf(p), abs=1e-9)


@pytest.mark.parametrize("centre", [-2, 1, 60])
@pytest.mark.parametrize(
    ("count", "seen", "values"),
    [
        ("Bernoulli(p)", {"upper": 0.5}, [0]),
        ("Binomial(5, p)", {"upper": 2}, [0, 1, 2]),
        ("Binomial(5, p)", {"lower": 2.5, "upper": 4.5}, [3, 4]),
        ("Geometric(p)", {"lower": 2, "upper": 3}, [2, 3]),
        ("Geometric(p)", {"upper": 2}, [1, 2]),
        ("NegativeBinomial(1.5, p)", {"lower": 1, "upper": 2}, [1, 2]),
    ],
)
def test_an_interval_of_counts_keeps_the_digits_of_a_sigmoid_near_one(count, seen, values, centre):
    model = model_of(f"a = Normal({centre}, 1); p = sigmoid(a); n = {count}")
    logs = [model.infer(query=[], evidence={"n": k}, tol=1e-9).log_evidence for k in values]
    post = model.infer(query=[], evidence={"n": seen}, tol=1e-6)
    assert_honest(post, abs(post.log_evidence - special.logsumexp(logs)), 1e-6, 1e-9)


@pytest.mark.parametrize("unit", [1, 0.00228, 0.7, 49])
def test_a_magnitude_ties_with_its_argument_in_any_unit(unit):
    model = model_of(f"x = Normal(1, 1) / 3.3; size = {unit} * abs(x); less = size / {unit} < x")
    assert float(model.probability("less")) == 0


def test_the_square_of_a_far_draw_with_an_unknown_scale():
    def posterior(origin):
        model = model_of(
            f"s = LogNormal(0, 0.5); x = Gumbel({origin} + s, s); y = (x - {origin})**2 * s"
        )
        return model.infer(query="s", evidence={"y": 0.15}, tol=1e-9)

    near, far = posterior(0), posterior(1e8)
    assert_honest(far, abs(far.log_evidence - near.log_evidence), 1e-9, near.error)


@pytest.mark.parametrize(
    ("count", "seen"),
    [
        ("Binomial(1e16, sigmoid(a))", {"upper": 0}),
        ("Geometric(sigmoid(a))", {"lower": 10**16 + 1}),
    ],
)
def test_an_interval_of_counts_keeps_the_digits_of_a_sigmoid_near_zero(count, seen):
    post = model_of(f"a = Normal(-38, 0.3); n = {count}").infer(query=[], evidence={"n": seen})
    exact = stats.norm(-38, 0.3).expect(lambda a: math.exp(-1e16 * math.exp(a)), lb=-42, ub=-34)
    assert_honest(post, abs(post.log_evidence - math.log(exact)), 1e-3, 1e-8)


def test_a_draw_that_may_be_wide_is_not_measured_from_its_far_centre():
    model = model_of("w = Bernoulli(0.1); x = Normal(1e9, [1, 1e9][w]); y = Normal(x, 1e-6)")
    post = model.infer(evidence={"y": 1.23e-6})
    assert_honest(post, abs(post["x"].mean() - 1.23e-6) / 1e-6, 1e-3)


def test_readings_far_from_zero_own_what_they_lose_as_they_cancel():
    x, noise = 1950 + np.arange(200) / 4, np.random.default_rng(0).integers(-8, 9, 200) / 64

    def intercept(slope):
        line = {"a": "Normal(0, 1e4)", "b": f"Normal({slope}, 50)", "y": "Normal(a + b * x, 0.1)"}
        return bspkl.Model(line, {"x": x}).infer({"y": slope * x + noise})

    near, far = intercept(0), intercept(-48)
    assert abs(far["a"].mean() - near["a"].mean()) / near["a"].std() <= far.error + near.error


@pytest.mark.filterwarnings("ignore::bspkl.AccuracyWarning")
@pytest.mark.parametrize("shift", [0, 0.3])
@pytest.mark.parametrize("gap", [0.08, 1e-6, 1e-11])
def test_the_pole_of_a_beta_in_other_units(shift, gap):
    limit = shift + 81.1 - gap
    p = model_of(f"x = {shift} + 81.1 * Beta(1.72, 0.62)").probability(f"x >= {limit!r}")
    exact = stats.beta(0.62, 1.72).cdf(math.fsum([shift, 81.1, -limit]) / 81.1)
    assert abs(float(p) / exact - 1) <= p.error
    assert p.converged or gap < 1e-9


def test_a_bound_on_a_maximum_that_is_lost_beside_its_offset():
    model = model_of("a = Uniform(0, 1); x = max(2.25 * a - 2.19, 0)")
    post = model.infer({"x": {"upper": 1e-12}}, query="x", tol=1e-2)
    assert_honest(post, abs(post["x"].std() / math.sqrt(1e-36 / 3 / 2.19) - 1), 1e-2)


@pytest.mark.parametrize("width", [1e-12, 1e-18, 1e-40])
@pytest.mark.parametrize("seen", [{"upper": -2.6}, {"lower": 2.6}])
def test_a_needle_of_a_prior_far_from_the_rise_of_its_likelihood(width, seen):
    post = model_of(f"a = Normal({width}, {width}); b = Normal(a, 1)").infer({"b": seen}, query=[])
    assert_honest(post, abs(post.log_evidence - stats.norm.logcdf(-2.6)), 1e-3, 1e-11)
