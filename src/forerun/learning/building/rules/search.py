"""The best settings of a family of rules, from bold to cautious, by evolution with a surrogate.

Rules switch on thresholds and timetables, which have no slope. Every generation is one call of one
compiled program, and every setting tried is kept, so that each degree of caution draws on all.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from threadpoolctl import threadpool_limits

from forerun.core.progress import track
from forerun.learning.building.problem import MODELS, TRAINING_MODELS, Problem, Scores
from forerun.learning.building.rules.knobs import Family
from forerun.learning.building.rules.surrogate import Settings, Surrogate
from forerun.learning.multipliers import best_mixture

POPULATION, ELITE, GENERATIONS = 32, 8, 30
OPENING = 0.4  # the share of generations that leave known rules and a sure saving out of account
ROUNDS, BROOD = 3, 10  # of mutants that the surrogate chooses between, for each setting tried
UNSCREENED = 6  # settings in a generation that it does not choose, so that it learns
REMEMBERED = 400  # the latest settings, to which it is fitted
# How far inside its limits a rule aims, as a share of them. Unseen days need some room.
AIMS = (-0.12, -0.06, 0.0, 0.04, 0.08, 0.12, 0.17, 0.22, 0.28, 0.35, 0.42, 0.5, 0.6, 0.7)
FIRM = 0.25  # the share of an aim that is met whatever it costs
ROOM_PRICES = (0.15, 0.7)  # what the rest is worth, from the least aim to the greatest
PRICES = (0.05, 0.5)  # the least and the most that a limit is taken to cost
SURE = 0.012  # of the main cost: how far below today's its interval should end
# The shares of the main cost that an optional term must save, and a knob that leaves its start.
TERM, TURN = 0.001, 0.0003
DOUBT = 0.05  # the weight of that interval's top: of two equal savings, the surer wins
HOPEFUL = 0.3  # the excess within which a known rule may yet pass on the whole log


class Search:
    def __init__(
        self,
        problem: Problem,
        family: Family,
        rng: np.random.Generator,
        known: Sequence[np.ndarray] = (),
    ) -> None:
        """`known` are settings that are worth a try as they stand."""
        self.problem, self.family, self.rng, self.known = problem, family, rng, known
        knobs = family.knobs.values()
        self.last = np.array([knob.positions - 1 for knob in knobs])
        self.off = np.array([-1 if knob.off is None else knob.off for knob in knobs])
        self.plain = np.where(self.off >= 0, self.off, family.start)
        # The knobs that choose between a sequence and a known rule.
        self.forks = (np.reshape(known, (len(known), len(knobs))) != family.start).any(0)
        spread = rng.normal(size=(POPULATION, len(knobs))) * rng.random((POPULATION, 1)) * 0.3
        drawn = self._placed(family.start + spread * self.last * ~self.forks)
        self.tried = np.array([*known, family.start, *drawn][:POPULATION])
        self.scores = self._score(self.tried)

    def run(self) -> None:
        generations = min(6 + 2 * len(self.last), GENERATIONS)
        for generation in track(range(generations), "Searching rules"):
            self._try(self._offspring(generation / generations))

    def best(self, aim: float) -> np.ndarray:
        return self.tried[self._merit(self.tried, self.scores, aim).argmin()]

    def ladder(self) -> list[np.ndarray]:
        """Distinct settings, from the most cautious to the boldest.

        A search favours rules on which its few models happen to agree, so all the models choose.
        """
        ranks = np.argsort(self._merit(self.tried, self.scores, np.array(AIMS)[:, None]))
        leaders = self.tried[list(dict.fromkeys(ranks.T.ravel()))[:POPULATION]]
        shortlist = np.unique(np.vstack([leaders, self._tidied(leaders)]), axis=0)
        scores = self._score(shortlist, TRAINING_MODELS)
        rungs = set(self._merit(shortlist, scores, np.array(AIMS)[:, None]).argmin(1))
        return [shortlist[i] for i in sorted(rungs, key=lambda i: scores.excess[i].max())]

    def hopeful(self) -> list[np.ndarray]:
        """The known settings that may be certified as they stand."""
        saves = (self.scores.costs[:, 0] < 1) | (not self.problem.target.met_today)
        near = saves & (self.scores.excess.max(1) < HOPEFUL)
        return [setting for i, setting in enumerate(self.known) if near[i]]

    def prices(self) -> np.ndarray:
        """What each limit costs at the margin: the duals of the best mixture of the rules tried."""
        order = np.argsort(self._merit(self.tried, self.scores, 0.0))
        costs = np.nan_to_num(self.scores.costs[order[: len(order) // 2]], nan=1e6)
        aimed = np.append(0.0, self.problem.aimed(0.0))
        return np.clip(best_mixture(costs - aimed, 1.0)[1], *PRICES)

    def _merit(
        self, settings: Settings, scores: Scores, aim: float | np.ndarray, sure: bool = True
    ) -> Float[np.ndarray, "*aims settings"]:
        """The main cost, with exact penalties. Lower is better."""
        seasonal, unsafe, unsure = (each.max(1) for each in scores[2:])
        turned = settings != self.plain
        # Room under one limit may be cheap and under another dear, so most is bought at a price.
        firm, price = np.minimum(aim, aim * FIRM), np.interp(aim, (0, AIMS[-1]), ROOM_PRICES)
        over = sum(
            (1 - price) * np.maximum(excess + firm, 0) + price * np.maximum(excess + aim, 0)
            for excess in scores.excess.T
        )
        merit = (
            scores.costs[:, 0]
            + DOUBT * unsure
            + turned @ np.where(self.off >= 0, TERM, TURN)
            + over
            + np.log1p(4 * np.maximum(seasonal + np.minimum(aim, 0), 0)) / 8
            + np.log1p(np.maximum(unsafe + 2 * aim, 0)) / 5
        )
        if sure and self.problem.target.met_today:  # then a saving must be shown
            merit += 2 * np.maximum(unsure + SURE, 0)
        return np.nan_to_num(merit, nan=np.inf)

    @threadpool_limits.wrap(1)  # the matrices are small: threads only wait for each other
    def _offspring(self, progress: float) -> Settings:
        """Each has an aim of its own, starts from that aim's elite, and climbs on the surrogate.

        Today's rule is sure of its cost, so it would outbid any sequence that is not yet tuned.
        """
        rng, opened = self.rng, progress >= OPENING
        aims = rng.choice(AIMS, (POPULATION, 1))
        merit = self._merit(self.tried, self.scores, aims, opened)
        forked = (self.tried != self.family.start)[:, self.forks].any(1)
        elite = np.argsort(np.where(forked & (not opened), np.inf, merit))[:, :ELITE]
        recent = np.union1d(elite, np.arange(len(self.tried))[-REMEMBERED:])
        seen = Scores(*(each[recent] for each in self.scores))
        guess = Surrogate(list(self.family.knobs.values()), self.tried[recent], seen)
        known, lanes = set(map(bytes, self.tried)), np.arange(POPULATION)
        current = self.tried[elite[lanes, rng.geometric(0.5, POPULATION).clip(1, ELITE) - 1]]
        best = np.full(POPULATION, np.inf)
        for _ in range(ROUNDS):
            mutants = self._mutants(current, self.tried[elite], progress)
            flat = mutants.reshape(-1, len(self.last))
            hoped = self._merit(flat, guess(flat), aims.repeat(BROOD), opened)
            hoped[: UNSCREENED * BROOD] = 0.0
            hoped[[bytes(each) in known for each in flat]] = 1e9
            choice = hoped.reshape(POPULATION, BROOD).argmin(1) + BROOD * lanes
            current = np.where((hoped[choice] < best)[:, None], flat[choice], current)
            best = np.minimum(best, hoped[choice])
            known.update(map(bytes, current))
        return current

    def _mutants(self, parents: Settings, elites: np.ndarray, progress: float) -> np.ndarray:
        """A brood for each: a step along its elite's spread, with a few knobs turned further."""
        rng, shape = self.rng, (len(parents), BROOD, len(self.last))
        spread = (elites - elites.mean(1, keepdims=True)) / ELITE**0.5
        drawn = rng.normal(size=(*shape[:2], ELITE)) @ spread * rng.random((*shape[:2], 1)) * 1.4
        size = np.maximum(self.last * (0.3 - 0.22 * progress) * rng.random(shape), 0.9)
        turned = (rng.random(shape) < 2 / shape[2]) * rng.normal(size=shape) * size
        moves = (drawn + turned) * (~self.forks | (progress >= OPENING))
        reset = (rng.random(shape) < 0.5 / shape[2]) & (~self.forks | (progress >= OPENING))
        return np.where(reset, self.plain, self._placed(parents[:, None] + moves))

    def _tidied(self, leaders: Settings) -> Settings:
        """With the knobs put back that gain a leader nothing. They may matter in other weather."""
        aim = AIMS[len(AIMS) // 2]
        best, each = self.best(aim), np.eye(len(self.last), dtype=bool)
        trials = np.vstack([best, np.where(each, self.plain, best)[best != self.plain]])
        merit, idle = self._merit(trials, self._score(trials), aim), best == self.plain
        idle[best != self.plain] = merit[1:] <= merit[0]
        return np.where(idle, self.plain, leaders)

    def _placed(self, positions: np.ndarray) -> np.ndarray:
        return np.clip(np.round(positions), 0, self.last).astype(int)

    def _try(self, settings: Settings) -> None:
        self.tried = np.vstack([self.tried, settings])
        self.scores = _joined(self.scores, self._score(settings))

    def _score(self, settings: Settings, models: int = MODELS) -> Scores:
        """In whole generations, which are compiled already."""
        count = -(-len(settings) // POPULATION)
        lanes = np.resize(settings, (count, POPULATION, len(self.last))).repeat(MODELS, 1)
        parts = [self.problem.evaluate(self.family.policy(x.T), POPULATION, models) for x in lanes]
        return Scores(*(each[: len(settings)] for each in _joined(*parts)))


def _joined(*scores: Scores) -> Scores:
    return Scores(*map(np.concatenate, zip(*scores, strict=True)))
