"""A CSV file, a workbook, a Parquet file or a data frame, behind one interface."""

import csv
import io
import logging
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from forerun.core.errors import InputError, suggest
from forerun.logs import limits
from forerun.logs.header import NUMBER, Head, find_head
from forerun.logs.notes import Notes
from forerun.logs.settings import LogSettings

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq", ".parq")
SEPARATORS = "\t;|,"  # the comma comes last, since it is also a decimal mark
NO_TABLE = (
    "no table was found. It needs a row of column names with rows of data below it, and in a text "
    "file commas, semicolons or tabs between the cells."
)


def key(column: int) -> str:
    """A column's name in a loaded frame. Names in a header can be empty or repeated."""
    return f"c{column}"


@dataclass(frozen=True)
class Sheet:
    name: str
    head: Head

    def scan(self, numeric: Sequence[int] = ()) -> pl.LazyFrame:
        """The rows of data. Reading may fail unless the `numeric` columns hold plain numbers."""
        raise NotImplementedError

    def load(
        self, columns: Sequence[int], keep: pl.Expr | None = None, as_text: bool = False
    ) -> pl.DataFrame:
        """Some columns, and `ragged`: -1 for a row with too few cells, 1 for one with too many."""
        frame = self.collect(self.scan().filter(True if keep is None else keep), map(key, columns))
        return frame.with_columns(ragged=pl.lit(0, pl.Int8))

    def collect(self, rows: pl.LazyFrame, columns: Any) -> pl.DataFrame:
        with _readable(self.name):
            frame = rows.select(*columns).head(limits.MAX_ROWS + 1).collect(engine="streaming")
        if len(frame) > limits.MAX_ROWS:
            raise InputError(
                f"{self.name}: a file may have {limits.MAX_ROWS:,} rows. Export a shorter period."
            )
        return frame


@dataclass(frozen=True)
class Typed(Sheet):
    rows: pl.LazyFrame

    def scan(self, numeric: Sequence[int] = ()) -> pl.LazyFrame:
        return self.rows


@dataclass(frozen=True)
class Delimited(Sheet):
    source: Path | bytes
    separator: str
    line_end: str
    skip: int

    def scan(self, numeric: Sequence[int] = ()) -> pl.LazyFrame:
        # One column more than the header has, to catch the rows that overflow it.
        count = len(self.head.names) + 1
        schema = {key(i): pl.Float64 if i in numeric else pl.String for i in range(count)}
        return self._scan(schema, self.separator, '"')

    def load(
        self, columns: Sequence[int], keep: pl.Expr | None = None, as_text: bool = False
    ) -> pl.DataFrame:
        last, extra = (pl.col(key(len(self.head.names) + i)) for i in (-1, 0))
        wanted = [
            *map(key, columns),
            "row",
            last.is_null().alias("open"),
            (extra.str.strip_chars() != "").fill_null(False).cast(pl.Int8).alias("ragged"),
        ]

        def attempt(numeric: Sequence[int]) -> pl.DataFrame:
            rows = self.scan(numeric).with_row_index("row")
            return self.collect(rows if keep is None else rows.filter(keep), wanted)

        try:
            frame = attempt(() if as_text else self._plain(columns))
        except InputError:  # a word further down a column of numbers
            frame = attempt(())
        if frame["open"].any():
            short = self._cell_counts().gather(frame["row"]) < len(self.head.names)
            frame = frame.with_columns(ragged=pl.col("ragged") - short.fill_null(False))
        return frame.drop("row", "open")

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


def open_sheet(source: Any, settings: LogSettings, notes: Notes) -> Sheet:
    """From a path, or from a pandas or Polars frame."""
    if not isinstance(source, Path):
        sheet = _from_frame("the data frame", _as_polars(source))
    else:
        with _readable(str(source)):
            if source.suffix.lower() in PARQUET:
                sheet = _from_frame(str(source), pl.scan_parquet(source, glob=False))
            elif source.suffix.lower() in WORKBOOKS:
                sheet = _from_workbook(source, settings, notes)
            else:
                sheet = _from_text(source, settings)
    if len(sheet.head.names) > limits.MAX_COLUMNS:
        raise InputError(
            f"{sheet.name}: a file may have {limits.MAX_COLUMNS:,} columns. Export fewer points."
        )
    return sheet


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}. Check the file's path.") from None
    except UnicodeError:
        raise InputError(f"{name}: the text is not in that encoding. Fix [log] encoding.") from None
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise InputError(
            f"{name}: the file is damaged, or a quote in it is never closed "
            f"({str(error).splitlines()[0][:120]}). Export it again."
        ) from None


def _from_text(path: Path, settings: LogSettings) -> Sheet:
    source = path.read_text(settings.encoding).encode() if settings.encoding else path
    for size in (32_000, limits.MAX_HEAD_BYTES):
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            start = file.read(size)
        if b"\x00" in start[:1000]:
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
                return Delimited(str(path), head, source, separator, line_end, ends[head.first])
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
        if hasattr(frame, "reset_index"):  # pandas, whose index may hold the time
            numbered = frame.index.dtype.kind in "iu" and frame.index.name is None
            frame = frame.reset_index(drop=numbered or frame.index.name in frame.columns)
            mixed = [name for name, kind in frame.dtypes.items() if kind == "object"]
            return pl.from_pandas(frame.astype(dict.fromkeys(mixed, "string"))).lazy()
        return pl.DataFrame(frame).lazy()
    except (TypeError, ValueError, ImportError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"log: this {type(frame).__name__} is not a table ({error}). "
            "Give a path, or a pandas or Polars frame."
        ) from None
