"""What an export's columns are: its time, and its points in a wide or a long table."""

import re

from forerun.core.errors import InputError, suggest
from forerun.logs.formats.cells import WORDS
from forerun.logs.formats.export import (
    UNIT_NAME,
    VALUE_NAME,
    Export,
    is_time_of_day,
    other_times,
    share,
)
from forerun.logs.formats.header import NUMBER, STAMP, TIME_NAME, Head
from forerun.logs.formats.sheets import Sheet
from forerun.logs.notes import Notes
from forerun.logs.points.names import plain, without_unit
from forerun.logs.settings import LogSettings

_POINT = re.compile(r".*(name|point|entity|tag|object|path|sensor|variable|metric|key).*|id")
_STATUS = re.compile(r"status(flags)?|quality|reliability")
_FLAGS = re.compile(r"(trend)?flags")
_HEALTH = re.compile(r"\{.*|ok|good|normal|reliable", re.I)
_WORDS = re.compile("|".join(WORDS), re.I)
_READING = re.compile(rf"[-+]?\d.*|{_WORDS.pattern}", re.I)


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

    values, status, unit = given("value") or named(VALUE_NAME), named(_STATUS), named(UNIT_NAME)
    labels = given("point")
    if not labels and values:
        # A column of numbers is a point, unless it is a column of ids.
        texts = [i for i in named(_POINT) if share(head, i, NUMBER) < 0.5 or others[i][-2:] == "id"]
        labels = [i for i in texts if i not in values and share(head, i, _WORDS) < 0.5]
        labels.sort(key=lambda i: -len({row[i] for row in head.sample}))
    spare = (*status, *unit, *named(_FLAGS), *other_times(head))
    rest = [i for i in others if others[i] and i not in spare]
    if values:  # remarks beside the values are no point
        rest = [i for i in rest if i in values or share(head, i, _READING)]
    flagged = any(share(head, i, _HEALTH) > 0.5 for i in status)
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


def _time_columns(
    sheet: Sheet, settings: LogSettings, several: bool, notes: Notes
) -> tuple[int, ...]:
    head = sheet.head
    given = [_column(head, name) for name in settings.time]
    if None in given and not several:  # files of one study often name their time differently
        raise _no_column(sheet, "time", settings.time[given.index(None)])
    chosen = [] if None in given else [i for i in given if i is not None]
    dated = [i for i in range(len(head.names)) if share(head, i, STAMP) > 0.5]
    timed = [i for i in range(len(head.names)) if is_time_of_day(head, i)]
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
