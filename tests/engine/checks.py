"""The promise that every test of the engine holds it to: no further off than it claims."""

import math

import numpy as np

import bspkl

LEVELS = np.array([1e-4, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1 - 1e-4])


def distance(marginal, law):
    """The error of a marginal, as `tol` defines it, against a frozen SciPy distribution."""
    points = law.ppf(LEVELS)
    errors = [*np.abs(marginal.cdf(points) - law.cdf(points))]
    if 0 < law.std() < math.inf:
        errors += [
            abs(marginal.mean() - law.mean()) / law.std(),
            abs(marginal.std() / law.std() - 1),
        ]
    return math.inf if np.isnan(errors).any() else max(errors)


def assert_honest(answer, error, tol, slack=1e-12):
    """`slack` is the accuracy of the reference."""
    assert answer.converged
    assert answer.error <= tol
    assert error <= answer.error + slack


def model_of(text):
    """From definitions written as `a = ...; b = ...`."""
    return bspkl.Model(dict(clause.strip().split(" = ") for clause in text.split(";")))


def moments(x, weights):
    mean = np.average(x, weights=weights)
    return mean, math.sqrt(np.average((x - mean) ** 2, weights=weights))


def check_moments(post, name, mean, std, tol=1e-3, slack=1e-9):
    x = post[name]
    assert post.method == "trees"
    assert_honest(post, max(abs(x.mean() - mean) / std, abs(x.std() / std - 1)), tol, slack)
