"""Score estimators on real plant: python -m benchmarks.plants FOLDER...

A FOLDER is a case or a folder of cases, such as `python -m benchmarks.plants.make` writes. See
docs/testbeds.md for what each figure means.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import polars as pl

import forerun
from benchmarks.plants.scores import report
from benchmarks.suite.scores import NO_CHANGE
from forerun.core.errors import InputError
from forerun.core.estimates import Estimate
from forerun.study.result import CostResult, PolicyResult, Result

FIGURES = ("estimate", "low", "high", "change", "change_low", "change_high")
WITHHELD = CostResult(estimate=None, low=None, high=None)


def estimate(study: Path, method: str, stored: Path, reuse: bool) -> Result:
    """A study that is refused outright gives no figures."""
    if not (reuse and stored.exists()):
        try:
            result = forerun.evaluate(study, method=method)
        except InputError as error:
            print(f"{study}, {method}: {error}", file=sys.stderr)
            result = Result(method=method, baseline={}, policies={})
        stored.parent.mkdir(parents=True, exist_ok=True)
        stored.write_text(result.model_dump_json(exclude={"charts", "tables"}))
    return Result.model_validate_json(stored.read_text())


def nothing_changes(truth: dict[str, Any], limits: dict[str, float]) -> Result:
    baseline = truth["baseline"]
    costs = {
        name: CostResult(estimate=value, low=None, high=None, change=Estimate(0))
        for name, value in baseline.items()
    }
    holds = all(baseline[name] <= limit for name, limit in limits.items())
    same = PolicyResult(costs=costs, verdict="pass" if holds else "fail")
    return Result(
        method=NO_CHANGE, baseline=baseline, policies=dict.fromkeys(truth["policies"], same)
    )


def rows(
    case: Path, truth: dict[str, Any], limits: dict[str, float], result: Result
) -> list[dict[str, Any]]:
    """One row for each candidate and cost. A case that names no kind is a kind of its own."""
    found = []
    for name, costs in truth["policies"].items():
        policy = result.policies.get(name, PolicyResult(costs={}))
        for cost, value in costs.items():
            figure = policy.costs.get(cost, WITHHELD)
            change = figure.change or Estimate()
            figures = figure.estimate, figure.low, figure.high, *vars(change).values()
            found.append(
                {
                    "case": f"{case.parent.name}/{case.name}",
                    "kind": truth.get("kind", case.name),
                    "method": result.method,
                    "candidate": name,
                    "verdict": policy.verdict or "",
                    "breaks": any(costs[each] > limit for each, limit in limits.items()),
                    "cost": cost,
                    "baseline": truth["baseline"][cost],
                    "truth": value,
                    **dict(zip(FIGURES, figures, strict=True)),
                }
            )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--study", choices=["described", "study"], default="described")
    parser.add_argument("--methods", nargs="+", default=["replay", "arx"])
    parser.add_argument("--only", default="", help="cases whose name contains this")
    parser.add_argument(
        "--reuse", nargs="*", metavar="METHOD", help="take the last results of these, or of all"
    )
    parser.add_argument("--results", type=Path, default=Path("out/plants"), help="kept here")
    parser.add_argument("--by-case", action="store_true", help="add a line for each case")
    parser.add_argument("--csv", type=Path, help="write every estimate beside its truth")
    options = parser.parse_args()

    reused = options.methods if options.reuse == [] else options.reuse or []
    files = [file for folder in options.folders for file in sorted(folder.glob("**/truth.json"))]
    records = []
    for case in (file.resolve().parent for file in files if options.only in file.parent.name):
        truth = json.loads((case / "truth.json").read_text())
        study, kept = case / f"{options.study}.toml", options.results / case.parent.name / case.name
        results = [
            estimate(study, method, kept / f"{options.study}-{method}.json", method in reused)
            for method in options.methods
        ]
        limits = {name: limit for result in results for name, limit in result.limits.items()}
        for result in (*results, nothing_changes(truth, limits)):
            records += rows(case, truth, limits, result)
    if not records:
        parser.error("no case was found: a case is a folder with a truth.json")
    numbers = dict.fromkeys(("baseline", "truth", *FIGURES), pl.Float64)
    table = pl.DataFrame(records, schema_overrides=numbers)
    if options.csv:
        table.write_csv(options.csv)
    print(report(table, options.by_case))


if __name__ == "__main__":
    main()
