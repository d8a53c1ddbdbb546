"""What the equipment is told on each step: the actions, and expressions of them."""

from collections.abc import Iterable
from dataclasses import replace

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.expressions import Expression
from forerun.core.signals import Read
from forerun.dynamics.rollout.lanes import Rows, at
from forerun.logs.log import Log

# Earlier actions, newest first, and whether each was simulated or is still the logged one.
Past = tuple[Float[Array, "depth actions *lanes"], Float[Array, " depth *lanes"]]


class Controls(eqx.Module):
    logged: Float[Array, "rows controls"]  # on the rows that are replayed
    given: Float[Array, "rows reads"]  # what the expressions read, on the days that are simulated
    actions: tuple[str, ...] = eqx.field(static=True)
    computed: tuple[Expression, ...] = eqx.field(static=True)

    @classmethod
    def of(cls, log: Log, wanted: Iterable[Expression]) -> "Controls":
        actions = tuple(log.signals.actions)
        plain = tuple(map(Expression.of, actions))
        computed = tuple(each for each in dict.fromkeys(wanted) if each not in plain)
        logged = np.column_stack([log.evaluate(each) for each in (*plain, *computed)])
        return cls(logged, logged, actions, computed).on(log, np.arange(len(log)))

    def on(self, log: Log, rows: np.ndarray) -> "Controls":
        """For days that borrow those logged rows."""
        given = np.array([log.read(read) for read in self.reads]).reshape(-1, len(log)).T
        return replace(self, logged=self.logged[rows], given=given)

    @property
    def reads(self) -> tuple[Read, ...]:
        return tuple(dict.fromkeys(read for each in self.computed for read in each.reads))

    def index(self, control: Expression) -> int:
        return (*map(Expression.of, self.actions), *self.computed).index(control)

    def start(self, lanes: tuple[int, ...]) -> Past:
        depth = max([0, *(-offset for name, offset in self.reads if name in self.actions)])
        return jnp.zeros((depth, len(self.actions), *lanes)), jnp.zeros((depth, *lanes))

    def step(
        self, past: Past, rows: Rows, actions: Float[Array, " actions *lanes"]
    ) -> tuple[Past, Float[Array, " controls *lanes"]]:
        if not self.computed:
            return past, actions
        (earlier, known), seen = past, dict(zip(self.reads, at(self.given, rows), strict=True))
        for read in (read for read in self.reads if read.signal in self.actions):
            index, lag = self.actions.index(read.signal), -read.offset
            seen[read] = (
                jnp.where(known[lag - 1] > 0, earlier[lag - 1, index], seen[read])
                if lag
                else actions[index]
            )
        values = [jnp.broadcast_to(e.evaluate(seen, jnp), actions.shape[1:]) for e in self.computed]
        past = (
            jnp.concatenate([actions[None], earlier])[:-1],
            jnp.concatenate([jnp.ones_like(actions[:1]), known])[:-1],
        )
        return past, jnp.concatenate([actions, jnp.stack(values)])
