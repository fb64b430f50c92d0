"""Smooth models, which the trapezoid rule answers on one mesh for each variable."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

from .checks import assert_honest, check_moments, distance, model_of, moments


def on_meshes(model, evidence, query):
    return "one mesh" in model.explain(evidence, query)


def summary(x, masses):
    mean = masses @ x
    return mean, np.sqrt(masses @ (x - mean) ** 2)


def gap(marginal, x, masses):
    mean, std = summary(x, masses / masses.sum())
    return max(abs(marginal.mean() - mean) / std, abs(marginal.std() / std - 1))


def growth(steps):
    parts = ["x0 = Normal(0, 2)"]
    for t in range(1, steps + 1):
        parts.append(f"x{t} = Normal(x{t - 1} / 2 + 9 * x{t - 1} / (1 + x{t - 1}**2) + 1, 1.5)")
        parts.append(f"y{t} = Normal(x{t}**2 / 8, 1)")
    return model_of("; ".join(parts))


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-8])
def test_a_chain_with_two_modes_agrees_with_a_dense_filter(tol):
    readings = [3.1, 0.2, 5.5, 1.0]
    x, step = np.linspace(-25, 25, 1501, retstep=True)
    kernel = step * stats.norm.pdf(x[:, None], x / 2 + 9 * x / (1 + x**2) + 1, 1.5)
    masses = step * stats.norm.pdf(x, 0, 2)
    for y in readings:
        masses = kernel @ masses * stats.norm.pdf(y, x**2 / 8)
    model, evidence = growth(4), {f"y{t + 1}": y for t, y in enumerate(readings)}
    assert on_meshes(model, evidence, "x4")
    post = model.infer(evidence, "x4", tol=tol)
    error = max(gap(post["x4"], x, masses), abs(post.log_evidence - np.log(masses.sum())))
    assert_honest(post, error, tol, 1e-11)


@pytest.mark.parametrize("tol", [1e-3, 1e-7])
def test_three_variables_in_one_clique_agree_with_gauss_hermite(tol):
    model = model_of(
        "a = Normal(0, 1); b = Normal(0, 1); c = Normal(0, 1);"
        "y = Normal(sin(a) + tanh(b) * sigmoid(c), 0.9)"
    )
    assert "widest clique: 3 continuous variables, from a, b, c" in model.explain({"y": 1.2})
    z, w = special.roots_hermitenorm(160)
    mean = np.sin(z)[:, None, None] + np.tanh(z)[:, None] * special.expit(z)
    joint = np.einsum("i,j,k,ijk->ijk", w, w, w, stats.norm.pdf(1.2, mean, 0.9)) / w.sum() ** 3
    post = model.infer({"y": 1.2}, tol=tol)
    errors = [gap(post[name], z, np.einsum(f"abc->{name}", joint)) for name in "abc"]
    assert_honest(post, max(*errors, abs(post.log_evidence - np.log(joint.sum()))), tol, 1e-10)


@pytest.mark.parametrize("tol", [1e-3, 1e-6])
def test_marginals_between_the_nodes_match_a_closed_form(tol):
    # A beta share of a gamma is a gamma. Both have power laws at their edges.
    model = model_of(
        "u = Beta(1.5, 2.5); g = Gamma(4, 2); n = Poisson(u * g); m = Poisson(g - u * g)"
    )
    post = model.infer({"n": 3, "m": 1}, ["u", "g"], tol=tol)
    errors = [
        distance(post["u"], stats.beta(4.5, 3.5)),
        distance(post["g"], stats.gamma(8, scale=1 / 3)),
    ]
    assert_honest(post, max(errors), tol)
    assert pickle.loads(pickle.dumps(post))["u"].cdf(0.4) == post["u"].cdf(0.4)


def test_an_event_on_one_variable_moves_its_edge():
    model = model_of("a = Normal(0, 1); b = Normal(sin(a), 0.5); y = Normal(b**3, 2)")
    a, wa = special.roots_hermitenorm(150)

    def mass(lo):
        t, w = special.roots_legendre(300)
        b = lo + (t + 1) * (5 - lo) / 2
        inner = stats.norm.pdf(b[:, None], np.sin(a), 0.5) @ wa
        return (5 - lo) * w @ (inner * stats.norm.pdf(1, b**3, 2))

    p = model.probability("b > 2.2", {"y": 1}, tol=1e-6)
    assert_honest(p, abs(float(p) * mass(-5) / mass(2.2) - 1), 1e-6, 1e-9)


def test_a_narrow_mode_far_from_the_broad_one_is_found():
    model = model_of(
        "a = Normal(0, 3); b = Normal(tanh(a), 1);"
        "y = Normal(a * (a - 4) * exp(a), 0.5); z = Normal(b**2, 1)"
    )
    a = np.linspace(-30, 5, 140_001)
    b, step = np.linspace(-8, 8, 161, retstep=True)
    centres = np.linspace(-1, 1, 4001)
    rest = step * stats.norm.pdf(b, centres[:, None]) @ stats.norm.pdf(1, b**2)
    masses = stats.norm.pdf(a, 0, 3) * stats.norm.pdf(0, a * (a - 4) * np.exp(a), 0.5)
    post = model.infer({"y": 0, "z": 1}, ["a", "b"], tol=1e-4)
    assert_honest(
        post, gap(post["a"], a, masses * np.interp(np.tanh(a), centres, rest)), 1e-4, 1e-7
    )


def test_evidence_far_in_the_tail_deepens_the_box():
    model = model_of("a = Normal(0, 1); b = Normal(a + sin(a), 1); y = Normal(b + tanh(b), 1)")
    x, step = np.linspace(0, 30, 901, retstep=True)
    logs = stats.norm.logpdf(x) + stats.norm.logpdf(x[:, None], x + np.sin(x))
    logs += stats.norm.logpdf(30, x + np.tanh(x))[:, None]
    post = model.infer({"y": 30}, ["a", "b"], tol=1e-6)
    evidence = special.logsumexp(logs) + 2 * np.log(step)
    error = gap(post["a"], x, np.exp(logs - logs.max()).sum(axis=0))
    assert_honest(post, max(error, abs(post.log_evidence - evidence)), 1e-6, 1e-10)


@pytest.mark.parametrize("seen", [-1400, -1459.85, -1500])
def test_a_peak_in_the_last_gap_of_a_mesh(seen):
    model = model_of(
        "a = Normal(-1.43, 2.65); b = Weibull(2.57, 0.93);"
        "y = Normal(a + 0.39 * b**2 - 0.87 * (a - 0.34 * a**2) ** 2, 0.41)"
    )
    a = np.concatenate([np.linspace(-10, -9, 5001), np.linspace(12, 13, 5001)])
    b = np.linspace(0, 3.5, 71)[:, None]
    centre = a + 0.39 * b**2 - 0.87 * (a - 0.34 * a**2) ** 2
    prior = stats.norm(-1.43, 2.65).pdf(a) * stats.weibull_min(2.57, scale=0.93).pdf(b)
    mean, std = moments(a, (prior * stats.norm.pdf(seen, centre, 0.41)).sum(axis=0))
    check_moments(model.infer({"y": seen}, query=["a", "b"]), "a", mean, std, slack=1e-5)
