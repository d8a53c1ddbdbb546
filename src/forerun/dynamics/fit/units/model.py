"""What the meters should read, given the heat that each zone needed.

A zone whose thermostats were idle must have needed none, and the heat of the others adds up to the
meters. Both are equations on logged temperatures, so the fit needs no simulation.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from forerun.dynamics.equipment.radiator import Radiator
from forerun.dynamics.equipment.source import SourceLaw
from forerun.dynamics.equipment.sources import source_law
from forerun.dynamics.equipment.unit import Conditions, UnitLaw
from forerun.dynamics.fit.units.parameters import Parameters
from forerun.dynamics.fit.units.units import Unit
from forerun.dynamics.rollout.units import draws

ByZone = Float[np.ndarray, "rows zones"]
SLACK = 0.4  # of heat: a heater that seems to cool by more than this is not noise
STEP = 1e-5  # of finite differences


@dataclass(eq=False)
class Record:
    """A unit on some rows of the log, over all the zones of its cluster."""

    unit: Unit
    serves: Bool[np.ndarray, " zones"]
    now: Conditions
    gap: dict[int, ByZone]  # by sign: how far each zone ends on the easy side of its setpoint
    may: dict[int, Bool[np.ndarray, "rows zones"]]  # where its thermostat may have been at work
    fixed: dict[object, dict[str, float]]  # parameters of "law", 1 and -1 that the log sets alone
    # Where a radiator's valve was wide open, so that the water alone set its heat.
    full: dict[int, Bool[np.ndarray, "rows zones"]] = field(default_factory=dict)
    # Where a zone was still held at its earlier setpoint.
    waiting: dict[int, Bool[np.ndarray, "rows zones"]] = field(default_factory=dict)

    def on(self, rows: np.ndarray) -> "Record":
        now = Conditions(*(np.asarray(each)[rows] for each in self.now))
        by_sign = self.gap, self.may, self.full, self.waiting
        gap, may, full, waiting = ({s: each[rows] for s, each in d.items()} for d in by_sign)
        return Record(self.unit, self.serves, now, gap, may, self.fixed, full, waiting)

    def priors(self) -> dict[object, Mapping[str, Any]]:
        sources = {sign: source_law(self.unit.source(sign), sign > 0)[1] for sign in (1, -1)}
        metered = {s: each for s, each in sources.items() if self.unit.meters[(1 - s) // 2]}
        return dict([("law", self.unit.priors), *metered.items()])

    def laws(self, values: Mapping[object, Any]) -> tuple[UnitLaw, SourceLaw, SourceLaw]:
        priors = self.priors()

        def own(key: object) -> dict[str, Any]:
            return self.fixed[key] | {n: values[self.unit, key, n] for n in priors.get(key, ())}

        heating, cooling = (source_law(self.unit.source(s), s > 0)[0](**own(s)) for s in (1, -1))
        return self.unit.law(**own("law")), heating, cooling


class Zones(NamedTuple):
    unexplained: ByZone  # the need that no thermostat could have met
    passive: ByZone
    demand: list[dict[int, ByZone]]  # for each unit and sign
    flows: list[Any]


class Slopes(NamedTuple):
    """Of the meters and of the zones' unexplained need."""

    need: Float[np.ndarray, "rows zones meters"]
    unmet: ByZone  # the unexplained need's slope on the need
    meters: dict[object, Float[np.ndarray, "rows places meters"]]
    zones: dict[object, ByZone]


@dataclass(eq=False)
class Model:
    records: list[Record]
    end: ByZone
    parameters: Parameters
    shows: list[tuple[int, int]]  # each load, three to a unit, and a meter on which it may show
    meters: int

    def on(self, rows: np.ndarray) -> "Model":
        records = [each.on(rows) for each in self.records]
        return Model(records, self.end[rows], self.parameters, self.shows, self.meters)

    @property
    def idle(self) -> Bool[np.ndarray, "rows zones"]:
        return ~np.any([may for each in self.records for may in each.may.values()], axis=0)

    @property
    def known(self) -> Bool[np.ndarray, "rows zones"]:
        """Where a zone's heat is known without a meter."""
        return np.any([self.idle, *(full for e in self.records for full in e.full.values())], 0)

    def values(self, vector: np.ndarray) -> dict[object, np.ndarray]:
        return {name: vector[index] for name, index in self.parameters.index.items()}

    def zones(self, values: Mapping[object, Any], need: ByZone) -> Zones:
        laws = [each.laws(values)[0] for each in self.records]
        passive = np.zeros_like(need)
        for law, each in zip(laws, self.records, strict=True):
            gain, conductance = law.exchange(each.now)
            passive += each.serves * (gain - conductance * self.end)
        active = need - passive
        count = {s: sum(each.may.get(s, 0) for each in self.records) + 0 * active for s in (1, -1)}
        # Noise is not cut off at zero, which would bias the sum, unless the other side takes it.
        share = {
            sign: np.where((count[-sign] > 0) & (sign * active < 0), 0, sign * active)
            / np.maximum(count[sign], 1)
            for sign in (1, -1)
        }
        demand = [{s: share[s] * may for s, may in each.may.items()} for each in self.records]
        flows = [
            law.flows(each.now, self.end, own.get(1, 0 * need), own.get(-1, 0 * need))
            for law, each, own in zip(laws, self.records, demand, strict=True)
        ]
        least, most = (
            np.where(count[-sign] > 0, np.inf, SLACK * (count[sign] > 0)) for sign in (1, -1)
        )
        given = np.clip(active, -least, most)
        for law, each in zip(laws, self.records, strict=True):
            for sign, full in each.full.items():
                assert isinstance(law, Radiator)
                rated = sign * law.rated * law.reach(each.now)[(1 - sign) // 2]
                given = np.where(full & (count[sign] == 1), rated, given)
        return Zones(active - given, passive, demand, flows)

    def means(self, values: Mapping[object, Any], flows: list[Any]) -> list[Any]:
        sizes = [values["size"] * each.serves for each in self.records]
        return [
            type(own)(*(flow @ size / size.sum() for flow in own))
            for own, size in zip(flows, sizes, strict=True)
        ]

    def draws(
        self, values: Mapping[object, Any], means: list[Any]
    ) -> Float[np.ndarray, "rows loads"]:
        columns = []
        for each, mean in zip(self.records, means, strict=True):
            weather = (np.asarray(each.now.outdoor)[:, 0], np.asarray(each.now.moisture)[:, 0])
            size = values["size"] @ each.serves
            columns += [size * draw for draw in draws(*each.laws(values), mean, *weather, np)]
        return np.column_stack(columns)

    def levels(self, values: Mapping[object, Any]) -> Float[np.ndarray, "loads meters"]:
        levels = np.zeros((3 * len(self.records), self.meters))
        for place in self.shows:
            levels[place] = values["level", place][0]
        return levels

    def read(
        self, values: Mapping[object, Any], means: list[Any]
    ) -> Float[np.ndarray, "rows meters"]:
        return self.draws(values, means) @ self.levels(values)

    def slopes(self, values: Mapping[object, Any], need: ByZone, only_need: bool = False) -> Slopes:
        """By finite differences. A zone's flows depend on it alone, so all zones move at once."""
        zones = self.zones(values, need)
        means = self.means(values, zones.flows)
        drawn, levels = self.draws(values, means), self.levels(values)
        reading, size, on_mean = drawn @ levels, values["size"], []
        for index, mean in enumerate(means):
            nudged = (mean._replace(**{name: getattr(mean, name) + STEP}) for name in mean._fields)
            others = ([*means[:index], each, *means[index + 1 :]] for each in nudged)
            on_mean.append([(self.read(values, each) - reading) / STEP for each in others])

        def through(changes: list[Any], weights: np.ndarray) -> np.ndarray:
            total = np.zeros((*need.shape, self.meters))
            for each, own, slopes in zip(self.records, changes, on_mean, strict=True):
                share = weights * each.serves / (size @ each.serves)
                for change, slope in zip(own, slopes, strict=True):
                    total += (change * share)[..., None] * slope[:, None]
            return total

        def change(moved: Zones) -> list[Any]:
            pairs = zip(moved.flows, zones.flows, strict=True)
            return [[(a - b) / STEP for a, b in zip(*pair, strict=True)] for pair in pairs]

        more = self.zones(values, need + STEP)
        on_need = through(change(more), size), (more.unexplained - zones.unexplained) / STEP
        if only_need:
            return Slopes(*on_need, {}, {})
        apart = [
            [flow - middle[:, None] for flow, middle in zip(own, mean, strict=True)]
            for own, mean in zip(zones.flows, means, strict=True)
        ]
        meters: dict[object, np.ndarray] = {"size": through(apart, np.ones(len(size)))}
        for index, each in enumerate(self.records):
            own = drawn[:, 3 * index : 3 * index + 3] @ levels[3 * index : 3 * index + 3]
            meters["size"] += own[:, None] * (each.serves / (size @ each.serves))[:, None]
        for load, meter in self.shows:
            meters["level", (load, meter)] = drawn[:, load, None, None] * np.eye(self.meters)[meter]
        unexplained: dict[object, ByZone] = {}
        for each in self.records:
            for key, name in ((key, name) for key, own in each.priors().items() for name in own):
                label = each.unit, key, name
                other = {**values, label: values[label] + STEP}
                moved = self.zones(other, need) if key == "law" else zones
                if (effect := moved.unexplained - zones.unexplained).any():
                    unexplained[label] = effect / STEP
                if len(values[label]) > 1:
                    meters[label] = through(change(moved), size)
                else:
                    after = self.read(other, self.means(other, moved.flows))
                    meters[label] = (after - reading)[:, None] / STEP
        return Slopes(*on_need, meters, unexplained)
