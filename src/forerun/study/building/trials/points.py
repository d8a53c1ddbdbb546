"""Signals as the automation system knows them, since a work order is carried out there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forerun.core.equipment import Part
from forerun.core.tree import Signal
from forerun.dynamics.system.system import USUAL_SPANS, System
from forerun.logs.points import units
from forerun.logs.points.formulas import ingredients
from forerun.logs.points.vocabulary import suggests
from forerun.study.building.study import BuildingStudy


@dataclass(frozen=True)
class Point:
    """Its logged value is `zero + gain *` the study's."""

    name: str
    unit: str
    gain: float = 1.0
    zero: float = 0.0

    @classmethod
    def of(cls, study: BuildingStudy, signal: str) -> "Point":
        """A signal that the study computes keeps the study's name and unit."""
        reading, unit = study.reading, study.log.signals.units.get(signal, "")
        assert reading
        settings = reading.recipe.points.get(signal)
        if signal not in reading.exported or (settings and settings.formula is not None):
            return cls(signal, unit)
        name, exported = reading.exported[signal]
        if settings is None:
            return cls(name, unit)
        if settings.reading in ("counter", "total"):
            return cls(name, exported or "")
        scaled = (abs(settings.scale), settings.offset) != (1, 0)
        source = settings.logged_unit or (None if scaled else exported) or unit
        ends = (units.convert(np.arange(2.0), unit, source) - settings.offset) / settings.scale
        shown = (exported or "") if scaled else source
        return cls(name, shown, float(ends[1] - ends[0]), float(ends[0]))

    @property
    def label(self) -> str:
        named = not self.unit or units.in_header(self.name) == self.unit
        return self.name if named else f"{self.name} ({self.unit})"

    def logged(self, value: float) -> float:
        return self.zero + self.gain * value

    def span(self, low: float, high: float) -> list[float]:
        return sorted(map(self.logged, (low, high)))

    def amount(self, logged: float) -> str:
        return f"{logged:.4g} {self.unit}".strip()


def with_units(study: BuildingStudy, system: System) -> BuildingStudy:
    """Where neither the log nor the study names a unit, the one that the plant implies."""
    signals = study.log.signals
    # A blind log can pass any command off as a temperature, so the study or the name must agree.
    named = [n for n in signals.actions if suggests(n, "temperature") or suggests(n, "setpoint")]
    temperatures = _temperatures(study.log.equipment) | (_temperatures(system.parts) & set(named))
    implied = {n: "%" for n, ends in signals.actions.items() if ends == (0, 100) and n not in named}
    implied |= dict.fromkeys([*system.zones, *temperatures], system.scale)
    signals = replace(signals, units={**implied, **signals.units})
    return replace(study, log=replace(study.log, signals=signals))


def _temperatures(parts: Sequence[Part]) -> set[str]:
    controls = [part.controls[key] for part in parts for key in USUAL_SPANS if key in part.controls]
    return {each.reads[0].signal for each in controls if isinstance(each.tree, Signal)}


def conversions(study: BuildingStudy) -> list[str]:
    """How to get from a point to what a rule reads or sets, where the two differ."""
    signals = study.log.signals
    points = {name: Point.of(study, name) for name in (*signals.actions, *signals.states[:1])}
    return [
        f"{name} = {1 / it.gain:.4g} * {it.name} {-it.zero / it.gain:+z.4g}"
        for name, it in points.items()
        if (it.gain, it.zero) != (1, 0)
    ]


def behind(study: BuildingStudy, signals: tuple[str, ...]) -> list[Point]:
    """The trended points that the signals are made of. A timetable or a weather file is none."""
    reading = study.reading
    assert reading
    names = (n for each in signals for n in ingredients(each, reading.recipe.points, study.title))
    return [Point.of(study, name) for name in dict.fromkeys(names) if name in reading.exported]
