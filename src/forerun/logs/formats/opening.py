"""Opening a CSV file, a workbook, a Parquet file or a data frame, as a sheet or a whole table."""

import csv
import io
import logging
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from forerun.core.errors import InputError, suggest
from forerun.logs import limits
from forerun.logs.formats.cells import decimal_mark, read_cells
from forerun.logs.formats.header import Head, find_head
from forerun.logs.formats.parquet import scan_parquet
from forerun.logs.formats.quotes import with_stray_quotes_escaped
from forerun.logs.formats.sheets import Delimited, Sheet, Typed, key, readable
from forerun.logs.notes import Notes
from forerun.logs.settings import LogSettings

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq", ".parq")
SEPARATORS = "\t;|,"  # the comma comes last, since it is also a decimal mark
NO_TABLE = (
    "no table was found. It needs a row of column names with rows of data below it, and in a text "
    "file commas, semicolons or tabs between the cells."
)


def open_sheet(source: Any, settings: LogSettings, notes: Notes) -> Sheet:
    """From a path, or from a pandas or Polars frame."""
    if not isinstance(source, Path):
        sheet = _from_frame("the data frame", _as_polars(source))
    else:
        with readable(str(source)):
            if source.suffix.lower() in PARQUET:
                sheet = _from_frame(str(source), scan_parquet(source))
            elif source.suffix.lower() in WORKBOOKS:
                sheet = _from_workbook(source, settings, notes)
            else:
                sheet = _from_text(source, settings)
    if len(sheet.head.names) > limits.MAX_COLUMNS:
        raise InputError(
            f"{sheet.name}: a file may have {limits.MAX_COLUMNS:,} columns. Export fewer points."
        )
    return sheet


def _from_text(path: Path, settings: LogSettings) -> Sheet:
    source = path.read_text(settings.encoding).encode() if settings.encoding else path
    for size in (32_000, limits.MAX_HEAD_BYTES):
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            start = file.read(size)
        if start[:1000].count(0) > 5:
            raise InputError(
                f'{path}: this is not UTF-8 text. For UTF-16, add encoding = "utf-16" under [log]. '
                "Unpack an archive, and end the name of any other file in .xlsx or .parquet."
            )
        text, whole = start.decode("utf-8-sig", "replace"), len(start) < size
        line_end = "\n" if "\n" in text else "\r"
        lines = [line.replace("\r", "") for line in text.split(line_end)]
        lines = (lines if whole else lines[:-1])[: limits.MAX_COLUMNS + 500]
        for separator in filter(text.__contains__, SEPARATORS):
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            rows, ends = [], [0]
            for row in reader:
                rows.append([cell.strip() for cell in row])
                ends.append(reader.line_num)
            head = find_head(rows)
            if head and head.width > 1 and (whole or len(head.sample) > 20 or size > 32_000):
                skip = ends[head.first]
                source = with_stray_quotes_escaped(source, separator, line_end, skip)
                return Delimited(str(path), head, source, separator, line_end, skip)
        if whole:
            break
    raise InputError(
        f"{path}: {NO_TABLE if text.strip() else 'the file is empty. Export it again.'}"
    )


def _from_workbook(path: Path, settings: LogSettings, notes: Notes) -> Sheet:
    import fastexcel

    logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)  # it warns of empty columns
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
                    raise InputError(f"{path}: the workbook is too large. Save it as CSV.")
        book = fastexcel.read_excel(path)
        if settings.sheet not in (None, *book.sheet_names):
            hint = suggest(str(settings.sheet), book.sheet_names)
            raise InputError(f"{path}: there is no sheet {settings.sheet!r}. {hint}")
        for name in [settings.sheet] if settings.sheet else book.sheet_names:
            top = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=2000, dtypes="string")
            head = find_head([[(x or "").strip() for x in row] for row in top.to_polars().rows()])
            if head:
                rows = book.load_sheet(
                    name, header_row=None, skip_rows=head.first, schema_sample_rows=None
                ).to_polars()
                if len(book.sheet_names) > 1 and not settings.sheet:
                    message = "Only one sheet was read: {}. To choose another, set [log] sheet."
                    notes.name("sheet-guessed", message, f"{name!r} of {path.name}", "warning")
                return Typed(str(path), head, _keyed(rows.lazy()))
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path}: this is not a workbook ({cause}). Save it again.") from None
    raise InputError(f"{path}: {NO_TABLE}")


def _from_frame(name: str, rows: pl.LazyFrame) -> Sheet:
    names, rows = rows.collect_schema().names(), _keyed(rows)
    sample = [["" if x is None else str(x) for x in row] for row in rows.head(50).collect().rows()]
    if not sample:
        raise InputError(f"{name}: there are no rows. Export it again.")
    return Typed(name, Head([], [each.strip() for each in names], [], 0, sample, len(names)), rows)


def _keyed(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(pl.nth(i).alias(key(i)) for i in range(len(rows.collect_schema())))


def _as_polars(frame: Any) -> pl.LazyFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy()
    try:
        if not hasattr(frame, "reset_index"):
            return pl.DataFrame(frame).lazy()
        # From pandas, whose index may hold the time.
        numbered = frame.index.dtype.kind in "iu" and frame.index.name is None
        frame = frame.reset_index(drop=numbered or frame.index.name in frame.columns)
        return pl.LazyFrame([_as_series(str(name), x) for name, x in frame.infer_objects().items()])
    except (TypeError, ValueError, AttributeError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"log: this {type(frame).__name__} is not a table ({error}). "
            "Give a path, or a pandas or Polars frame."
        ) from None


def _as_series(name: str, column: Any) -> pl.Series:
    """Through NumPy, since Polars's own conversion needs pyarrow, which pandas does not."""
    if column.dtype.kind in "iufb":
        lacking = column.isna().any()
        return pl.Series(
            name, column.to_numpy(float, na_value=np.nan) if lacking else column.to_numpy()
        )
    if column.dtype.kind == "M" and column.dt.tz is None:
        return pl.Series(name, column.to_numpy("datetime64[us]"))
    cells = zip(column, column.isna(), strict=True)
    return pl.Series(name, [None if absent else str(cell) for cell, absent in cells], pl.String)


def read_table(source: Any, as_text: bool = False) -> pl.DataFrame:
    """From a path or a frame. In a text file, the columns that hold only numbers become numbers."""
    sheet = open_sheet(Path(source) if isinstance(source, str) else source, LogSettings(), Notes())
    columns = {i: name for i, name in enumerate(sheet.head.names) if name}
    names = list(columns.values())
    if twice := [name for name in set(names) if names.count(name) > 1]:
        raise InputError(f"{sheet.name}: two columns are named {twice[0]!r}. Rename one.")
    frame = sheet.load(list(columns), as_text=True)
    ragged, frame = (
        frame["ragged"],
        frame.drop("ragged").rename({key(i): x for i, x in columns.items()}),
    )
    if not isinstance(sheet, Delimited):
        return frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    frame = frame.with_columns(pl.col(pl.String).str.strip_chars(' "\t\r').replace("", None))
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if (odd := filled & (ragged != 0)).any():
        raise InputError(
            f"{sheet.name}: line {sheet.skip + 1 + odd.arg_true()[0]} does not have the header's "
            f"{len(sheet.head.names)} cells. Correct or remove it."
        )
    if as_text:
        return frame.filter(filled)
    mark = decimal_mark({cell for row in sheet.head.sample for cell in row})
    return pl.DataFrame([_typed(column, mark, sheet.name) for column in frame.filter(filled)])


def _typed(column: pl.Series, mark: str | None, place: str) -> pl.Series:
    if column.dtype == pl.String:
        whole = column.cast(pl.Int64, strict=False)
        if whole.null_count() == column.null_count():
            return whole
        if (
            mark != ","
            and column.cast(pl.Float64, strict=False).null_count() == column.null_count()
        ):
            return column.cast(pl.Float64)
        if column.str.contains(r"^[-+\u2212]?[\d.,]+([eE][-+]?\d+)?$").all():
            values = read_cells(column, column.name, place, Notes(), usual=mark).values
            return pl.Series(column.name, values, nan_to_null=True)
        if column.str.to_lowercase().is_in(["true", "false"]).all():
            return column.str.to_lowercase() == "true"
    return column
