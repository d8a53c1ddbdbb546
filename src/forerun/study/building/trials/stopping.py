"""What a trial has shown so far, and whether to go on with it."""

import numpy as np

from forerun.estimators.building.trials.comparison import Comparison
from forerun.estimators.building.trials.sequential import days_needed
from forerun.study.building.trials.schedule import Schedule
from forerun.study.building.trials.words import amount, effect, is_clear
from forerun.study.result import Result, Trial

LEAST_DAYS = 14  # two of each weekday
NO_EFFECT = 0.02  # of the cost: a change that is surely smaller is not worth a longer trial


def conclusion(result: Result, found: Comparison, plan: Schedule) -> Trial:
    days, cost = int(found.days.in_trial.sum()), str(result.ranked_by)
    strayed = [str(date) for date in found.days.dates[found.adherence.strayed]]
    if not found.measured:
        sentence = "The trial cannot tell what changed yet, so no figure is given."
        detail = next(each.message for each in result.findings if each.code == "too-few-days")
        return Trial(
            label="No answer",
            sentence=sentence,
            detail=detail,
            days=days,
            stop=False,
            not_followed=strayed,
        )
    today, effects = result.baseline[cost], found.measured[cost].effects
    advice = [_advice(result, name, cost, days) for name in plan.candidates]
    best = int(np.argmin([each.change.estimate or 0 for each in effects]))
    stop, needed = all(done for done, _ in advice), None
    detail = " ".join(reason for _, reason in advice)
    if not stop and not is_clear(effects[best].change):
        size = max(abs(effects[best].change.estimate or 0), 1e-300)
        needed = days_needed(size, effects[best].error, days, max(days + 1, LEAST_DAYS))
        detail += (
            f" If the change is as it looks, about {needed} days in all would show it."
            if needed
            else " If the change is as small as it looks, a year would not show it."
        )
    if not stop and found.days.dates[-1] + 1 >= plan.blocks[-1].end:
        detail += " The schedule has run out: plan more days with trial, and add their rows to it."
    shown = effect(plan.candidates[best], cost, effects[best].change, today)
    return Trial(
        label="Measured: stop the trial" if stop else "Measured so far: go on",
        sentence=f"Over {days} days, {shown}",
        detail=detail,
        featured=plan.candidates[best],
        days=days,
        stop=stop,
        days_needed=needed,
        not_followed=strayed,
    )


def _advice(result: Result, name: str, cost: str, days: int) -> tuple[bool, str]:
    """Whether this candidate is settled, and why."""
    policy, today = result.policies[name], result.baseline[cost]
    change = policy.costs[cost].change
    assert change and change.low is not None and change.high is not None
    if policy.verdict == "fail":
        return True, f"{name} breaks a limit."
    if days < LEAST_DAYS:
        return False, f"Run {name}'s trial for at least {LEAST_DAYS} days."
    if change.low > 0:
        return True, f"{name} saves no {cost}."
    if max(-change.low, change.high) <= NO_EFFECT * abs(today) and not is_clear(change):
        return True, f"{name} changes {cost} by less than {amount(NO_EFFECT, 1, '')}, if at all."
    if not is_clear(change):
        return False, f"The interval for {name} still holds no change."
    if policy.verdict == "undecided":
        return False, f"{name} saves {cost}, but is not yet shown to keep within the limits."
    return True, f"{name} saves {cost}{', within the limits' * bool(policy.verdict)}."
