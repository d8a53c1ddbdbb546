"""Weekly schedules, such as "mon-fri 08:00-18:00", as expressions of the calendar."""

import re
from collections.abc import Mapping

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SEASON = re.compile(rf"({_MONTH}(?: ?[-,] ?{_MONTH})*)\b,? ?(.*)")
_GROUPS = {"daily": range(7), "weekdays": range(5), "weekends": range(5, 7)}
_TIME = r"(\d{1,2})(?::([0-5]\d))?"
_PERIOD = re.compile(rf"([a-z][a-z, -]*?)? ?(?:{_TIME} ?- ?{_TIME})?")
_EDGE = 1e-4  # hours: keeps a step that starts on a boundary inside, whatever the rounding


def weekly(periods: Mapping[str, float | str], otherwise: float | str) -> str:
    """The value at a step's start. Where periods overlap, the later one wins."""
    text = f"({otherwise})"
    for period, value in periods.items():
        text = f"where({_test(period)}, ({value}), {text})"
    return text


def _test(period: str) -> str:
    """A period may begin with its months, as in "jun-sep mon-fri 12:00-18:00"."""
    text = " ".join(period.lower().replace("\N{EN DASH}", "-").split())
    if not (season := _SEASON.fullmatch(text)):
        return _in_week(text, period)
    months: set[int] = set()
    for part in season[1].split(","):
        ends = [_MONTHS.index(word.strip()[:3]) for word in part.split("-")]
        months |= {(ends[0] + i) % 12 + 1 for i in range((ends[-1] - ends[0]) % 12 + 1)}
    test = "(" + " or ".join(f"month == {month}" for month in sorted(months)) + ")"
    return f"{test} and ({_in_week(season[2], period)})" if season[2] else test


def _in_week(text: str, period: str) -> str:
    match = _PERIOD.fullmatch(text)
    if not match or not any(match.groups()):
        raise ValueError(f'{period!r} is not a period. Write, say, "mon-fri 08:00-18:00".')
    names, *clock = match.groups()
    days = sorted({day for part in (names or "daily").split(",") for day in _days(part.strip())})
    if clock[0] is None:
        return _on(days)
    start, end = (int(clock[i]) + int(clock[i + 1] or 0) / 60 for i in (0, 2))
    if max(start, end) > 24 or start == end:
        raise ValueError(f"{period!r} needs two different times from 00:00 to 24:00.")
    after, until = f"hour >= {start - _EDGE:.5f}", f"hour < {end - _EDGE:.5f}"
    if start < end:
        return f"{_on(days)} and " * (len(days) < 7) + f"{after} and {until}"
    return f"({_on(days)} and {after}) or ({_on([(day + 1) % 7 for day in days])} and {until})"


def _days(text: str) -> list[int]:
    if text in _GROUPS:
        return list(_GROUPS[text])
    ends = [
        [day for day, name in enumerate(DAYS) if name.startswith(word.strip())]
        for word in text.split("-")
    ]
    if len(ends) > 2 or any(len(found) != 1 for found in ends):
        raise ValueError(f'{text!r} is not a day. Write "mon-fri", "sat,sun" or "jun-sep daily".')
    first, last = ends[0][0], ends[-1][0]
    return [(first + i) % 7 for i in range((last - first) % 7 + 1)]


def _on(days: list[int]) -> str:
    if len(days) > 2 and days == list(range(days[0], days[-1] + 1)):
        return f"({days[0]} <= weekday <= {days[-1]})"
    return "(" + " or ".join(f"weekday == {day}" for day in days) + ")"
