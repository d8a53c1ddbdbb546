"""Evaluation under other weather, where today's controller must be simulated too."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from forerun.core.charts import Series
from forerun.core.errors import InputError
from forerun.core.estimates import Estimate, verdict
from forerun.core.findings import Finding
from forerun.dynamics.ensemble import Building
from forerun.dynamics.transfer import other_days, same_days
from forerun.estimators import logger
from forerun.estimators.assessment import Assessment
from forerun.estimators.replay import TODAY, replay
from forerun.estimators.support import Support
from forerun.study.building import BuildingStudy
from forerun.study.evaluate_charts import rounded
from forerun.study.result import Result
from forerun.study.summary import rank, summarise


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
    _rebase(study, result, base, found, missed, np.asarray(log.dates[base.days], str).tolist())
    message = (
        f"All figures are for the weather in {path.name}. The baseline is simulated, with {source}."
    )
    result.findings.append(Finding("other-weather", message))
    return result


def _rebase(
    study: BuildingStudy,
    result: Result,
    base: Assessment,
    found: dict[str, Assessment],
    missed: float,
    dates: list[str],
) -> None:
    """Compare with today's controller as simulated, in place of the borrowed days."""
    # What a copy gets wrong grows with how far it must move from the days that it borrowed.
    margins = {
        name: missed * abs((each.estimate or 0) - result.baseline[name])
        for name, each in base.costs.items()
    }
    result.baseline = {name: each.estimate or 0.0 for name, each in base.costs.items()}
    result.limits = study.limits_for(result.baseline)
    for name, policy in result.policies.items():
        judged = dict(found[name].costs)
        for key, cost in policy.costs.items():
            cost.change = found[name].changes.get(key, Estimate()).plus(0, margins[key])
            if key in study.limits and study.limits[key].reads:
                # A limit that moves with the baseline shares its error.
                judged[key] = cost.change.plus(result.baseline[key])
            for day in cost.worst_days:
                day.baseline = float(base.daily[key][dates.index(day.date)])
        policy.verdict = verdict(judged, result.limits)
    rank(result)
    for chart in (each for each in result.charts if each.section == "trajectories"):
        chart.series[0] = Series("today", chart.series[0].x, rounded(base.bands[chart.y_label][1]))
