"""Runs the package on a case, in ways that must agree with the oracle and with each other."""

import math
import re
import warnings
from dataclasses import dataclass, field, replace

import numpy as np

import bspkl

from .families import FAMILIES
from .units import Units, random_units
from .worlds import Network, called, parsed

ROUNDING = 1e-11
HEAVY = r"Cauchy|Pareto|StudentT|InverseGamma"


@dataclass
class Run:
    """One call, with its figures in the case's own units."""

    label: str
    call: str  # Python that repeats it.
    figures: dict = field(default_factory=dict)
    error: float = math.inf
    converged: bool = False
    method: str = "refused"
    refusal: Exception | None = None
    units: Units = field(default_factory=Units)

    @property
    def blur(self):
        return self.units.blur + ROUNDING


def distance(run, reference, own_error=0.0):
    """The least and the most that a run is off, as `tol` measures it, and the worst figure's name.

    `reference` holds values with absolute errors; `own_error` is one more, as `tol` measures it.
    """
    figures = run.figures
    least, most, worst = 0.0, 0.0, None
    for name in figures.keys() & reference.keys():
        (truth, error), unit = reference[name], 1.0
        if name[0] in ("mean", "std"):
            unit = reference["std", name[1]][0]
            if not 1e-9 * abs(reference["mean", name[1]][0]) < unit < math.inf:
                continue
            error += 1e-14 * max(abs(truth), abs(reference["mean", name[1]][0]))
            error += 2 * sum(unit.resolution for unit in run.units.of.values())
        elif name[0] != "cdf" and math.isfinite(truth):
            # The rounding of the inputs moves a vast log in proportion.
            error += run.units.blur * max(abs(truth) - 100, 0)
        gap = 0.0 if figures[name] == truth else abs(figures[name] - truth)
        gap = math.inf if math.isnan(gap) else gap
        most = max(most, (gap + error) / unit + own_error)
        if (gap - error) / unit - own_error > least:
            least, worst = (gap - error) / unit - own_error, name
    return least, most, worst


class Trial:
    def __init__(self, case, time_limit):
        self.case, self.question, self.time_limit = case, case.question, time_limit

    def call(self, label, network, units, method, read, /, **arguments):
        tables = network.variables, network.data, network.evidence
        written = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
        run = Run(label, f"bspkl.Model{tables}.{method}({written})", units=units)
        try:
            with warnings.catch_warnings(action="ignore", category=bspkl.AccuracyWarning):
                ask = getattr(bspkl.Model(*tables), method)
                found = ask(**arguments, time_limit=self.time_limit, threads=1)
        except bspkl.Error as refusal:
            return replace(run, refusal=refusal)
        figures = read(found) if found.error < math.inf else {}
        return replace(
            run, figures=figures, error=found.error, converged=found.converged, method=found.method
        )

    def posterior(self, label, network, units, query=None, **options):
        query = list(self.case.points) if query is None else query

        def read(posterior):
            figures = {"log evidence": posterior.log_evidence}
            for name in network.slits:  # A density changes with the unit.
                figures["log evidence"] += math.log(units[name].scale)
            for name in query:
                marginal, unit = posterior[name], units[name]
                figures["mean", name] = (marginal.mean() - unit.origin) / unit.scale
                figures["std", name] = marginal.std() / unit.scale
                for i, point in enumerate(self.case.points[name]):
                    figures["cdf", name, i] = marginal.cdf(unit(point))
            return figures

        return self.call(
            label, units.network(network), units, "infer", read, query=query, **options
        )

    def probability(self, label, network, units, **options):
        event = replace(self.question, limit=units[self.question.target](self.question.limit)).event
        # An event at the end of a range is the more sensitive to where that end is rounded.
        units = replace(units, blur=units.blur * (1 + 0.1 * self.case.finest / self.case.margin))
        return self.call(
            label,
            units.network(network),
            units,
            "probability",
            lambda p: {"log probability": p.log},
            event=event,
            **options,
        )

    def both(self, label, network, units, **options):
        return [
            self.posterior(label, network, units, **options),
            self.probability(label, network, units, **options),
        ]

    def by_bayes(self):
        """The event's probability, as the ratio of two runs' evidence."""
        question, network = self.question, self.question.network
        seen = {question.target: {"lower" if question.upper else "upper": question.limit}}
        without = self.posterior("Bayes' rule", network, Units(), query=[])
        within = replace(network, evidence=network.evidence | seen)
        run = self.posterior("Bayes' rule", within, Units(), query=[])
        if isinstance(run.refusal, bspkl.ImpossibleEvidence):
            run = Run(run.label, run.call, {"log evidence": -math.inf}, 0.0, True, "closed form")
        if not (run.figures and without.figures):
            return [without]
        log = run.figures["log evidence"] - without.figures["log evidence"]
        run = replace(run, figures={"log probability": log}, error=run.error + without.error)
        return [without, run]

    def reordered(self, rng):
        """In another order, with barren variables, and asked for one marginal."""
        network, target = self.question.network, self.question.target
        variables = network.variables | {"b0": f"Cauchy({target}, 1)", "b1": f"b0 > {target}"}
        shuffled = {name: variables[name] for name in rng.permutation(list(variables)).tolist()}
        evidence = dict(reversed(network.evidence.items()))
        network = Network(shuffled, evidence, network.data, network.slits)
        return [self.posterior("reordered", network, Units(), query=[target])]

    def vast_bounds(self):
        """With the huge numbers that users write for no limit, on priors and open intervals."""
        network = self.question.network
        variables, evidence = dict(network.variables), dict(network.evidence)
        for name, text in network.variables.items():
            root = called(parsed(text)) in FAMILIES and not network.parents[name]
            # A heavy tail has a share of its moments beyond 1e30.
            bound = 1e30 if root and not re.search(HEAVY, text) else 1e200
            if root and self.case.kinds.get(name) in ("real", "positive", "count"):
                variables[name] = f"Truncated({text}, {-bound}, {bound})"
            if isinstance(seen := evidence.get(name), dict) and "likelihood" not in seen:
                evidence[name] = {"lower": -bound, "upper": bound} | seen
        bounded = Network(variables, evidence, network.data, network.slits)
        return self.both("vast bounds", bounded, Units())

    def runs(self, seed, units, side_limit):
        """The posterior and the probability at the default tolerance, and then one identity."""
        rng, network = np.random.default_rng([seed, 1]), self.question.network
        identities = [
            *[lambda: self.both("other units", network, units)] * 3,
            lambda: self.both("tol=1e-6", network, Units(), tol=1e-6),
            lambda: self.both("sampling", network, Units(), tol=1e-2, method="sampling"),
            lambda: self.both(
                "tol=1e-2, no blocks", network, Units(), tol=1e-2, gaussian_blocks=False
            ),
            self.by_bayes,
            self.vast_bounds,
            lambda: self.reordered(rng),
        ]
        runs = self.both("default", network, Units())
        self.time_limit = side_limit  # A run that is cut short must be honest too.
        if self.question.smooth:  # The oracle is coarse if it is wide.
            runs += self.both("tol=1e-5", network, Units(), tol=1e-5)
        return runs + identities[seed % len(identities)]()


def faults(runs, reference):
    """Each run that is further off than it claims, with the reason."""
    found = []
    for run in runs:
        if isinstance(run.refusal, bspkl.ImpossibleEvidence) and "log evidence" in reference:
            found.append((run, "the evidence is possible"))
        least, _, name = distance(run, reference)
        if least > run.error + run.blur:
            found.append((run, f"{name} is {run.figures[name]}; the oracle has {reference[name]}"))
    for run in runs[2:] if not found else []:
        for first in runs[:2]:
            plain = {name: (value, 0.0) for name, value in first.figures.items()}
            least, _, name = distance(run, plain, first.error)
            if least > run.error + run.blur:
                other = f"the default run has {first.figures[name]} ± {first.error:.2g}"
                found.append((run, f"{name} is {run.figures[name]}; {other}"))
    return found


def examine(case, seed, oracle, time_limit, side_limit):
    """The runs, how the oracle answered, its figures, and the faults."""
    units = random_units(case, np.random.default_rng([seed, 1]))
    case = units.snapped(case)
    runs = Trial(case, time_limit).runs(seed, units, side_limit)
    how, reference = oracle(case.question, 1)
    if faults(runs, reference):
        how, reference = oracle(case.question, 3)
    return runs, how, reference, faults(runs, reference)
