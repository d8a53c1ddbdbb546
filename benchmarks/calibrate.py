"""Refit the constants of replay's intervals: python benchmarks/calibrate.py FOLDER... --cache DIR

A folder is a case, or holds cases: a study.toml or described.toml, beside a truth.json. Each study
is evaluated once and its error terms are cached, so empty the cache when the model changes. The
fit seeks the least mean interval score (Gneiting and Raftery, 2007) at the target coverage, for
each kind of plant and cost in turn. Give it tuning cases only, and report on others.
"""

import argparse
import hashlib
import json
from dataclasses import astuple, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import ConfigDict, TypeAdapter
from scipy.optimize import minimize

from forerun.core.errors import InputError
from forerun.dynamics.fit.building import fit_building
from forerun.estimators.building.baseline import baseline
from forerun.estimators.building.calibration import CALIBRATION, Weights
from forerun.estimators.building.intervals import ErrorTerms
from forerun.estimators.building.replay import replay
from forerun.estimators.building.support import Support
from forerun.study.building.screened import screened
from forerun.study.load import load_study

STUDIES = ("study.toml", "described.toml")
# No term may vanish: each stands for a fault that the tuning cases may happen to lack.
LEAST, MOST = Weights(0.6, 0.02, 0.002, 0.1), Weights(4, 0.8, 0.5, 4)
SHARED = {
    "misfit": (0.02, 1),
    "trend": (0.3, 3),
    "vanishing_floor": (0.02, 1),
    "excitation_power": (0.05, 2),
    "excitation_cap": (1, 10),
    "setpoint_excitation_cap": (1, 10),
    "unmetered": (1, 5),
    "no_outdoor": (1, 10),
    "fragmentation": (1, 50),
    "extrapolation": (0.05, 10),
    "tolerated_misfit": (0.1, 1.5),
}
ALPHA = 0.05
WORST = 2.0  # the most that one figure adds to the score, so that one wild fit sets nothing
SHRINKAGE = 1.0  # towards today's values, so that a constant with few figures moves little
SHORTFALL = 10  # the price of coverage below the target
TERMS = TypeAdapter(
    tuple[dict[str, float], dict[str, dict[str, ErrorTerms]]],
    config=ConfigDict(ser_json_inf_nan="constants"),
)


class Figure(NamedTuple):
    case: str
    terms: ErrorTerms
    truth: float
    scale: float  # on which it is scored


def error_terms(path, cache):
    """The logged costs, and for each candidate the terms of each cost that was not withheld."""
    key = hashlib.sha256(bytes(path.resolve()) + path.read_bytes()).hexdigest()[:12]
    stored = cache / f"{path.parent.name}-{key}.json"
    if not stored.exists():
        study = screened(load_study(path))
        building = fit_building(study.log)
        found = replay(study.log, building, study.policies, study.costs, Support.of(building))
        terms = {name: each.terms for name, each in found.items()}
        stored.write_bytes(TERMS.dump_json((baseline(study.log, study.costs), terms)))
    return TERMS.validate_json(stored.read_bytes())


def figures(path, logged, terms):
    """Each modelled figure that has a truth."""
    truth = json.loads((path.parent / "truth.json").read_text())
    truth = {name: costs for name, costs in truth.get("policies", truth).items() if name in terms}
    rows, withheld = [], 0
    for name, costs in truth.items():
        for cost in (each for each in costs if each in logged):
            # A cost near zero is judged beside what the other candidates make of it.
            usual = np.mean([abs(each[cost]) for each in truth.values()])
            scale, found = max(abs(costs[cost]), abs(logged[cost]), usual), terms[name].get(cost)
            withheld += found is None
            if found and found.doubts and scale:
                rows.append(Figure(f"{path.parent.name}/{path.stem}", found, costs[cost], scale))
    held = scores(rows, CALIBRATION)[0] if rows else np.nan
    print(f"{path}: {len(rows)} modelled figures, {held:.0%} held, {withheld} withheld", flush=True)
    return rows


def scores(rows, constants):
    """Coverage, the mean interval score and the median half-width."""
    intervals = [(row.terms.interval(constants), row.truth, row.scale) for row in rows]
    low, high, truth = np.array([(i.low / s, i.high / s, t / s) for i, t, s in intervals]).T
    miss = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    score = np.minimum(high - low + 2 / ALPHA * miss, WORST)
    return np.mean(miss < 1e-9), score.mean(), np.median(high - low) / 2


def refit(rows, start, bounds, build, coverage):
    """`build` makes a Calibration from values like `start`."""
    start = np.log(np.clip(start, *np.transpose(bounds)))

    def constants(logs):
        # Rounded as they will be pasted, so that the coverage shown is theirs.
        return build(*(float(f"{value:.2g}") for value in np.exp(logs)))

    def loss(logs):
        held, score, _ = scores(rows, constants(logs))
        drift = np.sum((logs - start) ** 2) / len(rows)
        return np.log(score) + SHORTFALL * max(coverage - held, 0) + SHRINKAGE * drift

    # Coverage moves in steps, so the search takes no gradients.
    simplex = [start, *(start + 0.7 * np.eye(len(start)))]
    options = {"initial_simplex": simplex, "adaptive": True, "maxfev": 50 * len(start)}
    search = minimize(loss, start, method="Nelder-Mead", bounds=np.log(bounds), options=options)
    return constants(search.x)


def by_weights(rows):
    groups = {}
    for row in rows:
        groups.setdefault(row.terms.doubts.weighed_by, []).append(row)
    return dict(sorted(groups.items()))


def refit_weights(rows, constants, name, coverage):
    def build(*values):
        return replace(constants, **{name: Weights(*values)})

    bounds = list(zip(astuple(LEAST), astuple(MOST), strict=True))
    return refit(rows, astuple(getattr(constants, name)), bounds, build, coverage)


def refit_shared(rows, constants, names, coverage):
    def build(*values):
        return replace(constants, **dict(zip(names, values, strict=True)))

    start = [getattr(constants, name) for name in names]
    return refit(rows, start, [SHARED[name] for name in names], build, coverage)


def informed(rows, name):
    """Whether any figure's interval depends on this constant."""
    ends = (replace(CALIBRATION, **{name: value}) for value in SHARED[name])
    return scores(rows, next(ends)) != scores(rows, next(ends))


def calibrate(rows, shared, coverage):
    groups, fitted = by_weights(rows), CALIBRATION
    shared = [name for name in shared if informed(rows, name)]
    for again in (False, True):
        if again and shared:
            fitted = refit_shared(rows, fitted, shared, coverage)
        for name, own in groups.items():
            fitted = refit_weights(own, fitted, name, coverage)
    print("\n| figures | count | held now | half-width | held refitted | half-width |")
    print("|---" * 6 + "|")
    for name, own in (*groups.items(), ("all", rows)):
        both = (scores(own, constants) for constants in (CALIBRATION, fitted))
        cells = " | ".join(f"{held:.1%} | {half:.2%}" for held, _, half in both)
        print(f"| {name} | {len(own)} | {cells} |")
    print("\nFor estimators/building/calibration.py:")
    for name in groups:
        print(f"    {name}: Weights = Weights{astuple(getattr(fitted, name))}")
    for name in shared:
        print(f"    {name}: float = {getattr(fitted, name)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--coverage", type=float, default=0.95)
    parser.add_argument(
        "--also", nargs="+", choices=SHARED, default=[], help="shared constants to refit too"
    )
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    cases = [t.parent for folder in options.folders for t in sorted(folder.rglob("truth.json"))]
    rows = []
    for path in filter(Path.exists, (case / name for case in cases for name in STUDIES)):
        try:
            rows += figures(path, *error_terms(path, options.cache))
        except InputError as error:
            print(f"Left out: {error}")
    if not rows:
        parser.error("no case in these folders has a modelled figure with a truth")
    calibrate(rows, options.also, options.coverage)


if __name__ == "__main__":
    main()
