"""How a column that is a thermostat's setpoint shows: zones land on it, from one side, and late."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forerun.core.equipment import Control
from forerun.dynamics.system.evidence import changes, correlation
from forerun.dynamics.zones.lags import following, previous
from forerun.logs.log import Log
from forerun.logs.points.units import UNITS

SETPOINTS: dict[Control, int] = {"heating_setpoint": 1, "cooling_setpoint": -1}
COMFORT = (12.0, 31.0)  # °C: where a setpoint stands while it is in use
NEAR, FAR = 2.0, 4.0  # K
PILE_WIDTH = 0.2525  # K to either side: a little off any grid to which a sensor rounds
STEERED = 0.3  # the feedback beyond which a command is plainly a controller's answer to its zones
LONGEST_DELAY = 2 * 3600.0  # seconds
MOST_READINGS = 20_000  # of all zones together, in the search for those close to a column


@dataclass(frozen=True, eq=False)
class Approach:
    """Zones beside a column that may be their setpoint. All temperatures here are in °C."""

    log: Log
    scale: str
    logged: np.ndarray  # the column, on the log's scale
    zones: tuple[str, ...]

    @classmethod
    def closest(
        cls, log: Log, scale: str, logged: np.ndarray, zones: tuple[str, ...]
    ) -> "Approach":
        """With the few zones that are most often close to it."""
        rows = slice(None, None, len(log) // max(MOST_READINGS // len(zones), 200) + 1)
        apart = np.array([log.column(zone)[rows] for zone in zones]) - logged[rows]
        closeness = 1 / (1 + (2 * UNITS[scale].size * apart) ** 2)
        scores = dict(zip(zones, closeness.mean(1), strict=True))
        best = sorted(zones, key=scores.__getitem__, reverse=True)[:5]
        return cls(log, scale, logged, tuple(z for z in best if scores[z] >= 0.6 * scores[best[0]]))

    def celsius(self, values: np.ndarray) -> np.ndarray:
        return (values - UNITS[self.scale].zero) * UNITS[self.scale].size

    @cached_property
    def values(self) -> np.ndarray:
        return self.celsius(self.logged)

    @cached_property
    def temperature(self) -> np.ndarray:
        return self.celsius(self.log.mean(self.zones))

    @cached_property
    def leads(self) -> np.ndarray:
        """How far above the column each zone ends each step, as (zones, rows)."""
        ends = np.array([following(self.log, self.log.column(zone)) for zone in self.zones])
        return self.celsius(ends) - self.values

    @cached_property
    def gap(self) -> np.ndarray:
        """How far above the zones the column stands as each step begins."""
        return self.values - self.temperature

    @cached_property
    def landing(self) -> tuple[float, float, float]:
        """Where zones pile up beside it, on what share of steps, and how much more than nearby."""
        found, places = [], np.linspace(-1, 1, 21)
        for leads in self.leads:
            on, beside = crowding(leads, places, PILE_WIDTH)
            best = np.argmax(on - beside - 1e-3 * np.abs(places))
            found.append((places[best], on[best], on[best] / (beside[best] + 0.002)))
        offset, share, contrast = max(found, key=lambda each: each[1] * (1 - 1 / (each[2] + 1e-9)))
        return float(offset), float(share), float(contrast)

    @property
    def lands(self) -> bool:
        _, share, contrast = self.landing
        return share > 0.1 and contrast > 3

    @property
    def holds_still(self) -> bool:
        return bool((changes(self.log, self.logged) == 0).mean() > 0.7)

    @property
    def on_room_scale(self) -> bool:
        """Mostly within what a thermostat can be set to, and at times within comfort."""
        settable = (self.values > 3.5) & (self.values < 36)
        in_use = (self.values >= COMFORT[0]) & (self.values <= COMFORT[1])
        off = (self.logged == self.logged.min()) | (self.logged == self.logged.max())
        return bool((settable | off).mean() > 0.97 and in_use.mean() > 0.1)

    def side(self, outdoor: str | None) -> float:
        """From -3, for surely cooling, to 3, for surely heating: three signs, each with a vote."""
        log, near = self.log, np.abs(self.gap) < NEAR
        # Zones float above a heating setpoint. If they never follow it, nothing else can tell.
        lead = float(np.median(self.leads))
        if not self.lands and abs(lead) > 1.5 and correlation(self.values, self.temperature) < 0.1:
            return 3 * np.sign(lead)
        low, high = np.quantile(self.leads.mean(0), [0.03, 0.97]) - self.landing[0]
        votes = [(high + low) / 2]
        if near.mean() > 0.02:
            if outdoor:  # gains make up for air that is a few kelvin cooler than the zone
                lift = self.temperature - self.celsius(log.column(outdoor))
                votes.append((lift[near].mean() - 6) / 6)
            draws = [correlation(meter[near], self.gap[near]) for meter in consumption(log)]
            votes.append(3 * float(np.mean(draws or [0])))
        return float(np.clip(votes, -1, 1).sum())

    def acts_from_afar(self, outdoor: str | None) -> bool:
        """Whether the plant works hardest while it is far from the zones, as under a supply."""
        log, near, far = self.log, np.abs(self.gap) < NEAR, np.abs(self.gap) > FAR
        if far.mean() < 0.05:
            return False
        if meters := consumption(log):
            contrasts = [(each[far].mean() - each[near].mean()) / each.std() for each in meters]
            if max(np.abs(contrasts)) > 0.3:
                return bool(
                    min(contrasts, key=lambda each: -abs(each)) > 0 and min(contrasts) > -0.3
                )
        # A setback lies on the side of the weather, and a supply temperature on the other.
        if outdoor:
            lift = (self.temperature - self.celsius(log.column(outdoor)))[far].mean() - 6
            return bool(lift * self.gap[far].mean() > 0)
        return not self.holds_still

    def delay(self) -> int:
        """The steps after a move of the column for which neither zones nor meters answer it."""
        log, most = self.log, int(LONGEST_DELAY / self.log.step)
        moves = self.values - previous(log, self.values)
        rows = np.flatnonzero((log.age > most + 1) & log.usable)
        if not most or (np.abs(moves[rows]) > 0.4).sum() < 6:
            return 0
        stride = -(-most // 24)  # a log of minutes is searched in coarser steps
        lags = np.arange(0, most + 1, stride)
        spans = self.values - self.values[np.maximum(np.arange(len(log)) - stride, 0)]
        design = np.array([*(spans[rows - lag] for lag in lags), np.ones(len(rows))])
        rise = following(log, self.temperature) - self.temperature
        answers = np.array([rise, *consumption(log)])
        answers = (answers[:, rows] - answers[:, rows - 1]).T
        inverse = np.linalg.pinv(design @ design.T, hermitian=True)
        responses = inverse @ (design @ answers)
        errors = np.outer(np.sqrt(np.diag(inverse)), (answers - design.T @ responses).std(0))
        sizes = np.abs(responses[:-1])
        onsets = [
            int(np.argmax((size > 0.2 * size.max()) & (size > 3 * error)))
            for size, error in zip(sizes.T, errors[:-1].T, strict=True)
            if (size > 6 * error).any()
        ]
        return int(lags[min(onsets, default=0)])


def crowding(values: np.ndarray, places: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """The share of the values at each place, and in as wide a band a little way off."""
    ordered = np.sort(values)
    on, close, around = (
        np.searchsorted(ordered, places + reach) - np.searchsorted(ordered, places - reach)
        for reach in (width, 2 * width, 4 * width)
    )
    return on / len(values), (around - close) / 2 / len(values)


def consumption(log: Log) -> list[np.ndarray]:
    """The meters that move, each counted upwards. Of many, only their sum."""
    meters = [log.column(name) for name in log.signals.meters if np.ptp(log.column(name)) > 0]
    meters = [each if each.mean() >= 0 else -each for each in meters]
    return meters if len(meters) <= 4 else [np.sum([each / each.std() for each in meters], axis=0)]


def feedback(log: Log, command: np.ndarray, zones: tuple[str, ...]) -> float:
    """From -1 to 1: how regularly a command moves with what its zones have just done."""
    moved = np.sign(command - previous(log, command))
    temperature = log.mean(zones)
    return correlation(moved, np.sign(temperature - previous(log, temperature)))
