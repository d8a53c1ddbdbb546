"""The nodes of an expression, and the ways to walk them.

A sum over many zones is thousands of nodes deep, so nothing here recurses. A new kind of node is
a class here, a case in `expressions.run` and, if a controller may hold it, a stored form.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeAlias, TypeVar, cast

from forerun.core.signals import Read

T = TypeVar("T")
# A node without its operands: its class, its other fields, and how many operands it has.
_Label = tuple[type, tuple[Any, ...], int]


class _Node:
    """Compared, hashed and pickled through a flat list of labels, which is made once."""

    @cached_property
    def nodes(self) -> "tuple[Node, ...]":
        """All of the tree, from left to right, with operands before their operation."""
        found, pending = [], [cast("Node", self)]
        while pending:
            found.append(pending.pop())
            pending += _operands(found[-1])
        return tuple(reversed(found))

    @cached_property
    def _steps(self) -> "tuple[tuple[Node, int], ...]":
        """Each node and its count of operands, kept because a testbed runs a rule at every step."""
        return tuple((node, len(_operands(node))) for node in self.nodes)

    @cached_property
    def _labels(self) -> tuple[_Label, ...]:
        return tuple(map(_label, self.nodes))

    @cached_property
    def _hash(self) -> int:
        return hash(self._labels)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, _Node) and self._labels == other._labels)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_labels, (self._labels,)

    def __repr__(self) -> str:
        def show(node: Node, operands: list[str]) -> str:
            kind, values, _ = _label(node)
            return f"{kind.__name__}({', '.join([*map(repr, values), *operands])})"

        return fold(cast("Node", self), show)


@dataclass(frozen=True, eq=False, repr=False)
class Signal(_Node):
    read: Read


@dataclass(frozen=True, eq=False, repr=False)
class Number(_Node):
    value: float


@dataclass(frozen=True, eq=False, repr=False)
class Free(Number):
    """A number marked `free(value, low, high)`, for tuning."""

    low: float
    high: float
    span: tuple[int, int]  # where the call stands in the UTF-8 bytes of the text


@dataclass(frozen=True, eq=False, repr=False)
class Slot(_Node):
    """Stands for a number that `separate` took out."""

    index: int


@dataclass(frozen=True, eq=False, repr=False)
class Call(_Node):
    """An operator or a function, by its name in `expressions.OPERATIONS`."""

    name: str
    operands: "tuple[Node, ...]"


@dataclass(frozen=True, eq=False, repr=False)
class Power(_Node):
    """Its one operand to a small whole power: exact, and differentiable at zero."""

    exponent: int
    operands: "tuple[Node, ...]"


Node: TypeAlias = Signal | Number | Slot | Call | Power
_BRANCHES = (Call, Power)  # their last field is `operands`


def call(name: str, *operands: Node) -> Call:
    return Call(name, operands)


def fold(tree: Node, visit: Callable[[Node, list[T]], T]) -> T:
    """`visit` each node with the results for its operands, and give the root's result."""
    stack: list[T] = []
    for node, count in tree._steps:
        if count:
            stack[-count:] = [visit(node, stack[-count:])]
        else:
            stack.append(visit(node, []))
    return stack[0]


def with_operands(node: Node, operands: Iterable[Node]) -> Node:
    return replace(node, operands=tuple(operands)) if isinstance(node, _BRANCHES) else node


def rewrite(tree: Node, change: Callable[[Node], Node]) -> Node:
    """The tree with `change` applied to each node, from the leaves up."""
    return fold(tree, lambda node, operands: change(with_operands(node, operands)))


def reads_of(*trees: Node) -> tuple[Read, ...]:
    nodes = (node for tree in trees for node in tree.nodes)
    return tuple(dict.fromkeys(node.read for node in nodes if isinstance(node, Signal)))


def map_reads(tree: Node, change: Callable[[Read], Read]) -> Node:
    return rewrite(tree, lambda n: Signal(change(n.read)) if isinstance(n, Signal) else n)


def separate(*trees: Node) -> tuple[tuple[Node, ...], tuple[float, ...]]:
    """Programs, which are the trees with slots for their numbers, and those numbers in order.

    Settings of one rule have equal programs, and so share compiled code.
    """
    constants: list[float] = []

    def take(node: Node) -> Node:
        if not isinstance(node, Number):
            return node
        constants.append(node.value)
        return Slot(len(constants) - 1)

    programs = tuple(rewrite(tree, take) for tree in trees)
    return programs, tuple(constants)


def _operands(node: Node) -> tuple[Node, ...]:
    return node.operands if isinstance(node, _BRANCHES) else ()


def _label(node: Node) -> _Label:
    values = tuple(getattr(node, field.name) for field in fields(node) if field.name != "operands")
    return type(node), values, len(_operands(node))


def _from_labels(labels: Iterable[_Label]) -> Node:
    stack: list[Node] = []
    for kind, values, count in labels:
        if count:
            stack[-count:] = [kind(*values, tuple(stack[-count:]))]
        else:
            stack.append(kind(*values))
    return stack[0]
