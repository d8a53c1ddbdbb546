"""Learn a controller from each of the suite's logs, and measure it in EnergyPlus.

    python -m benchmarks.learn SUITE report --record learn.jsonl

SUITE is the folder that benchmarks/suite/make.py wrote. Each finished row is added to the record,
and a second run goes on from there. Costs are shown as ratios to the logging controller's.
"""

import argparse
import json
import time
from pathlib import Path

import polars as pl

from benchmarks.learn.foresight import foresight
from benchmarks.learn.rivals import tuned_rule, unguarded
from forerun.estimators.building.baseline import baseline
from forerun.learning.building.imitation import pretrain
from forerun.study.building.learn import learn
from forerun.study.load import load_study
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import simulate
from forerun.testbeds.truth import costs_over, run_candidate

ROWS = ("learned", "tuned rule", "imitation", "no safeguards", "foresight")
OTHER_WEATHER = {  # a city with another climate, and the same season
    **{"newark": "denver", "illinois": "colorado-springs", "oklahoma-city": "newark"},
    **{"denver": "illinois", "colorado-springs": "newark"},
    **{"orlando": "las-vegas", "miami": "las-vegas", "las-vegas": "orlando"},
    **{"chicago": "golden", "sterling": "boulder", "golden": "sterling", "boulder": "chicago"},
    **{"fresno": "tampa", "phoenix": "tampa", "tampa": "fresno"},
}


def controller_for(row, study, scenario, runs):
    """The policy, or None, and what else the row has to say."""
    if row == "imitation":
        return pretrain(study.log)[-1].policy, {}
    if row == "no safeguards":
        return unguarded(study), {}
    if row == "foresight":
        return foresight(study, scenario, runs.get("learned") or runs["logger"]), {}
    if row == "tuned rule":
        study = tuned_rule(study, scenario)
    result, controller = learn(study)
    costs = result.policies["learned"].costs
    predicted = {n: c.estimate and c.estimate / result.baseline[n] for n, c in costs.items()}
    notes = {"certified": controller is not None, "message": result.learned.message}
    return controller and controller.policy, notes | {"predicted": predicted}


def measure(case, rows, elsewhere):
    study, home = load_study(case / "study.toml"), Scenario.read(case / "testbed.json")
    places = {"own": home}
    if elsewhere:
        places["other"] = home.changed(weather=OTHER_WEATHER[home.weather])
    logged = {place: simulate(scenario) for place, scenario in places.items()}
    limit = study.limits_for(baseline(study.log, study.costs))["comfort"]
    runs = {"logger": logged["own"]}
    for row in rows:
        started = time.process_time()
        policy, notes = controller_for(row, study, home, runs)
        entry = {"case": case.name, "row": row, "seconds": time.process_time() - started, **notes}
        for place, scenario in places.items():
            if policy is None or (place == "other" and row == "foresight"):
                continue
            run = run_candidate(study.log, scenario, policy)
            runs.setdefault(row, run)
            before, after = (
                costs_over(each, study.log, study.costs) for each in (logged[place], run)
            )
            entry[f"{place} energy"] = after[study.minimise] / before[study.minimise]
            entry[f"{place} comfort"] = after["comfort"] / before["comfort"]
            entry[f"{place} held"] = after["comfort"] <= study.limits_for(before)["comfort"]
            if place == "other":
                entry["other under the study's limit"] = after["comfort"] <= limit
        yield entry


def summary(entries):
    """A run that is not certified keeps the logging controller, and saves nothing."""
    table = pl.DataFrame(entries, infer_schema_length=None)
    columns = [pl.len().alias("cases"), pl.col("seconds").mean().round(0)]
    if "certified" in table.columns:
        columns.append(pl.col("certified").sum())
    for place in (each for each in ("own", "other") if f"{each} energy" in table.columns):
        columns += [
            (100 - 100 * pl.col(f"{place} energy").fill_null(1).mean()).alias(f"{place} saved %"),
            pl.col(f"{place} comfort").mean(),
            pl.col(f"{place} comfort").max().alias(f"{place} worst"),
            pl.col(f"{place} held").sum(),
        ]
    columns.append(pl.col("^.* limit$").sum())
    by_case = table.select(pl.exclude("message", "predicted", "^.* (held|limit)$"))
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(by_case.sort("row", maintain_order=True))
        print(table.group_by("row", maintain_order=True).agg(columns))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("part", choices=("tune", "report"))
    parser.add_argument("--record", type=Path, required=True)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--only", nargs="+", default=[""], help="beginnings of case names")
    parser.add_argument("--own-weather", action="store_true", help="skip the other weather")
    options = parser.parse_args()
    options.record.touch()
    entries = [json.loads(line) for line in options.record.read_text().splitlines()]
    done = {(entry["case"], entry["row"]) for entry in entries}
    # Savings are judged on a meter, and the blind logs are made to be unanswerable.
    cases = [
        case
        for case in sorted((options.suite / options.part).iterdir())
        if case.name.startswith(tuple(options.only))
        and not (case.name.startswith("blind") or case.name.endswith("nometer"))
    ]
    for case in cases:
        rows = [row for row in options.rows if (case.name, row) not in done]
        for entry in measure(case, rows, not options.own_weather) if rows else ():
            entries.append(entry)
            with options.record.open("a") as record:
                print(json.dumps(entry, default=bool), file=record)
    names = {case.name for case in cases}
    summary([each for each in entries if each["case"] in names and each["row"] in options.rows])


if __name__ == "__main__":
    main()
