"""One model form fitted to a whole building: a noise model, and one explanation of each action."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from forerun.dynamics import thermostats
from forerun.dynamics.balance import Terms
from forerun.dynamics.drives import Drive
from forerun.dynamics.gains import O, Weather, is_temperature
from forerun.dynamics.noise import Noise
from forerun.dynamics.thermostats import Loop
from forerun.dynamics.zones import ZoneFit, at_once, fit_zone, heat_columns, paths, zone_terms
from forerun.logs.log import Log

# Which unlogged habits a model leaves out. Held-out days weigh these against each other.
HABITS = ((), ("finer",), ("finer", "workdays"), ("workdays",))


@dataclass(frozen=True)
class Group:
    """Zones with one heat balance: a single zone, or those whose thermostats share a meter."""

    zones: tuple[str, ...]
    neighbours: tuple[str, ...]
    loops: list[Loop]

    def terms(self, log: Log, weather: Weather) -> Terms:
        if not is_temperature(log, self.zones[0]):
            weather = replace(
                weather, outdoor=None, others=(*weather.others, *filter(None, [weather.outdoor]))
            )
        temperature = np.mean([thermostats.denoised(log, z, self.loops) for z in self.zones], 0)
        return zone_terms(log, weather, temperature, self.neighbours)


@dataclass(frozen=True)
class GroupFit:
    places: dict[object, slice]
    thetas: np.ndarray  # (terms, members)
    responses: dict[Drive, np.ndarray]  # (lags, members) from each drive's heat
    errors: np.ndarray  # of the balance on each row, by fits that left its block out


def groups(log: Log, loops: list[Loop], neighbours: dict[str, tuple[str, ...]]) -> Iterator[Group]:
    joined = {zone: {zone} for zone in log.signals.states}
    for meter in {loop.meter for loop in loops} - {None}:
        together = set().union(*(joined[loop.zone] for loop in loops if loop.meter == meter))
        joined |= dict.fromkeys(together, together)
    for zones in dict.fromkeys(
        tuple(name for name in joined if name in each) for each in joined.values()
    ):
        beside = neighbours[zones[0]] if len(zones) == 1 else ()
        yield Group(zones, beside, [loop for loop in loops if loop.zone in zones])


def fit_group(
    log: Log,
    group: Group,
    terms: Terms,
    emitters: Sequence[Drive],
    noise: Noise,
    resamples: np.ndarray,
    draws: np.ndarray,
    headroom: float,
) -> GroupFit:
    """A member for each resample. `draws` holds each member's uniform numbers for its choices."""
    terms = terms.copy()
    emitters = [drive for drive in emitters if set(drive.zones) & set(group.zones)]
    signs = {}
    for drive in emitters:
        physical = is_temperature(log, group.zones[0])
        terms.add(drive, heat_columns(log, drive.sign * drive.heat), positive=physical)
    holding: dict[object, float] = {}
    for key in dict.fromkeys((loop.sign, loop.meter) for loop in group.loops if loop.meter):
        loops = [loop for loop in group.loops if (loop.sign, loop.meter) == key]
        heat = sum(loop.heat for loop in loops) / len(group.zones)
        terms.add(key, heat_columns(log, key[0] * heat), positive=True)
        holding[key] = (
            O.get("hold", 1)
            * sum((loop.held & loop.active).mean() for loop in loops)
            / len(group.zones)
        )
    unmetered = [loop for loop in group.loops if not loop.meter]
    if unmetered:
        floating = ~np.any([loop.active for loop in unmetered], axis=0)
        if floating.sum() > 5 * len(terms.positive):
            noise = Noise(np.zeros(0), np.zeros(0), noise.weight * floating)
    fit = fit_zone(log, terms, noise, holding)
    thetas, errors = _members(log, fit, resamples, draws)
    responses = {d: d.sign * paths(log.step) @ thetas[terms.places[d]] for d in emitters}
    for loop in group.loops:
        if loop.heat is not None:
            weights, heat = thetas[terms.places[loop.sign, loop.meter]], loop.heat
        else:
            # With no meter, heat is whatever the free-floating balance lacks, in degrees a step.
            weights = np.eye(len(at_once(log.step)), 1) + np.zeros(len(resamples))
            heat = np.maximum(-loop.sign * terms.matrix() @ fit.theta, 0) * loop.active
        weights = weights + np.eye(len(weights), 1) * (1e-9 + O.get("minq", 0.02) * weights.sum(0))
        drive = thermostats.drive(log, loop, heat, at_once(log.step) @ weights, headroom)
        responses[drive] = loop.sign * paths(log.step) @ weights
    if O.get("show"):
        np.set_printoptions(precision=4, suppress=True, linewidth=200)
        print(
            {
                (k.kind, k.sign, k.laws[0].rise, k.laws[0].on_heat).__str__()
                if isinstance(k, Drive)
                else k: fit.theta[p]
                for k, p in terms.places.items()
                if k in ("own", "outdoor", "ground", "draughts")
                or isinstance(k, Drive)
                or k in holding
            },
            fit.noise.ar,
            fit.noise.ma,
            holding,
        )
    return GroupFit(terms.places, thetas, responses, errors)


def _members(
    log: Log, fit: ZoneFit, resamples: np.ndarray, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.special import ndtri
    from forerun.dynamics.balance import blocks

    folds = np.arange(len(fit.grams)) * 4 // len(fit.grams)
    habits = O.get("habits", HABITS)
    losses = np.zeros(len(habits))
    solutions = {}
    for index, left_out in enumerate(habits):
        for fold in range(4):
            solution = fit.refit(
                1.0 * (folds != fold), fit.terms.pick(*left_out), O.get("gmean", 0.1)
            )
            losses[index] += solution @ fit.grams[folds == fold].sum(0) @ solution
            solutions[index, fold] = fit.scaled(solution)
    odds = np.exp(-(losses / losses.min() - 1) / O.get("temper", 0.02))
    chosen = np.searchsorted(np.cumsum(odds) / odds.sum(), draws[:, 0])
    grounds = O.get("gmean", 0.1) + O.get("gsd", 0.1) * ndtri(draws[:, 1])
    thetas = [
        fit.scaled(fit.refit(counts, fit.terms.pick(*habits[index]), ground))
        for counts, index, ground in zip(resamples, chosen, grounds, strict=True)
    ]
    held_out = fit.terms.matrix() @ np.array([solutions[losses.argmin(), f] for f in range(4)]).T
    errors = held_out[np.arange(len(log)), np.repeat(folds, np.diff(blocks(log)))]
    return np.array(thetas).T, errors
