"""Score replay on flawed logs: python -m benchmarks.suite.flawed FOLDER tune|report --suite SUITE

Cases that FOLDER lacks are generated first. Those with a flawed logger are made from the clean
cases in SUITE. The two parts have the same flaws, in different buildings.
"""

import argparse
import json
from pathlib import Path

import polars as pl
from polars import col

import forerun
from benchmarks.suite.flawed import loggers, plants
from benchmarks.suite.scores import HOLDS, WITHHELD, as_text

FAULTS = {"meter-clock", "dead-meter", "frozen-meter", "plant-off"}


def rows(case: Path) -> list[dict]:
    """One row for each candidate and cost."""
    truth, result = json.loads((case / "truth.json").read_text()), forerun.evaluate(case)
    found = {f.code for f in result.findings if f.code in FAULTS or f.severity == "refusal"}
    return [
        {
            "case": case.name,
            "candidate": name,
            "passed": result.policies[name].verdict == "pass",
            "breaks": any(costs[cost] > limit for cost, limit in result.limits.items()),
            "cost": cost,
            "truth": value,
            **result.policies[name].costs[cost].model_dump(include={"estimate", "low", "high"}),
            "findings": ", ".join(sorted(found)),
        }
        for name, costs in truth["policies"].items()
        for cost, value in costs.items()
    ]


def scores(table: pl.DataFrame) -> pl.DataFrame:
    heat, candidates = col("cost") == "heat", pl.struct("case", "candidate")
    columns = {
        "figures": pl.len(),
        "withheld": WITHHELD.sum(),
        "held, %": 100 * HOLDS.filter(~WITHHELD).mean(),
        "heat error, %": 100 * (col("estimate") / col("truth") - 1).abs().filter(heat).mean(),
        "half-width, %": 50 * ((col("high") - col("low")) / col("truth")).filter(heat).median(),
        "passes": candidates.filter("passed").n_unique(),
        "false passes": candidates.filter("passed", "breaks").n_unique(),
    }
    by_case = table.group_by("case", maintain_order=True).agg(
        **columns, findings=pl.first("findings")
    )
    total = table.select(case=pl.lit("all"), **columns, findings=pl.lit(""))
    return pl.concat([by_case, total])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=["tune", "report"])
    parser.add_argument("--suite", type=Path, required=True)
    parser.add_argument("--only", default="", help="cases whose name contains this")
    parser.add_argument("--make", action="store_true", help="generate the cases, and stop")
    parser.add_argument("--csv", type=Path, help="write every estimate beside its truth")
    options = parser.parse_args()

    names = [name for name in (*plants.CASES, *loggers.CASES) if options.only in name]
    if not names:
        parser.error(f"no case's name contains {options.only!r}")
    cases = [options.folder / options.part / name for name in names]
    for case in (case for case in cases if not (case / "truth.json").exists()):
        if case.name in plants.CASES:
            plants.make(case.name, options.part, case)
        else:
            loggers.make(case.name, options.part, case, options.suite)
    if options.make:
        return
    floats = dict.fromkeys(("truth", "estimate", "low", "high"), float)
    table = pl.DataFrame([row for case in cases for row in rows(case)], schema_overrides=floats)
    if options.csv:
        table.write_csv(options.csv)
    print(as_text({"Flawed logs": scores(table)}))


if __name__ == "__main__":
    main()
