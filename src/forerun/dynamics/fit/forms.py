"""Model forms for a group of zones: each is a noise model and an explanation of each action."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.fit import members, thermostats
from forerun.dynamics.fit.balance import ZoneFit, at_once, fit_zone, heat_columns, zone_terms
from forerun.dynamics.fit.least_squares import Terms
from forerun.dynamics.fit.noise import Noise
from forerun.dynamics.fit.thermostats import Loop
from forerun.dynamics.system.system import System, Weather
from forerun.dynamics.zones.lags import in_series
from forerun.logs.log import Log


class Form(NamedTuple):
    order: int  # of the noise model; at 0 the fit weighs slow errors, over days, as much as quick
    headroom: float  # a thermostat's capacity over the most that it gave, unless the log shows it


FORMS = (Form(2, 1.3), Form(1, 1.0), Form(0, 2.0))


@dataclass(frozen=True, eq=False)
class Group:
    """Zones with one heat balance: a single zone, or those whose thermostats share a meter."""

    zones: tuple[str, ...]
    neighbours: tuple[str, ...]
    loops: list[Loop]
    temperature: np.ndarray  # their mean on each row
    weather: Weather
    physical: bool  # whether they are temperatures

    def terms(self, log: Log, rows: np.ndarray | slice = slice(None)) -> Terms:
        """Every term but the plant's heat, on a log made of these rows of the fitted one."""
        ground = float(self.temperature.mean())
        return zone_terms(log, self.weather, self.temperature[rows], self.neighbours, ground)


@dataclass(frozen=True, eq=False)
class GroupFit:
    """One form's members."""

    places: dict[object, slice]
    thetas: np.ndarray  # (terms, members)
    heats: dict[object, np.ndarray]  # the series behind each group of heat terms, signed
    responses: dict[Emitter, np.ndarray]  # (lags, members) from each emitter's heat
    errors: np.ndarray  # of the balance on each row, by fits that left that row's days out
    lift: np.ndarray  # degrees on each row from unmetered loops, for which the balance has no term


Fits = dict[Group, GroupFit]  # one form's


def emitters_of(fits: Fits) -> list[Emitter]:
    return list(dict.fromkeys(each for fit in fits.values() for each in fit.responses))


def groups(log: Log, system: System, loops: list[Loop]) -> Iterator[Group]:
    joined = {zone: {zone} for zone in log.signals.states}
    for meter in {loop.meter for loop in loops} - {None}:
        together = set().union(*(joined[loop.zone] for loop in loops if loop.meter == meter))
        joined |= dict.fromkeys(together, together)
    ordered = (tuple(name for name in joined if name in each) for each in joined.values())
    for zones in dict.fromkeys(ordered):
        own = [loop for loop in loops if loop.zone in zones]
        temperature = np.mean([thermostats.denoised(log, zone, own) for zone in zones], axis=0)
        physical = zones[0] in system.zones
        weather = system.weather if physical else system.weather.without_outdoor()
        beside = system.neighbours[zones[0]] if len(zones) == 1 else ()
        yield Group(zones, beside, own, temperature, weather, physical)


def with_heat(log: Log, terms: Terms, heats: dict[object, np.ndarray], positive: bool) -> Terms:
    terms = terms.copy()
    for name, heat in heats.items():
        terms.add(name, heat_columns(log, heat), positive)
    return terms


def fit_group(
    log: Log,
    group: Group,
    emitters: Sequence[Sequence[Emitter]],
    resamples: np.ndarray,
    quantiles: np.ndarray,
) -> list[GroupFit]:
    """Each form's members. `emitters` holds each action's explanations; the forms take turns."""
    shared, holding = _thermostat_heat(group)
    base, physical = group.terms(log), group.physical
    near = [each for each in emitters if not physical or set(each[0].zones) & set(group.zones)]
    floating = ~np.any([loop.active for loop in group.loops if not loop.meter], axis=0)
    fits, heats = [], list[dict[object, np.ndarray]]()
    forms = [FORMS[index % len(FORMS)] for index in range(quantiles.shape[1])]
    for index, form in enumerate(forms):
        chosen = [each[index % len(each)] for each in near]
        heats.append(shared | {emitter: emitter.sign * emitter.heat for emitter in chosen})
        noise = Noise.guess(log, form.order)
        if not floating.all() and floating.sum() > 5 * len(base.positive):
            # An unmetered loop's heat is unknown, so only the steps without it can be fitted.
            noise = Noise.guess(log, 0)
            noise = replace(noise, weight=noise.weight * floating)
        fits.append(fit_zone(log, with_heat(log, base, heats[-1], physical), noise, holding))
    drawn = members.draw(log, fits, resamples, quantiles)
    found = []
    for fit, (thetas, errors), heat, form in zip(fits, drawn, heats, forms, strict=True):
        responses = _responses(log, group, fit, thetas, form)
        unmetered = [d for d in responses if d.part.thermostatic and not d.meter]
        lift = sum((emitter.sign * emitter.heat for emitter in unmetered), np.zeros(len(log)))
        found.append(GroupFit(fit.terms.places, thetas, heat, responses, errors + lift, lift))
    return found


def _thermostat_heat(group: Group) -> tuple[dict[object, np.ndarray], dict[object, float]]:
    """The metered loops' heat by sign and meter, and the share of steps on which they held."""
    heats: dict[object, np.ndarray] = {}
    holding: dict[object, float] = {}
    for loop in group.loops:
        if loop.heat is not None:
            key, count = (loop.sign, loop.meter), len(group.zones)
            heats[key] = heats.get(key, 0) + loop.sign * loop.heat / count
            holding[key] = holding.get(key, 0) + (loop.held & loop.active).mean() / count
    return heats, holding


def _responses(
    log: Log, group: Group, fit: ZoneFit, thetas: np.ndarray, form: Form
) -> dict[Emitter, np.ndarray]:
    places, mixes = fit.terms.places, in_series(log.step)
    found = {d: d.sign * mixes @ thetas[p] for d, p in places.items() if isinstance(d, Emitter)}
    direct = np.eye(mixes.shape[1], 1)
    for loop in group.loops:
        if loop.heat is not None:
            weights, heat = thetas[places[loop.sign, loop.meter]], loop.heat
        else:
            # With no meter, heat is what the free-floating balance lacks, in degrees a step.
            weights = direct + np.zeros(thetas.shape[1])
            heat = np.maximum(-loop.sign * fit.terms.matrix() @ fit.theta, 0) * loop.active
        # A loop can only hold its zone if some of its heat acts within the step.
        lacking = np.maximum(0.1 * weights.sum(0) - at_once(log.step) @ weights, 0) + 1e-12
        weights = weights + direct * lacking
        emitter = thermostats.emitter(log, loop, heat, at_once(log.step) @ weights, form.headroom)
        found[emitter] = loop.sign * mixes @ weights
    return found
