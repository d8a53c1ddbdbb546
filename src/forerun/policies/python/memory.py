"""Independent copies of a user's object, wherever in its code the memory is kept.

Attributes are copied with the object. Globals, closures, defaults and class attributes cannot be
copied away from the code that names them, so each copy has its own replicas of that code.
"""

import dis
from collections.abc import Callable
from copy import deepcopy
from itertools import pairwise
from types import ModuleType
from typing import Any, NamedTuple

import jax

from forerun.policies.python.reach import (
    Reach,
    Slot,
    instructions,
)
from forerun.policies.python.replica import Rebind, Replicas, can_replicate, is_pytree
from forerun.policies.python.values import (
    ATOMS,
    UNSET,
    Address,
    fingerprint,
    is_code,
    leaves,
    put,
)

SHARED_BYTES = 32_000  # larger constants, such as weights, are not copied for each lane


class Original:
    """A user's object as it was handed over. It is never run: its copies are."""

    def __init__(self, target: Any, ready: bool = False) -> None:
        """Once `ready`, after `reset()`, copies share jitted functions, which compile once."""
        self.reach = reach = Reach(target)
        self.functions = reach.functions
        steps = [each for function in self.functions for each in instructions(function.__code__)]
        stores = [each for each in steps if each.opname.startswith(("STORE", "DELETE"))]
        stored = {each.argval for each in stores if "FAST" not in each.opname}
        if any(each.opname == "STORE_DEREF" for each in stores):
            stored.add("cell_contents")
        indirect = any(each.argval in ("setattr", "globals") for each in steps)
        self.slots = [
            slot
            for slot in reach.slots
            if (slot.name in stored and slot.name != "__dict__")
            or _mutable(slot, stores=bool(stored))
            or (indirect and isinstance(slot.get(), ATOMS))
        ]
        self.values = [target, *(slot.get() for slot in self.slots)]
        self.shared = {id(UNSET): UNSET}
        for value in leaves(self.values).values():
            if isinstance(value, jax.Array) or not _can_copy(value):
                self.shared[id(value)] = value
        self.constants: dict[Address, Any] = {}

        self.code = {
            key
            for key, value in reach.found.items()
            if can_replicate(value) and not (ready and _is_jitted(value))
        }
        changing = {slot.key for slot in self.slots}
        seeds = {
            key for key, named in reach.named.items() if any(slot.key in changing for slot in named)
        }
        seeds |= {
            key
            for key in self.code
            if isinstance(module := reach.found[key], ModuleType)
            and any(slot.holder is vars(module) for slot in self.slots)
        }
        if indirect or _stores_elsewhere(steps):
            # Not JAX's classes, as it would compile again for each replica.
            seeds |= {
                key
                for key in self.code
                if isinstance(reach.found[key], type | ModuleType)
                and not is_pytree(reach.found[key])
            }
            seeds |= {
                id(function)
                for function in self.functions
                if "globals" in function.__code__.co_names
                or function.__name__ in function.__code__.co_names
            }
        self.plan = self._plan(reach.dependent(seeds, self.code))

    def _plan(self, keys: set[int]) -> tuple[dict[int, Any], list[Slot]]:
        """The code to replicate, and the constant slots that must then name its replicas."""
        reach = self.reach
        private = {key: reach.found[key] for key in keys}
        private |= {id(method): method for method in reach.methods if id(method.__func__) in keys}
        links = {
            slot.key: slot
            for key in keys
            for slot in reach.named[key]
            if reach.holds[slot.key] & keys
        }
        for slot in self.slots:
            links.pop(slot.key, None)
        return private, list(links.values())

    def copy(self, rebind: Rebind | None = None) -> "Copy":
        """Code that can change nothing outside the object is shared, unless `rebind` is given."""
        private, links = self._plan(self.code) if rebind else self.plan
        shared = {key: value for key, value in self.shared.items() if key not in private}
        unchanged = {key: value for key, value in self.reach.found.items() if key not in private}
        replicas = Replicas(private, unchanged | shared, rebind)
        target, *values = deepcopy(self.values, replicas)
        values += [deepcopy(slot.get(), replicas) for slot in links]
        slots = [replicas.slot(slot) for slot in (*self.slots, *links)]
        for slot, value in zip(slots, values, strict=True):
            slot.set(value)
        return Copy(target, slots[: len(self.slots)])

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
        isinstance(part, ATOMS) or is_code(part) or hasattr(type(part), "__get__") for part in parts
    )


def _is_jitted(value: Any) -> bool:
    return type(value).__module__.startswith(("jax", "equinox")) and not isinstance(value, type)


def _stores_elsewhere(steps: list[dis.Instruction]) -> bool:
    """Whether code sets an attribute of anything but `self`, which may be a class or a module."""
    return any(
        step.opname in ("STORE_ATTR", "DELETE_ATTR")
        and before.argval != "self"
        and before.opname != "SWAP"
        for before, step in pairwise(steps)
    )


class Copy(NamedTuple):
    """An object, and the slots of its own replicas of the code."""

    target: Any
    slots: list[Slot]

    @property
    def values(self) -> list[Any]:
        return [self.target, *(slot.get() for slot in self.slots)]

    def put(self, address: Address, value: Any) -> None:
        if len(address) == 1:
            self.slots[address[0] - 1].set(value)
        else:
            put(self.values, address, value)

    def method(self, name: str) -> Callable[..., Any]:
        return self.target if name == "__call__" else getattr(self.target, name)
