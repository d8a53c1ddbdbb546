"""Plan an experiment for each log that asks for one, run it in EnergyPlus, and evaluate again.

python -m benchmarks.trials.experiments FOLDER...   (each with a study.toml and a testbed.json)
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import forerun
from benchmarks.trials.cases import as_frame, logging_rule
from forerun.cli import cache
from forerun.study.load import load_study
from forerun.testbeds.cases import as_logged
from forerun.testbeds.controllers import from_rule
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import simulate


def following(scenario, schedule):
    """Today's controller with the schedule on top. It remembers its own output, not the sum."""
    state = {}

    def act(log, row):
        actions = log.signals.actions
        if not state:
            own = {name: log.columns[name].copy() for name in actions}
            state["view"] = replace(log, columns={**log.columns, **own})
            state["rule"] = from_rule(logging_rule(scenario), log, "today's controller")
            state["rows"] = {}
            for move in schedule.iter_rows(named=True):
                times = (log.time >= np.datetime64(move["start"])) & (
                    log.time < np.datetime64(move["end"])
                )
                state["rows"] |= {(at, move["signal"]): move for at in np.flatnonzero(times)}
        sent = []
        for name, value in zip(actions, state["rule"](state["view"], row), strict=True):
            own = state["view"].columns[name][row] = np.clip(value, *actions[name])
            move = state["rows"].get((row, name), {"add": 0})
            sent.append(move["set"] if move["add"] is None else own + move["add"])
        return sent

    return act


def standing(result):
    policies = result.policies.values()
    withheld = sum(any(cost.estimate is None for cost in it.costs.values()) for it in policies)
    asking = sum(bool(it.experiments) for it in policies)
    return f"{withheld} of {len(policies)} withheld, {asking} ask"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--hours", help="in which the experiments may act")
    options = parser.parse_args()
    cache.enable()
    for folder in options.folders:
        before = forerun.evaluate(folder)
        asked = {each.signal for it in before.policies.values() for each in it.experiments}
        if not asked:
            print(f"{folder.name}: asks for no experiment", flush=True)
            continue
        start = load_study(folder).log.dates[-1] + 1
        scenario = Scenario.read(folder / "testbed.json")
        plan = forerun.trial(folder, action=sorted(asked), start=str(start), hours=options.hours)
        schedule = pl.read_csv(plan.files()["schedule.csv"], try_parse_dates=True)
        longer = scenario.changed(days=scenario.days + plan.trial.days)
        tested = as_frame(as_logged(simulate(longer, following(longer, schedule)), longer))
        after = forerun.evaluate(folder, tested.rename({"time": "timestamp"}))
        print(f"{folder.name}: {plan.sentence} {[each.code for each in plan.findings]}")
        print(f"  before: {standing(before)}; after: {standing(after)}", flush=True)


if __name__ == "__main__":
    main()
