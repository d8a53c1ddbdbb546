"""Signals that stick, spike or pass their bounds: reported, not removed, as each can be real."""

from collections.abc import Collection

import numpy as np

from forerun.logs.log import Log
from forerun.logs.notes import Notes, moment

STUCK_HOURS = 24


def longest_still(log: Log, name: str) -> tuple[int, float]:
    """The row at which a signal starts its longest spell without a change, and its hours."""
    moves = np.diff(log.columns[name], prepend=np.nan) != 0
    starts = np.flatnonzero(moves | (log.first == np.arange(len(log))))
    steps = np.diff(starts, append=len(log)) - 1
    return int(starts[steps.argmax()]), float(steps.max() * log.step / 3600)


def spikes(log: Log, name: str) -> np.ndarray:
    """The rows that leap away and straight back, by far more than the signal ever moves."""
    change = np.where(log.usable[:-1], np.diff(log.columns[name]), 0)
    sizes = np.abs(change[change != 0])
    if len(sizes) < 50:
        return np.zeros(0, int)
    into, out = change[:-1], change[1:]
    far = np.minimum(np.abs(into), np.abs(out)) > 6 * np.quantile(sizes, 0.95)
    return np.flatnonzero(far & (into * out < 0)) + 1


def note_health(log: Log, on_change: Collection[str], notes: Notes) -> None:
    """A point that is logged `on_change` stands still by being held, which has its own limit."""
    seconds = log.time.astype(np.int64)
    for name, (low, high) in log.signals.actions.items():
        values, slack = log.columns[name], 0.02 * (high - low)
        if beyond := ((values < low - slack) | (values > high + slack)).sum():
            message = (
                "Logged actions lie beyond their min and max, to which "
                "candidates are held, in steps: "
                "{}. Check the bounds and their unit."
            )
            where = f"{name} (from {values.min():.4g} to {values.max():.4g})"
            notes.count("beyond-bounds", message, where, beyond, "warning")
    for name in (*log.signals.states, *log.signals.disturbances):
        values, state = log.columns[name], name in log.signals.states
        row, hours = longest_still(log, name)
        # Switches stand still by nature, and so does a dark or calm day's zero.
        measured = state or (values[row] != 0 and len(np.unique(values[:20_000])) > 20)
        if hours >= max(STUCK_HOURS, 3 * log.step / 3600) and measured and name not in on_change:
            message = "A sensor may be stuck: {}. To leave such a spell out, set [log] exclude."
            spell = f"{name} stays at {values[row]:g} for {hours:.0f} h from {moment(seconds[row])}"
            notes.name("stuck-sensor", message, spell, "warning")
        if state and len(rows := spikes(log, name)):
            message = "Spikes of one step: {}. To drop them, set the point's `valid` range."
            where = f"{name} (such as {values[rows[0]]:g} at {moment(seconds[rows[0]])})"
            notes.count("spikes", message, where, len(rows), "warning")
