"""A point's readings on the grid: a state at each row's start, an input as its mean to the next."""

from dataclasses import replace

import numpy as np

from forerun.logs.notes import Notes
from forerun.logs.points.trend import Trend
from forerun.logs.time.grid import Grid
from forerun.logs.time.silence import Role, held_until

COVERED = 0.75  # the least share of a step that its mean may rest on


def resample(
    trend: Trend,
    role: Role,
    grid: Grid,
    hold: float | None,
    name: str,
    notes: Notes,
    outages: np.ndarray | None = None,
) -> np.ndarray:
    """NaN where the readings do not say. `hold` is the study's limit on a silence, and
    `outages` are the times from which the whole log is silent."""
    steady = trend.period is not None and hold is None
    if steady:
        trend = trend.known()
    if trend.ends and role != "state":
        trend = _from_starts(trend, grid.step)
    time, values = trend.time, trend.values
    if steady and (blocks := _blocks(trend, grid)) is not None:
        first = blocks[:, 0]
        whole = (
            first if role in ("state", "schedule") else first + (blocks - first[:, None]).mean(1)
        )
        last = Grid(grid.start + len(blocks) * grid.step, grid.step, 1)
        tail = replace(trend.take(time >= last.start - 2 * grid.step), ends=False)
        return np.r_[whole, resample(tail, role, last, hold, name, notes)]
    rows, off = np.divmod(time - grid.start, grid.step)
    inside = (rows >= 0) & (rows < grid.count)
    result = np.full(grid.count, np.nan)
    if len(time) == 0 or (steady and trend.period == grid.step and not off.any()):
        result[rows[inside]] = values[inside]
        return result

    if steady and trend.period:
        following = np.r_[time[1:], np.inf]
        until = np.where(following - time <= 1.5 * trend.period, following, time + trend.period)
    else:
        until = held_until(trend, role, hold, outages)
    if role == "state" and steady:
        result = _interpolated(trend, grid)
        message = "States between two readings were interpolated: {}."
        own = np.isin(np.arange(grid.count), rows[off == 0])
        notes.count("interpolated", message, name, (np.isfinite(result) & ~own).sum())
        return result
    if role in ("state", "schedule"):
        result = _in_force(time, until, values, grid.times)
    else:
        result, share = _means(time, until, values, grid)
        message = "Steps that lack some of their readings took the mean of the rest: {}."
        notes.count("part-steps", message, name, ((share >= COVERED) & (share < 1)).sum())
    held = (np.isfinite(result) & (np.bincount(rows[inside], minlength=grid.count) == 0)).sum()
    if steady:
        notes.count(
            "held", "Slower points were held until their next reading, in steps: {}.", name, held
        )
    else:
        message = (
            "Points logged on change were held until the next, in steps: {}. To limit that, set "
            "the point's `hold`."
        )
        longest = (np.minimum(until, grid.start + grid.count * grid.step) - time).max(initial=0)
        notes.count("held", message, f"{name} (up to {longest / 3600:.3g} h)", held)
    return result


def _blocks(trend: Trend, grid: Grid) -> np.ndarray | None:
    """A row of readings for each step but the last, if all are there and on time."""
    if not trend.period or grid.step % trend.period:
        return None
    each, first = grid.step // trend.period, np.searchsorted(trend.time, grid.start)
    rows = slice(first, first + each * (grid.count - 1))
    time = trend.time[rows]
    whole = 0 < len(time) == each * (grid.count - 1) and time[0] == grid.start
    return (
        trend.values[rows].reshape(-1, each)
        if whole and (np.diff(time) == trend.period).all()
        else None
    )


def _from_starts(trend: Trend, step: int) -> Trend:
    """Stamps moved from the end of their interval to its start."""
    apart = np.diff(trend.time, prepend=trend.time[:1] - (trend.period or step))
    if trend.period:
        apart = np.where(apart <= 1.5 * trend.period, apart, trend.period)
    return replace(trend, time=trend.time - apart)


def _interpolated(trend: Trend, grid: Grid) -> np.ndarray:
    time = trend.time
    after = np.searchsorted(time, grid.times).clip(max=len(time) - 1)
    bridge = time[after] - time[np.maximum(after - 1, 0)]
    longest = max(1.5 * (trend.period or 0), grid.step)
    known = (time[after] == grid.times) | (bridge <= longest)
    return np.where(known, np.interp(grid.times, time, trend.values, np.nan, np.nan), np.nan)


def _in_force(
    time: np.ndarray, until: np.ndarray, values: np.ndarray, at: np.ndarray
) -> np.ndarray:
    latest = np.searchsorted(time, at, side="right") - 1
    return np.where((latest >= 0) & (at < until[latest]), values[latest], np.nan)


def _means(
    time: np.ndarray, until: np.ndarray, values: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """Each step's mean, weighted by time, and the share of the step that it rests on."""
    end = grid.start + grid.count * grid.step
    lapses = until[until < np.r_[time[1:], np.inf]]
    cuts = np.concatenate([grid.times, time, lapses.astype(np.int64)])
    cuts = np.sort(cuts[(cuts >= grid.start) & (cuts < end)], kind="stable")
    seconds, value = np.diff(cuts, append=end), _in_force(time, until, values, cuts)
    known = np.isfinite(value) & (seconds > 0)
    row, seconds, value = (cuts[known] - grid.start) // grid.step, seconds[known], value[known]
    # Summing differences from one of the step's own values keeps a constant exact.
    base = np.full(grid.count, np.nan)
    base[row] = value
    covered = np.bincount(row, seconds, grid.count)
    mean = base + np.bincount(row, seconds * (value - base[row]), grid.count) / np.maximum(
        covered, 1
    )
    share = covered / grid.step
    return np.where(share >= COVERED, mean, np.nan), share
