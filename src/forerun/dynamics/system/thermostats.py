"""Thermostats between an action and its zones, and setpoints that reach their loops late."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forerun.core.equipment import Part
from forerun.core.expressions import Expression
from forerun.core.signals import Read
from forerun.core.tree import Number, Signal, map_reads
from forerun.dynamics.system.evidence import changes, correlation
from forerun.dynamics.system.setpoints import (
    PILE_WIDTH,
    SETPOINTS,
    STEERED,
    Approach,
    consumption,
    crowding,
    feedback,
)
from forerun.dynamics.system.wiring import strengths
from forerun.logs.log import Log
from forerun.logs.points.units import UNITS

PILE = 0.5  # the share of steps that a zone spends on one level, if a thermostat holds it there


def given_setpoint(log: Log, part: Part, scale: str, weather: Sequence[str]) -> str | None:
    """A disturbance or a schedule on which the zones land, not by way of the part's command."""
    approaches = {
        name: Approach.closest(log, scale, log.column(name), part.zones)
        for name in log.signals.given
        if name not in weather and np.ptp(log.column(name)) > 0
        if Approach(log, scale, log.column(name), part.zones).on_room_scale
    }
    # A sensor in the next room is close to the zones as well, but it never holds still.
    landed = {
        name: each
        for name, each in approaches.items()
        if each.lands and each.landing[1] > 0.25 and each.holds_still
    }
    if not landed:
        return None
    name = max(landed, key=lambda name: landed[name].landing[1])
    command, zones = log.evaluate(part.command), landed[name].zones
    by_setpoint, by_command = strengths(log, [log.column(name), command], zones, weather).mean(0)
    margin = 3 if abs(feedback(log, command, zones)) > STEERED else 1
    return name if by_setpoint > margin * by_command else None


def held_levels(log: Log, part: Part, scale: str) -> dict[str, list[float]]:
    """The temperatures at which each zone piles up, if the part's command does not hold it."""
    command = log.evaluate(part.command)
    moves = changes(log, command)
    if abs(feedback(log, command, part.zones)) > STEERED or any(
        abs(correlation(moves, changes(log, meter))) > 0.6 for meter in consumption(log)
    ):
        return {}
    width = PILE_WIDTH / UNITS[scale].size
    found = {zone: _piles(log.column(zone), width) for zone in part.zones}
    return {zone: levels for zone, levels in found.items() if levels}


def _piles(values: np.ndarray, width: float) -> list[float]:
    ordered, levels, total = np.sort(values), [], 0.0
    places = ordered[:: len(ordered) // 500 + 1]
    step = np.diff(np.unique(ordered)).min(initial=np.inf)
    if step > 1.25 * width:  # so coarse a sensor piles up anywhere
        return []
    on, beside = crowding(values, places, width)
    on = np.where(on > 8 * beside, on, 0)
    while on.max() > 0.12:
        place = places[on.argmax()]
        levels.append(round(float(np.median(ordered[np.abs(ordered - place) <= width])), 1))
        total += on.max()
        on = np.where(np.abs(places - place) > 4 * width, on, 0)
    return levels if total > PILE else []


def constant(value: float) -> Expression:
    return Expression(f"{value:g}", Number(value))


def with_delays(log: Log, part: Part, scale: str) -> Part:
    """The part with its setpoints read as late as the log shows. So is all else that reads them."""
    late: dict[str, int] = {}
    for setpoint in (part.controls[each] for each in SETPOINTS if each in part.controls):
        signals = {read.signal for read in setpoint.reads if read.signal in log.columns}
        if len(signals) == 1:
            steps = Approach.closest(log, scale, log.evaluate(setpoint), part.zones).delay()
            late |= {name: min(steps, late.get(name, steps)) for name in signals}
    controls = {key: _delayed(each, late) for key, each in part.controls.items()}
    return replace(part, controls=controls)


def _delayed(control: Expression, late: dict[str, int]) -> Expression:
    steps = max((late.get(read.signal, 0) for read in control.reads), default=0)
    if not steps:
        return control
    tree = map_reads(control.tree, lambda r: Read(r.signal, r.offset - late.get(r.signal, 0)))
    plain = isinstance(tree, Signal) or all(read.signal in late for read in control.reads)
    return Expression(f"before({control.text}, {steps})" if plain else control.text, tree)
