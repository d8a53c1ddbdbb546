"""Reading a trial's schedule, as forerun wrote it or as a spreadsheet saved it."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from forerun.core.errors import InputError, suggest
from forerun.estimators.building.trials.assignment import TODAY, Block
from forerun.logs.formats.opening import read_table
from forerun.logs.log import DAY, Log
from forerun.logs.notes import Notes, moment
from forerun.logs.settings import LogSettings
from forerun.logs.time.stamps import read_stamps

BASELINE = "baseline"
COLUMNS = ("start", "end", "policy")
MOST_ROWS = 20_000


@dataclass(frozen=True)
class Schedule:
    blocks: list[Block]
    candidates: list[str]  # the names of the arms from 1 on


def read_schedule(source: Any, policies: Collection[str], log: Log) -> Schedule:
    """From a path, or from a pandas or Polars frame."""
    on_disk = isinstance(source, str | os.PathLike)
    place = str(source) if on_disk else "schedule"
    table = _columns(read_table(Path(source) if on_disk else source, as_text=True), place)
    names = [
        _policy(cell, policies, f"{place}: row {n}") for n, cell in enumerate(table["policy"], 1)
    ]
    candidates = list(dict.fromkeys(name for name in names if name != BASELINE))
    if not candidates or BASELINE not in names:
        raise InputError(
            f"{place}: a trial needs rows for a candidate, and rows for {BASELINE}, which is "
            "today's controller. To compare before with after, use --split."
        )
    starts, ends = _times(table, log, place)
    order = np.argsort(starts, kind="stable")
    if len(backwards := np.flatnonzero(ends <= starts)):
        row = backwards[0]
        raise InputError(
            f"{place}: row {row + 1} ends at {moment(ends[row])}, which is not after its start, "
            f"{moment(starts[row])}. Correct it."
        )
    if len(overlaps := np.flatnonzero(starts[order[1:]] < ends[order[:-1]])):
        first, second = order[overlaps[0]], order[overlaps[0] + 1]
        raise InputError(
            f"{place}: rows {first + 1} and {second + 1} overlap. One runs until "
            f"{moment(ends[first])}, and the other starts at {moment(starts[second])}. Correct one."
        )
    if not _within(starts, ends, log):
        first, last = log.time[[0, -1]].astype(np.int64)
        raise InputError(
            f"{place}: the schedule, from {moment(starts.min())} to {moment(ends.max())}, lies "
            f"outside the log, from {moment(first)} to {moment(last)}. Export a log of the trial."
        )
    arms = {BASELINE: TODAY} | {name: arm for arm, name in enumerate(candidates, 1)}
    times = np.array([starts, ends]).astype(np.int64).astype("datetime64[s]")
    return Schedule([Block(times[0, i], times[1, i], arms[names[i]]) for i in order], candidates)


def _columns(table: pl.DataFrame, place: str) -> pl.DataFrame:
    found = {name.strip().lower(): name for name in table.columns}
    if "policy" not in found and "signal" in found:
        raise InputError(
            f"{place}: this is an experiment on an action, and compares no controllers. Add its "
            "days to the log, and run evaluate again."
        )
    if missing := [name for name in COLUMNS if name not in found]:
        raise InputError(
            f"{place}: there is no column {missing[0]!r}. A schedule has the columns start, end "
            f"and policy, and this has {', '.join(table.columns[:10])}."
        )
    table = table.select(pl.nth(table.columns.index(found[name])).alias(name) for name in COLUMNS)
    if len(table) > MOST_ROWS:
        raise InputError(f"{place}: a schedule may have {MOST_ROWS:,} rows. Join its blocks.")
    return table.filter(pl.any_horizontal(pl.all().is_not_null()))


def _policy(cell: Any, policies: Collection[str], place: str) -> str:
    """A name may have gained capitals in a spreadsheet, or the quote that keeps it text there."""
    text, known = "" if cell is None else str(cell), [BASELINE, *policies]
    for spelt in (text, text.strip(), text.strip().removeprefix("'")):
        alike = [name for name in known if name.strip().lower() == spelt.lower()]
        if spelt in known or len(alike) == 1:
            return spelt if spelt in known else alike[0]
    raise InputError(f"{place}: the study has no policy {text!r}. {suggest(text, known)}")


def _times(table: pl.DataFrame, log: Log, place: str) -> tuple[np.ndarray, np.ndarray]:
    """Seconds on the local clock. Of the orders of day and month, the log shows which is meant."""
    readings: list[np.ndarray] = []
    for order in ("ymd", "dmy", "mdy"):
        settings = LogSettings.model_validate({"date_order": order})
        times = np.array([_clock(table[name], settings, place) for name in ("start", "end")])
        if not any(np.array_equal(times, each, equal_nan=True) for each in readings):
            readings.append(times)
    best = min(readings, key=lambda each: np.isnan(each).sum())
    if np.isnan(best).any():
        row, column = np.argwhere(np.isnan(best.T))[0].tolist()
        raise InputError(
            f"{place}: row {row + 1} has {table[row, column]!r} as its {COLUMNS[column]}, which is "
            "not a date or a local time. Write it as 2024-02-15 or 2024-02-15 06:00."
        )
    # Read in the wrong order, neighbouring days lie months or years apart.
    whole = sorted((each for each in readings if np.isfinite(each).all()), key=np.ptp)
    starts, ends = next(
        (
            each
            for each in whole
            if np.ptp(each) < 5 * np.ptp(whole[0]) + DAY and _within(each[0], each[1], log)
        ),
        whole[0],
    )
    return starts, ends + DAY * _names_last_days(table["end"], starts, ends)


def _clock(column: pl.Series, settings: LogSettings, place: str) -> np.ndarray:
    try:
        stamps = read_stamps([column], settings, place, Notes())
    except InputError:
        return np.full(len(column), np.nan)
    if stamps.universal:
        raise InputError(f"{place}: the times are in UTC. Write them on the building's own clock.")
    return stamps.clock


def _names_last_days(cells: pl.Series, starts: np.ndarray, ends: np.ndarray) -> bool:
    """Whether an end that is a plain date is a block's last day, and not the next one's first."""
    timed = cells.dtype == pl.String and cells.str.contains(":").any()
    if (np.r_[starts, ends] % DAY).any() or (ends < starts).any():
        return False
    gaps = np.sort(starts)[1:] - np.sort(ends)[:-1]
    return bool((gaps == 0).sum() < (gaps == DAY).sum() and ((ends == starts).any() or not timed))


def _within(starts: np.ndarray, ends: np.ndarray, log: Log) -> bool:
    times = np.sort(log.time[log.usable].astype(np.int64))
    return bool((np.searchsorted(times, starts) < np.searchsorted(times, ends)).any())
