"""The `trial` job for a candidate: a random schedule, its precision and its price."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np

from forerun.core.charts import Table
from forerun.core.errors import InputError, suggest
from forerun.core.estimates import Estimate
from forerun.core.findings import Finding
from forerun.dynamics.fit.building import fit_building
from forerun.estimators.building.replay import replay
from forerun.estimators.building.support import Support
from forerun.estimators.building.trials import planning
from forerun.estimators.building.trials.planning import Rehearsal
from forerun.estimators.building.trials.randomise import schedules
from forerun.estimators.building.trials.sequential import (
    USUAL_DAYS,
    chance,
    days_needed,
    half_width,
)
from forerun.study.building.reference import Logged
from forerun.study.building.screened import screened
from forerun.study.building.study import BuildingStudy
from forerun.study.building.summary import build_result
from forerun.study.building.trials import order
from forerun.study.building.trials.points import conversions, with_units
from forerun.study.building.trials.schedule import BASELINE, COLUMNS
from forerun.study.building.trials.words import amount, in_units, local_time, stamp, with_interval
from forerun.study.result import Result, Trial

LENGTHS = (14, 21, 28, 42, 56, 84)


def plan_trial(
    study: BuildingStudy, policy: str, start: str | date, days: int | None = None, seed: int = 0
) -> tuple[Result, order.WorkOrder]:
    first = local_time(start, "start")
    order.check_days(days, LENGTHS[0])
    if policy not in study.policies:
        raise InputError(f"The study has no policy {policy!r}. {suggest(policy, study.policies)}")
    if policy == BASELINE:
        raise InputError(f"In a schedule, {BASELINE} means today's controller. Rename the policy.")
    study, days = screened(study), days or USUAL_DAYS
    log, costs, main = study.log, study.costs, study.main_cost
    building, chosen = fit_building(log, seed), {policy: study.policies[policy]}
    found = replay(log, building, chosen, costs, Support.of(building))
    result = build_result(replace(study, policies=chosen), Logged(log, costs), found, log)
    changes = {name: it.change or Estimate() for name, it in result.policies[policy].costs.items()}
    answered = changes[main].estimate is not None
    response = planning.responses(building, chosen[policy], costs) if answered else {}
    block = planning.block_days(response, result.baseline, days)
    middle = first + np.timedelta64(days // 2, "D")
    mock = planning.rehearse(log, study.policies, costs, response, block, middle, seed)
    weekday = int(first.astype("datetime64[D]").astype(int) + 3) % 7
    # The start is part of the seed, so that an extension does not repeat the first schedule.
    rng = np.random.default_rng([seed, abs(int(first.astype(np.int64)))])
    (on,) = schedules(days, block, weekday, rng)

    halves = {name: half_width(error, mock.days, days) for name, error in mock.errors.items()}
    effect, today = changes[main].estimate, result.baseline[main]
    needed = days_needed(effect, mock.errors[main], mock.days) if effect else None
    blocks = {1: "one day", 2: "two days", 3.5: "three or four days", 7: "a week"}[block]
    result.job, result.trial = (
        "trial",
        Trial(
            label="Trial plan",
            sentence=(
                f"A trial of {days} days, in random blocks of {blocks}, should measure the "
                f"change that {policy} makes in {main} to within "
                f"{_within(study, mock, main, days)} a day."
            ),
            detail=_outlook(effect, today, needed, days),
            featured=policy,
            days=days,
            block_days=block,
            half_widths=halves,
            days_needed=needed,
        ),
    )
    if result.policies[policy].verdict == "fail":
        message = (
            f"{policy} is predicted to break a limit, and will do so on its days of the trial."
        )
        result.findings.append(Finding("trial-breaks-limit", message, "warning", policy))
    result.findings += order.late_start(log, first)
    result.tables = [
        _precision(study, mock, effect, days),
        _price(study, result, changes, int(on.sum())),
        *result.tables,
    ]
    predicted = planning.ranges(building, chosen[policy]) if answered else {}
    study = with_units(study, building.system)
    result.findings += order.beyond_safe(study, building.system, policy, predicted)
    abort = order.reasons_to_abort(study, building.system, predicted)
    return result, _work_order(study, result, policy, first, on, abort)


def _outlook(effect: float | None, today: float, needed: int | None, days: int) -> str:
    if effect is None:
        return "The log cannot predict the change, so watch the first days closely."
    predicted = f"The predicted change is {amount(effect, today)}"
    if needed is None:
        return f"{predicted}, which is too small for a year's trial to show."
    more = f" Plan them with --days {needed}." * (needed > days)
    return f"{predicted}, and {needed} days give an 80% chance to show it.{more}"


def _precision(study: BuildingStudy, mock: Rehearsal, effect: float | None, days: int) -> Table:
    error, rows = mock.errors[study.main_cost], list[list[float | str | None]]()
    for length in sorted({*LENGTHS, days}):
        halves = [_within(study, mock, name, length) for name in study.costs]
        shown = f"{chance(effect, error, mock.days, length):.0%}" if effect and error else None
        rows.append([length, *halves, shown])
    caption = (
        "Half the width of the 95% interval that verify should give for a day's cost, from mock "
        "trials on the log. The shares are of the costs that are likely in the trial's season. For "
        "discomfort this is rough, since one warm or cold spell can outweigh weeks of other days."
    )
    columns = ["days", *study.costs, f"chance to show the predicted {study.main_cost}"]
    return Table("results", "Precision", columns, rows, caption)


def _within(study: BuildingStudy, mock: Rehearsal, cost: str, days: int) -> str:
    half, usual = half_width(mock.errors[cost], mock.days, days), abs(mock.baseline[cost])
    share = f" ({amount(half, usual, '')})" * (half < 10 * usual)
    return f"±{in_units(half, study.costs[cost])}{share}"


def _price(
    study: BuildingStudy, result: Result, changes: Mapping[str, Estimate], days: int
) -> Table:
    rows: list[list[float | str | None]] = []
    for name, change in changes.items():
        cost, total = study.costs[name], None
        if change.estimate is not None and cost.adds_up:
            total = in_units(change.estimate * days, cost, "+")
        rows.append([name, with_interval(change, result.baseline[name]), total])
    columns = ["cost", "change on the candidate's days", f"summed over its {days} days"]
    return Table("results", "What the trial costs", columns, rows, "In weather like the log's.")


def _work_order(
    study: BuildingStudy,
    result: Result,
    policy: str,
    first: np.datetime64,
    on: np.ndarray,
    abort: list[str],
) -> order.WorkOrder:
    times = first + np.arange(len(on) + 1) * np.timedelta64(1, "D")
    names = [policy if day else BASELINE for day in on]
    edges = np.flatnonzero(np.diff(on, prepend=~on[0], append=~on[-1]))
    changes = [
        f"{name} {with_interval(cost.change, result.baseline[name])}"
        for name, cost in result.policies[policy].costs.items()
    ]
    converted = conversions(study)
    rules = [rule for rule in result.policies[policy].rule if len(rule) < 300][:3]
    units = f" It uses the study's units: {'; '.join(converted)}." * bool(converted)
    assert result.trial
    return order.WorkOrder(
        title=f"Trial of {policy}",
        purpose=f"{result.trial.sentence} Expected on its days: {'; '.join(changes)}.",
        steps=[
            f"Install {policy}, as the study defines it, beside today's controller ({BASELINE}), "
            f"with a switch between them.{units}",
            *(f"{policy} sets {rule}" for rule in rules),
            f"From {stamp(times[0])} to {stamp(times[-1])}, switch at {stamp(first)[11:]} local "
            "time as below and in schedule.csv. Never swap days to suit the weather or an event.",
            "Change nothing else. Note any override, with its date and its reason.",
        ],
        trend=order.points_to_trend(study),
        abort=[*abort, "forerun verify says that a limit is broken."],
        afterwards=(
            "Each week, export the log with the weeks before the trial, and run: forerun verify "
            "STUDY --schedule schedule.csv --out DIR. It says when to stop."
        ),
        columns=list(COLUMNS),
        rows=[[stamp(times[a]), stamp(times[b]), names[a]] for a, b in pairwise(edges)],
        calendar={stamp(time)[:10]: name for time, name in zip(times, names, strict=False)},
    )
