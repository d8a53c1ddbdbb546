"""An export whose columns are known, and one point in it."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from forerun.logs.formats.cells import decimal_mark
from forerun.logs.formats.header import NUMBER, STAMP, Head
from forerun.logs.formats.long import LongRows, read_long
from forerun.logs.formats.sheets import Sheet
from forerun.logs.points import units
from forerun.logs.points.names import plain
from forerun.logs.settings import LogSettings

_TIME_OF_DAY = re.compile(
    r"(1899-12-3\d |190[04]-01-0[12] )?\d{1,2}[:.]\d\d([:.]\d\d(\.\d+)?)? ?([ap]m)?", re.I
)
_ENERGYPLUS = re.compile(r"\] ?\((TimeStep|Hourly|Each Call)\)$", re.I)
_TIME_COLUMN = re.compile(r"(excel|unix|start|end|utc|local)?(date|time|stamp|epoch)+")
_STAMP_OR_COUNT = re.compile(rf"{STAMP.pattern}|\d{{5,}}([.,]\d+)?", re.I)
UNIT_NAME = re.compile(r"(units?|unitofmeasure(ment)?|uom)")
VALUE_NAME = re.compile(r"(object|present|point|trend)?value|state|reading|val|wert|valeur")


@dataclass(frozen=True, eq=False)
class Export:
    """Columns are given by their index."""

    sheet: Sheet
    time: tuple[int, ...]
    labels: tuple[int, ...] = ()  # in a long table: the point's name, then other names for it
    value: int | None = None  # set where the table has one column of values
    status: int | None = None
    unit: int | None = None
    settings: LogSettings = field(default_factory=LogSettings)

    @cached_property
    def points(self) -> list[int]:
        """The columns that hold readings."""
        head = self.sheet.head
        if self.value is not None and not self.is_home_assistant:
            return [self.value]
        taken = {*self.time, *self.labels, self.status, *self.unit_columns, *other_times(head)}
        return [i for i, name in enumerate(head.names) if i not in taken and name]

    @cached_property
    def legend(self) -> dict[str, str]:
        """Siemens lists "Point_1:","NAME" above the header."""
        head = self.sheet.head
        found = {row[0][:-1]: row[1] for row in head.above if len(row) > 1 and row[0].endswith(":")}
        return {name: found[name] for name in head.names if name in found}

    @property
    def is_trimmed(self) -> bool:
        """Whether rows leave out the empty cells at their end, and no others."""
        return self.settings.short_rows == "keep" or self.is_energyplus or self.is_home_assistant

    @cached_property
    def long_rows(self) -> LongRows:
        """Of a long table, which is read once for both its names and its readings."""
        beside = {i for i in (self.status, self.unit, *self.unit_columns) if i is not None}
        others = sorted(beside - {*self.time, *self.labels, *self.points})
        decimal = self.settings.decimal or self.decimal
        return read_long(
            self.sheet, self.time, self.labels, self.points, others, self.is_trimmed, decimal
        )

    @property
    def has_energyplus_dates(self) -> bool:
        stamp = self.sheet.head.sample[-1][self.time[0]]
        return bool(re.fullmatch(r"\d\d/\d\d +\d\d:\d\d:\d\d", stamp))

    @cached_property
    def is_energyplus(self) -> bool:
        """Known by its headers too, since a spreadsheet respells its dates."""
        return self.has_energyplus_dates or any(map(_ENERGYPLUS.search, self.sheet.head.names))

    @property
    def is_home_assistant(self) -> bool:
        return {"entityid", "state"} <= set(map(plain, self.sheet.head.names))

    @cached_property
    def unit_columns(self) -> list[int]:
        head = self.sheet.head
        named = [i for i, name in enumerate(head.names) if UNIT_NAME.fullmatch(plain(name))]
        return [i for i in named if share(head, i, NUMBER) < 0.5]

    @cached_property
    def decimal(self) -> str | None:
        rows = self.sheet.head.sample
        return decimal_mark({x for row in rows for i, x in enumerate(row) if i not in self.time})


@dataclass(frozen=True)
class Source:
    """One point in one export."""

    export: Export
    name: str
    column: int
    label: str | None = None  # in a long table, the name in its rows
    aliases: tuple[str, ...] = ()
    unit: str | None = None

    @property
    def unit_column(self) -> int | None:
        """The table's one column of units, or else one that follows this point's own."""
        if self.column == self.export.value:
            return self.export.unit
        return self.column + 1 if self.column + 1 in self.export.unit_columns else None

    @property
    def unknown_unit(self) -> str | None:
        """What the header has in place of a unit that forerun knows."""
        head = self.export.sheet.head
        texts = (self.name, head.names[self.column], unit_below(head, self.column))
        return None if self.unit else units.unknown_in(" ".join(texts))


def unit_below(head: Head, column: int) -> str:
    return f"[{head.units[column].strip('[]()')}]" if head.units else ""


def other_times(head: Head) -> list[int]:
    """Columns that only repeat the time: an interval's end, or the stamp as a count of days."""
    return [
        i
        for i, name in enumerate(head.names)
        if _TIME_COLUMN.fullmatch(plain(name))
        and (share(head, i, _STAMP_OR_COUNT) > 0.5 or is_time_of_day(head, i))
    ]


def is_time_of_day(head: Head, column: int) -> bool:
    return share(head, column, _TIME_OF_DAY) > 0.5 > share(head, column, NUMBER)


def share(head: Head, column: int, pattern: re.Pattern[str]) -> float:
    cells = [row[column] for row in head.sample[:30] if row[column]]
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) / max(len(cells), 1)
