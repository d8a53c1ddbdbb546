"""A policy that is one expression for each action."""

from collections.abc import Mapping, Sequence
from itertools import compress

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.expressions import Expression, run
from forerun.core.signals import Read
from forerun.core.tree import Node, reads_of, separate


class Rule(eqx.Module):
    """The programs are static and their numbers are leaves, so settings compile once."""

    programs: tuple[Node, ...] = eqx.field(static=True)
    constants: tuple[Float[Array, " _slots"], ...]

    @classmethod
    def of(cls, expressions: Sequence[Expression]) -> "Rule":
        """From an expression for each action, in the study's order."""
        parts = [separate(expression.tree) for expression in expressions]
        programs = tuple(program for (program,), _ in parts)
        return cls(programs, tuple(np.array(constants) for _, constants in parts))

    @property
    def reads(self) -> tuple[Read, ...]:
        return reads_of(*self.programs)

    def select(self, kept: Sequence[bool]) -> "Rule":
        """The rule for some of its values."""
        return Rule(tuple(compress(self.programs, kept)), tuple(compress(self.constants, kept)))

    def start(self, lanes: tuple[int, ...]) -> None:
        return None

    def act(
        self, memory: None, seen: Mapping[Read, Array], fresh: Array | bool
    ) -> tuple[None, list[Array]]:
        pairs = zip(self.programs, self.constants, strict=True)
        return None, [run(program, constants, seen, jnp) for program, constants in pairs]
