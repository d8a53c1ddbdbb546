"""The `backtest` job: fit before a time, predict after it, and compare with what was measured."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime

import numpy as np

from forerun.core.errors import InputError, suggest
from forerun.core.estimates import Estimate
from forerun.core.findings import Finding
from forerun.dynamics.arx import fit_arx
from forerun.dynamics.fit.building import fit_building
from forerun.dynamics.fit.transfer import other_days
from forerun.dynamics.screening.screen import screen
from forerun.estimators.building import as_logged
from forerun.estimators.building.arx import approximate_model
from forerun.estimators.building.replay import replay
from forerun.estimators.building.support import Support
from forerun.study.building.evaluate import ORDER, REFITS, check_method
from forerun.study.building.model_report import model_findings, model_tables
from forerun.study.building.reference import BeforeSplit
from forerun.study.building.study import BuildingStudy
from forerun.study.building.summary import build_result
from forerun.study.building.trials.words import local_time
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
    log, moment, policies = study.log, local_time(split, "split"), {policy: study.policies[policy]}
    later = np.maximum.accumulate(log.time) >= moment
    if min((log.usable & later).sum(), (~later).sum()) < log.steps_per_day - 1:
        raise InputError(
            f"The split {moment} leaves less than a day on one side. "
            f"Choose a time well inside the log, which runs from {log.time[0]} to {log.time[-1]}."
        )
    # The fit must not see the later days, even to screen its own by.
    earlier, whole = screen(log.select(~later)), screen(log)
    if (whole.log.usable & later[whole.kept]).sum() < log.steps_per_day - 1:
        raise InputError(f"No sound day follows the split. {whole.findings[-1].message}")
    before, after = earlier.log, whole.log.select(later[whole.kept])
    study = replace(
        study, findings=(*study.findings, *dict.fromkeys(earlier.findings + whole.findings))
    )
    ran = as_logged.wanted(policies.values())
    if measured := [name for name in ran if name in log.signals.states]:
        raise InputError(
            f"{policy} reads logged({measured[0]}), which is what a backtest has to predict. "
            "Let it read only logged actions."
        )
    findings, tables = [], []
    if method == "arx":
        models = fit_arx(before, ORDER, REFITS, seed).on(after)
        found = approximate_model(after, models, policies, study.costs)
    else:
        building = fit_building(before, seed)
        support, moved = Support.of(building), other_days(building, after, seed).building
        days, policies = as_logged.given(moved.log, policies, {a: after.column(a) for a in ran})
        found = replay(days, moved, policies, study.costs, support=support)
        findings, tables = model_findings(building, support), model_tables(building, support)
    reference = BeforeSplit(before, after, study.costs)
    return build_result(
        replace(study, limits={}),  # limits speak of the logged period, so there is no verdict
        reference,
        found,
        after,
        job="backtest",
        method=method,
        findings=[*findings, *_misses(policy, found[policy].costs, reference.measured)],
        tables=tables,
    )


def _misses(
    policy: str, predicted: Mapping[str, Estimate], measured: Mapping[str, float]
) -> Iterator[Finding]:
    for name, cost in predicted.items():
        if cost.low is None or cost.high is None or cost.low <= measured[name] <= cost.high:
            continue
        message = (
            f"The measured {name}, {measured[name]:.4g}, lies outside the predicted interval. "
            f"Either {policy} is not what ran after the split, or the building or its use "
            "changed, or the model is wrong: do not rely on it for such periods."
        )
        yield Finding("backtest-missed", message, "warning", policy)
