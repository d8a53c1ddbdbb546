"""Signals that a study computes from other points, and the order to compute them in."""

import re
from collections.abc import Mapping

from forerun.core.errors import InputError
from forerun.core.expressions import Expression
from forerun.core.parser import parse
from forerun.core.signals import CALENDAR
from forerun.logs.settings import PointSettings

MAX_NESTING = 50


def formula(name: str, point: PointSettings, source: str, step: float | None = None) -> Expression:
    """A point's expression. Any name in it may be a column, so none is unknown yet."""
    text, place = point.formula or "", f"{source}: [points] {name}"
    names = set(re.findall(r"[^\W\d]\w*", text)) - {"step_hours"}
    names = (names - ({"month"} - {name})) | {"hour"}  # which makes `month` the calendar's
    expression = parse(text, place, names, step, {"step_hours": (step or 3600) / 3600})
    if any(read.offset > 0 for read in expression.reads):
        raise InputError(f"{place}: a point cannot hold the future. Use ahead in a cost or a rule.")
    return expression


def ingredients(name: str, points: Mapping[str, PointSettings], source: str) -> list[str]:
    """The logged points that a signal needs. In its own expression, a name means the column."""
    needed: dict[str, None] = {}
    done: set[str] = set()

    def visit(name: str, path: tuple[str, ...]) -> None:
        if name in path[:-1] or len(path) > MAX_NESTING:
            chain = " -> ".join((*path, name))
            raise InputError(f"{source}: [points] {chain} never ends. Build it from logged points.")
        if name in path or name not in points or points[name].formula is None:
            needed[name] = None
        elif name not in done:
            for read in formula(name, points[name], source).reads:
                if read.signal not in CALENDAR:
                    visit(read.signal, (*path, name))
            done.add(name)

    visit(name, ())
    return list(needed)


def terms(text: str) -> list[str]:
    """The names in an expression that only adds and subtracts them, and so keeps their unit."""
    names = [each.strip() for each in re.split(r"[-+]|\babs\(|[()]", text) if each.strip()]
    return names if all(map(str.isidentifier, names)) else []


def summands(name: str, points: Mapping[str, PointSettings]) -> list[str]:
    """The points whose unit is this signal's."""
    text = points[name].formula if name in points else None
    return [name] if text is None else terms(text)
