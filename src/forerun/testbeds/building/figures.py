"""The counterparts of figures 2 to 4 in Chen et al. (2020)."""

from collections.abc import Mapping, Sequence

import numpy as np

from forerun.core.charts import Chart, Series
from forerun.core.timeline import Packed, Timeline
from forerun.dynamics.arx import Arx
from forerun.dynamics.rollout.episodes import Episodes, Run, midnights, windows
from forerun.dynamics.rollout.simulate import simulate
from forerun.logs.log import Log
from forerun.study.building.charts import rounded
from forerun.study.building.study import BuildingStudy
from forerun.study.result import Result
from forerun.testbeds.building.scores import column

SHOWN_DAYS = 4
MEASURED = "in EnergyPlus"


def pretraining(losses: Sequence[float], result: Result) -> list[Chart]:
    epochs = [float(epoch) for epoch in range(1, len(losses) + 1)]
    energy, comfort = (column(result, cost, "measured").tolist() for cost in ("energy", "comfort"))
    logged = [result.baseline["energy"]], [result.baseline["comfort"]]
    points = [
        Series("the ten policies", energy, comfort, style="points"),
        Series("logged P controller", logged[0], [*logged[1]], style="points", reference=True),
    ]
    loss = Series("loss", epochs, [*losses])
    return [
        Chart("results", "Figure 2a. Imitation loss", "epoch", "loss", [loss], log_y=True),
        Chart("results", "Figure 2b. True daily costs", "energy", "comfort", points),
    ]


def arx_days(study: BuildingStudy, models: Arx, name: str, run: Log) -> list[Chart]:
    """One policy in the ARX model, which restarts from the log each midnight, and in EnergyPlus."""
    log, day = study.log, round(study.log.steps_per_day)
    rows = 7 * day + np.arange(SHOWN_DAYS * day)  # from the second Monday
    episodes = Episodes([[Run(each) for each in rows.reshape(SHOWN_DAYS, day)]])
    fit, policies = models.take(np.array([0])), {name: study.policies[name]}
    trace = dict(simulate(log, fit, episodes, policies, study.costs, rows))[name].trace
    times = log.time[rows].astype("datetime64[m]").astype(str).tolist()
    return [
        Chart(
            "results",
            f"Figure 3a. {signal} under {name}",
            "Time",
            signal,
            [
                Series("logged", times, rounded(log.column(signal)[rows]), reference=True),
                Series("in the ARX model", times, rounded(trace[signal][:, 0])),
                Series(MEASURED, times, rounded(run.column(signal)[rows]), style="dashed"),
            ],
        )
        for signal in (*log.signals.states, *log.signals.actions)
    ]


def arx_bootstrap(study: BuildingStudy, models: Arx, name: str, result: Result) -> list[Chart]:
    """The distribution of one policy's costs over the refits."""
    log, policies = study.log, {name: study.policies[name]}
    runs = simulate(log, models, windows(log, midnights(log)), policies, study.costs, exact=False)
    figures, charts = dict(runs)[name].figures(study.costs), []
    for cost in ("energy", "comfort"):
        refits, found = np.sort(figures[cost][1:]), result.policies[name].costs[cost]
        marks = {
            "estimate": found.estimate,
            "bias-corrected": found.bias_corrected,
            MEASURED: found.measured,
        }
        series = [
            Series("refits", refits.tolist(), np.linspace(0, 1, len(refits)).tolist()),
            *(Series(label, [x, x], [0, 1], style="dashed") for label, x in marks.items() if x),
        ]
        title = f"Figure 3b. Bootstrap of {name}'s {cost}"
        charts.append(Chart("results", title, cost, "share of refits below", series))
    return charts


def add_truth(timeline: Timeline | None, runs: Mapping[str, Log]) -> None:
    """Put what happened in EnergyPlus beside each predicted trajectory, as figure 3a does."""
    for name, run in timeline.runs.items() if timeline and not timeline.thinned else ():
        run.measured = {signal: Packed.of(runs[name].column(signal)) for signal in run.values}


def against_truth(result: Result) -> list[Chart]:
    charts = []
    for cost in result.baseline:
        truth = column(result, cost, "measured")
        estimate, low, high = (
            rounded(column(result, cost, field)) for field in ("estimate", "low", "high")
        )
        ends = [float(truth.min()), float(truth.max())]
        series = [
            Series(result.method, truth.tolist(), estimate, low, high, style="points"),
            Series("a perfect estimate", ends, [*ends], style="dashed"),
        ]
        title = f"Figure 4. Estimated and true {cost}"
        charts.append(Chart("results", title, MEASURED, "estimate, with its 95% interval", series))
    return charts
