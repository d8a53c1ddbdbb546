"""Private replicas of a user's functions, classes and modules.

`deepcopy` hands code back as it is, so a copied object would still change its module's globals and
its class's attributes. A replica runs the same bytecode over namespaces and cells of its own.
"""

from abc import ABCMeta
from collections.abc import Callable, Mapping
from copy import deepcopy
from enum import Enum
from functools import cached_property, lru_cache
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import jax

from forerun.policies.python.reach import (
    Slot,
    builtins_of,
    is_users_function,
    wrapped,
)
from forerun.policies.python.values import (
    children,
    is_users,
    users_class,
)

Rebind = Callable[[dict[str, Any], dict[str, Any]], None]  # edits a replica's globals and builtins


def can_replicate(value: Any) -> bool:
    if isinstance(value, type):
        return users_class(value) and not issubclass(value, Enum)
    if isinstance(value, ModuleType):
        return is_users(vars(value).get("__file__"))
    return is_users_function(value) or bool(wrapped(value))


class Replicas(dict[int, Any]):
    """A memo for `deepcopy`, which replaces each of `private` by its replica when it is met."""

    def __init__(
        self, private: Mapping[int, Any], shared: Mapping[int, Any], rebind: Rebind | None
    ) -> None:
        super().__init__(shared)
        self.private, self.rebind = private, rebind
        self.spaces: dict[int, ModuleType] = {}
        self.cells: dict[int, CellType] = {}

    def get(self, key: int, default: Any = None) -> Any:
        if key not in self and key in self.private:
            replica = self._replicate(self.private[key])
            if replica is not None:
                self.setdefault(key, replica)
        return super().get(key, default)

    def slot(self, slot: Slot) -> Slot:
        """The same name in the replica of its holder."""
        if type(slot.holder) is dict:
            return Slot(vars(self._module(slot.holder)), slot.name)
        if isinstance(slot.holder, CellType):
            return Slot(self._cell(slot.holder), slot.name)
        return Slot(self.get(id(slot.holder)), slot.name)

    def _replicate(self, value: Any) -> Any:
        """None leaves it to `deepcopy`. What a replica's slots hold is filled in later."""
        if isinstance(value, ModuleType):
            return self._module(vars(value))
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, MethodType):
            return MethodType(deepcopy(value.__func__, self), deepcopy(value.__self__, self))
        inner = [self.get(id(part), part) for part in wrapped(value)]
        if isinstance(value, property | staticmethod | classmethod):
            return type(value)(*inner)
        if hasattr(value, "cache_parameters"):
            return lru_cache(**value.cache_parameters())(*inner)
        if isinstance(value, cached_property):
            replica = cached_property(*inner)
            replica.attrname = value.attrname
            return replica
        if type(value).__name__ == "PjitFunction":
            state = value.__getstate__()
            numbers, names = state["static_argnums"], state["static_argnames"]
            return jax.jit(inner[0], static_argnums=numbers or None, static_argnames=names or None)
        return None

    def _module(self, space: dict[str, Any]) -> ModuleType:
        if id(space) not in self.spaces:
            module = self.spaces[id(space)] = ModuleType("")
            own = dict(builtins_of(space))
            own["__import__"] = _Importer(own.get("__import__", __import__), self)
            vars(module).update(space, __builtins__=own)
            if self.rebind:
                self.rebind(vars(module), own)
        return self.spaces[id(space)]

    def _cell(self, cell: CellType) -> CellType:
        if id(cell) not in self.cells:
            self.cells[id(cell)] = CellType()
            Slot(self.cells[id(cell)], "cell_contents").set(Slot(cell, "cell_contents").get())
        return self.cells[id(cell)]

    def _function(self, function: FunctionType) -> FunctionType:
        users = is_users_function(function)
        space = vars(self._module(function.__globals__)) if users else function.__globals__
        cells = tuple(map(self._cell, function.__closure__ or ()))
        replica = FunctionType(
            function.__code__, space, function.__name__, function.__defaults__, cells
        )
        self[id(function)] = replica
        for name in ("__kwdefaults__", "__qualname__", "__module__", "__annotations__"):
            setattr(replica, name, getattr(function, name))
        vars(replica).update(vars(function))
        if not users:  # a library's decorator, which holds the user's function in its closure
            for slot in (
                *(Slot(cell, "cell_contents") for cell in cells),
                Slot(vars(replica), "__wrapped__"),
            ):
                slot.set(self.get(id(slot.get()), slot.get()))
        return replica

    def _class(self, cls: type) -> type:
        # Made empty and past its metaclass, so that no hook of the user's registers it anywhere.
        bases = tuple(self.get(id(base), base) for base in cls.__bases__)
        layout = {
            name: vars(cls)[name]
            for name in ("__module__", "__slots__", "__orig_bases__")
            if name in vars(cls)
        }
        new: Any = ABCMeta.__new__ if isinstance(cls, ABCMeta) else type.__new__
        replica: type = new(
            type(cls), cls.__name__, bases, {**layout, "__qualname__": cls.__qualname__}
        )
        for name, member in list(vars(cls).items()):
            inbuilt = getattr(member, "__objclass__", None) is cls
            if not inbuilt and name not in ("_abc_impl", "__init_subclass__"):
                Slot(replica, name).set(member)
        if is_pytree(cls):
            _register(replica, cls)
        return replica


def is_pytree(value: Any) -> bool:
    """Whether it is a class that was registered with JAX, as an Equinox module is."""
    return (
        isinstance(value, type)
        and not issubclass(value, tuple)
        and jax.tree_util.is_tree_node(value)
    )


def _register(replica: type, cls: type) -> None:
    def cast(value: Any, to: type) -> Any:
        other: Any = object.__new__(to)
        for name, part in (children(value) or {}).items():
            if name != "__class__":
                object.__setattr__(other, name, part)
        return other

    jax.tree_util.register_pytree_node(
        replica,
        lambda value: jax.tree.flatten(cast(value, cls)),
        lambda structure, parts: cast(jax.tree.unflatten(structure, parts), replica),
    )


class _Importer:
    """Gives an `import` inside a function the replica of a module."""

    def __init__(self, outer: Callable[..., ModuleType], replicas: Replicas) -> None:
        self.outer, self.replicas = outer, replicas

    def __call__(self, *arguments: Any, **named: Any) -> ModuleType:
        module = self.outer(*arguments, **named)
        return self.replicas.get(id(module), module)

    @property
    def modules(self) -> dict[str, ModuleType]:
        found = [part for part in self.replicas.private.values() if isinstance(part, ModuleType)]
        return {module.__name__: self.replicas.get(id(module)) for module in found}
