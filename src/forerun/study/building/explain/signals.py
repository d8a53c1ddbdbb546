"""What each signal is to a reader: its unit, and which others belong beside it."""

from functools import lru_cache

import numpy as np

from forerun.core.signals import Quantity
from forerun.dynamics.system.disturbances import Disturbances, having
from forerun.dynamics.system.states import SCALES, state_quantities, temperature_scale
from forerun.logs.log import Log
from forerun.logs.points.vocabulary import namesake, point_kind, suggests

_TEMPERATURES = ("setpoint", "heating_setpoint", "supply_temp", "temperature", "dry_bulb")


def outdoor(log: Log) -> str | None:
    return _given(log, "outdoor_temperature", "dry_bulb")


def occupancy(log: Log) -> str | None:
    return _given(log, "occupancy", "occupied")


def zones(log: Log) -> tuple[str, ...]:
    return having(state_quantities(log, temperature_scale(log)), "temperature")


def units(log: Log) -> dict[str, str]:
    """Those that the log gives, and its one scale for the temperatures that have none."""
    signals, scale = log.signals, temperature_scale(log)
    states = state_quantities(log, scale)
    quantities = {**signals.quantities, **states}
    warm = [name for name, each in quantities.items() if each.endswith("temperature")]
    warm += [
        read.signal
        for part in log.equipment
        for key, control in part.controls.items()
        if key.endswith(("_temp", "_setpoint")) and len(control.tree.nodes) == 1
        for read in control.reads
    ]
    warm += [
        name
        for name in (*signals.actions, *signals.given)
        if signals.kinds.get(name) in ("water", "setpoint")
        or (name not in {**signals.kinds, **quantities} and point_kind(name) in _TEMPERATURES)
    ]
    return {
        **dict.fromkeys(warm if "temperature" in states.values() else (), scale),
        **dict.fromkeys(having(quantities, "co2"), "ppm"),
        **{name: "kW" for name in signals.names if suggests(name, "kilowatts")},
        **signals.units,
    }


def setpoints(log: Log, zone: str, unit_of: dict[str, str]) -> list[str]:
    """The actions and schedules that a zone's temperature may be held to."""
    if unit_of.get(zone) not in SCALES:
        return []
    signals, middle = log.signals, np.median(log.column(zone))
    near = 10 * (1.8 if unit_of[zone] == "°F" else 1)
    names = [
        name
        for name in (*signals.actions, *signals.schedules)
        if unit_of.get(name) == unit_of[zone] and not suggests(name, "supply")
        if signals.kinds.get(name) != "water" and abs(np.median(log.column(name)) - middle) < near
    ]
    return names if len(names) <= 2 else list(filter(None, [namesake(zone, signals.states, names)]))


def _given(log: Log, quantity: Quantity, kind: str) -> str | None:
    """As the study states it, or as a name clearly says, or else as the data show."""
    given, stated = log.signals.given, log.signals.quantities
    found = [name for name in given if stated.get(name) == quantity]
    found += [name for name in given if name not in stated and point_kind(name) == kind]
    if not found and log.signals.states and log.usable.sum() > 3 * log.steps_per_day:
        found += having(_inferred(log), quantity)
    return next(iter(found), None)


@lru_cache(1)
def _inferred(log: Log) -> dict[str, Quantity]:
    return Disturbances(log, zones(log), temperature_scale(log)).read(())[0]
