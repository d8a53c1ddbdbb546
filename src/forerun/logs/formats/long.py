"""A long table in one pass. Its text is packed as it is read, since it outweighs the numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from forerun.logs.formats.sheets import Delimited, Sheet, key

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?P<gap>[ T])\d\d:\d\d:\d\d(?P<fraction>\.\d+)?(?P<zone>Z?)")
_PLAIN = re.compile(r"-?\d+(\.\d+)?")


@dataclass(frozen=True)
class LongRows:
    """A column of values may have a twin, `words_of` it, with the cells that are no numbers."""

    frame: pl.DataFrame
    universal: bool  # its stamps were parsed already, and ended in Z


def words_of(column: int) -> str:
    return f"{key(column)} words"


def read_long(
    sheet: Sheet,
    time: Sequence[int],
    labels: Sequence[int],
    values: Sequence[int],
    others: Sequence[int],
    trimmed: bool,
    decimal: str | None,
) -> LongRows:
    """`trimmed` says that rows may lack their last cells."""
    if not isinstance(sheet, Delimited):
        kept = [pl.col(key(column)) for column in (*time, *values, *others)]
        return LongRows(_stripped(sheet.select([*kept, *map(_packed, labels)]), labels), False)
    columns = [_packed(column) for column in (*labels, *others)]
    for column in values:
        plain = decimal != "," and _is_plain(sheet, column, decimal)
        columns += _numbers_and_words(column) if plain else [_packed(column)]
    matters = not trimmed and pl.any_horizontal(pl.col(map(key, values)).is_not_null())
    if len(time) == 1 and (iso := _ISO.fullmatch(sheet.head.sample[0][time[0]])):
        text = pl.col(key(time[0]))
        stamps = _iso_stamps(text, iso)
        other = (stamps.is_null() & text.is_not_null()).alias("other")
        frame = sheet.select([stamps, other, *columns], matters=matters)
        if not frame["other"].any():
            return LongRows(_stripped(frame.drop("other"), labels), bool(iso["zone"]))
        del frame
    frame = sheet.select([*map(_packed, time), *columns], matters=matters)
    return LongRows(_stripped(frame, labels), False)


def cells_of(rows: pl.DataFrame, column: int) -> pl.Series:
    """A column as numbers if it holds nothing else, and otherwise as text."""
    cells = rows[key(column)]
    if words_of(column) in rows and rows[words_of(column)].count():
        return cells.cast(pl.String).fill_null(rows[words_of(column)].cast(pl.String))
    return cells


def _packed(column: int) -> pl.Expr:
    return pl.col(key(column)).cast(pl.String).cast(pl.Categorical(pl.Categories.random()))


def _numbers_and_words(column: int) -> list[pl.Expr]:
    text = pl.col(key(column))
    number = text.cast(pl.Float64, strict=False)
    words = pl.when(number.is_null() | number.is_nan()).then(text)
    return [
        number.fill_nan(None),
        words.cast(pl.Categorical(pl.Categories.random())).alias(words_of(column)),
    ]


def _is_plain(sheet: Delimited, column: int, decimal: str | None) -> bool:
    """Whether it starts with bare numbers, in which a dot cannot be grouping thousands."""
    numbers = sum(bool(_PLAIN.fullmatch(row[column])) for row in sheet.head.sample)
    return (sheet.separator == "," or decimal == ".") and numbers > len(sheet.head.sample) / 4


def _iso_stamps(text: pl.Expr, first: re.Match[str]) -> pl.Expr:
    """Those that are spelt like the first, to the second. A format with no fraction is faster."""
    if first["fraction"] or first["zone"]:
        alike = text.str.contains(rf"^.{{19}}(\.\d+)?{first['zone']}$")
        text = pl.when(alike).then(text.str.head(19))
    return text.str.to_datetime(f"%Y-%m-%d{first['gap']}%H:%M:%S", strict=False, time_unit="ms")


def _stripped(frame: pl.DataFrame, labels: Sequence[int]) -> pl.DataFrame:
    """With nothing around its names, and without the twins that are empty."""
    for name in map(key, labels):
        distinct = frame[name].dtype.categories.to_series()  # type: ignore[attr-defined]
        if (distinct != distinct.str.strip_chars(' "\r')).any():
            bare = pl.col(name).cast(pl.String).str.strip_chars(' "\r')
            frame = frame.with_columns(bare.cast(frame[name].dtype))
    return frame.drop(x.name for x in frame if x.name.endswith(" words") and not x.count())
