"""Time stamps, from text, numbers or a datetime column, as the file wrote them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from forerun.core.errors import InputError
from forerun.logs.distinct import distinct
from forerun.logs.log import DAY
from forerun.logs.notes import Notes
from forerun.logs.settings import LogSettings
from forerun.logs.time.dates import read_dates

_ZONES = {
    -10: "hst",
    -9: "akst",
    -8: "pst akdt",
    -7: "mst pdt",
    -6: "cst mdt",
    -5: "est cdt",
    -4: "ast edt",
    -3.5: "nst",
    -3: "adt",
    -2.5: "ndt",
    0: "z utc gmt wet",
    1: "cet bst west mez",
    2: "eet cest mesz sast",
    3: "eest msk",
    8: "awst sgt hkt",
    9: "jst kst",
    9.5: "acst",
    10: "aest",
    10.5: "acdt",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
_TIME = re.compile(
    r"(\d{1,2}):([0-5]\d)(?::([0-5]\d))? *(?:([ap])\.? ?m\b\.?|uhr)? *"
    r"(?:(?:utc|gmt)?([-+]\d{1,2}):?(\d\d)?\b(?: *[a-z\[(].*)?|\(?([a-z]+)\)?(?= *$| \d{4}$))?(.*)"
)
_RESPELLINGS = (
    (r"^(\d{8})[t _]?(\d\d)(\d\d)(\d\d)", "$1 $2:$3:$4"),  # 20240131t061500
    (r"^(\d{8})[t _]?(\d\d)(\d\d)", "$1 $2:$3"),
    (r" (\d{1,2})\.(\d\d)\.(\d\d)$", " $1:$2:$3"),
    (r" (\d{1,2})[.h](\d\d)$", " $1:$2"),
    (r" (\d{1,2}) ?([ap]m)", " $1:00 $2"),
)
# Day counts of spreadsheets and of MATLAB: (lowest, highest, the count on 1 January 1970).
_DAY_COUNTS = ((25_000, 80_000, 25_569), (715_000, 770_000, 719_529))


@dataclass(frozen=True)
class Stamps:
    clock: np.ndarray  # seconds since 1970 on the clock that was written; NaN where unreadable
    offset: np.ndarray | None = None  # that clock's lead on UTC, NaN where a stamp gives none
    universal: bool = False  # written in UTC as such, which says nothing of the local clock

    def take(self, rows: np.ndarray) -> "Stamps":
        offset = None if self.offset is None else self.offset[rows]
        return replace(self, clock=self.clock[rows], offset=offset)


def read_stamps(
    columns: Sequence[pl.Series], settings: LogSettings, place: str, notes: Notes
) -> Stamps:
    """From one column, or from a column of dates and one of times."""
    first = columns[0]
    if (
        any(x.dtype.is_nested() or x.dtype == pl.Object for x in columns)
        or first.dtype == pl.Duration
    ):
        raise InputError(
            f"{place}: the time column holds {first.dtype}, not dates. Name the right column with "
            "[log] time."
        )
    if len(columns) == 1 and isinstance(first.dtype, pl.Categorical):
        cells, index = distinct(first)
        return read_stamps([cells.extend_constant(None, 1)], settings, place, notes).take(index)
    if len(columns) == 2:
        if columns[1].dtype == pl.Duration:  # a workbook's [h]:mm:ss
            dates = read_stamps(columns[:1], settings, place, notes)
            return replace(
                dates,
                clock=dates.clock + (columns[1].dt.total_milliseconds() / 1000).round().to_numpy(),
            )
        days, times = (column.cast(pl.String).str.strip_chars() for column in columns)
        if columns[1].dtype == pl.Datetime:  # a workbook's times fall on its first day
            times = times.str.slice(11)
        first = days.str.replace(r"[ T]0?0:00(:00(\.0+)?)?$", "") + " " + times
    elif isinstance(first.dtype, pl.Datetime | pl.Date):
        return _from_datetimes(first)
    elif first.dtype.is_numeric():
        return _from_numbers(first.cast(pl.Float64).to_numpy(), settings, place, notes)
    first = first.cast(pl.String)
    if 2 * _as_numbers(first.drop_nulls().head(20)).count() > len(first.drop_nulls().head(20)):
        return _from_numbers(_as_numbers(first).to_numpy(), settings, place, notes)
    # The usual form is read faster.
    if first.str.contains(r"^\d{4}-\d\d-\d\d \d\d:\d\d:[0-5]\d$").all():
        parsed = first.str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False, cache=False)
        if parsed.null_count() == first.null_count():
            return _from_datetimes(parsed)
    return _from_text(first, settings, place, notes)


def _as_numbers(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)


def _from_datetimes(column: pl.Series) -> Stamps:
    def seconds(times: pl.Series) -> np.ndarray:
        counts = times.cast(pl.Datetime("ms")).to_physical().to_numpy() / 1000
        return np.round(counts, out=counts)

    if getattr(column.dtype, "time_zone", None) is None:
        return Stamps(seconds(column))
    clock = seconds(column.dt.replace_time_zone(None))
    return Stamps(clock, clock - seconds(column))


def _from_numbers(values: np.ndarray, settings: LogSettings, place: str, notes: Notes) -> Stamps:
    values = np.where(np.isfinite(values), values, np.nan)
    known = np.unique(values[np.isfinite(values)][:10_000])
    typical, apart = (np.median(known), np.median(np.diff(known))) if len(known) > 1 else (0, 0)
    for low, high, epoch in _DAY_COUNTS:
        if low < typical < high and apart <= 1:
            clock = np.round((values - epoch) * DAY)
            if (np.round(known, 3) == known).all() and (np.round(known * DAY) % 60).any():
                raise InputError(
                    f"{place}: the times are counts of days, such as {typical:.3f}, with too few "
                    "decimals to give the minute. Format the column as a date and time."
                )
            notes.name("numeric-stamps", "The times are counts of days: {}.", place)
            return Stamps(np.where((low < values) & (values < high), clock, np.nan))
    if re.fullmatch(r"(199|20\d)\d[01]\d[0-3]\d(\d{4}|\d{6})?", f"{typical:.0f}"):
        text = pl.Series(values).cast(pl.Int64, strict=False).cast(pl.String)
        return _from_text(text, settings, place, notes)
    for per_second in (1, 1e3, 1e6, 1e9):
        if 3e8 < typical / per_second < 5e9:
            notes.name("numeric-stamps", "The times are Unix times, so in UTC: {}.", place)
            clock = np.round(values / per_second)
            return Stamps(np.where(abs(clock) < 1e11, clock, np.nan), np.zeros(len(values)), True)
    if settings.year is None or not 0 < typical < 3e8:
        raise InputError(
            f"{place}: the time column holds numbers such as {typical:g}, not "
            "dates. Name the right "
            "column with [log] time or, if they are seconds since 1 January, add [log] year."
        )
    start = np.datetime64(str(settings.year), "s").astype(np.int64)
    return Stamps(np.where(abs(values) < 1e9, np.round(values) + start, np.nan))


def _from_text(text: pl.Series, settings: LogSettings, place: str, notes: Notes) -> Stamps:
    """Each distinct date and each distinct time of day is parsed once, however long the log."""
    text = text.str.to_lowercase()
    if not text.str.contains(":", literal=True).all():
        for pattern, spelling in _RESPELLINGS:
            text = text.zip_with(text.str.contains(":"), text.str.replace(pattern, spelling))
    tails = text.str.extract(r"\d{1,2}:\d\d.*", 0).fill_null("")
    dates = text.str.strip_suffix(tails).fill_null("")
    times, time_of = distinct(tails.str.replace(r"(:\d\d:\d\d)[.,]\d+", "$1"))
    zones = _zones(settings.timezone)
    seconds, offset, named, rest = zip(*(_time(each, zones) for each in times), strict=True)
    if any(rest):  # the date, or its year, follows the time
        dates = dates + " " + pl.Series(rest).gather(time_of)
    spellings, date_of = distinct(dates)
    days = read_dates(spellings.to_list(), settings.date_order, settings.year, place, notes)
    clock = days[date_of] * DAY + np.array(seconds)[time_of]
    used = np.unique(time_of[np.isfinite(clock)]) if any(named) else ()
    names = {named[i] for i in used} - {""}
    if (unknown := names - set(zones)) and not settings.timezone:
        raise InputError(
            f"{place}: the time zone {min(unknown).upper()!r} is not one that forerun knows. "
            'Under [log], add the building\'s, such as timezone = "Asia/Kolkata".'
        )
    if np.isnan(offset).all():
        return Stamps(clock)
    return Stamps(clock, np.array(offset)[time_of], bool(names) and names <= {"z", "utc"})


def _zones(timezone: str | None) -> dict[str, float]:
    """Abbreviations to offsets. CST is not only Chicago's, so the building's own zone wins."""
    zones = {name: 3600.0 * hours for hours, names in _ZONES.items() for name in names.split()}
    for month in (1, 7) if timezone else ():
        then = datetime(2024, month, 1, tzinfo=ZoneInfo(str(timezone)))
        if lead := then.utcoffset():
            zones[str(then.tzname()).lower()] = lead.total_seconds()
    return zones


def _time(text: str, zones: dict[str, float]) -> tuple[float, float, str, str]:
    """Seconds since midnight, the offset from UTC, the zone's name and the text that is left."""
    match = _TIME.fullmatch(" ".join(text.strip('" \r').split()))
    if not match:
        return (np.nan if text else 0.0), np.nan, "", ""
    hour, minute, second, half, lead, lead_minutes, zone, rest = match.groups("")
    hours = int(hour) % 12 + 12 * (half == "p") if half and int(hour) <= 12 else int(hour)
    seconds = hours * 3600.0 + int(minute) * 60 + int(second or 0)
    offset = zones.get(zone, np.nan)
    if lead:
        offset = int(lead) * 3600.0 + int(lead[0] + (lead_minutes or "0")) * 60
    return (seconds if seconds <= DAY else np.nan), offset, zone, rest
