"""An EnergyPlus input file, with the points through which Python drives it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

STEPS_PER_HOUR = 4
STEPS_PER_DAY = 24 * STEPS_PER_HOUR
STEP = 3600 // STEPS_PER_HOUR  # seconds

Record = list[str | float]
"""One IDF object: its class, then its fields in the order of the Input Output Reference."""


@dataclass(frozen=True)
class Actuator:
    component: str
    control: str
    key: str


@dataclass(frozen=True)
class Model:
    """A building. Tuples of actuators and `areas` follow the order of `zones`."""

    records: list[Record]
    zones: Mapping[str, str]
    """The name of each zone in a log, and in the model."""
    areas: tuple[float, ...]
    drives: tuple[Actuator, ...]
    """What the action sets: one actuator a zone, or one for the whole building."""
    gains: tuple[Actuator, ...]
    """Heat from people, lights and plugs, in W."""
    presence: Actuator
    """1 while the building is occupied, which turns on the ventilation or brings in the people."""
    meters: tuple[str, ...]
    """The EnergyPlus meters whose sum is the plant's metered energy."""


def schedule(name: str, kind: str = "Schedule:Constant") -> Actuator:
    return Actuator(kind, "Schedule Value", name)


def constant(name: str, value: float) -> Record:
    return ["Schedule:Constant", name, "", value]


def heat_source(name: str, zone: str, radiant: float, end_use: str = "General") -> list[Record]:
    """Electric equipment that gives off as many watts as the schedule `name` says."""
    equipment: Record = ["ElectricEquipment", name, zone, name, "EquipmentLevel", 1, "", ""]
    return [constant(name, 0), [*equipment, 0, radiant, 0, end_use]]


def run_settings(first: date, days: int) -> list[Record]:
    """Fixed steps, and a calendar with no daylight saving, and no holidays but the model's own."""
    last = first + timedelta(days=days - 1)
    period: Record = [first.month, first.day, first.year, last.month, last.day, last.year]
    return [
        ["Timestep", STEPS_PER_HOUR],
        ["RunPeriod", "run", *period, "", "No", "No", "No", "Yes", "Yes"],
        ["ShadowCalculation", "PolygonClipping", "Periodic", 15],
    ]


def parse(text: str) -> list[Record]:
    bare = re.sub(r"!.*", "", text)
    return [
        [field.strip() for field in item.split(",")] for item in bare.split(";") if item.strip()
    ]


def render(records: Iterable[Record]) -> str:
    return "".join(",".join(map(str, record)) + ";\n" for record in records)
