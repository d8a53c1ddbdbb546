"""What the report says about the fitted model: its form, its errors on unseen days, its limits."""

import numpy as np

from forerun.core.charts import Chart, Series, Table
from forerun.core.findings import Finding
from forerun.dynamics.fit.building import Building
from forerun.estimators.building.calibration import CALIBRATION
from forerun.estimators.building.support import Support
from forerun.logs.log import Log
from forerun.study.building.charts import rounded, stamps
from forerun.study.building.plant_report import plant_tables

TRACED_DAYS, TRACED_STEPS = 7, 700


def model_findings(building: Building, support: Support) -> list[Finding]:
    log, outdoor, found = building.log, building.system.weather.outdoor, []
    if not outdoor:
        message = (
            "No disturbance looks like the outdoor temperature. Without it, the heat that a "
            "warmer or cooler zone needs is poorly known. Add it, from the log or an EPW file."
        )
        found.append(Finding("no-outdoor-temperature", message, "warning"))
    elif (
        log.column(outdoor).max() < 40 < log.mean(building.system.zones or log.signals.states).min()
    ):
        message = (
            f"{outdoor} is taken to be in the same unit as the states, which "
            "makes it cold throughout. If it is in °C, give its `logged_unit` under [points]."
        )
        found.append(Finding("outdoor-unit", message, "warning"))
    if (days := log.usable.sum() / log.steps_per_day) < CALIBRATION.short_log_days:
        message = f"The log has only {days:.0f} days. A month or more gives narrower intervals."
        found.append(Finding("short-log", message, "warning"))
    if (misfit := support.inflation.misfit) > CALIBRATION.poor_fit:
        message = (
            f"On unseen days the model's error is {misfit:.0%} of the states' own "
            "spread, so intervals are widened. Logging the sun or occupancy may help."
        )
        found.append(Finding("poor-fit", message, "warning"))
    return found


def model_tables(building: Building, support: Support) -> list[Table]:
    return [
        *plant_tables(building),
        Table(
            "validation",
            "What the log shows of each action",
            ["action", "own movement, %", "evidence"],
            [
                [each.action, round(100 * each.own_share, 0), each.grade]
                for each in support.evidence
                if not each.undescribed
            ],
            "Own movement is what nothing else in the log accounts for.",
        ),
        Table(
            "validation",
            "Errors on unseen days",
            ["signal", "RMSE", "mean error", "spread of the signal"],
            [
                [", ".join(each.zones), each.rmse, float(each.error.mean()), each.spread]
                for each in (*support.forecasts, *support.meters)
            ],
            "By fits to other weeks: a state from each day's first reading and the logged heat, "
            "and a meter from the logged commands and temperatures. Errors are predicted minus "
            "measured, in the signal's units. They widen the interval of each cost that reads it.",
        ),
    ]


def model_charts(support: Support) -> list[Chart]:
    rows = _middle_week(support.log)
    times, charts = stamps(support.log, rows), []
    for each in support.forecasts[:3]:
        name = each.zones[0] if len(each.zones) == 1 else "mean of the zones"
        series = [
            Series("measured", times, rounded(each.measured[rows]), reference=True),
            Series("predicted", times, rounded(np.add(each.measured, each.error)[rows])),
        ]
        charts.append(Chart("validation", f"A day ahead: {name}", "Time", name, series))
    return charts


def _middle_week(log: Log) -> np.ndarray:
    """Rows to draw: up to a week from a midnight in the middle of the longest segment."""
    start, stop = max(log.spans, key=lambda span: span[1] - span[0])
    length = int(min(TRACED_DAYS * log.steps_per_day, TRACED_STEPS, stop - start - 1))
    middle = (start + stop - length) // 2
    first = max(start, middle - int(log.column("hour")[middle] * 3600 / log.step))
    return np.arange(first, first + length)
