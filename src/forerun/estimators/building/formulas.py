"""Expressions that the estimators build for themselves, over signals of any name."""

from collections.abc import Sequence
from typing import Any

from forerun.core.expressions import Expression
from forerun.core.parser import parse
from forerun.core.signals import Read


def combine(function: str, parts: Sequence[tuple[str, ...]]) -> Expression:
    """`function` of the parts. Each is a formula in a and b, then the signals they stand for."""
    program: list[tuple[str, Any]] = []
    constants: list[float] = []
    for text, *signals in parts:
        part, names = parse(text, function, "ab"), dict(zip("ab", signals, strict=False))
        for step, value in part.program:
            if step == "read":
                value = Read(names[value.signal], value.offset)
            program.append((step, value + len(constants) if step == "constant" else value))
        constants += part.constants
    return Expression(function, (*program, (function, len(parts))), tuple(constants))
