"""Rules that read `logged(action)`: on days that the log lacks, and where it would mislead."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from forerun.core.findings import Finding
from forerun.core.policy import Policy
from forerun.core.signals import AS_LOGGED, Read, as_logged
from forerun.core.tree import map_reads
from forerun.logs.log import Log
from forerun.policies.rules import Rule

REACTS = "logged-feedback"
# The share of an action's unexplained movement that the rooms must explain. Fixed schedules and
# heating curves give about 0.01, and controllers with feedback 0.09 or more.
LEAST_REACTION = 0.04
MOST_ROWS, MOST_STATES = 6000, 8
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
                "change to the controller, which would push back, so it gets no verdict. Write "
                "today's rule out with the change in it, or add today's reaction, as in "
                f"+ GAIN * (logged({state}) - {state})."
            )
            findings.append(Finding(REACTS, message, "warning", name))
    return findings


def reaction(log: Log, action: str) -> float:
    """How much of what the action's own past and the given signals leave open the states explain.

    Squared errors find a thermostat that switches. Absolute ones find a smooth loop, which a few
    large steps of a schedule would hide.
    """
    rows = np.flatnonzero(log.age >= 2)
    rows = rows[:: len(rows) // MOST_ROWS + 1]
    steps = {-1, 0, *(round(h * 3600 / log.step) - back for h in (0.5, 1, 2) for back in (0, 1))}
    reads = [Read(action, -1), Read(action, -2)]
    reads += [Read(name, step) for name in log.signals.given for step in sorted(steps)]
    known = np.column_stack([np.ones(len(log)), *map(log.read, reads)])[rows]
    states, values = log.matrix(log.signals.states), log.column(action)[rows]
    if states.shape[1] > MOST_STATES:
        states = np.column_stack([states.min(1), states.mean(1), states.max(1)])
    more = np.hstack([known, states[rows], states[rows - 1]])
    if len(rows) < 4 * more.shape[1] or not np.ptp(values):
        return 0.0
    return float((1 - _errors(more, values) / _errors(known, values)).max())


def _errors(causes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The least mean square, and by reweighting the least mean size, of the errors."""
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
