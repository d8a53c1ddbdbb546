"""Costs as the learner trains on them: with slopes at their steps, and with a penalty."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from forerun.core.costs import Cost
from forerun.core.expressions import Expression, run
from forerun.core.parser import template
from forerun.core.tree import Call, Node, Number, call, fold, reads_of, with_operands
from forerun.learning.building.problem import Problem
from forerun.logs.log import Log
from forerun.policies.networks.layers import Scale

# In shares of the main cost, were it so on every step.
STRAYING = "0.5 * {0} + 5 * {0} ** 2".format("(max(x - high, low - x, 0) / width)")
# Training under the rate limit itself finds no slope while an action slews.
RUSHING = "10 * max(abs(x - before(x, 1)) - 0.9 * rate, 0) / width"
PARTING = "0.15 * likeness ** 8 * ((x - centre - slope * y) / spread) ** 2"
_SIGNS = {"greater": 1, "greater_equal": 1, "less": -1, "less_equal": -1}


def penalty(problem: Problem) -> Cost:
    """For going where the log gives no evidence, and for moves past a rate limit.

    It gives none for states near the ends of their safe range, or for parting actions that always
    moved together.
    """
    log, terms = problem.log, []
    for text, signals, count, values in _terms(problem):
        values["share"] = 1 / count / log.steps_per_day
        terms.append(template(f"share * ({text})", signals, values))
    return Cost(Expression("penalty", reduce(partial(call, "add"), terms)))


def _terms(problem: Problem) -> Iterator[tuple[str, dict[str, str], int, dict[str, float]]]:
    """Each term's text, its signals, how many of its kind there are, and its numbers."""
    log, ranges = problem.log, problem.safety.ranges
    actions = tuple(log.signals.actions)
    for name, (low, high) in ranges.items():
        width = float(np.ptp(log.column(name))) or 1.0
        numbers = {"low": low + 0.05 * width, "high": high - 0.05 * width, "width": width}
        yield STRAYING, {"x": name}, len(ranges), numbers
    for name, rate in problem.rate_limit.items():
        width = float(np.ptp(log.column(name))) or 1.0
        yield RUSHING, {"x": name}, len(actions), {"rate": rate, "width": width}
    values, scale = log.matrix(actions), Scale.of(log, actions)
    unit = (values - scale.centre) / scale.spread
    likeness = unit.T @ unit / len(unit) * (1 - np.eye(len(actions)))
    centre, spread = scale.centre.tolist(), scale.spread.tolist()
    for i, j in enumerate(np.abs(likeness).argmax(1) if len(actions) > 1 else ()):
        slope = float(likeness[i, j]) * spread[i] / spread[j]
        numbers = {"likeness": abs(float(likeness[i, j])), "slope": slope, "spread": spread[i]}
        numbers["centre"] = centre[i] - slope * centre[j]
        yield PARTING, {"x": actions[i], "y": actions[j]}, len(actions), numbers


def softened(cost: Cost, log: Log) -> Cost:
    """`cost` with each comparison of a simulated signal as a narrow ramp.

    A count of cold hours, or of starts, is otherwise flat everywhere, and descent ignores it.
    """

    def ramp(difference: Node, sign: int) -> Node:
        seen = {read: log.read(read) for read in reads_of(difference)}
        with np.errstate(all="ignore"):
            width = 0.15 * np.nanstd(run(difference, (), seen, np)) or 1.0
        steep = call("tanh", call("multiply", difference, Number(sign / width)))
        return call("multiply", call("add", steep, Number(1)), Number(0.5))

    def simulated(node: Node) -> bool:
        return any(read.signal in log.signals.simulated for read in reads_of(node))

    def soften(node: Node, operands: list[tuple[Node, bool]]) -> tuple[Node, bool]:
        """The node over its softened operands, and whether it is a soft truth."""
        soft = [is_soft for _, is_soft in operands]
        match node := with_operands(node, (tree for tree, _ in operands)):
            case Call(name, sides) if name in _SIGNS and simulated(node):
                return ramp(call("subtract", *sides), _SIGNS[name]), True
            case Call("logical_and" | "logical_or" as name) if any(soft):
                truths = (
                    t if is_soft else call("not_equal", t, Number(0)) for t, is_soft in operands
                )
                return call("min" if name == "logical_and" else "max", *truths), True
            case Call("logical_not", (truth,)) if soft[0]:
                return call("subtract", Number(1), truth), True
            case Call("where", (test, yes, no)) if soft[0]:
                return call("add", no, call("multiply", test, call("subtract", yes, no))), False
        return node, False

    tree, _ = fold(cost.expression.tree, soften)
    return replace(cost, expression=replace(cost.expression, tree=tree))
