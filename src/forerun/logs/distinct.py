"""A column's distinct cells, so that each is parsed once, however long the log."""

import numpy as np
import polars as pl


def distinct(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct cells as text, in order, and each row's index among them: -1 if it is null."""
    if not isinstance(column.dtype, pl.Categorical):
        column = column.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    cells = column.unique(maintain_order=True).drop_nulls()
    codes, own = (x.to_physical().cast(pl.Int32).fill_null(-1).to_numpy() for x in (column, cells))
    places = np.full(own.max(initial=0) + 2, -1)
    places[own] = np.arange(len(own))
    return cells.cast(pl.String), places[codes]
