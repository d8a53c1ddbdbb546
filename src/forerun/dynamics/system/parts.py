"""The parts that the study does not describe, and the actions that fit no part."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from forerun.core.equipment import Control, Part
from forerun.core.expressions import Expression
from forerun.dynamics.system.actions import commands, is_idle_setpoint, is_setpoint, setpoint_side
from forerun.dynamics.system.evidence import changes, correlation
from forerun.dynamics.system.setpoints import (
    FAR,
    SETPOINTS,
    STEERED,
    Approach,
    consumption,
    feedback,
)
from forerun.dynamics.system.system import Weather
from forerun.dynamics.system.thermostats import constant, given_setpoints, held_levels
from forerun.dynamics.system.wiring import activity, wire
from forerun.logs.log import Log
from forerun.logs.points.units import UNITS
from forerun.logs.points.vocabulary import suggests


@dataclass
class Inference:
    """Reads the plant action by action. `parts` starts with those that the study states."""

    log: Log
    zones: tuple[str, ...]
    scale: str
    weather: Weather
    parts: list[Part]
    unread: dict[str, str] = field(default_factory=dict)
    alike: list[tuple[str, ...]] = field(default_factory=list)

    def run(self) -> "Inference":
        stated = tuple(self.parts)
        free = [name for name in self.log.signals.actions if not any(p.reads(name) for p in stated)]
        sides = self._setpoints(free)
        for control in SETPOINTS:
            for action, zones in self._wire(
                [a for a in sides if sides[a] == control], False
            ).items():
                held = self._within_reach(action, zones, SETPOINTS[control])
                self.parts.append(Part(action, "direct", held, {control: Expression.of(action)}))
        for action, zones in self._wire([name for name in free if name not in sides], True).items():
            first, *rivals = (
                Part(
                    action,
                    "water" if each == "supply_temp" else "direct",
                    zones,
                    {each: Expression.of(action)},
                )
                for each in commands(self.log, action, zones, self.scale)
            )
            self._add(replace(first, rivals=tuple(rivals)))
        for part in stated:
            self._question(part)
        return self

    @property
    def _outside(self) -> list[str]:
        return [*filter(None, [self.weather.outdoor]), *self.weather.sunny]

    def _setpoints(self, actions: Sequence[str]) -> dict[str, Control]:
        log, outdoor = self.log, self.weather.outdoor
        near = {a: Approach.closest(log, self.scale, log.column(a), self.zones) for a in actions}
        found = [name for name in actions if is_setpoint(name, near[name], outdoor)]
        sides = {name: setpoint_side(name, near[name], outdoor) for name in found}
        taken = {*sides.values(), *(key for part in self.parts for key in part.controls)}
        for name in actions if taken & set(SETPOINTS) else ():
            if name not in (*sides, *log.signals.kinds) and is_idle_setpoint(near[name]):
                side = setpoint_side(name, near[name], outdoor)
                sides |= {} if side in taken else {name: side}
        if len(sides) == 2:  # a zone's cooling setpoint is never below its heating setpoint
            lower, upper = sorted(sides, key=lambda name: log.column(name).mean())
            apart = (log.column(upper) >= log.column(lower)).mean() > 0.98
            unsure = min(abs(near[name].side(outdoor)) for name in sides) < 1.5
            shared = set(near[lower].zones) & set(near[upper].zones)
            gap = np.median(near[upper].values - near[lower].values)
            if apart and (len(self.zones) == 1 or (unsure and shared and gap >= 1)):
                return {lower: "heating_setpoint", upper: "cooling_setpoint"}
        return sides

    def _wire(self, actions: Sequence[str], shared: bool) -> dict[str, tuple[str, ...]]:
        wiring = wire(self.log, actions, self.zones, self._outside, shared)
        self.alike += wiring.alike
        return wiring.zones

    def _within_reach(self, action: str, zones: tuple[str, ...], sign: int) -> tuple[str, ...]:
        """Less any that stay far beyond the setpoint, as a loft or a store with no heater does."""
        gaps = sign * (self.log.column(action)[:, None] - self.log.matrix(zones))
        short = np.median(gaps, axis=0) * UNITS[self.scale].size > FAR
        return tuple(zone for zone, out in zip(zones, short, strict=True) if not out) or zones

    def _add(self, part: Part) -> None:
        """A commanded part, unless thermostats decide its zones' heat."""
        beside = [p for p in self.parts if p.thermostatic and set(p.zones) & set(part.zones)]
        if beside and self._acts_alone(part, beside):
            self.parts.append(part)
        elif beside:
            heating = [p for p in beside if "heating_setpoint" in p.controls]
            if (
                heating
                and self._is_hot(part)
                and not any(p.stated or p.kind == "water" for p in heating)
            ):
                self.parts = [_curve(part, p) if p in heating else p for p in self.parts]
            else:
                self.unread[part.name] = self._advice(
                    part, {k: v for p in beside for k, v in p.controls.items()}
                )
        else:
            self.parts += self._above_thermostats(part) or [part]
            if part.name not in self.unread and self._is_supply_air(part):
                self.unread[part.name] = (
                    f"{part.name} stays below the zones even in the cold, as supply air does, so "
                    "thermostats must hold them. Describe it in the study: add [equipment.plant] "
                    f'with kind = "vav", supply_temp = "{part.name}", a heating_setpoint and a '
                    "cooling_setpoint, and its heating, cooling and fan."
                )

    def _above_thermostats(self, part: Part) -> list[Part]:
        """The part as a heating curve, if its zones are held at setpoints that are no actions."""
        setpoints = dict(self._hidden_setpoints(part))
        if not setpoints:
            return []
        if None in setpoints:
            self.unread[part.name] = (
                f"Thermostats hold the zones at several set levels, and {part.name} does not. "
                "Their setpoint is not in the study: add it under [signals] schedules, and under "
                "[equipment] as the part's heating_setpoint or cooling_setpoint."
            )
            return []
        if not self._is_hot(part):
            setpoint = next(filter(None, setpoints))
            approach = Approach.closest(
                self.log, self.scale, self.log.evaluate(setpoint), part.zones
            )
            side = setpoint_side(setpoint.text, approach, self.weather.outdoor)
            self.unread[part.name] = self._advice(part, {side: setpoint})
            return []
        names = [part.name, *(f"{part.name} {n}" for n in range(2, len(setpoints) + 1))]
        return [
            _curve(part, Part(name, "direct", zones, {"heating_setpoint": setpoint}))
            for name, (setpoint, zones) in zip(names, setpoints.items(), strict=True)
            if setpoint
        ]

    def _hidden_setpoints(self, part: Part) -> Iterator[tuple[Expression | None, tuple[str, ...]]]:
        """Each with its zones. None stands for a schedule of levels that no column holds."""
        if given := given_setpoints(self.log, part, self.scale, self._outside):
            yield from ((Expression.of(name), zones) for name, zones in given.items())
            return
        levels = held_levels(self.log, part, self.scale)
        if 2 * len(levels) < len(part.zones):
            return
        if any(len(each) > 1 for each in levels.values()):
            yield None, part.zones
            return
        usual = float(np.median([each[0] for each in levels.values()]))
        groups: dict[float, list[str]] = {}
        for zone in part.zones:
            level = levels.get(zone, [usual])[0]
            same = abs(level - usual) * UNITS[self.scale].size <= 0.5
            groups.setdefault(usual if same else level, []).append(zone)
        yield from ((constant(level), tuple(zones)) for level, zones in groups.items())

    def _question(self, part: Part) -> None:
        """A stated part with no thermostat, whose zones plainly have one, cannot be simulated."""
        others = any(p.thermostatic and set(p.zones) & set(part.zones) for p in self.parts)
        if part.control != "supply_temp" or part.thermostatic or others:
            return
        if name := next(iter(given_setpoints(self.log, part, self.scale, self._outside)), None):
            side = "heating" if self._is_hot(part) else "cooling"
            for action in filter(part.reads, self.log.signals.actions):
                self.unread[action] = (
                    f"The zones land on {name} whatever {action} is, so thermostats hold them. "
                    f'Under [equipment.{part.name}], add {side}_setpoint = "{name}".'
                )

    def _lift(self, part: Part, of: np.ndarray) -> np.ndarray:
        """How far above the part's zones a temperature is, in K."""
        return (of - self.log.mean(part.zones)) * UNITS[self.scale].size

    def _is_hot(self, part: Part) -> bool:
        """Whether it is a heating curve. A damper may share its range, but not its slope."""
        values, outdoor = self.log.evaluate(part.command), self.weather.outdoor
        supply = any(each.control == "supply_temp" for each in part.readings)
        if not supply or np.quantile(self._lift(part, values), 0.75) < 1.5 * FAR:
            return False
        on = values > 0
        curved = outdoor and correlation(values[on], self.log.column(outdoor)[on]) < -0.5
        named = suggests(part.name, "supply") or suggests(part.name, "temperature")
        return bool(curved or not part.rivals or (named and part.control == "supply_temp"))

    def _is_supply_air(self, part: Part) -> bool:
        outdoor = self.weather.outdoor
        if part.control != "supply_temp" or not outdoor or part.name in self.log.signals.kinds:
            return False
        lift = self._lift(part, self.log.evaluate(part.command))
        cold = self._lift(part, self.log.column(outdoor)) < -15
        # A heater's power may share its range, but a meter follows that, or it answers the zones.
        heats = any(correlation(lift, each) > 0.8 for each in consumption(self.log))
        return bool(
            cold.mean() > 0.1
            and np.median(lift[cold]) < -FAR / 2
            and np.quantile(lift, 0.05) > -15
            and abs(feedback(self.log, self.log.evaluate(part.command), part.zones)) < STEERED
            and not heats
        )

    def _acts_alone(self, part: Part, thermostats: Sequence[Part]) -> bool:
        """Whether it heats or cools for itself: a meter follows it, or the zones float."""
        log = self.log
        doing = activity(log, part, 1 / UNITS[self.scale].size)
        setpoints = [
            log.evaluate(each.controls[key])
            for each in thermostats
            for key in SETPOINTS
            if key in each.controls
        ]
        # Everything moves when the building opens, so only the steps between count.
        steady = np.all([changes(log, each) == 0 for each in setpoints], axis=0)
        moves = changes(log, doing)[steady]
        if any(
            abs(correlation(moves, changes(log, meter)[steady])) > 0.7
            and abs(correlation(doing, meter)) > 0.7
            for meter in consumption(log)
        ):
            return True
        busy = doing >= doing.mean()
        leads = (Approach.closest(log, self.scale, each, part.zones).leads for each in setpoints)
        return all((np.abs(each[:, busy]) < 1).mean() < 0.1 for each in leads)

    def _advice(self, part: Part, controls: Mapping[Control, Expression]) -> str:
        values = self.log.column(part.name)
        if part.control == "supply_temp":
            kind, guess = "water" if self._is_hot(part) else "vav", "the supply temperature"
            line = f'supply_temp = "{part.name}"'
        elif np.isin(values, (values.min(), values.max())).mean() > 0.9 and values.max() <= 1:
            kind, guess, line = "air", "what runs the fans", f'running = "{part.name} > 0.5"'
        else:
            kind, guess, line = "air", "the outdoor-air damper", f'outdoor_air = "{part.name}"'
        setpoints = (f'{key} = "{controls[key].text}"' for key in SETPOINTS if key in controls)
        lines = ", ".join([f'kind = "{kind}"', line, *setpoints])
        return (
            f"Thermostats hold the zones, so the log does not show what {part.name} controls. "
            f"Describe its equipment in the study. If it is {guess}, add [equipment.plant] with "
            f"{lines}, and the heating, cooling and fan that it has."
        )


def _curve(supply: Part, thermostat: Part) -> Part:
    """A heating curve above thermostatic valves."""
    controls = {"supply_temp": supply.command, **thermostat.controls}
    return replace(thermostat, kind="water", controls=controls)
