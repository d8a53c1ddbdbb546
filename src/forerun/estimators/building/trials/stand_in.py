"""Today's controller as a policy, for a trial's days on which another one ran."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from forerun.core.policy import Policy
from forerun.core.signals import Read
from forerun.estimators.building.formulas import combine
from forerun.estimators.building.logger import among
from forerun.logs.log import Log
from forerun.policies.rules import Rule

MOST_STATES = 6  # that one action's copy feeds back
LEAD_HOURS = 8


def stand_in(log: Log, ran: np.ndarray, policies: Mapping[str, Policy]) -> tuple[Log, Policy, Rule]:
    """A rule of the study that gives the actions on the rows `ran`, or else a linear copy.

    Returns the log with the columns that it reads, the policy, and the same without what it missed
    on those rows. The first gives the logged actions there; the second predicts them.
    """
    if isinstance(rule := among(log.select(ran), policies), Rule):
        return log, rule, rule
    columns, replaying, predicting = dict(log.columns), [], []
    for action in log.signals.actions:
        feedback, rest, missed = _copy(log, ran, action)
        columns[f"@rest {action}"], columns[f"@missed {action}"] = rest, missed
        terms = [(f"{w} * before(a, {-read.offset})", read.signal) for read, w in feedback.items()]
        predicting.append(combine("sum", [("a", f"@rest {action}"), *terms]))
        replaying.append(
            combine("sum", [("a + b", f"@rest {action}", f"@missed {action}"), *terms])
        )
    return replace(log, columns=columns), Rule.of(replaying), Rule.of(predicting)


def _copy(
    log: Log, ran: np.ndarray, action: str
) -> tuple[dict[Read, float], np.ndarray, np.ndarray]:
    """The feedback's weights, the rest of the action on each row, and what both miss."""
    values, (low, high) = log.column(action), log.signals.actions[action]
    inside = ran & (values > low) & (values < high)
    fitted = (inside if len(np.unique(values[inside])) > 10 else ran) & (log.age > 0)
    leads = range(-1, round(LEAD_HOURS * 3600 / log.step) + 1, max(1, round(900 / log.step)))
    given = [Read(name, lead) for name in log.signals.schedules for lead in sorted({0, *leads})]
    given += map(Read, log.signals.disturbances)
    slot = (log.column("hour") + 24 * np.maximum(log.column("weekday") - 4, 0)).astype(int)
    known = np.column_stack([*map(log.read, given), np.eye(72)[slot], np.ones(len(log))])
    # A setpoint on a timer follows no state, but a state follows it: only add what is needed.
    reads: list[Read] = []
    weights, error = _fit(known, values, fitted)
    states = sorted(log.signals.states, key=lambda n: -abs(_likeness(log.column(n), values)))
    now = [Read(name) for name in states[:MOST_STATES]]
    for more in (now, [*now, Read(action, -1), *(Read(name, -1) for name, _ in now)]):
        tried, left = _fit(np.column_stack([known, *map(log.read, more)]), values, fitted)
        if left < 0.6 * error - 1e-6 * (high - low):
            reads, weights, error = more, tried, left
    weights, gains = np.split(weights, [known.shape[1]])
    wanted = known @ weights + sum(w * log.read(r) for r, w in zip(reads, gains, strict=True))
    missed = np.where(ran & (np.clip(wanted, low, high) != values), values - wanted, 0.0)
    return dict(zip(reads, gains, strict=True)), known @ weights, missed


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
