"""From an estimator's assessments of a building to the result: changes, ranks and verdicts."""

from collections.abc import Mapping

import numpy as np

from forerun.core.costs import Cost, whole_days
from forerun.core.estimates import verdict
from forerun.core.policy import Policy
from forerun.estimators.building.assessment import Assessment
from forerun.estimators.building.baseline import baseline, logged_days
from forerun.logs.log import Log
from forerun.study.building.charts import candidate_charts
from forerun.study.building.study import BuildingStudy
from forerun.study.ranking import rank
from forerun.study.result import BadDay, CostResult, Period, PolicyResult, Result

WORST_DAYS = 3
CHARTED = 12


def summarise(
    study: BuildingStudy, method: str, found: Mapping[str, Assessment], discount: float = 1.0
) -> Result:
    """The result of assessing `found`'s candidates over the study's log."""
    log, logged = study.log, baseline(study.log, study.costs, discount)
    daily, share = logged_days(log, study.costs, discount)
    limits = study.limits_for(logged)
    policies = {
        name: PolicyResult(
            costs={
                key: _cost(log, key, cost, each, daily[key], share)
                for key, cost in study.costs.items()
            },
            verdict=verdict(each.costs, limits),
            outside_range=(
                None
                if each.outside is None
                else float(np.average(each.outside, weights=share[each.days]))
            ),
            experiments=list(each.experiments),
            compiled=_compiled(study.policies.get(name)),
        )
        for name, each in found.items()
    }
    ranked_by = study.minimise or next((n for n in study.costs if n not in limits), None)
    result = Result(
        method=method,
        title=study.title,
        baseline=logged,
        limits=limits,
        ranked_by=ranked_by or next(iter(study.costs)),
        policies=policies,
        findings=[*study.findings, *(f for each in found.values() for f in each.findings)],
        period=period(log),
    )
    for name in rank(policies, str(result.ranked_by))[:CHARTED]:
        result.charts += candidate_charts(log, name, found[name])
    return result


def _compiled(policy: Policy | None) -> bool | None:
    return None if policy is None else not getattr(policy, "on_host", False)


def period(log: Log) -> Period:
    days = float(log.usable.sum() / log.steps_per_day)
    return Period(start=str(log.time[0]), end=str(log.time[-1]), step_seconds=log.step, days=days)


def _cost(
    log: Log, name: str, cost: Cost, found: Assessment, logged: np.ndarray, share: np.ndarray
) -> CostResult:
    figure = found.costs[name]
    result = CostResult(**vars(figure), bias_corrected=found.bias_corrected.get(name))
    if figure.estimate is None:
        return result
    # The change is paired: both sides are costed over the very same days.
    days = found.days if len(found.days) else np.flatnonzero(share)
    before = float(cost.figure(logged[days], share[days]))
    result.change = figure.plus(-before)
    if name in found.daily:
        whole, logged = whole_days(share[days]), cost.by_day(logged, share)[days]
        result.worst_days = [
            BadDay(date=str(log.dates[days[i]]), estimate=found.daily[name][i], baseline=logged[i])
            for i in whole[np.argsort(-found.daily[name][whole])[:WORST_DAYS]]
        ]
    return result
