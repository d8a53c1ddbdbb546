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
from scipy.linalg import block_diag

from forerun.core.arrays import Array
from forerun.core.costs import Cost
from forerun.core.signals import Read
from forerun.dynamics.rollout.compiling import compiled
from forerun.dynamics.rollout.scan import Dynamics, alone, rollout
from forerun.dynamics.rollout.tape import Tape, record
from forerun.learning.building.context import context_of, weather_axes
from forerun.learning.building.costs import penalty, softened
from forerun.learning.building.problem import Problem, bad_case, training_windows
from forerun.learning.building.safety import travel_of
from forerun.policies.networks.feedback import Feedback
from forerun.policies.networks.layers import gather, single
from forerun.policies.networks.trimmed import Trimmed
from forerun.policies.stored.guard import Guarded

WINDOWS, MODELS = 8, 4  # in one step of descent
FIRST_STEPS, STEPS = 80, 30  # in the first response, and in each later one
RATE = 0.01
TRAVEL, TRAVEL_ROOM = 0.3, 0.75  # the price of travel, beyond that share of its limit
BLUR = 0.8  # of the weather that a policy sees in training on 30 days, in standard deviations
_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(0.85, 0.98))


class Descent:
    """Each response goes on from the one before, so the game's rounds are also its training."""

    def __init__(self, problem: Problem, start: Trimmed, rng: np.random.Generator) -> None:
        self.problem, self.policy, self.rng = problem, start, rng
        log, network = problem.log, start.network
        costs = [*(softened(problem.costs[name], log) for name in problem.names), penalty(problem)]
        costs += map(travel_of, problem.safety.travel)
        named = {str(i): cost for i, cost in enumerate(costs)}
        tape = record(log, training_windows(log), named, _Scheduled(start, ()).reads)
        self.share = tape.share(log.steps_per_day)
        self.tape, self.context = jax.device_put((tape, context_of(network.context, log)))
        # A short log has few kinds of weather, which a network would learn by heart.
        blur = BLUR * (30 * log.steps_per_day / len(log)) ** 0.5
        self.weather = blur * weather_axes(network.context, log)
        self.adam = _ADAM.init(ravel_pytree(network)[0])
        self.responses = 0

    def __call__(self, multipliers: np.ndarray) -> Trimmed:
        problem, rng = self.problem, self.rng
        prices = np.append(np.append(1.0, multipliers) / problem.scale, 1) / (1 + multipliers.sum())
        travel = list(problem.safety.travel.values())
        adding, deviations = block_diag(problem.adding, 1), np.append(problem.deviations, 0.0)
        terms = tuple(map(single, (adding, prices, deviations, travel)))
        steps, rate = (STEPS, RATE / 2) if self.responses else (FIRST_STEPS, RATE)
        guard, count = Guarded.of(self.policy, problem.log.signals, {}), len(problem.dynamics)
        network = self.policy.network
        for step in range(steps):
            windows = np.resize(rng.permutation(self.share.shape[1]), WINDOWS)
            models = problem.dynamics.take(np.sort(rng.permutation(count)[:MODELS]))
            misread = single(self.weather @ rng.normal(size=(self.weather.shape[1], WINDOWS)))
            share = single(self.share[:, windows])
            batch = guard, models, self.tape, self.context, misread, windows, share
            pace = rate * min(1.0, (step + 1) / 5, 2.1 - 2 * (step + 1) / steps)
            network, self.adam = compiled(_step)(network, self.adam, pace, batch, terms)
        self.policy = replace(self.policy, network=jax.device_get(network))
        self.responses += 1
        return self.policy


class _Scheduled(eqx.Module):
    """A policy whose network has been run beforehand, outside the scan over time."""

    policy: Trimmed
    scheduled: tuple[Read, ...] = eqx.field(static=True)

    @property
    def reads(self) -> tuple[Read, ...]:
        own = dict.fromkeys((*self.policy.inner.reads, *self.policy.network.loop.states))
        return (*own, *self.scheduled)

    def start(self, lanes: tuple[int, ...]) -> Float[Array, " memory *lanes"]:
        return self.policy.start(lanes)

    def act(
        self, memory: Float[Array, " memory *lanes"], seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[Array, Sequence[Array]]:
        return self.policy.respond(memory, seen, *jnp.split(gather(seen, self.scheduled), 2))


def _step(
    network: Feedback, adam: optax.OptState, pace: float, batch: tuple, terms: tuple
) -> tuple:
    weights, unravel = ravel_pytree(network)
    adding, prices, deviations, travel = terms

    def lagrangian(weights: Float[jax.Array, " weights"]) -> Float[Array, ""]:
        figures, moves = jnp.split(_figures(unravel(weights), *batch), [adding.shape[1]])
        restless = jnp.maximum(moves.mean(1) / travel - TRAVEL_ROOM, 0.0).sum()
        return prices @ bad_case(adding @ figures, deviations) + TRAVEL * restless

    slope = jax.grad(lagrangian)(weights)
    update, adam = _ADAM.update(jnp.where(jnp.isfinite(slope), slope, 0.0), adam)
    network = unravel(weights - pace * update)
    loop = replace(network.loop, margins=jnp.maximum(network.loop.margins, 0.0))
    return replace(network, loop=loop), adam


def _figures(
    network: Feedback,
    guard: Guarded,
    dynamics: Dynamics,
    tape: Tape,
    context: Float[Array, "features rows"],
    misread: Float[Array, "features windows"],
    windows: Int[Array, " windows"],
    share: Array,
) -> Float[Array, "costs models"]:
    """Each cost over some of the tape's windows."""
    assert isinstance(guard.inner, Trimmed)
    frames = jax.tree.map(lambda each: each[..., windows] if each.ndim > 1 else each, tape.frames)
    values = jnp.concatenate(network.schedule(context[:, frames.rows] + misread[:, None]))
    frames = frames._replace(seen=jnp.concatenate([frames.seen, values.swapaxes(0, 1)], 1))
    scheduled = tuple(Read(f"@{i}") for i in range(len(values)))
    fast = _Scheduled(replace(guard.inner, network=network), scheduled)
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
