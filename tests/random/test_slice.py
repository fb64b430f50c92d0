"""A quick slice of the random models, and checks that the tester itself can be believed."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from .generator import random_case
from .oracle import Question, answer
from .trials import examine, faults
from .worlds import Network

GAMMA, NORMAL = stats.gamma(5.2, scale=0.5), stats.norm(0, 3)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_model_is_within_its_claim(seed):
    runs, _, _, found = examine(random_case(seed), seed, answer, time_limit=60, side_limit=0.3)
    assert found == []
    assert all(run.converged for run in runs if run.label == "default")


@pytest.mark.parametrize(
    ("variables", "law", "how"),
    [
        ({"y": "Gamma(0.3, 2) + Gamma(2, 2)"}, stats.gamma(2.3, scale=0.5), "quadrature"),
        ({"y": "hypot(Normal(0, 1), Normal(0, 1))"}, stats.rayleigh(), "quadrature"),
        ({"n": "Poisson(6)", "y": "Binomial(n, 0.25)"}, stats.poisson(1.5), "quadrature"),
        ({"y": "Gamma(0.2, 2) + Gamma(4, 2) + 2.0 * Exponential(4)"}, GAMMA, "quadrature"),
        ({"a": "Normal(0, 2)", "b": "Normal(a, 1)", "y": "Normal(b, 2)"}, NORMAL, "quadrature"),
        ({"y": "Normal(Normal(0, 2), 2) + Normal(0, 0.6) + Normal(0, 0.8)"}, NORMAL, "sampling"),
    ],
)
def test_the_oracle_agrees_with_closed_forms(variables, law, how):
    method, figures = answer(Question(Network(variables), "y", [1.1], 4.5, True, law is NORMAL))
    assert method == how
    for name, truth in [
        (("mean", "y"), law.mean()),
        (("std", "y"), law.std()),
        (("cdf", "y", 0), law.cdf(1.1)),
        ("log probability", law.logsf(4.5)),
    ]:
        value, error = figures[name]
        assert (
            abs(value - truth)
            <= error
            < (5e-2 if how == "sampling" else 2e-4 if law is NORMAL else 1e-4)
        )


def test_an_answer_just_outside_its_claim_is_caught():
    runs, _, reference, _ = examine(random_case(0), 0, answer, time_limit=60, side_limit=60)
    truth, error = reference["log evidence"]
    beyond = np.nextafter(truth + 2 * (error + runs[0].error + runs[0].blur), math.inf)
    spoiled = replace(runs[0], figures={"log evidence": beyond})
    assert [run for run, _ in faults([spoiled], reference)] == [spoiled]


@pytest.mark.parametrize(("power", "finite"), [(1.94, False), (2, False), (3, True)])
def test_the_oracle_vouches_for_no_variance_that_diverges(power, finite):
    network = Network({"y": f"LogNormal(4, 1) + 0.01 * Pareto(1, {power})"})
    _, figures = answer(Question(network, "y", [50.0], 500.0, True), effort=2)
    assert (("std", "y") in figures) == finite
