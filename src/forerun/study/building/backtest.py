"""The `backtest` job: fit before a time, predict after it, and compare with what was measured."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from forerun.core.errors import InputError, suggest
from forerun.core.findings import Finding
from forerun.dynamics.arx import fit_arx
from forerun.dynamics.fit.building import fit_building
from forerun.dynamics.fit.transfer import other_days
from forerun.estimators.building.arx import approximate_model
from forerun.estimators.building.baseline import baseline
from forerun.estimators.building.replay import replay
from forerun.estimators.building.support import Support
from forerun.study.building.evaluate import ORDER, REFITS, check_method
from forerun.study.building.model_report import model_findings, model_tables
from forerun.study.building.study import BuildingStudy
from forerun.study.building.summary import summarise
from forerun.study.result import Result


def backtest(
    study: BuildingStudy,
    split: str | datetime,
    policy: str,
    method: str | None = None,
    seed: int = 0,
) -> Result:
    """`policy` is the controller that ran from `split` on. The baseline is the time before it.

    Replay reads no state, action or meter from after the split. ARX, as published, starts each
    day from its measured midnight state.
    """
    method = check_method(method)
    if policy not in study.policies:
        raise InputError(f"The study has no policy {policy!r}. {suggest(policy, study.policies)}")
    log, moment, policies = study.log, _moment(split), {policy: study.policies[policy]}
    later = np.maximum.accumulate(log.time) >= moment
    if min((log.usable & later).sum(), (~later).sum()) < log.steps_per_day - 1:
        raise InputError(
            f"The split {moment} leaves less than a day on one side. "
            f"Choose a time well inside the log, which runs from {log.time[0]} to {log.time[-1]}."
        )
    before, after = log.select(~later), log.select(later)
    findings, tables = [], []
    if method == "arx":
        models = fit_arx(before, ORDER, REFITS, seed).on(after)
        found = approximate_model(after, models, policies, study.costs)
    else:
        building = fit_building(before, seed)
        support, moved = Support.of(building), other_days(building, after, seed).building
        found = replay(moved.log, moved, policies, study.costs, support=support)
        findings, tables = model_findings(building, support), model_tables(building, support)
    # Limits speak of the logged period, so a backtest gives no verdict.
    result = summarise(replace(study, log=after, limits={}), method, found)
    measured, result.baseline = result.baseline, baseline(before, study.costs)
    result.job = "backtest"
    for name, cost in result.policies[policy].costs.items():
        cost.measured, cost.change = measured[name], None
        if (
            cost.low is not None
            and cost.high is not None
            and not cost.low <= measured[name] <= cost.high
        ):
            message = (
                f"The measured {name}, {measured[name]:.4g}, lies outside the predicted interval. "
                f"Either {policy} is not what ran after the split, or the building or its use "
                "changed, or the model is wrong: do not rely on it for such periods."
            )
            findings.append(Finding("backtest-missed", message, "warning", policy))
    result.findings += findings
    result.tables += tables
    return result


def _moment(split: str | datetime) -> np.datetime64:
    try:
        moment = datetime.fromisoformat(str(split).strip())
    except ValueError:
        raise InputError(
            f"The split {split!r} is not a time. Write it as 2024-02-15 or '2024-02-15 06:00'."
        ) from None
    return np.datetime64(moment.replace(tzinfo=None), "s")  # read on the log's own clock
