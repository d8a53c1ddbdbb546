"""Finding the header and the first row of data among titles, legends and units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from forerun.logs.points import units

Row = list[str]

STAMP = re.compile(
    r"(?:[^\W\d]{2,9}\.?,? )?"  # a weekday
    r"(?:\d{1,2}:\d\d\S* +(?:[ap]m +)?)?"  # a time before the date
    r"(?:\d{1,4}[-/.年] ?\d{1,2}[-/.月] ?\d{1,4}"
    r"|\d{1,4}(?:st|nd|rd|th)?[-/. ]{0,2}[^\s\d.,/-]{3,9}[-/., ]{0,2}\d{2,4}"
    r"|[^\W\d]{3,9}[-/. ]{1,2}\d{1,2}(?:st|nd|rd|th)?[-/, ]{1,2}\d{2,4}"
    r"|\d{1,2}/\d{1,2} +\d{1,2}:\d\d"
    r"|\d{8}[T _]\d\d).{0,45}",
    re.IGNORECASE,
)
NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
TIME_NAME = re.compile(r"time|date|stamp|last_changed|zeit|datum|heure|fecha|^ts$", re.IGNORECASE)


@dataclass(frozen=True)
class Head:
    above: list[Row]  # titles and legends
    names: Row
    units: Row  # from a row of units below the names, or empty
    first: int  # the index of the first row of data
    sample: list[Row]  # the first rows of data, as wide as `names`
    width: int  # how many cells the data's rows usually have


def find_head(rows: Sequence[Row]) -> Head | None:
    """None if these rows, whose cells are stripped, hold no table."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    key = _key_column([rows[index] for index in filled[-50:]])
    if key is None:
        return None
    column, pattern = key
    data = [i for i in filled if len(rows[i]) > column and pattern.fullmatch(rows[i][column])]
    width = Counter(_width(rows[index]) for index in data).most_common(1)[0][0]
    known = set(data)
    wide = max(
        2, min(width, max(len(rows[i]) for i in filled if i < data[0] or i == filled[0])) - 1
    )
    candidates = [i for i in filled if i not in known and len(rows[i]) >= wide]
    candidates = [i for i in candidates if 2 * sum(map(bool, rows[i])) >= min(wide, width)]
    # A title can hold a date too, so the data starts below the first row that fills the width.
    full = next((i for i in candidates if _width(rows[i]) >= width), None)
    top = (
        full if full is not None and full < data[len(data) // 2] else min(candidates, default=None)
    )
    first = next((index for index in data if top is not None and index > top), None)
    if first is None:
        return None
    best = max((i for i in candidates if i < first), key=lambda i: (*_rank(rows[i]), i))
    names = rows[best][: max(_width(rows[best]), width)]
    below = [i for i in range(best + 1, first) if _are_units(rows[i])][:1]
    sample = [_fit(rows[index], len(names)) for index in data if index >= first][:200]
    unit_row = _fit(rows[below[0]], len(names)) if below else []
    start = max([best, *below]) + 1
    return Head([row for row in rows[:best] if any(row)], names, unit_row, start, sample, width)


def _key_column(rows: Sequence[Row]) -> tuple[int, re.Pattern[str]] | None:
    """The column that tells rows of data from the rest: one of dates, or else of numbers."""
    tallies = [
        (
            pattern,
            Counter(i for row in rows for i, x in enumerate(row) if pattern.fullmatch(x[:80])),
        )
        for pattern in (STAMP, NUMBER)
    ]
    most = max((count for _, tally in tallies for count in tally.values()), default=0)
    for pattern, tally in tallies:
        if tally and 2 * max(tally.values()) >= most:
            return min(tally, key=lambda i: (-tally[i], i)), pattern
    return None


def _rank(row: Row) -> tuple[bool, bool, int]:
    """How much a row looks like names, and not like units, data or groups of columns."""
    words = {cell for cell in row if cell and not NUMBER.fullmatch(cell)}
    data = any(STAMP.fullmatch(cell) for cell in words) or not words
    timed = any(TIME_NAME.search(cell) for cell in words)
    return not data, not _are_units(row), len(words) + 2 * timed


def _are_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    marked = [cell[0] in "[(%°-" or "/" in cell[:5] or _is_unit(cell) for cell in cells]
    return 2 * sum(marked) > len(cells)


def _is_unit(cell: str) -> bool:
    """But for the words that also name points."""
    return units.spelling(cell) in units.UNITS and cell.lower() not in ("hour", "minute", "hp")


def _width(row: Row) -> int:
    return next((len(row) - i for i, cell in enumerate(reversed(row)) if cell), 0)


def _fit(row: Row, width: int) -> Row:
    return (row + [""] * width)[:width]
