"""What the report says about the fitted model: its form, its errors on unseen days, its limits."""

import numpy as np

from forerun.core.charts import Chart, Series, Table
from forerun.core.findings import Finding
from forerun.dynamics.fit.building import Building
from forerun.estimators.building.calibration import CALIBRATION
from forerun.estimators.building.replay import middle_week
from forerun.estimators.building.support import Evidence, Support
from forerun.study.building.charts import rounded, stamps

KINDS = {
    "supply_temp": "a temperature that draws the zone towards it",
    "valve": "a valve or power command",
    "power": "a power",
    "heating_setpoint": "a thermostat's setpoint",
    "cooling_setpoint": "a thermostat's setpoint",
}


def model_findings(building: Building, support: Support) -> list[Finding]:
    log, outdoor, found = building.log, building.system.weather.outdoor, []
    if not outdoor:
        message = (
            "No disturbance looks like the outdoor temperature. Without it, the heat that a "
            "warmer or cooler zone needs is poorly known. Add it, from the log or an EPW file."
        )
        found.append(Finding("no-outdoor-temperature", message, "warning"))
    elif log.column(outdoor).max() < 40 < log.column(log.signals.states[0]).min():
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
    outdoor = building.system.weather.outdoor or "nothing"
    return [
        Table(
            "validation",
            "How each action was read",
            ["action", "read as", "effect", "meter", "own movement, %", "evidence"],
            [_action_row(building, each) for each in support.evidence if not each.undescribed],
            f"The outdoor temperature is taken from {outdoor}. If an action is misread, state "
            "its `kind` in the study. Own movement is what nothing else in the log accounts for.",
        ),
        Table(
            "validation",
            "Errors on unseen days",
            ["state", "RMSE", "mean error", "spread of the state"],
            [
                [", ".join(each.zones), each.rmse, float(each.error.mean()), each.spread]
                for each in support.forecasts
            ],
            "Each day is predicted from its first reading and the logged heat, by a fit to other "
            "weeks. Errors are predicted minus measured, in the state's units. Replay keeps these "
            "errors as they happened, and models only what a candidate changes.",
        ),
    ]


def _action_row(building: Building, evidence: Evidence) -> list[float | str | None]:
    emitter = next(emitter for emitter in building.emitters if emitter.part.reads(evidence.action))
    effect = "unknown" if evidence.grade == "blind" else "heats" if emitter.sign > 0 else "cools"
    share = round(100 * evidence.own_share, 0)
    kind, meter = KINDS.get(emitter.part.control, ""), emitter.meter or "none"
    return [evidence.action, kind, effect, meter, share, evidence.grade]


def model_charts(support: Support) -> list[Chart]:
    rows = middle_week(support.log)
    times, charts = stamps(support.log, rows), []
    for each in support.forecasts[:3]:
        name = each.zones[0] if len(each.zones) == 1 else "mean of the zones"
        series = [
            Series("measured", times, rounded(each.measured[rows])),
            Series("predicted", times, rounded(np.add(each.measured, each.error)[rows])),
        ]
        charts.append(Chart("validation", f"A day ahead: {name}", "Time", name, series))
    return charts
