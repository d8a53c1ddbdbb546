"""Score estimators against EnergyPlus: python -m benchmarks.suite FOLDER tune|report

Cases that FOLDER lacks are generated first. See docs/testbeds.md for what each figure means.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import polars as pl

import forerun
from benchmarks.suite.cases import recipes
from benchmarks.suite.make import make_missing
from benchmarks.suite.scores import NO_CHANGE, report
from forerun.study.result import CostResult, PolicyResult, Result


def estimate(case: Path, method: str, reuse: bool) -> Result:
    stored = case / f"result-{method}.json"
    if not (reuse and stored.exists()):
        result = forerun.evaluate(case / "study.toml", method=method)
        stored.write_text(result.model_dump_json(exclude={"charts", "tables"}))
    return Result.model_validate_json(stored.read_text())


def nothing_changes(result: Result) -> Result:
    """Report the logged cost for every candidate, and pass it if the logged cost passes."""
    costs = {
        name: CostResult(estimate=value, low=None, high=None)
        for name, value in result.baseline.items()
    }
    holds = all(result.baseline[name] <= limit for name, limit in result.limits.items())
    same = PolicyResult(costs=costs, verdict="pass" if holds else "fail")
    policies = dict.fromkeys(result.policies, same)
    return result.model_copy(update={"method": NO_CHANGE, "policies": policies})


def rows(case: Path, result: Result, by_setpoint: bool) -> list[dict[str, Any]]:
    """One row for each candidate and cost."""
    truth = json.loads((case / "truth.json").read_text())
    return [
        {
            "case": case.name,
            "blind": truth["blind"],
            "by_setpoint": by_setpoint,
            "method": result.method,
            "candidate": name,
            "distance": name.split("_")[0],
            "verdict": result.policies[name].verdict,
            "of_limit": max(costs[cost] / limit for cost, limit in result.limits.items()),
            "cost": cost,
            "truth": value,
            **result.policies[name].costs[cost].model_dump(include={"estimate", "low", "high"}),
        }
        for name, costs in truth["policies"].items()
        for cost, value in costs.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=["tune", "report"])
    parser.add_argument("--methods", nargs="+", default=["replay", "arx"])
    parser.add_argument("--reuse", nargs="+", default=[], help="methods whose last results will do")
    parser.add_argument("--only", default="", help="cases whose name contains this")
    parser.add_argument("--by-case", action="store_true", help="add a line for each case")
    parser.add_argument("--csv", type=Path, help="write every estimate beside its truth")
    options = parser.parse_args()

    make_missing(options.folder, options.part, options.only)
    records = []
    for name, recipe in recipes(options.part).items():
        if options.only in name:
            case = options.folder / options.part / name
            results = [
                estimate(case, method, method in options.reuse) for method in options.methods
            ]
            for result in (*results, nothing_changes(results[0])):
                records += rows(case, result, recipe.scenario.kind.by_setpoint)
    if not records:
        parser.error(f"no case's name contains {options.only!r}")
    table = pl.DataFrame(
        records, schema_overrides=dict.fromkeys(("estimate", "low", "high"), float)
    )
    if options.csv:
        table.write_csv(options.csv)
    print(report(table, options.by_case))


if __name__ == "__main__":
    main()
