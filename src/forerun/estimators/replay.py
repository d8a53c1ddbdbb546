"""Residual replay: simulate only the difference that a candidate makes, and add it to the log."""

from collections.abc import Mapping

import numpy as np

from forerun.core.costs import Cost
from forerun.core.policy import Policy
from forerun.dynamics.ensemble import Building
from forerun.dynamics.episodes import whole_log
from forerun.dynamics.simulate import Simulation, simulate
from forerun.estimators.assessment import Assessment, bands
from forerun.estimators.baseline import logged_days
from forerun.estimators.intervals import interval
from forerun.estimators.support import Support
from forerun.logs.log import Log

TRACED_DAYS, TRACED_STEPS = 7, 700


def replay(
    log: Log,
    building: Building,
    policies: Mapping[str, Policy],
    costs: Mapping[str, Cost],
    days: np.ndarray | None = None,
) -> dict[str, Assessment]:
    """Run each policy through the whole log on every model. `days` masks the dates that count."""
    support = Support.of(building)
    logged, share = logged_days(log, costs)
    counted = np.flatnonzero((share > 0) & (True if days is None else days))
    traced = _middle_week(log)

    def assess(name: str, run: Simulation) -> Assessment:
        daily = {key: each[counted] for key, each in run.daily.items()}
        reach = support.reach(daily, share[counted])
        estimates = {
            key: interval(cost, daily[key], logged[key][counted], share[counted], reach.doubt)
            for key, cost in costs.items()
        }
        central = {
            key: cost.by_day(np.median(daily[key], axis=1), share[counted])
            for key, cost in costs.items()
        }
        found = Assessment(estimates, counted, central, {}, traced, bands(run.trace), reach.outside)
        return support.judge(name, found, reach)

    watched = {**costs, **support.probes}
    runs = simulate(log, building.ensemble, whole_log(log), policies, watched, traced)
    results = {name: assess(name, run) for name, run in runs}
    return {name: results[name] for name in policies}


def _middle_week(log: Log) -> np.ndarray:
    """Rows to draw: up to a week from a midnight in the middle of the longest segment."""
    start, stop = max(log.spans, key=lambda span: span[1] - span[0])
    length = int(min(TRACED_DAYS * log.steps_per_day, TRACED_STEPS, stop - start - 1))
    middle = (start + stop - length) // 2
    first = max(start, middle - int(log.column("hour")[middle] * 3600 / log.step))
    return np.arange(first, first + length)
