"""The [quantities] and [equipment] of a drafted study. What a study states wins over its log, so a
line binds only where the point's name and its values agree. The rest are comments."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from forerun.core.equipment import Part
from forerun.dynamics.system.build import build_system
from forerun.dynamics.system.setpoints import SETPOINTS
from forerun.dynamics.system.system import System
from forerun.dynamics.system.wiring import activity, likeness
from forerun.logs.log import Log

LEAST_DAYS = 2
# The quantity that each kind of point measures.
MEASURES = {
    "zone_temp": "temperature",
    "temperature": "temperature",
    "dry_bulb": "outdoor_temperature",
    "global_horizontal": "sun",
    "direct_normal": "sun",
    "diffuse_horizontal": "sun",
    "occupied": "occupancy",
    "relative_humidity": "humidity",
}
# The controls that bear out each `kind` of action.
BORNE_OUT = {
    "water": ("supply_temp",),
    "valve": ("valve",),
    "power": ("power", "valve"),
    "setpoint": tuple(SETPOINTS),
}
MOST_PARTS = 6


def read_plant(log: Log) -> System | None:
    """As its values alone show it, if the log is long enough to show anything."""
    if not log.signals.states or log.usable.sum() < LEAST_DAYS * log.steps_per_day:
        return None
    return build_system(replace(log, signals=replace(log.signals, kinds={})))


def doubted(system: System | None, action: str, kind: str) -> bool:
    """Whether the log reads an action otherwise than its name suggests."""
    parts = (each for part in system.parts for each in part.readings) if system else ()
    keys = {
        key
        for part in parts
        for key, control in part.controls.items()
        if any(read.signal == action for read in control.reads)
    }
    return bool(keys) and not keys & set(BORNE_OUT[kind])


def quantity_lines(log: Log, system: System | None, kinds: Mapping[str, str]) -> list[str]:
    lines = [
        "",
        "# guess: what each signal measures. A line behind # is unsure, and left to the log.",
        "[quantities]",
    ]
    for name in (*log.signals.states, *log.signals.disturbances):
        named, seen = MEASURES.get(kinds[name]), system.quantities[name] if system else None
        if named and named == seen:
            lines.append(f'{name} = "{named}"')
        elif quantity := named or (seen != "other" and seen):
            lines.append(f'# {name} = "{quantity}"')
    return lines


def equipment_lines(log: Log, system: System | None) -> list[str]:
    """All comments: no log shows whether its heat comes from a boiler or a heat pump."""
    if not system or not system.parts:
        return []
    lines = [
        "",
        "# guess: the plant as the log shows it. Described, it gets the physics of its boiler,",
        "# heat pump or fans. To describe it, correct these lines and remove each #.",
    ]
    units: dict[object, list[Part]] = {}
    for part in system.parts:  # one unit heats and cools the same zones
        units.setdefault(part.zones if part.thermostatic else part.name, []).append(part)
    for index, parts in enumerate(list(units.values())[:MOST_PARTS], 1):
        first, name = parts[0], f"plant_{index}" if len(units) > 1 else "plant"
        kind = "air" if first.thermostatic and first.kind == "direct" else first.kind
        zones = ", ".join(f'"{zone}"' for zone in first.zones)
        controls = {key: each for part in parts for key, each in part.controls.items()}
        sources = dict(_source(log, system, part) for part in parts)
        table = [
            f"[equipment.{name}]",
            f'kind = "{kind}"  # water, air, vav or direct',
            f"zones = [{zones}]",
            *(f'{key} = "{control.text}"' for key, control in controls.items()),
            *(f"{side} = {source}" for side, source in sources.items()),
        ]
        lines += [f"# {line}" for line in table]
    return lines


def _source(log: Log, system: System, part: Part) -> tuple[str, str]:
    meters, outdoor = log.signals.meters, system.weather.outdoor
    metered = ""
    if meters:
        best = np.abs(likeness(log, [activity(log, part, system.degree)], meters)).argmax()
        metered = f', meter = "{system.meter_of.get(part.name, meters[best])}"'
    warm = outdoor and (log.column(outdoor) - log.mean(part.zones)).mean() > -3 * system.degree
    if "cooling_setpoint" in part.controls or (warm and not part.thermostatic):
        return "cooling", f'{{ by = "compressor"{metered} }}  # or network'
    return "heating", f'{{ by = "boiler"{metered} }}  # or resistance, compressor, network'
