"""A zone's heat balance, with the physics built in.

    x(t+1) = Σ aₖ lagₖ(x) + Σ nⱼ neighbourⱼ + Σ oₖ lagₖ(outdoor) + g·ground
             + Σ bₖ lagₖ(heat) + gains

All of a, n, o, g and b are non-negative, and a, n, o and g sum to one. So the model is stable, more
heat never cools, and the loss to outdoors ties down how much heat a warmer zone needs.
"""

from dataclasses import dataclass, replace

import numpy as np

from forerun.dynamics.fit.gains import add_gains
from forerun.dynamics.fit.least_squares import Terms, block_grams, solve
from forerun.dynamics.fit.noise import Noise, weights
from forerun.dynamics.system.system import Weather
from forerun.dynamics.zones.lags import bank, decays, following, in_series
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


def at_once(step: float) -> np.ndarray:
    """The part of each path's response that comes within the step."""
    return (1 - decays(step)) @ in_series(step)


@dataclass(frozen=True, eq=False)
class ZoneFit:
    """The fit, and what refits need: Gram matrices of the whitened terms and the noise's slopes."""

    terms: Terms
    theta: np.ndarray
    noise: Noise
    grams: np.ndarray
    unit: np.ndarray

    def refit(
        self, counts: np.ndarray, without: tuple[str, ...] = (), ground: float | None = None
    ) -> np.ndarray:
        """θ and a step for the noise, from blocks counted so often and without some terms.

        `ground` fixes the loss to the ground at that multiple of the loss to outdoors.
        """
        gram, count = np.tensordot(counts, self.grams, 1), len(self.theta)
        gram[count:, count:] += NOISE_DAMPING * np.eye(len(gram) - count)
        outdoor, below = self.terms.pick("outdoor"), self.terms.pick("ground")
        if outdoor.any():
            ratio, firmness = (0.2, 0.3) if ground is None else (ground, 100.0)
            loss = max((outdoor + below) @ self.theta, 1e-6)
            row = firmness * (below - ratio * outdoor) / loss
            gram[:count, :count] += np.outer(row, row)
        used = self.terms.pick(*without) == 0
        kept = np.flatnonzero(np.r_[used, np.ones(len(gram) - count, bool)])
        positive = np.array(self.terms.positive)[used]
        solution = np.zeros(len(gram))
        solution[kept] = solve(gram[np.ix_(kept, kept)], positive, self.unit[used])
        return solution

    def scaled(self, solution: np.ndarray) -> np.ndarray:
        """θ as weights on the next temperature."""
        theta = solution[: len(self.theta)]
        return theta / max(self.terms.pick(*STORES) @ theta, 1e-300)


def fit_zone(
    log: Log,
    terms: Terms,
    noise: Noise,
    holding: dict[object, float] | None = None,
    rounds: int = 5,
) -> ZoneFit:
    """Fit the balance and its noise together, by Gauss-Newton steps with robust weights.

    `holding` gives, for each group of heat terms, the share of steps on which a thermostat chose
    that heat to hold the temperature. There the error shows in the heat, not in the temperature,
    and the likelihood is highest with the balance scaled partly by the heat.
    """
    matrix, fitted, stores = terms.matrix(), noise.weight > 0, terms.pick(*STORES)
    direct = {}
    for name in holding or {}:
        direct[name] = np.zeros(len(stores))
        direct[name][terms.places[name]] = at_once(log.step)
    weighted = noise.whiten(log, matrix) * noise.weight[:, None]
    held = sum((holding or {}).values())
    first = sum(direct.values()) if held > 0.3 else stores
    theta = solve(weighted.T @ weighted, terms.positive, first + 1e-9 * stores)
    for _ in range(rounds):
        if holding and not 0 < stores @ theta < np.inf:  # the heat says nothing of the temperature
            return fit_zone(log, terms, noise)
        theta = theta / (stores @ theta)
        error = matrix @ theta
        noise = replace(noise, weight=weights(log, noise.whiten(log, error), fitted))
        unit = (1 - min(held, 0.99)) * stores
        for name, share in (holding or {}).items():
            unit = unit + share * direct[name] / max(direct[name] @ theta, 1e-9)
        weighted = np.column_stack([noise.whiten(log, matrix), noise.slopes(log, error)])
        weighted *= noise.weight[:, None]
        unit = unit / (unit @ theta)
        fit = ZoneFit(terms, theta, noise, block_grams(log, weighted), unit)
        solution = fit.refit(np.ones(len(fit.grams)))
        step = solution[len(theta) :]
        damping = min(1.0, 0.4 / max(np.abs(step).max(initial=0), 1e-9))
        theta = theta + damping * (fit.scaled(solution) - theta)
        noise = noise.moved(damping * step)
    return replace(fit, theta=theta)
