"""Any table as a Polars frame with its own column names: for data that is not a trend log."""

from pathlib import Path
from typing import Any

import polars as pl

from forerun.core.errors import InputError
from forerun.logs.formats.cells import decimal_mark, read_cells
from forerun.logs.formats.opening import open_sheet
from forerun.logs.formats.sheets import Delimited, key
from forerun.logs.notes import Notes
from forerun.logs.settings import LogSettings


def read_table(source: Any) -> pl.DataFrame:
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
