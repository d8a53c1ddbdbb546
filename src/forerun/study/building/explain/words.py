"""What a candidate does differently from today's controller, read off its run."""

from collections.abc import Mapping

import numpy as np

from forerun.logs.log import Log
from forerun.study.building.explain.signals import zones

MOST_ACTIONS = 3
NOTICEABLE = 0.005  # of an action's logged range, or of its bounds if it never moved
MARKED = 0.4  # of the largest change in any hour


def differences(today: Log, run: Log, units: Mapping[str, str]) -> str:
    changes = {name: run.column(name) - today.column(name) for name in today.signals.actions}
    sizes = {
        name: np.abs(change).mean() / (np.ptp(today.column(name)) or np.ptp(bounds))
        for (name, change), bounds in zip(
            changes.items(), today.signals.actions.values(), strict=True
        )
    }
    moved = sorted((name for name in sizes if sizes[name] > NOTICEABLE), key=lambda n: -sizes[n])
    said = [_action(today, it, changes[it], units.get(it, "")) for it in moved[:MOST_ACTIONS]]
    if rest := moved[MOST_ACTIONS:]:
        said.append(f"It changes {len(rest):,} more of the actions too.")
    if not moved:
        return "It acts almost as today's controller does."
    if rooms := zones(today):
        warmer, unit = float((run.mean(rooms) - today.mean(rooms)).mean()), units.get(rooms[0], "")
        how = f"{_amount(round(warmer, 1), unit)} {'warmer' if warmer > 0 else 'cooler'}"
        said.append(f"On average the rooms are {how if abs(warmer) >= 0.05 else 'as warm as now'}.")
    return " ".join(said)


def _action(log: Log, name: str, change: np.ndarray, unit: str) -> str:
    """Weekends are told apart where they change in another way."""
    hour, weekend = log.column("hour").astype(int), log.column("weekday") >= 5
    if 0 < weekend.mean() < 1:
        parts = [(change[days], hour[days]) for days in (~weekend, weekend)]
        if abs(parts[0][0].mean() - parts[1][0].mean()) > 0.6 * np.abs(change).mean():
            least = 0.1 * np.abs(change).mean()
            week, end = (
                _pattern(name, *part, unit) if np.abs(part[0]).mean() > least else "changes little"
                for part in parts
            )
            return f"On weekdays it {week}. At weekends it {end}."
    return f"It {_pattern(name, change, hour, unit)}."


def _pattern(name: str, change: np.ndarray, hour: np.ndarray, unit: str) -> str:
    counts = np.bincount(hour, minlength=24)
    # In a log with steps of several hours, an hour with no row is like the one before.
    held = np.maximum.accumulate(np.where(counts > 0, np.arange(24), hour.min()))
    profile = (np.bincount(hour, change, 24) / np.maximum(counts, 1))[held]
    if np.abs(profile).mean() < 0.3 * np.abs(change).mean():
        size = _amount(np.abs(change).mean(), unit)
        return f"moves {name} above and below today's, by {size} on average"
    phrases = []
    for sign in sorted((-1, 1), key=lambda sign: -np.maximum(sign * profile, 0).sum()):
        marked = sign * profile > MARKED * np.abs(profile).max()
        if marked.any():
            hours = _strongest(marked, sign * profile)
            when = f"from {hours[0]:02}:00 to {(hours[-1] + 1) % 24:02}:00"
            way = "higher" if sign > 0 else "lower"
            amount = _amount(profile[hours].mean(), unit)
            when = "all day" if marked.all() else "most of the day" if len(hours) > 19 else when
            phrases.append(f"{amount} {way} {when}")
    return f"sets {name} about {', and '.join(phrases)}"


def _strongest(marked: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The unbroken run of marked hours with the most change. It may pass midnight."""
    order = np.roll(np.arange(24), -marked.argmin())
    runs = np.split(order, np.flatnonzero(np.diff(marked[order])) + 1)
    return max((run for run in runs if marked[run[0]]), key=lambda run: size[run].sum())


def _amount(value: float, unit: str) -> str:
    digits = np.format_float_positional(abs(value), 2, fractional=False, trim="-")
    return f"{digits} {unit}".strip()
