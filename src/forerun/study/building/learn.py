"""The job of `forerun learn` for a building: a certified controller, or the reason for none."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from forerun.core.errors import InputError
from forerun.core.findings import Finding
from forerun.study.building.screened import screened
from forerun.study.building.study import BuildingStudy
from forerun.study.result import Learned, Result

if TYPE_CHECKING:
    from forerun.learning.building.learner import Attempt
    from forerun.policies.stored.controller import Controller

NAME = "learned"


def learn(study: BuildingStudy, seed: int = 0) -> "tuple[Result, Controller | None]":
    """The result, and the controller if it was certified."""
    minimise, study = _check(study), screened(study)
    options, log = study.learn, study.log
    from forerun.learning.building.certify import Target
    from forerun.learning.building.learner import learn_building
    from forerun.policies.stored.controller import Controller
    from forerun.study.building.certificate import certificate, learning_charts
    from forerun.study.building.explain import handover
    from forerun.study.building.reference import Logged
    from forerun.study.building.summary import build_result

    today = Logged(log, study.costs)
    attempt = learn_building(
        log,
        study.costs,
        minimise,
        Target(np.ones(len(log.dates), bool), today.baseline, study.limits_for(today.baseline)),
        seed=seed,
        rate_limit=options.rate_limit,
        rule=study.rules[options.tune] if options.tune else None,
    )
    found = attempt.whole.found[attempt.rung]
    found = replace(found, findings=tuple(_renamed(each) for each in found.findings))
    if attempt.status == "certified":
        rule = dict(zip(log.signals.actions, attempt.rule, strict=True)) if attempt.rule else None
        controller = Controller.of(attempt.policy, log, options.rate_limit, options.fallback, rule)
        learned = Learned(
            certified=True,
            message=_evidence(attempt),
            rule=rule,
            needs=handover.needs(controller),
            install=handover.install(controller),
            covers=handover.covers(log, list(study.limits), attempt.unseen.target.days.sum()),
        )
        fallback = ", ".join(f"{name} = {value:g}" for name, value in controller.fallback.items())
        note = f"Where an input is missing or NaN, the controller falls back to {fallback}."
        outcome = Finding("fallback", note, policy=NAME)
    else:
        controller, learned = None, Learned(certified=False, message=_obstacle(study, attempt))
        note = "These figures are of the best attempt, which is not handed over."
        outcome = Finding("not-certified", note, "refusal", NAME)
    result = build_result(
        replace(study, policies={}, rules={}, descriptions={}),  # its own may have this name
        today,
        {NAME: found},
        log,
        job="learn",
        findings=[*options.notes, outcome],
        tables=[certificate(log, attempt)],
        charts=learning_charts(attempt),
        learned=learned,
    )
    if result.learned and controller:
        result.learned.does = result.policies[NAME].does
    return result, controller


def _check(study: BuildingStudy) -> str:
    if study.minimise is None:
        raise InputError(
            "The study does not say what to minimise. Add a [learn] table with, say, "
            f'minimise = "{next(iter(study.costs), "energy")}".'
        )
    if not set(study.limits) - {study.minimise}:
        raise InputError(
            f"With no limit on another cost, the least {study.minimise} comes from ignoring all "
            'else. Add a [limits] table with, say, comfort = "1.05 * baseline".'
        )
    tune = study.learn.tune
    if tune and not any(each.free for each in study.rules.get(tune, ())):
        raise InputError(
            f"learn.tune: {tune!r} is not a rule with a constant to tune. "
            "Mark one in its rule as free(value, low, high)."
        )
    if tune:
        _check_logged(study, tune)
    return study.minimise


def _check_logged(study: BuildingStudy, tune: str) -> None:
    """Once deployed, `logged(x)` is what today's controller asks for as it runs alongside."""
    from forerun.estimators.building.as_logged import LEAST_REACTION, reaction, wanted

    for name in wanted([study.policies[tune]]):
        if name in study.log.signals.states or reaction(study.log, name) > LEAST_REACTION:
            raise InputError(
                f"learn.tune: {tune!r} reads logged({name}), which follows the rooms and so would "
                "differ once the rule is installed. Write today's rule out in its place."
            )


def _renamed(finding: Finding) -> Finding:
    """The ladder's rungs are numbered, and the user sees only the one."""
    message = finding.message.replace(finding.policy, NAME) if finding.policy else finding.message
    return replace(finding, message=message, policy=finding.policy and NAME)


def _evidence(attempt: "Attempt") -> str:
    today = "" if attempt.whole.target.met_today else ", which today's controller does not,"
    return (
        f"It meets the limits{today} on the whole log, and on {attempt.unseen.target.days.sum()} "
        f"days and {len(attempt.building.ensemble)} models that the learner never saw."
    )


def _obstacle(study: BuildingStudy, attempt: "Attempt") -> str:
    log, trials = study.log, (attempt.unseen, attempt.whole)
    still = [name for name in log.signals.actions if np.ptp(log.column(name)) == 0]
    if len(still) == len(log.signals.actions):
        return (
            f"The log never moves {', '.join(still)}, so it cannot show what moving would do. "
            "Vary it for a few weeks, and learn again."
        )
    if attempt.status == "unanswered":
        return "The log cannot tell what a new controller would cost. The findings say what would."
    if attempt.status == "saving":
        return (
            f"No controller within the limits was shown to lower {study.minimise}. "
            "Today's may be close to the best. A looser limit or a longer log could change that."
        )
    unsure = {
        name: None
        for trial in trials
        for name, limit in trial.target.limits.items()
        if (trial.found[attempt.rung].costs[name].high or 0) > limit
    }
    return (
        "Even the most cautious controller was not shown to meet the limit on "
        f"{' and '.join(unsure)}. Loosen the limit, or learn from a longer or more varied log."
    )
