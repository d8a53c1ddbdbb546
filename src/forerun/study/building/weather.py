"""Evaluation under other weather, where today's controller must be simulated too."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from forerun.core.errors import InputError
from forerun.core.estimates import Estimate
from forerun.core.findings import Finding
from forerun.dynamics.fit.transfer import other_days, same_days
from forerun.dynamics.rollout.episodes import whole_log
from forerun.dynamics.rollout.simulate import simulate
from forerun.estimators.building import as_logged, logger
from forerun.estimators.building.assessment import Assessment
from forerun.estimators.building.baseline import baseline
from forerun.estimators.building.replay import TODAY, replay
from forerun.estimators.building.support import Support
from forerun.estimators.building.weather import weather_margins, widened
from forerun.logs.log import Log
from forerun.logs.other_weather import OtherWeather
from forerun.study.building.explain import year
from forerun.study.building.reference import Simulated
from forerun.study.building.study import BuildingStudy
from forerun.study.result import Year


def years_under(
    study: BuildingStudy, support: Support, other: OtherWeather, path: Path, seed: int
) -> dict[tuple[str, str], Year]:
    """By candidate and cost, a weather file's year, for a log that lacks some of its months."""
    if other.year is None or not year.stands_for(study.log, other.year):
        return {}
    whole = replace(other, log=other.year, same_rows=False)
    try:
        _, today, found, _ = under_weather(study, support, whole, path, seed)
    except InputError:  # the logged dates still have their answer
        return {}
    given, years = set(study.log.signals.given), {}
    for key, cost in study.costs.items():
        # A column of prices is unknown in the months that were not logged.
        priced = cost.measure == "money" and given & {read.signal for read in cost.expression.reads}
        for name, each in found.items() if cost.adds_up and not priced else ():
            change = today.change(key, each)
            if change.estimate is not None and change.low is not None and change.high is not None:
                total = Estimate(365 * change.estimate, 365 * change.low, 365 * change.high)
                years[name, key] = Year(baseline=365 * today.baseline[key], change=total)
    return years


def under_weather(
    study: BuildingStudy, support: Support, other: OtherWeather, path: Path, seed: int
) -> tuple[Log, Simulated, dict[str, Assessment], list[Finding]]:
    """The period, today's controller and the candidates under that weather, with findings."""
    building = support.building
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
    policies = study.policies
    if names := as_logged.wanted(policies.values()):  # what today's controller would have logged
        rows, alone = np.arange(len(log)), {TODAY: today}
        ((_, run),) = simulate(
            log, moved.ensemble, whole_log(log), alone, study.costs, rows, signals=names
        )
        columns = {name: np.median(run.trace[name], axis=1) for name in names}
        log, policies = as_logged.given(log, policies, columns)
    found = replay(log, moved, {TODAY: today, **policies}, study.costs, support=support)
    base = found.pop(TODAY)
    if any(each.estimate is None for each in base.costs.values()):
        reason = next(each.message for each in base.findings if each.severity == "refusal")
        raise InputError(f"This log cannot give a baseline under other weather. {reason}")
    sunless = not set(building.system.weather.sunny) & set(other.log.columns)
    reference = Simulated(base)
    margins = weather_margins(reference.baseline, baseline(log, study.costs), missed, sunless)
    message = f"All figures are for the weather in {path.name}. The baseline is simulated, with "
    findings = [*other.findings, Finding("other-weather", f"{message}{source}.")]
    if sunless:
        message = "The sun is not in both the log and the other weather, so intervals are widened."
        findings.append(Finding("sun-unknown", message, "warning"))
    found = {name: widened(each, margins, reference.baseline) for name, each in found.items()}
    return log, reference, found, findings
