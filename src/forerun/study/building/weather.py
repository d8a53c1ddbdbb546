"""Evaluation under other weather, where today's controller must be simulated too."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from forerun.core.charts import Series
from forerun.core.errors import InputError
from forerun.core.estimates import Estimate, verdict
from forerun.core.findings import Finding
from forerun.dynamics.fit.building import Building
from forerun.dynamics.fit.transfer import other_days, same_days
from forerun.estimators.building import logger
from forerun.estimators.building.assessment import Assessment
from forerun.estimators.building.replay import TODAY, replay
from forerun.estimators.building.support import Support
from forerun.study.building.charts import rounded
from forerun.study.building.study import BuildingStudy
from forerun.study.building.summary import summarise
from forerun.study.ranking import rank
from forerun.study.result import Result


def under_weather(
    study: BuildingStudy, building: Building, support: Support, path: Path, seed: int
) -> Result:
    if study.other_weather is None:
        raise InputError("Other weather needs a study whose log is read from a file or a frame.")
    other = study.other_weather(path)
    if other.same_rows:
        moved, rows = same_days(building, other.log.columns)
    else:
        moved, rows = other_days(building, other.log, seed)
    log, today, missed = moved.log, logger.among(study.log, study.policies), 0.0
    source = "the study's rule that gives the logged actions"
    if today is None:
        log, today, missed = logger.imitated(building, log, rows)
        source = (
            f"a linear copy of the logging controller, which misses {missed:.0%} of its movement. "
            "For an exact one, add today's rule to the study"
        )
    found = replay(log, moved, {TODAY: today, **study.policies}, study.costs, support=support)
    base = found.pop(TODAY)
    findings = (*study.findings, *other.findings)
    result = summarise(replace(study, log=log, findings=findings), "replay", found)
    if any(each.estimate is None for each in base.costs.values()):
        reason = next(each.message for each in base.findings if each.severity == "refusal")
        raise InputError(f"This log cannot give a baseline under other weather. {reason}")
    sunless = not set(building.weather.sunny) & set(other.log.columns)
    dates = np.asarray(log.dates[base.days], str).tolist()
    _rebase(study, result, base, found, _doubts(result, base, missed, sunless), dates)
    message = f"All figures are for the weather in {path.name}. The baseline is simulated, with "
    result.findings.append(Finding("other-weather", f"{message}{source}."))
    if sunless:
        message = "The sun is not in both the log and the other weather, so intervals are widened."
        result.findings.append(Finding("sun-unknown", message, "warning"))
    return result


def _doubts(result: Result, base: Assessment, missed: float, sunless: bool) -> dict[str, float]:
    """For each cost, a further margin as a share of it, for all that new weather may hold.

    Altitude, sky and ground change with a climate and are in no column. That error, and a copied
    controller's, grow with how far the cost moves from that of the borrowed days.
    """
    doubts = {}
    for name, cost in base.costs.items():
        new, old = abs(cost.estimate or 0), abs(result.baseline[name])
        moved = abs(new - old) / max(new, old, 1e-300)
        doubts[name] = (0.3 + missed) * moved + 0.25 * sunless
    return doubts


def _rebase(
    study: BuildingStudy,
    result: Result,
    base: Assessment,
    found: dict[str, Assessment],
    doubts: dict[str, float],
    dates: list[str],
) -> None:
    """Compare with today's controller as simulated, in place of the borrowed days."""

    def widened(figure: Estimate, key: str) -> Estimate:
        return figure.plus(0, doubts[key] * abs(figure.estimate or 0))

    result.baseline = {name: each.estimate or 0.0 for name, each in base.costs.items()}
    result.limits = study.limits_for(result.baseline)
    for name, policy in result.policies.items():
        judged = {key: widened(figure, key) for key, figure in found[name].costs.items()}
        for key, cost in policy.costs.items():
            cost.low, cost.high = judged[key].low, judged[key].high
            cost.change = widened(found[name].changes.get(key, Estimate()), key)
            if key in study.limits and study.limits[key].reads:
                # A limit that moves with the baseline shares its error.
                judged[key] = cost.change.plus(result.baseline[key])
            for day in cost.worst_days:
                day.baseline = float(base.daily[key][dates.index(day.date)])
        policy.verdict = verdict(judged, result.limits)
    rank(result.policies, str(result.ranked_by))
    for chart in (each for each in result.charts if each.section == "trajectories"):
        chart.series[0] = Series("today", chart.series[0].x, rounded(base.bands[chart.y_label][1]))
