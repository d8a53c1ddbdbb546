"""The learned simulator: dynamics, the logger's habits, and where the two can be trusted."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from forerun.core.arrays import Array
from forerun.estimators.process.simulated.actions import Categorical, Normal
from forerun.estimators.process.simulated.dynamics import Dynamics, fit_dynamics
from forerun.estimators.process.simulated.states import Form
from forerun.estimators.process.supervised import forward
from forerun.logs.transitions.steps import Transitions
from forerun.policies.networks.dense import Scaler

SAMPLE = 4096  # rows in a compiled call, which is always this size so that it compiles once
_SEARCHED, _JUDGING = 2, 4  # members
_AGREED = 0.995  # the share of held-out steps on which the members count as agreeing


class World(NamedTuple):
    dynamics: Dynamics
    actions: Categorical | Normal
    discount: Float[Array, ""]
    agreement: Float[Array, ""]  # the most disagreement that is trusted

    def for_each_member(self, values: Array) -> Array:
        return jnp.broadcast_to(values, (self.dynamics.size, *values.shape))

    def strange(self, state: Array, action: Array) -> Bool[Array, "*lanes"]:
        """Whether a step is past what the log can vouch for."""
        dynamics = self.dynamics
        return (dynamics.disagreement(state, action) > self.agreement) | dynamics.form.beyond(state)


class Critic(NamedTuple):
    """The value of a state, for each cost."""

    layers: Any
    mean: Float[Array, " costs"]
    spread: Float[Array, " costs"]

    def __call__(self, state: Array) -> Float[Array, "*lanes costs"]:
        return self.mean + self.spread * forward(self.layers, state)


@dataclass(frozen=True, eq=False)
class Units:
    """From a log's states and actions to the simulator's."""

    state: Scaler
    action: Scaler | None  # None where actions are discrete

    @classmethod
    def of(cls, data: Transitions) -> "Units":
        return cls(Scaler.of(data.points), None if data.actions else Scaler.of(data.action))

    def states(self, data: Transitions, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.state(data.points[data.state[rows]])

    def actions(self, data: Transitions) -> np.ndarray:
        if self.action is None:
            return np.eye(data.actions, dtype="f")[data.action]
        return self.action(data.action)


def fit_worlds(data: Transitions, held: np.ndarray, units: Units, seed: int) -> list[World]:
    """One to search in, and one to judge in, since a search finds its own members' errors.
    Neither's dynamics see the `held` episodes."""
    taught, states, action = data.select(~held), units.states(data), units.actions(data)
    form, count = Form.of(data.points, units.state), _SEARCHED + _JUDGING
    both = fit_dynamics(taught, units.actions(taught), units.state, form, count, seed)
    actions = (Categorical if data.actions else Normal).of(states, action, seed)
    rows = np.random.default_rng(seed).choice(np.flatnonzero(held[data.episode]), SAMPLE)

    def world(members: slice) -> World:
        dynamics = both._replace(members=jax.tree.map(lambda each: each[members], both.members))
        spreads = jax.jit(Dynamics.disagreement)(dynamics, states[rows], action[rows])
        agreement = np.quantile(np.asarray(spreads), _AGREED)
        return World(dynamics, actions, np.array(data.discount, "f"), np.array(agreement, "f"))

    return [world(slice(_SEARCHED)), world(slice(_SEARCHED, None))]
