"""Named columns from a file, a frame, a dict of arrays or a Minari data set."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from forerun.core.errors import InputError, suggest
from forerun.logs.formats.opening import read_table
from forerun.logs.transitions.datasets import as_arrays

_TRUTH = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0}


def plain(name: str) -> str:
    """A name without its letter case and punctuation, as an expression can spell it."""
    return re.sub(r"\W+", "_", name.strip()).strip("_").lower()


class Columns:
    """Numbers are NaN where a cell is empty, and text is None. Vectors become a column each."""

    def __init__(self, source: Any, place: str) -> None:
        self.place = place
        self._raw: dict[str, Any] = {}
        self.vectors: dict[str, list[str]] = {}
        source = as_arrays(source, place)
        if not isinstance(source, Mapping):
            frame = read_table(source)
            if all(each.has_nulls() for each in frame):
                frame = frame.filter(~pl.all_horizontal(pl.all().is_null()))
            source = frame.to_dict()
        for name, values in source.items():
            self._add(str(name), values)
        lengths = {name: len(values) for name, values in self._raw.items()}
        self.rows = max(lengths.values(), default=0)
        if not self.rows:
            raise InputError(f"{place}: there are no rows. Give one row for each step.")
        if short := [name for name, length in lengths.items() if length < self.rows]:
            raise InputError(
                f"{place}: {short[0]!r} has {lengths[short[0]]:,} rows where another column has "
                f"{self.rows:,}. Give every column one row for each step."
            )

    def _add(self, name: str, values: Any) -> None:
        try:
            if not isinstance(values, pl.Series):
                values = np.atleast_1d(np.asarray(values))
                if values.dtype.kind not in "biuf":
                    values = pl.Series(values.tolist(), strict=False)
            if isinstance(values, pl.Series) and values.dtype.is_nested():
                values = np.array(values.to_list(), float)
        except (ValueError, TypeError):
            raise InputError(
                f"{self.place}: the rows of {name!r} differ in shape. Give each the same length."
            ) from None
        if isinstance(values, np.ndarray) and values.ndim == 2:
            self.vectors[name] = [f"{name}_{index}" for index in range(values.shape[1])]
            self._raw.update(zip(self.vectors[name], values.T, strict=True))
        else:
            self._raw[name] = values

    def find(self, name: str) -> list[str]:
        """The columns that a name stands for: one, a vector's several, or none."""
        if name in self._raw:
            return [name]
        known = {**{each: [each] for each in self._raw}, **self.vectors}
        close = [name] if name in known else [each for each in known if plain(each) == plain(name)]
        if len(close) > 1:
            raise InputError(f"{self.place}: {name!r} could be any of {close}. Spell it exactly.")
        return known[close[0]] if close else []

    def need(self, name: str, purpose: str) -> list[str]:
        if found := self.find(name):
            return found
        raise InputError(
            f"{self.place}: there is no column {name!r} for {purpose}. {suggest(name, self._raw)}"
        )

    def one(self, name: str, purpose: str) -> np.ndarray:
        found = self.need(name, purpose)
        if len(found) > 1 or self[found[0]].ndim > 1:
            raise InputError(
                f"{self.place}: {name!r} holds several numbers a row, and {purpose} takes one. "
                f"Name a single column, such as {found[0]}."
            )
        return self[found[0]]

    def numbers(self, name: str, purpose: str) -> np.ndarray:
        values = self.one(name, purpose)
        if values.dtype == object:
            row = next(i for i, cell in enumerate(values) if cell and _number(cell) is None)
            raise self.error(row, name, f"{values[row]!r:.60} is not a number. Correct it.")
        return values

    def error(self, row: int, name: str, problem: str) -> InputError:
        return InputError(f"{self.place}, data row {row + 1:,}, column {name!r}: {problem}")

    def __getitem__(self, name: str) -> np.ndarray:
        if isinstance(values := self._raw[name], pl.Series):
            self._raw[name] = _as_array(values)
        return self._raw[name]


def _as_array(series: pl.Series) -> np.ndarray:
    if series.dtype.is_numeric():
        return series.to_numpy()
    if series.dtype in (pl.Boolean, pl.Null):
        return series.cast(pl.Float64).to_numpy()
    text = series.cast(pl.String).str.strip_chars().replace("", None)
    words = text.drop_nulls().unique()
    numbers = [_number(word) for word in words]
    if None in numbers:
        return text.to_numpy()
    return text.replace_strict(words, numbers, default=None, return_dtype=pl.Float64).to_numpy()


def _number(word: str) -> float | None:
    try:
        return float(word)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(word.lower())


def truth(columns: Columns, name: str) -> np.ndarray:
    """A column of 0 and 1, true and false, or yes and no."""
    cells = values = columns.one(name, "terminal")
    if cells.dtype == object:
        values = np.array([_TRUTH.get(str(cell).lower(), np.nan) for cell in cells])
    if len(bad := np.flatnonzero((values != 0) & (values != 1))):
        problem = f"'{cells[bad[0]]}' is not 0 or 1. Write 1 where an episode finished, else 0."
        raise columns.error(bad[0], name, problem)
    return values == 1
