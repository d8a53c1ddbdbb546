"""A policy's estimated costs with all that is uncertain about them, and the interval that gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

_Z = 1.959964


class NoAnswerError(Exception):
    """The log cannot give this figure. The message says why."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Figure:
    """`jump` and `slack` have a row for below the value and one for above it."""

    value: np.ndarray  # (costs,)
    terms: np.ndarray  # (independent units, costs): each one's share of the sampling error
    jump: np.ndarray  # how far one more step, as extreme as any logged, could move the value
    slack: np.ndarray  # errors that more data of the same kind would not show
    outside: float = 0.0  # how much of the policy's behaviour the log does not cover
    effective: float | None = None  # the effective sample size, where episodes are weighted

    def interval(self, resamples: int | None = None, seed: int = 0) -> np.ndarray:
        """The low and high ends of a 95% interval.

        Student's interval is moved for skew (Hall 1992). It is widened by three jumps, in
        quadrature, since an outcome that would appear under three times may not have appeared.
        """
        terms = self.terms - self.terms.mean(0)
        units, squares = len(terms), terms * terms
        variance = squares.sum(0)
        skew = (2 * _Z**2 + 1) / 6 * (squares * terms).sum(0) / np.maximum(variance, 1e-300)
        freedom = max(min(units, self.effective or units) - 1, 1)
        stretch = stdtrit(freedom, 0.975) / _Z * np.sqrt(units / max(units - 1, 1))
        sides = np.tile(_Z * np.sqrt(variance), (2, 1))
        if resamples:
            random = np.random.default_rng(seed)
            sums = [terms[random.integers(units, size=units)].sum(0) for _ in range(resamples)]
            sides = np.abs(np.quantile(sums, [0.025, 0.975], axis=0))
        signs = np.array([[-1.0], [1.0]])
        reach = np.hypot(stretch * sides, 3 * self.jump) + np.maximum(signs * skew, 0)
        return self.value + signs * (reach + self.slack)


def mix(weights: Sequence[float], figures: Sequence[Figure]) -> Figure:
    """The figure for drawing one of several policies at the start of each episode."""

    def mean(name: str) -> np.ndarray:
        return np.tensordot(weights, [getattr(each, name) for each in figures], 1)

    sizes = [each.effective for each in figures if each.effective is not None]
    value, terms, jump, slack = map(mean, ("value", "terms", "jump", "slack"))
    return Figure(value, terms, jump, slack, float(mean("outside")), min(sizes, default=None))


def difference(first: Figure, second: Figure) -> Figure:
    """`first` less `second`. Where both rest on the same episodes, the luck they share cancels."""
    ours, theirs = (each.terms - each.terms.mean(0) for each in (first, second))
    terms = ours - theirs if len(ours) == len(theirs) else np.vstack([ours, -theirs])
    sizes = [each.effective for each in (first, second) if each.effective is not None]
    jump, slack = np.maximum(first.jump, second.jump[::-1]), first.slack + second.slack[::-1]
    return Figure(first.value - second.value, terms, jump, slack, 0.0, min(sizes, default=None))


def towards(value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The slack that stretches from `value` to `low` and to `high`."""
    return np.maximum([value - low, high - value], 0.0)


def jumps(weight: np.ndarray, fitted: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """The most that one row could move a weighted sum, had it the lowest or highest outcome."""
    ends = np.zeros((2, fitted.shape[1]))
    for k, (mean, seen) in enumerate(zip(fitted.T, outcomes.T, strict=True)):
        # A cost that the log never shows has no scale, so it is taken to count events.
        low, high = (seen.min(), seen.max()) if seen.any() else (0.0, 1.0)
        ends[:, k] = np.max(weight * (mean - low)), np.max(weight * (high - mean))
    return np.maximum(ends, 0)
