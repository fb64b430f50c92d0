"""Exact values at kinks, on plateaus, of mixed laws and of angles."""

import math

import pytest
from scipy import stats

import bspkl
from engine.checks import assert_honest, distance, model_of

NORMAL = stats.norm.logpdf
A = "a = Normal(0, 1)"
EITHER = "w = Bernoulli(0.5); y = Normal(0, 1) if w else Poisson(2); z = Normal(0, 1) if w else 1"
RADAR = "a = Normal(1, 1); b = Normal(0, 1); r = hypot(a, b); t = atan2(b, a)"


def radar(r, t):
    return NORMAL(r * math.cos(t) - 1) + NORMAL(r * math.sin(t)) + math.log(r)


@pytest.mark.parametrize(
    ("text", "evidence", "truth"),
    [
        (f"{A}; y = abs(a)", {"y": 0}, NORMAL(0) + math.log(2)),
        (f"{A}; y = 4 * abs(a - 1) + 3", {"y": 3}, NORMAL(1) - math.log(2)),
        (f"{A}; y = max(a, 2 * a)", {"y": 1}, NORMAL(0.5) - math.log(2)),
        (f"{A}; y = max(a, 0); z = max(a - 1, 0)", {"y": 0.5, "z": 0}, NORMAL(0.5)),
        (f"{A}; z = Gamma(2, 1) if a < 0 else 0", {"a": 0.5, "z": 0}, NORMAL(0.5)),
        (EITHER, {"y": [1, 0.5]}, NORMAL([1, 0.5]).sum() - math.log(2)),
        (EITHER, {"y": 0.5, "z": 1}, NORMAL([1, 0.5]).sum() - math.log(2)),
        (EITHER, {"y": [1, 2]}, stats.poisson.logpmf([1, 2], 2).sum() - math.log(2)),
        *[(RADAR, {"r": 2, "t": t}, radar(2, t)) for t in (2.5, -0.3, 0, math.pi / 2)],
    ],
)
def test_log_evidence(text, evidence, truth):
    posterior = model_of(text).infer(evidence, query=[], tol=1e-6)
    assert_honest(posterior, abs(posterior.log_evidence - truth), 1e-6)


@pytest.mark.parametrize(
    ("text", "evidence"),
    [
        (f"{A}; z = max(a - 1, 0)", {"a": 3, "z": 2}),
        (f"{A}; z = 2 * a if a > 0 else 0", {"a": 3, "z": 6}),
        (f"{A}; y = max(a, 0); z = max(a - 1, 0)", {"y": 3, "z": 2}),
    ],
)
def test_a_value_off_the_plateau_is_implied(text, evidence):
    with pytest.raises(bspkl.EvidenceError, match="implied"):
        model_of(text).infer(evidence)


def test_a_multiple_of_an_observed_formula_is_constant():
    model = model_of("a = Uniform(1, 6); b = LogNormal(0, 1); r = b / (a + 0.5); y = 1.45 * r + 1")
    posterior = model.infer({"y": 3.9}, query=["r"])
    assert posterior.converged
    assert (posterior["r"].mean(), posterior["r"].std()) == pytest.approx((2, 0))


def test_the_angle_of_two_normals_is_uniform():
    posterior = model_of("t = atan2(Normal(0, 1), Normal(0, 1))").infer(tol=1e-6)
    assert_honest(posterior, distance(posterior["t"], stats.uniform(-math.pi, 2 * math.pi)), 1e-6)


def test_an_angle_has_atoms_where_a_side_is_zero():
    posterior = model_of("t = atan2(Bernoulli(0.5), Normal(0, 1))").infer()
    assert posterior["t"].atoms == pytest.approx({0: 0.25, math.pi: 0.25}, abs=posterior.error)
    assert_honest(
        posterior, abs(posterior["t"].cdf(math.pi / 4) - 0.25 - stats.norm.sf(1) / 2), 1e-3
    )


@pytest.mark.parametrize(
    ("text", "value", "roots", "slope"),
    [
        ("y = a**2 / (a**2 + 3)", 0.25, [-1, 1], 0.375),
        ("y = sin(min(max(a, -1), 4))", 0.5, [math.pi / 6, 5 * math.pi / 6], math.sqrt(0.75)),
    ],
)
def test_a_variable_is_pinned_to_the_roots_of_its_formula(text, value, roots, slope):
    posterior = model_of(f"{A}; {text}").infer({"y": value}, query=["a"])
    densities = stats.norm.pdf(roots)
    assert_honest(posterior, abs(posterior.log_evidence - math.log(densities.sum() / slope)), 1e-3)
    assert_honest(posterior, abs(posterior["a"].mean() - densities @ roots / densities.sum()), 1e-3)


def test_a_jump_across_the_reading_is_no_root():
    posterior = model_of(f"{A}; y = atan2(a, a * a - 1)").infer({"y": math.pi / 4})
    a = (1 + math.sqrt(5)) / 2
    slope = (a * a + 1) / (2 * a * a)
    assert_honest(posterior, abs(posterior.log_evidence - NORMAL(a) + math.log(slope)), 1e-3)


@pytest.mark.parametrize("choice", ["x if x > 0", "Normal(0, 1) if Bernoulli(0.5)"])
@pytest.mark.parametrize(
    "other", ["2.5 * (z > 0)", "0.5 * n", "sqrt(n)", "atan2(0, z)", "0.5 * n + 0.25 * Poisson(1)"]
)
def test_a_value_between_the_atoms_of_another_branch_has_a_density(choice, other):
    model = model_of(
        f"z = Normal(0, 1); n = Poisson(3); x = Normal(0, 1); y = {choice} else {other}"
    )
    post = model.infer(query=[], evidence={"y": 0.7})
    exact = stats.norm.pdf(0.7) * (0.5 if "Bernoulli" in choice else 1)
    assert_honest(post, abs(post.log_evidence - math.log(exact)), 1e-3)


@pytest.mark.parametrize("prior", ["HalfCauchy(1)", "Gamma(4, 2)"])
@pytest.mark.parametrize(
    ("formula", "seen", "root"),
    [
        ("a - a * a / (1 + a)", 0.6, 1.5),
        ("(a + 1) ** 3 - a**3", 19, 2),
        ("sqrt(a * a + a) - a", 0.45, 2.025),
        ("a * (sqrt(a * a + 1) - a)", 0.47, 0.47 / math.sqrt(0.06)),
    ],
)
def test_the_rounding_of_vast_terms_is_no_root(prior, formula, seen, root):
    a = bspkl.Model({"a": prior, "r": formula}).infer({"r": seen}, query="a")["a"]
    assert (a.mean(), a.std()) == pytest.approx((root, 0), abs=1e-12)
