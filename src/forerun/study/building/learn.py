"""The job of `forerun learn` for a building: a certified controller, or the reason for none."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from forerun.core.errors import InputError
from forerun.core.expressions import Expression
from forerun.core.findings import Finding
from forerun.study.building.screened import screened
from forerun.study.building.study import BuildingStudy
from forerun.study.result import Learned, Result

if TYPE_CHECKING:
    from forerun.estimators.building.assessment import Assessment
    from forerun.learning.building.learner import Attempt, Offer
    from forerun.policies.stored.controller import Controller

NAME, NETWORK = "learned", "network"


def learn(study: BuildingStudy, seed: int = 0) -> "tuple[Result, dict[str, Controller]]":
    """The result, and each certified controller by the name of its folder."""
    minimise, study = _check(study), screened(study)
    options, log = study.learn, study.log
    from forerun.learning.building.certify import Target
    from forerun.learning.building.learner import Brief, learn_building
    from forerun.study.building.certificate import certificate, learning_charts, safeguards
    from forerun.study.building.explain import handover
    from forerun.study.building.reference import Logged
    from forerun.study.building.summary import build_result

    today = Logged(log, study.costs)
    brief = Brief(
        study.costs,
        minimise,
        Target(np.ones(len(log.dates), bool), today.baseline, study.limits_for(today.baseline)),
        options.safety,
        options.rate_limit,
        study.rules[options.tune] if options.tune else (),
        _todays_rule(study),
        options.network,
        list(study.rules.values()),
    )
    attempt = learn_building(log, brief, seed)
    offers, findings = {NAME: attempt.best}, list(options.notes)
    if attempt.best.certified:
        controller = _controller(study, attempt, attempt.best)
        controllers, unseen = {"controller": controller}, attempt.unseen.target.days.sum()
        if beside := attempt.beside:
            offers[NETWORK], controllers[NETWORK] = beside, _controller(study, attempt, beside)
        learned = Learned(
            certified=True,
            message=_evidence(attempt),
            rule=controller.rule,
            needs=handover.needs(controller),
            install=handover.install(controller),
            covers=handover.covers(controller, log, list(study.limits), unseen),
        )
        findings.append(Finding("fallback", handover.standby(controller), policy=NAME))
    else:
        controllers, learned = {}, Learned(certified=False, message=_obstacle(study, attempt))
        note = "These figures are of the best attempt, which is not handed over."
        findings.append(Finding("not-certified", note, "refusal", NAME))
    result = build_result(
        replace(study, policies={}, rules={}, descriptions={}),  # its own may have this name
        today,
        {name: _renamed(attempt.whole.found[each.rung], name) for name, each in offers.items()},
        log,
        job="learn",
        findings=findings,
        tables=[certificate(log, attempt), safeguards(attempt)],
        charts=learning_charts(attempt),
        learned=learned,
    )
    if result.learned and controllers:
        result.learned.does = result.policies[NAME].does
    return result, controllers


def _todays_rule(study: BuildingStudy) -> tuple[Expression, ...]:
    """The study's own rule for the logged actions, if it has one."""
    from forerun.estimators.building.logger import among

    found = among(study.log, study.policies)
    return next((rule for name, rule in study.rules.items() if study.policies[name] is found), ())


def _controller(study: BuildingStudy, attempt: "Attempt", offer: "Offer") -> "Controller":
    from forerun.policies.stored.controller import Controller

    log, texts = study.log, [each.text for each in offer.rule or ()]
    return Controller.of(
        offer.policy,
        log,
        study.learn.rate_limit,
        study.learn.fallback,
        dict(zip(log.signals.actions, texts, strict=True)) if texts else None,
        today={name: copy.rule for name, copy in attempt.today.items()},
        climate=attempt.safety.climate(),
        quantities=attempt.building.system.quantities,
    )


def _check(study: BuildingStudy) -> tuple[str, ...]:
    if study.minimise is None:
        raise InputError(
            "The study does not say what to minimise. Add a [learn] table with, say, "
            f'minimise = "{next(iter(study.costs), "energy")}".'
        )
    minimise = (study.minimise, *study.learn.also)
    units = {(cost.measure, cost.unit) for cost in map(study.costs.get, minimise) if cost}
    if len(units - {("other", "")}) > 1:
        raise InputError(
            f"learn.minimise: {' and '.join(minimise)} are in different units, so they cannot be "
            'added. Give each a price, with kind = "tariff", or put one under [limits].'
        )
    if not set(study.limits) - set(minimise):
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
    return minimise


def _check_logged(study: BuildingStudy, tune: str) -> None:
    """Once deployed, `logged(x)` is what today's controller asks for as it runs alongside."""
    from forerun.estimators.building.as_logged import LEAST_REACTION, reaction, wanted

    for name in wanted([study.policies[tune]]):
        if name in study.log.signals.states or reaction(study.log, name) > LEAST_REACTION:
            raise InputError(
                f"learn.tune: {tune!r} reads logged({name}), which follows the rooms and so would "
                "differ once the rule is installed. Write today's rule out in its place."
            )


def _renamed(found: "Assessment", name: str) -> "Assessment":
    """The ladder's rungs are numbered, and the user sees only the one."""

    def renamed(each: Finding) -> Finding:
        message = each.message.replace(each.policy, name) if each.policy else each.message
        return replace(each, message=message, policy=each.policy and name)

    return replace(found, findings=tuple(map(renamed, found.findings)))


def _evidence(attempt: "Attempt") -> str:
    today = "" if attempt.whole.target.met_today else ", which today's controller does not,"
    text = (
        f"It meets the limits{today} on the whole log, and on {attempt.unseen.target.days.sum()} "
        f"days and {len(attempt.building.ensemble)} models that the learner never saw."
    )
    if attempt.best is attempt.network:
        return f"{text} It is a network, since no readable rule could be certified."
    if beside := attempt.beside:
        gain = attempt.saving(beside) - attempt.saving(attempt.rule)
        return (
            f"{text} A certified network, in network/, lowers {' + '.join(attempt.minimise)} "
            f"by a further {gain:.1%} of today's."
        )
    return text + " A network trained on top of it was not shown to add anything." * bool(
        attempt.network
    )


def _obstacle(study: BuildingStudy, attempt: "Attempt") -> str:
    log, trials = study.log, (attempt.unseen, attempt.whole)
    still = [name for name in log.signals.actions if np.ptp(log.column(name)) == 0]
    if len(still) == len(log.signals.actions):
        return (
            f"The log never moves {', '.join(still)}, so it cannot show what moving would do. "
            "Vary it for a few weeks, and learn again."
        )
    if attempt.best.status == "unanswered":
        return "The log cannot tell what a new controller would cost. The findings say what would."
    if attempt.best.status == "saving":
        return (
            f"No controller within the limits was shown to lower "
            f"{' + '.join(attempt.minimise)}. Today's may be close to the best. A looser limit or "
            "a longer log could change that."
        )
    if attempt.best.status == "safety":
        broken = attempt.whole.broken[attempt.best.rung][0]
        return (
            f"No controller was shown to keep a safeguard: {broken.promise}. If that is "
            f"stricter than this building needs, relax {broken.key} under [learn.safety]."
        )
    unsure = {
        name: None
        for trial in trials
        for name, limit in trial.target.limits.items()
        if (trial.found[attempt.best.rung].costs[name].high or 0) > limit
    }
    return (
        "Even the most cautious controller was not shown to meet the limit on "
        f"{' and '.join(unsure)}. Loosen the limit, or learn from a longer or more varied log."
    )
