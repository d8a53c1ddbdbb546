"""The user's code that an object can reach, and the names outside the object that it uses."""

import builtins
import dis
from collections import deque
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property
from sys import modules
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

from forerun.policies.python.values import (
    UNSET,
    is_code,
    is_users,
    leaves,
    users_class,
)


class Slot(NamedTuple):
    """A name outside the object that its code can read and change."""

    holder: Any  # a module's dictionary, a class, a function or a closure's cell
    name: str

    @property
    def key(self) -> tuple[int, str]:
        return id(self.holder), self.name

    def get(self) -> Any:
        if type(self.holder) is dict:
            return self.holder.get(self.name, UNSET)
        if isinstance(self.holder, type):
            return vars(self.holder).get(self.name, UNSET)
        try:
            return getattr(self.holder, self.name)
        except ValueError:  # an empty cell
            return UNSET

    def set(self, value: Any) -> None:
        if isinstance(self.holder, type):
            type.__setattr__(self.holder, self.name, value)  # a metaclass is not told
        elif type(self.holder) is not dict:
            if value is not UNSET:
                setattr(self.holder, self.name, value)
        elif value is UNSET:
            self.holder.pop(self.name, None)
        else:
            self.holder[self.name] = value


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of a function, and of the functions and comprehensions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


def slots_of(value: Any) -> Iterator[Slot]:
    if isinstance(value, FunctionType) and is_users(value.__code__.co_filename):
        steps = list(instructions(value.__code__))
        names = dict.fromkeys(each.argval for each in steps if each.opcode in dis.hasname)
        # `getattr` and `globals` take names as text.
        texts = [each.argval for each in steps if each.opname == "LOAD_CONST"]
        texts = [each for each in texts if isinstance(each, str)]
        names |= dict.fromkeys(texts)
        used = (each.argval for each in steps if each.opname.endswith("_GLOBAL"))
        slots = [Slot(value.__globals__, name) for name in dict.fromkeys(used)]
        if "globals" in names:
            slots += [Slot(value.__globals__, name) for name in texts]
        importer = builtins_of(value.__globals__).get("__import__")
        known = getattr(importer, "modules", {})
        # A helper module is reached through a global, or through an import inside the function.
        reached = [
            *(slot.get() for slot in slots),
            *(known.get(name, modules.get(name)) for name in names),
        ]
        for module in reached:
            if isinstance(module, ModuleType) and is_users(vars(module).get("__file__")):
                found = [Slot(vars(module), name) for name in names if name in vars(module)]
                reached += [each.get() for each in found if not _among(each.get(), reached)]
                slots += found
        yield from slots
        # The modules themselves, so that an import inside the function counts as a reference.
        yield from (
            Slot({name: module}, name)
            for name in names
            if (module := known.get(name, modules.get(name)))
        )
        yield from (Slot(cell, "cell_contents") for cell in value.__closure__ or ())
        yield from (Slot(value, name) for name in ("__defaults__", "__kwdefaults__", "__dict__"))
    elif isinstance(value, type) and not issubclass(value, Enum):
        for cls in filter(users_class, value.__mro__):
            for name, member in vars(cls).items():
                # A replica has its own descriptors for `__slots__`, and runs no subclass hook.
                if isinstance(member, MemberDescriptorType) or name == "__init_subclass__":
                    continue
                if (
                    not name.startswith(("__", "_abc_"))
                    or isinstance(member, FunctionType)
                    or wrapped(member)
                ):
                    yield Slot(cls, name)


def _among(value: Any, values: Sequence[Any]) -> bool:
    return any(value is each for each in values)


def builtins_of(space: dict[str, Any]) -> dict[str, Any]:
    found = space.get("__builtins__", builtins)
    return found if isinstance(found, dict) else vars(found)


def wrapped(value: Any) -> list[Any]:
    """The functions inside a property, a static or class method, or a decorator's result."""
    if isinstance(value, property):
        return [value.fget, value.fset, value.fdel]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, classmethod) or (callable(value) and hasattr(value, "__wrapped__")):
        return [value.__wrapped__]
    return []


def is_users_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and is_users(value.__code__.co_filename)


class Reach:
    """All the code that an object can reach, and which of it refers to which."""

    def __init__(self, target: Any) -> None:
        self.found: dict[int, Any] = {}
        self.named: dict[int, list[Slot]] = {}  # by the function or class that names them
        self.refers: dict[int, set[int]] = {}
        self.holds: dict[tuple[int, str], set[int]] = {}
        self.methods: list[MethodType] = []
        slots: dict[tuple[int, str], Slot] = {}
        self._queue: deque[Any] = deque()
        self._visit(target)
        while self._queue:
            value = self._queue.popleft()
            named = self.named[id(value)] = list(slots_of(value))
            bases = value.__bases__ if isinstance(value, type) and users_class(value) else ()
            refers = self.refers[id(value)] = self._visit([*wrapped(value), *bases])
            for slot in named:
                if slots.setdefault(slot.key, slot) is slot:
                    self.holds[slot.key] = self._visit(slot.get())
                refers |= self.holds[slot.key]
        self.slots = list(slots.values())
        self.functions = list(filter(is_users_function, self.found.values()))

    def _visit(self, root: Any) -> set[int]:
        parts = [root, *leaves(root, self.methods).values()]
        code = {id(part): part for part in parts if is_code(part) or wrapped(part)}
        self._queue.extend(part for key, part in code.items() if key not in self.found)
        self.found |= code
        return set(code)

    def dependent(self, seeds: set[int], allowed: set[int]) -> set[int]:
        """The seeds, the code that refers to them, and the bases of any classes among these."""
        chosen: set[int] = set()
        more = seeds & allowed
        while more:
            chosen |= more
            classes = [self.found[key] for key in more if isinstance(self.found[key], type)]
            more = {id(base) for cls in classes for base in cls.__bases__}
            more |= {key for key, refers in self.refers.items() if refers & chosen}
            more = (more & allowed) - chosen
        return chosen
