"""The units that trend exports name, and conversions between them."""

import re
from typing import NamedTuple

import numpy as np


class Unit(NamedTuple):
    quantity: str
    size: float  # in the quantity's base unit
    zero: float = 0.0  # the reading at the base unit's zero


UNITS = {
    "°C": Unit("temperature", 1),
    "°F": Unit("temperature", 5 / 9, 32),
    "K": Unit("temperature", 1, 273.15),
    "kW": Unit("power", 1),
    "W": Unit("power", 1e-3),
    "MW": Unit("power", 1e3),
    "Btu/h": Unit("power", 0.29307107e-3),
    "MBH": Unit("power", 0.29307107),
    "ton": Unit("power", 3.5168528),
    "kWh": Unit("energy", 1),
    "Wh": Unit("energy", 1e-3),
    "MWh": Unit("energy", 1e3),
    "J": Unit("energy", 1 / 3.6e6),
    "MJ": Unit("energy", 1 / 3.6),
    "GJ": Unit("energy", 1e3 / 3.6),
    "Btu": Unit("energy", 0.29307107e-3),
    "kBtu": Unit("energy", 0.29307107),
    "therm": Unit("energy", 29.307107),
    "L/s": Unit("flow", 1),
    "m3/s": Unit("flow", 1e3),
    "m3/h": Unit("flow", 1 / 3.6),
    "cfm": Unit("flow", 0.47194745),
    "gpm": Unit("flow", 0.0630902),
    "W/m2": Unit("irradiance", 1),
    "kW/m2": Unit("irradiance", 1e3),
    "m/s": Unit("speed", 1),
    "km/h": Unit("speed", 1 / 3.6),
    "mph": Unit("speed", 0.44704),
}


def _key(text: str) -> str:
    return re.sub(
        r"^deg(rees?)?|[^a-z0-9/]", "", text.strip().lower().translate({0xB2: "2", 0xB3: "3"})
    )


_SPELLINGS = {_key(name): name for name in UNITS} | {
    "celsius": "°C",
    "fahrenheit": "°F",
    "btu/hr": "Btu/h",
    "kbtu/h": "MBH",
    "tons": "ton",
    "therms": "therm",
    "watts": "W",
}


def spelling(text: str) -> str:
    """A known unit's usual spelling, or the text as it is."""
    return _SPELLINGS.get(_key(text), text.strip())


def quantity(unit: str | None) -> str | None:
    return UNITS[unit].quantity if unit in UNITS else None


def convert(values: np.ndarray, source: str, target: str) -> np.ndarray:
    """Between two units of one quantity."""
    if source == target:
        return values
    old, new = UNITS[source], UNITS[target]
    return (values - old.zero) * old.size / new.size + new.zero


def in_header(header: str) -> str | None:
    """The unit in `Value (°F)` or `Zone Air Temperature [C](TimeStep)`."""
    found = map(spelling, re.findall(r"[(\[]([^()\[\]]{1,12})[)\]]", header))
    return next((unit for unit in found if unit in UNITS or unit == "%"), None)
