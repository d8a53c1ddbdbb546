"""Text to an expression. Python's parser reads it; only whitelisted syntax is kept, none is run."""

import ast
import math
import warnings
from collections.abc import Collection, Mapping

from forerun.core.durations import seconds
from forerun.core.errors import InputError, suggest
from forerun.core.expressions import FUNCTIONS, Expression
from forerun.core.signals import AS_LOGGED, CLOCK, MONTH, Read
from forerun.core.tree import Free, Node, Number, Power, Signal, call, map_reads

MAX_LENGTH = 20_000
MAX_DEPTH = 250
MAX_OFFSET = 10_080  # a week of one-minute steps

_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.Mod: "mod",
    ast.FloorDiv: "floor_divide",
    ast.USub: "negative",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.And: "logical_and",
    ast.Or: "logical_or",
    ast.Not: "logical_not",
}
# `a > 1 & b < 2` would group as `a > (1 & b) < 2`, so these are refused, not translated.
_MISTAKES: dict[type, str] = {
    ast.BitXor: "write ** for a power",
    ast.BitAnd: "write `and` in place of &",
    ast.BitOr: "write `or` in place of |",
}


def parse(
    text: str,
    place: str,
    names: Collection[str],
    step: float | None = None,
    values: Mapping[str, float] | None = None,
    logged: Collection[str] = (),
) -> Expression:
    """Parse `text`, which may read `names` and the named numbers in `values`.

    Where it may read the clock it may read `month`. `logged(x)` is allowed for those in `logged`.
    `step` is the log's step in seconds. Without it a duration counts as one step, which is enough
    to check a study before its log is read. `place` starts every error message.
    """
    if len(text) > MAX_LENGTH:
        raise InputError(f"{place}: an expression may have {MAX_LENGTH:,} characters. Shorten it.")
    if "#" in text:  # on one line, it would hide all that follows
        raise InputError(
            f"{place}: an expression cannot hold a # comment. Put it after the quotes."
        )
    text = " ".join(text.split())
    builder = _Builder(place, names, step, values or {}, logged)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", "it is nested too deeply")
        raise builder.error(
            f"{text[:200]!r} does not parse ({cause}). Check its brackets and operators."
        ) from None
    return Expression(text, builder.build(tree.body, 0, 0))


def template(
    text: str, signals: Mapping[str, str], values: Mapping[str, float] | None = None
) -> Node:
    """A formula of our own, whose names stand for `signals`, which may be named anything."""
    tree = parse(text, "formula", signals, values=values).tree
    return map_reads(tree, lambda read: read._replace(signal=signals[read.signal]))


class _Builder:
    def __init__(
        self,
        place: str,
        names: Collection[str],
        step: float | None,
        values: Mapping[str, float],
        logged: Collection[str],
    ) -> None:
        self.place, self.names, self.step, self.values = place, names, step, values
        self.logged = logged

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def build(self, node: ast.expr, offset: int, depth: int) -> Node:
        """The tree that computes `node`, `offset` steps from now."""
        if depth > MAX_DEPTH:
            raise self.error(f"more than {MAX_DEPTH} operations are nested. Simplify it.")
        match node:
            case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
                return Number(self.number(node))
            case ast.Name(name):
                return self.name(name, offset)
            case ast.Call(ast.Name(name), [*arguments], []) if name.lower() == "free":
                return self.tunable(node, arguments)
            case ast.Call(ast.Name(name), [*arguments], []) if name.lower() == "logged":
                return self.signal(AS_LOGGED + self.logged_name(arguments), offset)
            case ast.Call(ast.Name(name), [signal, n], []) if name.lower() in ("ahead", "before"):
                shift = self.steps(n) if name.lower() == "ahead" else -self.steps(n)
                return self.build(signal, offset + shift, depth + 1)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.build(operand, offset, depth + 1)
            case ast.BinOp(_, ast.Add() | ast.Sub()):
                return self.series(node, offset, depth + 1)
            case ast.Tuple():
                raise self.error("a comma stands outside a function. Write decimals as 21.5.")
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(exponent))) if 2 <= exponent <= 4:
                return Power(exponent, (self.build(base, offset, depth + 1),))
        name, arguments = self.operation(node)
        return call(name, *[self.build(argument, offset, depth + 1) for argument in arguments])

    def series(self, node: ast.expr, offset: int, depth: int) -> Node:
        """A sum over many zones is a deep tree to Python, and one level to its reader."""
        terms = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            terms.append((node.op, node.right))
            node = node.left
        total = self.build(node, offset, depth)
        for operator, term in reversed(terms):
            total = call(self.operator(operator), total, self.build(term, offset, depth))
        return total

    def operation(self, node: ast.expr) -> tuple[str, list[ast.expr]]:
        match node:
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return self.operator(operator), [left, right]
            case ast.UnaryOp(operator, operand):
                return self.operator(operator), [operand]
            case ast.BoolOp(operator, operands):
                return self.operator(operator), operands
            case ast.Compare(left, operators, rights):
                if any(isinstance(n, ast.Compare) for r in rights[:-1] for n in ast.walk(r)):
                    raise self.error("comparisons are nested in a chain. Join them with `and`.")
                pairs = zip([left, *rights], operators, rights, strict=False)
                return "logical_and", [ast.Compare(a, [o], [b]) for a, o, b in pairs]
            case ast.IfExp(test, yes, no):
                return "where", [test, yes, no]
            case ast.Call(ast.Name(name), arguments, []):
                return self.function(name.lower(), len(arguments)), arguments
        raise self.error(
            f"{type(node).__name__} syntax is not allowed. "
            "Use signals, numbers, arithmetic, comparisons and functions with unnamed arguments."
        )

    def operator(self, operator: ast.AST) -> str:
        if type(operator) not in _OPERATORS:
            fix = _MISTAKES.get(type(operator), "use + - * / ** % and comparisons")
            raise self.error(f"the operator {type(operator).__name__} is not allowed: {fix}.")
        return _OPERATORS[type(operator)]

    def function(self, name: str, count: int) -> str:
        if name in ("ahead", "before"):
            raise self.error(f'{name} takes two arguments, as in {name}(signal, "1h").')
        if name not in FUNCTIONS:
            known = [*FUNCTIONS, "ahead", "before", "free", "logged"]
            raise self.error(f"there is no function {name!r}. {suggest(name, known)}")
        _, fewest, most = FUNCTIONS[name]
        if count < fewest or count > (most or count):
            wanted = f"{fewest}{'' if most else ' or more'}"
            raise self.error(f"{name} takes {wanted} argument(s), not {count}.")
        return name

    def name(self, name: str, offset: int) -> Node:
        if name in self.names:
            return self.signal(name, offset)
        if name == "month" and CLOCK[0] in self.names:
            return self.signal(MONTH, offset)
        if name in self.values:
            return Number(self.values[name])
        raise self.error(f"unknown name {name!r}. {suggest(name, [*self.names, *self.values])}")

    def signal(self, name: str, offset: int) -> Signal:
        if abs(offset) > MAX_OFFSET:
            raise self.error(f"ahead and before reach at most {MAX_OFFSET:,} steps.")
        return Signal(Read(name, offset))

    def logged_name(self, arguments: list[ast.expr]) -> str:
        if not self.logged:
            raise self.error("logged(...) stands only in a rule of a building's study.")
        match arguments:
            case [ast.Name(name)] if name in self.logged:
                return name
            case [ast.Name(name)]:
                hint = suggest(name, self.logged)
                raise self.error(f"logged takes an action or a state, not {name!r}. {hint}")
        raise self.error("logged takes one name, as in logged(supply_temp) - 5.")

    def number(self, node: ast.expr) -> float:
        match node:
            case ast.UnaryOp(ast.USub(), ast.Constant() as operand):
                return -self.number(operand)
            case ast.Constant(int() | float() as value) if abs(value) < 1e300:
                return float(value)
        raise self.error("expected a plain, finite number, such as 21.5.")

    def steps(self, node: ast.expr) -> int:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            length = seconds(node.value, self.place)
            count = length / self.step if self.step else float(length > 0)
            if not math.isclose(count, round(count)):
                raise self.error(
                    f"{node.value[:60]!r} is not a whole number of the log's {self.step:g} s "
                    "steps. Use a multiple of the step."
                )
            return round(count)
        count = self.number(node)
        if count < 0 or not count.is_integer():
            raise self.error('ahead and before take a whole count of steps, or a duration: "1h".')
        return int(count)

    def tunable(self, node: ast.expr, arguments: list[ast.expr]) -> Free:
        numbers = [self.number(argument) for argument in arguments]
        if len(numbers) != 3 or not numbers[1] <= numbers[0] <= numbers[2]:
            raise self.error("write free(value, low, high), with the value between the two.")
        span = (node.col_offset, node.end_col_offset or 0)
        return Free(numbers[0], numbers[1], numbers[2], span)
