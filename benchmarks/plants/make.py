"""Generate the cases in EnergyPlus: python -m benchmarks.plants.make FOLDER [PART...]

A case is a folder with log.csv, testbed.json, truth.json and two studies: described.toml states
the building's equipment, and study.toml does not. Finished cases are kept.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from benchmarks.plants.cases import PARTS, Recipe, kind_of, recipes
from forerun.study.building.study import BuildingStudy
from forerun.study.load import load_study
from forerun.testbeds.cases import make_case
from forerun.testbeds.truth import costs_over, run_candidate


def make(recipe: Recipe, folder: Path) -> None:
    scenario = recipe.scenario
    case = make_case(scenario)
    drawn = scenario.random("candidates").permutation([*case.candidates])[: recipe.candidates]
    kept = {name: rule for name, rule in case.candidates.items() if name in drawn}
    case = replace(case, candidates=kept)
    studies = {"described.toml": case.study(), "study.toml": case.study(described=False)}
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (case.files() | studies).items():
        (folder / name).write_text(text)
    study = load_study(folder / "described.toml")
    assert isinstance(study, BuildingStudy)
    log, costs = study.log, study.costs
    truth = {
        "kind": kind_of(scenario),
        "baseline": costs_over(log, log, costs),
        "policies": {
            name: costs_over(run_candidate(log, scenario, policy), log, costs)
            for name, policy in study.policies.items()
        },
    }
    (folder / "truth.json").write_text(json.dumps(truth, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose name has one of these")
    options = parser.parse_args()
    for part in options.parts:
        for name, recipe in recipes(part).items():
            folder = options.folder / part / name
            if any(each in name for each in options.only) and not (folder / "truth.json").exists():
                make(recipe, folder)
                print(f"made {part}/{name}", flush=True)


if __name__ == "__main__":
    main()
