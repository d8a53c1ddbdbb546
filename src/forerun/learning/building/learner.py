"""From a building's log to a rule and a network: search on some days, and certify on the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from forerun.core.costs import Cost
from forerun.core.expressions import Expression
from forerun.core.policy import Policy
from forerun.core.safeguards import Safeguards
from forerun.core.signals import as_logged
from forerun.dynamics.fit.building import Building, fit_building
from forerun.estimators.building.support import Support
from forerun.learning.building.certify import Target, Trial, best_of, certify, try_out
from forerun.learning.building.gradient import Descent
from forerun.learning.building.ladder import climb
from forerun.learning.building.problem import (
    TRAINING_MODELS,
    Problem,
    check_length,
    held_out,
    weakened,
)
from forerun.learning.building.rules.knobs import Family, own_family
from forerun.learning.building.rules.language import Language
from forerun.learning.building.rules.search import Search
from forerun.learning.building.rules.sequences import Role, Sequences, roles_of
from forerun.learning.building.rules.timetables import comfort_hours, dear_hours, wanted_level
from forerun.learning.building.rules.today import Copy, todays_rules
from forerun.learning.building.safety import Safety
from forerun.learning.building.start import blank_network
from forerun.logs.log import Log
from forerun.policies.networks.trimmed import Trimmed
from forerun.policies.rules import Rule

MOST_KNOWN = 21  # today's rule and twenty candidates, which must fit in one generation
MOST_TEXTS = 100  # of known rules times actions, each of which every rollout works out
BASE_AIM = 0.08  # how far inside its limits the rule beneath the network is
WORTH = 0.003  # of today's cost: what a network must add to the rule's saving to be handed over
SWITCHING_REACH = 0.8  # K that the network may add to a setpoint which also starts a fan


@dataclass(frozen=True)
class Brief:
    """What a study asks of the learner."""

    costs: Mapping[str, Cost]
    minimise: tuple[str, ...]
    target: Target
    safeguards: Safeguards = field(default_factory=Safeguards)
    rate_limit: Mapping[str, float] = field(default_factory=dict)
    tune: Sequence[Expression] = ()  # a rule with free constants, in place of the usual sequences
    today: Sequence[Expression] = ()  # a rule that gives the logged actions
    network: bool = True
    candidates: Sequence[Sequence[Expression]] = ()  # the study's own rules


@dataclass(frozen=True)
class Offer:
    """The best rung of one ladder. `status` is "certified", or what stood in the way."""

    status: str
    policy: Policy
    rule: list[Expression] | None  # as printed. A network has none
    rung: int  # in the trials
    ladder: range

    @property
    def certified(self) -> bool:
        return self.status == "certified"


@dataclass(frozen=True)
class Attempt:
    minimise: tuple[str, ...]
    rule: Offer
    network: Offer | None
    today: dict[str, Copy]
    safety: Safety
    building: Building  # the models that certified them
    unseen: Trial
    whole: Trial

    @property
    def best(self) -> Offer:
        """The rule, unless only the network is certified."""
        network = self.network
        return network if network and network.certified and not self.rule.certified else self.rule

    @property
    def beside(self) -> Offer | None:
        """The network, where it is certified and saves more than a certified rule."""
        network = self.network
        if not (network and network.certified and self.rule.certified):
            return None
        return network if self.saving(network) - self.saving(self.rule) > WORTH else None

    def saving(self, offer: Offer) -> float:
        """As a share of today's cost."""
        today = sum(self.whole.target.baseline[name] for name in self.minimise)
        return self.whole.saving(offer.rung, self.minimise) / (abs(today) or 1.0)


def learn_building(log: Log, brief: Brief, seed: int = 0) -> Attempt:
    check_length(log)
    rng = np.random.default_rng(seed)
    # The certifying models are fitted to the whole log, with draws of their own.
    building, language = fit_building(log, seed), Language(log)
    support, system, costs = Support.of(building), building.system, brief.costs
    limited = [costs[name] for name in brief.target.limits]
    roles = roles_of(tuple(log.signals.actions), system.parts, building.emitters)
    needed = comfort_hours(log, limited, any(role.sign > 0 for role in roles.values()))
    safety = Safety.of(log, system, brief.safeguards, limited, needed)
    today = todays_rules(language, system, brief.today)
    timed = _only_timed(roles, support)
    held = _held(language, roles, support, today, timed)
    if brief.tune:
        family, known = own_family(language, brief.tune), []
    else:
        dear = dear_hours(log, [*(costs[name] for name in brief.minimise), *limited])
        wanted = wanted_level(log, system, limited, needed)
        texts = _known(language, today, brief.candidates)
        sequences = Sequences(language, safety, roles, held, needed, dear, wanted, texts, timed)
        family = Family(language, sequences)
        known = sequences.known_settings(family)

    kept_back = held_out(log, system.weather.outdoor)
    training = safety.log.select(~kept_back[log.day])
    models = weakened(fit_building(training, seed + 1, TRAINING_MODELS).ensemble)
    targets = brief.target.on(kept_back, log, costs), brief.target
    problem = Problem(
        training, models, costs, brief.minimise, targets, safety, support, brief.rate_limit
    )
    search = Search(problem, family, rng, known)
    answerable = any(each.grade != "blind" for each in support.evidence)
    if answerable or brief.tune:
        search.run()
    searched, networks = search.ladder(), list[Policy]()
    settings = [*searched, *search.hopeful()]
    reach = np.array(
        [_reach(roles.get(name), [*held, *timed], safety) for name in log.signals.actions]
    )
    if brief.network and not brief.tune and answerable and reach.any():
        base = Rule.of(family.printed(search.best(BASE_AIM)))
        blank = blank_network(training, rng, problem.relevant.values())
        safe = [(*ends, safety.unit(name)) for name, ends in safety.ranges.items()]
        start = Trimmed(base, blank, reach, np.transpose(safe))
        networks = climb(problem, Descent(problem, start, rng), start, search.prices())

    rungs = [problem.guarded(each) for each in (*map(family.policy, settings), *networks)]
    unseen, whole = try_out(building, support, safety, rungs, costs, targets, rng)
    ladders = [range(len(searched)), *([each] for each in range(len(searched), len(settings)))]
    rung, status = best_of(ladders, unseen, whole, brief.minimise)
    printed = family.printed(settings[rung])
    rule, network = Offer(status, Rule.of(printed), printed, rung, range(len(settings))), None
    if ladder := range(len(settings), len(rungs)):
        rung, status = certify(ladder, unseen, whole, brief.minimise)
        network = Offer(status, rungs[rung].inner, None, rung, ladder)
    return Attempt(brief.minimise, rule, network, today, safety, building, unseen, whole)


def _known(
    language: Language, today: Mapping[str, Copy], candidates: Sequence[Sequence[Expression]]
) -> list[dict[str, str]]:
    """Today's rule, as far as it is exact, and each candidate that can be installed alone."""
    known = [{name: copy.rule.text for name, copy in today.items() if copy.exact}]
    for rule in (each for each in candidates if not as_logged(Rule.of(each).reads)):
        family = own_family(language, rule)  # which writes out any free constant
        texts = (each.text for each in family.printed(family.start))
        known.append(dict(zip(language.log.signals.actions, texts, strict=True)))
    most = min(MOST_KNOWN, MOST_TEXTS // len(language.log.signals.actions) + 1)
    return list(filter(None, known))[:most]


def _only_timed(roles: Mapping[str, Role], support: Support) -> list[str]:
    """Setpoints that no zone came near, but that start a fan, as a heating one may in summer."""
    idle = (
        e.action for e in support.evidence if e.grade == "blind" and not as_logged(e.probe.reads)
    )
    return [name for name in idle if name in roles and roles[name].gates]


def _held(
    language: Language,
    roles: Mapping[str, Role],
    support: Support,
    today: Mapping[str, Copy],
    timed: Sequence[str],
) -> dict[str, str]:
    """Today's rule for each action whose effect the log cannot show, if it shows some other's."""
    actions = language.log.signals.actions
    blind = [each.action for each in support.evidence if each.grade == "blind"]
    held = [name for name in actions if name in blind and name not in timed]
    held = [name for name in actions if name not in roles] if len(held) == len(actions) else held
    return {
        name: today[name].rule.text
        if name in today and today[name].exact
        else f"logged({language[name]})"
        for name in held
    }


def _reach(role: Role | None, held: Sequence[str], safety: Safety) -> float:
    """How far the network may move an action from the rule's."""
    if role is None or role.action in held or any(role.action in g for g in safety.system.alike):
        return 0.0
    if role.control == "outdoor_air" and any(p.reads(role.action) for p in safety.ventilated):
        return 0.0
    if role.gates:
        return SWITCHING_REACH * safety.system.degree * role.is_setpoint
    return float(np.ptp(safety.log.signals.actions[role.action]))
