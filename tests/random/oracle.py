"""Reference answers, each with an error of its own.

Discrete choices are listed and up to two real ones are integrated, or three if the model is smooth.
A wider model is sampled.
"""

import functools
import math
import re
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import qmc

from .families import log_logistic
from .lattice import Lattice
from .quadrature import Integrand, integrate
from .worlds import Network, Worlds, at_most, merged, parsed, simulate

MOST_ROWS = (200_000, 3000, 24)  # Of discrete choices, by the number of real ones.
REPLICATES = 8


@dataclass
class Question:
    """The moments of `target`, its cdf at `points`, and its probability beyond `limit`."""

    network: Network
    target: str
    points: list
    limit: float
    upper: bool  # Whether the event is `target >= limit`, or else `target <= limit`.
    smooth: bool = False  # Whether each variable is one draw, with smooth parameters.
    cap: float = math.inf  # The moments take no value to be further than this from the middle.

    @property
    def event(self):
        return f"{self.target} {'>=' if self.upper else '<='} {self.limit!r}"

    def components(self, worlds, log_measure=0.0):
        """What is integrated: the prior, the evidence, two moments, the event, and the cdf."""
        x = worlds.values[self.target]
        weight = np.exp(worlds.log_weight + log_measure)
        d = np.where(weight > 0, x - self.points[len(self.points) // 2], 0).clip(
            -self.cap, self.cap
        )
        inside = at_most(self.limit, x) if self.upper else at_most(x, self.limit)
        prior = np.exp(worlds.log_prior + log_measure)
        below = [weight * at_most(x, point) for point in self.points]
        return [prior, weight, weight * d, weight * d * d, weight * inside, *below]

    def switches(self, worlds):
        return worlds.switches + [
            worlds.values[self.target] - x for x in (self.limit, *self.points)
        ]

    def figures(self, totals, errors):
        """Values and absolute errors, by name. Those that are not known are left out."""
        lost = abs(totals[0] - 1)
        errors = errors + (lost + 1e-12) * np.abs(totals)
        # More than a rule's error was lost where draws underflow, which may be all in the event.
        errors[4:] += lost * totals[1] * (lost > 1e-5)
        _, _, first, second, event, *cdfs = means = totals / totals[1]
        off = errors / totals[1] + np.abs(means) * errors[1] / totals[1]
        std = np.sqrt(second - first**2)
        found = {
            "log evidence": (np.log(totals[1]), off[1]),
            "log probability": (np.log(event), off[4] / event),
            **{("cdf", self.target, i): pair for i, pair in enumerate(zip(cdfs, off[5:]))},  # noqa: B905
        }
        found = {name: pair for name, pair in found.items() if pair[1] < 0.1}
        # The mean's error is a multiple of the std, since its integrand may cancel.
        mean_off = off[2] + (lost + 1e-12) * np.sqrt(second)
        std_off = (0.5 * off[3] + abs(first) * mean_off) / std
        if std_off < 0.05 * std:
            found["mean", self.target] = first + self.points[len(self.points) // 2], mean_off
            found["std", self.target] = std, std_off
        return (
            {name: (float(x), float(e)) for name, (x, e) in found.items()} if off[1] < 0.1 else {}
        )


def stacked(arrays, shape):
    out = np.empty((len(arrays), *shape))
    for row, array in zip(out, arrays, strict=True):
        row[...] = array
    return out


def log_measure(t):
    return log_logistic(np.sinh(t)) + np.log(np.cosh(t))


class Nested:
    """Sums over the rows of `counts`, of integrals over up to two real choices."""

    def __init__(self, question, counts, effort, swap):
        self.order = -1 if swap else 1
        self.question, self.counts, self.effort = question, counts, effort

    def worlds(self, rows, ts):
        return Worlds(
            self.question.network,
            lambda i: np.sinh(ts[:: self.order][i]),
            lambda i: self.counts[i][rows, None],
            [column[0] for column in self.counts],
        )

    def switches(self, rows, ts):
        return stacked(self.question.switches(self.worlds(rows, ts)), ts[-1].shape)

    def inner(self, rows, outer, shares, known=0.0):
        """Over the last choice. `outer` holds the other's coordinate by row, if there is one."""
        log_outer = sum(log_measure(t) for t in outer) + np.zeros(len(rows))

        def place(i, t):
            return rows[i], [*(at[i, None] for at in outer), t]

        def values(i, t, _):
            worlds = self.worlds(*place(i, t))
            parts = self.question.components(worlds, log_outer[i, None] + log_measure(t))
            return stacked(parts, t.shape), None, stacked(self.question.switches(worlds), t.shape)

        integrand = Integrand(values, lambda i, t: self.switches(*place(i, t)))
        panels = (40 * len(rows) + 500) * self.effort
        return integrate(integrand, shares, 3e-9 / self.effort**2, self.effort, panels, known)

    def outer(self, rows):
        def switches(i, t):
            # The inner integral bends where a cut enters its range.
            ends = [self.switches(rows[i], [t, np.full(t.shape, end)]) for end in (-4.2, 4.2)]
            return np.concatenate(ends)

        def values(i, t, known):
            shares = np.repeat(t[:, -1] - t[:, 0], t.shape[1]) / t.shape[1]
            found = self.inner(np.repeat(rows[i], t.shape[1]), [t.ravel()], shares, known)
            return *(a.reshape(-1, *t.shape) for a in found), switches(i, t)

        panels = (30 * len(rows) + 50) * self.effort
        integrand = Integrand(values, switches)
        return integrate(integrand, np.ones(len(rows)), 3e-7 / self.effort**2, self.effort, panels)

    def by_row(self, dimensions):
        rows = np.arange(len(self.counts[0]) if self.counts else 1)
        if dimensions == 0:
            parts = stacked(self.question.components(self.worlds(rows, [])), (len(rows), 1))
            return parts[..., 0], 0 * parts[..., 0]
        return self.outer(rows) if dimensions == 2 else self.inner(rows, [], np.ones(len(rows)))


def window(slot, alive):
    """The values of a discrete choice that any of the worlds could reach."""
    ends = [
        np.broadcast_to(end, alive.shape)[alive & taken]
        for taken, *pair in slot.windows
        for end in pair
    ]
    ends = np.concatenate(ends)
    return (ends.min(), ends.max()) if len(ends) else (0, 0)


def by_quadrature(question, dimensions, windows, effort, swap=False):
    grid = np.meshgrid(*(np.arange(lo, hi + 1.0) for lo, hi in windows), indexing="ij")
    counts = [axis.ravel() for axis in grid]
    totals, errors = Nested(question, counts, effort, swap).by_row(dimensions)
    error = errors.sum(axis=1)
    for column, (lo, hi) in zip(counts, windows, strict=True):
        # A long window was cut from a longer range.
        cut = (hi - lo > 21) & ((column == hi) | ((column == lo) & (lo > 1)))
        error += 30 * np.abs(totals[:, cut]).sum(axis=1)
    return totals.sum(axis=1), error


def by_lattice(question, effort):
    def totals(size):
        cuts = {question.target: [question.limit, *question.points]}
        worlds = Lattice(question.network, cuts, 3, size)
        return np.array([part.sum() for part in question.components(worlds)])

    size = 30 + 24 * effort
    fine = totals(size)
    # Across a jump or a needle the rules err at random, and those of like size may agree by luck.
    others = [size * 4 // 6, size * 5 // 6, *[size - 4, size - 8, size * 9 // 7] * (effort > 1)]
    return fine, 2 * np.max([np.abs(totals(other) - fine) for other in others], axis=0)


@functools.cache
def sobol(dimensions, size):
    return qmc.Sobol(dimensions, rng=0).random(size).T


def by_sampling(question, reals, counts, effort):
    size = 2048 * 4**effort
    shifts = np.random.default_rng(effort).random((reals + counts, REPLICATES, 1))
    u = (sobol(reals + counts, size)[:, None] + shifts) % 1
    scores = np.log(u) - np.log1p(-u)
    worlds = Worlds(question.network, scores.__getitem__, scores[reals:].__getitem__)
    parts = stacked(question.components(worlds), (REPLICATES, size))
    means = parts.mean(axis=2)
    # An integral that a few points carry is not known, however well the replicates agree.
    largest = np.abs(parts).max(axis=(1, 2))
    largest[5:] = largest[1]
    spread = means.std(axis=1, ddof=1) / math.sqrt(REPLICATES)
    totals, errors = means.mean(axis=1), 6 * spread + 10 * largest / parts[0].size
    totals[0] = 1
    return totals, errors


def variance_lies_far_out(question):
    """Whether the second moment hardly falls along some choice, beyond the reach of every rule."""
    network = replace(question.network, fineness=0)
    reals, counts = map(len, simulate(network, 1, seed=0).slots)
    scores = 2 * np.random.default_rng(0).logistic(size=(reals + counts, 1024))
    widening = log_logistic(scores) - log_logistic(scores / 2)

    def density(i, score):
        moved = scores.copy()
        moved[i] = score
        worlds = Worlds(network, moved.__getitem__, moved[reals:].__getitem__)
        log_measure = log_logistic(score) + widening.sum(axis=0) - widening[i]
        second = question.components(worlds, log_measure)[3]
        return np.sum(second, where=np.isfinite(second))

    # The nearer pair serves where a likelihood cancels to zero before the further one.
    return any(
        density(i, 2 * score * side) > share * density(i, score * side) > 0
        for i in range(reals)
        for side in (-1, 1)
        for score, share in [(12, 0.5), (40, 0.01)]
    )


def variance_is_cut_short(question, figures):
    """Whether values a million widths away carry the variance, and so may those past the last."""
    name = "std", question.target
    width = np.ptp(question.points)
    if name not in figures or width == 0:
        return False
    capped = integrated(replace(question, cap=1e6 * width), 1)[1].get(name, (0, math.inf))
    return capped[0] + capped[1] < 0.99 * figures[name][0]


def answer(question, effort=1):
    """How the question was answered, and its figures. More `effort` gives a second opinion."""
    how, figures = integrated(question, effort)
    with np.errstate(all="ignore"):
        if effort > 1 and (
            variance_lies_far_out(question) or variance_is_cut_short(question, figures)
        ):
            figures = {name: x for name, x in figures.items() if name[0] not in ("mean", "std")}
    return how, figures


def integrated(question, effort):
    whole = question.network
    needed = whole.ancestors([question.target, *whole.evidence])
    network = Network(
        {name: text for name, text in whole.variables.items() if name in needed},
        whole.evidence,
        whole.data,
        {name: slit / effort for name, slit in whole.slits.items()},
        fineness=2 * effort - 1,
    )
    question = replace(question, network=network)
    survey = simulate(network, 500, seed=0, reach=1 + effort)
    dimensions = len(survey.slots[0])
    windows = [window(slot, survey.log_prior > -np.inf) for slot in survey.slots[1]]
    slits = [name for name in network.slits if not network.explicit(name)]
    with np.errstate(all="ignore"):
        if dimensions <= 2 and math.prod(b - a + 1 for a, b in windows) <= MOST_ROWS[dimensions]:
            totals, errors = by_quadrature(question, dimensions, windows, effort)
            if any(merged(parsed(text), 1) for text in network.variables.values()):
                errors = errors + 1e-7 * np.abs(totals)
                if effort > 1:  # A coarser table shows what its spline may do.
                    coarse = replace(question, network=replace(network, fineness=effort))
                    errors += np.abs(by_quadrature(coarse, dimensions, windows, effort)[0] - totals)
            if effort > 1 and re.search("floor|ceil", " ".join(network.variables.values())):
                # A pole of a density may crowd real mass into a tie, which a wider tie shows.
                loose = replace(question, network=replace(network, tie=100 * network.tie))
                errors += np.abs(by_quadrature(loose, dimensions, windows, effort)[0] - totals)
            if slits:  # Wider ones show what their width and the rounding of their ends may do.
                wide = replace(network, slits={v: 5 * slit for v, slit in network.slits.items()})
                other, _ = by_quadrature(replace(question, network=wide), dimensions, windows, 1)
                errors = errors + 2 * np.abs(other - totals) + 1e-8 * np.abs(totals)
                if effort > 1 and dimensions == 2:
                    # A slit in the outer choice shows only where the inner takes its branch.
                    swapped = by_quadrature(question, dimensions, windows, effort, swap=True)
                    errors += np.abs(swapped[0] - totals)
            return "quadrature", question.figures(totals, errors)
        if slits:
            return "none", {}
        sampled = question.figures(*by_sampling(question, dimensions, len(windows), effort))
        if not (question.smooth and dimensions == 3):
            return "sampling", sampled
        found = question.figures(*by_lattice(question, effort))
    finer = {name: x for name, x in found.items() if x[1] < sampled.get(name, (0, np.inf))[1]}
    return "quadrature" if "log evidence" in finer else "sampling", sampled | finer
