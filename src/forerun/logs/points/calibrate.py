"""From a point's logged values to those that the study means: faults out, scale, rate and unit."""

from dataclasses import replace

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.notes import Notes, moment
from forerun.logs.points import units
from forerun.logs.points.counters import counter_rate
from forerun.logs.points.trend import Trend
from forerun.logs.settings import PointSettings

# What controllers write in place of a reading, with either sign.
FAULT_CODES = [99, 99.9, 127, 327.67, 327.68, 999, 999.9, 999.99, 3276.7, 3276.8, 6553.5]
FAULT_CODES += [9999, 9999.9, 32767, 32768, 65535, 99999]


def calibrated(trend: Trend, name: str, point: PointSettings, place: str, notes: Notes) -> Trend:
    if point.valid is None:
        trend = _without_fault_codes(trend, name, notes)
    if (point.scale, point.offset) != (1, 0):
        unit = trend.unit if (point.scale, point.offset) == (-1, 0) else None
        trend = replace(trend, values=trend.values * point.scale + point.offset, unit=unit)
    trend = replace(trend, unit=point.logged_unit or trend.unit)
    return _converted(_as_rate(trend, name, point, place, notes), name, point, place, notes)


def without_dropouts(trend: Trend, name: str, notes: Notes) -> Trend:
    """Without the readings that no room could leap to, such as the 0 of a loose sensor."""
    values = trend.known().values
    low, middle, high = np.quantile(values[:: len(values) // 20_000 | 1], (0.1, 0.5, 0.9))
    room = any(a < low and high < b for a, b in ((10, 35), (50, 95)))
    margin = max(2 * (high - low), 0.45 * middle)
    far = (values < low - margin) | (values > high + margin)
    if not room or not far.any():
        return trend
    known = np.flatnonzero(np.isfinite(trend.values))
    run = np.cumsum(np.diff(far, prepend=far[0]))
    leaps = np.flatnonzero(np.abs(np.diff(values)) > margin)
    lost = known[far & np.isin(run, np.r_[run[leaps], run[leaps + 1]])]
    if len(lost):
        message = "Readings that leap far out of range were dropped: {}. To keep them, set `valid`."
        where = f"{name} ({trend.values[lost[0]]:g} near {moment(trend.time[lost[0]])[:10]})"
        notes.count("dropouts", message, where, len(lost), "warning")
    return replace(
        trend, values=np.where(np.isin(np.arange(len(trend.time)), lost), np.nan, trend.values)
    )


def _without_fault_codes(trend: Trend, name: str, notes: Notes) -> Trend:
    values = trend.values
    size = np.abs(values)
    if not (size >= min(FAULT_CODES)).any():
        return trend
    far = size > 1e30
    suspect = np.isin(size, FAULT_CODES) & ((values < 0) | (values > 300))
    rest = values[np.isfinite(values) & ~suspect & ~far]
    if rest.any():  # only far from every other reading, since 999 can be a true flow
        margin = max(np.ptp(rest), np.abs(rest).max())
        far |= suspect & ((values < rest.min() - margin) | (values > rest.max() + margin))
    message = "Fault codes such as -999 were dropped: {}. To keep them, set the point's `valid`."
    notes.count("fault-codes", message, name, far.sum(), "warning")
    return replace(trend, values=np.where(far, np.nan, values))


def _as_rate(trend: Trend, name: str, point: PointSettings, place: str, notes: Notes) -> Trend:
    """A running count, or each interval's total, as an amount an hour: kWh becomes kW."""
    if point.reading == "counter":
        trend = counter_rate(trend, point.hold, name, notes)
    elif point.reading == "total":
        if trend.period is None:
            raise InputError(
                f"{place}: {name} is not logged at a steady rate, so its "
                "totals cover unknown times. "
                'Export it at a fixed interval, or as a running count with reading = "counter".'
            )
        apart = np.diff(trend.time)
        covered = np.r_[trend.period, apart] if trend.ends else np.r_[apart, trend.period]
        trend = replace(trend, values=trend.values * 3600 / np.minimum(covered, trend.period))
    else:
        return trend
    if units.quantity(trend.unit) == "power":
        raise InputError(
            f"{place}: [points] {name} is in {trend.unit}, which is a power already. Remove its "
            '`reading` or, if the file\'s unit is wrong, add one such as logged_unit = "kWh".'
        )
    if trend.unit and units.quantity(trend.unit) == "energy":
        return replace(trend, values=units.convert(trend.values, trend.unit, "kWh"), unit="kW")
    return replace(trend, unit=trend.unit and f"{trend.unit}/h")


def _converted(trend: Trend, name: str, point: PointSettings, place: str, notes: Notes) -> Trend:
    """In the study's unit, and within its valid range."""
    values, unit = trend.values, trend.unit
    if point.unit and unit is None:
        message = "The log gives no unit, so none was converted: {}. To convert, add logged_unit."
        notes.name("unit-assumed", message, f"{name} is taken to be in {point.unit}")
    elif point.unit and unit:
        if units.quantity(unit) != units.quantity(point.unit):
            raise InputError(
                f"{place}: [points] {name} is in {unit}, which cannot become {point.unit}. Correct "
                '`unit` or, for energy, add reading = "counter" or "total".'
            )
        values = units.convert(values, unit, point.unit)
    if point.valid:
        outside = (values < point.valid[0]) | (values > point.valid[1])
        notes.count(
            "invalid-readings", "Readings outside `valid` were dropped: {}.", name, outside.sum()
        )
        values = np.where(outside, np.nan, values)
    return replace(trend, values=values, unit=point.unit or unit)
