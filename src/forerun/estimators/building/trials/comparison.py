"""From a trial's log and its schedule to each cost's measured change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.policy import Policy
from forerun.dynamics.fit.building import MIN_MEMBERS, Building, fit_building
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
    earlier: Building | None,
    model_errors: Mapping[str, Sequence[float]],
    seed: int,
) -> Comparison:
    """`known` may hold today's controller. `model_errors` are those of what `earlier` predicted."""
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

    log, today, predicting = stand_in(trial.log, trial.arm == TODAY, known)
    predictors = [expected.by_regression(trial, days, daily)]
    modelled, why = None, None
    try:
        if earlier:
            found = expected.by_model(log, earlier, predicting, daily, seed)
            predictors.append({name: days.whole(daily[name], found[name]) for name in daily})
        if followed.unlike:
            raise InputError("The study's policy is not what ran.")
        building = _sound_model(trial, seed)
        modelled = throughout(replace(trial, log=log), building, [today, *candidates], daily)
    except InputError as error:
        why = str(error)
    measured = {}
    for name, cost in costs.items():
        arms = np.array([days.whole(cost, each) for each in modelled[name]]) if modelled else None
        covariates = np.column_stack([each[name] for each in predictors])
        evidence = Evidence(logged[name], covariates, arms, model_errors[name])
        measured[name] = measure(days, cost, evidence)
    return Comparison(days, followed, counts, measured, logged, why)


def _independent(columns: np.ndarray) -> bool:
    """False where every day holds the same mix of the controllers."""
    return bool(np.linalg.svd(columns, compute_uv=False)[-1] > 0.3)


def _sound_model(trial: Assignment, seed: int) -> Building:
    """Fitted to the whole log, in which the trial itself shows what the actions do."""
    building = fit_building(trial.log, seed, MIN_MEMBERS)
    moving = [name for name in trial.log.signals.actions if np.ptp(trial.log.column(name)) > 0]
    for evidence in Support.of(building).evidence:
        if evidence.grade == "blind" and evidence.action in moving:
            raise InputError(evidence.reason)
    return building
