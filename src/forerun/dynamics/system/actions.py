"""What an action may control, where the study does not say."""

from dataclasses import replace

import numpy as np

from forerun.core.equipment import Control, Part
from forerun.core.expressions import Expression
from forerun.dynamics.zones.lags import following
from forerun.logs.log import Log
from forerun.logs.points.vocabulary import suggests


def infer_part(log: Log, action: str, zones: tuple[str, ...]) -> Part:
    """The likeliest reading of an action, with its rivals."""
    controls = _commands(log, action)
    if _is_setpoint(log, action, zones):
        controls.insert(0, "heating_setpoint" if _heats(log, action, zones) else "cooling_setpoint")
    signal = Expression.of(action)
    first, *rivals = (
        Part(action, "water" if each == "supply_temp" else "direct", zones, {each: signal})
        for each in controls
    )
    return replace(first, rivals=tuple(rivals))


def _commands(log: Log, action: str) -> list[Control]:
    """By the study's word, then the name. Failing those, a range from zero suggests an amount."""
    stated = log.signals.kinds.get(action)
    low, high = log.signals.actions[action]
    if stated in ("water", "setpoint"):
        return ["supply_temp"]
    if stated == "power" or low < 0 or (not stated and suggests(action, "power")):
        return ["power"]
    if stated == "valve" or suggests(action, "amount"):
        return ["valve"]
    if high > 10 and (low > 0 or suggests(action, "temperature")):
        return ["supply_temp"]
    return ["valve"] if log.column(action).min() < low + 0.02 * high else ["supply_temp", "valve"]


def _leads(log: Log, action: str, zones: tuple[str, ...]) -> np.ndarray:
    """How far above the action each zone ends each step."""
    return np.array([following(log, log.column(zone)) for zone in zones]) - log.column(action)


def _is_setpoint(log: Log, action: str, zones: tuple[str, ...]) -> bool:
    """By its name and scale, or because a zone keeps landing on it."""
    if kind := log.signals.kinds.get(action):
        return kind == "setpoint"
    leads = _leads(log, action, zones)
    apart = np.abs(leads)
    if suggests(action, "setpoint") and not suggests(action, "supply"):
        return bool(np.median(apart, axis=1).min() < 15)
    on, beside = (apart < 0.2).mean(1), ((apart > 0.4) & (apart < 0.8)).mean(1)
    crosses = np.minimum((leads > 0.5).mean(1), (leads < -0.5).mean(1))
    lands = (on > 1.5 * beside) & (on > np.where(crosses < 0.002, 0.01, 0.1))
    return bool(lands.any() and np.quantile(apart, 0.9) < 15)


def _heats(log: Log, action: str, zones: tuple[str, ...]) -> bool:
    """Zones float above a heating setpoint. Names mislead, so they only settle a close case."""
    low, middle, high = np.quantile(_leads(log, action, zones).mean(0), [0.03, 0.5, 0.97])
    if abs(middle) > 1.5 or abs(high + low) > 1.5:
        return bool((middle if abs(middle) > 1.5 else high + low) > 0)
    if suggests(action, "cooling") != suggests(action, "heating"):
        return suggests(action, "heating")
    return bool(high + low > 0)
