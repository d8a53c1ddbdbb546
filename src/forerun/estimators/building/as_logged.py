"""Rules that read `logged(action)`: on days that the log lacks, and where it would mislead."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from forerun.core.findings import Finding
from forerun.core.policy import Policy
from forerun.core.signals import AS_LOGGED, Read, as_logged
from forerun.core.tree import map_reads
from forerun.logs.log import Log
from forerun.policies.rules import Rule

REACTS = "logged-feedback"
# The share of an action's unexplained movement that the rooms must explain. Fixed schedules and
# heating curves give up to 0.02, and controllers with feedback 0.25 or more.
LEAST_REACTION = 0.05
MOST_ROWS, MOST_STATES = 6000, 8
LEAST_SWITCHES = 20
_GIVEN = "@today "


def wanted(policies: Iterable[Policy]) -> tuple[str, ...]:
    return as_logged(read for policy in policies for read in policy.reads)


def given(
    log: Log, policies: Mapping[str, Policy], columns: Mapping[str, np.ndarray]
) -> tuple[Log, dict[str, Policy]]:
    """Make `logged` read `columns`, on days for which the log's own are only borrowed."""

    def moved(read: Read) -> Read:
        return read._replace(signal=read.signal.replace(AS_LOGGED, _GIVEN))

    def rebound(policy: Policy) -> Policy:
        if isinstance(policy, Rule):
            return replace(policy, programs=tuple(map_reads(p, moved) for p in policy.programs))
        if as_logged(policy.reads):  # a stored controller, which guards its rule
            return replace(policy, inner=rebound(policy.inner))  # type: ignore[type-var,attr-defined]
        return policy

    added = {_GIVEN + name: values for name, values in columns.items()}
    rebuilt = {name: rebound(policy) for name, policy in policies.items()}
    return replace(log, columns={**log.columns, **added}), rebuilt


def reacting(log: Log, policies: Mapping[str, Policy]) -> list[Finding]:
    """A warning for each rule that changes the logged output of a controller with feedback."""
    actions = [name for name in wanted(policies.values()) if name in log.signals.actions]
    fed_back = {name for name in actions if reaction(log, name) > LEAST_REACTION}
    findings = []
    for name, policy in policies.items():
        read = as_logged(policy.reads)
        frozen = [action for action in read if action in fed_back]
        # One that reads a logged state too has put the feedback back in itself.
        if frozen and not set(read) & set(log.signals.states) and not _repeats(log, policy):
            action, state = frozen[0], log.signals.states[0]
            message = (
                f"Today's controller moves {action} in answer to the rooms, and logged({action}) "
                f"does not. The figures for {name} are for a replay of the old output, not for a "
                "change to the controller, which would push back, so it can neither pass nor "
                "fail. Write today's rule out with the change in it, or add today's reaction, as "
                f"in + GAIN * (logged({state}) - {state})."
            )
            findings.append(Finding(REACTS, message, "warning", name))
    return findings


def reaction(log: Log, action: str) -> float:
    """How much of what the action's own past and the given signals leave open the states explain.

    A loop that often rests at an end of its range shows its gain only between the ends, and a
    thermostat that switches shows only in when it leaves one.
    """
    values, before = log.column(action), log.read(Read(action, -1))
    ends = values.min(), values.max()
    if ends[0] == ends[1]:
        return 0.0
    steps = {-1, 0, *(round(h * 3600 / log.step) - back for h in (0.5, 1, 2) for back in (0, 1))}
    day = round(log.steps_per_day)
    reads = [Read(action, -back) for back in (1, 2, day, day + 1, 7 * day, 7 * day + 1)]
    reads += [Read(name, step) for name in log.signals.given for step in sorted(steps)]
    known = np.column_stack([np.ones(len(log)), *map(log.read, reads)])
    states = log.matrix(log.signals.states)
    if states.shape[1] > MOST_STATES:
        states = np.column_stack([states.min(1), states.mean(1), states.max(1)])

    def explained(wanted: np.ndarray, outcome: np.ndarray, errors: Callable[..., Any]) -> float:
        rows = np.flatnonzero(wanted & (log.age >= 2))
        rows = rows[:: len(rows) // MOST_ROWS + 1]
        more = np.hstack([known[rows], states[rows], states[rows - 1]])
        if len(rows) < 4 * more.shape[1] or not np.ptp(outcome[rows]):
            return 0.0
        left = errors(more, outcome[rows]) / errors(known[rows], outcome[rows])
        chance = 4 * states.shape[1] / len(rows)
        return float(np.max(1 - left)) - chance

    resting = np.isin(values, ends)
    found = [explained(np.ones(len(log), bool), values, _errors)]
    if resting.mean() > 0.05:
        found.append(explained(~resting & ~np.isin(before, ends), values, _errors))
        for end in ends:
            leaves = (values != end) * 1.0
            if leaves[before == end].sum() >= LEAST_SWITCHES:
                found.append(explained(before == end, leaves, _surprise))
    return max(found)


def _surprise(causes: np.ndarray, events: np.ndarray) -> float:
    """The log loss of a logistic regression, with a floor so that a schedule leaves nothing."""
    causes = np.column_stack([causes[:, 0], (causes - causes.mean(0)) / (causes.std(0) + 1e-9)])
    ridge, fit = 0.1 * np.eye(causes.shape[1]), np.zeros(causes.shape[1])
    for _ in range(15):
        chance = 0.5 + 0.5 * np.tanh(causes @ fit / 2)
        curvature = causes.T * (chance * (1 - chance) + 1e-4) @ causes + ridge
        fit += np.linalg.solve(curvature, causes.T @ (events - chance) - ridge @ fit)
    return float(np.logaddexp(0, causes @ fit * (1 - 2 * events)).sum() + events.sum() + 20)


def _errors(causes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The least mean square, and by reweighting the least mean size, of the errors. The second
    finds a smooth loop that a few large steps of a schedule would hide."""
    floor, weights, squares = 1e-3 * values.std(), np.ones(len(values)), []
    for _ in range(8):
        fit = np.linalg.lstsq(causes * weights[:, None], values * weights, rcond=1e-9)[0]
        errors = np.maximum(np.abs(values - causes @ fit), floor)
        weights = errors**-0.5
        squares.append(np.mean(errors**2))
    return np.array([squares[0], errors.mean()])


def _repeats(log: Log, policy: Policy) -> bool:
    """Whether a rule gives back just the logged actions."""
    if not isinstance(policy, Rule):
        return False
    _, actions = policy.act(None, {read: log.read(read) for read in policy.reads}, False)
    pairs = zip(actions, log.signals.actions, strict=True)
    return all(np.allclose(values, log.column(name), atol=1e-4) for values, name in pairs)
