"""Interval arithmetic: the least and the most that an expression can be."""

from collections.abc import Mapping
from functools import reduce
from itertools import product

import numpy as np

from forerun.core.expressions import OPERATIONS, Expression
from forerun.core.signals import Read
from forerun.core.tree import Call, Node, Number, Power, Signal, fold

Range = tuple[np.ndarray | float, np.ndarray | float]
ENDLESS = 1e30  # finite, so that nothing times it is nothing
RISING = {"add", "sum", "mean", "min", "max", "clip"}
RISING |= {"sqrt", "exp", "log", "floor", "round", "tanh"}
AT_CORNERS = {"subtract", "negative", "multiply", "less", "less_equal", "greater", "greater_equal"}


def extremes(expression: Expression, seen: Mapping[Read, Range]) -> Range:
    """Bounds that hold wherever each read lies in its range. They need not be reached."""

    def visit(node: Node, operands: list[Range]) -> Range:
        match node:
            case Signal():
                return seen[node.read]
            case Number():
                return node.value, node.value
            case Power() if node.exponent > 0:
                low, high = operands[0] if node.exponent % 2 else _size(*operands[0])
                return np.power(low, node.exponent), np.power(high, node.exponent)
            case Call():
                low, high = _call(node.name, operands)
                return np.fmax(low, -ENDLESS), np.fmin(high, ENDLESS)
        return -ENDLESS, ENDLESS

    with np.errstate(all="ignore"):
        return fold(expression.tree, visit)


def _size(low: np.ndarray | float, high: np.ndarray | float) -> Range:
    return np.abs(np.clip(0, low, high)), np.maximum(np.abs(low), np.abs(high))


def _call(name: str, operands: list[Range]) -> Range:
    operation, exact = OPERATIONS[name], [np.array_equal(*each) for each in operands]
    if name in RISING or all(exact) or (name == "where" and exact[0]):
        lows, highs = zip(*operands, strict=True)
        return operation(np, *lows), operation(np, *highs)
    if name in AT_CORNERS or (name == "divide" and np.all(np.multiply(*operands[1]) > 0)):
        corners = [operation(np, *corner) for corner in product(*operands)]
        return reduce(np.minimum, corners), reduce(np.maximum, corners)
    if name == "abs":
        return _size(*operands[0])
    if name == "where":
        _, (yes_low, yes_high), (no_low, no_high) = operands
        return np.minimum(yes_low, no_low), np.maximum(yes_high, no_high)
    if name == "power" and np.all(np.greater_equal(operands[0][0], 0)):
        return 0.0, ENDLESS
    return (0.0, 1.0) if name.startswith("logical") or "equal" in name else (-ENDLESS, ENDLESS)
