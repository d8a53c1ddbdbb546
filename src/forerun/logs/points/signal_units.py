"""The unit of each signal, and the rule that a building's temperatures share one scale."""

from collections.abc import Mapping

import numpy as np

from forerun.core.errors import InputError
from forerun.core.signals import Signals
from forerun.logs.notes import Notes
from forerun.logs.points.trend import Trend
from forerun.logs.points.vocabulary import field_for, suggests
from forerun.logs.settings import PointSettings

HOTTEST_AIR = 55  # °C


def signal_units(
    signals: Signals,
    points: Mapping[str, PointSettings],
    trends: Mapping[str, Trend],
    study: str,
    notes: Notes,
) -> dict[str, str]:
    """The units that the files or the study name, and °F for rooms that can be in no other."""
    found = {name: trend.unit for name, trend in trends.items() if trend.unit}
    for name, point in points.items():
        if point.formula is not None:  # an expression can change any unit
            found.pop(name, None)
        if point.unit:
            found[name] = point.unit
    logged = {
        name: trend.known().values[:100_000]
        for name, trend in trends.items()
        if name not in found and (name not in points or points[name].formula is None)
    }
    middles = {name: np.median(logged[name]) for name in signals.states if name in logged}
    celsius = [name for name, middle in middles.items() if 5 < middle < 35]
    for name, middle in middles.items() if not celsius else ():
        if HOTTEST_AIR < middle < 90 and not suggests(name, "no room"):
            found[name] = "°F"
            notes.name(
                "unit-guessed", "Taken to be in °F: {}. If not, set the point's `unit`.", name
            )
    likely = {
        name: "°F"
        for name in signals.disturbances
        if name in logged and field_for(name) == "dry_bulb"
        if HOTTEST_AIR < np.quantile(logged[name], 0.95) < 130
    }
    if celsius and likely:
        likely[celsius[0]] = "°C"
    _require_one_scale(signals, likely | found, study)
    return found


def _require_one_scale(signals: Signals, unit_of: Mapping[str, str], study: str) -> None:
    """Heat flows with differences in temperature, which mean nothing across two scales."""
    physical = (*signals.states, *signals.actions, *signals.disturbances)
    scaled = [name for name in physical if unit_of.get(name) in ("°C", "°F")]
    for name in scaled:
        unit, wanted = unit_of[name], unit_of[scaled[0]]
        if unit != wanted:
            raise InputError(
                f"{study}: {scaled[0]} is in {wanted}, but {name} is in {unit}. Under [points], "
                f'give {name} logged_unit = "{unit}" and unit = "{wanted}", and write the bounds '
                f"and rules that read it in {wanted}."
            )
