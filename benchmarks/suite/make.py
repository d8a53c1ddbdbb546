"""Generate the suite's cases in EnergyPlus: python -m benchmarks.suite.make FOLDER [PART...]

A case is a folder with log.csv, study.toml, testbed.json and truth.json. Finished ones are kept.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from benchmarks.suite.cases import Recipe, recipes
from forerun.core.costs import Cost
from forerun.core.parser import parse
from forerun.testbeds.cases import make_case
from forerun.testbeds.controllers import from_rule
from forerun.testbeds.simulation import simulate
from forerun.testbeds.truth import costs_over


def make(recipe: Recipe, folder: Path) -> None:
    case = make_case(recipe.scenario, recipe.tuning)
    log = case.log
    if recipe.blind:
        # A retune that leaves the rule as it was, such as a lead on a constant, asks nothing.
        changed = {
            name: rule for name, rule in case.candidates.items() if rule != case.scenario.rule
        }
        case = replace(case, candidates=changed)
    costs = {name: Cost(parse(text, name, log.signals.names)) for name, text in case.costs.items()}
    truth = {
        "blind": recipe.blind,
        "baseline": costs_over(log, log, costs),
        "policies": {
            name: costs_over(simulate(case.scenario, from_rule(rule, log, name)), log, costs)
            for name, rule in case.candidates.items()
        },
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (case.files() | {"truth.json": json.dumps(truth, indent=1)}).items():
        (folder / name).write_text(text)


def make_missing(suite: Path, part: str, only: str = "") -> None:
    for name, recipe in recipes(part).items():
        if only in name and not (suite / part / name / "truth.json").exists():
            make(recipe, suite / part / name)
            print(f"made {part}/{name}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["tune", "report"])
    parser.add_argument("--only", default="", help="cases whose name contains this")
    options = parser.parse_args()
    for part in options.parts:
        make_missing(options.folder, part, options.only)
