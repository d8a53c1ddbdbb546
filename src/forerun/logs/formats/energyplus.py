"""What EnergyPlus's output leaves unsaid: its year, and which of its days only size the plant."""

from itertools import pairwise

import numpy as np
import polars as pl

from forerun.logs.log import DAY
from forerun.logs.notes import Notes
from forerun.logs.settings import LogSettings

# EnergyPlus starts a run with no year on a Sunday, as these did.
SUNDAY_YEAR, SUNDAY_LEAP_YEAR = 2017, 2012


def with_year(settings: LogSettings, times: pl.Series, notes: Notes) -> LogSettings:
    year = settings.year
    if year is None:
        year = (
            SUNDAY_LEAP_YEAR if times.cast(pl.String).str.contains("02/29").any() else SUNDAY_YEAR
        )
        message = f"EnergyPlus gives no year, so {year} was assumed. `weekday` needs [log] year."
        notes.say("year-guessed", message, "warning")
    return settings.model_copy(update={"year": year, "date_order": "mdy"})


def outside_sizing(clock: np.ndarray, place: str, notes: Notes) -> np.ndarray:
    """The rows of the runs. A sizing period is a day by itself, or dates that a later run has."""
    dated = np.flatnonzero(np.isfinite(clock))
    time, kept = clock[dated], np.ones(len(clock), bool)
    apart = np.diff(time)
    edges = [0, *(np.flatnonzero((apart < 0) | (apart > DAY)) + 1), len(time)]
    if len(edges) > 50 or len(edges) == 2:  # rows that someone has sorted or filtered
        return kept
    runs = list(pairwise(edges))
    longest = max(runs, key=lambda run: time[run[1] - 1] - time[run[0]])
    first, last = time[longest[0]], time[longest[1] - 1]
    for start, stop in runs if last - first > DAY else ():
        repeated = start < longest[0] and first <= time[start] <= last
        if repeated or time[stop - 1] - time[start] <= DAY:
            kept[dated[start:stop]] = False
    notes.count("sizing-days", "Rows of sizing days were left out: {}.", place, (~kept).sum())
    return kept
