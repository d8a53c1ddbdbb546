"""Today's controller as a policy, for a trial's days on which another one ran."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forerun.core.expressions import Expression
from forerun.core.policy import Policy
from forerun.core.signals import Read
from forerun.core.tree import Number, call
from forerun.estimators.building.formulas import combine
from forerun.estimators.building.logger import among
from forerun.logs.log import Log
from forerun.policies.rules import Rule

MOST_STATES = 6  # that one action's copy feeds back
LEAD_HOURS = 8
BETTER = 0.6  # of the error, for a richer copy to be taken
ROUNDS = 25
RIDGE, FLAG = 1e-6, 100  # a timer's marks cost more than a setpoint that explains as much


class _Copy(NamedTuple):
    """The action is `rest` plus the feedback, clipped to `ends`."""

    feedback: dict[Read, float]
    rest: np.ndarray
    ends: tuple[float, float]

    def wanted(self, log: Log) -> np.ndarray:
        return self.rest + sum(w * log.read(read) for read, w in self.feedback.items())

    def formula(self, *rest: str) -> Expression:
        terms = [(f"{w} * before(a, {-r.offset})", r.signal) for r, w in self.feedback.items()]
        total = combine("sum", [*(("a", name) for name in rest), *terms])
        return Expression("copy", call("clip", total.tree, *map(Number, self.ends)))


def stand_in(log: Log, ran: np.ndarray, policies: Mapping[str, Policy]) -> tuple[Log, Policy, Rule]:
    """A rule of the study that gives the actions on the rows `ran`, or else a linear copy.

    Returns the log with the columns that it reads, the policy, and the same without what it missed
    on those rows. The first gives the logged actions there; the second predicts them.
    """
    if isinstance(rule := among(log.select(ran), policies), Rule):
        return log, rule, rule
    columns, replaying, predicting = dict(log.columns), [], []
    for action in log.signals.actions:
        copy, values = _copy(log, ran, action), log.column(action)
        wanted, rest, missed = copy.wanted(log), f"@rest {action}", f"@missed {action}"
        wrong = ran & (np.clip(wanted, *copy.ends) != values)
        columns[rest], columns[missed] = copy.rest, np.where(wrong, values - wanted, 0.0)
        predicting.append(copy.formula(rest))
        replaying.append(copy.formula(rest, missed))
    return replace(log, columns=columns), Rule.of(replaying), Rule.of(predicting)


def _copy(log: Log, ran: np.ndarray, action: str) -> _Copy:
    values, (low, high) = log.column(action), log.signals.actions[action]
    inside, running = ran & (values > low) & (values < high), ran & (log.age > 0)
    fitted = running & inside if len(np.unique(values[inside])) > 10 else running
    leads = range(-1, round(LEAD_HOURS * 3600 / log.step) + 1, max(1, round(900 / log.step)))
    given = [Read(name, lead) for name in log.signals.schedules for lead in sorted({0, *leads})]
    given += map(Read, log.signals.disturbances)
    known = np.column_stack([*map(log.read, given), _timer(log, 1), np.ones(len(log))])

    def copy_of(causes: np.ndarray, reads: list[Read], weights: np.ndarray) -> _Copy:
        weights, gains = np.split(weights, [causes.shape[1]])
        return _Copy(dict(zip(reads, gains, strict=True)), causes @ weights, (low, high))

    # A setpoint on a timer follows no state, but a state follows it: only add what is needed.
    weights, error = _fit(known, values, fitted)
    found = copy_of(known, [], weights)
    states = sorted(log.signals.states, key=lambda n: -abs(_likeness(log.column(n), values)))
    now = [Read(name) for name in states[:MOST_STATES]]
    every = [*now, Read(action, -1), *(Read(name, -1) for name, _ in now)]
    for more in (now, every):
        weights, left = _fit(np.column_stack([known, *map(log.read, more)]), values, fitted)
        if left < BETTER * error - 1e-6 * (high - low):
            found, error = copy_of(known, more, weights), left
    ends = _resting(values[ran], low, high)
    switches = np.isin(values[ran], ends).mean() > 0.9 and error > 0.05 * np.ptp(ends)
    if not switches and Read(action, -1) not in found.feedback:
        return found
    # A controller with a memory keeps what its copy misses on any one step, as at a setback.
    known = np.column_stack([known, _timer(log, 4)])
    causes = np.column_stack([known, *map(log.read, every)])
    finer = copy_of(known, every, _fit_clipped(causes[running], values[running], ends))
    finer = finer._replace(ends=ends)
    old, new = (abs(np.clip(c.wanted(log), *c.ends) - values)[running] for c in (found, finer))
    return finer if new.mean() < BETTER * old.mean() else found


def _timer(log: Log, parts: int) -> np.ndarray:
    """Marks each of so many parts of each hour, on weekdays, Saturdays and Sundays."""
    hours = log.column("hour") + 24 * np.maximum(log.column("weekday") - 4, 0)
    return np.eye(72 * parts)[(parts * hours + 1e-6).astype(int)]


def _resting(values: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """The controller's own limits, where it often rests on them, and else the study's."""
    least, most = float(values.min()), float(values.max())
    rests = [least < most and np.mean(values == end) > 0.05 for end in (least, most)]
    return least if rests[0] else low, most if rests[1] else high


def _likeness(state: np.ndarray, action: np.ndarray) -> float:
    return float((state - state.mean()) @ action / (state.std() + 1e-9))


def _fit(causes: np.ndarray, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Least squares on `rows`, and its error. A slight ridge settles what they leave open."""
    scale = np.where(np.ptp(causes, axis=0) > 0, causes.std(0), 1.0)
    scaled = causes[rows] / scale
    ridge = 1e-6 * rows.sum() * (np.ptp(causes, axis=0) > 0) + 1e-9
    weights = (
        np.linalg.lstsq(scaled.T @ scaled + np.diag(ridge), scaled.T @ values[rows])[0] / scale
    )
    return weights, float(np.std(causes[rows] @ weights - values[rows]))


def _fit_clipped(causes: np.ndarray, values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    """Least squares in which a row at either end counts only if the fit falls short of it.

    For a controller that switches, that is a support vector machine, and the method is the finite
    Newton of Keerthi and DeCoste (2005).
    """
    spans = np.ptp(causes, axis=0)
    ridge = RIDGE * spans**2 * np.where(np.isin(causes, (0, 1)).all(0), FLAG, 1)
    ridge += 1e-12 * (causes**2).sum(0) + 1e-9  # constant columns are copies of each other
    weights = np.zeros(len(spans))

    def errors(fit: np.ndarray) -> np.ndarray:
        return np.where(np.clip(fit, *ends) == values, 0, fit - values)

    counted = np.ones(len(values), bool)
    for _ in range(ROUNDS):
        rows = causes[counted]
        move = np.linalg.solve(rows.T @ rows + np.diag(ridge), rows.T @ values[counted]) - weights
        fit, change = causes @ weights, causes @ move
        losses = {
            step: (errors(fit + step * change) ** 2).sum() + ridge @ (weights + step * move) ** 2
            for step in 0.5 ** np.arange(8)
        }
        weights = weights + min(losses, key=losses.__getitem__) * move
        before, counted = counted, (errors(causes @ weights) != 0) | ~np.isin(values, ends)
        if (before == counted).all():
            break
    return weights
