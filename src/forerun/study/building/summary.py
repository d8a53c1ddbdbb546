"""The one place where a building's assessments become a result: changes, verdicts and ranks."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from forerun.core.charts import Chart, Table
from forerun.core.costs import whole_days
from forerun.core.estimates import verdict
from forerun.core.findings import Finding
from forerun.estimators.building.as_logged import reacting
from forerun.estimators.building.assessment import Assessment
from forerun.estimators.building.baseline import logged_days
from forerun.logs.log import Log
from forerun.study.building.charts import range_charts
from forerun.study.building.explain.candidates import MOST_SHOWN, explain
from forerun.study.building.explain.frames import Frames
from forerun.study.building.reference import Reference
from forerun.study.building.study import BuildingStudy
from forerun.study.ranking import rank
from forerun.study.result import BadDay, CostResult, Learned, Period, PolicyResult, Result

WORST_DAYS = 3


@threadpool_limits.wrap(1)  # its regressions are small: threads only wait for each other
def build_result(
    study: BuildingStudy,
    reference: Reference,
    candidates: Mapping[str, Assessment],
    log: Log,
    *,
    job: Literal["evaluate", "backtest", "learn"] = "evaluate",
    method: str = "replay",
    findings: Sequence[Finding] = (),
    tables: Sequence[Table] = (),
    charts: Sequence[Chart] = (),
    learned: Learned | None = None,
) -> Result:
    """Compare `candidates` with `reference` over the period of `log`, with what the job adds."""
    limits = study.limits_for(reference.baseline)
    _, share = logged_days(log, {})
    frozen = [] if job == "backtest" else reacting(study.log, study.policies)

    def cost_result(cost: str, found: Assessment) -> CostResult:
        figure = found.costs[cost]
        return CostResult(
            estimate=figure.estimate,
            low=figure.low,
            high=figure.high,
            change=reference.change(cost, found),
            worst_days=_worst_days(cost, found, reference, log.dates, share),
            bias_corrected=found.bias_corrected.get(cost),
            measured=reference.measured.get(cost),
        )

    def policy_result(name: str, found: Assessment) -> PolicyResult:
        judged = {
            cost: reference.against_moving_limit(cost, found) if limit.reads else found.costs[cost]
            for cost, limit in study.limits.items()
        }
        outcome, policy = verdict(judged, limits), study.policies.get(name)
        if outcome == "pass" and learned and not learned.certified:
            outcome = "undecided"
        if outcome and any(each.policy == name for each in frozen):
            outcome = "undecided"
        rules = zip(log.signals.actions, study.rules.get(name, ()), strict=False)
        return PolicyResult(
            costs={cost: cost_result(cost, found) for cost in study.costs},
            verdict=outcome,
            outside_range=(
                None
                if found.outside is None
                else float(np.average(found.outside, weights=share[found.days]))
            ),
            experiments=list(found.experiments),
            compiled=None if policy is None else not getattr(policy, "on_host", False),
            rule=[f"{action} = {rule.text}" for action, rule in rules],
            description=study.descriptions.get(name, ""),
        )

    policies = {name: policy_result(name, found) for name, found in candidates.items()}
    order = rank(policies, study.main_cost)
    ranges = [it for name in order[:MOST_SHOWN] for it in range_charts(log, name, candidates[name])]
    noticed = [finding for found in candidates.values() for finding in found.findings]
    result = Result(
        method=method,
        job=job,
        title=study.title,
        baseline=reference.baseline,
        limits=limits,
        ranked_by=study.main_cost,
        definitions=study.definitions,
        measures=study.measures,
        policies=policies,
        findings=[*study.findings, *frozen, *noticed, *findings],
        learned=learned,
        period=period(log),
        charts=[*charts, *ranges],
        tables=list(tables),
    )
    result._live.frames = frames = Frames(study.log, log, reference, candidates)
    explain(result, study.costs, frames, order)
    return result


def period(log: Log) -> Period:
    days = float(log.usable.sum() / log.steps_per_day)
    return Period(start=str(log.time[0]), end=str(log.time[-1]), step_seconds=log.step, days=days)


def _worst_days(
    cost: str, found: Assessment, reference: Reference, dates: np.ndarray, share: np.ndarray
) -> list[BadDay]:
    if cost not in found.daily:
        return []
    daily, today = found.daily[cost], reference.daily(cost, found.days)
    whole = whole_days(share[found.days])
    return [
        BadDay(date=str(dates[found.days[i]]), estimate=daily[i], baseline=today[i])
        for i in whole[np.argsort(-daily[whole])[:WORST_DAYS]]
    ]
