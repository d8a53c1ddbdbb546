"""Which days the learner trains on, and which are kept from it."""

import numpy as np

from forerun.core.errors import InputError
from forerun.dynamics.rollout.episodes import Episodes, Run
from forerun.logs.log import Log

FEWEST_DAYS = 14
WINDOW_DAYS, WARM_UP_DAYS = 3, 1
MOST_WINDOWS = 200


def held_out(log: Log) -> np.ndarray:
    """Which of the log's dates are kept for certification: the middle week of each three."""
    days = log.usable.sum() / log.steps_per_day
    if days < FEWEST_DAYS - 0.5:
        raise InputError(
            f"learning needs {FEWEST_DAYS} days of log, so that some can be kept back to certify "
            f"the controller, and this log has {days:.1f}. Export a longer period."
        )
    count = len(log.dates)
    return np.arange(count) // min(7, round(count / 3)) % 3 == 1


def training_windows(log: Log) -> Episodes:
    """Overlapping windows. Each opens unscored, so that heat drawn from the walls is not free."""
    per_day = round(log.steps_per_day)
    stride = max(round(0.29 * per_day), len(log) // MOST_WINDOWS, 1)
    runs = []
    for start, stop in log.spans:
        length = min(WINDOW_DAYS * per_day, stop - 1 - start)
        warm_up = length * WARM_UP_DAYS // WINDOW_DAYS
        firsts = range(start, stop - length if length else start, stride)
        runs += [[Run(np.arange(first, first + length), warm_up)] for first in firsts]
    longest = max(len(each[0].rows) for each in runs)
    runs = [each for each in runs if 2 * len(each[0].rows) >= longest]
    return Episodes(runs * (2 if len(runs) == 1 else 1))
