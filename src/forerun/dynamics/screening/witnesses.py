"""What tells of the plant's work apart from its meters: commands, temperatures and weather.

These models are crude and know nothing of the plant, so only a gross departure from them counts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float

from forerun.dynamics.screening.components import components
from forerun.dynamics.zones.lags import bank, following, within
from forerun.logs.log import Log

Rows = Bool[np.ndarray, " rows"]
Series = Float[np.ndarray, " rows"]
Columns = Float[np.ndarray, "rows columns"]

SEASON_DAYS = 14


@dataclass(frozen=True)
class Witnesses:
    log: Log

    def _lagged(self, columns: np.ndarray, *hours: float) -> Columns:
        lags = sorted({0, *(within(self.log.step, each) - 1 for each in hours)})
        found = [bank(self.log, each)[:, lags] for each in components(columns).T]
        return np.column_stack([np.zeros((len(self.log), 0)), *found])

    @cached_property
    def commands(self) -> Columns:
        """The actions, and what the study says that they set."""
        log = self.log
        stated = [log.evaluate(each) for part in log.equipment for each in part.controls.values()]
        return self._lagged(
            np.column_stack([log.matrix(tuple(log.signals.actions)), *stated]), 1, 3
        )

    @cached_property
    def surroundings(self) -> Columns:
        log = self.log
        weather = [self._lagged(log.matrix((name,)), 3) for name in log.signals.disturbances]
        zones = self._lagged(log.matrix(log.signals.states), 1, 3, 13)
        return np.column_stack([np.ones(len(log)), zones, *weather])

    @cached_property
    def warming(self) -> Columns:
        states = self.log.matrix(self.log.signals.states)
        return components(following(self.log, states) - states)

    def weights(self, goal: Series, known: Rows, beside: Columns) -> np.ndarray:
        """On `beside` and then the surroundings, by least squares on the known rows."""
        matrix = np.column_stack([beside, self.surroundings])[known]
        ridge = 1e-6 * len(matrix) * np.eye(matrix.shape[1])
        return np.linalg.solve(matrix.T @ matrix + ridge, matrix.T @ goal[known])

    def expected(self, goal: Series, known: Rows, beside: Columns) -> Series:
        return np.column_stack([beside, self.surroundings]) @ self.weights(goal, known, beside)

    def expected_use(self, use: Series, known: Rows, resting: Rows, beside: Columns) -> Series:
        """A meter cannot fall below rest, so a resting row only forbids a prediction above it."""
        counted = known & ~resting
        for _ in range(4):
            found = self.expected(use, counted, beside)
            counted |= known & (found > 0)
        return np.maximum(found, 0)

    def locked_out(self, spell: Rows, lacking: Series, running: Rows) -> bool:
        """Whether the spell lies in weather, or at times, in which the plant never runs."""
        log = self.log
        conditions = [log.column(name) for name in (*log.signals.given, "weekday")]
        conditions += [bank(log, log.column(name))[:, -1] for name in log.signals.disturbances]
        stated = (part.controls.get("running") for part in log.equipment)
        conditions += [log.evaluate(each) for each in stated if each]
        # A season is ended by the calendar, so it overlaps the weather of the weeks beside it.
        season = spell.sum() >= SEASON_DAYS * log.steps_per_day
        edge, most = (0.1, 0.4) if season else (0.01, 0.75)
        for values in conditions:
            low, high = np.quantile(values[running], (edge, 1 - edge))
            for side in (values[spell] < low, values[spell] > high):
                if np.average(side, weights=None if season else lacking[spell]) > most:
                    return True
        return False
