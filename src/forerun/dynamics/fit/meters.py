"""How each meter follows the plant: its heat, what its sources draw for that, and its fans."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forerun.core.equipment import Source
from forerun.dynamics.equipment.boiler import Boiler
from forerun.dynamics.equipment.emitter import Emitter, FittedSource
from forerun.dynamics.equipment.source import Plain, SourceLaw
from forerun.dynamics.fit.duties import Ventilation, fan_loads, meter_of, source_of, travel
from forerun.dynamics.fit.emitters import polarity
from forerun.dynamics.fit.gains import add_gains
from forerun.dynamics.fit.least_squares import Terms, blocks, solve
from forerun.dynamics.fit.metered import MAX_SHARING
from forerun.dynamics.fit.resolution import windows
from forerun.dynamics.fit.sources import conditions, fit_source, law_of, typical
from forerun.dynamics.system.system import System
from forerun.dynamics.zones.lags import bank, within
from forerun.logs.log import Log

# A load is (emitter, "heat"), (emitter, "draw"), or the expression for a fan's power.
Load = Hashable


@dataclass(frozen=True, eq=False)
class Meter:
    """A meter that holds other loads too, at the resolution that it has."""

    log: Log
    system: System
    name: str

    @cached_property
    def sign(self) -> int:
        return polarity(self.log.column(self.name))

    @cached_property
    def starts(self) -> np.ndarray | None:
        return windows(self.log, self.name)

    @cached_property
    def stated(self) -> bool:
        """Whether the study puts some part on it, and none that has a thermostat."""
        named = [
            part
            for part in self.system.parts
            if self.name in (part.fan, *(s.meter for s in (part.heating, part.cooling) if s))
        ]
        return bool(named) and not any(part.thermostatic for part in named)

    def summed(self, values: np.ndarray) -> np.ndarray:
        return values if self.starts is None else np.add.reduceat(values, self.starts)

    def others(self, log: Log) -> Terms:
        """What the other loads follow. Where the plant is stated, that is not the outdoor air."""
        terms, weather = Terms(), self.system.weather
        if self.starts is not None and len(self.starts) < 20 * len(self.log.dates):
            terms.add("days", np.column_stack([np.ones(len(log)), log.column("weekday") < 5]))
            terms.add("gains", log.matrix(tuple(weather.others)))
        elif self.stated:
            add_gains(terms, log, replace(weather, outdoor=None, sunny=()))
        else:
            add_gains(terms, log, weather.without_outdoor())
        return terms

    @cached_property
    def _basis(self) -> np.ndarray:
        vectors, sizes, _ = np.linalg.svd(
            self.summed(self.others(self.log).matrix()), full_matrices=False
        )
        return vectors[:, sizes > 1e-9 * sizes[0]]

    def errors(self, loads: Sequence[np.ndarray]) -> np.ndarray:
        """What the meter reads that these loads and the other ones do not account for."""
        matrix = self.summed(np.column_stack([-self.sign * self.log.column(self.name), *loads]))
        matrix = matrix - self._basis @ (self._basis.T @ matrix)
        return matrix @ solve(matrix.T @ matrix, [True] * len(matrix.T), np.eye(len(matrix.T))[0])

    def fans(self, emitters: Sequence[Emitter]) -> dict[Load, np.ndarray]:
        """Of the parts whose fan is stated to be here, or of any if nothing is stated."""
        own = self.system.part_of.get(self.name)
        names = {each.part.name for each in emitters if not each.part.thermostatic}
        guessed = not self.stated and len(names) <= MAX_SHARING
        return {
            load: self.log.evaluate(load)
            for part in self.system.parts
            if part.name in names
            and (part.fan == self.name or (guessed and not part.fan and own in (None, part.name)))
            for load in fan_loads(self.log, part)
        }

    def loads(self, emitters: Sequence[Emitter]) -> dict[Load, np.ndarray]:
        """Every load that may show on it."""
        found, own = self.fans(emitters), self.system.part_of.get(self.name)
        for each in (each for each in emitters if not isinstance(each.part, Ventilation)):
            named = meter_of(each.part)
            if named == self.name:
                kinds = ["draw" if each.source else "heat"]
            elif each.part.fan == self.name:  # a fan that cycles with the load
                kinds = ["heat"]
            elif (named and self.stated) or own not in (None, each.part.name):
                kinds = []
            else:
                kinds = ["heat", "draw"] if each.source else ["heat"]
            for kind in kinds:
                found[each, kind] = load_of(self.log, self.system, each, kind)
        return found


def load_of(
    log: Log, system: System, emitter: Emitter, kind: str, member: int | None = None
) -> np.ndarray:
    if kind == "heat" or not (source := emitter.source):
        return emitter.heat
    law = source.best if member is None else source.members[member]
    return np.asarray(law.draw(emitter.heat, *conditions(log, system, emitter.part, emitter.sign)))


def with_source(
    log: Log,
    system: System,
    emitter: Emitter,
    plant: Sequence[Emitter] | None,
    members: int,
    rng: np.random.Generator,
) -> Emitter:
    """Give a source to an emitter that has none yet.

    `plant` is the likeliest reading of each duty. Without it, the prior stands.
    """
    part, stated = emitter.part, source_of(emitter.part)
    if emitter.source or isinstance(part, Ventilation) or emitter.heat.min() < 0:
        return emitter
    under, size = conditions(log, system, part, emitter.sign), typical(emitter.heat)
    law, priors = law_of(stated or Source("compressor"), emitter.sign)

    def sized(**values: float) -> SourceLaw:
        return law(typical=size, **values)

    if plant is None:
        return replace(emitter, source=fit_source(sized, priors, None, members, rng))
    if stated and stated.meter and priors:
        meter = Meter(log, system, stated.meter)
        others = [e for e in plant if (e.part.name, e.sign) != (part.name, emitter.sign)]
        beside = [*(meter.loads(others) | meter.fans([emitter])).values()]

        def errors(source: SourceLaw) -> np.ndarray:
            return meter.errors([np.asarray(source.draw(emitter.heat, *under)), *beside])

        return replace(emitter, source=fit_source(sized, priors, errors, members, rng))
    if stated or len(plant) > MAX_SHARING:
        return emitter
    if set(log.signals.meters) - {each.meter for each in (*plant, emitter)} or (
        log.signals.meters and not emitter.meter
    ):
        # Some meter is no emitter's heat, and a compressor may stand behind it.
        return replace(emitter, source=fit_source(sized, priors, None, members, rng))
    if emitter.meter and emitter.sign > 0 and "supply_temp" in part.controls:
        # No log tells a heat meter from the gas meter of a boiler that condenses.
        boilers = tuple(Boiler(size, 0.0, 1.2 * (n % 8 == 1)) for n in range(members))
        return replace(emitter, source=FittedSource(Plain(), boilers), drawn=True)
    return emitter


def fit_meter(
    log: Log, system: System, name: str, emitters: Sequence[Emitter], resamples: np.ndarray
) -> dict[Load, np.ndarray]:
    """The meter's change for a unit of each load, on each resample."""
    members = range(len(resamples))

    def sizes(each: Emitter, kind: str) -> np.ndarray:
        """Each member's source draws as much over the log as the likeliest does."""
        if kind == "heat":
            return np.ones(len(members))
        totals = [load_of(log, system, each, kind, n).sum() + 1e-12 for n in (None, *members)]
        return totals[0] / np.array(totals[1:])

    direct = [(e, "draw" if e.drawn else "heat") for e in emitters if e.meter == name]
    gains: dict[Load, np.ndarray] = {load: np.full(len(members), load[0].share) for load in direct}
    meter = Meter(log, system, name)
    if not direct or meter.stated:
        known = sum(each.share * load_of(log, system, each, kind) for each, kind in direct)
        loads = meter.loads([each for each in emitters if each.meter != name])
        gains |= _regress(meter, log.column(name) - known, loads | meter.fans(emitters), resamples)
    return {
        load: gain * sizes(*load) if isinstance(load, tuple) else gain
        for load, gain in gains.items()
    }


def _regress(
    meter: Meter, reading: np.ndarray, loads: dict[Load, np.ndarray], resamples: np.ndarray
) -> dict[Load, np.ndarray]:
    if not loads:
        return {}
    log, terms = meter.log, meter.others(meter.log)
    terms.add("meter", -meter.sign * reading, positive=True)
    # A meter may trail the heat a little; its whole response is counted at once.
    lags = within(log.step, 0.6) if len(loads) < 9 and meter.starts is None else 1
    for load, values in loads.items():
        signed = isinstance(load, tuple) and travel(log, load[0].part)[0] < 0
        terms.add(load, bank(log, values)[:, :lags], positive=not signed)
    matrix = meter.summed(terms.matrix())
    rows = np.arange(len(log)) if meter.starts is None else meter.starts
    grams = np.array([p.T @ p for p in np.split(matrix, np.searchsorted(rows, blocks(log)[1:-1]))])

    def refits(positive: np.ndarray) -> dict[Load, np.ndarray]:
        unit = terms.pick("meter")
        thetas = np.array([solve(np.tensordot(n, grams, 1), positive, unit) for n in resamples])
        return {load: thetas[:, terms.places[load]].sum(1) for load in loads}

    positive = np.array(terms.positive)
    gains = refits(positive)
    for load in (load for load in loads if isinstance(load, tuple) and len(loads) < 9):
        own = [each for each in loads if not isinstance(each, tuple) or each[0] is load[0]]
        # A load that the fit held at zero is unknown, not absent.
        if meter_of(load[0].part) == meter.name and np.median(gains[load]) == 0:
            most = np.abs(reading).sum() / max(loads[load].sum(), 1e-6 * len(log))
            gains[load] = most * np.linspace(0, 1, len(resamples)) ** 2
        elif load[1] == "heat" and np.median(sum(gains[each] for each in own)) == 0:
            free = refits(positive & (terms.pick(load) == 0))
            gains[load][::2] = free[load][::2]
    return {load: meter.sign * gain for load, gain in gains.items()}


def spare(log: Log) -> np.ndarray:
    """How far each meter could fall on each row. One that never read below zero never will.

    A coarse meter's single rows say nothing of that.
    """
    readings = log.matrix(log.signals.meters)
    noisy_zero = readings.min(0, initial=0) > -0.02 * readings.max(0, initial=0)
    fine = np.array([windows(log, name) is None for name in log.signals.meters], bool)
    return np.where(noisy_zero & fine, np.maximum(readings, 0), np.inf)
