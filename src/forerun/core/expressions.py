"""Expressions as data: a flat program of whitelisted operations, run on NumPy or JAX arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from forerun.core.signals import Array, Read


def _fold(name: str) -> Callable[..., Array]:
    return lambda xp, *values: reduce(getattr(xp, name), values)


def _apply(name: str) -> Callable[..., Array]:
    return lambda xp, *values: getattr(xp, name)(*values)


def _truth(name: str) -> Callable[..., Array]:
    """Truth is 1 or 0, so that it can be added and negated like any number."""
    return lambda xp, *values: xp.where(reduce(getattr(xp, name), values), 1.0, 0.0)


# Name to (operation, fewest arguments, most arguments or None).
FUNCTIONS: dict[str, tuple[Callable[..., Array], int, int | None]] = {
    "where": (lambda xp, test, yes, no: xp.where(test != 0, yes, no), 3, 3),
    "clip": (lambda xp, value, low, high: xp.minimum(xp.maximum(value, low), high), 3, 3),
    "min": (_fold("minimum"), 2, None),
    "max": (_fold("maximum"), 2, None),
    "sum": (lambda xp, *values: sum(values), 1, None),
    "mean": (lambda xp, *values: sum(values) / len(values), 1, None),
    **{
        name: (_apply(name), 1, 1)
        for name in ("abs", "sqrt", "exp", "log", "floor", "round", "tanh")
    },
}
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "power", "mod", "floor_divide", "negative")
_LOGIC = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
_OPERATIONS = {
    **{name: operation for name, (operation, _, _) in FUNCTIONS.items()},
    **{name: _apply(name) for name in _ARITHMETIC},
    **{name: _truth(name) for name in (*_LOGIC, "logical_and", "logical_or")},
    "logical_not": lambda xp, value: xp.where(value == 0, 1.0, 0.0),
}

# Postfix steps: ("read", Read), ("constant", index), ("raise", exponent) or (operation, arity).
Program = tuple[tuple[str, Any], ...]


class Free(NamedTuple):
    """A constant marked `free(value, low, high)`, for tuning."""

    constant: int  # its index among the expression's constants
    low: float
    high: float
    span: tuple[int, int]  # where the call stands in the UTF-8 bytes of the text


@dataclass(frozen=True)
class Expression:
    """Numbers are kept apart from the program, so settings of one rule share compiled code."""

    text: str
    program: Program
    constants: tuple[float, ...]
    free: tuple[Free, ...] = ()

    @property
    def reads(self) -> tuple[Read, ...]:
        return reads_of(self.program)

    def evaluate(self, seen: Mapping[Read, Array], xp: Any = np) -> Array:
        with np.errstate(all="ignore"):  # callers check the result for NaN
            return run(self.program, self.constants, seen, xp)


def reads_of(program: Program) -> tuple[Read, ...]:
    return tuple(dict.fromkeys(argument for step, argument in program if step == "read"))


def run(program: Program, constants: Sequence[Array], seen: Mapping[Read, Array], xp: Any) -> Array:
    """Evaluate a program with the array library `xp`."""
    stack: list[Array] = []
    for step, argument in program:
        if step == "read":
            stack.append(seen[argument])
        elif step == "constant":
            stack.append(constants[argument])
        elif step == "raise":
            stack.append(xp.asarray(stack.pop()) ** argument)
        else:
            stack[-argument:] = [_OPERATIONS[step](xp, *stack[-argument:])]
    return stack[0]
