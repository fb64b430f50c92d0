"""Peaks that lie between nodes, and light modes far from the bulk, against dense grids."""

import math

import numpy as np
import pytest
from scipy import special, stats

from .checks import assert_honest, check_moments, model_of, moments

norm = stats.norm


@pytest.mark.parametrize("tol", [1e-5, 3e-6, 1e-7])
def test_a_kernel_that_narrows_on_the_slope_of_the_prior(tol):
    model = model_of(
        "a = Normal(-0.25, 2); b = Normal(cos(0.29 * a) + a, 0.3 + sigmoid(a)); "
        "c = Normal(b, 0.76); d = Logistic(b + 2.44 * exp(-0.46 * (2 * c - 0.58)**2), 0.75)"
    )
    a, b = np.linspace(-20, 20, 801)[:, None], np.linspace(-22, 22, 881)
    prior = (norm.pdf(a, -0.25, 2) * norm.pdf(b, np.cos(0.29 * a) + a, 0.3 + special.expit(a))).sum(
        0
    )

    def mass(lower, upper):
        t, w = np.polynomial.legendre.leggauss(900)
        c = (lower + (upper - lower) * (t + 1) / 2)[:, None]
        seen = special.expit((-0.38 - b - 2.44 * np.exp(-0.46 * (2 * c - 0.58) ** 2)) / 0.75)
        return (upper - lower) * w @ (norm.pdf(c, b, 0.76) * seen) @ prior

    p = model.probability("c >= 4.75", evidence={"d": {"upper": -0.38}}, tol=tol)
    assert_honest(p, abs(float(p) * mass(-22, 22) / mass(4.75, 22) - 1), tol, 1e-9)


def test_vast_limits_leave_the_usual_values_their_nodes():
    def probability(prior):
        model = model_of(
            f"a = {prior}; b = Normal(PERT(-1, 0.3, 2), 0.98); c = Normal(a, 2.19); "
            "d = Gamma(40, 0.41 + (sin(0.58 * (cos(0.24 * a) + c)) + cos(0.92 * b) + c)**2); "
            "e = Normal(a / (4.08 + c**2), 4.01)"
        )
        return model.probability("b >= 2.67", evidence={"d": 0.361, "e": -6.1})

    plain = probability("Weibull(2.33, 0.23)")
    limited = probability("Truncated(Weibull(2.33, 0.23), -1e30, 1e30)")
    assert_honest(limited, abs(limited.log - plain.log), 1e-3, plain.error)


def test_a_light_mode_in_the_first_gap_of_a_tail():
    model = model_of(
        "s = Beta(0.85, 0.66); x = Normal(-1.87, s); "
        "y = Normal(log1p(x**2) * (0.95 * x**2 + s), 0.77)"
    )
    t, w = special.roots_jacobi(200, -0.34, -0.15)
    s, x = (t[:, None] + 1) / 2, np.linspace(-5, 5, 4001)
    joint = norm.pdf(x, -1.87, s) * norm.pdf(21.06, np.log1p(x**2) * (0.95 * x**2 + s), 0.77)
    check_moments(model.infer(evidence={"y": 21.06}), "x", *moments(x, w @ joint))


def test_a_light_mode_on_a_ridge_across_two_axes():
    model = model_of(
        "a = Normal(0.81, 1.87); b = Normal(0.41 * a**2 + a, 0.72); "
        "c = LogNormal(tanh(sin(0.26 * a) + a), 0.95); d = Logistic(-2.94, 0.3 + sigmoid(b)); "
        "y = Normal(0.3 * atan(0.374 * c) + b, 0.3 + sigmoid(c))"
    )
    a, z = np.linspace(-16, 16, 3201), np.linspace(-8, 8, 321)[:, None]
    c = np.exp(np.tanh(np.sin(0.26 * a) + a) + 0.95 * z)
    centre, noise = 0.3 * np.arctan(0.374 * c) + 0.41 * a**2 + a, 0.3 + special.expit(c)
    joint = norm.pdf(z) * norm.pdf(a, 0.81, 1.87) * norm.pdf(54.8, centre, np.hypot(0.72, noise))
    check_moments(model.infer(evidence={"y": 54.8}), "a", *moments(a, joint.sum(0)))


@pytest.mark.parametrize(
    ("count", "law", "power"),
    [
        ("Geometric(0.12)", stats.geom(0.12), 3),
        ("NegativeBinomial(0.91, 0.11)", stats.nbinom(0.91, 0.11), 2),
    ],
)
def test_far_teeth_of_a_comb_carry_their_share_of_the_variance(count, law, power):
    post = model_of(f"n = {count}; x = Normal(n**{power}, 0.63)").infer(query="x")
    n = np.arange(1000.0)
    mean, std = moments(n**power, law.pmf(n))
    check_moments(post, "x", mean, math.hypot(std, 0.63))


def test_half_of_a_needle_on_a_steep_prior():
    model = model_of(
        "a = Gamma(40, 2.51); b = Normal(a, 4.1e-05); c = Bernoulli(0.5 if a < b else 0)"
    )
    b, z = 25.410048983306073, np.linspace(-10, 0, 100001)
    exact = np.trapezoid(0.5 * norm.pdf(z) * stats.gamma.pdf(b + 4.1e-5 * z, 40, scale=1 / 2.51), z)
    post = model.infer(query=[], evidence={"b": b, "c": 1})
    assert_honest(post, abs(post.log_evidence - math.log(exact)), 1e-3, 1e-9)


@pytest.mark.parametrize("least", [3100, 3249, 3400])
def test_a_rare_count_behind_fine_noise(least):
    model = model_of("n = Poisson(3000); x = Normal(n, 0.0042); y = Cauchy(x, 0.77)")
    n = np.arange(2000, 5000)
    weights = stats.poisson.pmf(n, 3000) * special.voigt_profile(3011.9 - n, 0.0042, 0.77)
    p = model.probability(f"n >= {least}", evidence={"y": 3011.9})
    assert_honest(p, abs(float(p) * weights.sum() / weights[n >= least].sum() - 1), 1e-3, 1e-9)


@pytest.mark.filterwarnings("ignore::bspkl.AccuracyWarning")
def test_a_small_loss_of_mass_may_be_a_far_component():
    model = model_of(
        "a = Truncated(Normal(-0.727, 2.42), -1, 2); "
        "b = Mixture([0.999, 0.001], [Normal(atan(a), 2.7), Normal(40, 0.47)]); "
        "c = max((b if a > 1.58 else a) / 1.41, 1.82); d = c + HalfNormal(0.89)"
    )
    std = math.hypot(model.infer(query="c", tol=1e-6)["c"].std(), stats.halfnorm.std(scale=0.89))
    post = model.infer(tol=1e-2, gaussian_blocks=False, time_limit=3)
    assert abs(post["d"].std() / std - 1) <= post.error


@pytest.mark.parametrize("tol", [1e-2, 1e-3])
@pytest.mark.parametrize("noise", ["Laplace(b, 1e-6)", "b + Normal(0, 1e-7) * Gamma(3, 3)"])
@pytest.mark.parametrize(
    "shape", ["(1 if 0.4 < c < 0.9 else 0)", "exp(-(((c - 0.65) / 0.2) ** 2))"]
)
@pytest.mark.parametrize("depth", [-0.5, 0.4])
def test_a_notch_or_a_bump_on_a_plateau_behind_slight_noise(depth, shape, noise, tol):
    model = model_of(
        f"a = Poisson(0.9); b = Logistic(a, 3); c = {noise}; d = Bernoulli(0.5 + {depth} * {shape})"
    )
    c = np.linspace(-1, 2.4, 34001)[:-1] + 5e-5
    density = sum(stats.poisson(0.9).pmf(a) * stats.logistic(a, 3).pdf(c) for a in range(20))
    weight = np.exp(-(((c - 0.65) / 0.2) ** 2)) if "exp" in shape else (c > 0.4) & (c < 0.9)
    p = model.probability("d == 1", tol=tol)
    assert_honest(p, abs(float(p) / (0.5 + depth * 1e-4 * (weight * density).sum()) - 1), tol, 1e-8)


def test_a_second_mode_behind_a_valley_in_a_message():
    model = model_of(
        "a = Normal(1.7, 3.09); b = Gumbel(a * a, 0.36);"
        "n = Binomial(20, sigmoid(log1p((b - 4.29 * a) ** 2)));"
        "y = Normal((a - 0.43 * a**2) / (3.74 + (a - 2.49 * sigmoid(10 * b)) ** 2), 0.0089)"
    )
    a, noise = np.linspace(-3, 5, 1601)[:, None], np.linspace(-1.5, 9, 526)
    b = a * a + noise
    centre = (a - 0.43 * a**2) / (3.74 + (a - 2.49 * special.expit(10 * b)) ** 2)
    density = stats.norm(1.7, 3.09).pdf(a) * stats.gumbel_r(0, 0.36).pdf(noise)
    density *= stats.binom.pmf(15, 20, special.expit(np.log1p((b - 4.29 * a) ** 2)))
    exact = math.log(1e-4 * (density * stats.norm.pdf(-0.13, centre, 0.0089)).sum())
    post = model.infer({"n": 15, "y": -0.13}, query=[])
    assert_honest(post, abs(post.log_evidence - exact), 1e-3, 1e-6)


@pytest.mark.parametrize(
    "spike",
    [
        "Normal(40, 1e-4)",
        "Logistic(40, 0.03)",
        "Normal(40, 0.001 * s)",
        "Gumbel(40 + 0.01 * s, 0.001)",
        "Laplace(40 + 0.5 * a, 1e-5)",
    ],
)
@pytest.mark.parametrize("slab", ["Normal(b, 0.7)", "StudentT(5, b, 0.5)", "Laplace(a * s, s)"])
def test_the_evidence_of_a_spike_and_a_slab_is_that_of_its_parts(spike, slab):
    def ask(law):
        model = model_of(
            f"s = Uniform(0.1, 1); a = Normal(1, 1); b = Normal(a, s); c = {law}; y = Normal(c, s)"
        )
        return model.infer({"y": [39.84, 40.42, 39.82]}, query=[])

    # At 40 sigmas, the slab has less than 1e-5 of the spike's evidence.
    whole, part = ask(f"Mixture([0.9, 0.1], [{slab}, {spike}])"), ask(spike)
    gap = abs(whole.log_evidence - part.log_evidence - math.log(0.1))
    assert_honest(whole, gap, 1e-3, part.error + 1e-5)
