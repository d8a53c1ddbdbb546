"""Emitters whose heat a meter measures: by water temperature, or by valves or power commands."""

from collections.abc import Sequence

import numpy as np

from forerun.core.equipment import Part
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.equipment.valve import PIECES, Valve, ramps
from forerun.dynamics.equipment.water import Water
from forerun.dynamics.fit.least_squares import Terms, block_grams, solve
from forerun.dynamics.system.system import command_range
from forerun.dynamics.zones.lags import LAGS, bank, previous, within
from forerun.logs.log import Log

# How much a valve's slope may change from one piece to the next where the log does not show it.
BEND = 0.15


def polarity(values: np.ndarray) -> int:
    """Some meters count consumption, or cooling, downwards."""
    return -1 if values.mean() < 0 else 1


def _resting(values: np.ndarray) -> float:
    """The lowest reading, if the meter often rests there."""
    low = float(np.quantile(values, 0.005))
    return low if (values < low + 0.005 * np.ptp(values)).mean() > 0.02 else -np.inf


def fit_water(
    log: Log, part: Part, meter: str, sign: int, resamples: np.ndarray
) -> tuple[float, list[Emitter]]:
    """heat = Σ αₖ (u - lagₖ(zone)) - Σ βₖ lagₖ(heat) + ..., while the water gives any.

    Returns the part of the meter's spread that the law misses, and the emitter.
    """
    supply, share = log.evaluate(part.command), polarity(log.column(meter))
    reading = share * log.column(meter)
    rest = _resting(reading)
    floor = -np.inf if rest == -np.inf and reading.min() < 0 else 0.0  # it heats and cools
    heat = np.maximum(reading - (rest if rest > -np.inf else 0), floor)
    awake = 0.02 * float(np.quantile(np.abs(heat), 0.999)) + 1e-12
    cap = -_resting(-heat) if len(np.unique(supply)) > 5 else np.inf  # a plant at its capacity
    running = (heat > floor + awake / 2) & (heat < cap - awake / 2) & (log.age > 0)
    earlier = previous(log, heat)
    terms = Terms()
    terms.add("heat", -heat, positive=True)
    terms.add("lift", sign * (supply[:, None] - bank(log, log.mean(part.zones))), positive=True)
    terms.add("past", -previous(log, bank(log, heat)), positive=True)
    terms.add("start", -heat * np.clip(1 - earlier / awake, 0, 1) * (floor == 0), positive=True)
    terms.add("constant", np.ones(len(log)))
    for name in log.signals.disturbances:
        terms.add(("given", name), bank(log, log.column(name))[:, :5:2])
    matrix, unit, memory = terms.matrix(), terms.pick("heat"), 0.0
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
        lift, past, start = (theta[terms.places[name]] for name in ("lift", "past", "start"))
        return Water(sign * lift.sum(), sign * lift, past, floor, cap, start[0], awake)

    laws = [law(solve(np.tensordot(each, grams, 1), terms.positive, unit)) for each in resamples]
    slow = law(theta).slowing(earlier)
    wanted = matrix @ theta + heat * slow
    miss = np.std(law(theta).heat(wanted, 0.0, earlier) - heat) / heat.std()
    beyond = np.where(heat < cap - awake / 2, np.minimum(wanted, heat), np.maximum(wanted, heat))
    wanted = np.where(running | (log.age == 0) & (heat > awake), heat * slow, beyond)
    return miss, [Emitter(part, part.zones, sign, heat, wanted, tuple(laws), meter, share)]


def fit_valves(
    log: Log,
    parts: Sequence[Part],
    meter: str,
    sign: int,
    resamples: np.ndarray,
    rng: np.random.Generator,
) -> tuple[float, list[Emitter]]:
    """meter = base + Σ φ(u) (1 - s) over the parts, by Gauss-Newton steps."""
    share, lags = polarity(log.column(meter)), within(log.step, 10)
    reading = share * log.column(meter)
    zones = {part.name: part.zones for part in parts}
    ends = {part.name: command_range(log, part.command) for part in parts}
    openings = {part.name: ramps(log.evaluate(part.command), *ends[part.name]).T for part in parts}
    slope = abs(np.polyfit(sum(each.sum(1) for each in openings.values()), reading, 1)[0]) + 1e-12
    curves = {name: slope * each.sum(1) for name, each in openings.items()}
    pushbacks = dict.fromkeys(zones, np.zeros(len(log)))
    noise = 0.05 * reading.std()
    for _ in range(4):
        terms, causes = Terms(), {}
        heats = {name: curves[name] * (1 - pushbacks[name]) for name in zones}
        terms.add("meter", sum(curves.values()) - sum(heats.values()) - reading, positive=True)
        for name, opening in openings.items():
            past = previous(log, bank(log, heats[name]))[:, :lags]
            causes[name] = np.column_stack([sign * log.mean(zones[name]), past])
            causes[name] -= causes[name].mean(0)
            terms.add(("rise", name), opening * (1 - pushbacks[name])[:, None], positive=True)
            terms.add(("push", name), -curves[name][:, None] * causes[name], positive=True)
        terms.add("base", np.ones(len(log)))
        matrix = terms.matrix()
        grams = block_grams(log, matrix * (log.age > 0)[:, None])
        firmness = 5 * noise / (BEND * slope)  # a meter's errors are far from independent
        theta = _solve_valves(terms, grams.sum(0), firmness, 0.0)
        for name, opening in openings.items():
            curves[name] = opening @ theta[terms.places["rise", name]]
            pushbacks[name] = causes[name] @ theta[terms.places["push", name]]
        noise = max(np.std(matrix @ theta), 1e-4 * reading.std())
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
        explained = (heat, pushbacks[part.name], laws, meter, share)
        emitters.append(Emitter(part, part.zones, sign, *explained))
    return float((total + theta[-1] - reading).std() / reading.std()), emitters


def _solve_valves(terms: Terms, gram: np.ndarray, firmness: float, bend: float) -> np.ndarray:
    """Where the log is silent, each piece of φ rises by `bend` more than the one before."""
    for name, place in terms.places.items():
        if isinstance(name, tuple) and name[0] == "rise":
            prior = np.zeros((PIECES - 1, len(gram)))
            prior[:, place], prior[:, 0] = np.diff(np.eye(PIECES), axis=0), -bend
            gram = gram + firmness**2 * prior.T @ prior
    return solve(gram, terms.positive, terms.pick("meter"))
