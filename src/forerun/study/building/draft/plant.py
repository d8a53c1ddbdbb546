"""The [quantities] and [equipment] of a drafted study. What a study states wins over its log, so a
line binds only where the point's name and its values agree. The rest are comments."""

from collections.abc import Mapping
from dataclasses import replace

from forerun.core.equipment import Part
from forerun.dynamics.system.build import build_system
from forerun.dynamics.system.setpoints import SETPOINTS
from forerun.dynamics.system.system import System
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
    for index, part in enumerate(system.parts[:MOST_PARTS], 1):
        name = f"plant_{index}" if len(system.parts) > 1 else "plant"
        lines += [f"# {line}" for line in (f"[equipment.{name}]", *_keys(log, system, part))]
    return lines


def _keys(log: Log, system: System, part: Part) -> list[str]:
    kind = "air" if part.thermostatic and part.kind == "direct" else part.kind
    zones = ", ".join(f'"{zone}"' for zone in part.zones)
    meter = system.meter_of.get(part.name) or next(iter(log.signals.meters), None)
    metered = f', meter = "{meter}"' if meter else ""
    heating = f'heating = {{ by = "boiler"{metered} }}  # or resistance, compressor, network'
    cooling = f'cooling = {{ by = "compressor"{metered} }}  # or network'
    outdoor = system.weather.outdoor
    warm = outdoor and (log.column(outdoor) - log.mean(part.zones)).mean() > -3 * system.degree
    cools = "cooling_setpoint" in part.controls or (warm and not part.thermostatic)
    return [
        f'kind = "{kind}"  # water, air, vav or direct',
        f"zones = [{zones}]",
        *(f'{key} = "{control.text}"' for key, control in part.controls.items()),
        cooling if cools else heating,
    ]
