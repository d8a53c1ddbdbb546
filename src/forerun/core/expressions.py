"""Expressions as data: a tree of whitelisted operations, run on NumPy or JAX arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, assert_never, overload

import numpy as np

from forerun.core.arrays import Array
from forerun.core.signals import Read
from forerun.core.tree import Call, Free, Node, Number, Power, Signal, Slot, fold, reads_of


def _reduce(name: str) -> Callable[..., Array]:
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
    "min": (_reduce("minimum"), 2, None),
    "max": (_reduce("maximum"), 2, None),
    "sum": (lambda xp, *values: sum(values), 1, None),
    "mean": (lambda xp, *values: sum(values) / len(values), 1, None),
    **{
        name: (_apply(name), 1, 1)
        for name in ("abs", "sqrt", "exp", "log", "floor", "round", "tanh")
    },
}
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "power", "mod", "floor_divide", "negative")
_LOGIC = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
OPERATIONS = {
    **{name: operation for name, (operation, _, _) in FUNCTIONS.items()},
    **{name: _apply(name) for name in _ARITHMETIC},
    **{name: _truth(name) for name in (*_LOGIC, "logical_and", "logical_or")},
    "logical_not": lambda xp, value: xp.where(value == 0, 1.0, 0.0),
}


@dataclass(frozen=True)
class Expression:
    """A tree, and the text that it was written as."""

    text: str
    tree: Node

    @classmethod
    def of(cls, signal: str) -> "Expression":
        return cls(signal, Signal(Read(signal)))

    @cached_property
    def reads(self) -> tuple[Read, ...]:
        return reads_of(self.tree)

    @cached_property
    def free(self) -> dict[int, Free]:
        """The numbers to tune, by the slot that `separate` gives each."""
        numbers = (node for node in self.tree.nodes if isinstance(node, Number))
        return {slot: node for slot, node in enumerate(numbers) if isinstance(node, Free)}

    @overload
    def evaluate(self, seen: Mapping[Read, Array | float]) -> np.ndarray: ...
    @overload
    def evaluate(self, seen: Mapping[Read, Array | float], xp: Any) -> Array: ...
    def evaluate(self, seen: Mapping[Read, Array | float], xp: Any = np) -> Array:
        with np.errstate(all="ignore"):  # callers check the result for NaN
            return run(self.tree, (), seen, xp)


def run(tree: Node, constants: Sequence[float] | Array, seen: Mapping[Read, Any], xp: Any) -> Array:
    """Evaluate a tree with the array library `xp`. `constants` fill its slots."""

    def value(node: Node, operands: list[Any]) -> Any:
        match node:
            case Call():
                return OPERATIONS[node.name](xp, *operands)
            case Signal():
                return seen[node.read]
            case Slot():
                return constants[node.index]
            case Number():
                return node.value
            case Power():
                return xp.asarray(operands[0]) ** node.exponent
        assert_never(node)

    return fold(tree, value)
