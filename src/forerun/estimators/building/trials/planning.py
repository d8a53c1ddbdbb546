"""How long a trial's blocks must be, and how precise it will be, by rehearsing it on the log."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.policy import Policy
from forerun.dynamics.fit.building import Building, fit_building
from forerun.dynamics.rollout.episodes import Episodes, Run, whole_log
from forerun.dynamics.rollout.simulate import simulate
from forerun.estimators.building.baseline import date_shares, logged_days
from forerun.estimators.building.formulas import combine
from forerun.estimators.building.trials import expected, season
from forerun.estimators.building.trials.assignment import TODAY, Assignment, Block
from forerun.estimators.building.trials.days import Days, unsettled
from forerun.estimators.building.trials.effects import Evidence, measure
from forerun.estimators.building.trials.randomise import schedules
from forerun.estimators.building.trials.sequential import USUAL_DAYS
from forerun.estimators.building.trials.stand_in import stand_in
from forerun.logs.log import Log

BLOCKS, LEAST_BLOCKS = (1, 2, 3.5, 7), 8
SETTLING_DAYS = 5  # no multiple of 7, so that switches fall on every weekday
# Blocks are long enough if carry-over is within this share of the effect, or else of the cost.
CARRY_OVER, NEGLIGIBLE = 0.3, 0.005
REHEARSALS, LEAST_DAYS = 8, 10
GROWTH = 3  # the most that a cost is taken to rise or fall by with the season
# How noise follows a cost's level: the model's errors in proportion, and unlogged gains not at all.
NOISE_POWER = 0.75


@dataclass(frozen=True)
class Response:
    """What the model says of one cost."""

    effect: Float[np.ndarray, " dates"]  # of the candidate, once it has settled
    carried: Float[np.ndarray, " since"]  # its mean shortfall from that, by days since the switch
    size: Float[np.ndarray, " since"]  # the root mean square of the same


@dataclass(frozen=True)
class Rehearsal:
    days: int
    errors: dict[str, float]  # the standard error of each cost's change
    baseline: dict[str, float]  # each cost, in the trial's season


def responses(building: Building, policy: Policy, costs: Mapping[str, Cost]) -> dict[str, Response]:
    """Run the candidate throughout, and again from the logged state every few days."""
    log, costs = building.log, unsettled(costs)
    rows = np.flatnonzero(log.usable)
    cuts = (np.diff(log.day[rows] // SETTLING_DAYS) != 0) | (np.diff(rows) > 1)
    restarted = Episodes([[Run(each) for each in np.split(rows, np.flatnonzero(cuts) + 1)]])
    settled, fresh = (
        next(simulate(log, building.ensemble, each, {"the candidate": policy}, costs))[1].daily
        for each in (whole_log(log), restarted)
    )
    logged, share = logged_days(log, costs)
    whole, found = share > 0.9, {}
    since = np.arange(len(share)) % SETTLING_DAYS
    counted = whole & (np.arange(len(share)) >= SETTLING_DAYS)
    counts = np.maximum(np.bincount(since[counted], minlength=SETTLING_DAYS), 1)
    for name in costs:
        effect = np.zeros(len(share))
        effect[whole] = np.median(settled[name][whole], 1) - logged[name][whole]
        carried = np.median(fresh[name][counted] - settled[name][counted], 1)
        mean, square = (np.bincount(since[counted], carried**n, SETTLING_DAYS) for n in (1, 2))
        found[name] = Response(effect, mean / counts, np.sqrt(square / counts))
    return found


def ranges(building: Building, policy: Policy) -> dict[str, tuple[float, float]]:
    """Where each state should stay under the candidate."""
    log, states = building.log, building.log.signals.states
    peaks = {
        f"{sign}{n}": Cost(combine("sum", [(f"{sign}a", n)]), "max")
        for n in states
        for sign in "+-"
    }
    _, run = next(
        simulate(log, building.ensemble, whole_log(log), {"the candidate": policy}, peaks)
    )
    most = {name: float(np.median(daily.max(0))) for name, daily in run.daily.items()}
    return {name: (-most[f"-{name}"], most[f"+{name}"]) for name in states}


def block_days(modelled: Mapping[str, Response], baseline: Mapping[str, float], days: int) -> float:
    """The shortest blocks that leave little for the model to correct, in any cost."""
    lengths = [each for each in BLOCKS if days / each >= LEAST_BLOCKS]

    def will_do(length: float, name: str) -> bool:
        effect, carried = modelled[name].effect, modelled[name].size[: int(np.ceil(length))]
        allowed = max(CARRY_OVER * np.sqrt(np.mean(effect**2)), NEGLIGIBLE * abs(baseline[name]))
        # Both arms are biased, and about half of all blocks follow a switch.
        return bool(carried.sum() / length <= allowed)

    enough = (n for n in lengths if modelled and all(will_do(n, name) for name in modelled))
    return next(enough, lengths[-1])


def rehearse(
    log: Log,
    known: Mapping[str, Policy],
    costs: Mapping[str, Cost],
    modelled: Mapping[str, Response],
    block: float,
    middle: np.datetime64,
    seed: int,
) -> Rehearsal:
    """Mock trials on the logged days that are nearest in season to the real one's `middle`.

    The noise is the log's own. The effect and the carry-over are the model's.
    """
    whole = log.dates[date_shares(log) > 0.9]
    if len(whole) < LEAST_DAYS:
        raise InputError(
            f"The log has {len(whole)} whole days, too few to tell how a day's costs vary. "
            f"Export at least {LEAST_DAYS}."
        )
    dates, daily = season.nearest(whole, min(len(whole), USUAL_DAYS), middle), unsettled(costs)

    def assigned(on: np.ndarray) -> Assignment:
        pairs = zip(dates.astype("datetime64[s]"), on, strict=True)
        return Assignment.of(log, [Block(d, d + np.timedelta64(1, "D"), int(z)) for d, z in pairs])

    trial = assigned(np.zeros(len(dates)))
    days = Days.of(trial, trial.whole)
    later = float((middle - dates[len(dates) // 2]) / np.timedelta64(1, "D"))
    predictors, growth = _predictors(trial, days, known, daily, later, seed)
    logged, at = logged_days(trial.log, daily)[0], np.searchsorted(log.dates, days.dates)
    logged = {name: days.whole(cost, logged[name]) for name, cost in daily.items()}
    errors, weekday = {name: list[float]() for name in costs}, days.weekday[days.in_trial][0]
    for on in schedules(len(dates), block, weekday, np.random.default_rng(seed), REHEARSALS):
        exposure = assigned(on).exposure[:, 1]
        mock = replace(days, exposure=exposure[:, None])
        for name, cost in costs.items():
            measured, arms = logged[name], None
            if modelled:
                effect = modelled[name].effect[at]
                carried = np.convolve(np.diff(exposure, prepend=0), modelled[name].carried)
                arms = np.array([measured, measured + effect])[..., None]
                measured = measured + exposure * effect + carried[: len(measured)]
            covariates = np.column_stack([each[name] for each in predictors])
            evidence = Evidence(measured, covariates, arms)
            errors[name].append(measure(mock, cost, evidence).effects[0].error)
    return Rehearsal(
        len(dates),
        {n: float(np.mean(errors[n]) * growth[n] ** NOISE_POWER) for n in costs},
        {n: float(days.figure(c, logged[n]) * growth[n]) for n, c in costs.items()},
    )


def _predictors(
    trial: Assignment,
    days: Days,
    known: Mapping[str, Policy],
    costs: Mapping[str, Cost],
    later: float,
    seed: int,
) -> tuple[list[dict[str, np.ndarray]], dict[str, float]]:
    """Those that `verify` will have, and the factor by which each cost grows in `later` days."""
    found, growth = [expected.by_regression(trial, days, costs)], dict.fromkeys(costs, 1.0)
    log, _, today = stand_in(trial.log, trial.arm == TODAY, known)
    with suppress(InputError):  # as `verify` will do without the model
        building = fit_building(trial.by_calendar, seed)
        now, then = (
            expected.by_model(replace(trial, log=each), days, building, today, costs)
            for each in (log, season.moved_on(log, building.system, later))
        )
        found.append(now)
        for name in costs:
            if (usual := days.mean(now[name])) > 0:
                growth[name] = float(np.clip(days.mean(then[name]) / usual, 1 / GROWTH, GROWTH))
    return found, growth
