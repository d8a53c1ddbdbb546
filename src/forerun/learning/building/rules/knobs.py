"""A family of rules: one text whose constants and options are knobs.

Each knob has a short list of values that a person would type. The search therefore tries rules
exactly as they would be printed, and nothing is rounded afterwards.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from forerun.core.arrays import Array
from forerun.core.expressions import Expression, run
from forerun.core.signals import Read
from forerun.core.tree import Node, reads_of
from forerun.learning.building.rules.language import NEVER, Language, number

_SYMBOL = "knob__"


class Knob(NamedTuple):
    positions: int
    start: int
    off: int | None  # the position at which its term drops out of the rule
    values: np.ndarray | None = None  # at each position, or None where they are expressions
    ordered: bool = True  # whether neighbouring positions are alike


class Knobs:
    """Gives the text of each knob at a `setting`, or else a symbol that stands for it.

    A knob may be used again with other texts, one for each of its positions.
    """

    def __init__(self, setting: Mapping[str, int] | None = None) -> None:
        self.setting, self.found = setting, dict[str, Knob]()
        self.symbols: dict[tuple[str, tuple[str, ...]], str] = {}

    def number(self, name: str, values: np.ndarray, start: float, optional: bool = False) -> str:
        """One of `values`. An optional knob may also be 0, which drops its term."""
        values = np.unique(np.append(values, [0.0] * optional))
        texts = [number(value) for value in values]
        off = texts.index(NEVER) if optional else None
        nearest = int(np.abs(values - start).argmin())
        knob = self.found.setdefault(name, Knob(len(texts), nearest, off, np.array(texts, float)))
        assert knob.values is not None
        return (
            self._symbol(name) if self.setting is None else number(knob.values[self.setting[name]])
        )

    def choice(self, name: str, texts: Sequence[str], start: int = 0, ordered: bool = True) -> str:
        """One of some expressions."""
        off = texts.index(NEVER) if ordered and NEVER in texts else None
        self.found.setdefault(
            name, Knob(len(texts), min(start, len(texts) - 1), off, None, ordered)
        )
        return self._symbol(name, *texts) if self.setting is None else texts[self.setting[name]]

    def _symbol(self, name: str, *texts: str) -> str:
        return self.symbols.setdefault((name, texts), f"{_SYMBOL}{len(self.symbols)}")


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


class _Symbol(NamedTuple):
    reads: tuple[Read, ...]  # a number inside `ahead` or `before` is read at an offset
    knob: int
    options: tuple[Node, ...]  # of a choice


@dataclass(frozen=True, eq=False)
class _Template:
    """What a family's rules share. It compares by identity, which a search does at every call."""

    programs: tuple[Node, ...]
    symbols: tuple[_Symbol, ...]

    @cached_property
    def reads(self) -> tuple[Read, ...]:
        reads = reads_of(*self.programs, *(node for each in self.symbols for node in each.options))
        return tuple(read for read in reads if not read.signal.startswith(_SYMBOL))


class Tunable(eqx.Module):
    """Any rule of a family. Its settings differ in one leaf, so they share compiled code."""

    template: _Template = eqx.field(static=True)
    knobs: Float[Array, " knobs *lanes"]  # a number's value, or a choice's position

    @property
    def reads(self) -> tuple[Read, ...]:
        return self.template.reads

    def start(self, lanes: tuple[int, ...]) -> None:
        return None

    def act(
        self, memory: None, seen: Mapping[Read, Array], fresh: Array | bool
    ) -> tuple[None, list[Array]]:
        values = dict(seen)
        for symbol in self.template.symbols:
            value = knob = self.knobs[symbol.knob]
            for position, option in enumerate(symbol.options):
                value = jnp.where(knob == position, run(option, (), seen, jnp), value)
            values |= dict.fromkeys(symbol.reads, value)
        return None, [run(program, (), values, jnp) for program in self.template.programs]


class Family:
    """`write` gives the text for each action. A setting is a position for each knob."""

    def __init__(self, language: Language, write: Callable[[Knobs], list[str]]) -> None:
        self.language, self.write = language, write
        texts = write(symbolic := Knobs())
        self.knobs = symbolic.found
        self.start = np.array([knob.start for knob in self.knobs.values()], int)
        programs = tuple(language.parse(text, symbolic.symbols.values()).tree for text in texts)
        reads = reads_of(*programs)
        symbols = tuple(
            _Symbol(
                tuple(read for read in reads if read.signal == symbol),
                list(self.knobs).index(name),
                tuple(language.parse(text).tree for text in options),
            )
            for (name, options), symbol in symbolic.symbols.items()
        )
        self._template = _Template(programs, symbols)

    def setting(self, positions: Mapping[str, int]) -> np.ndarray:
        """The start, but for those knobs."""
        return np.array([positions.get(name, k.start) for name, k in self.knobs.items()], int)

    def policy(self, setting: Int[np.ndarray, " knobs *lanes"]) -> Tunable:
        pairs = zip(self.knobs.values(), setting, strict=True)
        values = [at if knob.values is None else knob.values[at] for knob, at in pairs]
        return Tunable(self._template, np.array(values, float))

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
