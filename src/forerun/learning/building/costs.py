"""Costs as the learner trains on them: with slopes at their steps, and with a penalty."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from forerun.core.costs import Cost
from forerun.core.expressions import Expression, Program, reads_of, run
from forerun.core.parser import parse
from forerun.core.signals import Read
from forerun.learning.building.context import arity
from forerun.learning.building.start import evidence
from forerun.logs.log import Log
from forerun.policies.networks.layers import Scale

# In shares of the main cost, were it so on every step.
STRAYING = "0.2 * {0} + 2 * {0} ** 2".format("(max(x - high, low - x, 0) / width)")
MOVING = "0.1 * ((x - before(x, 1)) / width) ** 2"
# Training under the rate limit itself finds no slope while an action slews.
RUSHING = "10 * max(abs(x - before(x, 1)) - 0.9 * rate, 0) / width"
PARTING = "0.15 * likeness ** 8 * ((x - centre - slope * y) / spread) ** 2"
_SIGNS = {"greater": 1, "greater_equal": 1, "less": -1, "less_equal": -1}


def penalty(log: Log, rate_limit: Mapping[str, float]) -> Cost:
    """For going where the log gives no evidence, and for moves past a rate limit.

    It gives none for states outside its range, for restless actions, which excite dynamics that
    it barely shows, or for parting actions that always moved together.
    """
    program: list = []
    constants: list[float] = []
    for text, signals, count, values in _terms(log, rate_limit):
        values["share"] = 1 / count / log.steps_per_day
        term = parse(f"share * ({text})", "penalty", signals, values=values)
        first = not program
        for step, argument in term.program:
            if step == "read":
                argument = Read(signals[argument.signal], argument.offset)
            program.append((step, argument + len(constants) if step == "constant" else argument))
        program += [] if first else [("add", 2)]
        constants += term.constants
    return Cost(Expression("penalty", tuple(program), tuple(constants)))


def _terms(
    log: Log, rate_limit: Mapping[str, float]
) -> Iterator[tuple[str, dict[str, str], int, dict[str, float]]]:
    """Each term's text, its signals, how many of its kind there are, and its numbers."""
    states, actions = log.signals.states, tuple(log.signals.actions)
    for text, names in ((STRAYING, states), (MOVING, actions)):
        for name, (low, high) in zip(names, evidence(log, names).T.tolist(), strict=True):
            yield (
                text,
                {"x": name},
                len(names),
                {"low": low, "high": high, "width": high - low or 1},
            )
    for name, rate in rate_limit.items():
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
    constants = list(cost.expression.constants)

    def number(value: float) -> Program:
        constants.append(value)
        return (("constant", len(constants) - 1),)

    def ramp(difference: Program, sign: int) -> Program:
        seen = {read: log.read(read) for read in reads_of(difference)}
        with np.errstate(all="ignore"):
            width = 0.15 * np.nanstd(run(difference, constants, seen, np)) or 1.0
        steep = (*difference, *number(sign / width), ("multiply", 2), ("tanh", 1))
        return (*steep, *number(1), ("add", 2), *number(0.5), ("multiply", 2))

    stack: list[tuple[Program, bool]] = []  # each operand, and whether it is a soft truth
    for step, argument in cost.expression.program:
        operands = [stack.pop() for _ in range(arity(step, argument))][::-1]
        parts, soft = [each[0] for each in operands], [each[1] for each in operands]
        joined: Program = sum(parts, ())
        if step in _SIGNS and any(r.signal in log.signals.simulated for r in reads_of(joined)):
            stack.append((ramp((*joined, ("subtract", 2)), _SIGNS[step]), True))
        elif step in ("logical_and", "logical_or") and any(soft):
            truths = (p if s else (*p, *number(0), ("not_equal", 2)) for p, s in operands)
            join = ("min" if step == "logical_and" else "max", len(operands))
            stack.append(((*sum(truths, ()), join), True))
        elif step == "logical_not" and soft[0]:
            stack.append(((*number(1), *joined, ("subtract", 2)), True))
        elif step == "where" and soft[0]:
            test, yes, no = parts
            blend = (*no, *test, *yes, *no, ("subtract", 2), ("multiply", 2), ("add", 2))
            stack.append((blend, False))
        else:
            stack.append(((*joined, (step, argument)), False))
    soft_expression = replace(cost.expression, program=stack[0][0], constants=tuple(constants))
    return replace(cost, expression=soft_expression)
