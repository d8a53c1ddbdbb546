"""From a trial's log and its schedule to each cost's measured change."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.policy import Policy
from forerun.dynamics.fit.building import Building, fit_building
from forerun.estimators.building.baseline import logged_days
from forerun.estimators.building.support import Support
from forerun.estimators.building.trials import expected
from forerun.estimators.building.trials.adherence import Adherence, adherence
from forerun.estimators.building.trials.assignment import TODAY, Assignment
from forerun.estimators.building.trials.days import Days, unsettled
from forerun.estimators.building.trials.effects import Evidence, Measured, measure
from forerun.estimators.building.trials.stand_in import stand_in
from forerun.estimators.building.trials.throughout import throughout

LEAST_DAYS = 3  # under each controller


@dataclass(frozen=True)
class Comparison:
    days: Days
    adherence: Adherence
    counts: np.ndarray  # of the days compared, for each arm
    measured: dict[str, Measured]  # empty where the trial cannot answer
    logged: dict[str, np.ndarray]  # each cost on each day
    without_model: str | None = None  # why the model was not used


def compare(
    trial: Assignment,
    candidates: Sequence[Policy],
    known: Mapping[str, Policy],
    costs: Mapping[str, Cost],
    seed: int,
) -> Comparison:
    """`known` may hold today's controller."""
    followed = adherence(trial, candidates, known)
    compared, day = trial.whole & ~followed.strayed, trial.log.day
    counts = (trial.exposure * (compared & trial.in_trial)[:, None]).sum(0)
    strays = (trial.exposure * followed.strayed[:, None]).sum(0)
    trial = replace(trial, arm=np.where(followed.strayed[day], followed.ran[day], trial.arm))
    days, daily = Days.of(trial, compared), unsettled(costs)
    logged = logged_days(trial.log, daily)[0]
    logged = {name: days.whole(cost, logged[name]) for name, cost in daily.items()}
    contrasts = np.c_[days.exposure, days.in_trial][compared & days.in_trial]
    if (counts < np.maximum(LEAST_DAYS, strays)).any() or not _independent(contrasts):
        return Comparison(days, followed, counts, {}, logged)

    fitted = trial.by_calendar
    log, today, predicting = stand_in(trial.log, trial.arm == TODAY, known)
    trial, predictors = replace(trial, log=log), [expected.by_regression(trial, days, daily)]
    modelled, why = None, None
    try:
        # The whole log: the trial's own days show what the actions do, and what its season does.
        building = fit_building(fitted, seed)
        with suppress(InputError):  # today's controller has run on too few days
            predictors.append(expected.by_model(trial, days, building, predicting, daily))
        if followed.unlike:
            raise InputError("The study's policy is not what ran.")
        _require_sight(building)
        modelled = throughout(trial, building, [today, *candidates], daily)
    except InputError as error:
        why = str(error)
    measured = {}
    for name, cost in costs.items():
        arms = np.array([days.whole(cost, each) for each in modelled[name]]) if modelled else None
        covariates = np.column_stack([each[name] for each in predictors])
        measured[name] = measure(days, cost, Evidence(logged[name], covariates, arms))
    return Comparison(days, followed, counts, measured, logged, why)


def _independent(columns: np.ndarray) -> bool:
    """False where every day holds the same mix of the controllers."""
    return bool(np.linalg.svd(columns, compute_uv=False)[-1] > 0.3)


def _require_sight(building: Building) -> None:
    log = building.log
    moving = [name for name in log.signals.actions if np.ptp(log.column(name)) > 0]
    for evidence in Support.of(building).evidence:
        if evidence.grade == "blind" and evidence.action in moving:
            raise InputError(evidence.reason)
