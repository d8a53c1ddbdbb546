"""Cells to numbers: decimal commas, units, on/off words, status flags and missing marks."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from forerun.core.errors import InputError
from forerun.logs.distinct import distinct
from forerun.logs.notes import Notes, listed
from forerun.logs.points import units

_ON = "on true yes occ occupied open opened active run running start enabled enable detected home"
_OFF = "off false no unocc unoccupied closed close inactive stop stopped disable clear not_home"
WORDS = dict.fromkeys(_ON.split(), 1.0) | dict.fromkeys([*_OFF.split(), "disabled"], 0.0)
_MISSING = (
    r"^(no ?data|data loss|unavailable|unknown|missing|null|none|nil|n/?a|[-+]?nan|[-+]?inf(inity)?"
    r"|#.*|[-?*.]+|bad.*|err(or)?|fail(ed)?|fault|offline|no value|no sample)$"
)
# An alarm or an override still reports the true value. These do not.
BAD_STATUS = (
    r"(?i)\b(fault|down|stale|disabled|null|bad|unreliable|offline|fail(ed|ure)?|invalid)\b"
)
_NUMBER = (
    r"^(?<sign>[-+(]?) ?(?<digits>\d(?:[\d.,']| \d)*|[.,]\d+)(?<power>[eE][-+]?\d+)?"
    r" ?(?<minus>-$|\)$)?(?<unit>[^\d\s:/.,+-].{0,15})?$"
)
_MULTIPLES = {"K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9}  # Grafana's short numbers
_GROUPED = r"^[1-9]\d{0,2}([.,' ]\d{3})+$"


@dataclass(frozen=True)
class Cells:
    values: np.ndarray  # NaN where the cell gives no number
    present: np.ndarray  # false where it is empty, which is how a table says "no reading yet"
    unit: str | None = None


def _split(text: pl.Series) -> pl.DataFrame:
    """Cells and their parts."""
    cell = pl.col("cell").str.normalize("NFKC").str.strip_chars(" \t\r\"'")
    cell = cell.str.replace("\N{MINUS SIGN}", "-").str.replace(
        "\N{RIGHT SINGLE QUOTATION MARK}", "'"
    )
    bare = cell.str.replace(r" *\{.*$", "")  # Niagara: 68.1 °F {ok} @ def
    return text.to_frame("cell").with_columns(
        bare.str.extract_groups(_NUMBER).struct.unnest(),
        word=bare.str.to_lowercase(),
        flagged=cell.str.extract(r"\{(.*)\}").str.contains(BAD_STATUS).fill_null(False),
    )


def _marks(digits: pl.Series) -> set[str]:
    """The decimal marks that these numbers prove. 1,234 proves none."""
    proof = digits.drop_nulls().filter(~digits.drop_nulls().str.contains(_GROUPED))
    both = digits.filter(digits.str.contains(r"\..*,|,.*\."))
    return set(pl.concat([proof, both]).str.extract(r"([.,])\d*$").drop_nulls())


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that a sample of a file's cells shows, if it shows just one."""
    suspects = [cell for cell in cells if re.search(r"\d[.,]\d", cell) and cell.count(".") < 2]
    marks = _marks(_split(pl.Series(suspects, dtype=pl.String))["digits"])
    return marks.pop() if len(marks) == 1 else None


def read_cells(
    column: pl.Series,
    name: str,
    place: str,
    notes: Notes,
    decimal: str | None = None,
    usual: str | None = None,
    words: Mapping[str, float] | None = None,
    stated: str | None = None,
) -> Cells:
    """`decimal` is the study's decimal mark, and `usual` the one seen elsewhere in the file.
    `stated` is the unit that the study or the header gives."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        values = column.cast(pl.Float64).to_numpy()
        endless = np.isinf(values)
        notes.count("missing-cells", "Cells marked as missing: {}.", name, endless.sum())
        return Cells(np.where(endless, np.nan, values), ~np.isnan(values))
    if column.dtype.is_nested() or column.dtype.is_temporal() or column.dtype == pl.Object:
        notes.refuse(
            name, f"{place}: {name} holds {column.dtype}, not numbers. Choose another column."
        )
        return Cells(np.full(len(column), np.nan), np.zeros(len(column), bool))
    text, index = distinct(column)
    count = np.bincount(index + 1, minlength=len(text) + 1)[1:]
    parts = _split(text).with_columns(count=count)
    word = parts["word"]
    numbers = _numbers(parts, decimal or _column_mark(parts, usual, name, place))
    numbers, unit = _in_one_unit(numbers, parts, stated, name, notes)
    meanings = WORDS | {key.strip().lower(): value for key, value in (words or {}).items()}
    meant = word.replace_strict(meanings, default=None, return_dtype=pl.Float64).to_numpy()
    if count[np.isfinite(numbers) & ~np.isin(numbers, (0, 1))].sum() and not words:
        # Among temperatures, "off" is no temperature.
        meant = np.full(len(meant), np.nan)
    values = np.where(np.isnan(meant), numbers, meant)
    flagged, empty = parts["flagged"].to_numpy(), (word == "").to_numpy()
    missing = word.str.contains(_MISSING).to_numpy() & np.isnan(values)
    unread = np.isnan(values) & ~(missing | empty | flagged)
    if unread.any():
        _report_unread(parts.filter(unread), count[np.isfinite(values)].sum(), name, place, notes)
    message = "Words such as on and off were read as numbers: {}."
    notes.count("words-read", message, name, count[np.isfinite(meant)].sum())
    notes.count("missing-cells", "Cells marked as missing: {}.", name, count[missing].sum())
    note_flagged(notes, name, count[flagged].sum())
    # An empty cell is null, and takes the extra entry at the end.
    values = np.append(np.where(flagged, np.nan, values), np.nan)
    return Cells(values[index], np.append(~empty | flagged, False)[index], unit)


def note_flagged(notes: Notes, name: str, count: int) -> None:
    notes.count("bad-status", "Readings whose status marks a fault were dropped: {}.", name, count)


def _column_mark(parts: pl.DataFrame, usual: str | None, name: str, place: str) -> str:
    marks = _marks(parts["digits"])
    doubtful = parts.filter(pl.col("digits").str.contains(r"^[1-9]\d{0,2}[.,]\d{3}$"))["digits"]
    if len(marks) == 2 and doubtful.is_empty():
        return "either"
    if len(marks) == 1 or (usual and not marks):
        return marks.pop() if marks else str(usual)
    if marks or doubtful.str.contains(",").any():
        raise InputError(
            f"{place}: in {name}, the mark in {doubtful.min()!r} could be a decimal mark or group "
            'thousands. Under [log], add decimal = "," or decimal = ".".'
        )
    return "."


def _numbers(parts: pl.DataFrame, mark: str) -> np.ndarray:
    digits = pl.col("digits")
    if mark != "either":
        other = "," if mark == "." else "."
        whole = digits.str.split(mark).list.first()
        # Only what truly groups thousands is removed, so a stray 21,5 never becomes 215.
        grouped = whole.str.contains(_GROUPED)
        digits = pl.when(grouped).then(digits.str.replace_all(f"[{other}' ]", "")).otherwise(digits)
        digits = pl.when(~digits.str.contains(other, literal=True)).then(digits)
    size = (digits.str.replace(",", ".") + pl.col("power").fill_null("")).cast(
        pl.Float64, strict=False
    )
    negative = (pl.col("sign") == "-") | pl.col("minus").is_not_null()
    value = pl.when(size.is_finite()).then(pl.when(negative).then(-size).otherwise(size))
    return parts.select(value).to_series().to_numpy(writable=True)


def _in_one_unit(
    numbers: np.ndarray, parts: pl.DataFrame, stated: str | None, name: str, notes: Notes
) -> tuple[np.ndarray, str | None]:
    """Cells in another unit than most are converted, or else count as unreadable."""
    written = parts["unit"].fill_null("")
    spelt = written.replace({each: units.spelling(each) for each in written.unique()})
    if _are_shortened(numbers, spelt, stated):
        factors = spelt.replace_strict(_MULTIPLES, default=1.0).to_numpy()
        message = "Cells such as 2.3 K were read as thousands or millions: {}."
        notes.count("unit-converted", message, name, parts["count"].filter(factors > 1).sum())
        numbers, spelt = numbers * factors, spelt.replace(dict.fromkeys(_MULTIPLES, ""))
    telling = np.isfinite(numbers) & ((numbers != 0) | (spelt != "").to_numpy())  # 0 needs no unit
    counted = pl.DataFrame({"unit": spelt, "n": parts["count"] * telling})
    tally = dict(counted.filter(pl.col("n") > 0).group_by("unit").sum().sort("unit").rows())
    named = [unit for unit in tally if unit]
    # A dashboard shows an idle meter in milliwatts, which nobody means to work in.
    main = max(tally, key=lambda unit: (not re.match("[mµ]W", unit), tally[unit]), default="")
    alike = [unit for unit in named if _convertible(unit, stated)]
    if stated and alike and len(tally) > 1 and main in ("", *alike):
        main = stated
    # Among cells in W and in kW, a bare number could be either.
    bare = main == stated or sum(_convertible(unit, main) for unit in named) < 2
    same = (spelt == main).to_numpy() | ((spelt == "").to_numpy() & (bare | (numbers == 0)))
    kept = np.where(same, numbers, np.nan)
    for unit in named:
        if unit != main and _convertible(unit, main):
            rows = (spelt == unit).to_numpy()
            kept[rows] = units.convert(numbers[rows], unit, main)
            message = f"Cells in {unit} were converted to {main}, like the rest: {{}}."
            notes.count("unit-converted", message, name, tally[unit])
    return kept, main or None


def _convertible(unit: str, other: str | None) -> bool:
    return unit in units.UNITS and units.quantity(unit) == units.quantity(other)


def _are_shortened(numbers: np.ndarray, spelt: pl.Series, stated: str | None) -> bool:
    """Whether 2.31 K is 2,310, and not a temperature."""
    short = np.abs(numbers[spelt.is_in(list(_MULTIPLES)).to_numpy()])
    if not len(short) or short.min() < 1 or units.quantity(stated) == "temperature":
        return False
    bare = np.abs(numbers[(spelt == "").to_numpy()])
    return bool(stated or ((bare > 100).any() and short.min() < 100))


def _report_unread(cells: pl.DataFrame, read: int, name: str, place: str, notes: Notes) -> None:
    examples = [repr(cell[:30].strip()) for cell in cells.sort("count", "cell")["cell"].tail(3)]
    if cells["count"].sum() > read / 4 and cells["digits"].null_count() == 0:
        notes.refuse(
            name,
            f"{place}: {name} holds cells such as {listed(examples)}, whose unit or decimal mark "
            "does not fit the rest. Export it as plain numbers, in one unit.",
        )
    elif cells["count"].sum() > read / 4:
        notes.refuse(
            name,
            f"{place}: {name} holds text that is not a number, such as {listed(examples)}. Give "
            f"each word's value under [points], as in {name} = "
            f"{{ words = {{ heat = 1, off = 0 }} }}.",
        )
    message = "Cells that are not numbers were dropped: {}."
    where = f"{name} (such as {examples[-1]})"
    notes.count("unreadable-cells", message, where, cells["count"].sum(), "warning")
