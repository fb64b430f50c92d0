"""Discrete networks whose tables do not fit: segments, conditioning, pruning and sampling."""

import itertools
import math
import random
import re

import numpy as np
import pytest
from pytest import approx
from scipy import special

import bspkl
from discrete.networks import Network, error_of, grid


def distance(post, exact):
    errors = [abs(post.log_evidence - exact.log_evidence)]
    for name, x in exact.items():
        y = post[name]
        errors += [abs(y.mean() - x.mean()) / x.std(), abs(y.std() / x.std() - 1)]
    return max(errors)


def committee(size):
    """Every pair of members is seen to agree, which makes one clique of them all."""
    variables = {f"x{i}": "Bernoulli(0.4)" for i in range(size)}
    pairs = list(itertools.combinations(range(size), 2))
    for i, j in pairs:
        variables[f"y{i}_{j}"] = f"Bernoulli(0.9 if x{i} == x{j} else 0.87)"
    k = np.arange(size + 1)
    logs = np.log(special.comb(size, k)) + k * math.log(0.4) + (size - k) * math.log(0.6)
    logs += k * (size - k) * math.log(0.87 / 0.9) + len(pairs) * math.log(0.9)
    model = bspkl.Model(variables, evidence={f"y{i}_{j}": 1 for i, j in pairs})
    return model, special.logsumexp(logs), special.softmax(logs) @ k / size


def cut_sets(parts, count, p):
    rng = random.Random(0)
    sets = rng.sample(list(itertools.combinations(range(parts), 3)), count)
    variables = {f"x{i}": f"Bernoulli({p})" for i in range(parts)}
    variables["top"] = " or ".join(" and ".join(f"x{i} == 1" for i in cut) for cut in sets)
    return bspkl.Model(variables), [frozenset(cut) for cut in sets]


def test_conditioning_is_exact():
    model, log_evidence, share = committee(25)
    assert re.search(r"clique: 33554432 discrete states.*\nconditioning on", model.explain())
    post = model.infer(tol=1e-9, threads=2)
    assert post.method == "closed form"
    assert post.log_evidence == approx(log_evidence, abs=1e-10)
    assert [x.mean() for x in post.values()] == approx([share] * 25, abs=1e-10)


def test_marginals_from_recomputed_segments_are_ratios_of_evidence():
    variables, evidence = grid(17, 17, seed=2)
    model = bspkl.Model(variables, evidence=evidence)
    post = model.infer(tol=1e-9)
    for name in ("g0_0", "g8_3", "g16_16"):
        ratio = model.infer(evidence | {name: 1}, []).log_evidence - post.log_evidence
        assert post[name].pmf(1) == approx(math.exp(ratio), abs=1e-10)


def test_unobserved_children_do_not_tie_their_parents_together():
    model, *_ = committee(50)
    assert "junction trees" in model.explain({"y0_1": 1})
    post = model.infer({"y0_1": 1}, tol=1e-9)
    assert post["x0"].mean() == approx(0.4 * (0.4 * 0.9 + 0.6 * 0.87) / 0.8856)
    assert post["y48_49"].mean() == approx(0.8856)


def test_a_clique_beyond_any_time_limit_is_sampled():
    model, log_evidence, share = committee(50)
    assert model.explain().startswith("method: sampling\n")
    post = model.infer(query="x7", tol=0.03)
    assert post.method == "sampling"
    assert post.log_evidence == approx(log_evidence, abs=post.error)
    assert post["x7"].mean() == approx(share, abs=post.error * post["x7"].std())


def test_a_short_time_limit_gets_a_sample_in_place_of_nothing():
    model, log_evidence, _ = committee(34)
    assert "conditioning on" in model.explain()
    post = model.infer(query=[], tol=0.05, time_limit=10)
    assert post.method == "sampling"
    assert post.log_evidence == approx(log_evidence, abs=post.error)


def test_a_sampled_lattice_is_as_close_as_it_claims():
    variables, evidence = grid(13, 13, seed=0)
    model = bspkl.Model(variables, evidence=evidence)
    post = model.infer(tol=0.1, method="sampling", threads=1)
    assert post.method == "sampling"
    assert 1e-4 < distance(post, model.infer()) <= post.error
    assert distance(model.infer(tol=0.1, method="sampling", threads=3), post) == 0


@pytest.mark.filterwarnings("ignore::bspkl.AccuracyWarning")
def test_sampling_random_networks_matches_enumeration():
    for seed in range(2000, 2025):
        network = Network(seed)
        evidence, worlds = network.evidence()
        model = bspkl.Model(network.variables)
        if worlds and "discrete tables" in model.explain(evidence):
            post = model.infer(evidence, tol=0.1, method="sampling")
            assert error_of(post, worlds) <= post.error, seed
            # Only a variable that never moved may leave the error unknown.
            assert post.converged or any(x.std() == 0 for x in post.values()), seed


@pytest.mark.parametrize("p", [1e-6, 1e-2])
def test_a_wide_fault_tree_lies_between_bonferroni_bounds(p):
    model, sets = cut_sets(60, 150, p)
    first, second, third = (
        sum(p ** len(frozenset.union(*group)) for group in itertools.combinations(sets, k))
        for k in (1, 2, 3)
    )
    top = model.probability("top", tol=3e-3)
    assert top.method == "sampling"
    assert (first - second) * (1 - top.error) <= float(top)
    assert float(top) <= (first - second + third) * (1 + top.error)


def test_the_parts_behind_a_failure():
    model, sets = cut_sets(60, 150, 1e-6)
    post = model.infer({"top": True}, ["x0", "x1"], tol=1e-2)
    for i in (0, 1):
        share = sum(i in cut for cut in sets) / 150
        assert post[f"x{i}"].mean() == approx(share, abs=1e-5 + post.error * post[f"x{i}"].std())


def test_a_progress_callback_can_stop_the_tables():
    def stop(*_):
        raise KeyboardInterrupt

    for model, *_ in (committee(30), committee(50)):
        with pytest.raises(KeyboardInterrupt):
            model.infer(tol=1e-6, time_limit=1e4, progress=stop)
