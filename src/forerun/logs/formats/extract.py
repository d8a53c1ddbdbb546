"""The readings of the points that a study needs, from the rows of its exports."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

from forerun.core.errors import InputError
from forerun.logs.distinct import distinct
from forerun.logs.formats.cells import BAD_STATUS, Cells, note_flagged, read_cells
from forerun.logs.formats.energyplus import outside_sizing, with_year
from forerun.logs.formats.export import Export, Source
from forerun.logs.formats.long import cells_of
from forerun.logs.formats.sheets import key
from forerun.logs.notes import Notes, Severity
from forerun.logs.points import units
from forerun.logs.points.names import plain
from forerun.logs.settings import LogSettings, PointSettings
from forerun.logs.time.stamps import Stamps, read_stamps


@dataclass(frozen=True)
class Block:
    """Points that share their stamps: those of a wide table, or one of a long table."""

    export: Export
    place: str
    stamps: Stamps
    cells: Mapping[str, Cells]
    label: str | None = None

    @property
    def is_home_assistant_sensor(self) -> bool:
        return self.export.is_home_assistant and str(self.label).startswith("sensor.")


def extract(
    wanted: Mapping[str, Sequence[Source]],
    points: Mapping[str, PointSettings],
    settings: LogSettings,
    notes: Notes,
) -> list[Block]:
    """Each file is read once, and only for the columns and points in `wanted`."""
    by_export: dict[Export, dict[str, Source]] = {}
    for name, sources in wanted.items():
        for source in sources:
            by_export.setdefault(source.export, {})[name] = source
    return [
        block
        for export, named in by_export.items()
        for block in _blocks(export, named, points, settings, notes)
    ]


def _blocks(
    export: Export,
    named: Mapping[str, Source],
    points: Mapping[str, PointSettings],
    settings: LogSettings,
    notes: Notes,
) -> Iterator[Block]:
    by_label: dict[str | None, dict[str, Source]] = {}
    for name, source in named.items():
        by_label.setdefault(source.label, {})[name] = source
    if export.labels:
        tables = _by_label(export, sorted(map(str, by_label)), settings, notes)
    else:
        beside = (export.status, *(each.unit_column for each in named.values()))
        columns = {*export.time, *(each.column for each in named.values())}
        columns |= {each for each in beside if each is not None}
        frame = export.sheet.load(sorted(columns), (settings.decimal or export.decimal) == ",")
        tables = iter([(None, *_stamped_rows(export, frame, settings, notes))])
    for label, rows, stamps in tables:
        cells = {
            name: _cells(source, rows, name, points.get(name, PointSettings()), settings, notes)
            for name, source in by_label[label].items()
        }
        place = Path(export.sheet.name).name if label is None else next(iter(cells))
        yield Block(export, place, stamps, cells, label)


def _by_label(
    export: Export, labels: Sequence[str], settings: LogSettings, notes: Notes
) -> Iterator[tuple[str | None, pl.DataFrame, Stamps]]:
    """The rows of each of these points in a long table."""
    frame, label = export.long_rows.frame, key(export.labels[0])
    if not (wanted := frame[label].is_in(labels)).all():
        frame = frame.filter(wanted)
    frame, stamps = _stamped_rows(export, frame, settings, notes)
    universal = stamps.universal or export.long_rows.universal
    frame = frame.drop("ragged", *map(key, (*export.time, *export.labels[1:])))
    frame = frame.with_columns(clock=stamps.clock, offset=stamps.offset)
    parts = frame.partition_by(label, as_dict=True, include_key=False)
    for each in labels:
        rows = parts.pop((each,), frame.clear())
        offset = None if stamps.offset is None else rows["offset"].to_numpy()
        offset = np.zeros(len(rows)) if export.long_rows.universal else offset
        yield each, rows, Stamps(rows["clock"].to_numpy(), offset, universal)


def _stamped_rows(
    export: Export, frame: pl.DataFrame, settings: LogSettings, notes: Notes
) -> tuple[pl.DataFrame, Stamps]:
    """The rows that have a time and the header's shape."""
    name, short_name = export.sheet.name, Path(export.sheet.name).name
    if frame.is_empty():
        raise InputError(f"{name}: no row could be read. Look for a quote that is never closed.")
    times = [frame[key(column)] for column in export.time]
    if times[0].null_count() == len(frame):
        raise InputError(f"{name}: the time column is empty. Name the right one with [log] time.")
    if export.has_energyplus_dates:
        settings = with_year(settings, times[0], notes)
    if export.is_energyplus:
        run = outside_sizing(read_stamps(times, settings, name, Notes()).clock, short_name, notes)
        frame, times = frame.filter(run), [column.filter(run) for column in times]
    stamps = read_stamps(times, settings, name, notes)
    kept = np.isfinite(stamps.clock)
    if not kept.all():
        text = (
            ~cs.nested() & ~cs.duration() & cs.exclude("ragged") & ~cs.ends_with(" words")
        ).cast(pl.String)
        text = text.str.strip_chars().fill_null("")
        lost = frame.filter(~kept).select(text).filter(pl.any_horizontal(pl.all() != ""))
        _refuse_other_header(export, lost)
        example = (
            " ".join(lost[x.name][0] for x in times if x.name in lost)[:40] if len(lost) else ""
        )
        dated = lost.filter(pl.col(times[0].name).str.contains(r"\d"))
        if len(dated) > max(5, kept.sum() / 10) or not kept.any():
            raise InputError(
                f"{name}: {len(lost):,} rows have no time that forerun can read, such as "
                f"{example!r}. Name the right column with [log] time, or export the times as "
                "2024-01-31 18:15."
            )
        message = "Rows with no readable time, such as footers, were skipped: {}."
        severity: Severity = "warning" if len(dated) > 1 else "note"
        notes.count("rows-skipped", message, f"{short_name} ({example!r})", len(lost), severity)
    ragged = frame["ragged"].to_numpy()
    shifted = kept & (ragged > 0 if export.is_trimmed else ragged != 0)
    advice = 'If they only lack empty cells at the end, set [log] short_rows = "keep".'
    if shifted.sum() > kept.sum() / 2:
        raise InputError(
            f"{name}: most rows do not have the header's {len(export.sheet.head.names)} cells, so "
            f"their values may be in the wrong columns. {advice}"
        )
    message = f"Rows with more or fewer cells than the header were dropped: {{}}. {advice}"
    notes.count("ragged-rows", message, short_name, shifted.sum(), "warning")
    kept &= ~shifted
    return (frame, stamps) if kept.all() else (frame.filter(kept), stamps.take(kept))


def _refuse_other_header(export: Export, lost: pl.DataFrame) -> None:
    """Exports pasted below one another are fine, as long as their columns are the same."""
    names = {key(i): name for i, name in enumerate(export.sheet.head.names)}
    time = key(export.time[0])
    for row in (
        lost.filter(pl.col(time) == names[time]).unique().rows(named=True) if names[time] else ()
    ):
        if moved := [each for each, cell in row.items() if plain(cell) != plain(names[each])]:
            raise InputError(
                f"{export.sheet.name}: a second header has {row[moved[0]]!r} below "
                f"{names[moved[0]]!r}. Save each table as a file of its own."
            )


def _cells(
    source: Source,
    rows: pl.DataFrame,
    name: str,
    point: PointSettings,
    settings: LogSettings,
    notes: Notes,
) -> Cells:
    export, column = source.export, cells_of(rows, source.column)
    stated = source.unit
    if source.unit_column is not None:
        spellings = rows[key(source.unit_column)].unique().drop_nulls()
        if len(spellings) == 1:
            stated = units.spelling(str(spellings[0]).strip(' "\r')) or stated
        else:
            beside = rows[key(source.unit_column)].cast(pl.String).fill_null("")
            number = column.cast(pl.String).str.contains(r"\d\s*$")
            column = column.cast(pl.String) + (" " + beside).zip_with(number, pl.Series([""]))
    usual = None if column.dtype.is_numeric() else export.decimal
    cells = read_cells(
        column,
        name,
        export.sheet.name,
        notes,
        settings.decimal,
        usual,
        point.words,
        (point.scale == 1 and point.logged_unit) or stated,
    )
    values = cells.values
    if export.status is not None:
        flags, index = distinct(rows[key(export.status)])
        bad = np.append(flags.str.contains(BAD_STATUS).to_numpy(), False)[index]
        note_flagged(notes, name, int((bad & np.isfinite(values)).sum()))
        values = np.where(bad, np.nan, values)
    return Cells(values, cells.present, cells.unit or stated)
