"""Where learning starts: a network that adds nothing to the rule beneath it."""

from collections.abc import Iterable

import numpy as np

from forerun.core.costs import Cost
from forerun.core.signals import Read
from forerun.learning.building.context import choose_context
from forerun.learning.building.rules.sequences import BEYOND
from forerun.logs.log import Log
from forerun.policies.networks.feedback import Feedback, Loop
from forerun.policies.networks.layers import Scale, single

UNITS = 16
MEMORY_HOURS = (0.5, 4)


def blank_network(log: Log, rng: np.random.Generator, costs: Iterable[Cost] = ()) -> Feedback:
    signals = log.signals
    context = choose_context(log, costs)
    features, states, actions = len(context.whiten), len(signals.states), len(signals.actions)
    bounds, logged = np.array(list(signals.actions.values())).T, log.matrix(tuple(signals.actions))
    beyond = BEYOND * (bounds[1] - bounds[0])
    low, high = np.clip([logged.min(0) - beyond, logged.max(0) + beyond], *bounds)
    loop = Loop(
        tuple(map(Read, signals.states)),
        Scale.of(log, signals.states),
        Scale.of(log, tuple(signals.actions)),
        low,
        high,
        single(np.zeros((2, actions))),
        single(1 - np.exp(-log.step / 3600 / np.array(MEMORY_HOURS))),
        single(np.zeros((actions, states))),
        single(np.zeros((actions, len(MEMORY_HOURS) * (states + actions)))),
    )
    return Feedback(
        context,
        loop,
        single(rng.normal(0, 1, (UNITS, features)) / np.sqrt(features)),
        single(rng.normal(0, 0.5, UNITS)),
        single(np.zeros((2 * actions + states, features + UNITS))),
        single(np.zeros(2 * actions + states)),
    )
