"""The points that an export holds, each with its names and its unit."""

from pathlib import Path

import polars as pl

from forerun.core.errors import InputError
from forerun.logs import limits
from forerun.logs.formats.export import VALUE_NAME, Export, Source, unit_below
from forerun.logs.formats.header import Head
from forerun.logs.formats.long import words_of
from forerun.logs.formats.sheets import key
from forerun.logs.points import units
from forerun.logs.points.names import plain, without_unit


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
        generic = VALUE_NAME.fullmatch(plain(without_unit(header)))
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
    return units.in_header(head.names[column]) or units.in_header(unit_below(head, column))
