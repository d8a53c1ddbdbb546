"""The rows of a text file or of a typed table, behind one interface, read only as needed."""

import csv
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from forerun.core.errors import InputError
from forerun.logs import limits
from forerun.logs.formats.header import NUMBER, Head


def key(column: int) -> str:
    """A column's name in a loaded frame. Names in a header can be empty or repeated."""
    return f"c{column}"


@dataclass(frozen=True)
class Sheet:
    name: str
    head: Head

    def scan(self, numeric: Collection[int] = ()) -> pl.LazyFrame:
        """The rows of data. Reading may fail unless the `numeric` columns hold plain numbers."""
        raise NotImplementedError

    def load(self, columns: Sequence[int], as_text: bool = False) -> pl.DataFrame:
        """Some columns, and `ragged`: -1 for a row with too few cells, 1 for one with too many."""
        return self.select([pl.col(key(column)) for column in columns])

    def select(
        self, columns: Sequence[pl.Expr], numeric: Collection[int] = (), matters: Any = True
    ) -> pl.DataFrame:
        """As `load`. Too few cells are only looked for in the rows where that `matters`."""
        return self.collect(self.scan(), columns).with_columns(ragged=pl.lit(0, pl.Int8))

    def collect(self, rows: pl.LazyFrame, columns: Any) -> pl.DataFrame:
        with readable(self.name):
            frame = rows.select(*columns).head(limits.MAX_ROWS + 1).collect(engine="streaming")
        if len(frame) > limits.MAX_ROWS:
            raise InputError(
                f"{self.name}: a file may have {limits.MAX_ROWS:,} rows. Export a shorter period."
            )
        return frame


@dataclass(frozen=True)
class Typed(Sheet):
    rows: pl.LazyFrame

    def scan(self, numeric: Collection[int] = ()) -> pl.LazyFrame:
        return self.rows


@dataclass(frozen=True)
class Delimited(Sheet):
    source: Path | bytes
    separator: str
    line_end: str
    skip: int

    def scan(self, numeric: Collection[int] = ()) -> pl.LazyFrame:
        # One column more than the header has, to catch the rows that overflow it.
        count = len(self.head.names) + 1
        schema = {key(i): pl.Float64 if i in numeric else pl.String for i in range(count)}
        return self._scan(schema, self.separator, '"')

    def load(self, columns: Sequence[int], as_text: bool = False) -> pl.DataFrame:
        wanted = [pl.col(key(column)) for column in columns]
        try:
            return self.select(wanted, () if as_text else self._plain(columns))
        except InputError:  # a word further down a column of numbers
            return self.select(wanted)

    def select(
        self, columns: Sequence[pl.Expr], numeric: Collection[int] = (), matters: Any = True
    ) -> pl.DataFrame:
        last, extra = (pl.col(key(len(self.head.names) + i)) for i in (-1, 0))
        shape = [
            (last.is_null() & matters).alias("open"),
            extra.str.contains(r"\S").fill_null(False).cast(pl.Int8).alias("ragged"),
        ]
        frame = self.collect(self.scan(numeric), [*columns, *shape])
        if frame["open"].any():
            counts = self._cell_counts().extend_constant(None, len(frame)).head(len(frame))
            short = (counts < len(self.head.names)).fill_null(False) & frame["open"]
            frame = frame.with_columns(ragged=pl.col("ragged") - short)
        return frame.drop("open")

    def _plain(self, columns: Sequence[int]) -> set[int]:
        """The columns that start as plain numbers, unless a dot may be grouping thousands."""
        cells = [{row[i] for row in self.head.sample} - {""} for i in range(len(self.head.names))]
        numbers = {i for i in columns if all(map(NUMBER.fullmatch, cells[i]))}
        return {i for i in numbers if self.separator == "," or _not_grouped(cells[i])}

    def _cell_counts(self) -> pl.Series:
        lines = self._scan({"line": pl.String}, "\x00", None)
        line = pl.col("line")
        count = line.str.replace_all('"[^"]*"', "").str.count_matches(self.separator, literal=True)
        quotes = line.str.count_matches('"', literal=True).fill_null(0)
        frame = self.collect(lines, [(count + 1).alias("cells"), quotes.alias("quotes")])
        # A quoted cell can span lines, which then make one row.
        inside = (pl.col("quotes").cum_sum() % 2 == 1).shift(fill_value=False)
        whole = pl.when(pl.col("quotes") % 2 == 0).then("cells")
        return frame.select(whole.filter(~inside))["cells"]

    def _scan(self, schema: Any, separator: str, quote: str | None) -> pl.LazyFrame:
        return pl.scan_csv(
            self.source,
            has_header=False,
            schema=schema,
            separator=separator,
            quote_char=quote,
            eol_char=self.line_end,
            skip_lines=self.skip,
            encoding="utf8-lossy",
            truncate_ragged_lines=True,
            extra_columns="ignore",
            missing_columns="insert",
            glob=False,
        )


def _not_grouped(cells: set[str]) -> bool:
    """Whether some cell shows that the dot is the decimal mark: 1.234 alone does not."""
    return any("." in cell and len(cell.partition(".")[2]) != 3 for cell in cells)


@contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}. Check the file's path.") from None
    except UnicodeError:
        raise InputError(f"{name}: the text is not in that encoding. Fix [log] encoding.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        raise InputError(
            f"{name}: the file is damaged, or a quote in it is never closed "
            f"({str(error).splitlines()[0][:120]}). Export it again."
        ) from None
