"""The one rollout: candidates, episodes and models side by side in one scan over time.

It simulates each signal's deviation from the log. Lanes have the shape (candidates, episodes,
models), and stand on the last axes of every array.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from forerun.core.arrays import Array
from forerun.core.policy import Memory, Policy
from forerun.core.signals import Read
from forerun.dynamics.rollout.compiling import once
from forerun.dynamics.rollout.tape import TRACED_MODELS, Frame, Tape


class Dynamics(Protocol):
    """A pytree of models. Actions are absolute; states and meters are deviations from the log."""

    def __len__(self) -> int:
        """The number of models."""

    def take(self, models: np.ndarray) -> "Dynamics":
        """Those models alone."""

    def start(self, lanes: tuple[int, ...]) -> Any:
        """The hidden state when the building is exactly as logged."""

    def step(
        self, hidden: Any, rows: Array, states: Array, actions: Array
    ) -> tuple[Any, Array, Array]:
        """The next hidden state, the next states and this step's meters."""


class Rollout(NamedTuple):
    daily: Float[Array, "days costs *lanes"]  # each day's sum, or its peak
    trace: Float[Array, "steps signals *lanes"]  # deviations from the log
    failed: Bool[Array, "*lanes"]  # the policy gave a value that is not a finite number


class _Totals(NamedTuple):
    daily: list[Float[jax.Array, " days *lanes"]]
    trace: Float[jax.Array, "steps signals *lanes"]
    failed: Bool[jax.Array, "*lanes"]


class _Carry(NamedTuple):
    hidden: Any
    memories: list[Memory]
    states: Float[Array, " states *lanes"]
    past: dict[str, jax.Array]  # a ring of earlier deviations, for signals that are read with a lag
    out: _Totals


def stack(policies: Sequence[Policy]) -> Policy:
    """Policies of one structure as a group: one policy whose leaves have a first axis for them."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *policies)


def alone(policy: Policy) -> Policy:
    """One policy as a group. Gradients pass through."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], policy)


def rollout(dynamics: Dynamics, groups: Sequence[Policy], tape: Tape) -> Rollout:
    """Run each group's policies in closed loop on every model. Differentiable in the policies."""
    sizes = [max([1, *(len(leaf) for leaf in jax.tree.leaves(group))]) for group in groups]
    lanes = (sum(sizes), tape.frames.rows.shape[1], len(dynamics))
    simulated = sum(tape.names, ())
    lags = [(name, -n) for name, n in tape.policy_reads]
    lags += [(name, tape.delay - n) for name, n in tape.cost_reads]
    depths = {name: lag for name, lag in sorted(lags) if lag > 0 and name in simulated}
    peaks = [cost.within_day == "max" for cost in tape.costs]
    shown = tape.shown or simulated
    watched = (lanes[0], 1, min(lanes[2], TRACED_MODELS)) if tape.shown else lanes
    first = _Carry(
        hidden=dynamics.start(lanes),
        memories=[
            _over(size, lambda policy: policy.start(lanes[1:]), 0)(group)
            for group, size in zip(groups, sizes, strict=True)
        ],
        states=jnp.zeros((len(tape.names[0]), *lanes)),
        past={name: jnp.zeros((depth, *lanes)) for name, depth in depths.items()},
        out=_Totals(
            [jnp.full((tape.days, *lanes), -jnp.inf if peak else 0.0, float) for peak in peaks],
            jnp.zeros((tape.traced + 1, len(shown), *watched) if tape.traced else 1),
            jnp.zeros(lanes, bool),
        ),
    )

    def step(carry: _Carry, now: tuple[Array, Frame]) -> tuple[_Carry, None]:
        t, frame = now
        age = frame.age[:, None]
        hidden, memories, states = carry[:3]
        if tape.restarts:
            hidden, memories, states = jax.tree.map(
                lambda start, value: jnp.where(age == 0, start, value), first[:3], carry[:3]
            )
        known = {(name, 0): value for name, value in zip(tape.names[0], states, strict=True)}

        def look(reads: tuple[Read, ...], logged: Array, delay: int) -> dict[Read, Array]:
            values = {}
            for read, value in zip(reads, logged[..., None], strict=True):
                lag = delay - read.offset
                if read.signal in simulated and lag > 0:
                    ring = carry.past[read.signal]
                    value = value + jnp.where(age >= lag, ring[(t - lag) % len(ring)], 0.0)
                elif read.signal in simulated:
                    value = value + known[read.signal, -lag]
                values[read] = value
            return values

        seen = look(tape.policy_reads, frame.seen, 0)
        memories, wanted = _act(groups, sizes, memories, seen, age == 0, lanes)
        low, high = tape.bounds[..., None, None, None]
        actions = once(jnp.clip(wanted, low, high))
        hidden, following, meters = dynamics.step(hidden, frame.rows, states, actions)
        following, meters = once(following), once(meters)
        actions -= frame.actions[:, None, :, None]
        following = jnp.where(frame.moves[:, None], following, states)
        for names, values, offset in zip(
            tape.names, (following, actions, meters), (1, 0, 0), strict=True
        ):
            known |= {(name, offset): value for name, value in zip(names, values, strict=True)}

        daily, trace, failed = carry.out
        daily = _score(tape, look(tape.cost_reads, frame.scored, tape.delay), frame, daily)
        if tape.traced:
            kept = jnp.stack([known[name, 0][:, : watched[1], : watched[2]] for name in shown])
            trace = trace.at[frame.trace].set(kept)
        failed |= ~jnp.isfinite(wanted).all(0) & (jnp.abs(states) < 1e9).all(0)
        past = {n: ring.at[t % len(ring)].set(known[n, 0]) for n, ring in carry.past.items()}
        out = _Totals(daily, trace, failed)
        return _Carry(hidden, memories, following, past, out), None

    out = jax.lax.scan(step, first, (jnp.arange(len(tape.frames.rows)), tape.frames))[0].out
    return Rollout(jnp.stack(out.daily, 1), out.trace[:-1], out.failed)


def _over(size: int, function: Any, axes: Any) -> Any:
    """Map over a group. A group of one is not vmapped, so that it may call back to the host."""
    if size > 1:
        return jax.vmap(function, axes, axis_size=size)

    def single(*arguments: Any) -> Any:
        def unbatch(axis: int | None, tree: Any) -> Any:
            return tree if axis is None else jax.tree.map(lambda leaf: leaf[0], tree)

        inner = jax.tree.map(unbatch, axes, arguments, is_leaf=lambda axis: axis is None)
        return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], function(*inner))

    return single


def _act(
    groups: Sequence[Policy],
    sizes: list[int],
    memories: list[Memory],
    seen: dict[Read, Array],
    fresh: Array,
    lanes: tuple[int, ...],
) -> tuple[list[Memory], Array]:
    """Every group's next memory, and their actions with shape (actions, *lanes)."""

    def act(policy: Policy, memory: Memory, own: dict[Read, Array], shared: Any) -> Any:
        memory, actions = policy.act(memory, own | shared, fresh)
        return memory, jnp.stack([jnp.broadcast_to(each, lanes[1:]) for each in actions])

    results = []
    for group, size, memory, stop in zip(groups, sizes, memories, np.cumsum(sizes), strict=True):
        own = {r: seen[r][stop - size : stop] for r in group.reads if seen[r].ndim == len(lanes)}
        shared = {read: seen[read] for read in group.reads if read not in own}
        results.append(_over(size, act, (0, 0, 0, None))(group, memory, own, shared))
    actions = jnp.concatenate([actions.astype(float) for _, actions in results])
    return [memory for memory, _ in results], actions.swapaxes(0, 1)


def _score(
    tape: Tape, values: dict[Read, Array], frame: Frame, daily: list[jax.Array]
) -> list[jax.Array]:
    """Each cost by day, with this step added. Stacked, they would make XLA drop its vectors."""
    weight = frame.weight[:, None]
    day, totals = frame.day if tape.days > 1 else 0, []
    for cost, days in zip(tape.costs, daily, strict=True):
        so_far = days[day]
        value = once(cost.expression.evaluate(values, jnp))
        added = jnp.maximum(so_far, value) if cost.within_day == "max" else so_far + weight * value
        totals.append(days.at[day].set(jnp.where(weight > 0, added, so_far)))
    return totals
