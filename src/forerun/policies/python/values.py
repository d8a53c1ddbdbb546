"""The values that a user's object holds: their addresses, and whether they have changed."""

import hashlib
import logging
import os
import pickle
import sysconfig
from collections import deque
from enum import Enum
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from sys import modules
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import equinox as eqx
import numpy as np

Address = tuple[Any, ...]  # the keys that lead to a value
UNSET = object()
ATOMS = (type(None), bool, int, float, complex, str, bytes, np.generic, Enum)
_CODE = (FunctionType, ModuleType, type, property, staticmethod, classmethod, logging.Logger)


@cache
def is_users(file: str | None) -> bool:
    """Whether a source file is the user's own, and not part of Python or of a library."""
    if file is None or {"site-packages", "dist-packages"} & set(Path(file).parts):
        return False
    ours = str(Path(__file__).parents[2]) + os.sep
    return not file.startswith((sysconfig.get_path("stdlib"), ours, "<frozen"))


def users_class(cls: type) -> bool:
    module = modules.get(cls.__module__)
    return module is None or module.__name__ == "__main__" or is_users(vars(module).get("__file__"))


def is_code(value: Any) -> bool:
    built_in = isinstance(getattr(value, "__self__", None), ModuleType) or type(value) is np.ufunc
    wrapper = hasattr(value, "__wrapped__") and not isinstance(value, MethodType)
    return value is UNSET or isinstance(value, _CODE) or built_in or wrapper


def children(value: Any) -> dict[Any, Any] | None:
    """The parts of a container or of a user's object. A library's object is opaque."""
    if isinstance(value, dict | list | tuple | deque):
        parts = dict(value if isinstance(value, dict) else enumerate(value))
        return parts | {("attribute", k): v for k, v in getattr(value, "__dict__", {}).items()}
    if isinstance(value, MethodType):
        return {"__func__": value.__func__, "__self__": value.__self__}
    if isinstance(value, partial):
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    if isinstance(value, (*ATOMS, *_CODE)):
        return None
    if isinstance(value, SimpleNamespace | eqx.Module) or users_class(type(value)):
        state = object.__getstate__(value)  # the instance's dictionary, or that and its slots
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        return {"__class__": type(value), **(attributes or {}), **slots}
    return None


def leaves(root: Any, methods: list[MethodType] | None = None) -> dict[Address, Any]:
    """All that can be reached from `root`. Containers appear as their type, or as a link.

    Bound methods met on the way are added to `methods`.
    """
    found: dict[Address, Any] = {}
    seen: dict[int, Address] = {}
    queue: deque[tuple[Address, Any]] = deque([((), root)])
    while queue:
        address, value = queue.popleft()
        parts = children(value)
        if methods is not None and isinstance(value, MethodType):
            methods.append(value)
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


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        """A replica of a class cannot be found by its name, as `pickle` would want."""
        return value.__qualname__ if isinstance(value, type) and users_class(value) else None


def fingerprint(value: Any) -> Any:
    """Equal before and after a call unless the value changed. None where nobody can tell."""
    if isinstance(value, ATOMS):
        return repr(value)
    if is_code(value):
        return id(value)
    try:
        _Pickler(file := BytesIO()).dump(value)
    except Exception:
        return None
    data = file.getvalue()
    return len(data), hashlib.blake2b(data).digest()


def fingerprints(root: Any) -> dict[Address, Any]:
    return {address: fingerprint(value) for address, value in leaves(root).items()}
