"""What each action does to its zones, worked out from the log alone."""

import re
from dataclasses import dataclass, replace

import numpy as np

from forerun.dynamics.drives import Drive, Kind
from forerun.dynamics.fit.balance import fit_zone, heat_columns, zone_terms
from forerun.dynamics.fit.emitters import fit_valves, fit_water
from forerun.dynamics.fit.least_squares import solve
from forerun.dynamics.fit.noise import Noise
from forerun.dynamics.fit.thermostats import Loop, find_loops, is_setpoint
from forerun.dynamics.fit.unmetered import Guess, guesses, realise
from forerun.dynamics.system.wiring import meters_for, served
from forerun.dynamics.zones.gains import Weather
from forerun.dynamics.zones.lags import bank
from forerun.logs.log import Log

TRUSTED, PLAUSIBLE = 0.1, 0.3  # the part of a meter's spread that an emitter's law may miss
SAMPLE = 9000  # rows on which explanations are compared
RANKS = (0, 1, 2, 3, 5, 8)  # the explanations kept: the best few are alike, so reach past them
MAX_SHARING = 8  # valves that one meter can tell apart
_TEMPERATURE = re.compile(r"temp|set_?p|(^|_)t(_|$)", re.IGNORECASE)
_AMOUNT = re.compile(r"valve|vlv|damper|dpr|fan|speed|flow|pos|percent|pct|duty|cmd", re.IGNORECASE)
_POWER = re.compile(r"power|kw|watt|(^|_)(q|ph?)(_|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Plant:
    loops: list[Loop]
    emitters: list[list[Drive]]  # for each other action, its likeliest explanations, best first


def identify(log: Log, weather: Weather, resamples: np.ndarray, rng: np.random.Generator) -> Plant:
    zones = served(log)
    setpoints = {name: each for name, each in zones.items() if is_setpoint(log, name, each)}
    metered = _metered(log, zones, resamples, rng)
    # A loop that only throttles towards its setpoint follows the water law.
    for name in [name for name in setpoints if name in metered]:
        if metered[name][0] < TRUSTED and not _lands(log, name, zones[name]):
            del setpoints[name]
    ranks = RANKS if len(zones) <= MAX_SHARING else RANKS[::2]  # many zones average out anyway
    ranked: list[list[Drive | Guess]] = []
    for action in (name for name in zones if name not in setpoints):
        miss, drives = metered.get(action, (np.inf, []))
        guessed = [] if miss < TRUSTED else guesses(log, action, zones[action], _kinds(log, action))
        options: list[Drive | Guess] = [*drives, *guessed]
        if len(options) > 1:
            rows = _busiest(log.column(action))
            sample = log.select(rows)
            measured = [replace(drive, heat=drive.heat[rows]) for drive in drives]
            losses = _losses(sample, weather, zones, [*measured, *realise(sample, guessed)])
            close = losses.min() + 10 + 0.01 * len(sample)
            order = np.argsort(losses)[[rank for rank in ranks if rank < len(options)]]
            options = [options[index] for index in order if losses[index] <= close]
        ranked.append(options)
    wanted = [each for options in ranked for each in options if isinstance(each, Guess)]
    realised = dict(zip(wanted, realise(log, wanted), strict=True))
    emitters = [
        [realised[each] if isinstance(each, Guess) else each for each in options]
        for options in ranked
    ]
    return Plant(find_loops(log, setpoints), emitters)


def _busiest(action: np.ndarray) -> np.ndarray:
    """A mask for the SAMPLE rows in a row where the action moves most: it may idle for a season."""
    moved = np.cumsum(np.abs(np.diff(action, prepend=action[0])))
    start = int(np.argmax(moved[SAMPLE:] - moved[:-SAMPLE])) if len(action) > SAMPLE else 0
    return (np.arange(len(action)) - start) // SAMPLE == 0


def _lands(log: Log, action: str, zones: tuple[str, ...]) -> bool:
    return bool((np.abs(log.mean(zones)[1:] - log.column(action)[:-1]) < 0.2).mean() > 0.3)


def _kinds(log: Log, action: str) -> list[Kind]:
    """By the study's word, then the name. Failing those, a range from zero suggests an amount."""
    stated = log.signals.kinds.get(action)
    low, high = log.signals.actions[action]
    if stated in ("water", "setpoint"):
        return ["water"]
    if stated == "power" or low < 0 or (not stated and _POWER.search(action)):
        return ["power"]
    if stated == "valve" or (_AMOUNT.search(action) and "temp" not in action.lower()):
        return ["valve"]
    if high > 10 and (low > 0 or _TEMPERATURE.search(action)):
        return ["water"]
    return ["valve"] if log.column(action).min() < low + 0.02 * high else ["water", "valve"]


def _metered(
    log: Log, zones: dict[str, tuple[str, ...]], resamples: np.ndarray, rng: np.random.Generator
) -> dict[str, tuple[float, list[Drive]]]:
    """For each action that explains a meter: how closely, and as which drives."""
    found: dict[str, tuple[float, list[Drive]]] = {}

    def keep(fits: list[tuple[float, list[Drive]]]) -> None:
        best = min(miss for miss, _ in fits)
        drives = [drive for miss, each in fits if miss < 1.5 * best + 0.01 for drive in each]
        for action in {drive.action for drive in drives}:
            if best < found.get(action, (PLAUSIBLE,))[0]:
                found[action] = best, [drive for drive in drives if drive.action == action]

    moving = [name for name in zones if np.ptp(log.column(name)) > 0]
    amounts = {name: zones[name] for name in moving if _kinds(log, name) != ["water"]}
    for action in moving if len(moving) <= MAX_SHARING * len(log.signals.meters) else ():
        for meter in meters_for(log, action, log.column(action)):
            fits = []
            if "water" in _kinds(log, action):
                fits += [
                    fit_water(log, action, zones[action], meter, s, resamples) for s in (1, -1)
                ]
            if action in amounts and _explains(log.column(action), log.column(meter)):
                own = {action: zones[action]}
                fits += [fit_valves(log, own, meter, sign, resamples, rng) for sign in (1, -1)]
            if fits:
                keep(fits)
    if 1 < len(amounts) <= MAX_SHARING and any(found.get(a, (1,))[0] > 0.03 for a in amounts):
        for meter in meters_for(log, "", log.mean(tuple(amounts))):
            keep([fit_valves(log, amounts, meter, sign, resamples, rng) for sign in (1, -1)])
    return found


def _explains(action: np.ndarray, meter: np.ndarray) -> bool:
    return bool(abs(np.corrcoef(action, meter)[0, 1]) > 0.7)


def _losses(
    log: Log, weather: Weather, zones: dict[str, tuple[str, ...]], drives: list[Drive]
) -> np.ndarray:
    """Twice the negative log likelihood of one action's zones, under each of its explanations."""
    action, losses = drives[0].action, np.zeros(len(drives))
    for zone in zones[action][:3]:
        terms = zone_terms(log, weather, log.column(zone), (), log.column(zone).mean())
        for name in (name for name, each in zones.items() if zone in each):
            terms.add(("action", name), bank(log, log.column(name))[:, :-1])
        fit = fit_zone(log, terms, Noise.guess(log, 2), rounds=3)
        matrix, noise, kept = terms.matrix(), fit.noise, terms.pick(("action", action)) == 0
        rest = [noise.whiten(log, matrix[:, kept]), noise.slopes(log, matrix @ fit.theta)]
        others = np.column_stack(rest) * noise.weight[:, None]
        shared = others.T @ others
        whitened: dict[bytes, np.ndarray] = {}  # heating and cooling often share their heat
        for index, drive in enumerate(drives):
            if (key := drive.heat.tobytes()) not in whitened:
                columns = heat_columns(log, drive.heat)
                whitened[key] = noise.whiten(log, columns) * noise.weight[:, None]
            own = drive.sign * whitened[key]
            gram = np.block([[own.T @ own, own.T @ others], [others.T @ own, shared]])
            positive = np.r_[np.ones(own.shape[1], bool), np.array(terms.positive)[kept]]
            theta = solve(gram, positive, np.r_[np.zeros(own.shape[1]), fit.unit[kept]])
            losses[index] += theta @ gram @ theta
    return losses
