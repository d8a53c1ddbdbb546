"""Whether a point was logged at a steady rate or when it changed. Only in the first is a silence
a gap."""

import numpy as np

from forerun.logs.log import DAY

_MINUTES = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440)
ROUND_PERIODS = np.array([1, 2, 5, 10, 15, 20, 30, *(60 * each for each in _MINUTES)])


def steady_period(time: np.ndarray, values: np.ndarray) -> int | None:
    """The time between readings, or None for a record of changes."""
    apart = np.diff(time)
    if len(apart) == 0:
        return None
    if apart.min() == apart.max():
        return _rounded(apart[0], 0.02) if len(apart) > 1 or apart[0] <= 3600 else None
    usual = np.quantile(apart, 0.5, method="lower")
    late, punctual = apart > 1.5 * usual, np.mean(np.abs(apart - usual) <= 0.05 * usual)
    shortest = np.quantile(apart, 0.1, method="lower")
    if _only_changes(values, apart > 1.5 * shortest):
        return None
    if slower := _slower_rate(apart, late):
        return slower
    # A switch's record never repeats a value, though it keeps coming back to the same few.
    changes = punctual < 0.95 and (np.diff(values) != 0).all()
    if changes and len(np.unique(values)) <= max(2, len(apart) / 4):
        return None
    if usual > 3600:
        return _rounded(usual, 0.05) if usual <= DAY and punctual >= 0.8 else None
    if np.mean(~late & (apart > usual / 2)) >= 0.6:
        return _rounded(usual, 0.02 if punctual > 0.8 else 0.15)
    # Readings on a lattice, with many of them lost.
    shortest = _rounded(shortest, 0.02)
    lattice = np.mean(apart == shortest) > 0.25 and not (apart % shortest).any()
    return shortest if lattice and shortest >= 300 and len(apart) > 20 else None


def _only_changes(values: np.ndarray, silent: np.ndarray) -> bool:
    """Whether the values explain the silences. A logger that polls but writes only changes leaves
    the same stamps as one that loses rows, but it never writes a small move."""
    if silent.sum() < 5 or (~silent).sum() < 20:
        return False
    change = np.diff(values)
    moves = np.abs(change[~silent])
    increment = np.quantile(moves, 0.03, method="lower")  # a restart or a heartbeat may write one
    if increment == 0:
        return False
    # Across lost rows a ramp or a count keeps going, so it moves by more.
    drifts = np.median(np.abs(change[silent])) >= 1.5 * np.median(moves)
    if (change >= 0).mean() > 0.99:
        return not drifts
    below, above = (moves < 0.95 * increment).sum(), (moves < 2.05 * increment).sum()
    if above >= max(20, 0.15 * len(moves), 6 * below) and not drifts:
        return True
    # With no increment, it is silent only where it rests: shut, off or fully open.
    resting = np.isin(values[:-1], (values.min(), values.max()))
    return bool(resting[silent].mean() >= 0.8 and not (moves == 0)[resting[~silent]].any())


def _slower_rate(apart: np.ndarray, late: np.ndarray) -> int | None:
    """A slower rate that the logger kept for a tenth of the time or more."""
    alike = late[1:] & (np.abs(np.diff(apart)) < 0.1 * apart[1:]) & (apart[1:] <= 3600)
    if alike.sum() < 12:
        return None
    steady = apart[1:][np.convolve(alike, np.ones(12), "same") == 12]
    return _rounded(np.median(steady), 0.15) if steady.sum() > apart[~late].sum() / 10 else None


def _rounded(seconds: float, tolerance: float) -> int:
    nearest = ROUND_PERIODS[np.abs(np.log(ROUND_PERIODS / seconds)).argmin()]
    return int(nearest if abs(nearest - seconds) <= tolerance * nearest else seconds)
