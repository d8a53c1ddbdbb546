"""From a building's log to one controller: train on some days, and certify on the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from forerun.core.costs import Cost
from forerun.core.expressions import Expression
from forerun.core.policy import Policy
from forerun.dynamics.fit.building import Building, fit_building
from forerun.learning.building.certify import Target, Trial, certify, try_out
from forerun.learning.building.gradient import Descent
from forerun.learning.building.ladder import Ladder, climb
from forerun.learning.building.problem import Problem, held_out
from forerun.learning.building.start import first_policy
from forerun.learning.building.tuning import Search
from forerun.logs.log import Log

TRAINING_MODELS = 24


@dataclass(frozen=True)
class Attempt:
    """`status` is "certified", or what stood in the way: "unanswered", "limits" or "saving"."""

    status: str
    rung: int
    policy: Policy
    rule: list[str] | None  # a tuned rule's expression for each action
    problem: Problem
    ladder: Ladder
    building: Building  # the models that certified it
    unseen: Trial
    whole: Trial


def learn_building(
    log: Log,
    costs: Mapping[str, Cost],
    minimise: str,
    target: Target,
    *,
    seed: int = 0,
    rate_limit: Mapping[str, float] | None = None,
    rule: Sequence[Expression] | None = None,
) -> Attempt:
    """Train a feedback network or, given a `rule`, tune its free constants."""
    rng, kept_back = np.random.default_rng(seed), held_out(log)
    training = log.select(~kept_back[log.day])
    # The certifying models are fitted to the whole log, with draws of their own.
    models = fit_building(training, seed + 1, TRAINING_MODELS).ensemble
    limits = target.on(~kept_back, log, costs).limits
    problem = Problem(training, models, costs, minimise, limits, rate_limit or {})

    search = None if rule is None else Search(problem, rule, rng)
    if search:
        ladder = climb(problem, search, search.start)
        ladder = Ladder([search.policy(search.setting(each)) for each in ladder.rungs], ladder.game)
    else:
        start = first_policy(training, rng, problem.relevant.values())
        ladder = climb(problem, Descent(problem, start, rng), start)

    excess = (problem.evaluate(*ladder.rungs)[:, 1:] - problem.scaled_limits).max(1)
    building, rungs = fit_building(log, seed), [problem.guarded(each) for each in ladder.rungs]
    unseen, whole = try_out(building, rungs, costs, target.on(kept_back, log, costs), target)
    rung, status = certify(np.argsort(excess, kind="stable").tolist(), unseen, whole, minimise)
    policy = ladder.rungs[rung]
    text = search.text(policy) if search else None
    return Attempt(status, rung, policy, text, problem, ladder, building, unseen, whole)
