"""Where learning starts: the feedback policy that best imitates the logged actions."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from forerun.core.costs import Cost
from forerun.core.signals import Read
from forerun.learning.building.context import choose_context, context_of
from forerun.logs.log import Log
from forerun.policies.networks.feedback import Feedback, Loop
from forerun.policies.networks.layers import Scale, single

UNITS = 16
MEMORY_HOURS = (0.5, 4)
BEYOND_THE_LOG = 0.1  # how far past its logged range a signal may go, as a share of that range


def first_policy(log: Log, rng: np.random.Generator, costs: Iterable[Cost] = ()) -> Feedback:
    signals = log.signals
    context = choose_context(log, costs)
    features, states, actions = len(context.whiten), len(signals.states), len(signals.actions)
    bounds = np.array(list(signals.actions.values())).T
    low, high = np.clip(evidence(log, tuple(signals.actions)), *bounds)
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
    blank = Feedback(
        context,
        loop,
        single(rng.normal(0, 1, (UNITS, features)) / np.sqrt(features)),
        single(rng.normal(0, 0.5, UNITS)),
        single(np.zeros((2 * actions + states, features + UNITS))),
        single(np.zeros(2 * actions + states)),
    )
    logged = log.matrix(tuple(signals.actions))
    return imitating(blank, context_of(context, log).T, log.matrix(signals.states), logged)


def imitating(
    policy: Feedback, context: np.ndarray, states: np.ndarray, actions: np.ndarray
) -> Feedback:
    """The least-squares fit of its linear part to `actions`. Each array has a row for each step."""
    loop = policy.loop
    states = (states - loop.state_scale.centre) / loop.state_scale.spread
    actions = (actions - loop.action_scale.centre) / loop.action_scale.spread
    given = np.column_stack([context, np.ones(len(context))])
    targets = _ridge(given, states)
    fit = _ridge(np.column_stack([given, states - given @ targets]), actions)
    level, proportional = np.split(fit, [given.shape[1]])
    linear = np.hstack([level, np.zeros_like(level), targets]).T
    return replace(
        policy,
        loop=replace(loop, proportional=single(proportional.T), recent=0 * loop.recent),
        output=single(np.pad(linear[:, :-1], ((0, 0), (0, UNITS)))),
        output_bias=single(linear[:, -1]),
    )


def evidence(log: Log, names: tuple[str, ...]) -> np.ndarray:
    """The lowest and highest values that the log speaks for, with shape (2, names)."""
    low, high = np.quantile(log.matrix(names), [0.001, 0.999], axis=0)
    return np.array([low, high]) + BEYOND_THE_LOG * np.array([low - high, high - low])


def _ridge(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    gram = inputs.T @ inputs + 1e-3 * len(inputs) * np.eye(inputs.shape[1])
    return np.linalg.solve(gram, inputs.T @ outputs)
