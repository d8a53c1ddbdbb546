"""The unit of each signal, and the rule that a building's temperatures share one scale."""

from collections.abc import Mapping

import numpy as np

from forerun.core.errors import InputError
from forerun.core.signals import Signals
from forerun.logs.notes import Notes
from forerun.logs.points import units
from forerun.logs.points.formulas import terms
from forerun.logs.points.trend import Trend
from forerun.logs.points.vocabulary import field_for, suggests
from forerun.logs.settings import PointSettings

HOTTEST_AIR = 55  # °C
SCALES = ("°C", "°F")


def signal_units(
    signals: Signals,
    points: Mapping[str, PointSettings],
    trends: Mapping[str, Trend],
    one_scale: bool,
    study: str,
    notes: Notes,
) -> dict[str, str]:
    """The units that the files or the study name, and °F for rooms that can be in no other.

    `one_scale` says that the export's format has all its temperatures on one scale.
    """
    as_logged = {name: trend.unit for name, trend in trends.items() if trend.unit}
    found = dict(as_logged)
    for name, point in points.items():
        if point.formula is not None:
            found.pop(name, None)
            found |= _unit_of_sum(name, point, as_logged, study)
        if point.unit:
            found[name] = point.unit
    logged = {
        name: trend.known().values[:: len(trend.values) // 5000 | 1]
        for name, trend in trends.items()
        if name not in found and (name not in points or points[name].formula is None)
    }
    rooms = [x for x in signals.states if signals.quantities.get(x, "temperature") == "temperature"]
    middles = {name: np.median(logged[name]) for name in rooms if name in logged}
    likely = {name: "°C" for name, middle in middles.items() if 5 < middle < 35}
    celsius = likely or "°C" in map(found.get, signals.states)
    for name, middle in middles.items() if not celsius else ():
        if HOTTEST_AIR < middle < 90 and not suggests(name, "no room"):
            found[name] = "°F"
            notes.name(
                "unit-guessed", "Taken to be in °F: {}. If not, set the point's `unit`.", name
            )
    likely = {
        name: unit
        for name, unit in likely.items()
        if not suggests(name, "no room") and "°F" not in map(found.get, signals.states)
    }
    _require_one_scale(signals, likely | found, study)
    indoors = [unit for name in signals.states if (unit := (likely | found).get(name)) in SCALES]
    for name in signals.disturbances if indoors and not one_scale else ():
        point = points.get(name, PointSettings())
        if name in logged and _is_outdoor_air(name, point, signals):
            _require_plausible(name, logged[name], point.name or name, str(indoors[0]), study)
    return found


def _unit_of_sum(
    name: str, point: PointSettings, unit_of: Mapping[str, str], study: str
) -> dict[str, str]:
    """A sum of powers keeps their unit. Any other expression can change it."""
    parts = {unit_of.get(each, "kW") for each in terms(point.formula or "")}
    known = parts & set(map(unit_of.get, terms(point.formula or "")))
    if not known or any(units.quantity(unit) != "power" for unit in parts):
        return {}
    if len(parts) > 1:
        raise InputError(
            f"{study}: [points] {name} adds powers in {' and '.join(sorted(parts))}. Give each of "
            'its points unit = "kW".'
        )
    return {name: parts.pop()}


def _is_outdoor_air(name: str, point: PointSettings, signals: Signals) -> bool:
    if name in signals.quantities:
        return signals.quantities[name] == "outdoor_temperature"
    names = (name, f"{name} temp", point.name or "")
    return "dry_bulb" in (point.epw, *map(field_for, names))


def likely_scale(values: np.ndarray, name: str) -> str | None:
    """What the name or the values of an outdoor temperature suggest that it is in."""
    if (named := units.in_name(name)) in SCALES:
        return named
    middle, high = np.quantile(values, (0.5, 0.98))
    if 200 < middle < 330:
        return "K"
    if high < 130 and (high > 50 or middle > 38):
        return "°F"
    return "°C" if middle < 25 and high < 42 else None


def _require_plausible(
    name: str, values: np.ndarray, logged: str, indoors: str, study: str
) -> None:
    unit = likely_scale(values, logged)
    if unit not in (None, indoors):
        raise InputError(
            f"{study}: the rooms are in {indoors}, but {name} runs from {values.min():.3g} to "
            f"{values.max():.3g}, and seems to be in {unit}. Under [points], give {name} "
            f'logged_unit = "{unit}" and unit = "{indoors}" or, if it is in {indoors}, only '
            f'logged_unit = "{indoors}".'
        )


def _require_one_scale(signals: Signals, unit_of: Mapping[str, str], study: str) -> None:
    """Heat flows with differences in temperature, which mean nothing across two scales."""
    physical = (*signals.states, *signals.actions, *signals.disturbances)
    scaled = [name for name in physical if unit_of.get(name) in SCALES]
    for name in scaled:
        unit, wanted = unit_of[name], unit_of[scaled[0]]
        if unit != wanted:
            raise InputError(
                f"{study}: {scaled[0]} is in {wanted}, but {name} is in {unit}. Under [points], "
                f'give {name} logged_unit = "{unit}" and unit = "{wanted}", and write the bounds '
                f"and rules that read it in {wanted}."
            )
