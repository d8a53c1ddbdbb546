"""A family of rules: one text whose constants and options are knobs.

Each knob has a short list of values that a person would type. The search therefore tries rules
exactly as they would be printed, and nothing is rounded afterwards.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.expressions import Expression, run
from forerun.core.signals import Read
from forerun.core.tree import Node, reads_of
from forerun.learning.building.rules.language import NEVER, Language, number

_SYMBOL = "knob__"


class Knob(NamedTuple):
    texts: list[str]  # what each position writes
    values: np.ndarray | None  # the same as numbers, or None where they are expressions
    start: int
    off: int | None  # the position at which its term drops out of the rule


class Knobs:
    """Gives the text of each knob at a `setting`, or else a symbol that stands for it."""

    def __init__(self, setting: Mapping[str, int] | None = None) -> None:
        self.setting, self.found = setting, dict[str, Knob]()

    def number(self, name: str, values: np.ndarray, start: float, optional: bool = False) -> str:
        """One of `values`. An optional knob may also be 0, which drops its term."""
        values = np.unique(np.append(values, [0.0] * optional))
        texts = [number(value) for value in values]
        off = texts.index(NEVER) if optional else None
        nearest = int(np.abs(values - start).argmin())
        return self._text(name, Knob(texts, np.array(texts, float), nearest, off))

    def choice(self, name: str, texts: Sequence[str], start: int = 0) -> str:
        """One of some expressions, of which neighbours are alike."""
        off = texts.index(NEVER) if NEVER in texts else None
        return self._text(name, Knob(list(texts), None, min(start, len(texts) - 1), off))

    def _text(self, name: str, knob: Knob) -> str:
        knob = self.found.setdefault(name, knob)
        if self.setting is None:
            return f"{_SYMBOL}{list(self.found).index(name)}"
        return knob.texts[self.setting[name]]


def grid(low: float, high: float, count: int = 40) -> np.ndarray:
    """About `count` round numbers from `low` to `high`."""
    if high <= low:
        return np.array([low])
    rough = (high - low) / count
    power = 10 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough * 0.999)
    return step * np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)


def gains(low: float, high: float) -> np.ndarray:
    """Round numbers that rise by about a fifth each."""
    series = np.outer(10.0 ** np.arange(-7, 7), [1, 1.2, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8])
    return series[(series >= low) & (series <= high)]


class Tunable(eqx.Module):
    """Any rule of a family. Its settings differ in one leaf, so they share compiled code."""

    programs: tuple[Node, ...] = eqx.field(static=True)
    options: tuple[tuple[Node, ...], ...] = eqx.field(static=True)  # of each knob that is a choice
    knobs: Float[Array, " knobs"]  # a number's value, or a choice's position

    @property
    def reads(self) -> tuple[Read, ...]:
        reads = reads_of(*self.programs, *sum(self.options, ()))
        return tuple(read for read in reads if not read.signal.startswith(_SYMBOL))

    def start(self, lanes: tuple[int, ...]) -> None:
        return None

    def act(
        self, memory: None, seen: Mapping[Read, Array], fresh: Array | bool
    ) -> tuple[None, list[Array]]:
        values = dict(seen)
        for i, options in enumerate(self.options):
            value = knob = self.knobs[i]
            for position, option in enumerate(options):
                value = jnp.where(knob == position, run(option, (), seen, jnp), value)
            values |= {read: value for read in self._symbols if read.signal == f"{_SYMBOL}{i}"}
        return None, [run(program, (), values, jnp) for program in self.programs]

    @property
    def _symbols(self) -> list[Read]:
        """A number inside `ahead` or `before` is read at an offset."""
        return [read for read in reads_of(*self.programs) if read.signal.startswith(_SYMBOL)]


class Family:
    """`write` gives the text for each action. A setting is a position for each knob."""

    def __init__(self, language: Language, write: Callable[[Knobs], list[str]]) -> None:
        self.language, self.write = language, write
        texts = write(symbolic := Knobs())
        self.knobs = symbolic.found
        self.start = np.array([knob.start for knob in self.knobs.values()], int)
        symbols = [f"{_SYMBOL}{i}" for i in range(len(self.knobs))]
        options = tuple(
            () if knob.values is not None else tuple(language.parse(t).tree for t in knob.texts)
            for knob in self.knobs.values()
        )
        programs = tuple(language.parse(text, symbols).tree for text in texts)
        self._policy = Tunable(programs, options, np.zeros(len(symbols)))

    def policy(self, setting: np.ndarray) -> Tunable:
        pairs = zip(self.knobs.values(), setting, strict=True)
        values = [at if knob.values is None else knob.values[at] for knob, at in pairs]
        return replace(self._policy, knobs=np.array(values, float))

    def printed(self, setting: np.ndarray) -> list[Expression]:
        texts = self.write(Knobs(dict(zip(self.knobs, setting.tolist(), strict=True))))
        return [self.language.parse(text) for text in texts]


def own_family(language: Language, rule: Sequence[Expression]) -> Family:
    """The settings of a user's rule, which marks its constants as `free`."""

    def write(knobs: Knobs) -> list[str]:
        texts = []
        for index, expression in enumerate(rule):
            text = expression.text.encode()
            # A chain such as `a < free(...) < b` holds one call as two constants.
            calls = {free.span: free for free in expression.free.values()}
            for (start, stop), free in sorted(calls.items(), key=lambda each: -each[0][0]):
                values = np.append(grid(free.low, free.high, 300), free.value)
                value = knobs.number(f"{index} {start}", values, free.value)
                value = f"({value})" if value.startswith("-") else value
                text = text[:start] + value.encode() + text[stop:]
            texts.append(text.decode())
        return texts

    return Family(language, write)
