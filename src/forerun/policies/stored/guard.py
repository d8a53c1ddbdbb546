"""A policy held to its bounds and to a rate limit."""

from collections.abc import Mapping, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.policy import Memory, Policy
from forerun.core.signals import Read, Signals


class Guarded(eqx.Module):
    """The memory is the inner policy's and, with a rate limit, the last actions and then a 1."""

    inner: Policy
    low: Float[Array, " actions"]
    high: Float[Array, " actions"]
    rate: Float[Array, " actions"] | None  # the most that each action may move in a step
    order: tuple[int, ...] = eqx.field(static=True)  # the inner policy's action for each output

    @classmethod
    def of(cls, inner: Policy, signals: Signals, rate_limit: Mapping[str, float]) -> "Guarded":
        low, high = np.array(list(signals.actions.values()), float).T
        rate = [rate_limit.get(name, b - a) for name, (a, b) in signals.actions.items()]
        order = tuple(range(len(low)))
        return cls(inner, low, high, np.array(rate, float) if rate_limit else None, order)

    @property
    def reads(self) -> tuple[Read, ...]:
        return self.inner.reads

    def start(self, lanes: tuple[int, ...]) -> tuple[Memory, Array | None]:
        own = None if self.rate is None else jnp.zeros((len(self.order) + 1, *lanes))
        return self.inner.start(lanes), own

    def act(
        self, memory: tuple[Memory, Array | None], seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[tuple[Memory, Array | None], Sequence[Array]]:
        inner, wanted = self.inner.act(memory[0], seen, fresh)
        own, actions = self.hold(memory[1], wanted)
        return (inner, own), [actions[i] for i in self.order]

    def hold(
        self, memory: Float[Array, " actions+1 *lanes"] | None, wanted: Sequence[Array]
    ) -> tuple[Array | None, list]:
        """The nearest allowed actions to those wanted."""
        low, high, rate = jax.lax.stop_gradient((self.low, self.high, self.rate))
        actions = [jnp.clip(value, low[i], high[i]) for i, value in enumerate(wanted)]
        if memory is None or rate is None:
            return None, actions
        actions = [
            jnp.where(memory[-1] > 0, jnp.clip(value, last - rate[i], last + rate[i]), value)
            for i, (value, last) in enumerate(zip(actions, memory[:-1], strict=True))
        ]
        return jnp.stack([*actions, jnp.ones_like(memory[-1])]), actions
