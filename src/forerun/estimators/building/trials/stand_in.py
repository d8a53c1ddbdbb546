"""Today's controller as a policy, for a trial's days on which another one ran."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forerun.core.expressions import Expression
from forerun.core.policy import Policy
from forerun.core.signals import Read
from forerun.core.tree import Number, call
from forerun.dynamics.fit.gains import timer_slots
from forerun.estimators.building.formulas import combine
from forerun.estimators.building.logger import among
from forerun.logs.log import Log
from forerun.policies.rules import Rule

MOST_STATES = 6  # that one action's copy feeds back
LEAD_HOURS = 8
BETTER = 0.6  # of the error, for a richer copy to be taken
CLOSE = 0.005  # of an action's range: a copy that misses by less is good enough
REFITS, ROUNDS = 3, 25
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

    def misses(copy: _Copy) -> float:
        return float(abs(np.clip(copy.wanted(log), *copy.ends) - values)[running].mean())

    ends = _resting(values[ran], low, high)
    # A controller with a memory keeps what its copy misses on any one step, as at a setback.
    if misses(found) <= CLOSE * np.ptp(values) and Read(action, -1) not in found.feedback:
        return found
    # An early start aims at the higher of two setpoints. The lower is their sum less that.
    early = [
        np.maximum(log.read(read), log.column(read.signal)) for read in given if read.offset > 0
    ]
    known = np.column_stack([known, *early, _timer(log, 4)])
    causes = np.column_stack([known, *map(log.read, every)])
    finer = copy_of(known, every, _fit_sparse(causes[running], values[running], ends))
    finer = finer._replace(ends=ends)
    return finer if misses(finer) < BETTER * misses(found) else found


def _timer(log: Log, parts: int) -> np.ndarray:
    """Marks each of so many parts of each hour, on weekdays, Saturdays and Sundays."""
    return np.eye(72 * parts)[timer_slots(log, parts)]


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


def _fit_sparse(causes: np.ndarray, values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    """Many rules switch on the logged steps, and the one that reads the least is the likeliest.

    So each fit's ridge falls harder on what the last one made little use of.
    """
    spans, weights = np.ptp(causes, axis=0), np.zeros(causes.shape[1])
    harder = np.where(np.isin(causes, (0, 1)).all(0), FLAG, 1.0)
    least = 1e-12 * (causes**2).sum(0) + 1e-9  # constant columns are copies of each other
    for _ in range(REFITS):
        weights = _fit_clipped(causes, values, ends, RIDGE * harder * spans**2 + least, weights)
        used = (weights * spans) ** 2 + 1e-300
        harder = 1 / (used / used.max() + 1e-8)
    return weights


def _fit_clipped(
    causes: np.ndarray,
    values: np.ndarray,
    ends: tuple[float, float],
    ridge: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """From `weights`, least squares in which a row at an end counts only if the fit falls short.

    For a controller that switches, that is a support vector machine, fitted by Newton's method.
    """

    def errors(fit: np.ndarray) -> np.ndarray:
        return np.where(np.clip(fit, *ends) == values, 0, fit - values)

    counted = np.zeros(len(values), bool)
    for _ in range(ROUNDS):
        fit = causes @ weights
        before, counted = counted, (errors(fit) != 0) | ~np.isin(values, ends)
        if (before == counted).all():
            break
        rows = causes[counted]
        move = np.linalg.solve(rows.T @ rows + np.diag(ridge), rows.T @ values[counted]) - weights
        change = causes @ move
        losses = {
            step: (errors(fit + step * change) ** 2).sum() + ridge @ (weights + step * move) ** 2
            for step in 0.5 ** np.arange(12)
        }
        weights = weights + min(losses, key=losses.__getitem__) * move
    return weights
