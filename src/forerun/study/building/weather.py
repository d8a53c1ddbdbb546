"""Evaluation under other weather, where today's controller must be simulated too."""

from pathlib import Path

import numpy as np

from forerun.core.errors import InputError
from forerun.core.findings import Finding
from forerun.dynamics.fit.building import Building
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
from forerun.study.building.reference import Simulated
from forerun.study.building.study import BuildingStudy


def under_weather(
    study: BuildingStudy, building: Building, support: Support, path: Path, seed: int
) -> tuple[Log, Simulated, dict[str, Assessment], list[Finding]]:
    """The period, today's controller and the candidates under that weather, with findings."""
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
