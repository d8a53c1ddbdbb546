"""Expressions that the estimators build for themselves, over signals of any name."""

from collections.abc import Sequence

from forerun.core.expressions import Expression
from forerun.core.parser import template
from forerun.core.tree import call


def combine(function: str, parts: Sequence[tuple[str, ...]]) -> Expression:
    """`function` of the parts. Each is a formula in a and b, then the signals they stand for."""
    trees = (template(text, dict(zip("ab", signals, strict=False))) for text, *signals in parts)
    return Expression(function, call(function, *trees))
