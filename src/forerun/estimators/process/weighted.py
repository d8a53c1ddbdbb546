"""Importance sampling and doubly robust estimates, each a weighted sum of something per step."""

from dataclasses import replace

import numpy as np

from forerun.estimators.process.direct import Fit
from forerun.estimators.process.figures import Figure, NoAnswerError, jumps, towards
from forerun.estimators.process.magic import magic
from forerun.estimators.process.weights import MOST_OUTSIDE, Weights
from forerun.logs.transitions.steps import total

# Method to (each step has its own weight, weights are normalised, a fitted Q is subtracted).
FORMS = {
    "is": (False, False, False),
    "wis": (False, True, False),
    "pdis": (True, False, False),
    "pdwis": (True, True, False),
    "dr": (True, False, True),
    "wdr": (True, True, True),
    "magic": (True, True, True),
}
# An effective sample is too small under this many episodes and under this share of them.
_FEWEST, _SHARE = 5.0, 0.3
_MOST_LOST = 0.3


def doubly_robust(
    method: str, weights: Weights, fit: Fit, crossed: tuple[np.ndarray, np.ndarray], seed: int
) -> Figure:
    """The interval is that of the cross-fitted estimate.

    The value is the published one, with a Q from the whole log. That is steadier, and biased where
    the log is thin, so it is held to within a standard error of the cross-fitted one.
    """
    data = weights.data
    honest = weighted(method, weights, fit, crossed)
    residual, starts = fit.residual, fit.value[data.state[data.first]]
    if method == "magic":
        published = magic(weights, residual * data.decay[:, None], starts, seed)
    else:
        published = weighted(method, weights, fit, (residual, starts)).value
    error = honest.terms.std(0) * np.sqrt(len(honest.terms))
    value = np.clip(published, honest.value - error, honest.value + error)
    slack = honest.slack + np.array([[1.0], [-1.0]]) * (value - honest.value)
    return replace(honest, value=value, slack=slack)


def weighted(
    method: str,
    weights: Weights,
    fit: Fit | None,
    control: tuple[np.ndarray, np.ndarray] | None = None,
) -> Figure:
    """`fit` values what follows a cut-off. A `control` variate, as each row's Bellman residual and
    each episode's first value, makes the estimate doubly robust."""
    data, (per_step, normalised, robust) = weights.data, FORMS[method]
    effective, lost = _sample_size(weights, per_step)
    paid, starts = data.cost * data.decay[:, None], np.zeros_like(data.returns)
    unknown = weights.unsupported
    slack = np.zeros_like(data.value_range)
    tail = weights.final @ data.tail / weights.sums[-1]
    if fit is None:
        unknown += tail
    elif control is not None:
        paid, starts = control[0] * data.decay[:, None], control[1]
    else:
        paid[data.last] += data.tail[:, None] * fit.value[data.next_state[data.last]]
    if fit is not None:
        slack += tail * towards(fit.figure.value, *fit.figure.interval())
    form = _by_step if per_step else _by_episode
    value, terms = form(weights, paid, normalised)
    # Large weights too rare to be in the log bias an estimate, and leave no sign in its spread.
    other = (weights.running * weights.survival[data.step]) @ paid
    low, high = data.value_range
    slack += towards(value, other, other)
    slack += unknown * (high - low if robust else towards(0 * low, low, high))
    slack += lost * np.sqrt(np.mean(data.returns**2, axis=0))
    share = weights.final / max(weights.sums[-1], 1e-300)
    if per_step:
        share = np.add.reduceat(weights.row / weights.sums[data.step] * data.decay, data.first)
        share /= np.add.reduceat(data.decay, data.first)
    returns = data.returns
    jump = jumps(share.max(), returns.mean(0, keepdims=True), returns)
    if robust:
        jump = np.maximum(jump, fit.figure.jump) if fit and data.discrete else jump
    terms = terms + (starts - starts.mean(0)) / data.episodes
    return Figure(value + starts.mean(0), terms, jump, slack, weights.unsupported, effective)


def _sample_size(weights: Weights, per_step: bool) -> tuple[float, float]:
    """The effective sample size over the steps that matter, and the weight of those it lacks."""
    data = weights.data
    remaining = weights.survival * data.discount ** np.arange(len(weights.sums))
    thin = weights.running_effective < np.minimum(_FEWEST, _SHARE * np.bincount(data.step))
    lost = float(remaining[thin].max(initial=0.0))
    sizes = weights.effective[remaining > MOST_OUTSIDE] if per_step else weights.effective[-1:]
    effective = float(sizes.min())
    if effective < min(_FEWEST, _SHARE * data.episodes) or lost > _MOST_LOST:
        effective = min([effective, *weights.running_effective[thin][:1]])
        raise NoAnswerError(
            "few-effective-samples",
            f"The importance weights leave an effective sample of {effective:.1f} out of "
            f"{weights.data.episodes:,} episodes, too few for an interval. Use --method fqe, or "
            "log episodes that are closer to this policy.",
        )
    return effective, lost


def _by_episode(weights: Weights, paid: np.ndarray, normalised: bool) -> tuple[np.ndarray, ...]:
    """The estimate, and each episode's influence on it, from one weight for each episode."""
    data = weights.data
    returns = np.add.reduceat(paid, data.first)
    share = weights.final / (weights.sums[-1] if normalised else data.episodes)
    value = share @ returns
    if normalised:
        return value, share[:, None] * (returns - value) / _leverage(share)
    return value, share[:, None] * returns


def _by_step(weights: Weights, paid: np.ndarray, normalised: bool) -> tuple[np.ndarray, ...]:
    """The estimate, and each episode's influence on it, from one weight for each step."""
    data = weights.data
    share = weights.row / (weights.sums[data.step] if normalised else data.episodes)
    means = total(data.step, share[:, None] * paid, 0)
    if not normalised:
        return means.sum(0), np.add.reduceat(share[:, None] * paid, data.first)
    terms = np.add.reduceat(
        share[:, None] * (paid - means[data.step]) / _leverage(share), data.first
    )
    each = np.vstack([means / weights.sums[:, None], 0 * means[:1]])
    later = np.cumsum(each[::-1], axis=0)[::-1][data.step[data.last] + 1]
    return means.sum(0), terms - weights.final[:, None] * later


def _leverage(share: np.ndarray) -> np.ndarray:
    """An episode with a large share pulls the mean to itself, as the jackknife would show."""
    return np.maximum(1 - share, 0.1)[:, None]
