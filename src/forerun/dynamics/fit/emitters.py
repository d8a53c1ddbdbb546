"""Emitters whose heat a meter measures: by water temperature, or by valves or power commands."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from forerun.core.equipment import Part
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.equipment.valve import PIECES, Valve, ramps
from forerun.dynamics.equipment.water import Water
from forerun.dynamics.fit.duties import gate, travel
from forerun.dynamics.fit.least_squares import Terms, block_grams, blocks, held_out, solve
from forerun.dynamics.zones.lags import LAGS, bank, previous, within
from forerun.logs.log import Log

# How much a valve's slope may change from one piece to the next where the log does not show it.
BEND = 0.15


def polarity(values: np.ndarray) -> int:
    """Some meters count consumption, or cooling, downwards."""
    return -1 if values.mean() < 0 else 1


class Measured(NamedTuple):
    """The heat that a meter shows."""

    heat: np.ndarray
    most: np.ndarray | None  # the capacity on each row, if the plant was seen at it
    weathered: bool = False  # whether the outdoor air may change what a command gives
    given: tuple[str, ...] = ()  # the disturbances that bear on the building

    @property
    def awake(self) -> float:
        return 0.02 * float(np.quantile(np.abs(self.heat), 0.999)) + 1e-12

    @property
    def ceiling(self) -> np.ndarray | float:
        return np.inf if self.most is None else self.most


class LawFit(NamedTuple):
    predicted: np.ndarray  # the heat on each row, one step ahead
    emitters: list[Emitter]  # with a law for each resample
    unseen: Callable[[], np.ndarray]  # the same heat, by fits that left each row's days out


def fit_water(log: Log, part: Part, seen: Measured, sign: int, resamples: np.ndarray) -> LawFit:
    """heat = Σ αₖ (u - lagₖ(zone)) - Σ βₖ lagₖ(heat) + ..., while the water gives any."""
    supply, on, heat, awake = log.evaluate(part.command), gate(log, part), seen.heat, seen.awake
    floor = -np.inf if heat.min() < 0 else 0.0  # it heats and cools
    capped = heat >= seen.ceiling - awake / 2
    running = (heat > floor + awake / 2) & ~capped & (log.age > 0) & (on > 0.9)
    earlier = previous(log, heat)
    felt = bank(log, log.mean(part.zones))[:, :-1]  # no emitter is as slow as the last lag
    terms = Terms()
    terms.add("heat", -heat, positive=True)
    terms.add("lift", sign * (supply[:, None] - felt), positive=True)
    terms.add("past", -previous(log, bank(log, heat)[:, :-1]), positive=True)
    terms.add("start", -heat * np.clip(1 - earlier / awake, 0, 1) * (floor == 0), positive=True)
    terms.add("constant", np.ones(len(log)))
    for name in seen.given:
        terms.add(("given", name), bank(log, log.column(name))[:, :5:2])
    matrix, unit, memory = terms.matrix(), terms.pick("heat"), 0.0
    if running.sum() < len(unit):
        return LawFit(np.zeros(len(log)), [], lambda: np.zeros(len(log)))
    still_running = running & previous(log, running)
    for _ in range(3):
        # Slow errors, such as unknown starting temperatures, must not outvote the quick response.
        changes = matrix - (memory * still_running)[:, None] * previous(log, matrix)
        weight = np.where(still_running, 1, np.sqrt(1 - memory**2)) * running
        grams = block_grams(log, changes * weight[:, None])
        theta = solve(grams.sum(0), terms.positive, unit)
        error = matrix @ theta * running
        memory = float(np.clip(error @ previous(log, error) / (error @ error + 1e-300), 0, 0.95))

    def law(theta: np.ndarray) -> Water:
        lift, past, start = (np.r_[theta[terms.places[n]], 0] for n in ("lift", "past", "start"))
        return Water(sign * lift.sum(), sign * lift, past, floor, np.inf, start[0], awake)

    laws = [law(solve(np.tensordot(each, grams, 1), terms.positive, unit)) for each in resamples]
    slow = law(theta).slowing(earlier)
    wanted = matrix @ theta + heat * slow

    def limited(wanted: np.ndarray) -> np.ndarray:
        return on * np.minimum(law(theta).heat(wanted, 0.0, earlier), seen.ceiling)

    def unseen() -> np.ndarray:
        errors = held_out(matrix, grams, blocks(log), lambda g: solve(g, terms.positive, unit))
        return limited(errors + heat * slow)

    beyond = np.where(capped, np.maximum(wanted, heat), np.minimum(wanted, heat))
    given = np.where(running | (log.age == 0) & (heat > awake), heat * slow, beyond)
    record = np.where(on > 0.9, given, wanted)
    emitter = Emitter(part, part.zones, sign, heat, record, tuple(laws), most=seen.most)
    return LawFit(limited(wanted), [emitter], unseen)


def fit_valves(
    log: Log,
    parts: Sequence[Part],
    seen: Measured,
    sign: int,
    outdoor: str | None,
    resamples: np.ndarray,
    rng: np.random.Generator,
) -> LawFit:
    """meter = base + Σ φ(u) (1 - s) over the parts, by Gauss-Newton steps."""
    reading, lags = seen.heat, within(log.step, 10)
    zones = {part.name: part.zones for part in parts}
    ends = {part.name: travel(log, part) for part in parts}
    on = {part.name: gate(log, part) for part in parts}
    openings = {
        part.name: (ramps(log.evaluate(part.command), *ends[part.name]) * on[part.name]).T
        for part in parts
    }
    # A warmer supply does what a cooler zone does.
    felt = {part.name: log.mean(part.zones) - supply_of(log, part) for part in parts}
    opened = np.sum([each.sum(1) for each in openings.values()], axis=0)
    slope = abs(np.cov(opened, reading)[0, 1]) / (opened.var() + 1e-12) + 1e-12
    curves = {name: slope * each.sum(1) for name, each in openings.items()}
    pushbacks = dict.fromkeys(zones, np.zeros(len(log)))
    weather = log.matrix((outdoor,) if outdoor and seen.weathered else ())
    fitted = (log.age > 0) & ((reading < seen.ceiling - seen.awake / 2) | _on_off(opened))
    noise = 0.05 * reading.std()
    for _ in range(4):
        terms, causes = Terms(), {}
        heats = {name: curves[name] * (1 - pushbacks[name]) for name in zones}
        terms.add("meter", sum(curves.values()) - sum(heats.values()) - reading, positive=True)
        for name, opening in openings.items():
            past = previous(log, bank(log, heats[name]))[:, :lags]
            causes[name] = np.column_stack([sign * felt[name], past, weather])
            causes[name] -= causes[name].mean(0)
            terms.add(("rise", name), opening * (1 - pushbacks[name])[:, None], positive=True)
            pushes = -curves[name][:, None] * causes[name]
            terms.add(("push", name), pushes[:, : lags + 1], positive=True)
            terms.add(("weather", name), pushes[:, lags + 1 :])
        terms.add("base", np.ones(len(log)))
        matrix = terms.matrix()
        grams = block_grams(log, matrix * fitted[:, None])
        firmness = 5 * noise / (BEND * slope)  # a meter's errors are far from independent
        theta = _solve_valves(terms, grams.sum(0), firmness, 0.0)
        for name, opening in openings.items():
            curves[name] = opening @ theta[terms.places["rise", name]]
            pushbacks[name] = (
                causes[name] @ theta[terms.pick(("push", name), ("weather", name)) > 0]
            )
        noise = max(np.std(matrix @ theta * fitted), 1e-4 * reading.std())
    refits = [
        _solve_valves(terms, np.tensordot(counts, grams, 1), firmness, BEND * slope * rng.normal())
        for counts in resamples
    ]

    def law(theta: np.ndarray, name: str) -> Valve:
        on_zone, on_heat = np.zeros((2, LAGS))
        on_zone[0], *on_heat[:lags] = theta[terms.places["push", name]]
        return Valve(theta[terms.places["rise", name]], *ends[name], sign * on_zone, on_heat)

    heats = {name: law(theta, name).heat(curves[name], pushbacks[name], 0.0) for name in zones}
    total = sum(heats.values())
    measured = np.maximum(reading - theta[-1], 0)
    emitters = []
    for part in parts:
        heat = measured * (heats[part.name] + 1e-9) / (total + 1e-9 * len(parts))
        laws = tuple(law(each, part.name) for each in refits)
        most = seen.most if len(parts) == 1 else None
        emitters.append(
            Emitter(part, part.zones, sign, heat, pushbacks[part.name], laws, most=most)
        )

    def unseen() -> np.ndarray:
        errors = held_out(
            matrix, grams, blocks(log), lambda g: _solve_valves(terms, g, firmness, 0)
        )
        return np.minimum(reading + errors, seen.ceiling)

    return LawFit(np.minimum(total + theta[-1], seen.ceiling), emitters, unseen)


def supply_of(log: Log, part: Part) -> np.ndarray | float:
    return log.evaluate(part.controls["supply_temp"]) if "supply_temp" in part.controls else 0.0


def _on_off(opening: np.ndarray) -> bool:
    """Whether the command is hardly ever between its ends, so that only they can show its curve."""
    inside = (opening > opening.min()) & (opening < opening.max())
    return bool(inside.mean() < 0.1)


def _solve_valves(terms: Terms, gram: np.ndarray, firmness: float, bend: float) -> np.ndarray:
    """Where the log is silent, each piece of φ rises by `bend` more than the one before."""
    for name, place in terms.places.items():
        if isinstance(name, tuple) and name[0] == "rise":
            prior = np.zeros((PIECES - 1, len(gram)))
            prior[:, place], prior[:, 0] = np.diff(np.eye(PIECES), axis=0), -bend
            gram = gram + firmness**2 * prior.T @ prior
    return solve(gram, terms.positive, terms.pick("meter"))
