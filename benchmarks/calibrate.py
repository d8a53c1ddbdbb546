"""Refit the constants of replay's intervals: python benchmarks/calibrate.py FOLDER... --cache DIR

A folder is a case, or holds cases: a study.toml or described.toml, beside a truth.json. Each study
is evaluated once and its error terms are cached, so empty the cache when the model changes. The
fit seeks the least mean interval score (Gneiting and Raftery, 2007) at the target coverage. Give
it tuning cases only, and report on others.
"""

import argparse
import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import ConfigDict, TypeAdapter
from scipy.optimize import minimize

from forerun.core.errors import InputError
from forerun.dynamics.fit.building import fit_building
from forerun.estimators.building.calibration import CALIBRATION
from forerun.estimators.building.intervals import ErrorTerms
from forerun.estimators.building.replay import replay
from forerun.estimators.building.support import Support
from forerun.study.load import load_study

STUDIES = ("study.toml", "described.toml")
BOUNDS = {
    "spread": (0.5, 5),
    "change": (0.002, 0.5),
    "departure": (0.002, 0.5),
    "vanishing_floor": (0.02, 1),
    "excitation_power": (0.05, 2),
    "excitation_cap": (1, 10),
    "setpoint_excitation_cap": (1, 10),
    "unmetered": (1, 5),
    "setpoint": (1, 5),
    "no_outdoor": (1, 10),
    "fragmentation": (1, 50),
    "extrapolation": (0.05, 10),
    "tolerated_misfit": (0.1, 1.5),
}
ALPHA = 0.05
SHRINKAGE = 0.02  # towards today's values, so that a constant with little evidence moves little
SHORTFALL = 100  # the price of coverage below the target
TERMS = TypeAdapter(
    dict[str, dict[str, ErrorTerms]], config=ConfigDict(ser_json_inf_nan="constants")
)


def error_terms(path, cache):
    """For each candidate, the terms of each cost that was not withheld."""
    key = hashlib.sha256(bytes(path.resolve()) + path.read_bytes()).hexdigest()[:12]
    stored = cache / f"{path.parent.name}-{key}.json"
    if not stored.exists():
        study = load_study(path)
        building = fit_building(study.log)
        found = replay(study.log, building, study.policies, study.costs, Support.of(building))
        stored.write_bytes(TERMS.dump_json({name: each.terms for name, each in found.items()}))
    return TERMS.validate_json(stored.read_bytes())


def figures(path, cache):
    """Each modelled figure's terms, its truth, and the scale on which it is scored."""
    truth = json.loads((path.parent / "truth.json").read_text())
    terms, rows, withheld = error_terms(path, cache), [], 0
    for name in (name for name in truth["policies"] if name in terms):
        for cost, value in truth["policies"][name].items():
            found, scale = terms[name].get(cost), max(abs(value), abs(truth["baseline"][cost]))
            withheld += found is None
            if found and found.inflation and scale:
                rows.append((found, value, scale))
    print(f"{path}: {len(rows)} modelled figures, {withheld} withheld")
    return rows


def scores(rows, constants):
    """Coverage, the mean interval score and the median half-width."""
    intervals = [(terms.interval(constants), truth, scale) for terms, truth, scale in rows]
    low, high, truth = np.array([(i.low / s, i.high / s, t / s) for i, t, s in intervals]).T
    miss = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    return np.mean(miss == 0), np.mean(high - low + 2 / ALPHA * miss), np.median(high - low) / 2


def refit(rows, names, coverage):
    start = np.log([getattr(CALIBRATION, name) for name in names])

    def constants(logs):
        # Rounded as they will be pasted, so that the coverage shown is theirs.
        values = (float(f"{value:.3g}") for value in np.exp(logs))
        return replace(CALIBRATION, **dict(zip(names, values, strict=True)))

    def loss(logs):
        held, score, _ = scores(rows, constants(logs))
        drift = np.sum((logs - start) ** 2)
        return np.log(score) + SHORTFALL * max(coverage - held, 0) + SHRINKAGE * drift

    # Coverage moves in steps, so the search takes no gradients.
    search = minimize(
        loss,
        start,
        method="Nelder-Mead",
        bounds=np.log([BOUNDS[name] for name in names]),
        options={"initial_simplex": [start, *(start + 0.4 * np.eye(len(names)))], "adaptive": True},
    )
    return constants(search.x)


def informed(rows, name):
    """Whether any figure's interval depends on this constant."""
    ends = (replace(CALIBRATION, **{name: value}) for value in BOUNDS[name])
    return scores(rows, next(ends)) != scores(rows, next(ends))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--coverage", type=float, default=0.95)
    parser.add_argument("--fit", nargs="+", choices=BOUNDS, default=list(BOUNDS))
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    cases = [t.parent for folder in options.folders for t in sorted(folder.rglob("truth.json"))]
    rows = []
    for path in filter(Path.exists, (case / name for case in cases for name in STUDIES)):
        try:
            rows += figures(path, options.cache)
        except InputError as error:
            print(f"Left out: {error}")
    names = [name for name in options.fit if rows and informed(rows, name)]
    if not names:
        parser.error("no figure in these folders depends on the constants to fit")
    fitted = refit(rows, names, options.coverage)
    for label, constants in (("now", CALIBRATION), ("refitted", fitted)):
        held, score, half = scores(rows, constants)
        print(f"{label}: {held:.1%} of {len(rows)} hold, score {score:.4f}, half-width {half:.2%}")
    if scores(rows, fitted)[0] < options.coverage:
        print(f"The search did not reach a coverage of {options.coverage:.0%}.")
    print("\nFor estimators/building/calibration.py:")
    for name in names:
        print(f"    {name}: float = {getattr(fitted, name)}")


if __name__ == "__main__":
    main()
