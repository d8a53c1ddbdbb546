"""Learn a controller from each case's log, and measure it in EnergyPlus.

    python -m benchmarks.learn CASE... --record learn.jsonl

A case is a folder that benchmarks/suite/make.py or benchmarks/plants/make.py wrote. Each finished
case is added to the record, and a second run goes on from there. Costs are ratios to today's.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from forerun.core.costs import Cost
from forerun.core.parser import parse
from forerun.core.signals import CLOCK
from forerun.study.building.learn import learn
from forerun.study.load import load_study
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import simulate
from forerun.testbeds.truth import costs_over, run_candidate

OTHER_WEATHER = {  # a city with another climate, and the same season
    **{"newark": "denver", "illinois": "colorado-springs", "oklahoma-city": "newark"},
    **{"denver": "illinois", "colorado-springs": "newark"},
    **{"orlando": "las-vegas", "miami": "las-vegas", "las-vegas": "orlando"},
    **{"chicago": "golden", "sterling": "boulder", "golden": "sterling", "boulder": "chicago"},
    **{"fresno": "tampa", "phoenix": "tampa", "tampa": "fresno", "san-francisco": "sterling"},
}
# For a kWh that the study's tariff leaves out. Its electricity is 0.12, and 0.36 at the peak.
PRICES = {"gas": 0.04, "heat": 0.12}


def with_bill(study):
    """A study with a tariff, set to minimise the bill for all its meters, and the bill's prices."""
    if "bill" not in study.costs:
        return study, {study.minimise: 1.0}
    prices = {"bill": 1.0} | {name: price for name, price in PRICES.items() if name in study.costs}
    text = " + ".join(f"{x} * ({study.costs[name].expression.text})" for name, x in prices.items())
    names, values = (*study.log.signals.names, *CLOCK), {"step_hours": study.log.step / 3600}
    total = Cost(parse(text, "total", names, study.log.step, values))
    return replace(study, costs={**study.costs, "total": total}, minimise="total"), prices


def best_candidate(case, study, prices):
    """The lowest bill of the case's own candidates that truly keep every limit."""
    truth = json.loads((case / "truth.json").read_text())
    limits = study.limits_for(truth["baseline"])

    def bill(costs):
        return sum(price * costs[name] for name, price in prices.items())

    passing = [c for c in truth["policies"].values() if all(c[n] <= x for n, x in limits.items())]
    return min(map(bill, [truth["baseline"], *passing])) / bill(truth["baseline"])


def safeguards(log, logged, run):
    """The worst of each: travel as a share of what is allowed, and K beyond the logged range."""
    travel = [
        _travel(run, name) / max(1.5 * _travel(logged, name), high - low)
        for name, (low, high) in log.signals.actions.items()
    ]
    zones = tuple(name for name in log.signals.states if 5 < log.column(name).mean() < 32)
    was, now = logged.matrix(zones), run.matrix(zones)
    beyond = max((was.min(0) - now.min(0)).max(), (now.max(0) - was.max(0)).max())
    return {"travel": max(travel), "beyond K": beyond}


def _travel(log, action):
    return np.abs(np.diff(log.column(action))).mean() * log.steps_per_day


def _share(cost, limit):
    """Today's controller may cost nothing, and then the limit is 0."""
    return cost / limit if limit else np.inf if cost else 0.0


def measure(case, elsewhere, network):
    file = case / "described.toml"
    study, prices = with_bill(load_study(file if file.exists() else case / "study.toml"))
    study = replace(study, learn=replace(study.learn, network=network))
    started = time.process_time()
    result, controllers = learn(study)
    entry = {
        "case": case.name,
        "seconds": time.process_time() - started,
        "certified": result.learned.certified,
        "message": result.learned.message,
        "rule": result.learned.rule,
        "with network": network,
        "candidate": best_candidate(case, study, prices),
    }
    if not controllers:
        return entry
    main, log = study.minimise, study.log
    entry["predicted"] = result.policies["learned"].costs[main].estimate / result.baseline[main]
    home = Scenario.read(case / "testbed.json")
    places = {"own": home, "other": home.changed(weather=OTHER_WEATHER[home.weather])}
    for place, scenario in list(places.items())[: 1 + elsewhere]:
        logged = simulate(scenario)
        before = costs_over(logged, log, study.costs)
        for folder, controller in controllers.items():
            if folder == "network" and place == "other":
                continue
            label = place if folder == "controller" else folder
            run = run_candidate(log, scenario, controller.policy, logged)
            after, limits = costs_over(run, log, study.costs), study.limits_for(before)
            entry[f"{label} cost"] = after[main] / before[main]
            entry[f"{label} of limit"] = max(_share(after[name], x) for name, x in limits.items())
            entry |= safeguards(log, logged, run) if label == "own" else {}
    return entry


def summary(entries):
    """A run that is not certified keeps today's controller, and saves nothing."""
    table = pl.DataFrame([each | {"rule": None} for each in entries], infer_schema_length=None)
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(table.drop("message", "rule"))
    costs = np.array([each.get("own cost", 1.0) for each in entries])
    print(f"certified: {table['certified'].sum()} of {len(table)}")
    print(f"mean saving: {1 - costs.mean():.1%}")
    print(f"better than every passing candidate: {(costs < table['candidate'].to_numpy()).sum()}")
    for column in (name for name in table.columns if name.endswith("of limit")):
        print(f"{column}: {(table[column] <= 1).sum()} of {table[column].count()} within")
    if pairs := [each for each in entries if each["with network"] and each["certified"]]:
        rule = sum(1 - each["own cost"] for each in pairs if each["rule"])
        network = sum(1 - each.get("network cost", each["own cost"]) for each in pairs)
        print(f"the rule's share of the network's saving: {rule / network:.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--record", type=Path, required=True)
    parser.add_argument("--own-weather", action="store_true", help="skip the other weather")
    parser.add_argument("--no-network", action="store_true", help="search only the rule")
    options = parser.parse_args()
    options.record.touch()
    entries = {e["case"]: e for e in map(json.loads, options.record.read_text().splitlines())}
    for case in (each for each in options.cases if each.name not in entries):
        entries[case.name] = measure(case, not options.own_weather, not options.no_network)
        with options.record.open("a") as record:
            print(json.dumps(entries[case.name]), file=record)
    summary([entries[case.name] for case in options.cases])


if __name__ == "__main__":
    main()
