"""Independent copies of a user's object, wherever in its code the memory is kept.

Attributes are copied with the object. Globals, closures, defaults and class attributes cannot be
copied away from the code that names them, so each copy's values are put in place while it runs.
"""

import dis
import hashlib
import logging
import os
import pickle
import sysconfig
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from enum import Enum
from functools import cache, partial
from pathlib import Path
from sys import modules
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

SHARED_BYTES = 32_000  # larger constants, such as weights, are not copied for each lane

Address = tuple[Any, ...]  # the keys that lead to a value
_UNSET = object()
_ATOMS = (type(None), bool, int, float, complex, str, bytes, np.generic, Enum)
_CODE = (FunctionType, ModuleType, type, property, staticmethod, classmethod, logging.Logger)


@cache
def is_users(file: str | None) -> bool:
    """Whether a source file is the user's own, and not part of Python or of a library."""
    if file is None or {"site-packages", "dist-packages"} & set(Path(file).parts):
        return False
    ours = str(Path(__file__).parents[2]) + os.sep
    return not file.startswith((sysconfig.get_path("stdlib"), ours, "<frozen"))


def _users_class(cls: type) -> bool:
    module = modules.get(cls.__module__)
    return module is None or module.__name__ == "__main__" or is_users(vars(module).get("__file__"))


def _is_code(value: Any) -> bool:
    built_in = isinstance(getattr(value, "__self__", None), ModuleType) or type(value) is np.ufunc
    wrapper = hasattr(value, "__wrapped__") and not isinstance(value, MethodType)
    return value is _UNSET or isinstance(value, _CODE) or built_in or wrapper


def children(value: Any) -> dict[Any, Any] | None:
    """The parts of a container or of a user's object. A library's object is opaque."""
    if isinstance(value, dict | list | tuple | deque):
        parts = dict(value if isinstance(value, dict) else enumerate(value))
        return parts | {("attribute", k): v for k, v in getattr(value, "__dict__", {}).items()}
    if isinstance(value, MethodType):
        return {"__func__": value.__func__, "__self__": value.__self__}
    if isinstance(value, partial):
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    if isinstance(value, (*_ATOMS, *_CODE)):
        return None
    if isinstance(value, SimpleNamespace | eqx.Module) or _users_class(type(value)):
        state = object.__getstate__(value)  # the instance's dictionary, or that and its slots
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        return {"__class__": type(value), **(attributes or {}), **slots}
    return None


def leaves(root: Any) -> dict[Address, Any]:
    """All that can be reached from `root`. Containers appear as their type, or as a link."""
    found: dict[Address, Any] = {}
    seen: dict[int, Address] = {}
    queue: deque[tuple[Address, Any]] = deque([((), root)])
    while queue:
        address, value = queue.popleft()
        parts = children(value)
        if parts is None:
            found[address] = value
        elif seen.setdefault(id(value), address) != address:
            found[address] = str(seen[id(value)])
        else:
            found[address] = type(value)
            queue.extend(((*address, key), part) for key, part in parts.items())
    return found


def put(root: Any, address: Address, value: Any) -> None:
    for key in address[:-1]:
        root = (children(root) or {})[key]
    if isinstance(root, dict | list | deque):
        root[address[-1]] = value
    else:
        object.__setattr__(root, address[-1], value)


def fingerprint(value: Any) -> Any:
    """Equal before and after a call unless the value changed. None where nobody can tell."""
    if isinstance(value, _ATOMS):
        return repr(value)
    if _is_code(value):
        return id(value)
    try:
        data = pickle.dumps(value)
    except Exception:
        return None
    return len(data), hashlib.blake2b(data).digest()


def fingerprints(root: Any) -> dict[Address, Any]:
    return {address: fingerprint(value) for address, value in leaves(root).items()}


class Slot(NamedTuple):
    """A name outside the object that its code can read and change."""

    holder: Any  # a module's dictionary, a class, a function or a closure's cell
    name: str

    def get(self) -> Any:
        if type(self.holder) is dict:
            return self.holder.get(self.name, _UNSET)
        if isinstance(self.holder, type):
            return vars(self.holder)[self.name]
        try:
            return getattr(self.holder, self.name)
        except ValueError:  # an empty cell
            return _UNSET

    def set(self, value: Any) -> None:
        if type(self.holder) is not dict:
            setattr(self.holder, self.name, value)
        elif value is _UNSET:
            self.holder.pop(self.name, None)
        else:
            self.holder[self.name] = value


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of a function, and of the functions and comprehensions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


def _slots_of(value: Any) -> Iterator[Slot]:
    if isinstance(value, FunctionType) and is_users(value.__code__.co_filename):
        steps = list(instructions(value.__code__))
        names = dict.fromkeys(each.argval for each in steps if each.opcode in dis.hasname)
        used = (each.argval for each in steps if each.opname.endswith("_GLOBAL"))
        slots = [Slot(value.__globals__, name) for name in dict.fromkeys(used)]
        # A helper module is reached through a global, or through an import inside the function.
        reached = [*(slot.get() for slot in slots), *(modules.get(name) for name in names)]
        for module in reached:
            if isinstance(module, ModuleType) and is_users(vars(module).get("__file__")):
                found = [Slot(vars(module), name) for name in names if name in vars(module)]
                reached += [each.get() for each in found if not _among(each.get(), reached)]
                slots += found
        yield from slots
        yield from (Slot(cell, "cell_contents") for cell in value.__closure__ or ())
        yield from (Slot(value, name) for name in ("__defaults__", "__kwdefaults__", "__dict__"))
    elif isinstance(value, type) and not issubclass(value, Enum):
        for cls in filter(_users_class, value.__mro__):
            for name, member in vars(cls).items():
                if not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType):
                    yield Slot(cls, name)


def _among(value: Any, values: Sequence[Any]) -> bool:
    return any(value is each for each in values)


class Original:
    """A user's object as it was handed over. It is never run: its copies are."""

    def __init__(self, target: Any) -> None:
        self.functions: list[FunctionType] = []  # the user's code that the object can reach
        slots = self._search(target)
        steps = [each for function in self.functions for each in instructions(function.__code__)]
        stores = [each for each in steps if each.opname.startswith(("STORE", "DELETE"))]
        stored = {each.argval for each in stores if "FAST" not in each.opname}
        if any(each.opname == "STORE_DEREF" for each in stores):
            stored.add("cell_contents")
        indirect = any(each.argval in ("setattr", "globals") for each in steps)
        self.slots = [
            slot
            for slot in slots
            if (slot.name in stored and slot.name != "__dict__")
            or _mutable(slot, stores=bool(stored))
            or (indirect and isinstance(slot.get(), _ATOMS))
        ]
        self.shared = {id(_UNSET): _UNSET}
        self.adopt(Copy(self.slots, [target, *(slot.get() for slot in self.slots)]))
        self.constants: dict[Address, Any] = {}

    def _search(self, target: Any) -> list[Slot]:
        slots: dict[tuple[int, str], Slot] = {}
        seen: dict[int, Any] = {}
        queue = [target]
        while queue:
            for value in leaves(queue.pop()).values():
                if isinstance(value, _ATOMS) or id(value) in seen:
                    continue
                seen[id(value)] = value
                if isinstance(value, FunctionType) and is_users(value.__code__.co_filename):
                    self.functions.append(value)
                if isinstance(value, property):
                    queue.append((value.fget, value.fset))
                elif callable(value) and hasattr(value, "__wrapped__"):
                    queue.append(value.__wrapped__)
                for slot in _slots_of(value):
                    if slots.setdefault((id(slot.holder), slot.name), slot) is slot:
                        queue.append(slot.get())
        return list(slots.values())

    def adopt(self, copy: "Copy") -> None:
        """Start every later copy from the state of this one."""
        self.values = copy.values
        for value in leaves(self.values).values():
            if isinstance(value, jax.Array) or not _can_copy(value):
                self.shared[id(value)] = value

    def copy(self) -> "Copy":
        return Copy(self.slots, deepcopy(self.values, dict(self.shared)))

    def share(self, changed: set[Address]) -> None:
        """Stop copying large values that a trial did not change."""
        for address, value in leaves(self.values).items():
            mark = fingerprint(value)
            if address not in changed and isinstance(mark, tuple) and mark[0] > SHARED_BYTES:
                self.shared[id(value)] = value
                self.constants[address] = (value, mark)

    def spoilt(self) -> list[Address]:
        """The shared values that have changed after all."""
        return [key for key, (value, mark) in self.constants.items() if fingerprint(value) != mark]

    def describe(self, address: Address) -> str:
        names = [self.slots[address[0] - 1].name] if address[0] else []
        return ".".join(map(str, [*names, *address[1:]]))


def _can_copy(value: Any) -> bool:
    try:
        deepcopy(value)
    except Exception:  # a solver's session, a lock, a file
        return False
    return True


def _mutable(slot: Slot, stores: bool) -> bool:
    value = slot.get()
    if slot.name == "__dict__":  # a function's own attributes
        return bool(value) or (stores and slot.holder.__name__ in slot.holder.__code__.co_names)
    parts = value if isinstance(value, tuple) else (value,)
    return not all(
        isinstance(part, _ATOMS) or _is_code(part) or hasattr(type(part), "__get__")
        for part in parts
    )


class Copy:
    """`values` holds the object, and then what each slot holds for it."""

    __slots__ = ("slots", "values")

    def __init__(self, slots: list[Slot], values: list[Any]) -> None:
        self.slots, self.values = slots, values

    def method(self, name: str) -> Callable[..., Any]:
        target = self.values[0]
        function = target if name == "__call__" else getattr(target, name)
        return partial(self._run, function) if self.slots else function

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        outside = [slot.get() for slot in self.slots]
        for index, slot in enumerate(self.slots, 1):
            slot.set(self.values[index])
        try:
            return function(*arguments)
        finally:
            for index, slot in enumerate(self.slots, 1):
                self.values[index] = slot.get()
                slot.set(outside[index - 1])
