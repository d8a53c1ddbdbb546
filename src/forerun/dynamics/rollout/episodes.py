"""Which rows of a log are simulated, in what order, and which of them count."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.log import DAY, Log

WARM_UP_DAYS = 2
NEARLY_A_DAY = 0.75


class Run(NamedTuple):
    """Rows that follow from one logged state. The first `warm_up` of them are not scored."""

    rows: np.ndarray
    warm_up: int = 0


@dataclass(frozen=True)
class Episodes:
    """Episodes are simulated side by side; the runs of one episode, one after another."""

    runs: Sequence[Sequence[Run]]
    discount: float = 1.0


def whole_log(log: Log) -> Episodes:
    """One episode that runs on through midnight, and restarts only after a gap.

    A candidate would not have paused during the gap, so the structure would still hold its heat.
    Each later segment therefore first rehearses its own opening days, unscored.
    """
    runs: list[Run] = []
    for start, stop in log.spans:
        rows = np.arange(start, stop - 1)
        days = min(WARM_UP_DAYS, int(len(rows) / log.steps_per_day + 1 - NEARLY_A_DAY))
        warm_up = min(round(days * log.steps_per_day), len(rows)) if runs else 0
        if len(rows):
            runs.append(Run(np.concatenate([rows[:warm_up], rows]), warm_up))
    return Episodes([runs])


def unsettled(log: Log) -> float:
    """The share of steps in segments too short to rehearse, where a candidate starts cold."""
    short = log.last - log.first < NEARLY_A_DAY * log.steps_per_day
    return float(short[log.usable].mean())


def midnights(log: Log, days: int = 1) -> np.ndarray:
    """The first row of each date from which `days` whole days follow without a gap."""
    rows = np.unique(log.day, return_index=True)[1]
    on_time = log.column("hour")[rows] * 3600 < log.step
    # A log that ends just before midnight lacks only its last day's closing state.
    return rows[on_time & (rows + round(days * log.steps_per_day) - 1 <= log.last[rows])]


def windows(
    log: Log, starts: np.ndarray, days: int = 1, warm_up_days: int = 0, discount: float = 1.0
) -> Episodes:
    """An episode of `days` days from each start, the first `warm_up_days` of them unscored."""
    if not len(starts):
        raise InputError(
            f"The log has no {days} whole day(s) in a row, from midnight and without a gap. "
            "Export a longer or more complete log."
        )
    length, warm_up = (round(count * DAY / log.step) for count in (days, warm_up_days))
    runs = [[Run(np.arange(row, min(row + length, log.last[row])), warm_up)] for row in starts]
    return Episodes(runs, discount)
