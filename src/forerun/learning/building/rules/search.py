"""The best settings of a family of rules, from bold to cautious, by the cross-entropy method.

Rules switch on thresholds and timetables, which have no slope. Every generation is one call of one
compiled program, and every setting tried is kept, so that each degree of caution draws on all.
"""

import numpy as np

from forerun.core.errors import InputError
from forerun.core.progress import track
from forerun.learning.building.problem import Problem, Scores
from forerun.learning.building.rules.knobs import Family
from forerun.learning.multipliers import best_mixture

POPULATION, ELITE, GENERATIONS = 36, 8, 32
MODELS = 4
# How far inside its limits a rule aims, as a share of them. Unseen days need some room.
AIMS = (0.0, 0.1, 0.3)
RUNGS = (-0.12, -0.06, 0.0, 0.04, 0.08, 0.13, 0.2, 0.3, 0.5)
PRICES = (0.05, 0.5)  # the least and the most that a limit is taken to cost
SURE = 0.005  # of the main cost: how far below today's its interval should end
TERM = 0.002  # the share of the main cost that each optional term must save


class Search:
    def __init__(self, problem: Problem, family: Family, rng: np.random.Generator) -> None:
        self.problem, self.family, self.rng = problem.on_models(MODELS), family, rng
        knobs = family.knobs.values()
        self.last = np.array([len(knob.texts) - 1 for knob in knobs])
        self.off = np.array([-1 if knob.off is None else knob.off for knob in knobs])
        spread = rng.normal(size=(POPULATION, len(knobs))) * (rng.random((POPULATION, 1)) * 0.25)
        self.tried = self._placed(family.start + spread * self.last)
        self.tried[0] = family.start
        self.scores = self._score(self.tried)

    def run(self) -> None:
        generations = min(6 + 2 * len(self.last), GENERATIONS)
        for generation in track(range(generations), "Searching rules"):
            pace = 1 - generation / generations
            settings = np.vstack([self._offspring(aim, pace) for aim in AIMS])
            self.tried = np.vstack([self.tried, settings])
            pairs = zip(self.scores, self._score(settings), strict=True)
            self.scores = Scores(*(np.concatenate(pair) for pair in pairs))

    def best(self, aim: float) -> np.ndarray:
        return self.tried[self._merit(aim).argmin()]

    def ladder(self) -> list[np.ndarray]:
        """Distinct settings, from the most cautious to the boldest."""
        rungs = {int(self._merit(aim).argmin()) for aim in RUNGS}
        return [self.tried[i] for i in sorted(rungs, key=self.scores.excess.__getitem__)]

    def prices(self) -> np.ndarray:
        """What each limit costs at the margin: the duals of the best mixture of the rules tried."""
        costs = self.scores.costs[np.argsort(self._merit(AIMS[0]))[: len(self.tried) // 2]]
        aimed = np.append(0.0, self.problem.aimed(AIMS[0]))
        return np.clip(best_mixture(np.nan_to_num(costs, nan=1e6) - aimed, 1.0)[1], *PRICES)

    def _merit(self, aim: float) -> np.ndarray:
        """The main cost, with exact penalties. Lower is better."""
        scores = self.scores
        terms = ((self.tried != self.off) & (self.off >= 0)).sum(1)
        broken = (
            np.maximum(scores.excess + aim, 0) + np.maximum(scores.seasonal + min(aim, 0), 0) / 2
        )
        if self.problem.target.met_today:  # then a saving must be shown
            broken += 2 * np.maximum(scores.unsure + SURE, 0)
        merit = scores.costs[:, 0] + TERM * terms + broken + 3 * np.maximum(scores.unsafe, 0)
        return np.nan_to_num(merit, nan=np.inf)

    def _offspring(self, aim: float, pace: float) -> np.ndarray:
        """Draws from the elite's covariance about its best, with a few knobs turned further."""
        rng, shape = self.rng, (POPULATION // len(AIMS), len(self.last))
        elite = self.tried[np.argsort(self._merit(aim), kind="stable")[:ELITE]]
        known, fresh = set(map(tuple, self.tried)), list[np.ndarray]()
        for widening in range(1, 20):  # until they are all new, if the family has so many
            drawn = rng.normal(size=(shape[0], ELITE)) @ (elite - elite.mean(0)) / ELITE**0.5
            centres = elite[rng.geometric(0.5, shape[0]).clip(1, ELITE) - 1]
            size = np.maximum(self.last * (0.04 + 0.2 * pace) * rng.random(shape), 0.9)
            turned = (rng.random(shape) < (1 + widening) / shape[1]) * rng.normal(size=shape) * size
            settings = self._placed(centres + rng.random((shape[0], 1)) * 1.4 * drawn + turned)
            dropped = (rng.random(shape) < 0.04) & (self.off >= 0)
            for setting in np.where(dropped, self.off, settings):
                if tuple(setting) not in known:
                    known.add(tuple(setting))
                    fresh.append(setting)
            if len(fresh) >= shape[0]:
                break
        return np.array([*fresh, *settings][: shape[0]])

    def _placed(self, positions: np.ndarray) -> np.ndarray:
        return np.clip(np.round(positions), 0, self.last).astype(int)

    def _score(self, settings: np.ndarray) -> Scores:
        try:
            return self.problem.evaluate(*map(self.family.policy, settings))
        except InputError as error:
            raise InputError(
                "learn.tune: the rule gives an action that is NaN or infinite for some values of "
                "its free constants. Narrow their ranges."
            ) from error
