"""Coarse readings: sensors that round, counters, and hourly or daily totals."""

import numpy as np

from forerun.logs.log import Log

COUNTS = 5  # of a counter, in an average window


def resolution(values: np.ndarray) -> float:
    """The step to which a sensor rounds, if it is coarse enough to matter."""
    gaps = np.diff(np.unique(values))
    step = float(np.median(gaps)) if len(gaps) > 3 else 0.0
    on_grid = step > 0.02 and (np.abs(gaps / step - np.round(gaps / step)) < 0.02).all()
    return round(step, 6) if on_grid else 0.0


def windows(log: Log, meter: str) -> np.ndarray | None:
    """The first row of each run over which a coarse meter's sum can be trusted."""
    values = log.column(meter)
    changes = np.flatnonzero((np.diff(values, prepend=np.nan) != 0) | (log.age == 0))
    lengths = np.diff(changes, append=len(log))[values[changes] != 0]
    if len(lengths) < 5:
        return None
    usual = np.bincount(lengths).argmax()
    if usual > 1 and (lengths == usual).mean() > 0.7:
        return changes
    levels = np.unique(np.abs(values).round(6))
    count = np.diff(levels, prepend=0)[levels > 0].min(initial=np.inf)
    on_grid = np.abs(values / count - np.round(values / count)) < 0.02
    rows = round(COUNTS * count / np.abs(values).mean()) if np.isfinite(count) else 1
    if rows < 2 or on_grid.mean() < 0.95:
        return None
    return np.flatnonzero(log.age % min(rows, round(log.steps_per_day)) == 0)
