"""Quotes that open no cell, such as the inch mark in `2" valve`.

Polars counts every quote when it looks for the end of a row, so it would run the rows between two
such marks together, and say nothing.
"""

import csv
import io
from pathlib import Path
from typing import BinaryIO

import numpy as np

CHUNK = 2**20
QUOTE = ord('"')


def with_stray_quotes_escaped(
    source: Path | bytes, separator: str, line_end: str, skip: int
) -> Path | bytes:
    """The source itself, unless a stray quote stands below its first `skip` lines."""
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        if not _has_stray(file, separator, line_end):
            return source
        file.seek(0)
        *top, body = file.read().decode("utf-8", "replace").split(line_end, skip)
    text = io.StringIO()
    rows = csv.reader(
        io.StringIO(body, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows(rows)
    return line_end.join([*top, text.getvalue()]).encode()


def _has_stray(file: BinaryIO, separator: str, line_end: str) -> bool:
    """Whether a line ends inside quotes that began in the middle of a cell."""
    inside, starts = 0, np.frombuffer(f'{separator}{line_end}"'.encode(), np.uint8)
    while chunk := file.read(CHUNK) + file.readline():
        if b'"' not in chunk:
            continue
        text = np.frombuffer(line_end.encode() + chunk + line_end.encode(), np.uint8)
        quotes = np.flatnonzero(text == QUOTE)
        before = np.searchsorted(quotes, np.flatnonzero(text == ord(line_end)))
        opening = quotes[before[((before + inside) % 2 == 1) & (before > 0)] - 1]
        if not np.isin(text[opening - 1], starts).all():
            return True
        inside = (inside + len(quotes)) % 2
    return False
