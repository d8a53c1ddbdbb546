"""What every learned controller keeps to, whatever the study's costs leave out.

Each safeguard is a cost with a limit, so it is simulated beside the study's own.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forerun.core.costs import Cost
from forerun.core.equipment import Part
from forerun.core.expressions import Expression
from forerun.core.parser import template
from forerun.core.safeguards import Safeguards
from forerun.core.signals import AS_LOGGED, Read
from forerun.core.tree import Node, Number, Signal, call, map_reads
from forerun.dynamics.system.system import System
from forerun.estimators.building.baseline import baseline
from forerun.logs.log import Log
from forerun.policies.stored.supervisor import Climate

FROST = 8.0  # °C
OTHER_MARGIN = 0.125  # of a CO₂ or humidity reading's logged range, for each K of `zone_margin`
STRAY = 0.1  # K past the safe range, on the worst step, that counts as a model's noise
BRIEF = 900  # seconds. One such step beyond it, alone, is a spike in the sensor or in a model
CUT = 0.002  # the share of occupied hours' ventilation that may go
ZONE_ROOM, TRAVEL_ROOM = 0.3, 0.07  # in K, and as a share of the limit
OCCUPIED = "@occupied"


@dataclass(frozen=True)
class Safeguard:
    cost: Cost
    limit: float
    room: float  # what a search leaves unused, for the days that it does not see
    promise: str  # in words
    key: str  # that relaxes it


@dataclass(frozen=True, eq=False)
class Safety:
    log: Log  # with the column OCCUPIED
    system: System
    options: Safeguards
    air_quality_limited: bool

    @classmethod
    def of(
        cls,
        log: Log,
        system: System,
        options: Safeguards,
        limited: Iterable[Cost],
        comfort_hours: np.ndarray,
    ) -> "Safety":
        people = [name for name in log.signals.given if system.quantities.get(name) == "occupancy"]
        occupied = comfort_hours | ~comfort_hours.any()
        if people:
            occupied = (log.matrix(tuple(people)) > 0).any(1)
        read = {read.signal for cost in limited for read in cost.expression.reads}
        co2 = any(system.quantities.get(name) == "co2" for name in read)
        columns = {**log.columns, OCCUPIED: occupied.astype(float)}
        return cls(replace(log, columns=columns), system, options, co2)

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Where each state must stay."""
        found, degree, margin = {}, self.system.degree, self.options.zone_margin
        frost = self.options.frost
        if frost is None:
            frost = (FROST - self.system.celsius(np.zeros(1)).item()) * degree
        for name in self.log.signals.states:
            low, high = np.quantile(self.log.column(name), [0.001, 0.999]).tolist()
            beyond = min(margin, 1e6) * self.unit(name)
            least = frost if name in self.system.zones else -np.inf
            found[name] = max(low - beyond, least), high + beyond
        return found

    def unit(self, state: str) -> float:
        """A kelvin, or what stands for one in a CO₂ or humidity reading."""
        if state in self.system.zones:
            return self.system.degree
        return OTHER_MARGIN * float(np.ptp(self.log.column(state))) or 1.0

    @cached_property
    def travel(self) -> dict[str, float]:
        """How far each action may move in a mean day."""
        today = baseline(self.log, {name: travel_of(name) for name in self.log.signals.actions})
        return {
            name: min(
                max(min(self.options.travel, 1e9) * today[name], self.options.sweeps * (b - a)),
                1e12,
            )
            for name, (a, b) in self.log.signals.actions.items()
        }

    @cached_property
    def ventilated(self) -> list[Part]:
        """The parts whose fresh air an action could cut, and must not."""
        if self.options.cut_ventilation or self.air_quality_limited:
            return []
        return [
            part
            for part in self.system.parts
            if part.kind in ("air", "vav")
            and any(read.signal in self.log.signals.actions for read in _air(part).reads)
        ]

    @cached_property
    def safeguards(self) -> dict[str, Safeguard]:
        return {f"@safe {i}": each for i, each in enumerate(self._safeguards())}

    def climate(self) -> Climate | None:
        """The weather that a certificate from this log covers."""
        if not (outdoor := self.system.weather.outdoor):
            return None
        values, margin = self.log.column(outdoor), self.options.weather_margin * self.system.degree
        covered = np.array([np.floor(values.min() - margin), np.ceil(values.max() + margin)])
        zones = self.system.zones
        safe = np.array([self.ranges[zone] for zone in zones]).reshape(-1, 2)
        reads = tuple(map(Read, zones))
        return Climate(Read(outdoor), self.system.scale, covered.clip(-1e9, 1e9), reads, safe)

    def _safeguards(self) -> Iterator[Safeguard]:
        yield self._staying()
        for name, most in self.travel.items():
            promise = f"{name} travels at most {most:.3g} a day"
            yield Safeguard(travel_of(name), most, TRAVEL_ROOM * most or 1.0, promise, "travel")
        for part in self.ventilated:
            yield self._ventilating(part)

    def _staying(self) -> Safeguard:
        """Negative inside the range. Where today's controller went further, a candidate may too."""
        text = "max(min(low, was) - x, x - max(high, was)) / unit"
        terms = []
        for name, (low, high) in self.ranges.items():
            numbers = {"low": low, "high": high, "unit": self.unit(name)}
            terms.append(template(text, {"x": name, "was": AS_LOGGED + name}, numbers))
        ends = np.array([self.ranges[zone] for zone in self.system.zones or self.ranges])
        promise = f"zones stay from {ends[:, 0].min():.3g} to {ends[:, 1].max():.3g}"
        beyond = call("max", *terms)
        if self.log.step <= BRIEF:
            before = map_reads(beyond, lambda read: read._replace(offset=read.offset - 1))
            beyond = call("min", beyond, before)
        worst = Cost(Expression("straying", beyond), "max", quantile=1.0)
        return Safeguard(worst, STRAY, ZONE_ROOM, promise, "zone_margin")

    def _ventilating(self, part: Part) -> Safeguard:
        """While people are in, as much air as today on that step, or as today's mean."""
        air, occupied = _air(part), self.log.column(OCCUPIED) > 0
        logged = self.log.evaluate(air)
        usual = float(logged[occupied & (logged > 0)].mean()) if logged[occupied].any() else 0.0
        was = map_reads(air.tree, self._as_logged)
        lack = call("subtract", call("min", was, Number(usual)), air.tree)
        cut = call("multiply", Signal(Read(OCCUPIED)), call("max", lack, Number(0)))
        limit = CUT * usual * occupied.mean() * self.log.steps_per_day or 1.0
        promise = f"{part.name} ventilates in occupied hours as today"
        return Safeguard(Cost(Expression("cut", cut)), limit, limit / 4, promise, "cut_ventilation")

    def _as_logged(self, read: Read) -> Read:
        is_action = read.signal in self.log.signals.actions
        return read._replace(signal=AS_LOGGED + read.signal) if is_action else read


def travel_of(action: str) -> Cost:
    return Cost(Expression("travel", template("abs(x - before(x, 1))", {"x": action})))


def _air(part: Part) -> Expression:
    tree: Node = Number(1)
    if "outdoor_air" in part.controls:
        tree = part.controls["outdoor_air"].tree
    if "running" in part.controls:
        tree = call("where", part.controls["running"].tree, tree, Number(0))
    return Expression("air", tree)
