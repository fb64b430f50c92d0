"""The same question in other units: each real variable is rescaled, and some are shifted."""

import ast
import contextlib
import math
import re
from dataclasses import dataclass, field, replace
from fractions import Fraction

from .worlds import Network, called, parsed

# How each parameter changes with the unit: as a place, a length, a rate, or not at all.
ROLES = {
    **dict.fromkeys(["Normal", "Cauchy", "Laplace", "Logistic", "Gumbel"], "pl"),
    **dict.fromkeys(["Triangular", "PERT"], "ppp"),
    **dict.fromkeys(["HalfNormal", "HalfCauchy"], "l"),
    **dict.fromkeys(["Weibull", "InverseGamma"], "-l"),
    "StudentT": "-pl",
    "Uniform": "pp",
    "Exponential": "r",
    "Gamma": "-r",
    "Pareto": "l-",
}


def each_number(change, seen):
    if isinstance(seen, list):
        return [each_number(change, item) for item in seen]
    return {end: change(x) for end, x in seen.items()} if isinstance(seen, dict) else change(seen)


@dataclass
class Unit:
    origin: float = 0.0
    scale: float = 1.0

    def __call__(self, x):
        return self.origin + self.scale * x

    @property
    def resolution(self):
        """How finely a double can give a place beside the origin."""
        return math.ulp(self.origin) / self.scale

    def snapped(self, x):
        """The number that `x` stands for once it is rounded beside the origin."""
        exact = (Fraction(self(x)) - Fraction(self.origin)) / Fraction(self.scale)
        return float(exact) if self.origin else x

    def with_places_snapped(self, text):
        node = ast.parse(text, mode="eval").body
        if not self.origin:
            return text
        for k, role in enumerate(ROLES[called(node)]):
            with contextlib.suppress(ValueError):  # It is a formula.
                if role == "p":
                    node.args[k] = ast.Constant(self.snapped(ast.literal_eval(node.args[k])))
        return ast.unparse(node)

    def definition(self, text):
        node = parsed(text)
        if called(node) not in ROLES or node.keywords:
            return f"{self.origin!r} + {self.scale!r} * ({text})"
        forms = {
            "p": f"{self.origin!r} + {self.scale!r} * ({{}})",
            "l": f"{self.scale!r} * ({{}})",
            "r": f"({{}}) / {self.scale!r}",
            "-": "{}",
        }
        pairs = zip(ROLES[called(node)], node.args, strict=True)
        return f"{called(node)}({', '.join(forms[r].format(ast.unparse(a)) for r, a in pairs)})"


@dataclass
class Units:
    of: dict = field(default_factory=dict)
    blur: float = 0.0  # What rounding the shifted numbers may do to an answer.

    def __getitem__(self, name):
        return self.of.get(name, Unit())

    def snapped(self, case):
        """With numbers that these units keep, since a narrow posterior would feel any rounding."""
        network = case.question.network
        evidence = {
            name: each_number(self.of[name].snapped, seen) if name in self.of else seen
            for name, seen in network.evidence.items()
        }
        points = {name: each_number(self[name].snapped, xs) for name, xs in case.points.items()}
        target = case.question.target
        variables = {v: self[v].with_places_snapped(text) for v, text in network.variables.items()}
        network = replace(network, variables=variables, evidence=evidence)
        question = replace(case.question, network=network, points=points[target])
        return replace(case, question=question, points=points)

    def network(self, network):
        def read(match):
            unit = self.of.get(match[0])
            return f"(({match[0]} - {unit.origin!r}) / {unit.scale!r})" if unit else match[0]

        variables = {v: re.sub(r"\bv\d+", read, text) for v, text in network.variables.items()}
        evidence = dict(network.evidence)
        for name, unit in self.of.items():
            variables[name] = unit.definition(variables[name])
            if name in evidence:
                evidence[name] = each_number(unit, evidence[name])
        return Network(variables, evidence, network.data, network.slits)


def random_units(case, rng):
    """Scales from 1e-30 to 1e30, and origins up to 1e8 widths of the narrowest noise away."""
    network, units = case.question.network, Units()
    for name, kind in case.kinds.items():
        if kind not in ("real", "positive", "unit"):
            continue
        scale = float(f"{10 ** (rng.choice([4, 12, 30]) * rng.uniform(-1, 1)):.2e}")
        ratio = 0.0
        if "p" in ROLES.get(called(node := parsed(network.variables[name])), "") and node.args:
            ratio = rng.choice([0, 1, -1]) * 10 ** rng.uniform(2, 8)
        units.of[name] = Unit(float(f"{ratio * case.finest * scale:.2e}"), scale)
        units.blur += 1e-14 * (abs(ratio) + 1 / case.finest)
    return units
