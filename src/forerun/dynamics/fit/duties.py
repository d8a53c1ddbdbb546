"""A commanded part, split into what it does: heat, cool, bring in outdoor air, and run a fan.

Each duty is a Part again, with at most one source. Its first control sets its heat, and its
`running` is the share of each step for which it may give any.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from forerun.core.equipment import Control, Part, Source
from forerun.core.expressions import Expression
from forerun.core.parser import parse
from forerun.core.tree import Node, Signal, map_reads, rewrite
from forerun.dynamics.system.system import System, command_range
from forerun.logs.log import Log

COMMANDS: tuple[Control, ...] = ("power", "valve", "supply_temp", "running")
FAN_POWER = 2.7  # of its speed: the cube law, less the drive's losses


class Ventilation(Part):
    """Outdoor air, as an emitter whose supply is the outdoor temperature."""


def formula(text: str, **operands: Expression | float) -> Expression:
    """A formula whose names stand for other expressions, or for numbers."""
    trees = {name: each.tree for name, each in operands.items() if isinstance(each, Expression)}
    values = {name: float(each) for name, each in operands.items() if np.isscalar(each)}  # type: ignore[arg-type]

    def filled(node: Node) -> Node:
        return trees[node.read.signal] if isinstance(node, Signal) else node

    return Expression(text, rewrite(parse(text, "formula", trees, values=values).tree, filled))


def earlier(expression: Expression, steps: int) -> Expression:
    tree = map_reads(expression.tree, lambda read: read._replace(offset=read.offset - steps))
    return Expression(f"before({expression.text}, {steps})", tree)


def commanded(part: Part, command: Expression) -> Part:
    return replace(part, controls={**part.controls, part.control: command})


def gated(part: Part, gate: Expression) -> Part:
    if "running" in part.controls:
        gate = formula("a * b", a=part.controls["running"], b=gate)
    return replace(part, controls={**part.controls, "running": gate})


def gate(log: Log, part: Part) -> np.ndarray:
    running = part.controls.get("running")
    return log.evaluate(running) if running else np.ones(len(log))


def source_of(part: Part) -> Source | None:
    return part.heating or part.cooling


def meter_of(part: Part) -> str | None:
    """The meter that the study names for a duty."""
    return source.meter if (source := source_of(part)) else None


def signs(part: Part) -> tuple[int, ...]:
    return (1,) if part.heating else (-1,) if part.cooling else (1, -1)


def travel(log: Log, part: Part) -> tuple[float, float]:
    """The command at which a valve is shut, and that at which it is wide open."""
    low, high = command_range(log, part.command)
    if len(part.command.reads) > 1:  # its ends need not lie where every action is at one bound
        values = log.evaluate(part.command)
        low, high = min(low, values.min()), max(high, values.max())
    low = min(low, 0) if part.stated else low
    return float(low), float(high if high > low else low + 1)


def call(log: Log, part: Part, sign: int) -> np.ndarray:
    """How hard the command asks for heat on each row, on a scale of its own."""
    command = log.evaluate(part.command)
    if part.control == "supply_temp":
        return np.maximum(sign * (command - log.mean(part.zones)), 0)
    return command - travel(log, part)[0]


def duties(log: Log, system: System, part: Part) -> list[list[Part]]:
    """For each duty, its rival readings."""
    if not part.stated:
        readings = (each for each in part.readings if not each.thermostatic)
        return [[way for each in readings for way in _ways_round(log, each)]]
    found = [
        [each for way in _ways_round(log, side) for each in _with_schedule(log, way)]
        for side in _sides(log, part)
    ]
    air = [part.controls[key] for key in ("running", "outdoor_air") if key in part.controls]
    if part.kind in ("air", "vav") and air and system.weather.outdoor:
        flow = formula("a * b", a=_running(part), b=part.controls.get("outdoor_air", 1))
        controls: dict[Control, Expression] = {
            "supply_temp": Expression.of(system.weather.outdoor),
            "running": flow,
        }
        found.append([Ventilation(part.name, part.kind, part.zones, controls, stated=True)])
    return found


def _running(part: Part) -> Expression:
    return formula("clip(a, 0, 1)", a=part.controls.get("running", 1))


def _sides(log: Log, part: Part) -> Iterator[Part]:
    """Its heating and its cooling, where it has a command for them."""
    stated = [key for key in COMMANDS if key in part.controls]
    moving = [key for key in stated if part.controls[key].reads]
    # A constant supply temperature still sets the heat, where only the hours are switched.
    key = next(iter([each for each in moving if each != "running"] or stated), None)
    if key is None or (key == "running" and "outdoor_air" in part.controls and not source_of(part)):
        return
    controls = {key: part.controls[key], **part.controls}
    if key == "running":
        del controls["running"]
        controls = {"power": _running(part), **controls}
    elif "running" in controls:
        controls["running"] = _running(part)
    part = replace(part, controls=controls)
    if not (part.heating and part.cooling):
        yield part
        return
    signed = key != "supply_temp" and travel(log, part)[0] < 0
    for sign, side in ((1, replace(part, cooling=None)), (-1, replace(part, heating=None))):
        own = formula("max(sign * a, 0)", a=part.command, sign=sign)
        yield commanded(side, own) if signed else side


def _ways_round(log: Log, part: Part) -> list[Part]:
    """A valve may be logged as how far it is closed. A meter shows that, or else the zone does."""
    if part.control != "valve":
        return [part]
    closed = commanded(part, formula("ends - a", a=part.command, ends=sum(travel(log, part))))
    command = log.evaluate(part.command)
    named = meter_of(part)
    likeness = [
        np.corrcoef(command, np.abs(log.column(name)))[0, 1]
        for name in ([named] if named else log.signals.meters)
        if np.ptp(np.abs(log.column(name))) > 0 and np.ptp(command) > 0
    ]
    if max(likeness, default=0) > 0.3:
        return [part]
    if min(likeness, default=0) < -0.7:
        return [closed]
    return [part, closed] if source_of(part) else [part]


def _with_schedule(log: Log, part: Part) -> list[Part]:
    """Outside its hours a part is off, unless the log shows that it still follows its command."""
    calls = call(log, part, signs(part)[0])
    if calls @ (1 - gate(log, part)) <= 0.02 * calls.sum():
        return [part]
    always = formula("max(a, 1)", a=part.controls["running"])
    return [part, replace(part, controls={**part.controls, "running": always})]


def fan_loads(log: Log, part: Part) -> list[Expression]:
    """What a fan or a pump may draw: a constant while it runs, and a power of its speed."""
    found = [_running(part)] if "running" in part.controls else []
    for key in ("valve", "power"):
        if key in part.controls:
            low, high = travel(log, replace(part, controls={key: part.controls[key]}))
            speed = formula("(a - low) / span", a=part.controls[key], low=low, span=high - low)
            if low >= 0:
                law = "on * max(speed, 1e-6) ** power"
                found.append(formula(law, on=_running(part), speed=speed, power=FAN_POWER))
    return found
