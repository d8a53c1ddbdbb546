"""The heat balance of a zone under a thermostat, solved for the heat that it must have had."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.fit.forms import Group
from forerun.dynamics.fit.least_squares import Terms
from forerun.dynamics.zones.lags import bank, time_constants, within
from forerun.logs.log import Log

HORIZON = 2 * 3600.0  # seconds over which a unit of heat holds a zone one kelvin warmer
FREE = -np.inf
FEW_ZONES = 12  # with more, gains that step by the hour would take too long to fit
# For each group of gains, in kelvin of heat at the column's usual height.
GAINS = {
    "sun": Prior(0.15, 0.5, FREE, 0.3),
    "angle": Prior(0.0, 0.15, FREE, 0.3),
    "people": Prior(0.2, 0.6, FREE, 0.3),
    "gain": Prior(0.0, 0.08, FREE, 0.04),
    "draughts": Prior(0.0, 0.2, FREE, 0.1),
    "constant": Prior(0.0, 4.0, FREE, 2.0),
    "daily": Prior(0.0, 0.25, FREE, 0.12),
    "finer": Prior(0.0, 0.08, FREE, 0.04),
    "workdays": Prior(0.0, 0.25, FREE, 0.12),
    "saturdays": Prior(0.0, 0.2, FREE, 0.1),
    "hours": Prior(0.0, 0.4, FREE, 0.1),
    "timetable": Prior(0.0, 0.15, FREE, 0.05),
    "stack": Prior(0.0, 0.5, FREE, 0.1),
    "seasons": Prior(0.0, 0.8, FREE, 0.3),
    "months": Prior(0.0, 0.2, FREE, 0.07),
}
OUTDOOR = Prior(0.05, 0.15, 0.0, 0.06)
GROUND = Prior(0.03, 0.05, 0.0, 0.03)
NEIGHBOUR = Prior(0.03, 0.05, 0.0, 0.06)
EMITTER = Prior(0.0, 0.01, 0.0, 2.0)
EITHER_WAY = EMITTER._replace(floor=FREE)
STORED, STORED_SPREAD = 0.75, 0.2  # the share of a unit of heat that the zone's own mass takes


@dataclass(frozen=True, eq=False)
class HeldZone(Group):
    """Its meter also sees what a free zone's fit leaves to noise: Saturdays and the seasons."""

    # Lights and people tend to keep the plant's hours, so the plant must not take their credit.
    hours: np.ndarray
    # The cluster's temperatures, steadied as its own is, or their cycles would pass for its mass.
    beside: Mapping[str, np.ndarray]

    def terms(self, log: Log, rows: np.ndarray | slice = slice(None)) -> Terms:
        beside = {name: each[rows] for name, each in self.beside.items()}
        terms = super().terms(replace(log, columns={**log.columns, **beside}), rows)
        turn, year = log.column("hour") * np.pi / 12, log.column("@date") * 2 * np.pi / 365.25
        daily = np.column_stack([np.ones(len(log)), np.cos(turn), np.sin(turn)])
        terms.add("saturdays", (log.column("weekday") == 5)[:, None] * daily)
        terms.add("seasons", np.column_stack([np.cos(year), np.sin(year)]))
        terms.add("months", np.column_stack([np.cos(2 * year), np.sin(2 * year)]))
        terms.add("hours", bank(log, self.hours[rows])[:, [0, within(log.step, 2)]])
        if len(self.beside) <= FEW_ZONES:
            terms.add("timetable", _timetable(log, self.hours[rows]))
        if self.weather.outdoor:  # draughts grow faster than the cold does
            terms.add("stack", (log.column(self.weather.outdoor) - self.temperature.mean()) ** 2)
        return terms


def _timetable(log: Log, hours: np.ndarray) -> np.ndarray:
    """A step at each hour of a workday on which the zone is used, less its mean over the day."""
    used = (np.bincount(log.day, hours) > 0)[log.day]
    starts = np.arange(1, 24)
    steps = (log.column("hour")[:, None] >= starts) - (24 - starts) / 24
    return steps * (used & (log.column("weekday") < 5))[:, None]


@dataclass(frozen=True)
class Columns:
    """The terms that are fitted, the same in every zone."""

    index: np.ndarray
    names: tuple[str, ...]  # of their groups
    scale: np.ndarray  # that divides each
    priors: list[Prior]
    held: np.ndarray  # the heat that each asks for, over HORIZON, when all zones warm by a kelvin
    stores: np.ndarray  # and on the first step

    @classmethod
    def of(cls, log: Log, terms: Terms, people: set[str], degree: float) -> "Columns":
        matrix, hours = terms.matrix(), time_constants(log.step) / 3600
        horizon = max(HORIZON, log.step)
        share = np.maximum(hours * 3600, 1e-9) / horizon
        held = np.minimum(share * (1 - np.exp(-1 / share)) + 0.7 * log.step / horizon, 1)
        held[0] = log.step / horizon
        rows = []
        for name, place in terms.places.items():
            for offset, (prior, holds) in _priors(name, place, people, hours, held).items():
                column = matrix[:, place.start + offset]
                scale = (
                    degree if holds else np.quantile(np.abs(column), 0.95) or np.abs(column).max()
                )
                if scale > 0:
                    rows.append(
                        (
                            place.start + offset,
                            name if isinstance(name, str) else "",
                            scale,
                            prior,
                            holds,
                        )
                    )
        index, names, scales, priors, holding = zip(*rows, strict=True)
        holds_heat = np.array(holding)
        return cls(
            np.array(index), names, np.array(scales), list(priors), holds_heat, holds_heat > 0
        )

    def design(self, terms: Terms) -> np.ndarray:
        """Times θ, the heat that the zone needed on each row."""
        return -terms.matrix()[:, self.index] / self.scale


def _priors(
    name: object, place: slice, people: set[str], hours: np.ndarray, held: np.ndarray
) -> Mapping[int, tuple[Prior, float]]:
    """For the columns that are used, a prior, and the heat that each holds if it is a store."""
    count = place.stop - place.start

    def near(*wanted: float) -> set[int]:
        return {
            int(np.abs(np.log(hours[:count] + 0.05) - np.log(each)).argmin()) for each in wanted
        }

    if name == "own":
        # Each octave of time holds about as much, up to a day. Slower stores are rarer.
        weight = np.where(hours < 30, 1.0, 0.2)
        means, spreads = STORED * weight / weight.sum() / held, STORED_SPREAD * weight / held
        return {
            k: (Prior(means[k], spreads[k], 0.0, spreads[k] / 2), held[k]) for k in range(count)
        }
    if name == "neighbours":
        return dict.fromkeys(range(0, count, 4), (NEIGHBOUR, held[0]))
    if name == "outdoor":
        return dict.fromkeys(near(0.05, 1, 4, 12), (OUTDOOR, 1.0))
    if name == "ground":
        return {0: (GROUND, 1.0)}
    kind, signal = name if isinstance(name, tuple) else (name, None)
    if isinstance(kind, Emitter):
        # A held zone does not show whether it heats or cools, but the thermostats' meter does.
        known = kind.part.heating or kind.part.cooling
        return dict.fromkeys(near(0.05, 0.5, 2, 6), (EMITTER if known else EITHER_WAY, 0.0))
    if kind not in GAINS:
        return {}
    lagged = {"sun": (0.05, 1, 4), "gain": (0.05, 0.5, 2)}
    offsets = near(*lagged[kind]) if kind in lagged else range(count)
    return dict.fromkeys(offsets, (GAINS["people" if signal in people else kind], 0.0))
