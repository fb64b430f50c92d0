"""What sampling is apt to miss."""

import math

import numpy as np
import pytest
from scipy import special, stats

import bspkl
from engine.checks import assert_honest, model_of, moments


def with_rare_branch(others, rare):
    """The posterior of a sum whose std comes almost wholly from a rare term, and that std."""
    terms = " + ".join(["Uniform(-1, 1)"] * others)
    model = model_of(f"b = Bernoulli({rare}); x = {terms} + {100 / rare**0.5} * b")
    return model.infer(query=["x"], tol=0.2, method="sampling"), math.sqrt(1e4 + others / 3)


@pytest.mark.parametrize("rare", [1e-7, 1e-12])
def test_a_rare_branch_that_carries_the_variance(rare):
    posterior, std = with_rare_branch(1, rare)
    assert_honest(posterior, abs(posterior["x"].std() / std - 1), 0.2)


@pytest.mark.filterwarnings("ignore::bspkl.AccuracyWarning")
def test_a_rare_branch_is_found_among_many_variables():
    posterior, std = with_rare_branch(30, 1e-12)
    assert abs(posterior["x"].std() / std - 1) <= min(posterior.error, 0.5)


@pytest.mark.parametrize("centre", [0.8, 1.5, 2.5])
def test_a_light_far_mode_that_carries_the_variance(centre):
    model = model_of(f"x = Normal({centre}, 1); y = Normal(x**2, 1e-7)")
    posterior = model.infer({"y": 16}, tol=0.01, method="sampling")
    light = special.expit(-8 * centre)
    std = 8 * math.sqrt(light * (1 - light))
    assert_honest(posterior, abs(posterior["x"].std() / std - 1), 0.01)


@pytest.mark.parametrize("method", ["auto", "sampling"])
def test_an_improper_posterior_is_refused(method):
    with pytest.raises(bspkl.EvidenceError, match="improper"):
        model_of("s = HalfCauchy(1); y = Normal(0, s)").infer({"y": [0, 0, 0]}, method=method)


def test_readings_that_force_many_switches():
    days = "".join(f"; w{i} = Bernoulli(p); r{i} = Gamma(2, 1) if w{i} else 0" for i in range(20))
    evidence = {f"r{i}": 1.5 if i < 8 else 0 for i in range(20)}
    posterior = model_of("p = Beta(1, 1)" + days).infer(evidence, ["p"], 1e-2, method="sampling")
    truth = special.betaln(9, 13) + 8 * stats.gamma.logpdf(1.5, 2)
    assert_honest(posterior, abs(posterior.log_evidence - truth), 1e-2)
    assert_honest(posterior, abs(posterior["p"].mean() - 9 / 22) / stats.beta.std(9, 13), 1e-2)


def test_children_follow_a_parent_that_evidence_has_solved_for():
    model = model_of(
        "a = Mixture([0.3, 0.7], [Normal(0, 3), Normal(40, 1)]); s = a * a; y = Normal(a, 2)"
    )
    p = model.probability("y > 41", {"s": 1}, tol=1e-2, method="sampling")
    assert_honest(p, abs(float(p) / stats.norm.sf([20, 21]).mean() - 1), 1e-2)


GROUP_READINGS = {
    "Binomial(2000, sigmoid({}))": lambda u: stats.binom(2000, special.expit(u)),
    "Poisson(exp({}))": lambda u: stats.poisson(np.exp(u)),
    "Normal({}**2, 0.3)": lambda u: stats.norm(u**2, 0.3),
}


def groups(reading, count, seed=0, **options):
    """The posterior of a hierarchical model, and its error against sums over a grid."""
    rng = np.random.default_rng(seed)
    y = GROUP_READINGS[reading](rng.normal(0.5, 0.8, count)).rvs(random_state=rng)
    variables = {"mu": "Normal(0, 1)"}
    for i in range(count):
        variables |= {f"u{i}": "Normal(mu, 0.8)", f"y{i}": reading.format(f"u{i}")}
    evidence = {f"y{i}": value for i, value in enumerate(y)}
    posterior = bspkl.Model(variables).infer(evidence, ["mu", "u0"], method="sampling", **options)

    step = 0.02
    x = np.arange(-7, 7, step)
    law = GROUP_READINGS[reading](x[:, None])
    likelihoods = law.pdf(y) if y.dtype == float else law.pmf(y)
    prior = step * stats.norm.pdf(x, x[:, None], 0.8)
    by_group = prior @ likelihoods
    logs = np.log(by_group).sum(axis=1) + stats.norm.logpdf(x) + math.log(step)
    errors = [abs(posterior.log_evidence - special.logsumexp(logs))]
    mu = special.softmax(logs)
    for name, masses in (("mu", mu), ("u0", mu / by_group[:, 0] @ prior * likelihoods[:, 0])):
        mean = masses @ x
        std = math.sqrt(masses @ (x - mean) ** 2)
        errors += [abs(posterior[name].mean() - mean) / std, abs(posterior[name].std() / std - 1)]
    return posterior, max(errors)


@pytest.mark.parametrize("reading", [*GROUP_READINGS][:2])
def test_the_effects_of_many_groups(reading):
    assert_honest(*groups(reading, 30, tol=0.05), 0.05)


@pytest.mark.filterwarnings("ignore::bspkl.AccuracyWarning")
def test_groups_with_two_modes_each_are_no_further_off_than_claimed():
    posterior, error = groups("Normal({}**2, 0.3)", 16, tol=0.3)
    assert error <= posterior.error


@pytest.mark.parametrize("spike", [0, 0.3])
def test_a_count_with_more_values_than_can_be_listed(spike):
    model = model_of(f"off = Bernoulli({spike}); k = 7 if off else Geometric(1e-7)")
    posterior = model.infer(query=["k"], method="sampling")
    k, law = posterior["k"], stats.geom(1e-7)
    points = law.ppf([0.01, 0.3, 0.5, 0.9, 0.999])
    gaps = [*(k.cdf(points) - spike - (1 - spike) * law.cdf(points)), k.pmf(7) - spike]
    assert_honest(posterior, np.abs(gaps).max(), 1e-3)
    assert k.median() == round(k.median())


@pytest.mark.filterwarnings("ignore::bspkl.AccuracyWarning")
def test_the_teeth_of_a_comb_count_in_the_error():
    model = model_of("n = NegativeBinomial(4, 0.2); x = n**6 + Pareto(0.3, 3)")
    posterior = model.infer(query="x", tol=1e-3, time_limit=1, method="sampling")
    counts = np.arange(2.0, 40)
    points = np.concatenate([counts**6, counts**6 + 100])
    truth = stats.nbinom.cdf(np.concatenate([counts - 1, counts]), 4, 0.2)
    assert np.abs(posterior["x"].cdf(points) - truth).max() <= posterior.error


@pytest.mark.filterwarnings("ignore::bspkl.AccuracyWarning")
def test_sampling_does_not_vouch_for_one_of_two_remote_modes():
    model = model_of("a = Uniform(-1, 2); b = Normal(2, 1); y = Normal(a * b, 1)")
    sampled = model.infer({"y": -300}, query=[], tol=0.01, method="sampling")
    a = np.linspace(-1, 2, 3_000_001)
    truth = special.logsumexp(stats.norm.logpdf(-300, 2 * a, np.hypot(a, 1)), b=1e-6 / 3)
    assert abs(sampled.log_evidence - truth) <= sampled.error


def test_a_light_cut_set_that_carries_a_variance():
    model = model_of("a = Exponential(1); b = Exponential(1); c = Weibull(2, 1)")
    model.add("top", "max(a, min(b, c))")
    t = 1e-5
    posterior = model.infer({"top": {"upper": t}}, query="b", tol=0.02, method="sampling")
    # Either b failed, or with probability t it did not and c did.
    std = math.sqrt(t**2 / 12 + 2 * t)
    assert_honest(posterior, abs(posterior["b"].std() / std - 1), 0.02, 1e-4)


def test_a_rare_flag_of_a_small_model_is_walked_to():
    model = model_of(f"a = {' + '.join(['Exponential(1)'] * 5)}; low = a < 0.007")
    post = model.infer(method="sampling", tol=0.01)
    assert_honest(post, abs(post["low"].std() / stats.gamma(5).cdf(0.007) ** 0.5 - 1), 0.01)


def test_a_flag_that_no_point_raises_has_no_known_spread():
    model = model_of(f"a = {' + '.join(['Exponential(1)'] * 14)}; low = a < 0.5")
    with pytest.warns(bspkl.AccuracyWarning):
        assert model.infer(method="sampling", tol=0.01).error == math.inf


@pytest.mark.parametrize(
    ("text", "evidence"),
    [
        ("a = x < -1; high = x > 1; either = a or high", {"either": False}),
        ("a = Bernoulli(sigmoid(x)); s = a + Bernoulli(0.1)", {"s": 0}),
        ("a = Bernoulli(sigmoid(x)); n = Poisson(3 * a)", {"n": 2}),
        ("a = Poisson(exp(x)); none = a < 1", {"none": True}),
        ("a = x > 0.5; least = min(x, Exponential(1))", {"least": {"lower": 1}}),
    ],
)
def test_a_value_that_the_evidence_settles_needs_none(text, evidence):
    post = model_of(f"x = Normal(0, 1); {text}").infer(evidence, method="sampling", tol=0.01)
    assert post.converged
    assert post["a"].std() == 0


@pytest.mark.parametrize("draw", ["Uniform(a - 3.4, a + 0.3)", "Normal(a, 0.3)"])
def test_a_branch_that_solves_for_a_variable_with_a_moving_prior_keeps_its_weight(draw):
    model = model_of(f"a = Exponential(1.7); b = {draw}; y = max(2 * b, Normal(2, 2.5))")
    exact = model.infer({"y": 7.76}, "a", tol=1e-6)
    post = model.infer({"y": 7.76}, "a", tol=0.01, method="sampling")
    errors = post.log_evidence - exact.log_evidence, post["a"].std() / exact["a"].std() - 1
    assert_honest(post, np.abs(errors).max(), 0.01, 1e-6)


@pytest.mark.parametrize("child", ["HalfNormal(b)", "Uniform(b - 0.1, b + 0.1)"])
def test_a_child_is_drawn_from_the_value_that_a_branch_has_solved_for(child):
    model = model_of(f"a = Normal(0.5, 0.45); b = Beta(0.27, 2.99); m = min(a, b); c = {child}")
    a, b = stats.norm(0.5, 0.45), stats.beta(0.27, 2.99)
    post = model.infer({"m": 0.06}, query="c", method="sampling", tol=1e-2)
    evidence = a.pdf(0.06) * b.sf(0.06) + b.pdf(0.06) * a.sf(0.06)
    assert_honest(post, abs(post.log_evidence - math.log(evidence)), 1e-2)


def test_a_rare_side_of_a_test_is_a_mode_of_its_own():
    model = model_of(
        "a = Normal(0.18, 1.92); b = Normal(0, 0.36); n = NegativeBinomial(1.57, 0.67);"
        "x = Normal(n if b <= 1.83 else a, 1.06)"
    )
    n, rare = np.arange(60), stats.norm(0, 0.36).sf(1.83)
    usual = stats.nbinom(1.57, 0.67).pmf(n) @ stats.norm(n, 1.06).cdf(-5.8)
    exact = (1 - rare) * usual + rare * stats.norm(0.18, math.hypot(1.92, 1.06)).cdf(-5.8)
    p = model.probability("x <= -5.8", method="sampling", tol=1e-2)
    assert_honest(p, abs(float(p) / exact - 1), 1e-2)


def test_a_variance_that_needs_two_rare_causes():
    model = model_of(
        "a = Normal(0, 1); b = Normal(0, 1); x = Normal(1e6 if min(a, b) > 4.5 else 0, 1)"
    )
    post = model.infer(query="x", method="sampling", tol=2e-2)
    std = math.sqrt(1 + 1e12 * stats.norm.sf(4.5) ** 2)
    assert_honest(post, abs(post["x"].std() / std - 1), 2e-2)


@pytest.mark.filterwarnings("ignore::bspkl.AccuracyWarning")
def test_evidence_on_two_counts_may_hold_again_far_away():
    model = model_of("a = Poisson(2); n = NegativeBinomial(1.13, 0.44); x = 0.9572 * n - 0.88 * a")
    seen = {"x": {"lower": -3.7545, "upper": -3.5177}}
    post = model.infer(seen, query="n", method="sampling", tol=1e-2, time_limit=1)
    a, n = np.meshgrid(np.arange(60), np.arange(60))
    inside = np.abs(0.9572 * n - 0.88 * a + 3.6361) < 0.1184
    _, std = moments(n, stats.poisson(2).pmf(a) * stats.nbinom(1.13, 0.44).pmf(n) * inside)
    assert abs(post["n"].std() / std - 1) <= post.error
