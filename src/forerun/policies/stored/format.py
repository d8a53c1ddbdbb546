"""A policy as JSON and named arrays. Only the types listed here are ever built from a file.

The names in this file are the stored format: a change needs a new format number and a reader for
the old one. To rename something in the code, change only the code's side of its table.
"""

from typing import Any, assert_never

import jax
import numpy as np

from forerun.core.signals import Read
from forerun.core.tree import Call, Node, Number, Power, Signal, Slot, call
from forerun.policies.networks.feedback import Context, Feedback, Loop
from forerun.policies.networks.layers import Scale
from forerun.policies.networks.lstm import Layer, Lstm
from forerun.policies.networks.trimmed import Trimmed
from forerun.policies.rules import Rule
from forerun.policies.stored.guard import Guarded
from forerun.policies.stored.supervisor import Climate, Supervised


def _alike(names: str) -> dict[str, str]:
    """Stored names that are the code's too."""
    return {name: name for name in names.split()}


# The stored type, to its class and to the attribute for each stored field.
_TYPES: dict[str, tuple[type, dict[str, str]]] = {
    "guarded": (Guarded, _alike("inner low high rate order")),
    "rule": (Rule, _alike("programs constants")),
    "scale": (Scale, _alike("centre spread")),
    "lstm": (
        Lstm,
        _alike("states coming state_scale coming_scale action_scale layers decoder bias"),
    ),
    "lstm-layer": (Layer, _alike("encoder inputs hidden bias")),
    "feedback": (Feedback, _alike("context loop hidden hidden_bias output output_bias")),
    "feedback-context": (Context, _alike("programs constants low high scale whiten")),
    "feedback-loop": (
        Loop,
        _alike("states state_scale action_scale low high margins rates proportional recent"),
    ),
    # Since format 2.
    "trimmed": (Trimmed, _alike("inner network reach safe")),
    "supervised": (Supervised, _alike("inner today copied stated fallback ranges climate")),
    "climate": (Climate, _alike("outdoor scale covered zones safe")),
}
_TYPE_NAMES = {kind: name for name, (kind, _) in _TYPES.items()}
# The stored operation, to its name in a tree.
_OPERATIONS = _alike(
    "where clip min max sum mean abs sqrt exp log floor round tanh "
    "add subtract multiply divide power mod floor_divide negative "
    "less less_equal greater greater_equal equal not_equal logical_and logical_or logical_not"
)
_OPERATION_NAMES = {operation: name for name, operation in _OPERATIONS.items()}


def encode(value: Any, arrays: dict[str, np.ndarray], path: str = "policy") -> Any:
    """The JSON for `value`. Its arrays are added to `arrays`."""
    if name := _TYPE_NAMES.get(type(value)):
        parts = {
            field: encode(getattr(value, attribute), arrays, f"{path}.{field}")
            for field, attribute in _TYPES[name][1].items()
        }
        return {"type": name, **parts}
    if isinstance(value, Node):
        return [encode(_step(node), arrays) for node in value.nodes]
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
            kind, attributes = _TYPES[name]
            values = {str(field): decode(part, arrays) for field, part in parts.items()}
            if "programs" in values:
                values["programs"] = tuple(map(_program, values["programs"]))
            return kind(**{attributes[field]: part for field, part in values.items()})
        case {"read": signal, "offset": offset}:
            return Read(signal, offset)
        case {"array": path}:
            return arrays[path]
        case list():
            return tuple(decode(each, arrays) for each in value)
    return value


def _step(node: Node) -> tuple[str, Read | int]:
    """A program is stored in postfix order, as a step for each node."""
    match node:
        case Signal(read):
            return "read", read
        case Slot(index):
            return "constant", index
        case Power(exponent):
            return "raise", exponent
        case Call(name, operands):
            return _OPERATION_NAMES[name], len(operands)
        case Number():
            raise TypeError("a policy's numbers belong in its arrays")
    assert_never(node)


def _program(steps: tuple[tuple[str, Any], ...]) -> Node:
    stack: list[Node] = []
    for step in steps:
        match step:
            case "read", Read() as read:
                stack.append(Signal(read))
            case "constant", int(index):
                stack.append(Slot(index))
            case "raise", int(exponent) if stack:
                stack.append(Power(exponent, (stack.pop(),)))
            case name, int(count) if 0 < count <= len(stack):
                stack[-count:] = [call(_OPERATIONS[name], *stack[-count:])]
            case _:
                raise ValueError(f"{step} is no step of a program")
    (program,) = stack
    return program
