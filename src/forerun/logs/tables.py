"""A file or a data frame as a Polars table."""

from pathlib import Path
from typing import Any

import polars as pl


def read_table(source: Any) -> pl.DataFrame:
    if isinstance(source, str | Path):
        if Path(source).suffix == ".parquet":
            return pl.read_parquet(source)
        return pl.read_csv(source, infer_schema_length=None)
    return source if isinstance(source, pl.DataFrame) else pl.DataFrame(source)
