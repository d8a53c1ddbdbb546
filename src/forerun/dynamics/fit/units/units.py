"""From the System's thermostatic parts to units: a law, its controls, its sources and meters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from forerun.core.equipment import Control, Part, Source
from forerun.core.expressions import Expression
from forerun.core.parser import template
from forerun.core.tree import Number, call
from forerun.dynamics.equipment import air, radiator, vav
from forerun.dynamics.equipment.compressor import CAPACITY_SLOPE
from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.equipment.unit import UnitLaw
from forerun.dynamics.rollout.units import Wiring
from forerun.dynamics.system.system import System, command_range
from forerun.dynamics.zones.lags import following
from forerun.logs.log import Log

SETPOINTS: dict[int, Control] = {1: "heating_setpoint", -1: "cooling_setpoint"}
SETBACK = 1.5  # K between two levels of a setpoint, from which fans may follow them
DX_SLOPE = -0.008  # of a cooling compressor's capacity, for each kelvin outdoors


@dataclass(frozen=True, eq=False)
class Unit:
    """One stated part, or inferred ones that are alike and share their meters."""

    parts: dict[str, Part]  # for each zone that it serves
    law: Callable[..., UnitLaw]
    priors: Mapping[str, Prior]
    controls: dict[str, tuple[Expression, ...]]  # of `Wiring.NAMES`, for each zone
    meters: tuple[tuple[str, ...], ...]  # on which its heating, cooling and fan may show
    wiring: Wiring

    @property
    def part(self) -> Part:
        return next(iter(self.parts.values()))

    @property
    def zones(self) -> tuple[str, ...]:
        return tuple(self.parts)

    @property
    def moves_air(self) -> bool:
        return self.law is not radiator.Radiator

    def source(self, sign: int) -> Source | None:
        return self.part.heating if sign > 0 else self.part.cooling


def clusters(log: Log, system: System) -> list[list[Unit]]:
    """The units, in sets that share no zone and no meter."""
    alike: list[list[tuple[Part, tuple[tuple[str, ...], ...]]]] = []
    for part in (part for part in system.parts if part.thermostatic):
        meters = _meters(log, system, part)
        for each in alike:
            first, same = each[0][0], each[0][1] == meters
            same &= (first.kind, set(first.controls)) == (part.kind, set(part.controls))
            apart = not any(set(other.zones) & set(part.zones) for other, _ in each)
            if same and apart and not (part.stated or first.stated):
                each.append((part, meters))
                break
        else:
            alike.append([(part, meters)])
    units = [_unit(log, system, [part for part, _ in each], each[0][1]) for each in alike]
    touched = [{*unit.zones, *sum(unit.meters, ())} for unit in units]
    linked = np.array([[bool(a & b) for a in touched] for b in touched]).reshape(
        len(units), -1 if units else 0
    )
    count, label = connected_components(linked)
    return [
        [unit for unit, own in zip(units, label, strict=True) if own == n] for n in range(count)
    ]


def _meters(log: Log, system: System, part: Part) -> tuple[tuple[str, ...], ...]:
    """As stated. Where no source is, the meters that follow the thermostats' work."""
    found: list[tuple[str, ...]] = []
    for (sign, key), source in zip(SETPOINTS.items(), (part.heating, part.cooling), strict=True):
        if key not in part.controls and not (part.kind == "vav" and source):
            found.append(())
        elif source:
            found.append((source.meter,) if source.meter else ())
        else:
            setpoint = log.evaluate(part.controls[key])
            ends = np.array([following(log, log.column(zone)) for zone in part.zones])
            busy = (sign * (ends - setpoint) < 0.5 * system.degree).mean(0)
            likely = system.meters_for(log, part.name, busy) if busy.any() else []
            found.append(tuple(sorted(likely[: 2 if len(log.signals.meters) < 4 else 1])))
    unknown = () if part.stated else tuple(dict.fromkeys(sum(found, ())))
    found.append((part.fan,) if part.fan else unknown)
    return tuple(tuple(name for name in each if np.ptp(log.column(name)) > 0) for each in found)


def _unit(log: Log, system: System, parts: list[Part], meters: tuple[tuple[str, ...], ...]) -> Unit:
    part, own = parts[0], {each: _controls(log, system, each) for each in parts}
    zones = {zone: each for each in parts for zone in each.zones}
    controls = {name: tuple(own[each][name] for each in zones.values()) for name in Wiring.NAMES}
    law: Callable[..., UnitLaw]
    if part.kind == "vav":
        law, priors = vav.Vav, vav.PRIORS
    elif part.kind == "air":
        law, priors = air.Air, air.PRIORS if "running" in part.controls else air.UNSCHEDULED
    elif "supply_temp" in part.controls or part.stated:
        law, priors = radiator.Radiator, radiator.WATER if "supply_temp" in part.controls else {}
        priors = priors | (radiator.PUMP if part.fan else {})
    else:
        law, priors = air.Air, air.UNSEEN
    pumps = part.heating and part.heating.by == "compressor" and not part.heating.backup
    chills = part.cooling and part.cooling.by == "compressor"
    wiring = Wiring(
        signs=tuple(sign for sign, key in SETPOINTS.items() if key in part.controls),
        slopes=(CAPACITY_SLOPE if pumps else 0.0, DX_SLOPE if chills else 0.0),
        cycling_coil=part.kind != "vav" and "supply_temp" not in part.controls,
        degree=system.degree,
        zero=float(-system.celsius(np.zeros(())) * system.degree),
    )
    return Unit(zones, law, priors, controls, meters, wiring)


def _controls(log: Log, system: System, part: Part) -> dict[str, Expression]:
    """Every control, with the usual value for those that the part lacks."""

    def number(value: float) -> Expression:
        return Expression(str(value), Number(value))

    def scaled(control: Expression, zero: float, size: float) -> Expression:
        tree = call("divide", call("subtract", control.tree, Number(zero)), Number(size))
        return Expression(control.text, call("max", tree, Number(0.0)))

    def temperature(celsius: float) -> Expression:
        return number((celsius - float(system.celsius(np.zeros(())))) * system.degree)

    given, outdoor = part.controls, system.weather.outdoor
    water = 45.0 if "heating_setpoint" in given else 8.0
    found = {
        "heating_setpoint": given.get("heating_setpoint", number(0.0)),
        "cooling_setpoint": given.get("cooling_setpoint", number(0.0)),
        "outdoor": Expression.of(outdoor) if outdoor else temperature(12.0),
        "moisture": _moisture(log, system),
        "running": given.get("running")
        or _hours(log, system, part)
        or number(float(part.kind == "vav")),
        "supply": given.get(
            "supply_temp",
            temperature(water if part.kind == "water" else 13.0 if part.kind == "vav" else 12.0),
        ),
        "outdoor_air": number(1.0),
        "opening": number(1.0),
        "early": number(0.0),
    }
    if part.kind == "air" and "running" in given and "outdoor_air" not in given:
        found["early"] = _early(log, system)
    if "outdoor_air" in given:
        rates, on = log.evaluate(given["outdoor_air"]), log.evaluate(found["running"]) != 0
        usual = float(rates[on].mean() if on.any() else rates.mean())
        most = command_range(log, given["outdoor_air"])[1]
        found["outdoor_air"] = scaled(given["outdoor_air"], 0.0, max(usual, 0.1 * most, 1e-9))
    if command := given.get("valve") or given.get("power"):
        found["opening"] = scaled(command, 0.0, max(command_range(log, command)[1], 1e-9))
    return found


def _hours(log: Log, system: System, part: Part) -> Expression | None:
    """Undescribed fans may run while the setpoint is at its comfort level."""
    sign = 1 if "heating_setpoint" in part.controls else -1
    setpoint = part.controls[SETPOINTS[sign]]
    low, high = np.quantile(log.evaluate(setpoint), [0.1, 0.9]).tolist()
    if part.stated or "supply_temp" in part.controls or high - low < SETBACK * system.degree:
        return None
    tree = call("greater" if sign > 0 else "less", setpoint.tree, Number((low + high) / 2))
    return replace(setpoint, tree=tree)


def _early(log: Log, system: System) -> Expression:
    """The hours of the morning in which nobody has come yet."""
    people = [n for n in system.weather.others if system.quantities.get(n) == "occupancy"]
    if not people:
        return Expression("early", Number(0.0))
    few = 0.1 * float(np.quantile(log.column(people[0]), 0.95))
    tree = template("a <= few and hour < 12", {"a": people[0], "hour": "hour"}, {"few": few})
    return Expression("early", tree)


def _moisture(log: Log, system: System) -> Expression:
    """The outdoor air's g/kg. With no humidity logged, it was nearly saturated at its coldest."""
    outdoor = system.weather.outdoor
    if not outdoor:
        return Expression("moisture", Number(7.0))
    humid = [n for n in log.signals.disturbances if system.quantities.get(n) == "humidity"]
    earlier = ", ".join(f"before(a, {round(hours * 3600 / log.step)})" for hours in range(0, 24, 4))
    zero = float(system.celsius(np.zeros(())))
    air = f"({'a' if humid else f'min({earlier})'} / {system.degree} + {zero})"
    share = f"b / {100 if log.column(humid[0]).max() > 1.5 else 1}" if humid else "0.85"
    text = f"{share} * 3.8 * exp(17.625 * {air} / ({air} + 243.04))"
    return Expression("moisture", template(text, {"a": outdoor, "b": (humid or [outdoor])[0]}))
