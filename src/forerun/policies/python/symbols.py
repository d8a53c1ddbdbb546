"""Stand-ins for numbers that let plain Python be traced, with `if`, `min`, `math` and NumPy.

Code is run once for each way through its branches. Whatever is not listed here raises, and such
code then runs on the host as it is.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import reduce
from types import ModuleType
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import ArrayLike, Bool, Float

MAX_PATHS = 64

T = TypeVar("T")


class Untraceable(Exception):
    """The code does something whose compiled form might not mean the same."""


class Path:
    """One way through the branches: the turns taken, and the lanes that take them."""

    current: "Path"

    def __init__(self, turns: list[bool]) -> None:
        self.turns = turns
        self.tests: list[Array] = []
        self.taken: Bool[Array, ""] | bool = True
        # Lanes where Python would raise, as on a division by zero.
        self.raised: Bool[Array, ""] | bool = False

    def decide(self, test: Array) -> bool:
        known = [index for index, each in enumerate(self.tests) if each is test]
        if known:
            return self.turns[known[0]]
        if len(self.tests) >= MAX_PATHS:
            raise Untraceable
        if len(self.tests) == len(self.turns):
            self.turns.append(True)
        turn = self.turns[len(self.tests)]
        self.tests.append(test)
        self.taken = self.taken & ((jnp.reshape(test, ()) != 0) == turn)
        return turn


def explore(function: Callable[[], T]) -> Iterator[tuple[Path, T]]:
    """Call `function` once for each way through its branches, depth first."""
    turns: list[bool] = []
    for _ in range(MAX_PATHS):
        Path.current = path = Path(turns)
        yield path, function()
        if True not in turns:
            return
        turns = [*turns[: len(turns) - 1 - turns[::-1].index(True)], False]
    raise Untraceable


class Symbol:
    """A number or an array that differs from lane to lane."""

    __array_ufunc__ = None  # so that `array * symbol` comes here
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, value: ArrayLike) -> None:
        self.value = jnp.asarray(value)

    def __bool__(self) -> bool:
        return Path.current.decide(self.value)

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Iterator["Symbol"]:
        return map(Symbol, self.value)

    def __getitem__(self, index: Any) -> "Symbol":
        np.empty(self.value.shape)[index]  # JAX would not raise for an index out of range
        return Symbol(self.value[index])

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size"):
            return getattr(self.value, name)
        if name in _METHODS:
            return lambda *rest, **named: _numpy(name)(self, *rest, **named)
        raise AttributeError(name)

    def __round__(self, digits: int | None = None) -> "Symbol":
        return Symbol(jnp.round(number(self), digits or 0))

    def item(self) -> "Symbol":
        return Symbol(self.value.reshape(()))

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise Untraceable

    __array__ = __repr__ = __format__ = _refuse  # type: ignore[assignment]


def plain(value: Any) -> Any:
    """The value without its stand-ins."""
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    return value.value if isinstance(value, Symbol) else getattr(value, "stands_for", value)


def number(value: Any) -> Float[Array, "..."]:
    """As a float, since Python adds True to True and gets 2."""
    return jnp.asarray(plain(value), jnp.result_type(float))


def _symbolic(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_symbolic, value))
    return isinstance(value, Symbol)


def _strict(result: Array) -> Symbol:
    if result.ndim == 0:
        Path.current.raised = Path.current.raised | ~jnp.isfinite(result)
    return Symbol(result)


def _truth(value: Any) -> Bool[Array, "..."]:
    if (array := jnp.asarray(plain(value))).dtype != bool:
        raise Untraceable
    return array


def _define(name: str, convert: Callable[[Any], Array], wrap: Callable[[Array], Symbol]) -> None:
    operation = getattr(operator, f"__{name}__")

    def forward(*operands: Any) -> Symbol:
        if not all(
            isinstance(each, Symbol | int | float | np.ndarray | np.number | np.bool | jnp.ndarray)
            for each in operands
        ):
            raise Untraceable  # a list times a number is a longer list
        return wrap(operation(*map(convert, operands)))

    def in_place(self: Symbol, other: Any) -> Symbol:
        if self.value.ndim:  # other names for the array would see the change
            raise Untraceable
        return forward(self, other)

    setattr(Symbol, f"__{name}__", forward)
    setattr(Symbol, f"__r{name}__", lambda self, other: forward(other, self))
    setattr(Symbol, f"__i{name}__", in_place)


for _name in "add sub mul matmul neg pos abs lt le gt ge eq ne".split():  # noqa: SIM905
    _define(_name, number, Symbol)
for _name in ("truediv", "floordiv", "mod", "pow"):
    _define(_name, number, _strict)
for _name in ("and", "or", "xor"):
    _define(_name, _truth, Symbol)

_METHODS = "all any clip dot max mean min ravel reshape round squeeze std sum".split()  # noqa: SIM905
_MATH = "ceil copysign cos exp fabs floor hypot isfinite isnan log log10 sin sqrt tanh".split()  # noqa: SIM905
_JOINS = ("concatenate", "hstack", "stack")
_NUMPY = {
    *_METHODS,
    *_MATH,
    *_JOINS,
    *"abs amax amin append array asarray atleast_1d diff interp logical_and logical_not".split(),  # noqa: SIM905
    *"logical_or matmul maximum median minimum power roll sign square where".split(),  # noqa: SIM905
}


def _numpy(name: str) -> Callable[..., Symbol]:
    def call(first: Any, *rest: Any, **named: Any) -> Symbol:
        first = [number(each) for each in first] if name in _JOINS else number(first)
        arrays = name not in _METHODS or name in ("clip", "dot")  # or else axes and shapes
        others = [number(x) if arrays and isinstance(x, list | tuple) else plain(x) for x in rest]
        return Symbol(getattr(jnp, name)(first, *others, **{k: plain(v) for k, v in named.items()}))

    return call


def _standing_for(real: Any, symbolic: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **named: Any) -> Any:
        if _symbolic([*arguments, *named.values()]):
            return symbolic(*arguments, **named)
        return real(*map(_real, arguments), **{k: _real(v) for k, v in named.items()})

    call.stands_for = real  # type: ignore[attr-defined]
    return call


def _real(value: Any) -> Any:
    return getattr(value, "stands_for", value)


def _extreme(real: Any, pick: Callable[[Array, Array], Array]) -> Callable[..., Any]:
    def call(*arguments: Any, **named: Any) -> Any:
        items = list(arguments[0] if len(arguments) == 1 else arguments)
        if named or not _symbolic(items) or any(isinstance(x, list | tuple) for x in items):
            return real(items, **named)
        return Symbol(reduce(pick, map(number, items)))

    return call


_BUILTINS = {
    "min": _extreme(min, jnp.minimum),
    "max": _extreme(max, jnp.maximum),
    "float": _standing_for(float, lambda x: Symbol(number(x).reshape(()))),
    "int": _standing_for(int, lambda x: _strict(jnp.trunc(number(x).reshape(())))),
}


def _stand_in(value: Any) -> Any:
    """What takes the place of a module or a function while tracing, or the thing itself."""
    if any(value is module for module in (math, np, jnp)):
        return _Module(value)
    name = getattr(value, "__name__", None) if callable(value) else None
    if name in _MATH and value is getattr(math, name):
        return _standing_for(value, lambda *x: _strict(getattr(jnp, name)(*map(number, x))))
    for module in (np, jnp):
        if name == "absolute" and value is module.abs:
            return _standing_for(value, _numpy("abs"))
        if name in _NUMPY and value is getattr(module, name):
            return _standing_for(value, _numpy(name))
    return value


class _Module:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _stand_in(getattr(self._module, name))


def use_stand_ins(space: dict[str, Any], builtins: dict[str, Any]) -> None:
    """Make a replica of a module see stand-ins for `min`, `float`, `math` and NumPy."""
    builtins.update(_BUILTINS)
    space.update({name: _stand_in(value) for name, value in space.items()})
