"""The charts of a building's candidate: its trajectories, and where it leaves the log's range."""

import numpy as np

from forerun.core.charts import Chart, Series
from forerun.estimators.building.assessment import Assessment
from forerun.logs.log import Log
from forerun.study.building.reference import Reference


def rounded(values: np.ndarray) -> list[float | None]:
    return np.where(np.isfinite(values), np.round(values, 3), None).tolist()  # type: ignore[call-overload]


def stamps(log: Log, rows: np.ndarray) -> list[str]:
    return log.time[rows].astype("datetime64[m]").astype(str).tolist()


def candidate_charts(log: Log, name: str, found: Assessment, reference: Reference) -> list[Chart]:
    times = stamps(log, found.traced)
    charts = [
        Chart(
            "trajectories",
            f"{signal} under {name}",
            "Time",
            signal,
            [
                Series(reference.label, times, rounded(reference.trajectory(signal, found.traced))),
                Series(name, times, rounded(middle), rounded(low), rounded(high)),
            ],
            "The band holds the middle 95% of the models.",
            policy=name,
        )
        for signal, (low, middle, high) in found.bands.items()
    ]
    if found.outside is not None and found.outside.max() > 0.01:
        dates = log.dates[found.days].astype(str).tolist()
        series = Series(name, dates, rounded(100 * found.outside), style="bars")
        caption = "Steps on which a state or an action lies outside everything in the log."
        title = f"Where {name} leaves the log's range"
        charts.append(Chart("range", title, "Day", "% of the day", [series], caption, policy=name))
    return charts
