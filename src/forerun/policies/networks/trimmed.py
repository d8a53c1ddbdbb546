"""A rule, and a feedback network that trims its actions."""

from collections.abc import Mapping, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.signals import Read
from forerun.policies.networks.feedback import Feedback
from forerun.policies.networks.layers import fixed, gather
from forerun.policies.rules import Rule


class Trimmed(eqx.Module):
    """The rule decides what has no slope to learn by, such as when a fan runs."""

    inner: Rule
    network: Feedback
    reach: Float[Array, " actions"]  # the most that the network may add or take away
    # Each state's safe range, and the distance from its ends over which the trim fades out.
    safe: Float[Array, "3 states"]

    @property
    def reads(self) -> tuple[Read, ...]:
        return tuple(dict.fromkeys((*self.inner.reads, *self.network.reads)))

    def start(self, lanes: tuple[int, ...]) -> Float[Array, " memory *lanes"]:
        return self.network.start(lanes)

    def act(
        self, memory: Float[Array, " memory *lanes"], seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[Array, Sequence[Array]]:
        return self.respond(memory, seen, *self.network.schedule(self.network.context(seen)))

    def respond(
        self,
        memory: Float[Array, " memory *lanes"],
        seen: Mapping[Read, Array],
        offset: Float[Array, " actions *lanes"],
        gain: Float[Array, " actions *lanes"],
    ) -> tuple[Array, list[Array]]:
        loop = self.network.loop
        _, wanted = jax.lax.stop_gradient(self.inner).act(None, seen, False)
        base = jnp.stack([jnp.broadcast_to(each, memory.shape[1:]) for each in wanted])
        memory, trimmed = loop.respond(memory, seen, offset + loop.action_scale.to_unit(base), gain)
        reach, states = fixed(self.reach, base), gather(seen, loop.states)
        low, high, fade = (fixed(each, states) for each in self.safe)
        near = jnp.clip(1 - jnp.minimum(states - low, high - states) / fade, 0, 1).sum(0)
        trim = jnp.clip(jnp.stack(trimmed) - base, -reach, reach) * jnp.maximum(1 - near, 0)
        return memory, list(base + trim)
