"""Dates as exports spell them, and which of day, month and year comes first."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.notes import Notes
from forerun.logs.time.weekly import DAYS

_EPOCH = date(1970, 1, 1).toordinal()
# How each month's name starts in English, German, French, Spanish, Italian, Dutch and Portuguese.
_MONTHS = (
    "jan ene gen",
    "feb fev",
    "mar mrz mrt maa",
    "apr avr abr",
    "may mai mag mei maj",
    "jun juin giu",
    "jul juil lug",
    "aug aou ago",
    "sep set",
    "oct okt ott out",
    "nov",
    "dec dez dic",
)
_FILLER = {"t", "at", "of", "de", "st", "nd", "rd", "th", "年", "月", "日"}
_FILLER |= {day[:letters] for day in DAYS for letters in (3, 4, 5, 9)}
_SPELT = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def read_dates(
    texts: Sequence[str], order: str | None, year: int | None, place: str, notes: Notes
) -> np.ndarray:
    """Days since 1970, or NaN. `texts` are distinct, and in the order of the file."""
    parts = [_parts(text) for text in texts]
    yearless = sum(len(each) == 2 for each in parts) > sum(len(each) == 3 for each in parts)
    if yearless and year is None:
        raise InputError(f"{place}: the dates have no year. Add, say, year = 2024 under [log].")
    _refuse_half_converted(texts, parts, place)
    orders = [order] if order else list(_SPELT)[: 2 if yearless else 3]
    readings = {each: _days(parts, each, year if yearless else None) for each in orders}
    most = max(np.isfinite(days).sum() for days in readings.values())
    fits = {each: days for each, days in readings.items() if np.isfinite(days).sum() == most}
    best = min(fits, key=lambda each: _span(fits[each]))
    days = fits[best]
    for other in {"dmy", "mdy"} - {best} if not yearless else ():
        odd = np.isnan(days) & np.isfinite(_days(parts, other, None))
        if odd.any():
            fix = "Correct [log] date_order." if order else "Export them again in one spelling."
            raise InputError(
                f"{place}: the dates are read {_SPELT[best]}, but {texts[odd.argmax()].strip()!r} "
                f"is only a date with the {_SPELT[other]}. {fix}"
            )
    rivals = [each for each in fits if not np.array_equal(fits[each], days, equal_nan=True)]
    if rivals:
        # Read in the wrong order, neighbouring days lie months or years apart.
        run = (np.diff(np.unique(days)) == 1).any()
        if not run or any(_span(fits[each]) < 5 * _span(days) for each in rivals):
            example = texts[int(np.argmax(np.isfinite(days) & (fits[rivals[0]] != days)))].strip()
            choices = " or ".join(f'"{each}"' for each in (best, *rivals))
            raise InputError(
                f"{place}: {example!r} can be read {_SPELT[best]} or {_SPELT[rivals[0]]}. "
                f"Under [log], add date_order = {choices}."
            )
        message = (
            f"Dates were read {_SPELT[best]}, the only order in which the days follow each other: "
            f'{{}}. To confirm it, set [log] date_order = "{best}".'
        )
        notes.name("date-order-guessed", message, place)
    return days


def _refuse_half_converted(texts: Sequence[str], parts: Sequence[list[str]], place: str) -> None:
    """A spreadsheet set to the other order swaps the dates that it can, and leaves the rest."""
    numeric = {
        i: each for i, each in enumerate(parts) if len(each) == 3 and "".join(each).isdigit()
    }
    converted = [each for each in numeric.values() if len(each[0]) == 4]
    left = {i: each for i, each in numeric.items() if len(each[0]) < 4}
    swappable = len(converted) > 1 and all(int(each[2]) <= 12 for each in converted)
    if swappable and left and all(max(map(int, each[:2])) > 12 for each in left.values()):
        raise InputError(
            f"{place}: a spreadsheet has converted some dates and left others, such as "
            f"{texts[min(left)].strip()!r}, as text, so day and month may be swapped. "
            "Use the original export."
        )


def _span(days: np.ndarray) -> float:
    known = days[np.isfinite(days)]
    return float(np.ptp(known)) if len(known) else 0.0


def _parts(text: str) -> list[str]:
    """The numbers of a date, with a named month as "m7". Empty if it holds any other word."""
    text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    parts = []
    for word in re.findall(r"[0-9]+|[^\W\d_]+", text.lower()):
        if word.isascii() and word.isdigit():
            parts += [word[:4], word[4:6], word[6:]] if len(word) == 8 else [word]
        elif word not in _FILLER:
            month = [
                i for i, starts in enumerate(_MONTHS) if word.startswith(tuple(starts.split()))
            ]
            if not month:
                return []
            parts.append(f"m{month[0] + 1}")
    return parts


def _days(parts: Sequence[list[str]], order: str, year: int | None) -> np.ndarray:
    if year is None:
        return np.array([_day(each, order) for each in parts])
    days: list[float] = []
    last = -np.inf
    for each in parts:
        day = _day([*each, str(year)], "mdy" if order == "ymd" else order)
        if day < last - 300:  # from December into January
            year += 1
            day = _day([*each, str(year)], "mdy" if order == "ymd" else order)
        days.append(day)
        last = last if np.isnan(day) else day
    return np.array(days)


def _day(parts: list[str], order: str) -> float:
    if len(parts) != 3:
        return np.nan
    if parts[0][0] == "m":
        order = "mdy"
    elif len(parts[0]) == 4:
        order = "ymd"
    elif parts[1][0] == "m":
        order = "dmy"
    fields = dict(zip(order, parts, strict=True))
    try:
        if len(fields["y"]) not in (2, 4):
            return np.nan
        year = int(fields["y"])
        year += 0 if len(fields["y"]) == 4 else 2000 if year < 69 else 1900
        return date(year, int(fields["m"].lstrip("m")), int(fields["d"])).toordinal() - _EPOCH
    except (ValueError, OverflowError):
        return np.nan
