"""What a cost takes as a power is in kW only if nothing says otherwise."""

from dataclasses import replace

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.formats.export import Source
from forerun.logs.log import Log
from forerun.logs.notes import Notes, length
from forerun.logs.points import units
from forerun.logs.points.trend import Trend
from forerun.logs.settings import PointSettings

# Peaks that are believed without a unit. The upper ones grow with each zone past the tenth.
MOST_KILOWATTS, FEWEST_KILOWATTS = 1000, 0.02
DOUBTFUL_KILOWATTS = 200  # from here, a room's heater in W looks like a large plant in kW
KILOWATTS_A_ZONE = 100


def with_named_unit(
    trend: Trend, name: str, point: PointSettings, source: Source, study: str, notes: Notes
) -> Trend:
    """With the unit that ends the point's name, where its file gives none."""
    if trend.unit or point.logged_unit or (abs(point.scale), point.offset) != (1, 0):
        return trend
    unit = next(filter(None, map(units.in_name, (source.name, *source.aliases))), None)
    if source.unknown_unit and unit not in ("kW", "kWh"):
        raise InputError(
            f"{study}: {source.unknown_unit!r} in {source.name!r} is not a unit that forerun "
            f'knows. Under [points], give {name} a logged_unit, such as "kW", and a `scale` if its '
            "values need one."
        )
    kind = units.quantity(unit)
    if unit == "W" and not (np.abs(trend.values) > DOUBTFUL_KILOWATTS).any():
        return trend  # more likely the west
    if unit == "kWh" and trend.period == 3600 and point.reading is None:
        unit = "kW"
    if kind == "power" and point.reading in ("counter", "total"):
        return trend  # a name such as heat_kw says what it is to become
    if kind not in ("power", "energy") and unit not in ("kVA", "kvar", "m3", "m3/h", "ccf"):
        return trend
    if unit != "kW":
        message = "Units were taken from the points' names: {}. To correct one, set `logged_unit`."
        notes.name("unit-guessed", message, f"{name} is in {unit}")
    return replace(trend, unit=unit)


def is_run_time(values: np.ndarray, period: int | None) -> bool:
    """Whether these are the seconds of each interval for which something ran."""
    if not period or period < 60 or not len(values):
        return False
    return bool(values.min() == 0 and values.max() == period and (values == period).sum() > 2)


def peak_of(values: np.ndarray) -> float:
    """How high a power goes while it is on, but for a stray reading."""
    return float(np.quantile(np.abs(values[values != 0]), 0.99)) if values.any() else 0.0


def require_kilowatts(log: Log, name: str, period: int | None, study: str, notes: Notes) -> None:
    """Refuse a power with no unit, if its size or the rest of the log speaks against kW."""
    if name in log.signals.units or name not in log.columns:
        return
    values = np.abs(log.columns[name])
    if period and is_run_time(values, period):
        raise InputError(
            f"{study}: {name} runs from 0 to {period}, like a run time in seconds of each "
            f'{length(period)}. Under [points], give it logged_unit = "kW" and, if it is a run '
            f"time, a `scale` of the equipment's kW divided by {period}."
        )
    peak, zones = peak_of(values), max(1, len(log.signals.states) / 10)
    fix = 'give it logged_unit = "W", or "kW", or whichever it is'
    absurd = 0 < peak < FEWEST_KILOWATTS or peak >= MOST_KILOWATTS * zones
    doubtful = not absurd and peak > DOUBTFUL_KILOWATTS
    sign = _sign_of_watts(log, values, peak) if doubtful else ""
    if absurd or sign:
        raise InputError(
            f"{study}: {name} has no unit, and reaches {peak:,.4g}, which is hard to believe in "
            f"kW{sign}. Under [points], {fix}. An expression takes `unit` instead."
        )
    if peak > DOUBTFUL_KILOWATTS * zones:
        message = f"Taken to be in kW, though large: {{}}. Under [points], {fix}."
        notes.name("unit-assumed", message, f"{name} (up to {peak:.0f})", "warning")


def _sign_of_watts(log: Log, values: np.ndarray, peak: float) -> str:
    """What in the log says that a power of some hundreds is not in kW, as the end of a sentence."""
    others = {
        name: peak_of(log.columns[name]) * units.UNITS[unit].size
        for name, unit in log.signals.units.items()
        if units.quantity(unit) == "power"
    }
    if largest := max(others, key=others.__getitem__, default=None):
        if others[largest] >= peak / 10:
            return ""
        if others[largest] < peak / 50 and others[largest] > 0:
            return f" beside {largest}, which reaches {others[largest]:.3g} kW"
    zones = len(log.signals.states)
    if peak > KILOWATTS_A_ZONE * zones:
        return f" for {zones} zone{'s' * (zones > 1)}" if zones else " with nothing to bear it out"
    whole = np.array_equal(values, values.round()) and len(np.unique(values)) > 1
    return ", in whole numbers as watts are logged" * bool(whole and zones <= 10)
