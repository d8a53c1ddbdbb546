"""The policy of Chen et al. (2020), section 4.2: an encoder, a 2-layer LSTM and a decoder."""

from collections.abc import Mapping, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.signals import Read
from forerun.logs.log import Log
from forerun.policies.networks.layers import Scale, along, dense, gather, single

LAYERS, UNITS = 2, 8
# Steps of look-ahead in each input. Without it the first action of a plan, the only one that is
# carried out, could not depend on what is coming.
PREVIEW = 4


class Layer(eqx.Module):
    """Weights of the input, cell, output and forget gates, in that order on the first axis."""

    encoder: Float[Array, "units states"]  # the present state sets the first hidden state
    inputs: Float[Array, "4*units inputs"]
    hidden: Float[Array, "4*units units"]
    bias: Float[Array, " 4*units"]

    def first(
        self, state: Float[Array, " states *lanes"], inputs: Float[Array, " inputs *lanes"]
    ) -> tuple[Array, Array]:
        """The first step. The cell starts empty, so the forget gate has nothing to act on."""
        enter, new, leave = (  # gate by gate, which XLA runs twice as fast as one split product
            dense(self.inputs[gate], inputs)
            + along(self.bias[gate], inputs)
            + dense(self.hidden[gate] @ self.encoder, state)
            for gate in (slice(i * UNITS, (i + 1) * UNITS) for i in range(3))
        )
        cell = _sigmoid(enter) * jnp.tanh(new)
        return _sigmoid(leave) * jnp.tanh(cell), cell

    def next(
        self,
        hidden: Float[Array, " units *lanes"],
        cell: Float[Array, " units *lanes"],
        inputs: Float[Array, " inputs *lanes"],
    ) -> tuple[Array, Array]:
        gates = dense(self.inputs, inputs) + along(self.bias, inputs) + dense(self.hidden, hidden)
        enter, new, leave, forget = jnp.split(gates, 4)
        cell = _sigmoid(forget) * cell + _sigmoid(enter) * jnp.tanh(new)
        return _sigmoid(leave) * jnp.tanh(cell), cell


class Lstm(eqx.Module):
    """Plans a sequence of actions from the present state, and carries out the first."""

    states: tuple[Read, ...] = eqx.field(static=True)
    coming: tuple[Read, ...] = eqx.field(static=True)
    state_scale: Scale
    coming_scale: Scale
    action_scale: Scale
    layers: tuple[Layer, ...]
    decoder: Float[Array, "actions units"]
    bias: Float[Array, " actions"]

    @classmethod
    def untrained(cls, log: Log, rng: np.random.Generator) -> "Lstm":
        signals = log.signals
        coming = tuple(Read(name, n) for name in signals.given for n in range(PREVIEW + 1))

        def draw(rows: int, columns: int) -> np.ndarray:
            return single(rng.uniform(-1, 1, (rows, columns)) / np.sqrt(max(columns, 1)))

        layers = tuple(
            Layer(
                draw(UNITS, len(signals.states)),
                draw(4 * UNITS, inputs),
                draw(4 * UNITS, UNITS),
                single(np.zeros(4 * UNITS)),
            )
            for inputs in (len(coming), *[UNITS] * (LAYERS - 1))
        )
        return cls(
            tuple(map(Read, signals.states)),
            coming,
            Scale.of(log, signals.states),
            Scale.of(log, [read.signal for read in coming]),
            Scale.of(log, tuple(signals.actions)),
            layers,
            draw(len(signals.actions), UNITS),
            single(np.zeros(len(signals.actions))),
        )

    @property
    def reads(self) -> tuple[Read, ...]:
        return (*self.states, *self.coming)

    def start(self, lanes: tuple[int, ...]) -> None:
        return None

    def act(
        self, memory: None, seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[None, Sequence[Array]]:
        state = self.state_scale.to_unit(gather(seen, self.states))
        coming = self.coming_scale.to_unit(gather(seen, self.coming))
        return None, list(self.action_scale.from_unit(self._first(state, coming)[1]))

    def plan(
        self, state: Float[Array, "states batch"], coming: Float[Array, "steps coming batch"]
    ) -> Float[Array, "steps actions batch"]:
        """The inputs and the planned actions are all scaled."""

        def step(carry: list, inputs: Float[Array, " inputs *lanes"]) -> tuple[list, Array]:
            after = []
            for layer, (hidden, cell) in zip(self.layers, carry, strict=True):
                after.append(layer.next(hidden, cell, inputs))
                inputs = after[-1][0]
            return after, self._decode(inputs)

        carry, first = self._first(state, coming[0])
        return jnp.concatenate([first[None], jax.lax.scan(step, carry, coming[1:])[1]])

    def _first(
        self, state: Float[Array, " states *lanes"], inputs: Float[Array, " inputs *lanes"]
    ) -> tuple[list, Array]:
        carry = []
        for layer in self.layers:
            carry.append(layer.first(state, inputs))
            inputs = carry[-1][0]
        return carry, self._decode(inputs)

    def _decode(self, hidden: Float[Array, " units *lanes"]) -> Float[Array, " actions *lanes"]:
        return dense(self.decoder, hidden) + along(self.bias, hidden)


def _sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * values)  # XLA's tanh is faster than its exp and divide
