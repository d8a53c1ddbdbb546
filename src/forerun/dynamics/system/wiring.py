"""Which actions, meters and zones belong together. Few each, so that work grows with the zones."""

import re
from collections.abc import Sequence

import numpy as np

from forerun.dynamics.zones.gains import is_temperature
from forerun.dynamics.zones.lags import following, previous
from forerun.logs.log import Log

MAX_NEIGHBOURS = 4
FEW_ACTIONS = 3


def namesake(name: str, siblings: Sequence[str], among: Sequence[str]) -> str | None:
    """The one of `among` that shares what sets `name` apart, as north_valve and north_temp do."""

    def marks(of: str, group: Sequence[str]) -> set[str]:
        words = [set(re.findall(r"[a-z]+|\d+", each.lower())) for each in (of, *group)]
        return words[0] - set.intersection(*words[1:])

    own = marks(name, siblings)
    shared = [len(own & marks(each, among)) for each in among]
    best = max(shared, default=0)
    return among[shared.index(best)] if best and shared.count(best) == 1 else None


def temperatures(log: Log) -> tuple[str, ...]:
    return tuple(name for name in log.signals.states if is_temperature(log, name))


def served(log: Log) -> dict[str, tuple[str, ...]]:
    """The zones on which each action acts: by name, or else by its effect on the next step."""
    states, actions = temperatures(log) or log.signals.states, tuple(log.signals.actions)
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


def neighbours(log: Log) -> dict[str, tuple[str, ...]]:
    """For each temperature, the others that move most like it."""
    zones = temperatures(log)
    found: dict[str, tuple[str, ...]] = dict.fromkeys(log.signals.states, ())
    if len(zones) > 1:
        moves = np.diff(log.matrix(zones), axis=0)[log.usable[:-1]]
        moves /= np.linalg.norm(moves, axis=0) + 1e-12
        for zone, likeness in zip(zones, moves.T @ moves, strict=True):
            closest = [zones[index] for index in np.argsort(-likeness) if zones[index] != zone]
            found[zone] = tuple(closest[:MAX_NEIGHBOURS])
    return found


def meters_for(log: Log, action: str, activity: np.ndarray) -> list[str]:
    """The meters that may measure an action's heat: its namesake, or those that follow it best."""
    meters = [name for name in log.signals.meters if np.ptp(log.column(name)) > 0]
    if own := namesake(action, tuple(log.signals.actions), meters):
        return [own]
    centred = activity - activity.mean()
    likeness = {name: abs(centred @ log.column(name)) / log.column(name).std() for name in meters}
    return sorted(meters, key=likeness.__getitem__, reverse=True)[:2]
