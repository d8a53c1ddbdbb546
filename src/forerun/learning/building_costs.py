"""Costs as the learner trains on them: with slopes at their steps, and with a penalty."""

from dataclasses import replace

import numpy as np

from forerun.core.costs import Cost
from forerun.core.expressions import Expression, Program, reads_of, run
from forerun.core.parser import parse
from forerun.core.signals import Read
from forerun.learning.building_context import arity
from forerun.learning.building_start import evidence
from forerun.logs.log import Log

STRAYING = 0.3  # for a state that is always a whole logged range outside it
MOVING = 0.1  # for an action that crosses its whole logged range at each step
_SIGNS = {"greater": 1, "greater_equal": 1, "less": -1, "less_equal": -1}


def penalty(log: Log) -> Cost:
    """For states that leave the log's range, and for restless actions, in shares of the main cost.

    Restless actions wear the plant, and excite the fast dynamics that a log says least about.
    """
    states, actions = log.signals.states, tuple(log.signals.actions)
    program: list = []
    constants: list[float] = []
    for text, names, weight in (
        ("weight * max(x - high, low - x, 0) / width", states, STRAYING),
        ("weight * ((x - before(x, 1)) / width) ** 2", actions, MOVING),
    ):
        each = weight / len(names) / log.steps_per_day
        for name, (low, high) in zip(names, evidence(log, names).T.tolist(), strict=True):
            values = {"weight": each, "low": low, "high": high, "width": high - low or 1.0}
            term = parse(text, "penalty", ["x"], values=values)
            for step, argument in term.program:
                moved = argument + len(constants) if step == "constant" else argument
                program.append((step, Read(name, argument.offset) if step == "read" else moved))
            constants += term.constants
    program += [("add", 2)] * (len(states) + len(actions) - 1)
    return Cost(Expression("penalty", tuple(program), tuple(constants)))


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
