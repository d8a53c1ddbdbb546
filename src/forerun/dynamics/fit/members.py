"""The ensemble's members for one heat balance: refits that differ in what the log leaves open."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from forerun.dynamics.fit.balance import ZoneFit
from forerun.dynamics.fit.least_squares import FOLDS, blocks
from forerun.logs.log import Log

# Which unlogged habits a member leaves out. Held-out days weigh these against each other.
HABITS = ((), ("finer",), ("finer", "workdays"), ("workdays",))
CLOSE = 0.02  # of the loss on unseen days: a choice that is worse by this has 1/e of the odds
DEEP_GAIN = 0.03  # by which deep mass must cut that loss to have even odds


def grounds(fits: Sequence[ZoneFit], resamples: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """The loss to the ground over that to outdoors, at these quantiles of its posterior.

    This ratio sets how much heat a lastingly warmer zone needs, and a log shows it only roughly.
    On y = log(1 + ratio), fits to the tuning buildings err by about 0.2. Most buildings lose little
    downwards, but one on a bare slab can lose more that way than through its walls.
    """
    outdoor, ground = fits[0].terms.pick("outdoor"), fits[0].terms.pick("ground")
    thetas = np.array([fit.scaled(fit.refit(counts)) for fit in fits for counts in resamples[:6]])
    seen = np.log1p(np.minimum(thetas @ ground / (thetas @ outdoor + 1e-12), 20))
    y = np.linspace(0, 3, 301)

    def bell(middle: float, spread: float) -> np.ndarray:
        return np.exp(-0.5 * ((y - middle) / spread) ** 2) / spread

    prior = 0.7 * bell(0.2, 0.11) + 0.3 * bell(0.6, 0.4)
    # Now and then a fit is simply wrong, as when the logged heat is itself a noisy estimate.
    likelihood = bell(seen.mean(), np.hypot(0.2, 0.5 * seen.std())) + 0.04
    posterior = np.cumsum(prior * likelihood)
    return np.expm1(np.interp(quantiles, posterior / posterior[-1], y))


def _held_out(fit: ZoneFit, without: tuple[str, ...], deep: bool) -> tuple[float, list[np.ndarray]]:
    """The loss on each fold by a fit to the others, and those fits."""
    folds = _folds(fit)
    solutions = [fit.refit(1.0 * (folds != fold), without, deep=deep) for fold in range(FOLDS)]
    loss = sum(s @ fit.grams[folds == fold].sum(0) @ s for fold, s in enumerate(solutions))
    return max(float(loss), 1e-300), solutions


def _folds(fit: ZoneFit) -> np.ndarray:
    return np.arange(len(fit.grams)) * FOLDS // len(fit.grams)


def weigh_depth(fit: ZoneFit) -> float:
    """The share of members that store heat for weeks, by whether that predicts unseen days."""
    shallow, deep = (_held_out(fit, HABITS[1], each)[0] for each in (False, True))
    return float(expit((1 - deep / shallow - DEEP_GAIN) / CLOSE))


def weigh_habits(
    log: Log, fit: ZoneFit, quantiles: np.ndarray, deep: bool
) -> tuple[list[int], np.ndarray]:
    """A choice from HABITS at each quantile, by how well each predicts days it was not fitted to.

    Also returns the best one's errors on every row, from the fit that left that row out.
    """
    losses, solutions = zip(*(_held_out(fit, each, deep) for each in HABITS), strict=True)
    odds = np.exp(-(np.array(losses) / min(losses) - 1) / CLOSE)
    errors = fit.terms.matrix() @ np.array([fit.scaled(s) for s in solutions[odds.argmax()]]).T
    held_out = errors[np.arange(len(log)), np.repeat(_folds(fit), np.diff(blocks(log)))]
    return np.searchsorted(np.cumsum(odds) / odds.sum(), quantiles).tolist(), held_out


def draw(
    log: Log, fits: Sequence[ZoneFit], resamples: np.ndarray, quantiles: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each form's fit: θ with shape (terms, resamples), and its errors on unseen days.

    `quantiles` has shape (2, forms, resamples): where each member lies on ground loss and habits.
    """
    drawn = []
    ratios = grounds(fits, resamples, quantiles[0])
    depth = weigh_depth(fits[-1])  # only the last form weighs slow errors
    deep = (np.arange(len(resamples)) + 0.5) / len(resamples) < depth
    for fit, own_ratios, own_quantiles in zip(fits, ratios, quantiles[1], strict=True):
        habits, errors = weigh_habits(log, fit, own_quantiles, depth > 0.5)
        thetas = [
            fit.scaled(fit.refit(counts, HABITS[habit], ratio, stores))
            for counts, habit, ratio, stores in zip(
                resamples, habits, own_ratios, deep, strict=True
            )
        ]
        drawn.append((np.array(thetas).T, errors))
    return drawn
