"""The `verify` job with no trial: before and after a change."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from math import isfinite

import numpy as np
from threadpoolctl import threadpool_limits

from forerun.core.charts import Chart, Table
from forerun.core.errors import InputError, suggest
from forerun.core.findings import Finding
from forerun.estimators.building.baseline import logged_days
from forerun.estimators.building.trials import confounders
from forerun.estimators.building.trials.assignment import TODAY, Assignment
from forerun.estimators.building.trials.avoided import Avoided, avoided
from forerun.estimators.building.trials.days import Days, unsettled
from forerun.estimators.building.trials.hourly import HourlyModel
from forerun.study.building.screened import screened
from forerun.study.building.study import BuildingStudy
from forerun.study.building.trials.measured import by_date, measured_result
from forerun.study.building.trials.words import effect, local_time, stamp, with_interval
from forerun.study.result import Result, Trial

AFTER = "after"
LEAST_BEFORE, LEAST_AFTER, YEAR = 14, 3, 330
# Guideline 14's limits on a baseline's error, and on the saving's uncertainty at 68%.
MOST_CV_RMSE, MOST_UNCERTAINTY = 0.25, 0.5


@threadpool_limits.wrap(1)
def verify_split(study: BuildingStudy, split: str | date, policy: str | None = None) -> Result:
    """`policy` names what ran from `split` on."""
    moment = local_time(split, "split")
    if policy is not None and policy not in study.policies:
        raise InputError(f"The study has no policy {policy!r}. {suggest(policy, study.policies)}")
    name = policy or (next(iter(study.policies)) if len(study.policies) == 1 else AFTER)
    study = screened(study)
    log, costs = study.log, unsettled(study.costs)
    later = np.maximum.accumulate(log.time) >= moment
    change = Assignment(log, 1 * later, later, 2, randomised=False)
    whole = change.whole & (change.exposure.max(1) == 1)
    before, after = (int((whole & (change.exposure[:, arm] == 1)).sum()) for arm in (TODAY, 1))
    if before < LEAST_BEFORE or after < LEAST_AFTER:
        raise InputError(
            f"The split {stamp(moment)} leaves {before} whole days before it and {after} after it. "
            f"It needs {LEAST_BEFORE} and {LEAST_AFTER}, and the log runs from "
            f"{stamp(log.time[0])} to {stamp(log.time[-1])}."
        )
    days = Days.of(change, whole)
    days = replace(days, in_trial=days.in_trial & (change.exposure[:, 1] == 1))
    model = HourlyModel(log, change.given, whole & ~days.in_trial)
    logged = {key: days.whole(costs[key], v) for key, v in logged_days(log, costs)[0].items()}
    found = {
        key: avoided(days, cost, logged[key], model.expect(key, cost))
        for key, cost in study.costs.items()
    }
    today = {key: each.baseline for key, each in found.items()}
    changes = {name: {key: each.change for key, each in found.items()}}
    result = measured_result(
        study, log.select(days.in_trial[log.day]), "before-after", today, changes
    )
    main, length = study.main_cost, float(days.share[days.in_trial].sum())
    result.findings += [
        *confounders.new_routines(log, later),
        *confounders.new_base_loads(log, days),
        *confounders.new_weather(days),
        *confounders.steps(days, main, logged[main], found[main].expected),
        *_shortcomings(main, found[main], before),
    ]
    result.tables = [_table(study, found, length)]
    result.charts = [
        Chart(
            "results",
            f"{key} before and after",
            "",
            key,
            [
                by_date("measured", days, logged[key], whole),
                by_date("today's controller, in that weather", days, each.expected, whole, True),
            ],
        )
        for key, each in found.items()
    ]
    who = "the change" if name == AFTER else name
    result.trial = Trial(
        label="Before and after",
        sentence=f"Adjusted for weather, {effect(who, main, found[main].change, today[main])}",
        detail=(
            f"Whatever else changed around {stamp(moment)} counts as the controller's doing. Only "
            "a randomised trial can tell the two apart."
        ),
        featured=name,
        days=int(days.in_trial.sum()),
    )
    return result


def _shortcomings(cost: str, found: Avoided, days: int) -> Iterator[Finding]:
    if days < YEAR:
        message = (
            f"The baseline has {days} whole days. ASHRAE Guideline 14 asks for a full cycle of "
            "operation, usually a year, so a change of season may be mistaken for a saving."
        )
        yield Finding("short-baseline", message, "warning")
    if found.daily.cv_rmse > MOST_CV_RMSE:
        message = (
            f"The baseline predicts a day's {cost} poorly: its CV(RMSE) is "
            f"{found.daily.cv_rmse:.0%}. Log what else drives it, such as occupancy or holidays."
        )
        yield Finding("poor-baseline", message, "warning")
    if found.uncertainty > MOST_UNCERTAINTY:
        message = (
            f"The uncertainty of the change in {cost} is more than half of the change at 68% "
            "confidence, which ASHRAE Guideline 14 does not accept as a saving."
        )
        yield Finding("uncertain-saving", message, "warning")


def _table(study: BuildingStudy, found: Mapping[str, Avoided], days: float) -> Table:
    rows: list[list[float | str | None]] = []
    for name, each in found.items():
        total = -(each.change.estimate or 0) * days if study.costs[name].adds_up else None
        shares = (each.daily.cv_rmse, each.daily.nmbe, each.hourly.cv_rmse, each.uncertainty)
        percents = [100 * share if isfinite(share) else None for share in shares]
        rows.append(
            [name, each.baseline, with_interval(each.change, each.baseline), total, *percents]
        )
    columns = ["cost", "adjusted baseline", "change", "avoided in all", "CV(RMSE) %", "NMBE %"]
    caption = (
        f"Avoided over {days:.4g} days. CV(RMSE) and NMBE are of the baseline's days, each "
        "predicted by a fit that did not see it. NMBE is above zero where the model reads too low. "
        "Savings uncertainty is ASHRAE Guideline 14's, as a share of the saving at 68% confidence. "
        "The change's 95% interval also allows for slow drift and new weather."
    )
    columns += ["hourly CV(RMSE) %", "savings uncertainty %"]
    return Table("results", "Avoided costs", columns, rows, caption)
