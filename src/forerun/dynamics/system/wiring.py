"""Which actions and zones belong together. Few each, so that work grows with the zones."""

import numpy as np

from forerun.dynamics.zones.lags import following, previous
from forerun.logs.log import Log
from forerun.logs.points.vocabulary import namesake

MAX_NEIGHBOURS = 4
FEW_ACTIONS = 3


def served(log: Log, states: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """The zones on which each action acts: by name, or else by its effect on the next step."""
    actions = tuple(log.signals.actions)
    named = {action: namesake(action, actions, states) for action in actions}
    if all(named.values()) and set(named.values()) == set(states):
        return {action: (zone,) for action, zone in named.items() if zone}
    if len(actions) <= FEW_ACTIONS or len(states) == 1:
        return dict.fromkeys(actions, states)
    strength = np.array([_effects(log, zone) for zone in states])
    best = strength.max(0), strength.max(1, keepdims=True)
    chosen = (strength >= 0.5 * best[0]) & (strength >= 0.3 * best[1])
    chosen |= (strength == best[0]) | (strength == best[1])
    return {
        action: tuple(np.array(states)[chosen[:, index]].tolist())
        for index, action in enumerate(actions)
    }


def _effects(log: Log, zone: str) -> np.ndarray:
    """Each action's t statistic in a short autoregression of the zone."""
    temperature, signals = log.column(zone), log.signals
    rows = np.flatnonzero(log.usable)[:20_000]
    given = [log.column(name) for name in (*signals.actions, *signals.disturbances)]
    columns = [*given, temperature, previous(log, temperature), following(log, temperature)]
    values = np.array([each[rows] for each in columns])
    values = (values - values.mean(1, keepdims=True)) / (values.std(1, keepdims=True) + 1e-12)
    precision = np.linalg.inv(values @ values.T / len(rows) + 1e-8 * np.eye(len(values)))
    partial = precision[-1] / np.sqrt(precision[-1, -1] * np.diag(precision))
    return np.abs(partial[: len(signals.actions)])


def neighbours(log: Log, zones: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """For each temperature, the others that move most like it."""
    found: dict[str, tuple[str, ...]] = dict.fromkeys(log.signals.states, ())
    if len(zones) > 1:
        moves = np.diff(log.matrix(zones), axis=0)[log.usable[:-1]]
        moves /= np.linalg.norm(moves, axis=0) + 1e-12
        for zone, likeness in zip(zones, moves.T @ moves, strict=True):
            closest = [zones[index] for index in np.argsort(-likeness) if zones[index] != zone]
            found[zone] = tuple(closest[:MAX_NEIGHBOURS])
    return found
