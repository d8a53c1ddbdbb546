"""Which readings of each part the log bears out."""

from dataclasses import replace

import numpy as np

from forerun.core.equipment import Part
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.fit.balance import fit_zone, heat_columns, zone_terms
from forerun.dynamics.fit.emitters import fit_valves, fit_water
from forerun.dynamics.fit.least_squares import solve
from forerun.dynamics.fit.noise import Noise
from forerun.dynamics.fit.unmetered import Guess, guesses, realise
from forerun.dynamics.system.system import System
from forerun.dynamics.zones.lags import bank
from forerun.logs.log import Log

TRUSTED, PLAUSIBLE = 0.1, 0.3  # the part of a meter's spread that an emitter's law may miss
SAMPLE = 9000  # rows on which readings are compared
RANKS = (0, 1, 2, 3, 5, 8)  # the readings kept: the best few are alike, so reach past them
MAX_SHARING = 8  # valves that one meter can tell apart


def weigh_readings(
    log: Log, system: System, resamples: np.ndarray, rng: np.random.Generator
) -> list[list[Emitter]]:
    """For each part with no thermostat, its likeliest readings, best first."""
    metered = _metered(log, system, resamples, rng)
    ranks = RANKS if len(system.parts) <= MAX_SHARING else RANKS[::2]  # many zones average out
    ranked: list[list[Emitter | Guess]] = []
    for part in (part for part in system.parts if not part.thermostatic):
        miss, emitters = metered.get(part.name, (np.inf, []))
        guessed = [] if miss < TRUSTED else guesses(log, _commanded(part))
        options: list[Emitter | Guess] = [*emitters, *guessed]
        if len(options) > 1:
            rows = _busiest(log.evaluate(part.command))
            sample = log.select(rows)
            measured = [replace(each, heat=each.heat[rows]) for each in emitters]
            losses = _losses(sample, system, [*measured, *realise(sample, guessed)])
            close = losses.min() + 10 + 0.01 * len(sample)
            order = np.argsort(losses)[[rank for rank in ranks if rank < len(options)]]
            options = [options[index] for index in order if losses[index] <= close]
        ranked.append(options)
    wanted = [each for options in ranked for each in options if isinstance(each, Guess)]
    realised = dict(zip(wanted, realise(log, wanted), strict=True))
    return [
        [realised[each] if isinstance(each, Guess) else each for each in options]
        for options in ranked
    ]


def _commanded(part: Part) -> list[Part]:
    return [each for each in part.readings if not each.thermostatic]


def _busiest(command: np.ndarray) -> np.ndarray:
    """A mask for the SAMPLE rows in a row where a command moves most: it may idle for a season."""
    moved = np.cumsum(np.abs(np.diff(command, prepend=command[0])))
    start = int(np.argmax(moved[SAMPLE:] - moved[:-SAMPLE])) if len(command) > SAMPLE else 0
    return (np.arange(len(command)) - start) // SAMPLE == 0


def _metered(
    log: Log, system: System, resamples: np.ndarray, rng: np.random.Generator
) -> dict[str, tuple[float, list[Emitter]]]:
    """For each part that explains a meter: how closely, and as which emitters."""
    found: dict[str, tuple[float, list[Emitter]]] = {}

    def keep(fits: list[tuple[float, list[Emitter]]]) -> None:
        best = min(miss for miss, _ in fits)
        emitters = [one for miss, each in fits if miss < 1.5 * best + 0.01 for one in each]
        for name in {each.part.name for each in emitters}:
            if best < found.get(name, (PLAUSIBLE,))[0]:
                found[name] = best, [each for each in emitters if each.part.name == name]

    moving = [
        part
        for part in system.parts
        if not part.thermostatic and np.ptp(log.evaluate(part.command)) > 0
    ]
    valves = [each for part in moving for each in _commanded(part) if each.kind != "water"]
    for part in moving if len(moving) <= MAX_SHARING * len(log.signals.meters) else ():
        command = log.evaluate(part.command)
        for meter in system.meters_for(log, part.name, command):
            fits = []
            for each in _commanded(part):
                if each.kind == "water":
                    fits += [fit_water(log, each, meter, sign, resamples) for sign in (1, -1)]
                elif abs(np.corrcoef(command, log.column(meter))[0, 1]) > 0.7:
                    fits += [fit_valves(log, [each], meter, s, resamples, rng) for s in (1, -1)]
            if fits:
                keep(fits)
    if 1 < len(valves) <= MAX_SHARING and any(found.get(v.name, (1,))[0] > 0.03 for v in valves):
        opening = np.mean([log.evaluate(each.command) for each in valves], axis=0)
        for meter in system.meters_for(log, "", opening):
            keep([fit_valves(log, valves, meter, sign, resamples, rng) for sign in (1, -1)])
    return found


def _losses(log: Log, system: System, emitters: list[Emitter]) -> np.ndarray:
    """Twice the negative log likelihood of one part's zones, under each of its readings."""
    part, losses = emitters[0].part, np.zeros(len(emitters))
    for zone in part.zones[:3]:
        terms = zone_terms(log, system.weather, log.column(zone), (), log.column(zone).mean())
        for each in (each for each in system.parts if zone in each.zones):
            terms.add(("part", each.name), bank(log, log.evaluate(each.command))[:, :-1])
        fit = fit_zone(log, terms, Noise.guess(log, 2), rounds=3)
        matrix, noise, kept = terms.matrix(), fit.noise, terms.pick(("part", part.name)) == 0
        rest = [noise.whiten(log, matrix[:, kept]), noise.slopes(log, matrix @ fit.theta)]
        others = np.column_stack(rest) * noise.weight[:, None]
        shared = others.T @ others
        whitened: dict[bytes, np.ndarray] = {}  # heating and cooling often share their heat
        for index, emitter in enumerate(emitters):
            if (key := emitter.heat.tobytes()) not in whitened:
                columns = heat_columns(log, emitter.heat)
                whitened[key] = noise.whiten(log, columns) * noise.weight[:, None]
            own = emitter.sign * whitened[key]
            gram = np.block([[own.T @ own, own.T @ others], [others.T @ own, shared]])
            positive = np.r_[np.ones(own.shape[1], bool), np.array(terms.positive)[kept]]
            theta = solve(gram, positive, np.r_[np.zeros(own.shape[1]), fit.unit[kept]])
            losses[index] += theta @ gram @ theta
    return losses
