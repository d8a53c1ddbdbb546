"""Changes around a split that a comparison of before and after would credit to the controller."""

from collections.abc import Iterator

import numpy as np

from forerun.core.findings import Finding
from forerun.estimators.building.trials.avoided import beyond
from forerun.estimators.building.trials.days import Days
from forerun.logs.log import Log

CODE = "other-change"
WEEKLY = 0.7  # the share of a signal's variance that the time of week explains, if it is a routine
STEP_SCORE, LEAST_STEP, LEAST_DAYS = 4.5, 0.06, 7


def new_routines(log: Log, later: np.ndarray) -> Iterator[Finding]:
    """Occupancy and schedules that kept to one week before the split, and to another after it."""
    slot = (24 * log.column("weekday") + log.column("hour")).astype(int)
    counts = [np.bincount(slot[rows], minlength=168) for rows in (~later, later)]
    both = (counts[0] > 0) & (counts[1] > 0)
    for name in log.signals.given:
        values = log.column(name)
        old, new = (
            np.bincount(slot[rows], values[rows], 168) / np.maximum(count, 1)
            for rows, count in zip((~later, later), counts, strict=True)
        )
        left, spread = (values - old[slot])[~later].var(), values[~later].var()
        # The sun keeps a daily round too, but no two of its days are alike.
        routine = left <= (1 - WEEKLY) * spread and len(np.unique(values[~later])) < 200
        if routine and np.mean((new - old)[both] ** 2) > left + 0.02 * spread + 1e-12:
            message = (
                f"{name} keeps to another weekly pattern after the split than before it. The "
                "baseline never saw it, so its effect cannot be told from the controller's."
            )
            yield Finding(CODE, message, "warning")


def new_base_loads(log: Log, days: Days) -> Iterator[Finding]:
    """A meter's lowest reading of the day, where it was steady, is a load that is always on."""
    for name in log.signals.meters:
        lowest, values = np.full(len(log.dates), np.inf), log.column(name)
        np.minimum.at(lowest, log.day, values)
        old = np.quantile(lowest[days.compared & ~days.in_trial], [0.1, 0.25, 0.5])
        new = np.quantile(lowest[days.compared & days.in_trial], [0.1, 0.25, 0.5])
        steady = max(old[2] - old[0], new[2] - new[0])
        if abs(new[1] - old[1]) > 2 * steady + 0.03 * np.abs(values).mean():
            message = (
                f"The lowest daily reading of {name} went from {old[1]:.3g} to {new[1]:.3g} at the "
                "split. Unless the controller changed what runs at the quietest hour, another load "
                "was added or removed, and it is counted in the change."
            )
            yield Finding(CODE, message, "warning")


def new_weather(days: Days) -> Iterator[Finding]:
    share = days.mean(beyond(days).max(0, initial=0) > 0.1)
    if share > 0.1:
        message = (
            f"On {share:.0%} of the days after the split, the weather or the building's use lies "
            "outside everything in the baseline, so the interval is widened. A longer baseline "
            "would mend that."
        )
        yield Finding("outside-range", message, "warning")


def steps(days: Days, name: str, measured: np.ndarray, expected: np.ndarray) -> Iterator[Finding]:
    """A lasting jump in the cost, on either side of the split, that is not the weather's."""
    for side, chosen in (("before", ~days.in_trial), ("after", days.in_trial)):
        chosen = chosen & days.compared
        values, count = measured[chosen], int(chosen.sum())
        if count < 3 * LEAST_DAYS or not np.ptp(values):
            continue
        # A saving follows the weather, and may be larger on some kinds of day.
        weather = [each[chosen, 0] for each in days.conditions]
        known = np.column_stack(
            [np.ones(count), expected[chosen], days.weekday[chosen] > 4, *weather]
        )
        jumps = np.tri(count)[:, LEAST_DAYS : 1 - LEAST_DAYS]
        both = np.column_stack([values, jumps])
        left = both - known @ np.linalg.lstsq(known, both)[0]
        lengths = (left[:, 1:] ** 2).sum(0) + 1e-9
        sizes = left[:, 0] @ left[:, 1:] / lengths
        best = int(np.argmax(sizes**2 * lengths))
        errors = left[:, 0] - sizes[best] * left[:, 1 + best]
        alike = np.clip(errors[1:] @ errors[:-1] / (errors @ errors + 1e-300), 0, 0.9)
        noise = errors.std() * np.sqrt((1 + alike) / (1 - alike) / lengths[best])
        if abs(sizes[best]) > max(STEP_SCORE * noise, LEAST_STEP * abs(values.mean())):
            message = (
                f"Around {days.dates[chosen][best + LEAST_DAYS]}, {side} the split, {name} moves "
                f"by {sizes[best]:+.3g} a day, which the weather does not explain. If the building "
                "or its use changed then, leave out one side of that date with [log] start or end."
            )
            yield Finding(CODE, message, "warning")
