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
from forerun.dynamics.zones.lags import following
from forerun.logs.log import Log
from forerun.logs.points.units import UNITS

PILE = 0.5  # the share of steps that a zone spends on one level, if a thermostat holds it there


def landed_on(log: Log, zones: tuple[str, ...], scale: str) -> dict[str, Approach]:
    """The disturbances and schedules on which some of the zones land."""
    columns = {name: Approach(log, scale, log.column(name), zones) for name in log.signals.given}
    # A sensor in the next room is close to the zones as well, but it never holds still.
    nearest = {
        name: Approach.closest(log, scale, each.logged, zones)
        for name, each in columns.items()
        if np.ptp(each.logged) > 0 and each.on_room_scale and each.holds_still
    }
    return {name: each for name, each in nearest.items() if each.lands and each.landing[1] > 0.25}


def given_setpoints(
    log: Log, part: Part, scale: str, weather: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """Columns that hold a part's zones where its own command does not, each with its zones."""
    landed = landed_on(log, part.zones, scale)
    if not landed:
        return {}
    best = max(landed, key=lambda name: landed[name].landing[1])
    command, zones = log.evaluate(part.command), landed[best].zones
    by_setpoint, by_command = strengths(log, [log.column(best), command], zones, weather).mean(0)
    margin = 3 if abs(feedback(log, command, zones)) > STEERED else 1
    if by_setpoint <= margin * by_command:
        return {}
    found: dict[str, tuple[str, ...]] = {}
    for zone in part.zones:
        ends = following(log, log.column(zone))
        on = {n: np.mean(np.abs(ends - log.column(n)) * UNITS[scale].size < 0.5) for n in landed}
        own = max(on, key=lambda name: on[name] + 0.1 * (name == best))
        found[own] = (*found.get(own, ()), zone)
    return found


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
