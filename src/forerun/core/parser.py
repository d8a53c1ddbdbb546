"""Text to an expression. Python's parser reads it; only whitelisted syntax is kept, none is run."""

import ast
import math
import warnings
from collections.abc import Collection, Mapping
from typing import Any

from forerun.core.durations import seconds
from forerun.core.errors import InputError, suggest
from forerun.core.expressions import FUNCTIONS, Expression, Free
from forerun.core.signals import Read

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
) -> Expression:
    """Parse `text`, which may read `names` and the named numbers in `values`.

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
    builder = _Builder(place, names, step, values or {})
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", "it is nested too deeply")
        raise builder.error(
            f"{text[:200]!r} does not parse ({cause}). Check its brackets and operators."
        ) from None
    builder.emit(tree.body, 0, 0)
    return Expression(text, tuple(builder.program), tuple(builder.constants), tuple(builder.free))


class _Builder:
    def __init__(
        self, place: str, names: Collection[str], step: float | None, values: Mapping[str, float]
    ) -> None:
        self.place, self.names, self.step, self.values = place, names, step, values
        self.program: list[tuple[str, Any]] = []
        self.constants: list[float] = []
        self.free: list[Free] = []

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def emit(self, node: ast.expr, offset: int, depth: int) -> None:
        """Append the steps that compute `node`, `offset` steps from now."""
        if depth > MAX_DEPTH:
            raise self.error(f"more than {MAX_DEPTH} operations are nested. Simplify it.")
        match node:
            case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
                return self.constant(self.number(node))
            case ast.Name(name):
                return self.name(name, offset)
            case ast.Call(ast.Name(name), [*arguments], []) if name.lower() == "free":
                return self.tunable(node, arguments)
            case ast.Call(ast.Name(name), [signal, n], []) if name.lower() in ("ahead", "before"):
                shift = self.steps(n) if name.lower() == "ahead" else -self.steps(n)
                return self.emit(signal, offset + shift, depth + 1)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.emit(operand, offset, depth + 1)
            case ast.BinOp(_, ast.Add() | ast.Sub()):
                return self.series(node, offset, depth + 1)
            case ast.Tuple():
                raise self.error("a comma stands outside a function. Write decimals as 21.5.")
        step, operands = self.operation(node)
        for operand in operands:
            self.emit(operand, offset, depth + 1)
        self.program.append(step)

    def series(self, node: ast.expr, offset: int, depth: int) -> None:
        """A sum over many zones is a deep tree to Python, and one level to its reader."""
        terms = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            terms.append((node.op, node.right))
            node = node.left
        self.emit(node, offset, depth)
        for operator, term in reversed(terms):
            self.emit(term, offset, depth)
            self.program.append((self.operator(operator), 2))

    def operation(self, node: ast.expr) -> tuple[tuple[str, Any], list[ast.expr]]:
        match node:
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(exponent))) if 2 <= exponent <= 4:
                return ("raise", exponent), [base]  # exact, and differentiable at zero
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return (self.operator(operator), 2), [left, right]
            case ast.UnaryOp(operator, operand):
                return (self.operator(operator), 1), [operand]
            case ast.BoolOp(operator, operands):
                return (self.operator(operator), len(operands)), operands
            case ast.Compare(left, operators, rights):
                if any(isinstance(n, ast.Compare) for r in rights[:-1] for n in ast.walk(r)):
                    raise self.error("comparisons are nested in a chain. Join them with `and`.")
                pairs = zip([left, *rights], operators, rights, strict=False)
                return ("logical_and", len(rights)), [ast.Compare(a, [o], [b]) for a, o, b in pairs]
            case ast.IfExp(test, yes, no):
                return ("where", 3), [test, yes, no]
            case ast.Call(ast.Name(name), arguments, []):
                return (self.function(name.lower(), len(arguments)), len(arguments)), arguments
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
            known = [*FUNCTIONS, "ahead", "before", "free"]
            raise self.error(f"there is no function {name!r}. {suggest(name, known)}")
        _, fewest, most = FUNCTIONS[name]
        if count < fewest or count > (most or count):
            wanted = f"{fewest}{'' if most else ' or more'}"
            raise self.error(f"{name} takes {wanted} argument(s), not {count}.")
        return name

    def name(self, name: str, offset: int) -> None:
        if name in self.names:
            if abs(offset) > MAX_OFFSET:
                raise self.error(f"ahead and before reach at most {MAX_OFFSET:,} steps.")
            self.program.append(("read", Read(name, offset)))
        elif name in self.values:
            self.constant(self.values[name])
        else:
            raise self.error(f"unknown name {name!r}. {suggest(name, [*self.names, *self.values])}")

    def constant(self, value: float) -> None:
        self.program.append(("constant", len(self.constants)))
        self.constants.append(value)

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

    def tunable(self, node: ast.expr, arguments: list[ast.expr]) -> None:
        numbers = [self.number(argument) for argument in arguments]
        if len(numbers) != 3 or not numbers[1] <= numbers[0] <= numbers[2]:
            raise self.error("write free(value, low, high), with the value between the two.")
        span = (node.col_offset, node.end_col_offset or 0)
        self.free.append(Free(len(self.constants), numbers[1], numbers[2], span))
        self.constant(numbers[0])
