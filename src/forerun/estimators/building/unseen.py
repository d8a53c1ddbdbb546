"""Each cost as the model predicts it on days that it was not fitted to, beside the logged one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forerun.core.costs import Cost, whole_days
from forerun.dynamics.fit.building import Building
from forerun.dynamics.fit.validation import Forecast
from forerun.dynamics.rollout.episodes import WARM_UP_DAYS
from forerun.estimators.building.baseline import by_date, date_shares
from forerun.logs.log import Log

LEAST_SPREAD = 0.25  # of a cost's mean: days that cost much the same are no hard test
MOST_ACTIONS = 4  # that are tested one by one; more are tested as their mean
STRETCHES = 6  # of the log, at most, over which errors are averaged
UNBROKEN = 0.97  # of the usual day's rows
CHANCE = 2.0  # standard errors of a trend that count for nothing


@dataclass(frozen=True)
class Misses:
    """How far the model misses a cost, in the cost's units."""

    day: float = 0.0  # the root mean square of a day's error
    lasting: float = 0.0  # the same of its mean over a week or more
    trends: tuple[float, ...] = ()  # how much it grows as each of `levers` moves through its range
    share: float = 0.0  # a day's error over the spread of the days' costs


def levers(log: Log) -> list[tuple[str, ...]]:
    """The sets of actions whose effects are tested apart."""
    actions = tuple(log.signals.actions)
    return [actions] if len(actions) > MOST_ACTIONS else [(name,) for name in actions]


def daily_costs(log: Log, cost: Cost) -> np.ndarray:
    """On each whole date, taken alone."""
    cost, share = replace(cost, monthly=False), date_shares(log)
    daily = by_date(log, cost, log.evaluate(cost.expression))
    return cost.by_day(daily, share)[whole_days(share)]


def misses(building: Building, cost: Cost, forecasts: Sequence[Forecast]) -> Misses:
    log, read = building.log, {each.signal for each in cost.expression.reads}
    predicted = {
        name: log.column(name) + each.error
        for each in forecasts
        for name in read.intersection(each.zones)
    }
    if not predicted:
        return Misses()
    logged = daily_costs(log, cost)
    errors = daily_costs(replace(log, columns={**log.columns, **predicted}), cost) - logged
    errors = np.nan_to_num(errors, posinf=0, neginf=0)  # a prediction may leave a cost's domain
    if len(errors) > 5 * WARM_UP_DAYS:  # at first, no model knows what heat the structure holds
        errors = errors[WARM_UP_DAYS:]
    size = float(np.sqrt(np.mean(errors**2)))
    spread = max(logged.std(), LEAST_SPREAD * abs(logged.mean()), 1e-12)
    stretches = np.array_split(errors, np.clip(len(errors) // 7, 1, STRETCHES))
    lasting = float(np.sqrt(np.mean([each.mean() ** 2 for each in stretches])))
    # A controller answers what the model misses in a state, so that error follows any action.
    of_states = not read.isdisjoint(log.signals.states)
    trends = () if of_states else _trends(building, errors, abs(logged.mean()))
    return Misses(size, lasting, trends, float(size / spread))


def _trends(building: Building, errors: np.ndarray, size: float) -> tuple[float, ...]:
    """The log's own changes as a test: trims, holidays and overrides set some days apart.

    If the model has their effect right, its error on those days does not follow the action.
    A slope counts for less where one day makes it, or where the action moved too little to tell it
    from `size`, the whole cost.
    """
    log, share = building.log, date_shares(building.log)
    days = whole_days(share)[-len(errors) :]
    # A gap moves both the mean action and the error of its day, with no change behind either.
    unbroken = share[days] >= UNBROKEN * np.median(share[days])
    days, errors = days[unbroken], errors[unbroken]

    def means(values: np.ndarray) -> np.ndarray:
        return (np.bincount(log.day, values) / np.bincount(log.day))[days]

    actions = [
        np.mean([means(log.column(name)) / building.system.span(log, name) for name in names], 0)
        for names in levers(log)
    ]
    given = [log.column(name) for name in building.system.weather.names]
    given += [log.column("weekday") == day for day in (5, 6)]
    others = np.column_stack([np.ones(len(days)), *map(means, given)])
    if (free := len(days) - others.shape[1] - 1) < 5:
        return ()
    tested = np.column_stack([errors, *actions])
    rest, *moves = (tested - others @ np.linalg.lstsq(others, tested)[0]).T

    def trend(move: np.ndarray) -> float:
        slope = move @ rest / (move @ move)
        noise = rest - slope * move
        memory = np.clip(noise[1:] @ noise[:-1] / (noise @ noise + 1e-300), 0, 0.8)
        leverage = move**2 / (move @ move)
        jackknife = np.sum(leverage * (noise / np.maximum(1 - leverage, 1e-6)) ** 2)
        variance = max(noise @ noise / free, jackknife) / (move @ move)
        variance *= (1 + memory) / (1 - memory)
        credit = size**2 / (size**2 + variance + 1e-300)
        return float(credit * np.sqrt(max(slope**2 - CHANCE**2 * variance, 0)))

    return tuple(trend(move) if move.std() > 1e-3 else 0.0 for move in moves)
