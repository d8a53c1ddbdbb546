"""Parquet files, including those whose time zone is an offset that no named zone has."""

import os
import re
from pathlib import Path

import polars as pl

_LENIENT = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"  # without it, Polars panics at "+05:30"


def scan_parquet(path: Path) -> pl.LazyFrame:
    """Stamps in such a zone become text, with their offset."""
    ours = _LENIENT not in os.environ
    os.environ.setdefault(_LENIENT, "1")
    try:
        rows = pl.scan_parquet(path, glob=False)
        texts = [
            _as_text(index, kind)
            for index, kind in enumerate(rows.collect_schema().dtypes())
            if isinstance(kind, pl.Datetime)
            and re.fullmatch(r"[-+]\d\d:\d\d", kind.time_zone or "")
        ]
        return rows.with_columns(texts).collect().lazy() if texts else rows
    finally:
        if ours:
            os.environ.pop(_LENIENT, None)


def _as_text(column: int, kind: pl.Datetime) -> pl.Expr:
    zone = str(kind.time_zone)
    lead = pl.duration(hours=int(zone[:3]), minutes=int(zone[0] + zone[4:]))
    universal = pl.nth(column).to_physical().cast(pl.Datetime(kind.time_unit))
    return (universal + lead).dt.strftime(f"%F %T{zone}")
