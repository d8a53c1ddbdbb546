"""Which duties a meter measures so closely that it can stand for their heat, and through what."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forerun.core.equipment import Part, Source
from forerun.dynamics.equipment.emitter import Emitter, FittedSource
from forerun.dynamics.equipment.source import SourceLaw
from forerun.dynamics.equipment.water import Water
from forerun.dynamics.fit.duties import Ventilation, call, gate, meter_of, signs, source_of, travel
from forerun.dynamics.fit.emitters import LawFit, Measured, fit_valves, fit_water, polarity
from forerun.dynamics.fit.lockouts import with_delay, with_lockout
from forerun.dynamics.fit.resolution import windows
from forerun.dynamics.fit.sources import conditions, delivered, fit_source, law_of, strata, typical
from forerun.dynamics.system.system import System
from forerun.logs.log import Log

TRUSTED, PLAUSIBLE = 0.1, 0.3  # the part of a meter's spread that an emitter's law may miss
MAX_SHARING = 8  # valves that one meter can tell apart
COMPRESSOR = Source("compressor")
CLOSE = 1.1  # a source whose law misses more than another's by this factor is dropped
# The logarithm of a compressor's capacity over the most that it gave, where it never ran out.
HEADROOM, HEADROOM_SPREAD = 0.9, 0.5
LIMITED = 4  # one model in so many has that limit; in the others a store or spare plant hides it


class Explained(NamedTuple):
    miss: float  # the part of the meter's spread that the law misses
    emitters: list[Emitter]


NOTHING = Explained(np.inf, [])


def resting(values: np.ndarray) -> float:
    """The lowest reading, if the meter often rests there."""
    low = float(np.quantile(values, 0.005))
    return low if (values < low + 0.005 * np.ptp(values)).mean() > 0.02 else -np.inf


def working(log: Log, meter: str) -> np.ndarray:
    reading = polarity(log.column(meter)) * log.column(meter)
    return reading > resting(reading) + 0.01 * np.ptp(reading)


@dataclass(frozen=True)
class Metering:
    log: Log
    system: System
    resamples: np.ndarray
    rng: np.random.Generator

    def explain(self, duties: Sequence[Sequence[Part]]) -> list[Explained]:
        """For each duty, given as its rival readings: the readings that explain a meter best."""
        log, found = self.log, [NOTHING] * len(duties)
        moving = [
            (index, part)
            for index, rivals in enumerate(duties)
            for part in rivals
            if np.ptp(log.evaluate(part.command) * gate(log, part)) > 0
            and not isinstance(part, Ventilation)
        ]
        few = len({index for index, _ in moving}) <= MAX_SHARING * len(log.signals.meters)
        fits: dict[tuple[int, str], list[Explained]] = {}
        for index, part in moving if few else ():
            for meter in self._meters([part], part.name):
                fits.setdefault((index, meter), []).extend(self._alone(part, meter))
        for (index, _), each in fits.items():
            found[index] = min(found[index], _best(each), key=lambda fit: fit.miss)
        valves = {index: part for index, part in moving[::-1] if part.control != "supply_temp"}
        for source in dict.fromkeys(map(source_of, valves.values())):
            sharing = {n: valves[n] for n in sorted(valves) if source_of(valves[n]) == source}
            parts = list(sharing.values())
            distinct = len({part.name for part in parts}) == len(parts)
            if (
                distinct
                and 1 < len(parts) <= MAX_SHARING
                and max(found[n].miss for n in sharing) > 0.03
            ):
                for meter in self._meters(parts, ""):
                    miss, emitters = _best(self._together(parts, meter))
                    for index, part in sharing.items():
                        if miss < found[index].miss:
                            own = [each for each in emitters if each.part.name == part.name]
                            found[index] = Explained(miss, own)
        return found

    def _meters(self, parts: list[Part], name: str) -> list[str]:
        """The one that the study names, and the likeliest of those that it gives to no part."""
        log, system = self.log, self.system
        named = {s.meter for p in system.parts for s in (p.heating, p.cooling) if s}
        named |= {part.fan for part in system.parts}
        command = np.mean([log.evaluate(part.command) for part in parts], axis=0)
        free = [each for each in system.meters_for(log, name, command) if each not in named]
        own = meter_of(parts[0])
        return [own, *free] if own and np.ptp(log.column(own)) > 0 else free

    def _alone(self, part: Part, meter: str) -> list[Explained]:
        log, tried = self.log, []
        reading = polarity(log.column(meter)) * log.column(meter)
        for sign in signs(part):
            run = with_lockout(log, self.system, part, sign, working(log, meter))
            for each in dict.fromkeys([run, with_delay(log, run, sign, reading)]):
                opened = (log.evaluate(each.command) - travel(log, each)[0]) * gate(log, each)
                follows = np.cov(opened, reading)[0, 1] > 0.7 * opened.std() * reading.std()
                if follows or each.control == "supply_temp" or meter == meter_of(part):
                    tried.append(self._through([each], meter, sign, None))
        if windows(log, meter) is not None:  # its single rows are no measure of the heat
            tried = [each for each in tried if each.miss < TRUSTED]
        return self._with_sources(tried, meter)

    def _together(self, parts: list[Part], meter: str) -> list[Explained]:
        log, tried = self.log, []
        for sign in signs(parts[0]):
            run = [with_lockout(log, self.system, p, sign, working(log, meter)) for p in parts]
            tried.append(self._through(run, meter, sign, None))
        return self._with_sources(tried, meter)

    def _with_sources(self, plain: list[Explained], meter: str) -> list[Explained]:
        """The best of these fits through its stated source, or through any that the log allows."""
        plain = sorted((each for each in plain if each.emitters), key=lambda fit: fit.miss)
        if not plain:
            return []
        stated = source_of(plain[0].emitters[0].part)
        if stated:
            lossy = stated.meter == meter and stated.by in ("boiler", "compressor")
            return [self._with_source(plain[0], meter, stated)] if lossy else plain
        if not (self.system.weather.outdoor and 0.03 < plain[0].miss < 0.6):
            return plain
        # Water shows a compressor through both of its temperatures. A valve shows only that the
        # meter follows the weather, as a coil's heat may too, so there the zone must judge.
        water, found = plain[0].emitters[0].part.control == "supply_temp", []
        for fit in (each for each in plain if each.miss < CLOSE * plain[0].miss):
            parts, sign = [each.part for each in fit.emitters], fit.emitters[0].sign
            usual = fit_source(*law_of(COMPRESSOR, sign), None, 1, self.rng).best
            miss = self._fit(parts, meter, sign, usual, self.resamples[:0])[0].std()
            if miss < (CLOSE if water else 1 / CLOSE) * fit.miss:
                found.append(self._with_source(fit, meter, COMPRESSOR))
        best = min(each.miss for each in (*found, *plain))
        if water:
            return found + [each for each in plain if not found or each.miss < CLOSE * best]
        return found + [
            e._replace(miss=best) if e.miss < CLOSE * plain[0].miss else e for e in plain
        ]

    def _with_source(self, plain: Explained, meter: str, stated: Source) -> Explained:
        parts, sign = [each.part for each in plain.emitters], plain.emitters[0].sign

        def errors(source: SourceLaw) -> np.ndarray:
            return self._fit(parts, meter, sign, source, self.resamples[:0])[0]

        source = fit_source(*law_of(stated, sign), errors, len(self.resamples), self.rng)
        fit = self._through(parts, meter, sign, source)
        if stated.by != "compressor":
            return fit
        return fit._replace(emitters=[self._with_capacity(each) for each in fit.emitters])

    def _with_capacity(self, emitter: Emitter) -> Emitter:
        """Water can ask for more than a compressor has, and a log seldom shows how much it has."""
        if emitter.most is not None or not isinstance(emitter.laws[0], Water):
            return emitter
        spare = HEADROOM + HEADROOM_SPREAD * strata(self.rng, 1, len(emitter.laws))[0]
        sizes = np.maximum(np.exp(spare) * np.quantile(emitter.heat, 0.99), emitter.record.max())
        sizes[np.arange(len(sizes)) % LIMITED > 0] = np.inf
        laws = zip(emitter.laws, sizes, strict=True)
        return replace(emitter, laws=tuple(law._replace(capacity=size) for law, size in laws))  # type: ignore[attr-defined]

    def _through(
        self, parts: list[Part], meter: str, sign: int, source: FittedSource | None
    ) -> Explained:
        errors, fit, sized = self._fit(parts, meter, sign, source and source.best, self.resamples)
        if source:
            source = FittedSource(sized(source.best), tuple(map(sized, source.members)))
        share = polarity(self.log.column(meter))
        emitters = [
            replace(each, meter=meter, share=share, source=source, drawn=bool(source))
            for each in fit.emitters
        ]
        return Explained(float(errors.std()), emitters)

    def _fit(
        self,
        parts: list[Part],
        meter: str,
        sign: int,
        source: SourceLaw | None,
        resamples: np.ndarray,
    ) -> tuple[np.ndarray, LawFit, Callable[[SourceLaw], SourceLaw]]:
        """The errors as shares of the meter's spread, the fit, and what gives a source its size."""
        log, part = self.log, parts[0]
        reading = polarity(log.column(meter)) * log.column(meter)
        rest, water = resting(reading), part.control == "supply_temp"
        used = reading - (rest if rest > -np.inf else 0)
        if source or rest > -np.inf:
            used = np.maximum(used, 0)
        if _shares_with_other_side(self.system, part):
            used = used * gate(log, part) * (call(log, part, sign) > 0)
        top = _capacity(log, parts, used)
        most, heat, size = None if top is None else np.full(len(log), top), used, 1.0
        under = conditions(log, self.system, part, sign)

        def sized(law: SourceLaw) -> SourceLaw:
            return law._replace(typical=size)  # type: ignore[attr-defined]

        if source:
            size = typical(used / source.draw(np.full(len(log), 0.5), *under) / 2)
            heat = delivered(source := sized(source), used, under)
            most = None if most is None else delivered(source, most, under)
        weathered = bool(source and part.stated) or part.kind == "air"
        seen = Measured(heat, most, weathered, self.system.weather.names)
        if water:
            fit = fit_water(log, part, seen, sign, resamples)
        else:
            outdoor = self.system.weather.outdoor
            fit = fit_valves(log, parts, seen, sign, outdoor, resamples, self.rng)

        def missed(heat: np.ndarray) -> np.ndarray:
            return (np.asarray(source.draw(np.maximum(heat, 0), *under)) if source else heat) - used

        if len(resamples):
            unseen = polarity(log.column(meter)) * missed(fit.unseen())
            fit = fit._replace(emitters=[replace(each, missed=unseen) for each in fit.emitters])
        return missed(fit.predicted) / (used.std() + 1e-12), fit, sized


def _shares_with_other_side(system: System, duty: Part) -> bool:
    """A reversible heat pump's one meter shows each side in its own season."""
    whole = next(part for part in system.parts if part.name == duty.name)
    return bool(whole.heating and whole.cooling and whole.heating.meter == whole.cooling.meter)


def _capacity(log: Log, parts: list[Part], used: np.ndarray) -> float | None:
    """The reading at which the meter often stays, though the command is full or asks for more."""
    top = -resting(-used)
    full = used > top - 0.005 * np.ptp(used)
    if not full.any():
        return None
    command = log.evaluate(parts[0].command)
    if parts[0].control == "supply_temp":
        return top if len(np.unique(command)) > 5 else None
    shut, wide = travel(log, parts[0])
    return (
        top if command[full].max() >= wide or command[full].std() > 0.03 * (wide - shut) else None
    )


def _best(fits: list[Explained]) -> Explained:
    best = min([each.miss for each in fits], default=np.inf)
    ranked = sorted(fits, key=lambda fit: fit.miss)
    emitters = [one for miss, each in ranked if miss < 1.5 * best + 0.01 for one in each]
    return Explained(best, emitters) if best < PLAUSIBLE else NOTHING
