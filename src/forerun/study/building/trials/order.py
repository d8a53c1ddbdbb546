"""What goes to whoever runs a trial: the schedule, and a page of instructions."""

from dataclasses import dataclass, field

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.log import Log
from forerun.logs.notes import length

MOST_DAYS = 366
MOST_LISTED = 6  # states, each with a band of its own


@dataclass(frozen=True)
class WorkOrder:
    title: str
    purpose: str
    steps: list[str]
    trend: list[str]
    abort: list[str]
    afterwards: str
    columns: list[str]  # of schedule.csv
    rows: list[list[str | float]]
    calendar: dict[str, str] = field(default_factory=dict)  # each date's controller


def check_days(days: int | None, least: int) -> None:
    if days is not None and not (isinstance(days, int | np.integer) and least <= days <= MOST_DAYS):
        raise InputError(f"days: give a whole number from {least} to {MOST_DAYS}, not {days!r}.")


def with_unit(log: Log, name: str, value: float | None = None) -> str:
    """A signal's name with its unit, or a value of it."""
    unit = log.signals.units.get(name, "")
    if value is None:
        return f"{name} ({unit})" if unit else name
    return f"{value:.4g} {unit}".strip()


def points_to_trend(log: Log) -> list[str]:
    signals = log.signals
    groups = {
        "Commands, as they reach the plant": tuple(signals.actions),
        "Rooms": signals.states,
        "Meters": signals.meters,
        "Weather and use": signals.given,
    }
    lines = [f"Every {length(log.step)} or faster, with no gaps, under the same names as now."]
    for label, names in groups.items():
        more = f", and the {len(names) - 12} others in the study" * (len(names) > 12)
        if names:
            lines.append(f"{label}: {', '.join(with_unit(log, n) for n in names[:12])}{more}.")
    return lines


def reasons_to_abort(log: Log, ranges: dict[str, tuple[float, float]]) -> list[str]:
    """`ranges` are where the states should stay. A little beyond them, something is wrong."""
    reasons = []
    for name, (low, high) in list(ranges.items())[:MOST_LISTED]:
        margin = 0.1 * (high - low)
        digits = 1 - int(np.floor(np.log10(high - low or 1))) + (high - low < 1)
        ends = (
            with_unit(log, name, round(end, max(digits, 0)))
            for end in (low - margin, high + margin)
        )
        reasons.append("{} stays below {} or above {} for an hour.".format(name, *ends))
    if len(ranges) > MOST_LISTED:
        reasons.append("Any other room goes as far beyond its usual range.")
    return [
        *reasons,
        "A safety trips, the plant alarms or short-cycles, or occupants complain twice in a day.",
        "A meter or a trend fails for more than a day.",
    ]


def logged_range(log: Log, name: str) -> tuple[float, float]:
    low, high = np.quantile(log.column(name), [0.005, 0.995])
    return float(low), float(high)
