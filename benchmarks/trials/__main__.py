"""Four-week trials in EnergyPlus: verify against its rivals, and the plan against what came.

python -m benchmarks.trials CACHE report [--trials N] [--only TEXT]
"""

import argparse
import json
from pathlib import Path

import numpy as np
import polars as pl

import forerun
from benchmarks.trials import rivals
from benchmarks.trials.cases import DAYS, PARTS, logging_rule, sites
from forerun.cli import cache
from forerun.estimators.building.trials.randomise import schedules
from forerun.study.load import load_study


def wrong_table(site, number):
    """By turns, the wrong plant and plant that works the wrong way."""
    signals = site.study["signals"]
    action, meter = next(iter(signals["actions"])), signals["meters"][0]
    way = ("heating", "cooling")[number % 2]
    part = {"kind": "direct", "power": action}
    if action in ("heating_setpoint", "heat_sp", "cool_sp"):
        part = {"kind": "air", f"{way}_setpoint": action, "running": "hour < 9"}
    return {"equipment": {"plant": part | {way: {"by": "compressor", "meter": meter}}}}


def scores(site, result, truth, **labels):
    """Each cost's error and half-width, in points of its true baseline."""
    for name, cost in result.policies["new"].costs.items():
        change, point = cost.change, site.today[name] / 100
        given = change.estimate is not None
        yield labels | {
            "site": site.name,
            "cost": name,
            "error": (change.estimate - truth[name]) / point if given else None,
            "half": (change.high - change.low) / 2 / point if given else None,
            "holds": given and change.low <= truth[name] <= change.high,
            "strayed": len(result.trial.not_followed),
            "modelled": all(each.code != "regression-alone" for each in result.findings),
        }


def draw(site, number, block):
    """Long blocks leave few schedules, and one that came up before would count twice."""
    rng, found = np.random.default_rng(site.scenario.seed), {}
    while len(found) <= number:
        (on,) = schedules(DAYS, block, site.start.weekday(), rng)
        found[on.tobytes()] = on
    return on


def trial_rows(site, number, plan):
    on = draw(site, number, plan["block_days"])
    log, schedule = site.run(on), site.schedule(on)
    study = load_study(site.study, log)
    during = study.log.select(study.log.time >= np.datetime64(site.start))
    for row in scores(site, forerun.verify(site.study, log, schedule=schedule), site.truth):
        name, point = row["cost"], site.today[row["cost"]] / 100
        for key, rival in (
            ("daily", rivals.daily_regression),
            ("towt", rivals.time_of_week_and_temperature),
        ):
            row[key] = (rival(during, study.costs, name, on) - site.truth[name]) / point
        yield row | {"run": "plain", "planned": plan["half_widths"][name] / point}
    result = forerun.verify(site.study | wrong_table(site, number), log, schedule=schedule)
    yield from scores(site, result, site.truth, run="wrong table")
    same = {"new": logging_rule(site.scenario)}
    result = forerun.verify(site.study, site.run([False] * DAYS), schedule=schedule, policies=same)
    yield from scores(site, result, dict.fromkeys(site.truth, 0.0), run="no effect")


def plan_for(site):
    log = site.run([False] * DAYS)
    earlier = log.filter(pl.col("time").dt.date() < site.start)
    return forerun.trial(site.study, earlier, policy="new", start=site.start).trial.model_dump()


def kept(path, make):
    """Finished work is kept, so that a run can be resumed. Empty the folder to start afresh."""
    if not path.exists():
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--trials", type=int, default=3, help="for each building")
    parser.add_argument("--only", default="", help="buildings whose name holds this")
    options, rows = parser.parse_args(), []
    (folder := options.cache / "results").mkdir(parents=True, exist_ok=True)
    cache.enable()
    for site in (each for each in sites(options.part, options.cache) if options.only in each.name):
        plan = kept(folder / f"{site.name}.json", lambda site=site: plan_for(site))
        for number in range(options.trials):
            path = folder / f"{site.name}-{number}.json"
            rows += kept(path, lambda n=number, s=site, p=plan: list(trial_rows(s, n, p)))
        print(f"{site.name}: blocks of {plan['block_days']:g} days", flush=True)
    table = pl.DataFrame(rows, infer_schema_length=None)
    figures = [
        pl.len(),
        *(pl.col(name).pow(2).mean().sqrt() for name in ("error", "daily", "towt")),
        pl.col("holds", "half", "planned", "modelled").mean(),
        pl.col("strayed").sum(),
    ]
    with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=2, tbl_width_chars=160):
        print(table.filter(run="plain").group_by("cost", "site").agg(figures).sort("cost", "site"))
        print(table.group_by("cost", "run").agg(figures).sort("cost", "run"))


main()
