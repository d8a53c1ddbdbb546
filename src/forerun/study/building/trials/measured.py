"""Measured changes as a result, whether from a trial or from before and after."""

from collections.abc import Mapping

import numpy as np

from forerun.core.charts import Series
from forerun.core.estimates import Estimate, verdict
from forerun.estimators.building.trials.days import Days
from forerun.logs.log import Log
from forerun.study.building.study import BuildingStudy
from forerun.study.building.summary import period
from forerun.study.ranking import rank
from forerun.study.result import CostResult, PolicyResult, Result


def measured_result(
    study: BuildingStudy,
    log: Log,
    method: str,
    baseline: dict[str, float],
    changes: Mapping[str, Mapping[str, Estimate]],
) -> Result:
    """`changes` are by candidate and cost, over the period of `log`."""
    limits, policies = study.limits_for(baseline), {}
    for name, own in changes.items():
        figures = {cost: change.plus(baseline[cost]) for cost, change in own.items()}
        costs = {
            cost: CostResult(estimate=it.estimate, low=it.low, high=it.high, change=own[cost])
            for cost, it in figures.items()
        }
        policies[name] = PolicyResult(costs=costs, verdict=verdict(figures, limits))
    rank(policies, study.main_cost)
    return Result(
        method=method,
        job="verify",
        title=study.title,
        baseline=baseline,
        limits=limits,
        ranked_by=study.main_cost,
        definitions=study.definitions,
        measures=study.measures,
        policies=policies,
        findings=list(study.findings),
        period=period(log),
    )


def by_date(
    name: str, days: Days, values: np.ndarray, shown: np.ndarray, line: bool = False
) -> Series:
    dates = days.dates[shown].astype("datetime64[s]").astype(str).tolist()
    return Series(name, dates, values[shown].tolist(), style="dashed" if line else "points")
