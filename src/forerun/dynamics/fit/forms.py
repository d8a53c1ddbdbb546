"""Model forms for a group of zones: each is a noise model and an explanation of each action."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.fit import members
from forerun.dynamics.fit.balance import fit_zone, heat_columns, zone_terms
from forerun.dynamics.fit.least_squares import Terms
from forerun.dynamics.fit.noise import Noise
from forerun.dynamics.system.system import System, Weather
from forerun.dynamics.zones.lags import in_series
from forerun.logs.log import Log


class Form(NamedTuple):
    order: int  # of the noise model; at 0 the fit weighs slow errors, over days, as much as quick


FORMS = (Form(2), Form(1), Form(0))


@dataclass(frozen=True, eq=False)
class Group:
    """A state with a balance of its own."""

    zones: tuple[str, ...]
    neighbours: tuple[str, ...]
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


Fits = dict[Group, GroupFit]  # one form's


def emitters_of(fits: Fits) -> list[Emitter]:
    return list(dict.fromkeys(each for fit in fits.values() for each in fit.responses))


def groups(log: Log, system: System, states: Sequence[str]) -> Iterator[Group]:
    for state in states:
        physical = state in system.zones
        weather = system.weather if physical else system.weather.without_outdoor()
        yield Group((state,), system.neighbours[state], log.column(state), weather, physical)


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
    base, physical = group.terms(log), group.physical
    near = [each for each in emitters if not physical or set(each[0].zones) & set(group.zones)]
    fits, heats = [], list[dict[object, np.ndarray]]()
    forms = [FORMS[index % len(FORMS)] for index in range(quantiles.shape[1])]
    for index, form in enumerate(forms):
        chosen = [each[index % len(each)] for each in near]
        heats.append({emitter: emitter.sign * emitter.heat for emitter in chosen})
        noise = Noise.guess(log, form.order)
        fits.append(fit_zone(log, with_heat(log, base, heats[-1], physical), noise))
    drawn = members.draw(log, fits, resamples, quantiles)
    found, mixes = [], in_series(log.step)
    for fit, (thetas, errors), heat in zip(fits, drawn, heats, strict=True):
        places = fit.terms.places
        responses = {
            e: e.sign * mixes @ thetas[p] for e, p in places.items() if isinstance(e, Emitter)
        }
        found.append(GroupFit(places, thetas, heat, responses, errors))
    return found
