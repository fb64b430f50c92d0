"""Sums of independent positive variables, which are convolved on a log scale."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import bspkl

from .checks import assert_honest, check_moments, distance, model_of

SHAPES = [0.3, 1, 1, 2.5, 14]


def sum_of(definitions, weights=None, **more):
    weights = weights or [1] * len(definitions)
    total = " + ".join(f"{w} * a{i}" for i, w in enumerate(weights))
    return bspkl.Model({f"a{i}": d for i, d in enumerate(definitions)} | {"s": total} | more)


def gammas(rate=1, **more):
    weights = [1, 2, 2, 0.5, 3]
    laws = [f"Gamma({a}, {w * rate})" for a, w in zip(SHAPES, weights, strict=True)]
    return sum_of(laws, weights, **more)


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-8])
@pytest.mark.parametrize("rate", [1, 1e-7, 1e9])
def test_gammas_add_their_shapes(tol, rate):
    model = gammas(rate)
    assert "summed by convolution: 5" in model.explain(query="s")
    post = model.infer(query="s", tol=tol)
    assert_honest(post, distance(post["s"], stats.gamma(sum(SHAPES), scale=1 / rate)), tol)


@pytest.mark.parametrize("level", [1e-3, 1e-15, 1e-80])
def test_both_tails_keep_their_relative_accuracy(level):
    law = stats.gamma(sum(SHAPES))
    for event in f"s < {law.ppf(level)}", f"s > {law.isf(level)}":
        p = gammas().probability(event, tol=1e-5)
        assert_honest(p, abs(float(p) / level - 1), 1e-5)


def test_one_addend_given_the_sum_is_a_beta():
    post = gammas().infer({"s": 7.0}, query="a3", tol=1e-6)
    share = stats.beta(SHAPES[3], sum(SHAPES) - SHAPES[3], scale=7 / 0.5)
    evidence = stats.gamma(sum(SHAPES)).logpdf(7)
    error = max(distance(post["a3"], share), abs(post.log_evidence - evidence))
    assert_honest(post, error, 1e-6)


def test_a_count_of_the_sum_updates_its_shape():
    post = gammas(n="Poisson(3 * s)").infer({"n": 11}, query="s", tol=1e-6)
    assert_honest(post, distance(post["s"], stats.gamma(sum(SHAPES) + 11, scale=1 / 4)), 1e-6)


def test_an_addend_with_another_reader_stays_apart():
    model = gammas(n="Poisson(a0)")
    post = model.infer({"n": 4}, query="s", tol=1e-5)
    mean = sum(SHAPES[1:]) + (SHAPES[0] + 4) / 2
    assert_honest(post, abs(post["s"].mean() - mean) / post["s"].std(), 1e-5)


@pytest.mark.parametrize("count", [2, 3, 7])
@pytest.mark.parametrize(
    ("definition", "law"),
    [
        ("Pareto(1, 2.2)", stats.pareto(2.2)),
        ("LogNormal(0, 4)", stats.lognorm(4)),
        ("InverseGamma(2.5, 3)", stats.invgamma(2.5, scale=3)),
        ("Weibull(0.3, 2)", stats.weibull_min(0.3, scale=2)),
    ],
)
def test_heavy_tails_carry_the_moments(definition, law, count):
    post = sum_of([definition] * count).infer(query="s")
    std = math.sqrt(count) * law.std()
    errors = [(post["s"].mean() - count * law.mean()) / std, post["s"].std() / std - 1]
    assert_honest(post, np.abs(errors).max(), 1e-3)


def test_levy_variables_add_their_roots_far_into_the_tail():
    model = sum_of([f"InverseGamma(0.5, {c / 2})" for c in (1, 4, 9)])
    for threshold in 1e3, 1e12, 1e40:
        p = model.probability(f"s > {threshold}", tol=1e-5)
        assert_honest(p, abs(float(p) / math.erf(math.sqrt(18 / threshold)) - 1), 1e-5)


@pytest.mark.parametrize("limit", [1e9, 1e30, 1e100])
def test_a_vast_limit_is_as_good_as_none(limit):
    laws = ["Exponential(4)", "Weibull(3, 2.5)", "Exponential(4)"]
    p = sum_of([f"Truncated({law}, 0, {limit})" for law in laws]).probability("s > 4", tol=1e-5)
    rest = stats.gamma(2, scale=0.25)
    below = integrate.quad(lambda x: rest.pdf(x) * stats.weibull_min.cdf(4 - x, 3, scale=2.5), 0, 4)
    assert_honest(p, abs(float(p) / (1 - below[0]) - 1), 1e-5, 1e-10)


def test_a_difference_is_not_a_sum():
    model = model_of("a = Exponential(1); b = Exponential(1); c = Exponential(1); s = a + b - c")
    p = model.probability("s < 0", tol=1e-7)
    assert_honest(p, abs(float(p) / 0.25 - 1), 1e-7)


def test_a_draw_written_inside_the_sum_joins_it():
    model = bspkl.Model({"s": "ChiSquared(2) + Pareto(1.28, 3.42) + Pareto(5, 3.23)"})
    assert "summed by convolution: 3" in model.explain()
    post = model.infer(tol=1e-5)
    variance = 4 + stats.pareto.var(3.42, scale=1.28) + stats.pareto.var(3.23, scale=5)
    assert_honest(post, abs(post["s"].std() / math.sqrt(variance) - 1), 1e-5)


def test_a_heavy_reader_far_out_still_meets_the_peak_of_the_sum():
    model = sum_of(["ChiSquared(2)", "Pareto(1.28, 3.42)"], y="StudentT(2.8, s, 5)")
    post = model.infer(query="y", tol=1e-4)
    variance = 4 + stats.pareto.var(3.42, scale=1.28) + stats.t.var(2.8, scale=5)
    assert_honest(post, abs(post["y"].std() / math.sqrt(variance) - 1), 1e-4)


def test_an_addend_that_evidence_has_solved_for():
    variables = dict.fromkeys("abc", "Exponential(1)")
    variables |= {"total": "a + b + c + Exponential(1)", "size": "abs(c)"}
    posterior = bspkl.Model(variables).infer({"size": 0.25}, query="total")
    assert_honest(posterior, distance(posterior["total"], stats.gamma(3, 0.25)), 1e-3)


@pytest.mark.parametrize("limit", [13, 14.331, 16])
def test_the_far_tail_of_narrow_lognormals(limit):
    model = model_of("s = " + " + ".join(["0.3 * LogNormal(1.27, 0.42)"] * 3))
    law, t = stats.lognorm(0.42, scale=0.3 * math.exp(1.27)), np.linspace(-4, 4.5, 1701)
    x = np.exp(t)
    masses = law.pdf(x) * x * (t[1] - t[0])
    exact = masses @ law.sf(limit - x[:, None] - x) @ masses
    p = model.probability(f"s >= {limit}")
    assert_honest(p, abs(float(p) / exact - 1), 1e-3, 1e-8)


@pytest.mark.parametrize(
    ("term", "total"), [("10 * Beta(2, 5)", "{}"), ("Beta(2, 5)", "10 * ({})")]
)
def test_equal_weights_keep_a_sum_of_bounded_terms_on_one_axis(term, total):
    terms = dict.fromkeys("abcdef", term)
    post = bspkl.Model(terms | {"s": total.format(" + ".join(terms))}).infer(query="s", tol=1e-6)
    law = stats.beta(2, 5, scale=10)
    check_moments(post, "s", 6 * law.mean(), math.sqrt(6) * law.std(), 1e-6)
