"""What the plants with whole HVAC systems share: an operator, a description and a study."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from forerun.core.signals import Quantity, Signals
from forerun.logs.log import Log
from forerun.testbeds.energyplus.model import Record
from forerun.testbeds.energyplus.prototypes.calendar import schedule_values
from forerun.testbeds.energyplus.prototypes.catalogue import Prototype
from forerun.testbeds.energyplus.prototypes.load import of_class, read
from forerun.testbeds.rigs.rig import WEATHER, Rig

Rule = dict[str, str]
Table = dict[str, Any]

PEOPLE = 0.15  # the share of the design occupancy above which a building counts as occupied
# Each action's range and kind, and the schedule and size of the operator's trims to it.
ACTIONS = {
    "heat_sp": ((10, 23), "setpoint", "heat_trim", 0.5),
    "cool_sp": ((21, 32), "setpoint", "cool_trim", 0.5),
    "fan_on": ((0, 1), None, None, 0),
    "supply_air_sp": ((10, 19), None, "sat_trim", 1),
    "oa_damper": ((0, 100), "valve", "oa_trim", 10),
    "supply_temp": ((20, 80), "water", "curve_trim", 2),
}
QUANTITIES: dict[str, Quantity] = {
    "outdoor_temp": "outdoor_temperature",
    "diffuse_solar": "sun",
    "direct_solar": "sun",
    "outdoor_rh": "humidity",
    "occupied": "occupancy",
}
# What else is on a whole building's meters, by the class of object that shows it is there.
OTHER_LOADS = {
    "elec_kw": {
        "Lights": "InteriorLights:Electricity",
        "ElectricEquipment": "InteriorEquipment:Electricity",
        "Exterior:Lights": "ExteriorLights:Electricity",
        "Refrigeration:": "Refrigeration:Electricity",
    },
    "gas_kw": {"GasEquipment": "InteriorEquipment:NaturalGas"},
}
PRICE, PEAK_PRICE = 0.12, 0.36
PEAK = {True: (14, 18), False: (16, 20)}  # the dear hours, by whether the season is warm


class EquippedRig(Rig):
    comfort_zones: Sequence[str]
    warm = False
    """Whether the period is one for cooling."""

    @abstractmethod
    def candidates(self) -> dict[str, Rule]:
        """The measures that an engineer would propose."""

    @abstractmethod
    def equipment(self) -> dict[str, Table]:
        """The study's [equipment] tables."""

    @abstractmethod
    def timetable(self, log: Log) -> dict[str, np.ndarray]:
        """`occupied`, and the plant's scheduled `hours`."""

    def comfort(self) -> dict[str, Table]:
        return {"comfort": discomfort(self.comfort_zones, low=21, high=24)}

    def costs(self) -> dict[str, Table]:
        meters = self.signals.meters
        costs: dict[str, Table] = {
            meter.removesuffix("_kw"): {"kind": "kwh", "power": meter} for meter in meters
        }
        if "elec_kw" in meters:
            periods = {"daily {}:00-{}:00".format(*PEAK[self.warm]): PEAK_PRICE}
            costs["bill"] = {"kind": "tariff", "power": "elec_kw", "price": PRICE}
            costs["bill"]["periods"] = periods
        return costs | self.comfort()

    def plan(self, log: Log) -> dict[str, np.ndarray]:
        columns = self.timetable(log)
        for _, _, trim, size in map(ACTIONS.__getitem__, self.signals.actions):
            if trim:
                columns[trim] = size * _trims(log, self.scenario.random(trim))
        return columns


def signals_for(
    states: Mapping[str, Quantity], actions: Sequence[str], meters: Sequence[str]
) -> Signals:
    humid = ("outdoor_rh",) if "humidity" in states.values() or "cool_sp" in actions else ()
    disturbances = (*WEATHER, *humid, "occupied")
    return Signals(
        states=tuple(states),
        actions={name: ACTIONS[name][0] for name in actions},
        meters=tuple(meters),
        disturbances=disturbances,
        schedules=("hours", *(trim for name in actions if (trim := ACTIONS[name][2]))),
        kinds={name: kind for name in actions if (kind := ACTIONS[name][1])},
        quantities={name: QUANTITIES[name] for name in disturbances if name in QUANTITIES}
        | {name: quantity for name, quantity in states.items() if quantity != "temperature"},
    )


def own_timetable(prototype: Prototype, log: Log) -> dict[str, np.ndarray]:
    records = read(prototype.file)
    return {
        "occupied": 1.0 * (schedule_values(records, prototype.occupancy, log.time) > PEOPLE),
        "hours": schedule_values(records, prototype.hours[0], log.time),
    }


def present(records: list[Record], meters: Mapping[str, str]) -> list[str]:
    """Of `meters`, which are keyed by class, those that the model has."""
    return [meter for kind, meter in meters.items() if of_class(records, kind)]


def by_band(prototype: Prototype, name: str, part: Table) -> dict[str, Table]:
    """`part` as an engineer would state it: apart for each zone whose setpoints are relaxed."""
    parts = {name: {"kind": part["kind"], "zones": prototype.comfort_zones} | part}
    for zone, kelvin in prototype.wider.items():
        parts[zone] = parts[name] | {"zones": [zone]}
        for key, sign in (("heating_setpoint", "-"), ("cooling_setpoint", "+")):
            if key in part:
                parts[zone][key] = f"{part[key]} {sign} {kelvin:g}"
    return parts


def discomfort(zones: Sequence[str], **band: float) -> Table:
    return {"kind": "discomfort", **band, "zones": list(zones), "when": "occupied"}


def extreme(which: str, zones: Sequence[str]) -> str:
    return f"{which}({', '.join(zones)})" if len(zones) > 1 else zones[0]


def _trims(log: Log, rng: np.random.Generator) -> np.ndarray:
    """-1, 0 or 1. The operator looks in every week or two, in the morning, and moves one notch."""
    levels, level = np.zeros(len(log)), 0
    row = round(9 / 24 * log.steps_per_day)
    while (row := row + int(rng.integers(7, 15) * log.steps_per_day)) < len(log):
        levels[row:] = level = 0 if level else int(rng.choice([-1, 1]))
    return levels
