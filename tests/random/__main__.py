"""Checks random models and prints how the claimed error compares with the true one.

From the top of the repository: python -m tests.random --models 5000 --seed 0
"""

import argparse
import contextlib
import functools
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from .check import check
from .trials import distance
from .watchdog import guarded_map
from .writers import WRITERS


class Row:
    """A line of the calibration table."""

    def __init__(self):
        self.runs = self.converged = self.wrong = 0
        self.claims, self.errors = [], []

    def add(self, run, reference, wrong):
        self.runs += 1
        self.converged += run.converged
        self.wrong += wrong
        least, most, _ = distance(run, reference)
        # A run is measured only if the oracle is at least ten times finer than its claim.
        if run.converged and most > 0 and most - least + run.blur < 0.1 * run.error:
            self.claims.append(run.error)
            self.errors.append((least + most) / 2)

    def __str__(self):
        cells = [
            f"{self.runs:,}",
            f"{self.converged / self.runs:.1%}",
            self.wrong,
            len(self.claims),
        ]
        if self.claims:
            ratios = np.quantile(np.divide(self.errors, self.claims), [0.5, 0.99, 1])
            cells += [f"{np.median(self.claims):.0e}", *(f"{ratio:.2g}" for ratio in ratios)]
        return " | ".join(map(str, cells))


def print_table(title, rows):
    print(f"\n| {title} | Runs | Converged | Wrong | Measured | Median claim ", end="")
    print("| True ÷ claimed: median | 99% | Largest |\n" + "|---" * 9 + "|")
    for name, row in sorted(rows.items()):
        print(f"| {name} | {row} |")


def until_interrupted(items):
    """Ctrl-C ends a run, and leaves the tables of what it has done."""
    with contextlib.suppress(KeyboardInterrupt):
        yield from items


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="of the first model")
    parser.add_argument("--time-limit", type=float, default=5, help="seconds for a default call")
    parser.add_argument("--side-limit", type=float, default=0.4, help="and for an identity's")
    parser.add_argument("--watchdog", type=float, default=120, help="and for all of a model")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "bspkl-answers")
    parser.add_argument("--verbose", action="store_true", help="list unconverged runs too")
    options = parser.parse_args()

    options.cache.mkdir(parents=True, exist_ok=True)
    seeds = range(options.seed, options.seed + options.models)
    converged = defaultdict(list)
    by_model, by_run, counts = defaultdict(Row), defaultdict(Row), Counter()
    results = guarded_map(functools.partial(check, options), seeds, options.jobs, options.watchdog)
    for seed, result in tqdm(until_interrupted(results), total=len(seeds), disable=None):
        counts["models"] += 1
        if result is None:
            counts["lost"] += 1
            tqdm.write(f"LOST {seed}: it crashed, or took over {options.watchdog} s of CPU")
            continue
        kinds, runs, how, reference, faults, seconds = result
        counts["seconds"] += seconds
        counts[how if reference else "none"] += 1
        counts["wrong"] += bool(faults)
        writer = WRITERS[seed % len(WRITERS)].subject
        converged[writer].append(all(run.converged for run in runs[:2]))
        for run, reason in faults:
            tqdm.write(f"WRONG {seed} ({run.method}, ± {run.error:.2g}): {reason}\n  {run.call}")
        for run in runs:
            wrong = any(run is faulty for faulty, _ in faults)
            by_run[run.label].add(run, reference, wrong)
            for kind in ["all", f"written for {writer}", *kinds] if run.label == "default" else []:
                by_model[kind].add(run, reference, wrong)
            if options.verbose and not run.converged:
                why = run.refusal or f"{run.method}, ± {run.error:.2g}"
                tqdm.write(f"SHORT {seed} {run.label} ({why})\n  {run.call}")

    overall = sum(map(sum, converged.values())) / counts["models"]
    shares = "; ".join(f"{w}: {np.mean(c):.2%} of {len(c)}" for w, c in sorted(converged.items()))
    print_table("Kind of model", by_model)
    print_table("Kind of run", by_run)
    print(
        f"\n{counts['models']} models: {counts['wrong']} further off than claimed, "
        f"{counts['lost']} crash or hang, "
        f"{overall:.2%} converge at the default tolerance\n"
        f"({shares}).\n"
        f"Oracle: {counts['quadrature']} by quadrature, {counts['sampling']} by sampling, "
        f"{counts['none']} left to the identities. {counts['seconds']:.0f} s of CPU."
    )
    return 1 if counts["wrong"] or counts["lost"] else 0


if __name__ == "__main__":
    sys.exit(main())
