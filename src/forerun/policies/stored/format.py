"""A policy as JSON and named arrays. Only the types listed here are ever built from a file.

Their fields are part of the stored format: a change needs a new format number and a reader for
the old one.
"""

from dataclasses import fields
from typing import Any

import jax
import numpy as np

from forerun.core.signals import Read
from forerun.policies.networks.feedback import Context, Feedback, Loop
from forerun.policies.networks.layers import Scale
from forerun.policies.networks.lstm import Layer, Lstm
from forerun.policies.rules import Rule
from forerun.policies.stored.guard import Guarded

_TYPES: dict[str, type] = {
    "guarded": Guarded,
    "rule": Rule,
    "scale": Scale,
    "lstm": Lstm,
    "lstm-layer": Layer,
    "feedback": Feedback,
    "feedback-context": Context,
    "feedback-loop": Loop,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}


def encode(value: Any, arrays: dict[str, np.ndarray], path: str = "policy") -> Any:
    """The JSON for `value`. Its arrays are added to `arrays`."""
    if type(value) in _NAMES:
        names = [field.name for field in fields(value)]
        parts = {name: encode(getattr(value, name), arrays, f"{path}.{name}") for name in names}
        return {"type": _NAMES[type(value)], **parts}
    if isinstance(value, Read):
        return {"read": value.signal, "offset": value.offset}
    if isinstance(value, tuple):
        return [encode(each, arrays, f"{path}.{i}") for i, each in enumerate(value)]
    if isinstance(value, np.ndarray | jax.Array):
        arrays[path] = np.asarray(value)
        return {"array": path}
    return value


def decode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    match value:
        case {"type": name, **parts}:
            return _TYPES[name](**{str(key): decode(part, arrays) for key, part in parts.items()})
        case {"read": signal, "offset": offset}:
            return Read(signal, offset)
        case {"array": path}:
            return arrays[path]
        case list():
            return tuple(decode(each, arrays) for each in value)
    return value
