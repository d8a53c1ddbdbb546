"""Which readings of each part the log bears out."""

from dataclasses import replace

import numpy as np

from forerun.core.equipment import Part
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.equipment.valve import Valve
from forerun.dynamics.fit.balance import fit_zone, heat_columns, slowest, zone_terms
from forerun.dynamics.fit.duties import Ventilation, call, duties, gate, meter_of, signs, source_of
from forerun.dynamics.fit.least_squares import solve
from forerun.dynamics.fit.lockouts import as_seen, in_season, with_lockout
from forerun.dynamics.fit.metered import MAX_SHARING, TRUSTED, Explained, Metering, working
from forerun.dynamics.fit.meters import Meter, with_source
from forerun.dynamics.fit.noise import Noise
from forerun.dynamics.fit.resolution import windows
from forerun.dynamics.fit.unmetered import Guess, guesses, realise
from forerun.dynamics.system.system import System
from forerun.dynamics.zones.lags import bank
from forerun.logs.log import Log

SAMPLE = 9000  # rows on which readings are compared
RANKS = (0, 1, 2, 3, 5, 8)  # the readings kept: the best few are alike, so reach past them
METER_WEIGHT = 0.1  # of each row, when a meter judges readings: its errors are not independent


def weigh_readings(
    log: Log, system: System, resamples: np.ndarray, rng: np.random.Generator
) -> list[list[Emitter]]:
    """For each duty of a part with no thermostat, its likeliest readings, best first."""
    jobs = [
        [_as_run(log, system, part, each) for each in rivals]
        for part in system.parts
        if not part.thermostatic
        for rivals in duties(log, system, part)
    ]
    explained = Metering(log, system, resamples, rng).explain(jobs)
    ranked = [_ranked(log, system, *each) for each in zip(jobs, explained, strict=True)]
    wanted = [each for options in ranked for each in options if isinstance(each, Guess)]
    realised = dict(zip(wanted, realise(log, wanted), strict=True))
    found = [
        [realised[each] if isinstance(each, Guess) else each for each in options]
        for options in ranked
    ]
    plant = [options[0] for options in found]
    return [
        [with_source(log, system, each, plant, len(resamples), rng) for each in options]
        for options in found
    ]


def _as_run(log: Log, system: System, whole: Part, duty: Part) -> Part:
    """One side of a part that both heats and cools works only in its season."""
    if not (whole.heating and whole.cooling) or isinstance(duty, Ventilation):
        return duty
    sign, meter = signs(duty)[0], meter_of(duty)
    if duty.command != whole.controls.get(duty.control, duty.command):
        return duty  # the command's own sign tells the sides apart
    if not meter or (whole.heating.meter == whole.cooling.meter and duty.control != "supply_temp"):
        return in_season(log, system, duty, sign)
    active = working(log, meter) & (call(log, duty, sign) > 0)
    locked = with_lockout(log, system, duty, sign, active)
    return as_seen(log, system, duty, sign, active) if locked is duty else locked


def _ranked(
    log: Log, system: System, rivals: list[Part], explained: Explained
) -> list[Emitter | Guess]:
    """Those that a meter measures, and guesses too unless it does so closely."""
    miss, emitters = explained
    trusted = miss < TRUSTED and not _like_a_fan(log, emitters[0])
    guessed = [] if trusted else guesses(log, rivals)
    options: list[Emitter | Guess] = [*emitters, *guessed]
    if len(options) == 1:
        return options
    rows = _busiest(log.evaluate(rivals[0].command) * gate(log, rivals[0]))
    sample = log.select(rows)
    measured = [replace(each, heat=each.heat[rows]) for each in emitters]
    unmeasured = realise(sample, guessed)
    losses = _losses(sample, system, [*measured, *unmeasured])
    losses[len(measured) :] += _meter_losses(sample, system, unmeasured)
    margin = 10 + 0.01 * len(sample)
    ranks = RANKS if len(system.parts) <= MAX_SHARING else RANKS[::2]  # many zones average out
    order = np.argsort(losses)[[rank for rank in ranks if rank < len(options)]]
    kept = [options[index] for index in order if losses[index] <= losses.min() + margin]
    # An electric heater is exactly linear, but a richer law may win by fitting the zone's errors.
    best = kept[0]
    if isinstance(best, Guess) and best.part.control == "valve":
        linear = best._replace(shape=1.0, pushback=0.0)
        if linear not in kept and losses[options.index(linear)] <= losses.min() + 3 * margin:
            kept = [linear, best, *kept[1:-1]]
    return kept


def _like_a_fan(log: Log, emitter: Emitter) -> bool:
    """A meter that climbs much faster than its command may be a fan's, and not the heat."""
    if source_of(emitter.part) or not isinstance(law := emitter.laws[0], Valve):
        return False
    high = np.quantile(log.evaluate(emitter.part.command), 0.95)
    return bool(law.drive(high) > 3 * law.drive((high + law.shut) / 2))


def _meter_losses(log: Log, system: System, emitters: list[Emitter]) -> np.ndarray | float:
    """How much worse than the best each guess explains a meter that is shared, or coarse."""
    if not emitters:
        return 0.0
    part, rng = emitters[0].part, np.random.default_rng(0)
    alone = len(system.parts) == len(log.signals.meters) == 1
    coarse = alone and windows(log, log.signals.meters[0]) is not None
    if not (name := meter_of(part) or (coarse and log.signals.meters[0])):
        return 0.0
    meter = Meter(log, system, name)
    # Other parts on this meter are not yet fitted, so their commands stand for them.
    others = [
        each
        for other in system.parts
        if other.name != part.name and name in (meter_of(other), other.fan)
        for each in bank(log, log.evaluate(other.command)).T[:3]
    ]
    sizes = []
    for each in emitters:
        loads = meter.loads([with_source(log, system, each, None, 1, rng)])
        sizes.append(np.sum((errors := meter.errors([*loads.values(), *others])) ** 2) + 1e-12)
    return min(METER_WEIGHT * len(log), len(errors)) * np.log(np.array(sizes) / min(sizes))


def _busiest(command: np.ndarray) -> np.ndarray:
    """A mask for the SAMPLE rows in a row where a command moves most: it may idle for a season."""
    moved = np.cumsum(np.abs(np.diff(command, prepend=command[0])))
    start = int(np.argmax(moved[SAMPLE:] - moved[:-SAMPLE])) if len(command) > SAMPLE else 0
    return (np.arange(len(command)) - start) // SAMPLE == 0


def _losses(log: Log, system: System, emitters: list[Emitter]) -> np.ndarray:
    """Twice the negative log likelihood of one part's zones, under each of its readings."""
    part, losses = emitters[0].part, np.zeros(len(emitters))
    for zone in part.zones[:3]:
        terms = zone_terms(log, system.weather, log.column(zone), (), log.column(zone).mean())
        for each in (each for each in system.parts if zone in each.zones):
            terms.add(("part", each.name), bank(log, log.evaluate(each.command))[:, :-2])
        if part.stated:  # whose other duties are not yet fitted
            whole = next(each for each in system.parts if each.name == part.name)
            idle = log.evaluate(whole.command) * (1 - gate(log, part))
            terms.add("other side", bank(log, idle)[:, : 6 * bool(whole.heating and whole.cooling)])
            terms.add("air", bank(log, gate(log, part))[:, : 4 * (part.kind == "air")])
        fit = fit_zone(log, terms, Noise.guess(log, 2), rounds=3)
        matrix, noise = terms.matrix(), fit.noise
        kept = (terms.pick(("part", part.name)) == 0) & ~slowest(terms)
        rest = [noise.whiten(log, matrix[:, kept]), noise.slopes(log, matrix @ fit.theta)]
        others = np.column_stack(rest) * noise.weight[:, None]
        shared = others.T @ others
        whitened: dict[bytes, np.ndarray] = {}  # heating and cooling often share their heat
        for index, emitter in enumerate(emitters):
            if (key := emitter.heat.tobytes()) not in whitened:
                columns = heat_columns(log, emitter.heat)[:, :-1]
                whitened[key] = noise.whiten(log, columns) * noise.weight[:, None]
            own = emitter.sign * whitened[key]
            gram = np.block([[own.T @ own, own.T @ others], [others.T @ own, shared]])
            positive = np.r_[np.ones(own.shape[1], bool), np.array(terms.positive)[kept]]
            theta = solve(gram, positive, np.r_[np.zeros(own.shape[1]), fit.unit[kept]])
            losses[index] += theta @ gram @ theta
    return losses
