"""A best response by gradient descent through the rollout, on random windows and models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Float, Int

from forerun.core.arrays import Array
from forerun.core.costs import Cost
from forerun.core.signals import Read
from forerun.dynamics.rollout.scan import Dynamics, alone, rollout
from forerun.dynamics.rollout.tape import Tape, record
from forerun.learning.building.context import context_of, weather_axes
from forerun.learning.building.costs import penalty, softened
from forerun.learning.building.problem import Problem, bad_case, training_windows
from forerun.policies.networks.feedback import Feedback, Loop
from forerun.policies.networks.layers import gather, single
from forerun.policies.stored.guard import Guarded

WINDOWS, MODELS = 8, 8  # in one step of descent
FIRST_STEPS, STEPS = 150, 50  # in the first response, and in each later one
RATE = 0.02
UPSET = 0.25  # a lasting error in each action, in standard deviations, for feedback to correct
BLUR = 0.8  # of the weather that a policy sees in training on 30 days, in standard deviations
_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(0.85, 0.98))


class Descent:
    """Each response goes on from the one before, so the game's rounds are also its training."""

    def __init__(self, problem: Problem, start: Feedback, rng: np.random.Generator) -> None:
        self.problem, self.policy, self.rng = problem, start, rng
        log = problem.log
        costs = {str(i): softened(problem.costs[name], log) for i, name in enumerate(problem.names)}
        costs["penalty"] = penalty(log, problem.rate_limit)
        tape = record(log, training_windows(log), costs, start.loop.states)
        self.share = tape.share(log.steps_per_day)
        self.tape, self.context = jax.device_put((tape, context_of(start.context, log)))
        # A short log has few kinds of weather, which a network would learn by heart.
        blur = BLUR * (30 * log.steps_per_day / len(log)) ** 0.5
        self.weather = problem.caution * blur * weather_axes(start.context, log)
        self.adam = _ADAM.init(ravel_pytree(start)[0])
        self.responses = 0

    def __call__(self, multipliers: np.ndarray) -> Feedback:
        problem, rng = self.problem, self.rng
        prices = np.append(1.0, multipliers) / problem.scale
        prices = np.append(prices, problem.caution) / (1 + multipliers.sum())
        terms = single(prices), single(np.append(problem.deviations, 0.0))
        steps, rate = (STEPS, RATE / 2) if self.responses else (FIRST_STEPS, RATE)
        guard, count = Guarded.of(self.policy, problem.log.signals, {}), len(problem.dynamics)
        for step in range(steps):
            windows = np.resize(rng.permutation(self.share.shape[1]), WINDOWS)
            models = problem.dynamics.take(np.sort(rng.permutation(count)[:MODELS]))
            misread = self.weather @ rng.normal(size=(self.weather.shape[1], WINDOWS))
            upset = problem.caution * UPSET * rng.normal(size=(len(guard.order), WINDOWS, 1))
            errors = single(misread), single(upset)
            batch = models, self.tape, self.context, errors, windows, single(self.share[:, windows])
            pace = rate * min(1.0, (step + 1) / 5, 2.1 - 2 * (step + 1) / steps)
            guard, self.adam = _step(guard, self.adam, pace, batch, terms)
        self.policy = jax.device_get(guard.inner)
        self.responses += 1
        return self.policy


class _Scheduled(eqx.Module):
    """A feedback policy whose network has been run beforehand, outside the scan over time."""

    loop: Loop
    upset: Float[Array, "actions windows 1"]  # reaches the plant, unknown to the loop
    scheduled: tuple[Read, ...] = eqx.field(static=True)

    @property
    def reads(self) -> tuple[Read, ...]:
        return (*self.loop.states, *self.scheduled)

    def start(self, lanes: tuple[int, ...]) -> Float[Array, " memory *lanes"]:
        return self.loop.start(lanes)

    def act(
        self, memory: Float[Array, " memory *lanes"], seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[Array, Sequence[Array]]:
        offset, gain = jnp.split(gather(seen, self.scheduled), 2)
        after, _ = self.loop.respond(memory, seen, offset, gain)
        return after, self.loop.respond(memory, seen, offset + self.upset, gain)[1]


@jax.jit
def _step(guard: Guarded, adam: optax.OptState, pace: float, batch: tuple, terms: tuple) -> tuple:
    weights, unravel = ravel_pytree(guard.inner)
    prices, deviations = terms

    def lagrangian(weights: Float[jax.Array, " weights"]) -> Float[Array, ""]:
        figures = _figures(guard, unravel(weights), *batch)
        return prices @ bad_case(figures, deviations)

    slope = jax.grad(lagrangian)(weights)
    update, adam = _ADAM.update(jnp.where(jnp.isfinite(slope), slope, 0.0), adam)
    policy = unravel(weights - pace * update)
    loop = replace(policy.loop, margins=jnp.maximum(policy.loop.margins, 0.0))
    return replace(guard, inner=replace(policy, loop=loop)), adam


def _figures(
    guard: Guarded,
    policy: Feedback,
    dynamics: Dynamics,
    tape: Tape,
    context: Float[Array, "features rows"],
    errors: tuple[Array, Array],
    windows: Int[Array, " windows"],
    share: Array,
) -> Float[Array, "costs models"]:
    """Each cost over some of the tape's windows."""
    misread, upset = errors
    frames = jax.tree.map(lambda each: each[..., windows] if each.ndim > 1 else each, tape.frames)
    values = jnp.concatenate(policy.schedule(context[:, frames.rows] + misread[:, None]))
    frames = frames._replace(seen=jnp.concatenate([frames.seen, values.swapaxes(0, 1)], 1))
    fast = _Scheduled(policy.loop, upset, tuple(Read(f"@{i}") for i in range(len(values))))
    tape = replace(tape, frames=frames, policy_reads=fast.reads)
    daily = rollout(dynamics, [alone(replace(guard, inner=fast))], tape).daily
    days = daily[:, :, 0].swapaxes(0, 1).reshape(len(tape.costs), share.size, -1)
    pairs = zip(tape.costs, days, strict=True)
    return jnp.stack([_figure(cost, each, share.reshape(-1, 1)) for cost, each in pairs])


def _figure(
    cost: Cost, daily: Float[Array, "days models"], share: Array
) -> Float[Array, " models"]:
    """`Cost.figure` for days that are drawn at random. A quantile takes in the days around it."""
    days = jnp.where(share > 0, daily, 0.0)
    days = days if cost.within_day == "max" else days / jnp.maximum(share, 1e-9)
    weights = share
    if cost.quantile is not None:
        below = ((days[None] < days[:, None]) * share).sum(1) / share.sum()
        weights = share * jnp.exp(-(((below - cost.quantile) / 0.15) ** 2))
    return (weights * days).sum(0) / (weights.sum(0) + 1e-9)
