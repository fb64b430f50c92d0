"""The meaning of a model, as docs/language.md gives it: weighted worlds, on arrays.

Nothing here, or in the modules that it uses, comes from the package under test.
"""

import ast
import functools
import graphlib
import operator
import zlib
from dataclasses import dataclass, field

import numpy as np
from scipy import special as sp

from .families import FAMILIES, Continuous, Listed, log_logistic
from .sums import law_of_sum

FUNCTIONS = {
    **{name: getattr(np, name) for name in ["exp", "log", "log1p", "expm1", "sqrt", "abs"]},
    **{name: getattr(np, name) for name in ["sin", "cos", "tan", "tanh", "hypot"]},
    "floor": lambda x, tie: np.floor(x + tie * np.abs(x)),
    "ceil": lambda x, tie: np.ceil(x - tie * np.abs(x)),
    "atan": np.arctan,
    "atan2": lambda y, x: np.arctan2(y + 0.0, x),  # Zero has no sign.
    "min": lambda *xs: functools.reduce(np.minimum, xs),
    "max": lambda *xs: functools.reduce(np.maximum, xs),
    "sigmoid": sp.expit,
    "logit": sp.logit,
    "normal_cdf": sp.ndtr,
}
SYMMETRIC = ("sigmoid", "normal_cdf")
# What changes sign where a function jumps, bends or turns.
SWITCHES = {
    **dict.fromkeys(["abs", "hypot", "atan2"], lambda *xs: xs),
    **dict.fromkeys(["floor", "ceil"], lambda x: [np.sin(np.pi * x)]),
    **dict.fromkeys(["min", "max"], lambda *xs: [a - b for i, a in enumerate(xs) for b in xs[:i]]),
    **dict.fromkeys(["sin", "cos", "tan"], lambda x: [np.sin(2 * x)]),
}


def at_most(a, b):
    """Values that differ only by rounding are equal."""
    return a <= b + 4e-15 * np.minimum(np.abs(a), np.abs(b))


def same(a, b):
    return at_most(a, b) & at_most(b, a)


OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.Lt: lambda a, b: ~at_most(b, a),
    ast.LtE: at_most,
    ast.Gt: lambda a, b: ~at_most(a, b),
    ast.GtE: lambda a, b: at_most(b, a),
    ast.Eq: same,
    ast.NotEq: lambda a, b: ~same(a, b),
}


def number(value):
    """A named state stands for a number of its own."""
    return np.float64(zlib.crc32(value.encode()) if isinstance(value, str) else value)


@functools.lru_cache(maxsize=256)
def parsed(text):
    return ast.parse(text, mode="eval").body


def called(node):
    return node.func.id if isinstance(node, ast.Call) else None


def entries(table):
    return table.values if isinstance(table, ast.Dict) else table.elts


def outcomes(node):
    """The expressions that may give a definition its value."""
    if isinstance(node, ast.IfExp):
        return outcomes(node.body) + outcomes(node.orelse)
    if isinstance(node, ast.Subscript) or called(node) == "Mixture":
        table = node.args[1] if called(node) else node.value
        return [outcome for entry in entries(table) for outcome in outcomes(entry)]
    return outcomes(node.args[0]) if called(node) == "Truncated" else [node]


def addends(node):
    """The coefficients and draws of a sum of constant laws on a half line, or else nothing."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        left, right = addends(node.left), addends(node.right)
        return left + right if left and right else []
    coefficient = 1.0
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        coefficient, node = getattr(node.left, "value", 0), node.right
    if called(node) not in FAMILIES or node.keywords or not isinstance(coefficient, float):
        return []
    if not all(isinstance(arg, ast.Constant) for arg in node.args):
        return []
    law = FAMILIES[called(node)](*(arg.value for arg in node.args))
    return [(coefficient, law)] if getattr(law, "link", None) == "half" else []


@functools.lru_cache(maxsize=256)
def merged(node, fineness):
    terms = addends(node)
    return law_of_sum(terms, fineness) if len(terms) > 2 else None


@dataclass
class Network:
    variables: dict
    evidence: dict = field(default_factory=dict)
    data: dict = field(default_factory=dict)
    # Half the width of the interval that stands for an exact value that is not an atom.
    slits: dict = field(default_factory=dict)
    fineness: int = 0  # If positive, a sum of positive draws is one draw, from a table this fine.
    tie: float = 1e-15  # A number this near to a whole one, in proportion, is rounded to it.

    @functools.cached_property
    def parents(self):
        def names(text):
            return {node.id for node in ast.walk(parsed(text)) if isinstance(node, ast.Name)}

        return {v: sorted(names(text) & set(self.variables)) for v, text in self.variables.items()}

    @functools.cached_property
    def order(self):
        return list(graphlib.TopologicalSorter(self.parents).static_order())

    def ancestors(self, names):
        """With the variables themselves."""
        found = set(names)
        for name in reversed(self.order):
            found |= set(self.parents[name] if name in found else ())
        return found

    def childless(self, name):
        return not any(name in parents for parents in self.parents.values())

    def explicit(self, name):
        """Whether the likelihood of a value has a formula."""
        return all(
            called(node) in FAMILIES or isinstance(node, ast.Constant)
            for node in outcomes(parsed(self.variables[name]))
        )


@dataclass
class Slot:
    """One random choice. Draws in branches that exclude each other share a slot."""

    coordinate: object
    log_weight: object = 0.0
    windows: list = field(default_factory=list)


class Worlds:
    """Evaluates a network where `score(i)` and `count(i)` give its i-th real and discrete choice.

    A choice is a standard logistic score. If `firsts` is given, a discrete one is instead the value
    itself, and a slot that no draw uses puts its weight on `firsts[i]`.
    """

    def __init__(self, network, score, count, firsts=None):
        self.network, self.sources, self.firsts = network, (score, count), firsts
        self.slots, self.used = ([], []), [0, 0]
        self.values, self.switches = {}, []
        self.log_likelihood = self.log_truncation = 0.0
        self.taken, self.item = np.True_, 0
        with np.errstate(all="ignore"):
            for name in network.order:
                seen = network.evidence.get(name)
                for self.item, reading in enumerate(seen if isinstance(seen, list) else [seen]):
                    self.values[name] = self.observe(name, reading)
            drawn = sum(slot.log_weight for slots in self.slots for slot in slots)
            self.log_prior = np.nan_to_num(drawn + self.log_truncation, nan=-np.inf, neginf=-np.inf)
            total = self.log_prior + self.log_likelihood
            self.log_weight = np.where(total < np.inf, total, -np.inf)

    def observe(self, name, reading):
        network = self.network
        node, slit = parsed(network.variables[name]), network.slits.get(name)
        if reading is None:
            return self.value(node)
        if not isinstance(reading, dict):
            x = number(reading)
            if network.explicit(name):
                return self.value(node, pin=(x, slit is None))
            reading = {"lower": x - (slit or 0), "upper": x + (slit or 0)}
            self.weigh(-np.log(2 * slit) if slit else 0)
        if "likelihood" in reading:
            x = self.value(node)
            self.weigh(np.log(sum(w * (x == number(k)) for k, w in reading["likelihood"].items())))
            return x
        lower, upper = reading.get("lower", -np.inf), reading.get("upper", np.inf)
        if called(node) in FAMILIES and network.childless(name):
            law = self.law(node)
            self.switch(*(s for end in reading.values() for s in law.switches(end)))
            self.weigh(np.log(law.between(lower, upper)))
            return np.nan
        x = self.value(node)
        self.switch(*(x - end for end in reading.values()))
        self.weigh(np.log(1.0 * (at_most(lower, x) & at_most(x, upper))))
        return x

    def weigh(self, log):
        self.log_likelihood = self.log_likelihood + np.where(self.taken, log, 0)

    def switch(self, *functions):
        self.switches += [np.where(self.taken, f, np.nan) for f in functions if np.ndim(f)]

    def value(self, node, pin=None):
        """`pin` is an observed value, and whether it is an atom."""
        if isinstance(node, ast.IfExp):
            test = self.value(node.test) != 0
            return self.branch([test, ~test], [node.body, node.orelse], pin)
        if isinstance(node, ast.Subscript):
            index = self.value(node.slice)
            hits = [same(index, key) for key in self.keys(node.value)]
            return self.branch(hits, entries(node.value), pin)
        if isinstance(node, ast.Call):
            return self.call(node, pin)
        x = np.asarray(getattr(self, type(node).__name__)(node), float)
        if pin:
            self.weigh(np.log(1.0 * (same(x, pin[0]) & pin[1])))
        return x

    def keys(self, table):
        if isinstance(table, ast.Dict):
            return [self.value(key) for key in table.keys]
        return range(len(table.elts))

    def branch(self, conditions, nodes, pin):
        outer, before, after, result = self.taken, self.used, self.used, np.nan
        for condition, node in zip(conditions, nodes, strict=True):
            self.taken, self.used = outer & condition, list(before)
            result = np.where(condition, self.value(node, pin), result)
            after = list(map(max, after, self.used))
        self.taken, self.used = outer, after
        return result

    def Constant(self, node):
        return number(node.value)

    def Name(self, node):
        if node.id in self.network.data:
            datum = self.network.data[node.id]
            return datum[self.item] if isinstance(datum, list) else datum
        return {"pi": np.pi, "inf": np.inf}.get(node.id) or self.values[node.id]

    def BinOp(self, node):
        if self.network.fineness and (law := merged(node, self.network.fineness)):
            return self.draw(law)
        a, b = self.value(node.left), self.value(node.right)
        self.switch(*{ast.Pow: [a], ast.Div: [b]}.get(type(node.op), []))
        return OPERATORS[type(node.op)](a, b)

    def UnaryOp(self, node):
        x = self.value(node.operand)
        return x == 0 if isinstance(node.op, ast.Not) else -x

    def BoolOp(self, node):
        join = operator.and_ if isinstance(node.op, ast.And) else operator.or_
        return functools.reduce(join, [self.value(operand) != 0 for operand in node.values])

    def Compare(self, node):
        sides, holds = [self.value(side) for side in [node.left, *node.comparators]], np.True_
        for op, a, b in zip(node.ops, sides, sides[1:], strict=False):
            self.switch(a - b)
            holds = holds & OPERATORS[type(op)](a, b)
        return holds

    def call(self, node, pin):
        name = called(node)
        if name in FUNCTIONS:
            args = [self.value(arg) for arg in node.args]
            self.switch(*(SWITCHES[name](*args) if name in SWITCHES else ()))
            return FUNCTIONS[name](*args, *[self.network.tie] * (name in ("floor", "ceil")))
        if name in ("Categorical", "Mixture"):
            weights = [self.value(weight) for weight in entries(node.args[0])]
            k = self.draw(Listed([weight / sum(weights) for weight in weights]))
            hits = [k == i for i in range(len(weights))]
            if name == "Mixture":
                return self.branch(hits, entries(node.args[1]), pin)
            return np.select(hits, list(self.keys(node.args[0])), np.nan)
        if name != "Truncated":
            return self.draw(self.law(node), pin)
        law, lower, upper = self.law(node.args[0]), *map(self.value, node.args[1:])
        x = self.draw(law, pin)
        self.switch(x - lower, x - upper)
        log = np.log(((lower <= x) & (x <= upper)) / law.between(lower, upper))
        if pin:
            self.weigh(log)
        else:
            self.log_truncation = self.log_truncation + np.where(self.taken, log, 0)
        return x

    def law(self, node):
        if called(node) == "Bernoulli" and (link := called(node.args[0])) in SYMMETRIC:
            x = self.value(node.args[0].args[0])
            return Listed([FUNCTIONS[link](-x), FUNCTIONS[link](x)])  # 1 - p would cancel.
        named = {keyword.arg: self.value(keyword.value) for keyword in node.keywords}
        return FAMILIES[called(node)](*map(self.value, node.args), **named)

    def draw(self, law, pin=None):
        discrete = not isinstance(law, Continuous)
        if pin:
            self.switch(*law.switches(pin[0]))
            self.weigh(law.log_likelihood(pin[0]) if discrete == pin[1] else -np.inf)
            return pin[0]
        i, slots = self.used[discrete], self.slots[discrete]
        self.used[discrete] += 1
        listing = discrete and self.firsts is not None
        if i == len(slots):
            at = self.sources[discrete](i)
            slots.append(Slot(at, np.log(1.0 * (at == self.firsts[i])) if listing else 0.0))
        slot = slots[i]
        if listing:
            x, log = slot.coordinate, law.log_likelihood(slot.coordinate)
        else:
            x, log = law.draw(slot.coordinate)
        if not discrete:
            self.switch(*(law.standard(x)[0] - kink for kink in law.kinks))
        elif not listing:
            slot.windows.append((self.taken, *law.window()))
        slot.log_weight = np.where(self.taken, log, slot.log_weight)
        return x


def simulate(network, size, seed, reach=1.0):
    """Random worlds. With a `reach` above 1 they lie further out, and the weights allow for it."""
    rng = np.random.default_rng(seed)

    def score(_):
        return reach * rng.logistic(size=size)

    worlds = Worlds(network, score, score)
    stretch = np.zeros(size)
    for slot in (*worlds.slots[0], *worlds.slots[1]):
        stretch += log_logistic(slot.coordinate) - log_logistic(slot.coordinate / reach)
        stretch += np.log(reach)
    worlds.log_prior, worlds.log_weight = worlds.log_prior + stretch, worlds.log_weight + stretch
    worlds.values = {name: np.broadcast_to(x, size) for name, x in worlds.values.items()}
    return worlds
