"""Weekly schedules, such as "mon-fri 08:00-18:00", as expressions of `hour` and `weekday`."""

import re
from collections.abc import Mapping

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GROUPS = {"daily": range(7), "weekdays": range(5), "weekends": range(5, 7)}
_TIME = r"(\d{1,2})(?::([0-5]\d))?"
_PERIOD = re.compile(rf"([a-z][a-z, -]*?)? ?(?:{_TIME} ?- ?{_TIME})?")
_EDGE = 1e-4  # hours: keeps a step that starts on a boundary inside, whatever the rounding


def weekly(periods: Mapping[str, float], otherwise: float | str) -> str:
    """The value at a step's start. Where periods overlap, the later one wins."""
    text = f"({otherwise})"
    for period, value in periods.items():
        text = f"where({_test(period)}, {value!r}, {text})"
    return text


def _test(period: str) -> str:
    match = _PERIOD.fullmatch(" ".join(period.lower().replace("\N{EN DASH}", "-").split()))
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
        return f"{_on(days)} and {after} and {until}"
    return f"({_on(days)} and {after}) or ({_on([(day + 1) % 7 for day in days])} and {until})"


def _days(text: str) -> list[int]:
    if text in _GROUPS:
        return list(_GROUPS[text])
    ends = [
        [day for day, name in enumerate(DAYS) if name.startswith(word.strip())]
        for word in text.split("-")
    ]
    if len(ends) > 2 or any(len(found) != 1 for found in ends):
        raise ValueError(f'{text!r} is not a day. Write, say, "mon-fri", "sat,sun" or "daily".')
    first, last = ends[0][0], ends[-1][0]
    return [(first + i) % 7 for i in range((last - first) % 7 + 1)]


def _on(days: list[int]) -> str:
    return "(" + " or ".join(f"weekday == {day}" for day in days) + ")"
