"""Results with made-up figures, for tests of how they are shown."""

import math
from datetime import datetime, timedelta

import numpy as np

from forerun.api.result import Result
from forerun.core.charts import Chart, Series, Table
from forerun.core.estimates import Estimate
from forerun.core.findings import Experiment, Finding
from forerun.core.timeline import Gap, Packed, Run, Timeline, Trend
from forerun.study.result import BadDay, CostResult, Measure, Period, PolicyResult, Provenance

BASELINE = {"heat": 200.0, "comfort": 50.0}


def cost(base, change, spread=2.0, **more):
    if change is None:
        return CostResult(estimate=None, low=None, high=None, **more)
    return CostResult(
        estimate=base + change,
        low=base + change - spread,
        high=base + change + spread,
        change=Estimate(change, change - spread, change + spread),
        **more,
    )


def policy(heat, comfort=0.0, verdict="pass", rank=1, **more):
    costs = {"heat": cost(200, heat), "comfort": cost(50, comfort)}
    return PolicyResult(costs=costs, verdict=verdict, rank=rank, **more)


def result(policies, **more):
    fields = {"method": "replay", "baseline": BASELINE, "limits": {"comfort": 52.5}}
    return Result(**{**fields, "ranked_by": "heat", "policies": policies, **more})


def trajectory(name, steps=672):
    start = datetime(2024, 1, 1)
    times = [(start + timedelta(minutes=15 * step)).isoformat() for step in range(steps)]
    wave = [20 + math.sin(step / 15) for step in range(steps)]
    band = [[value + shift for value in wave] for shift in (-0.5, -0.7, -0.3)]
    series = [Series("logged", times, wave, reference=True), Series(name, times, *band)]
    return Chart("trajectories", name, name, name, series, name, policy=name)


def named(text):
    """A result with `text` in every place that a user can name."""
    days = [BadDay(date="2024-01-02", estimate=3, baseline=2)]
    candidate = PolicyResult(
        costs={text: cost(200, -20, worst_days=days)},
        verdict="pass",
        rank=1,
        outside_range=0.1,
        experiments=[Experiment(signal=text, size=2, hold_hours=2, days=14)],
        rule=[text],
        description=text,
    )
    values = Packed.of(np.sin(np.arange(200) / 9))
    timeline = Timeline(
        seconds=Packed.of(1704067200 + 900.0 * np.arange(200), unit=1),
        step_seconds=900,
        trends=[Trend(name=text, role="state", unit=text, values=values, guides=[text])],
        runs={text: Run(values={text: values})},
        occupancy=text,
        gaps=[Gap(start="2024-01-01T00:00", end="2024-01-03T00:00", cause=text)],
    )
    bars = Series(text, [text, "other"], [1.0, 2.0], style="bars")
    return Result(
        method="replay",
        title=text,
        baseline={text: 200},
        limits={text: 210},
        ranked_by=text,
        measures={text: Measure(kind="money", unit=text, in_totals=True)},
        timeline=timeline,
        definitions={text: text},
        policies={text: candidate, text + "2": candidate, text + "3": candidate},
        findings=[Finding(text, text, "warning", text)],
        period=Period(start="2024-01-01", end="2024-01-08", step_seconds=900, days=7),
        charts=[trajectory(text), trajectory(text + "2"), Chart("data", text, "", "", [bars])],
        tables=[Table("results", text, [text], [[text], [1.5], [None]], text)],
        provenance=Provenance(version="0", seed=0, inputs={text: "0" * 64}, options={text: text}),
    )
