"""The learned controller: linear feedback, whose target and gain a small network schedules.

The network sees only what is given: the clock, and schedules and weather now and ahead. The
building's own response enters through feedback alone, which is what absorbs a model's errors.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.expressions import run
from forerun.core.signals import Read
from forerun.core.tree import Node, Signal, reads_of
from forerun.policies.networks.layers import Scale, along, dense, fixed, gather

HOUR = Read("hour")


class Context(eqx.Module):
    """Features of what is given, held to their logged range and decorrelated. It is not trained."""

    programs: tuple[Node, ...] = eqx.field(static=True)
    constants: Float[Array, " slots"]
    low: Float[Array, " features"]
    high: Float[Array, " features"]
    scale: Scale
    whiten: Float[Array, "features features"]

    @property
    def reads(self) -> tuple[Read, ...]:
        return reads_of(Signal(HOUR), *self.programs)

    def __call__(self, seen: Mapping[Read, Array]) -> Float[Array, " features *lanes"]:
        rank = max(map(jnp.ndim, seen.values()))
        values = features(self.programs, self.constants, seen, jnp)
        values = values.reshape(-1, *[1] * (rank + 1 - values.ndim), *values.shape[1:])
        values = jnp.clip(values, along(self.low, values), along(self.high, values))
        return jax.lax.stop_gradient(dense(self.whiten, self.scale.to_unit(values)))


def features(
    programs: Sequence[Node], constants: Float[Array, " slots"], seen: Mapping[Read, Array], xp: Any
) -> Float[Array, " features *lanes"]:
    """The hour's sine and cosine, then each program's value, along a new first axis."""
    angle = seen[HOUR] * (2 * np.pi / 24)
    values = [xp.sin(angle), xp.cos(angle), *(run(each, constants, seen, xp) for each in programs)]
    return xp.stack(xp.broadcast_arrays(*values))


class Loop(eqx.Module):
    """Feedback on the states, their recent trends, and the loop's own recent actions.

    The memory is running means of the states and then the actions, at each rate in turn, and
    last a 1 that tells it from the start's zeros. The actions' means stand for the heat that an
    emitter or a slab still holds.
    """

    states: tuple[Read, ...] = eqx.field(static=True)
    state_scale: Scale
    action_scale: Scale
    low: Float[Array, " actions"]
    high: Float[Array, " actions"]
    # Inside low and high: how a peak is capped. Scaled, and never negative.
    margins: Float[Array, "2 actions"]
    rates: Float[Array, " rates"]  # of the running means, for each step
    proportional: Float[Array, "actions states"]
    recent: Float[Array, "actions rates*(states+actions)"]

    def start(self, lanes: tuple[int, ...]) -> Float[Array, " memory *lanes"]:
        return jnp.zeros((self.recent.shape[-1] + 1, *lanes))

    def respond(
        self,
        memory: Float[Array, " memory *lanes"],
        seen: Mapping[Read, Array],
        offset: Float[Array, " actions *lanes"],
        gain: Float[Array, " actions *lanes"],
    ) -> tuple[Array, list[Array]]:
        count = len(self.states)
        state = self.state_scale.to_unit(gather(seen, self.states))
        state = jnp.broadcast_to(state, (count, *memory.shape[1:]))
        means = memory[:-1].reshape(len(self.rates), -1, *memory.shape[1:])
        now = jnp.concatenate([state, jnp.zeros_like(means[0, count:])])
        lagging = jnp.where(memory[-1] > 0, means - now, 0.0)
        push = dense(self.proportional, state) + dense(
            self.recent, lagging.reshape(memory[1:].shape)
        )
        actions = self.action_scale.from_unit(offset + gain * push)
        above, below = (
            along(each, actions)
            for each in self.margins * fixed(self.action_scale.spread, self.margins[0])
        )
        actions = jnp.clip(
            actions, fixed(self.low, actions) + above, fixed(self.high, actions) - below
        )
        latest = jnp.concatenate([state, self.action_scale.to_unit(actions)])
        means = latest + (1 - fixed(self.rates, means)) * (lagging + now - latest)
        after = jnp.concatenate([means.reshape(memory[1:].shape), jnp.ones_like(memory[-1:])])
        return after, list(actions)


class Feedback(eqx.Module):
    context: Context
    loop: Loop
    hidden: Float[Array, "units features"]
    hidden_bias: Float[Array, " units"]
    output: Float[Array, "2*actions+states features+units"]  # level, log gain and targets
    output_bias: Float[Array, " 2*actions+states"]

    @property
    def reads(self) -> tuple[Read, ...]:
        return (*self.loop.states, *self.context.reads)

    def start(self, lanes: tuple[int, ...]) -> Float[Array, " memory *lanes"]:
        return self.loop.start(lanes)

    def act(
        self, memory: Float[Array, " memory *lanes"], seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[Array, Sequence[Array]]:
        return self.loop.respond(memory, seen, *self.schedule(self.context(seen)))

    def schedule(
        self, context: Float[Array, " features *lanes"]
    ) -> tuple[Float[Array, " actions *lanes"], Float[Array, " actions *lanes"]]:
        """The loop's offset and gain. They do not depend on the building, so can be found first."""
        units = jnp.tanh(dense(self.hidden, context) + along(self.hidden_bias, context))
        out = dense(self.output, jnp.concatenate([context, units])) + along(self.output_bias, units)
        count = len(self.loop.proportional)
        level, gain, targets = out[:count], out[count : 2 * count], out[2 * count :]
        gain = jnp.exp(1.5 * jnp.tanh(gain))
        return level - gain * dense(self.loop.proportional, targets), gain
