"""What each disturbance measures, which is the outdoor air, and which matter to the building."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np

from forerun.core.signals import Quantity
from forerun.dynamics.system.evidence import (
    FOLDS,
    Contest,
    changes,
    correlation,
    hourly,
    means_by,
    principal,
    unexplained,
)
from forerun.dynamics.system.states import SCALES, is_co2
from forerun.dynamics.system.system import Weather
from forerun.dynamics.zones.lags import bank, following, previous
from forerun.logs.log import Log
from forerun.logs.points.units import convert
from forerun.logs.points.vocabulary import suggests

AIR = (-60.0, 56.0)  # °C: no outdoor air is beyond these
CLEAR = 3.0  # standard errors by which a column must help on unseen days
LEAST_GAIN = 0.004  # and the least share of the squared error that it must remove
TIE = 0.01  # a share of the squared error, within which a name may decide


class Disturbances:
    """A log's disturbances, hour by hour, against its zones, meters and actions."""

    def __init__(self, log: Log, zones: tuple[str, ...], scale: str) -> None:
        self.full, self.log, self.scale = log, hourly(log), scale
        self.zones = zones or log.signals.states
        self.names = [name for name in log.signals.disturbances if np.ptp(log.column(name)) > 0]
        self.hour = self.log.column("hour").astype(int)

    def read(self, setpoints: Collection[str]) -> tuple[dict[str, Quantity], Weather]:
        """`setpoints` are columns that a thermostat reads, and so are no gains."""
        stated = self.full.signals.quantities
        found: dict[str, Quantity] = dict.fromkeys(self.full.signals.disturbances, "other")
        found |= {name: "temperature" for name in found if name in setpoints}
        names = [name for name in self.names if name not in setpoints]
        found |= {name: self.by_shape(name) for name in names}
        found |= {name: stated[name] for name in found if name in stated}
        sunny = tuple(name for name in names if found[name] == "sun")
        free = [name for name in names if name not in stated and found[name] == "other"]
        people = [name for name in names if found[name] == "occupancy"]
        claimed = [name for name in names if found[name] == "outdoor_temperature"]
        outdoor = self.best_outdoor(claimed or self.like_air(free, sunny), [*sunny, *people])
        for name in free:
            found[name] = self._beside(name, outdoor)
        known = [*filter(None, [outdoor]), *sunny]
        # The log may be unable to tell people from the plant that follows them, so one such column
        # stays whatever it adds.
        kept = [name for name in people if name in stated] or sorted(
            people, key=lambda name: -self.gain(name, known)[0] - TIE * suggests(name, "people")
        )[:1]
        rest = [name for name in names if name not in (*known, *kept)]
        kept += [name for name in rest if self.matters(name, [*known, *kept])]
        found |= {name: "other" for name in people if name not in kept}
        others = {name: self.full.column(name).mean() for name in names if name in kept}
        return found, Weather(outdoor, sunny, others)

    def best_outdoor(self, candidates: Sequence[str], known: Sequence[str]) -> str | None:
        """The best predictor. In a tie, dry air swings further each day than its likenesses do."""
        if len(candidates) < 2:
            return next(iter(candidates), None)
        widest = max(abs(self._cycle(name)) for name in candidates) + 1e-9
        return max(
            candidates,
            key=lambda name: (
                self.gain(name, known)[0]
                + TIE * (4 * abs(self._cycle(name)) / widest + suggests(name, "outdoors"))
            ),
        )

    def like_air(self, names: Sequence[str], sunny: Sequence[str]) -> list[str]:
        """Those that warm by day, and other smooth ones that help: in a dark winter, none may."""
        possible = list(filter(self._could_be_air, names))
        possible = [name for name in possible if not self._falls_calm(name)] or possible
        possible = [n for n in possible if not self._is_sunlit(n, possible[:8], sunny)] or possible
        warming = [name for name in possible if self.warms_by_day(name, sunny)]
        widest = max((self._celsius(name).std() for name in warming), default=0)

        def will_do(name: str) -> bool:
            named = suggests(name, "outdoors") and not suggests(name, "moisture")
            smooth = self._roughness(name) < 0.1
            against_the_day = bool(sunny) and self._afternoon(name, sunny) < -0.15
            # With no sun in the log, its clock may be any, and so may the hour of the daily peak.
            cycles = not sunny and abs(self._cycle(name)) > 0.4 * self.log.column(name).std()
            if cycles and smooth and not warming and not suggests(name, "moisture"):
                return True
            return named or (smooth and not against_the_day and self.gain(name, sunny)[1] > CLEAR)

        # Air that is indoors, or averaged over days, swings less than the air outside.
        return [
            name
            for name in possible
            if self._celsius(name).std() > (0.5 if name in warming else 1) * widest
            and (name in warming or will_do(name))
        ]

    def warms_by_day(self, name: str, sunny: Sequence[str]) -> bool:
        return self._afternoon(name, sunny) > 0.15 and self._roughness(name) < 0.12

    def _afternoon(self, name: str, sunny: Sequence[str]) -> float:
        """How far above its mean it stands soon after noon, as a share of its spread."""
        noon = np.angle(sum(self._cycle(each) for each in sunny)) if sunny else np.pi
        swing = self._cycle(name) * np.exp(-1j * (noon + np.pi / 5))
        return float(swing.real / (self.log.column(name).std() + 1e-300))

    def matters(self, name: str, known: Sequence[str]) -> bool:
        """Whether it helps to predict a state or a meter, or the controller follows it."""
        own, zones = self.log.column(name), self.log.mean(self.zones)
        together = correlation(changes(self.log, own), changes(self.log, zones))
        if together > 0.9 and abs(np.mean(own - zones)) < own.std() + 3:
            return False  # the zones' own air, which would not stay as logged
        return any(
            gain > LEAST_GAIN and clear > CLEAR
            for target in self._targets
            for gain, clear in zip(*self._gains(target, name, known), strict=True)
        )

    def gain(self, name: str, known: Sequence[str]) -> tuple[float, float]:
        """How far it cuts the errors in the states and the meters, and how clearly."""
        gains, clear = np.hstack([self._gains(each, name, known) for each in ("states", "meters")])
        return float(gains.sum()), float(clear.max())

    def _gains(self, target: str, name: str, known: Sequence[str]) -> np.ndarray:
        given = [*self._targets[target], *(("given", each) for each in known)]
        without = self._contest.errors(target, given)
        within = self._contest.errors(target, [*given, ("given", name)])
        folds = (without - within) / (without + within)
        clear = folds.mean(0) / (folds.std(0) + 1e-6) * np.sqrt(FOLDS - 1)
        return np.array([np.log(without.sum(0) / within.sum(0)), clear])

    @cached_property
    def _targets(self) -> dict[str, list[object]]:
        shared: list[object] = ["clock", "lags of states", "past meters", "past actions"]
        return {
            "states": [*shared, "actions", "meters"],
            "meters": [*shared, "actions", "states"],
            "actions": shared,
        }

    @cached_property
    def _contest(self) -> Contest:
        log, signals = self.log, self.log.signals

        def lagged(values: np.ndarray, which: list[int]) -> np.ndarray:
            return np.column_stack([values[:, :0], *(bank(log, x)[:, which] for x in values.T)])

        rest = tuple(name for name in signals.states if name not in self.zones)
        states = np.column_stack([log.mean(self.zones), principal(log.matrix(rest), 2)])
        meters = principal(log.matrix(signals.meters), 3)
        actions = principal(log.matrix(tuple(signals.actions)), 3)
        angle = np.outer(log.column("hour") * np.pi / 12, [1, 2])
        cycles = np.column_stack([np.cos(angle), np.sin(angle), np.ones(len(log))])
        groups: dict[object, np.ndarray] = {
            "states": following(log, states) - states,
            "meters": meters,
            "actions": actions,
            "lags of states": lagged(states, [0, 1, 3, 5, 7]),
            "past meters": previous(log, lagged(meters, [0, 2, 5])),
            "past actions": previous(log, lagged(actions, [0, 2, 5])),
            "clock": np.column_stack([cycles, cycles * (log.column("weekday")[:, None] < 5)]),
        }
        groups |= {("given", name): bank(log, log.column(name))[:, [0, 2]] for name in self.names}
        return Contest(groups, log.usable if log.usable.any() else ~log.usable)

    def by_shape(self, name: str) -> Quantity:
        """The sun and people are both absent for hours on end. People keep to the week."""
        values, log = self.log.column(name), self.log
        level = (values - np.quantile(values, 0.02)) / (np.ptp(values) + 1e-300)
        if abs(np.quantile(values, 0.02)) > 0.05 * np.ptp(values) or (level < 0.02).mean() < 0.1:
            return "co2" if is_co2(values) else "other"
        weekend = log.column("weekday") >= 5
        weekly = 0 < weekend.mean() < 1 and level[weekend].mean() < 0.15 * level[~weekend].mean()
        regular = correlation(level, means_by(self.hour + 24 * weekend, level)) ** 2
        if self._is_dark_at_night(name) and len(np.unique(self.full.column(name))) > 6:
            totals = np.unique(means_by(log.day, level).round(6))
            like_weather = len(totals) > 0.5 * len(log.dates) and not (weekly and regular > 0.6)
            if like_weather and not suggests(name, "people"):
                return "sun"
        by_chance = 48 / len(log)
        return "occupancy" if regular > 0.3 + by_chance or suggests(name, "people") else "other"

    def _is_dark_at_night(self, name: str) -> bool:
        values = self.log.column(name)
        by_hour = means_by(self.hour, values - np.quantile(values, 0.02))
        return bool((by_hour < 0.01 * by_hour.max()).mean() >= 0.12)

    def _beside(self, name: str, outdoor: str | None) -> Quantity:
        """Relative humidity falls as the day warms."""
        if name == outdoor:
            return "outdoor_temperature"
        log, values = self.log, self.log.column(name)
        unit = log.signals.units.get(name)
        against = outdoor and correlation(changes(log, values), changes(log, log.column(outdoor)))
        share = values.min() >= 0 and (40 < values.max() <= 105 or 0.4 < values.max() <= 1.05)
        if share and unit not in SCALES and ((against or 0) < -0.5 or suggests(name, "humidity")):
            return "humidity"
        return "temperature" if unit in SCALES else "other"

    def _celsius(self, name: str) -> np.ndarray:
        return convert(self.log.column(name), self.scale, "°C")

    def _cycle(self, name: str) -> complex:
        """The daily swing, whose angle is the time of its peak."""
        values, log = self.log.column(name), self.log
        turn = np.exp(1j * np.pi / 12 * log.column("hour"))
        return complex(2 * np.mean((values - means_by(log.day, values)) * turn))

    def _roughness(self, name: str) -> float:
        """The share of its variance that comes and goes within two hours, apart from the clock."""
        values = self.log.column(name)
        rest = values - means_by(self.hour, values)
        later = following(self.log, rest)
        later = following(self.log, later) if self.log.step < 5400 else later
        return float(np.var(later - rest) / (2 * values.var() + 1e-300))

    def _falls_calm(self, name: str) -> bool:
        """Wind comes near zero and never passes it, which a temperature does only by chance."""
        values = self.log.column(name)
        return bool(0 <= values.min() < 0.2 * values.mean() and self._roughness(name) > 0.03)

    def _is_sunlit(self, name: str, rivals: Sequence[str], sunny: Sequence[str]) -> bool:
        """A collector, or a sensor in the sun, reads another column plus the sun of the moment."""
        for other in (other for other in rivals if other != name and sunny):
            own, *suns = unexplained(self.log.matrix((name, *sunny)), self.log.matrix((other,))).T
            along = correlation(self.log.column(name), self.log.column(other))
            if along > 0.6 and any(correlation(own, each) > 0.75 for each in suns):
                return True
        return False

    def _could_be_air(self, name: str) -> bool:
        values = self._celsius(name)
        low, high = np.quantile(values, [0.005, 0.995])
        apart = np.abs(values - convert(self.log.mean(self.zones), self.scale, "°C"))
        return (
            self.log.signals.units.get(name, self.scale) in SCALES
            and len(np.unique(values)) >= 6
            and AIR[0] < low < high - 1.5 < AIR[1]
            and np.quantile(apart, 0.9) > 2
        )


def having(quantities: Mapping[str, Quantity], quantity: Quantity) -> tuple[str, ...]:
    return tuple(name for name, each in quantities.items() if each == quantity)
