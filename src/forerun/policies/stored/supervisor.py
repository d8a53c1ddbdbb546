"""A policy that steps aside on a bad reading, and in weather that its certificate leaves out."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from forerun.core.arrays import Array
from forerun.core.expressions import run
from forerun.core.policy import Memory, Policy
from forerun.core.signals import Read
from forerun.core.tree import reads_of
from forerun.policies.rules import Rule
from forerun.policies.stored.readings import UNKNOWN, Range, is_possible

STATUS = ("active", "today", "fallback")  # who is in control, by its number in an ONNX file
RETURN = 1.0  # K inside the covered range at which control is taken back
JUMP, STEADY = 8.0, 3.0  # K in one step: more than outdoor air ever moves, and no more than it may


class Climate(eqx.Module):
    """The outdoor temperatures that a certificate covers, and the zones' safe range.

    The memory is whether the weather is outside, the last outdoor temperature, and a 1.
    """

    outdoor: Read = eqx.field(static=True)
    scale: str = eqx.field(static=True)
    covered: Float[Array, " 2"]
    zones: tuple[Read, ...] = eqx.field(static=True)
    safe: Float[Array, "zones 2"]

    def watch(
        self, memory: Float[Array, " 3 *lanes"], reading: Array, possible: Array
    ) -> tuple[Array, Array, Array]:
        """The next memory, whether the reading is in another unit, and whether it is outside."""
        was_outside, last, started = memory[0] > 0, memory[1], memory[2] > 0
        degree = 1.8 if self.scale == "°F" else 1.0
        # 23 °F is a fair reading in °C too, but not one step after -5.
        meant = reading * 1.8 + 32 if self.scale == "°F" else (reading - 32) / 1.8
        steady = jnp.abs(meant - last) < STEADY * degree
        swapped = started & steady & (jnp.abs(reading - last) > JUMP * degree)
        sound = possible & ~swapped
        margin = jnp.where(was_outside, RETURN * degree, 0.0)
        outside = (reading < self.covered[0] + margin) | (reading > self.covered[1] - margin)
        after = (
            jnp.where(sound, jnp.where(outside, 1.0, 0.0), memory[0]),
            jnp.where(swapped, meant, jnp.where(sound, reading, last)),
            jnp.where(sound, 1.0, memory[2]),
        )
        return jnp.stack(after).astype(memory.dtype), swapped, sound & outside

    def straying(self, seen: Mapping[Read, Array], possible: Mapping[Read, Array]) -> Array:
        """Whether a zone is beyond its safe range."""
        ends = zip(self.zones, self.safe[:, 0], self.safe[:, 1], strict=True)
        return _any([possible[z] & ((seen[z] < low) | (seen[z] > high)) for z, low, high in ends])


class Decision(NamedTuple):
    memory: tuple[Memory, Array | None]
    actions: Sequence[Array]
    status: Float[Array, "*lanes"]  # an index into STATUS
    possible: list[Array]  # for each read
    outside: Bool[Array, "*lanes"]


class Supervised(eqx.Module):
    """Hands each action to today's controller, or to the fallback where that cannot run either."""

    inner: Policy
    today: Rule  # for the actions that `copied` marks
    copied: tuple[bool, ...] = eqx.field(static=True)
    stated: tuple[bool, ...] = eqx.field(static=True)  # the study chose this action's fallback
    fallback: Float[Array, " actions"]
    ranges: Float[Array, "reads 2"]
    climate: Climate | None

    @classmethod
    def of(
        cls,
        inner: Policy,
        ranges: Mapping[str, Range],
        fallback: Sequence[float],
        today: Sequence[Rule | None] = (),
        stated: Sequence[bool] = (),
        climate: Climate | None = None,
    ) -> "Supervised":
        """`today` has a rule of one program for each action that the log shows."""
        rules, nothing = [each for each in today if each], (False,) * len(fallback)
        joined = Rule(tuple(r.programs[0] for r in rules), tuple(r.constants[0] for r in rules))
        marks = tuple(each is not None for each in today) or nothing, tuple(stated) or nothing
        reads = _reads(inner, joined, climate)
        ends = np.array([ranges.get(name, UNKNOWN) for name, _ in reads], float).reshape(-1, 2)
        return cls(inner, joined, *marks, np.array(fallback, float), ends, climate)

    @property
    def reads(self) -> tuple[Read, ...]:
        return _reads(self.inner, self.today, self.climate)

    @property
    def needs(self) -> tuple[Read, ...]:
        """The reads without which it steps aside."""
        return (*self.inner.reads, *([self.climate.outdoor] if self.climate else []))

    def start(self, lanes: tuple[int, ...]) -> tuple[Memory, Array | None]:
        return self.inner.start(lanes), jnp.zeros((3, *lanes)) if self.climate else None

    def act(
        self, memory: tuple[Memory, Array | None], seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[Memory, Sequence[Array]]:
        return self.decide(memory, seen, fresh)[:2]

    def decide(
        self, memory: tuple[Memory, Array | None], seen: Mapping[Read, Array], fresh: Array
    ) -> Decision:
        possible = {
            read: is_possible(seen[read], self.ranges[i, 0], self.ranges[i, 1], jnp)
            for i, read in enumerate(self.reads)
        }
        own, outside, straying = memory[1], _any([]), _any([])
        if (climate := self.climate) and own is not None:
            outdoor = climate.outdoor
            own, swapped, outside = climate.watch(own, seen[outdoor], possible[outdoor])
            possible[outdoor] &= ~swapped
            straying = climate.straying(seen, possible)
        inner, wanted = self.inner.act(memory[0], seen, fresh)
        faulty = _any([*(~possible[read] for read in self.needs), *map(jnp.isnan, wanted)])
        inner = jax.tree.map(lambda new, old: jnp.where(faulty, old, new), inner, memory[0])

        actions, status = [], jnp.asarray(0.0)
        programs = zip(self.today.programs, self.today.constants, strict=True)
        for i, value in enumerate(wanted):
            standby, usable = self.fallback[i], _any([])
            if self.copied[i]:
                program, constants = next(programs)
                copy = run(program, constants, seen, jnp)
                unusable = [jnp.isnan(copy), *(~possible[read] for read in reads_of(program))]
                usable = ~_any([*unusable, *[faulty] * self.stated[i]])
                standby = jnp.where(usable, copy, standby)
            # A constant must not hold while a zone drifts towards frost.
            aside = faulty | (outside & (usable | ~straying))
            actions.append(jnp.where(aside, standby, value))
            status = jnp.maximum(status, jnp.where(aside, jnp.where(usable, 1.0, 2.0), 0.0))
        return Decision((inner, own), actions, status, [possible[r] for r in self.reads], outside)


def _reads(inner: Policy, today: Rule, climate: Climate | None) -> tuple[Read, ...]:
    """The inner policy's come first and keep their order, repeats and all."""
    more = (*today.reads, *((climate.outdoor, *climate.zones) if climate else ()))
    return (*inner.reads, *(read for read in dict.fromkeys(more) if read not in inner.reads))


def _any(truths: Sequence[Array]) -> Array:
    return reduce(jnp.logical_or, truths) if truths else jnp.asarray(False)
