"""What an export's columns are: its time, and its points in a wide or a long table."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from forerun.core.errors import InputError, suggest
from forerun.logs import limits
from forerun.logs.formats.cells import WORDS, decimal_mark
from forerun.logs.formats.header import NUMBER, STAMP, TIME_NAME, Head
from forerun.logs.formats.long import LongRows, read_long, words_of
from forerun.logs.formats.sheets import Sheet, key
from forerun.logs.notes import Notes
from forerun.logs.points import units
from forerun.logs.points.names import plain, without_unit
from forerun.logs.settings import LogSettings

_TIME_OF_DAY = re.compile(
    r"(1899-12-3\d |190[04]-01-0[12] )?\d{1,2}[:.]\d\d([:.]\d\d(\.\d+)?)? ?([ap]m)?", re.I
)
_VALUE = re.compile(r"(object|present|point|trend)?value|state|reading|val|wert|valeur")
_POINT = re.compile(r".*(name|point|entity|tag|object|path|sensor|variable|metric|key).*|id")
_STATUS = re.compile(r"status(flags)?|quality|reliability")
_ENERGYPLUS = re.compile(r"\] ?\((TimeStep|Hourly|Each Call)\)$", re.I)
_FLAGS = re.compile(r"(trend)?flags")
_HEALTH = re.compile(r"\{.*|ok|good|normal|reliable", re.I)
_WORDS = re.compile("|".join(WORDS), re.I)
_READING = re.compile(rf"[-+]?\d.*|{_WORDS.pattern}", re.I)
_TIME_COLUMN = re.compile(r"(excel|unix|start|end|utc|local)?(date|time|stamp|epoch)+")
_STAMP_OR_COUNT = re.compile(rf"{STAMP.pattern}|\d{{5,}}([.,]\d+)?", re.I)
_UNIT = re.compile(r"(units?|unitofmeasure(ment)?|uom)")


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
        taken = {*self.time, *self.labels, self.status, *self.unit_columns, *_other_times(head)}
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
        named = [i for i, name in enumerate(head.names) if _UNIT.fullmatch(plain(name))]
        return [i for i in named if _share(head, i, NUMBER) < 0.5]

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
        texts = (self.name, head.names[self.column], _below(head, self.column))
        return None if self.unit else units.unknown_in(" ".join(texts))


def lay_out(sheet: Sheet, settings: LogSettings, several: bool, notes: Notes) -> Export:
    head = sheet.head
    if head.width > len(head.names):
        raise InputError(
            f"{sheet.name}: the header names {len(head.names)} columns, but the rows have "
            f"{head.width} cells. Name every column, and quote any number with a decimal comma."
        )
    time = _time_columns(sheet, settings, several, notes)
    others = {i: plain(without_unit(name)) for i, name in enumerate(head.names) if i not in time}

    def named(pattern: re.Pattern[str]) -> list[int]:
        return [i for i, name in others.items() if pattern.fullmatch(name)]

    def given(setting: str) -> list[int]:
        name = getattr(settings, setting)
        found = _column(head, name) if name else None
        if name and found is None and not several:
            raise _no_column(sheet, setting, name)
        return [] if found is None else [found]

    values, status, unit = given("value") or named(_VALUE), named(_STATUS), named(_UNIT)
    labels = given("point")
    if not labels and values:
        # A column of numbers is a point, unless it is a column of ids.
        texts = [
            i for i in named(_POINT) if _share(head, i, NUMBER) < 0.5 or others[i][-2:] == "id"
        ]
        labels = [i for i in texts if i not in values and _share(head, i, _WORDS) < 0.5]
        labels.sort(key=lambda i: -len({row[i] for row in head.sample}))
    spare = (*status, *unit, *named(_FLAGS), *_other_times(head))
    rest = [i for i in others if others[i] and i not in spare]
    if values:  # remarks beside the values are no point
        rest = [i for i in rest if i in values or _share(head, i, _READING)]
    flagged = any(_share(head, i, _HEALTH) > 0.5 for i in status)
    if not labels and not (len(rest) == 1 and (values or flagged)):
        return Export(sheet, time, settings=settings)
    values = values if labels else rest
    if both := {*values[:1]} & {*labels, *time} or {*labels} & {*time}:
        raise InputError(
            f"{sheet.name}: {head.names[both.pop()]!r} can be only one of [log] time, point and "
            "value. Name another column."
        )
    value, flags, units_at = (next(iter(each), None) for each in (values, status, unit))
    return Export(sheet, time, tuple(labels), value, flags, units_at, settings)


def sources(export: Export, several: bool) -> list[Source]:
    """Every point in an export. For a long table, this takes one pass over the file."""
    head, stem = export.sheet.head, Path(export.sheet.name).stem
    columns = export.points
    if export.labels:
        return _long_sources(export)
    if export.value is not None:  # a file for each point, named by the file or by its title
        header = head.names[export.value]
        titles = [row[0].rpartition("/")[2] for row in head.above if "history:" in row[0].lower()]
        # WebCTRL's title is the point's path.
        titles += [row[0] for row in head.above if " / " in row[0] and not any(row[1:])]
        generic = _VALUE.fullmatch(plain(without_unit(header)))
        aliases = (*titles, *(() if several and generic else (header,)))
        unit = _unit(head, export.value) or units.in_header(stem)
        return [Source(export, stem, export.value, None, aliases, unit)]
    lone = (stem,) if len(columns) == 1 else ()
    return [
        Source(export, export.legend.get(name) or name, i, None, (name, *lone), _unit(head, i))
        for i in columns
        for name in [head.names[i]]
    ]


def _long_sources(export: Export) -> list[Source]:
    sheet, names, rows = export.sheet, export.sheet.head.names, export.long_rows.frame
    labels, time = [key(i) for i in export.labels], pl.col(key(export.time[0]))
    # Home Assistant has a column for each attribute of any entity, empty for all the others.
    filled = [
        pl.any_horizontal(pl.col(x).count() > 0 for x in (key(i), words_of(i)) if x in rows).alias(
            key(i)
        )
        for i in export.points
        if i != export.value
    ]
    found = rows.group_by(labels).agg(time.first(), time.last().alias("last"), *filled)
    # A footer or a second header has no time.
    ends = pl.col(key(export.time[0]), "last").cast(pl.String)
    found = found.filter(pl.any_horizontal(ends.str.contains(r"\d")))
    if len(found) > limits.MAX_COLUMNS:
        raise InputError(
            f"{sheet.name}: a file may hold {limits.MAX_COLUMNS:,} points. Export fewer, or name "
            "the column of point names with [log] point."
        )
    aliases: dict[str, list[str]] = {}
    used: dict[str, set[int]] = {}
    for row in found.cast(dict.fromkeys(labels, pl.String)).sort(labels).rows(named=True):
        if label := row[labels[0]]:
            short = [label.partition(".")[2]] if export.is_home_assistant else []
            aliases.setdefault(label, short).extend(filter(None, map(row.get, labels[1:])))
            used.setdefault(label, set()).update(i for i in export.points if row.get(key(i), True))
    return [
        Source(
            export, label, i, label, tuple(others), _unit(sheet.head, i) or units.in_header(label)
        )
        if i == export.value
        else Source(export, f"{label}.{names[i]}", i, label, (), _unit(sheet.head, i))
        for label, others in aliases.items()
        for i in sorted(used[label])
    ]


def _unit(head: Head, column: int) -> str | None:
    return units.in_header(head.names[column]) or units.in_header(_below(head, column))


def _below(head: Head, column: int) -> str:
    return f"[{head.units[column].strip('[]()')}]" if head.units else ""


def _other_times(head: Head) -> list[int]:
    """Columns that only repeat the time: an interval's end, or the stamp as a count of days."""
    return [
        i
        for i, name in enumerate(head.names)
        if _TIME_COLUMN.fullmatch(plain(name))
        and (_share(head, i, _STAMP_OR_COUNT) > 0.5 or _is_time_of_day(head, i))
    ]


def _time_columns(
    sheet: Sheet, settings: LogSettings, several: bool, notes: Notes
) -> tuple[int, ...]:
    head = sheet.head
    given = [_column(head, name) for name in settings.time]
    if None in given and not several:  # files of one study often name their time differently
        raise _no_column(sheet, "time", settings.time[given.index(None)])
    chosen = [] if None in given else [i for i in given if i is not None]
    dated = [i for i in range(len(head.names)) if _share(head, i, STAMP) > 0.5]
    timed = [i for i in range(len(head.names)) if _is_time_of_day(head, i)]
    dated = [i for i in dated if i not in timed]
    if not chosen:
        named = [i for i, name in enumerate(head.names) if TIME_NAME.search(name)]
        found = [i for i in dated if i in named] or dated or named
        if not found:
            raise InputError(
                f"{sheet.name}: no column holds time stamps. Name it with [log] time. "
                f"{suggest('time', head.names)}"
            )
        chosen = found[:1]
        if len(found) > 1 or settings.time:
            message = "The time was read from {}. To choose another column, set [log] time."
            notes.name("time-guessed", message, repr(head.names[chosen[0]]))
    if len(chosen) == 2:
        return tuple(sorted(chosen, key=lambda i: i in timed))
    if chosen[0] in timed and dated:
        return dated[0], chosen[0]
    bare = not any(
        re.search(r"[1-9]\d?:\d|:[0-5][1-9]|:[1-5]0", row[chosen[0]]) for row in head.sample
    )
    return (chosen[0], timed[0]) if timed and bare and chosen[0] in dated else (chosen[0],)


def _is_time_of_day(head: Head, column: int) -> bool:
    return _share(head, column, _TIME_OF_DAY) > 0.5 > _share(head, column, NUMBER)


def _share(head: Head, column: int, pattern: re.Pattern[str]) -> float:
    cells = [row[column] for row in head.sample[:30] if row[column]]
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) / max(len(cells), 1)


def _column(head: Head, name: str) -> int | None:
    if name == "Unnamed: 0":  # what pandas calls a first column with no name
        name = name if name in head.names else ""
    for spell in (str.strip, plain, lambda each: plain(without_unit(each))):
        for index, each in enumerate(head.names):
            if spell(each) == spell(name):
                return index
    return None


def _no_column(sheet: Sheet, setting: str, name: str) -> InputError:
    hint = suggest(name, sheet.head.names)
    return InputError(
        f"{sheet.name}: there is no column {name!r}, which [log] {setting} names. {hint}"
    )
