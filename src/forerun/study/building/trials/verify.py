"""The `verify` job on a randomised trial."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from forerun.core.charts import Chart, Table
from forerun.core.errors import InputError
from forerun.core.estimates import Estimate
from forerun.core.findings import Finding
from forerun.dynamics.fit.building import fit_building
from forerun.estimators.building.baseline import baseline
from forerun.estimators.building.replay import replay
from forerun.estimators.building.support import Support
from forerun.estimators.building.trials.assignment import TODAY, Assignment
from forerun.estimators.building.trials.comparison import LEAST_DAYS, Comparison, compare
from forerun.logs.notes import listed
from forerun.study.building.screened import screened
from forerun.study.building.study import BuildingStudy
from forerun.study.building.trials.measured import by_date, measured_result
from forerun.study.building.trials.schedule import BASELINE, Schedule, read_schedule
from forerun.study.building.trials.stopping import conclusion
from forerun.study.building.trials.words import amount, stamp, with_interval
from forerun.study.result import Result

LEAST_SWITCHES = 3
Predicted = Mapping[str, Mapping[str, Estimate]]  # by candidate and cost


def verify(study: BuildingStudy, schedule: Any, seed: int = 0) -> Result:
    """Each cost's change, had each candidate run throughout the days that the log has reached."""
    plan = read_schedule(schedule, study.policies, study.log)
    study, names = screened(study), plan.candidates
    trial = Assignment.of(study.log, plan.blocks, len(names) + 1)
    predicted, then = _as_evaluated(study, plan, seed)
    candidates = [study.policies[name] for name in names]
    found = compare(trial, candidates, study.policies, study.costs, seed)
    during = study.log.select(
        np.isin(study.log.time, trial.log.time[trial.in_trial[trial.log.day]])
    )
    today = {cost: each.baseline for cost, each in found.measured.items()}
    changes = {
        name: {
            cost: found.measured[cost].effects[arm].change if today else Estimate()
            for cost in study.costs
        }
        for arm, name in enumerate(names)
    }
    result = measured_result(
        study, during, "trial", today or then or baseline(during, study.costs), changes
    )
    for name, costs in predicted.items():
        for cost, change in costs.items():
            result.policies[name].costs[cost].predicted = change
    result.findings += _findings(trial, plan, found)
    result.trial = conclusion(result, found, plan)
    if today:
        result.tables = [_changes(result, found, then)]
        result.charts = list(_charts(found, names))
    return result


def _as_evaluated(
    study: BuildingStudy, plan: Schedule, seed: int
) -> tuple[Predicted, dict[str, float]]:
    """What `evaluate` makes of the log before the trial, with that log's own costs."""
    earlier = study.log.time < plan.blocks[0].start
    if earlier.sum() < study.log.steps_per_day:
        return {}, {}
    log, policies = study.log.select(earlier), {n: study.policies[n] for n in plan.candidates}
    try:
        building = fit_building(log, seed)
        found = replay(log, building, policies, study.costs, Support.of(building))
    except InputError:  # too short a log, or plant that the model cannot read
        return {}, {}
    then = baseline(log, study.costs)
    changes = {n: {c: found[n].costs[c].plus(-then[c]) for c in then} for n in policies}
    return changes, then


def _findings(trial: Assignment, plan: Schedule, found: Comparison) -> Iterator[Finding]:
    days, followed, names = found.days, found.adherence, [BASELINE, *plan.candidates]
    if followed.strayed.any():
        notes = [
            f"{days.dates[day]} ({names[ran] + ' ran' if ran >= TODAY else 'overridden'})"
            for day in np.flatnonzero(followed.strayed)
            for ran in [followed.ran[day]]
        ]
        message = (
            f"The logged actions show that the schedule was not followed on {listed(notes)}. "
            "Those days are left out of the comparison."
        )
        yield Finding("schedule-not-followed", message, "warning")
    for arm in followed.unlike:
        message = (
            f"The actions logged on the days of {names[arm]} are not those that the study's policy "
            "gives. The figures are for whatever ran on those days. Check what was installed."
        )
        yield Finding("policy-differs", message, "warning", names[arm])
    if trial.log.time[trial.scheduled][0] - plan.blocks[0].start >= np.timedelta64(1, "D"):
        message = (
            f"The schedule starts at {stamp(plan.blocks[0].start)}, outside the log. The figures "
            f"are for the days from {days.dates[days.in_trial][0]} on."
        )
        yield Finding("schedule-outside-log", message, "warning")
    if (partial := days.in_trial & ~trial.whole).any():
        message = (
            f"The log or the schedule covers too little of {listed(map(str, days.dates[partial]))} "
            "to compare with other days."
        )
        yield Finding("part-days", message)
    if not found.measured:
        counts = listed(f"{n:.3g} of {name}" for name, n in zip(names, found.counts, strict=True))
        message = (
            f"The log has too few whole days on which the schedule was followed: {counts}. Each "
            f"controller needs {LEAST_DAYS} days of its own, and half of those it was given."
        )
        yield Finding("too-few-days", message, "refusal")
        return
    if np.count_nonzero(np.diff(trial.arm[trial.scheduled])) < LEAST_SWITCHES:
        message = (
            "The controllers have changed places so seldom that this is close to a comparison of "
            "before and after. Any other change in the building counts as the controller's."
        )
        yield Finding("few-switches", message, "warning")
    if found.without_model:
        message = (
            "The model of the building was not used, so the figures come from regression alone, "
            f"with wider intervals. {found.without_model}"
        )
        yield Finding("regression-alone", message, "warning")


def _changes(result: Result, found: Comparison, then: Mapping[str, float]) -> Table:
    rows: list[list[float | str | None]] = []
    for arm, (name, policy) in enumerate(result.policies.items()):
        for cost, each in policy.costs.items():
            effect, today = found.measured[cost].effects[arm], result.baseline[cost]
            figures = (
                with_interval(each.change, today),
                with_interval(each.predicted, then.get(cost, 0)),
            )
            aids = amount(effect.unaided, today), amount(effect.carry_over, today)
            rows.append([name, cost, today, effect.change.estimate, *figures, *aids])
    columns = ["candidate", "cost", "today", "change", "measured", "predicted"]
    caption = (
        "For a day, had each controller run throughout the trial. The prediction is evaluate's, "
        "from the log before the trial and in its weather. The interval comes from the comparison "
        "of days alone; the estimate leans towards the model where the two agree. Carry-over is "
        "what heat stored between days would have added, had it not been taken out."
    )
    return Table(
        "results", "Measured and predicted", [*columns, "days alone", "carry-over"], rows, caption
    )


def _charts(found: Comparison, names: list[str]) -> Iterator[Chart]:
    days = found.days
    arm = np.c_[1 - days.exposure.sum(1), days.exposure].argmax(1)
    for cost, measured in found.measured.items():
        series = [
            by_date(name, days, found.logged[cost], days.in_trial & days.compared & (arm == index))
            for index, name in enumerate([BASELINE, *names])
        ]
        series.append(
            by_date("had today's run throughout", days, measured.today, days.in_trial, True)
        )
        yield Chart("results", f"{cost} on each day of the trial", "", cost, series)
