"""What goes to whoever runs a trial: the schedule, and a page of instructions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from forerun.core.errors import InputError
from forerun.core.findings import Finding
from forerun.dynamics.system.system import System
from forerun.logs.log import Log
from forerun.logs.notes import length, listed
from forerun.logs.points.units import convert
from forerun.study.building.study import BuildingStudy
from forerun.study.building.trials.points import Point, behind
from forerun.study.building.trials.words import stamp

MOST_DAYS = 366
MOST_LISTED = 6  # states, each with a band of its own
MOST_POINTS = 12  # of each kind, so that the order stays on one page
SAFE = np.array([10.0, 32.0])  # °C: no prediction takes a room's limits beyond these
Ranges = Mapping[str, tuple[float, float]]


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


def late_start(log: Log, first: np.datetime64) -> Iterator[Finding]:
    if first < log.time[-1] - np.timedelta64(1, "D"):
        message = (
            f"The schedule starts at {stamp(first)}, but the log already runs to "
            f"{stamp(log.time[-1])}. Check the date: a schedule must be drawn before it is run."
        )
        yield Finding("start-in-past", message, "warning")


def points_to_trend(study: BuildingStudy) -> list[str]:
    signals = study.log.signals
    groups = {
        "Commands, as they reach the plant": tuple(signals.actions),
        "Rooms": signals.states,
        "Meters": signals.meters,
        "Weather and use": signals.given,
    }
    lines = [
        f"Every {length(study.log.step)} or faster, with no gaps, under the same names as now."
    ]
    for label, names in groups.items():
        points = [each.label for each in behind(study, names)]
        more = f", and {len(points) - MOST_POINTS} more" * (len(points) > MOST_POINTS)
        if points:
            lines.append(f"{label}: {', '.join(points[:MOST_POINTS])}{more}.")
    return lines


def reasons_to_abort(study: BuildingStudy, system: System, predicted: Ranges) -> list[str]:
    """A little beyond where a state has been and is predicted to go, something is wrong."""
    reasons, states = [], study.log.signals.states
    for name in states[:MOST_LISTED]:
        ends = [*logged_range(study.log, name), *predicted.get(name, ())]
        point = Point.of(study, name)
        margin, (least, most) = 0.1 * np.ptp(ends), _safe(study.log, system, name)
        low, high = point.span(max(min(ends) - margin, least), min(max(ends) + margin, most))
        digits = max(1 - int(np.floor(np.log10(high - low or 1))) + (high - low < 1), 0)
        below, above = (point.amount(round(end, digits)) for end in (low, high))
        reasons.append(f"{point.name} stays below {below} or above {above} for an hour.")
    if len(states) > MOST_LISTED:
        reasons.append("Any other room goes as far beyond its usual range.")
    return [
        *reasons,
        "A safety trips, the plant alarms or short-cycles, or occupants complain twice in a day.",
        "A meter or a trend fails for more than a day.",
    ]


def beyond_safe(
    study: BuildingStudy, system: System, policy: str, predicted: Ranges
) -> Iterator[Finding]:
    places = [
        f"{name} to {Point.of(study, name).amount(Point.of(study, name).logged(end))}"
        for name, ends in predicted.items()
        for least, most in [_safe(study.log, system, name)]
        for end in ends
        if not least <= end <= most
    ]
    if places:
        message = (
            f"{policy} is predicted to take {listed(places)}, at which the work order aborts the "
            "trial. Check its rule before anyone installs it."
        )
        yield Finding("trial-unsafe", message, "warning", policy)


def _safe(log: Log, system: System, name: str) -> tuple[float, float]:
    """A store or a kitchen may be beyond the usual limits already."""
    if name not in system.zones:
        return -np.inf, np.inf
    (least, most), values = convert(SAFE, "°C", system.scale), log.column(name)
    return min(least, values.min() - system.degree), max(most, values.max() + system.degree)


def logged_range(log: Log, name: str) -> tuple[float, float]:
    low, high = np.quantile(log.column(name), [0.005, 0.995])
    return float(low), float(high)
