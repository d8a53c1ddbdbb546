"""What a controller truly costs: the figure that an estimate from the log is compared with."""

from collections.abc import Mapping

import numpy as np

from forerun.core.costs import Cost
from forerun.logs.log import Log


def costs_over(run: Log, logged: Log, costs: Mapping[str, Cost]) -> dict[str, float]:
    """The costs of an unbroken `run`, over the steps that are usable in `logged`."""
    log = run.select(np.isin(run.time, logged.time))
    day = log.day[log.usable]
    share = np.bincount(day, minlength=len(log.dates)) / log.steps_per_day
    figures = {}
    for name, cost in costs.items():
        steps = cost.expression.evaluate({read: log.read(read) for read in cost.expression.reads})
        daily = np.bincount(day, steps[log.usable], len(share))
        figures[name] = float(cost.figure(daily, share))
    return figures
