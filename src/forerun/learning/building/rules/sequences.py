"""The field's usual sequences, as one family of rules for the plant that a study describes.

Each action gets the sequence for the control that it sets. Actions of one kind share their knobs,
so a hundred zones are no harder to search than one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from forerun.core.equipment import Control, Part
from forerun.core.expressions import Expression
from forerun.dynamics.equipment.emitter import Emitter
from forerun.learning.building.rules.knobs import Family, Knobs, gains, grid
from forerun.learning.building.rules.language import (
    ALWAYS,
    NEVER,
    Language,
    both,
    clipped,
    either,
    number,
    plus,
    where,
)
from forerun.learning.building.rules.timetables import timetable
from forerun.learning.building.safety import OCCUPIED, Safety

START_HOURS = (0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
STOP_HOURS = (0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4)
RUN_ON_HOURS = (0, -0.25, -0.5, -0.75, -1, -1.5, -2, -3)
EARLY_HOURS = (0.5, 1, 1.5, 2, 3, 4, 6, 8, 10)
BEYOND = 0.2  # of its bounds' width: how far past its logged range a command may go
KNOWN, CHANGED = "known rule", " changed"  # in the names of knobs
OWN_LEVELS = 4  # up to so many actions each have a level of their own


class Role(NamedTuple):
    """What an action sets."""

    action: str
    part: Part
    control: Control
    sign: int  # 1 if the part heats, -1 if it cools

    @property
    def gates(self) -> bool:
        """Whether it switches the part on and off."""
        running = self.part.controls.get("running")
        return running is not None and any(r.signal == self.action for r in running.reads)

    @property
    def is_setpoint(self) -> bool:
        return self.control in ("heating_setpoint", "cooling_setpoint")


def roles_of(
    actions: tuple[str, ...], parts: tuple[Part, ...], emitters: list[Emitter]
) -> dict[str, Role]:
    """For each action, the control that is the action itself, or else the first that reads it."""
    fitted = {each.part.name: each for each in emitters if not each.part.thermostatic}
    roles = {}
    for action in actions:
        found = []
        for part in parts:
            emitter = fitted.get(part.name)
            part = emitter.part if emitter else part
            for control, text in part.controls.items():
                if any(read.signal == action for read in text.reads):
                    cools = control == "cooling_setpoint" or (
                        control != "heating_setpoint" and "cooling_setpoint" in part.controls
                    )
                    role = Role(action, part, control, emitter.sign if emitter else 1 - 2 * cools)
                    found.append(
                        (control == "running", text.tree != Expression.of(action).tree, role)
                    )
        if found:
            roles[action] = min(found, key=lambda each: each[:2])[2]
    return roles


@dataclass(frozen=True, eq=False)
class Sequences:
    language: Language
    safety: Safety
    roles: Mapping[str, Role]
    held: Mapping[str, str]  # the text for actions that stay with today's controller
    comfort_hours: np.ndarray
    dear_hours: np.ndarray
    wanted: str | None = None  # a logged setpoint that the limits follow, if it varies by day
    known: Sequence[Mapping[str, str]] = ()  # today's rule, where it is exact, and the study's own
    timed: Sequence[str] = ()  # actions whose hours may change, but not their levels

    def __call__(self, knobs: Knobs) -> list[str]:
        actions = self.language.log.signals.actions
        return [self.held.get(name) or self._rule(knobs, self.roles[name]) for name in actions]

    def known_settings(self, family: Family) -> list[np.ndarray]:
        """Those that give each known rule as it stands."""
        kept = {name: 0 for name in family.knobs if name.endswith(CHANGED)}
        return [family.setting(kept | {KNOWN: i}) for i in range(len(self.known)) if kept]

    def _rule(self, knobs: Knobs, role: Role) -> str:
        """Its sequence, or a known rule, which a small offset may better."""
        text, key = self._sequence(role)(knobs, role), self._key(role)
        if not (known := [each[role.action] for each in self.known if role.action in each]):
            return text
        known = [each.get(role.action, known[0]) for each in self.known]
        kept = knobs.choice(KNOWN, known, ordered=False)
        if (role.is_setpoint or role.control == "supply_temp") and role.action not in self.timed:
            size = (2 if role.is_setpoint else 5) * self.safety.system.degree
            offset = knobs.number(f"{key} trim", grid(-size, size), 0, optional=True)
            kept = kept if offset == NEVER else f"({kept}){plus(offset)}"
        return where(knobs.choice(key + CHANGED, [NEVER, ALWAYS], 1), text, kept)

    def _sequence(self, role: Role) -> Callable[[Knobs, Role], str]:
        if role.control == "running" or role.action in self.timed:
            return self._switch
        if role.is_setpoint:
            return self._setpoint
        if role.control == "outdoor_air":
            return self._fresh_air
        return self._reset if role.part.thermostatic else self._loop

    # Timetables

    @cached_property
    def needed(self) -> str | None:
        """When comfort counts, or failing that when people are in."""
        return timetable(self.language, self.comfort_hours) or self._occupied

    @cached_property
    def dear(self) -> str | None:
        return timetable(self.language, self.dear_hours)

    @cached_property
    def _occupied(self) -> str | None:
        return timetable(self.language, self.safety.log.column(OCCUPIED) > 0)

    @cached_property
    def _day(self) -> np.ndarray:
        return self.language.values(self.needed or ALWAYS) != 0

    @cached_property
    def _gated(self) -> list[Role]:
        return [role for role in self.roles.values() if role.gates and role.action not in self.held]

    def _ahead(self, knobs: Knobs, name: str, text: str, hours: tuple, start: float | None) -> str:
        """`text`, some time ahead. With no `start`, it begins switched off."""
        steps = self.language.steps(hours)
        texts = [self.language.shifted(text, n) for n in steps]
        if start is None:
            return knobs.choice(name, [NEVER, *texts[steps[0] == 0 :]])
        (wanted,) = self.language.steps([start])
        return knobs.choice(name, texts, int(np.abs(np.array(steps) - wanted).argmin()))

    def _on(self, knobs: Knobs, role: Role) -> str | None:
        """Optimal start and stop. None where comfort always counts."""
        if not (needed := self.needed):
            return None
        stop, others = needed, []
        # Even where CO₂ is limited: a log seldom shows how fast it rises with people and no fan.
        ventilates = role.gates and role.part.kind in ("air", "vav")
        if not ventilates or self.safety.options.cut_ventilation:
            stop = self._ahead(knobs, "stop", needed, STOP_HOURS, 0)
        elif self._occupied and (self.language.values(self._occupied) > self._day).any():
            others.append(knobs.choice("while occupied", [NEVER, self._occupied], 1))
        if self._gated:  # with its plant off, a zone that still has sun or lights may soar
            others.append(self._ahead(knobs, "run on", needed, RUN_ON_HOURS, None))
        start = self._ahead(knobs, "start", needed, START_HOURS, 1.5)
        sooner = self._ahead(knobs, "sooner", needed, EARLY_HOURS[1:], None)
        return either(stop, *others, start, both(sooner, self._far_to_go(knobs)))

    def _far_to_go(self, knobs: Knobs) -> str:
        """Whether to start sooner. Once a fan has started it stays on, so it cannot hunt."""
        language, system = self.language, self.safety.system
        zones = system.zones or language.log.signals.states
        idle = (*self.held, *self.timed)
        signs = sorted({role.sign for name, role in self.roles.items() if name not in idle})
        outdoor, tests = None if self._gated else system.weather.outdoor, []
        for sign in signs:
            sensor = language[outdoor] if outdoor else language.among(_worst(sign), zones)
            values = language.values(sensor)
            usual = np.quantile(values[~self._day], 0.5 - 0.25 * sign)
            edge = knobs.number(f"edge {sign}", grid(values.min() - 2, values.max() + 2), usual)
            tests.append(f"{sensor} {'<' if sign > 0 else '>'} {edge}")
        if self._gated:
            tests.append(f"before({self._gated[0].part.controls['running'].text}, 1)")
        return either(*tests)

    def _staged(self, knobs: Knobs, role: Role, day: str, levels: np.ndarray, night: float) -> str:
        """A level by day, a setback, and a stage between them that only a zone far off needs."""
        if (on := self._on(knobs, role)) is None or self.needed is None:
            return day
        key = self._key(role)
        setback = knobs.number(f"{key} night", levels, night)
        if role.gates:  # the stage must not start the fan
            idle = self._running(role, night)
            levels = levels[[np.array_equal(self._running(role, x), idle) for x in levels]]
        if not len(levels):
            return where(on, day, setback)
        stage = self._ahead(knobs, f"{key} stage", self.needed, EARLY_HOURS, None)
        early = knobs.number(f"{key} early", levels, np.quantile(levels, 0.5 + role.sign / 4))
        return where(on, day, where(stage, early, setback))

    def _running(self, role: Role, value: float) -> np.ndarray:
        running, log = role.part.controls["running"], self.language.log
        seen = {r: value if r.signal == role.action else log.read(r) for r in running.reads}
        return running.evaluate(seen) != 0

    def _shifted_load(self, knobs: Knobs, role: Role, most: float, sign: int) -> str:
        """Pre-heating or pre-cooling, then coasting while energy is dear: a term to add."""
        if not self.dear:
            return ""
        key, sizes = self._key(role), sign * grid(0, most, 20)
        coast = knobs.number(f"{key} coast", -sizes, 0, optional=True)
        charge = knobs.number(f"{key} charge", sizes, 0, optional=True)
        before = self._ahead(knobs, "charge", self.dear, EARLY_HOURS, 2)
        return plus(where(self.dear, coast, where(before, charge, NEVER)))

    # Sequences

    def _setpoint(self, knobs: Knobs, role: Role) -> str:
        """Setback, with optimal start and stop."""
        values, degree = self.language.log.column(role.action), self.safety.system.degree
        low, high = self.language.log.signals.actions[role.action]
        usual, night = np.median(values[self._day]), np.quantile(values, 0.5 - 0.45 * role.sign)
        levels = grid(max(usual - 2 * degree, low), min(usual + 2 * degree, high))
        day = level = knobs.number(f"{self._key(role)} day", levels, usual)
        if self.wanted:
            gap = np.median((values - self.language.log.column(self.wanted))[self._day])
            day = self._following(knobs, role, gap)
        day += self._shifted_load(knobs, role, 2 * degree, role.sign)
        # However mild the logged nights, a setback must hold the safe range in any weather.
        floor, ceiling = self._safe(role)
        deepest = min(
            max(night - role.sign * 5 * degree, min(floor, night), low), max(ceiling, night), high
        )
        text = self._staged(
            knobs, role, day, grid(min(deepest, usual), max(deepest, usual), 50), night
        )
        shifted = day != level  # a level alone is within the bounds
        return clipped(text, number(low), number(high)) if shifted else text

    def _loop(self, knobs: Knobs, role: Role) -> str:
        """A weather curve, with proportional feedback on a target that is set back."""
        language, degree = self.language, self.safety.system.degree
        key, (low, high) = self._key(role), self._reach(role)
        zones = role.part.zones or language.log.signals.states
        sensor = language.among("mean", zones)
        felt, values = language.values(sensor), language.log.column(role.action)
        if len(zones) > 1:
            worst = language.among(_worst(role.sign), zones)
            sensor = knobs.choice(f"sensor {zones}", [sensor, worst])
        usual, night = np.median(felt[self._day]), np.quantile(felt, 0.5 - 0.45 * role.sign)
        day = knobs.number(f"{key} day", grid(usual - 2 * degree, usual + 2 * degree), usual)
        if self.wanted:
            day = self._following(knobs, role, 0)
        deepest = self._safe(role)[role.sign < 0]
        target = self._staged(
            knobs, role, day, grid(min(deepest, usual), max(deepest, usual), 50), night
        )
        # A higher temperature warms, whichever way the part works. A wider valve does more.
        warms = 1 if role.control == "supply_temp" or low < 0 else role.sign
        per_kelvin = (high - low) / degree
        seen = abs(np.polyfit(felt[self._day], values[self._day], 1)[0]) if np.ptp(felt) else 0
        start = max(seen, 0.05 * per_kelvin)
        gain = knobs.number(f"{key} gain", gains(0.01 * per_kelvin, per_kelvin), start)
        error = f"({target} - {sensor})" if warms > 0 else f"({sensor} - {target})"
        text = self._curve(knobs, role, warms) + plus(gain, error)
        if sunny := self.safety.system.weather.sunny:
            sun = language.among("sum", sunny)
            size = (high - low) / language.values(sun).max()
            text += plus(
                knobs.number(f"{key} sun", -warms * gains(0.03 * size, size), 0, True), sun
            )
        text += self._shifted_load(knobs, role, high - low, warms * role.sign)
        return self._damped(knobs, role, text)

    def _reset(self, knobs: Knobs, role: Role) -> str:
        """For what feeds zones that have thermostats: reset by weather, demand and time of day."""
        language, degree = self.language, self.safety.system.degree
        key, (low, high) = self._key(role), self._reach(role)
        warms = 1 if role.control == "supply_temp" else role.sign
        more, text = warms * role.sign, self._curve(knobs, role, warms)
        setpoint = role.part.controls["heating_setpoint" if role.sign > 0 else "cooling_setpoint"]
        aim = setpoint.text if setpoint.text.isidentifier() else f"({setpoint.text})"
        if any(read.signal in language.log.signals.actions for read in setpoint.reads):
            aim = f"before({setpoint.text}, 1)"
        worst = language.among(_worst(role.sign), role.part.zones)
        lack = f"{aim} - {worst}" if role.sign > 0 else f"{worst} - {aim}"
        per_kelvin = (high - low) / degree
        demand = knobs.number(f"{key} demand", more * gains(0.05 * per_kelvin, per_kelvin), 0, True)
        text += plus(demand, f"max({lack}, 0)")
        if needed := self.needed:
            sizes = more * grid(0, 0.6 * (high - low), 20)
            opens = self._ahead(knobs, "boost from", needed, EARLY_HOURS, 3)
            closes = self._ahead(knobs, "boost until", needed, (1, 0.5, 0, -0.5, -1, -2, -3), -1)
            boost = knobs.number(f"{key} boost", sizes, 0, optional=True)
            text += plus(where(f"({opens}) and not ({closes})", boost, NEVER))
            setback = knobs.number(f"{key} night", -sizes, 0, optional=True)
            text += plus(where(self._on(knobs, role) or NEVER, NEVER, setback))
        return self._damped(knobs, role, text + self._shifted_load(knobs, role, high - low, more))

    def _switch(self, knobs: Knobs, role: Role) -> str:
        values = self.language.log.column(role.action)
        running = self.language.log.evaluate(role.part.controls["running"]) != 0
        on, off = (number(np.median(values[r] if r.any() else values)) for r in (running, ~running))
        return where(test, on, off) if (test := self._on(knobs, role)) else on

    def _fresh_air(self, knobs: Knobs, role: Role) -> str:
        """Outdoor air while people are in and, where CO₂ is limited, as it demands."""
        language, key = self.language, self._key(role)
        values, (low, high) = language.log.column(role.action), self._reach(role)
        occupied = (self.safety.log.column(OCCUPIED) > 0) & (values > 0)
        usual = values[occupied].mean() if occupied.any() else values.max()
        quantities = self.safety.system.quantities
        co2 = [name for name in language.log.signals.states if quantities.get(name) == "co2"]
        if any(part.reads(role.action) for part in self.safety.ventilated):
            text = number(min(usual * 1.005, high), 3)
        elif co2 and self.safety.air_quality_limited:
            sensor = language.among("max", co2)
            level = language.values(sensor)
            size = (high - low) / np.ptp(level)
            least = knobs.number(f"{key} least", grid(low, high, 20), usual / 2)
            edge = knobs.number(
                f"{key} edge", grid(level.min(), level.max()), level[self._day].mean()
            )
            gain = knobs.number(f"{key} gain", gains(0.3 * size, 12 * size), 2 * size, True)
            demand = (least + plus(gain, f"max({sensor} - {edge}, 0)")).removeprefix("0 + ")
            text = least if gain == NEVER else f"min({demand}, {number(high, 3)})"
        else:
            text = knobs.number(f"{key} day", grid(low, high), usual)
        test = self._occupied or self.needed
        return where(test, text, number(values.min())) if test else text

    # Terms

    def _curve(self, knobs: Knobs, role: Role, warms: int) -> str:
        language, key, (low, high) = self.language, self._key(role), self._reach(role)
        values = language.log.column(role.action)
        alike = any(role.action in group for group in self.safety.system.alike)
        own = key if alike or len(self.roles) > OWN_LEVELS else role.action
        levels = grid(low - (high - low) / 2, high, 100)
        level = knobs.number(f"{own} level", levels, values[self._day].mean())
        if not (outdoor := self.safety.system.weather.outdoor):
            return level
        weather = language.log.column(outdoor)
        size, middle = (high - low) / np.ptp(weather), round(weather.mean())
        logged = -warms * np.polyfit(weather[self._day], values[self._day], 1)[0]
        slope = knobs.number(f"{key} slope", gains(0.04 * size, 2 * size), logged, optional=True)
        colder, warmer = (
            f"({middle} - {language[outdoor]})",
            f"({language[outdoor]}{plus(str(-middle))})",
        )
        return level + plus(slope, colder if warms > 0 else warmer)

    def _following(self, knobs: Knobs, role: Role, gap: float) -> str:
        """The logged setpoint, read ahead of a start, plus an offset."""
        name, degree = self.language[self.wanted or ""], self.safety.system.degree
        coming = self._ahead(knobs, "setpoint", name, START_HOURS, 1.5)
        offset = knobs.number(
            f"{self._key(role)} offset", gap // 1 + grid(-2 * degree, 3 * degree), gap
        )
        return f"{_worst(-role.sign)}({name}, {coming}){plus(offset)}"

    def _damped(self, knobs: Knobs, role: Role, text: str) -> str:
        """Within its ends, of which one caps the peak, and filtered so that it does not hunt."""
        key, (low, high) = self._key(role), self._reach(role)
        ends = grid(low, high, 20)
        least = knobs.number(f"{key} least", np.append(ends[: len(ends) // 2], low), low)
        most = knobs.number(f"{key} most", np.append(ends[len(ends) // 2 :], high), high)
        text = clipped(text, least, most)
        kept = knobs.number(f"{key} filter", np.array([0.2, 0.4, 0.6, 0.7, 0.8, 0.9]), 0, True)
        last = f"before({self.language[role.action]}, 1)"
        return text if kept == NEVER else f"{kept} * {last} + (1 - {kept}) * {text}"

    def _key(self, role: Role) -> str:
        """Actions with one key share their knobs."""
        return f"{role.control} {role.sign} {self.language.log.signals.actions[role.action]}"

    def _reach(self, role: Role) -> tuple[float, float]:
        """The values that the log speaks for."""
        log = self.language.log
        like = tuple(
            name for name, each in self.roles.items() if self._key(each) == self._key(role)
        )
        (low, high), values = log.signals.actions[role.action], log.matrix(like)
        ends = values.min() - BEYOND * (high - low), values.max() + BEYOND * (high - low)
        return max(low, float(number(ends[0], 3))), min(high, float(number(ends[1], 3)))

    def _safe(self, role: Role) -> tuple[float, float]:
        """A little inside the safe range of every zone that it serves."""
        ends = np.array([self.safety.ranges[z] for z in role.part.zones or self.safety.ranges])
        zones = self.language.log.matrix(role.part.zones or self.language.log.signals.states)
        degree = self.safety.system.degree
        low = max(ends[:, 0].min() + 0.3 * degree, zones.min() - 10 * degree)
        return low, min(ends[:, 1].max() - 0.3 * degree, zones.max() + 10 * degree)


def _worst(sign: int) -> str:
    return "min" if sign > 0 else "max"
