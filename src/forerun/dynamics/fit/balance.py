"""A zone's heat balance, with the physics built in.

    x(t+1) = Σ aₖ lagₖ(x) + Σ nⱼ neighbourⱼ + Σ oₖ lagₖ(outdoor) + g·ground
             + Σ bₖ lagₖ(heat) + gains

All of a, n, o, g and b are non-negative, and a, n, o and g sum to one. So the model is stable, more
heat never cools, and the loss to outdoors ties down how much heat a warmer zone needs.
"""

from dataclasses import dataclass, replace

import numpy as np

from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.fit.gains import add_gains
from forerun.dynamics.fit.least_squares import Terms, block_grams, solve
from forerun.dynamics.fit.noise import Noise, weights
from forerun.dynamics.system.system import Weather
from forerun.dynamics.zones.lags import bank, following, in_series
from forerun.logs.log import Log

STORES = ("own", "neighbours", "outdoor", "ground")
NEIGHBOUR_LAGS = 4
NOISE_DAMPING = 30.0  # refits are linear in the noise model, so it must not move far


def zone_terms(
    log: Log, weather: Weather, temperature: np.ndarray, neighbours: tuple[str, ...], ground: float
) -> Terms:
    """Every term but the plant's heat."""
    goal = following(log, temperature)[:, None]
    terms = Terms()
    terms.add("own", bank(log, temperature) - goal, positive=True)
    if neighbours:
        lags = [bank(log, log.column(name))[:, :NEIGHBOUR_LAGS] for name in neighbours]
        terms.add("neighbours", np.column_stack(lags) - goal, positive=True)
    if weather.outdoor:
        outdoor = log.column(weather.outdoor)
        terms.add("outdoor", bank(log, outdoor) @ in_series(log.step) - goal, positive=True)
        terms.add("draughts", weather.draughts(log) * (outdoor[:, None] - goal))
    terms.add("ground", ground - goal, positive=True)
    add_gains(terms, log, weather)
    return terms


def heat_columns(log: Log, heat: np.ndarray) -> np.ndarray:
    return bank(log, heat) @ in_series(log.step)


def slowest(terms: Terms, deep: bool = False) -> np.ndarray:
    """A mask of the columns that pass through the last lag. In a short log they fit any drift.

    With `deep`, that for the zone's own mass is left out of the mask.
    """
    mask = np.zeros(len(terms.positive), bool)
    for name, place in terms.places.items():
        lagged = name in ("own", "outdoor") or isinstance(name, Emitter)
        mask[place.stop - 1] |= lagged and not (deep and name == "own")
    return mask


@dataclass(frozen=True, eq=False)
class ZoneFit:
    """The fit, and what refits need: Gram matrices of the whitened terms and the noise's slopes."""

    terms: Terms
    theta: np.ndarray
    noise: Noise
    grams: np.ndarray
    unit: np.ndarray

    def refit(
        self,
        counts: np.ndarray,
        without: tuple[str, ...] = (),
        ground: float | None = None,
        deep: bool = False,
    ) -> np.ndarray:
        """θ and a step for the noise, from blocks counted so often and without some terms.

        `ground` fixes the loss to the ground at that multiple of the loss to outdoors. `deep`
        allows heat to be stored for weeks.
        """
        gram, count = np.tensordot(counts, self.grams, 1), len(self.theta)
        gram[count:, count:] += NOISE_DAMPING * np.eye(len(gram) - count)
        outdoor, below = self.terms.pick("outdoor"), self.terms.pick("ground")
        if outdoor.any():
            ratio, firmness = (0.2, 0.3) if ground is None else (ground, 100.0)
            loss = max((outdoor + below) @ self.theta, 1e-6)
            row = firmness * (below - ratio * outdoor) / loss
            gram[:count, :count] += np.outer(row, row)
        used = (self.terms.pick(*without) == 0) & ~slowest(self.terms, deep)
        kept = np.flatnonzero(np.r_[used, np.ones(len(gram) - count, bool)])
        positive = np.array(self.terms.positive)[used]
        solution = np.zeros(len(gram))
        solution[kept] = solve(gram[np.ix_(kept, kept)], positive, self.unit[used])
        return solution

    def scaled(self, solution: np.ndarray) -> np.ndarray:
        """θ as weights on the next temperature."""
        theta = solution[: len(self.theta)]
        return theta / max(self.terms.pick(*STORES) @ theta, 1e-300)


def fit_zone(log: Log, terms: Terms, noise: Noise, rounds: int = 5) -> ZoneFit:
    """Fit the balance and its noise together, by Gauss-Newton steps with robust weights."""
    matrix, fitted, stores = terms.matrix(), noise.weight > 0, terms.pick(*STORES)
    used, theta = ~slowest(terms), np.zeros(len(stores))
    weighted = noise.whiten(log, matrix[:, used]) * noise.weight[:, None]
    theta[used] = solve(weighted.T @ weighted, np.array(terms.positive)[used], stores[used])
    for _ in range(rounds):
        theta = theta / (stores @ theta)
        error = matrix @ theta
        noise = replace(noise, weight=weights(log, noise.whiten(log, error), fitted))
        weighted = np.column_stack([noise.whiten(log, matrix), noise.slopes(log, error)])
        weighted *= noise.weight[:, None]
        fit = ZoneFit(terms, theta, noise, block_grams(log, weighted), stores)
        solution = fit.refit(np.ones(len(fit.grams)))
        step = solution[len(theta) :]
        damping = min(1.0, 0.4 / max(np.abs(step).max(initial=0), 1e-9))
        theta = theta + damping * (fit.scaled(solution) - theta)
        noise = noise.moved(damping * step)
    return replace(fit, theta=theta)
