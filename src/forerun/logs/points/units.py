"""The units that trend exports name, and conversions between them.

A table, since general libraries take a third of a second to load and lack the trade's spellings.
"""

import re
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

import numpy as np


class Unit(NamedTuple):
    quantity: str
    size: float  # in the quantity's base unit
    zero: float = 0.0  # the reading at the base unit's zero


_BTU = 1.05505585262 / 3600  # kWh, by the International Table
_PREFIXES = {"µ": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3, "M": 1e6, "G": 1e9}
_HEAT = {f"{prefix}J": _PREFIXES[prefix] / 3.6e6 for prefix in ("", "k", "M", "G")}
_HEAT |= {f"{prefix}cal": _PREFIXES[prefix] * 4.1868 / 3.6e6 for prefix in "kMG"}
_HEAT |= {"Btu": _BTU, "kBtu": 1e3 * _BTU, "MMBtu": 1e6 * _BTU}
_HEAT |= {"therm": 1e5 * _BTU, "Dth": 1e6 * _BTU}
_WATTS = {f"{prefix}W": size / 1e3 for prefix, size in _PREFIXES.items()}
_LITRES = {"L": 1.0, "m3": 1e3, "gal": 3.785411784, "ft3": 28.316846592, "ccf": 2831.6846592}
_SECONDS = {"s": 1.0, "min": 60.0, "h": 3600.0}
_SIZES = {
    "power": _WATTS
    | {f"{name}/h": size for name, size in _HEAT.items() if name != "kBtu"}
    | {"MBH": 1e3 * _BTU, "ton": 12e3 * _BTU, "hp": 0.74569987},
    "energy": {f"{name}h": size for name, size in _WATTS.items()} | _HEAT | {"ton-h": 12e3 * _BTU},
    "flow": {
        f"{name}/{time}": size / seconds
        for name, size in _LITRES.items()
        for time, seconds in _SECONDS.items()
        if time != "min" or name not in ("gal", "ft3")
    }
    | {"cfm": _LITRES["ft3"] / 60, "gpm": _LITRES["gal"] / 60},
    "volume": _LITRES,
    "irradiance": {"W/m2": 1, "kW/m2": 1e3, "Btu/h/ft2": 1e3 * _BTU / 0.3048**2},
    "speed": {"m/s": 1, "km/h": 1 / 3.6, "mph": 0.44704, "knot": 1.852 / 3.6},
    "pressure": {"Pa": 1, "hPa": 100, "kPa": 1e3, "mbar": 100, "bar": 1e5, "psi": 6894.757},
    "time": _SECONDS,
}
UNITS = {
    "°C": Unit("temperature", 1),
    "°F": Unit("temperature", 5 / 9, 32),
    "K": Unit("temperature", 1, 273.15),
} | {name: Unit(kind, size) for kind, sizes in _SIZES.items() for name, size in sizes.items()}
# Units that are recognised as such, and never converted.
_OTHERS = ("%", "ppm", "kVA", "kvar", "kvarh", "kVAh", "Hz", "rpm", "kg/s", "kg/h", "lb/h")

_WORDS = (
    (r"^deg(rees?)?(?=.)|[^a-z0-9/%µ]", ""),
    ("^kilo", "k"),
    ("^giga", "g"),
    ("watts?", "w"),
    ("joules?", "j"),
    (r"lit(er|re)s?", "l"),
    (r"(hours?|hrs?)(?=/|$|ft)", "h"),
    (r"sec(ond)?s?$", "s"),
    (r"min(ute)?s?$", "min"),
    (r"(btu|therm|ton|knot|gal)(lon)?s?", r"\1"),
    (r"(?<=.)per(?=[hsm])", "/"),
    (r"(?<=w)(h?)(th|el?|t)$", r"\1"),  # thermal or electric
)


def _key(text: str) -> str:
    """Without letter case, except that of m: milli and mega differ in nothing else."""
    text = normalize("NFKC", text.replace("º", "°")).replace("μ", "µ").strip()
    text = re.sub("(?i)^mega", "M", re.sub("(?i)^milli ?w", "mW", text))
    key = text.lower()
    for pattern, spelling in _WORDS:
        key = re.sub(pattern, spelling, key)
    if re.match("m(w|j|cal)", key):
        # In "mw", case has been lost. No meter counts in millijoules.
        return ("M" if "M" in text or key[1] != "w" else "m" if "W" in text else "?") + key[1:]
    return key


_SPELLINGS = {_key(name): name for name in (*UNITS, *_OTHERS)} | {
    _key(text): name
    for name, texts in {
        "°C": "celsius",
        "°F": "fahrenheit",
        "K": "kelvin",
        "W": "J/s Wh/h",
        "kW": "kJ/s kWh/h",
        "µW": "uW",
        "Btu/h": "Btuh",
        "MBH": "kBtu/h kBtuh",
        "MMBtu/h": "MMBH MMBtuh",
        "ton": "TR",
        "cfm": "ft3/min",
        "gpm": "gal/min",
        "L/min": "lpm",
        "km/h": "kph",
        "Btu/h/ft2": "Btu/hft2",
        "%": "percent",
    }.items()
    for text in texts.split()
}
_BRACKETS = re.compile(r"[(\[]([^()\[\]]{1,24})[)\]]")
# What else stands in brackets after a name: a statistic, a rate of logging, or a numbered thing.
_REMARK = re.compile(
    r"avg|average|mean|sum|total|max|main|raw|calc\w*|measured|actual|timestep|hourly|each call"
    r"|north|south|east|west|(ahu|rtu|vav|zone|room|floor|meter|trend|phase)?[-_ #]?\d+",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def spelling(text: str) -> str:
    """A known unit's usual spelling, or the text as it is."""
    text = text.strip()
    # As capitals, these are the south and a high limit.
    return text if text in ("S", "H") else _SPELLINGS.get(_key(text), text)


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
    found = [unit for unit in map(spelling, _BRACKETS.findall(header)) if _is_known(unit)]
    return max(found, key=lambda unit: len(unit) > 1 or unit == "%", default=None)


def unknown_in(header: str) -> str | None:
    """What stands in brackets where a unit would, and is not understood."""
    texts = map(str.strip, _BRACKETS.findall(header))
    return next((text for text in texts if text.strip("-") and not _REMARK.fullmatch(text)), None)


def in_name(name: str) -> str | None:
    """The unit that a name ends with, as `heat_kw`, `HeatWh` and `Boiler kBtu/hr` do."""
    name = re.sub(r"(?<=[a-z]{3})(?=[kMm]?Wh?$|MBH$)", " ", _BRACKETS.sub("", name))
    parts = re.findall(r"[^\W_]+", name)
    endings = [mark.join(parts[-2:]) for mark in ("/", "") if len(parts) > 1] + parts[-1:]
    return next((unit for unit in map(spelling, endings) if _is_known(unit)), None)


def _is_known(unit: str) -> bool:
    return unit in UNITS or unit in _OTHERS
