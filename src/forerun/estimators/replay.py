"""Residual replay: simulate only the difference that a candidate makes, and add it to the log."""

from collections.abc import Mapping

import numpy as np

from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.estimates import Estimate
from forerun.core.policy import Policy
from forerun.dynamics.ensemble import Building
from forerun.dynamics.episodes import whole_log
from forerun.dynamics.simulate import Simulation, simulate
from forerun.estimators.assessment import Assessment, bands, fewer_models
from forerun.estimators.baseline import logged_days
from forerun.estimators.intervals import Doubt, change, interval
from forerun.estimators.support import Support
from forerun.logs.log import Log

TODAY = "@today"
TRACED_DAYS, TRACED_STEPS = 7, 700


def replay(
    log: Log,
    building: Building,
    policies: Mapping[str, Policy],
    costs: Mapping[str, Cost],
    days: np.ndarray | None = None,
    support: Support | None = None,
) -> dict[str, Assessment]:
    """Run each policy through the whole log on every model. `days` masks the dates that count.

    If a policy is named TODAY, the others' changes from it are paired model by model.
    """
    support = support or Support.of(building)
    logged, share = logged_days(log, costs)
    counted = np.flatnonzero((share > 0) & (True if days is None else days))
    share, traced = share[counted], middle_week(log)
    today: dict[str, np.ndarray] = {}
    models = len(building.ensemble)

    def assess(name: str, run: Simulation) -> Assessment:
        daily = {key: each[counted] for key, each in run.daily.items()}
        if name == TODAY:
            today.update(daily)
        reach = support.reach(daily, share * log.steps_per_day)
        found = Assessment(
            {},
            counted,
            traced=traced,
            bands={} if reach.blind else bands(run.trace),
            outside=None if reach.blind else reach.outside,
            findings=support.findings(name, reach) + fewer_models(name, daily, models),
            experiments=tuple(each.experiment for each in reach.leans_on if each.experiment),
        )
        for key, cost in costs.items():
            if not np.isfinite(daily[key]).all():
                raise InputError(
                    f"The cost {key!r} is not a finite number under the policy {name!r}. Look for "
                    "a division by zero, or a root or logarithm of a negative number."
                )
            doubt = Doubt(reach.doubt * support.needs_model(policies[name], cost), reach.departure)
            if doubt.factor and reach.blind:
                found.costs[key] = Estimate()
                continue
            found.costs[key] = interval(cost, daily[key], logged[key][counted], share, doubt)
            found.daily[key] = cost.by_day(np.median(daily[key], axis=1), share)
            if today:
                found.changes[key] = change(cost, daily[key], today[key], share, doubt)
        return found

    results: dict[str, Assessment] = {}
    watched = {**costs, **support.probes}
    for first in (True, False):
        chosen = {name: each for name, each in policies.items() if (name == TODAY) == first}
        runs = simulate(log, building.ensemble, whole_log(log), chosen, watched, traced)
        results |= {name: assess(name, run) for name, run in runs} if chosen else {}
    return {name: results[name] for name in policies}


def middle_week(log: Log) -> np.ndarray:
    """Rows to draw: up to a week from a midnight in the middle of the longest segment."""
    start, stop = max(log.spans, key=lambda span: span[1] - span[0])
    length = int(min(TRACED_DAYS * log.steps_per_day, TRACED_STEPS, stop - start - 1))
    middle = (start + stop - length) // 2
    first = max(start, middle - int(log.column("hour")[middle] * 3600 / log.step))
    return np.arange(first, first + length)
