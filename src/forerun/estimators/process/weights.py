"""Importance weights, and whether a log can support them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forerun.estimators.process.figures import NoAnswerError
from forerun.logs.transitions.steps import Transitions

MOST_OUTSIDE = 0.05
_LARGEST_LOG = 300.0
_USE_FQE = "Use --method fqe, which needs no propensities."


@dataclass(frozen=True, eq=False)
class Weights:
    """A finished or cut-off episode keeps its last weight at all later steps, with no cost."""

    data: Transitions
    row: np.ndarray  # the product of the ratios up to each row
    unsupported: float  # the discounted chance of an action that the logger never takes

    @cached_property
    def final(self) -> np.ndarray:
        return self.row[self.data.last]

    def by_step(self, values: np.ndarray) -> np.ndarray:
        """The sum over all episodes at each step, of something that rows hold."""
        step, last = self.data.step, self.data.last
        running = np.bincount(step, values)
        ended = np.bincount(step[last] + 1, values[last], len(running) + 1)
        return running + np.cumsum(ended)[:-1]

    @cached_property
    def sums(self) -> np.ndarray:
        return np.maximum(self.by_step(self.row), 1e-300)

    @cached_property
    def effective(self) -> np.ndarray:
        """The effective sample size at each step."""
        return _effective(self.sums, self.by_step(self.row**2))

    @cached_property
    def running(self) -> np.ndarray:
        """Each row's share of the weight of the episodes that are still running at its step."""
        step = self.data.step
        return self.row / np.maximum(np.bincount(step, self.row), 1e-300)[step]

    @cached_property
    def running_effective(self) -> np.ndarray:
        step = self.data.step
        return _effective(np.bincount(step, self.running), np.bincount(step, self.running**2))

    @cached_property
    def survival(self) -> np.ndarray:
        """The chance that the policy's episode gets to each step, as a product over steps.

        The weights of long episodes mostly shrink, so that short ones seem to be all there is.
        This product does not suffer from that.
        """
        goes_on = np.diff(self.data.episode, append=-1) == 0
        return np.append(1.0, np.cumprod(np.bincount(self.data.step, self.running * goes_on))[:-1])


def _effective(sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    return np.divide(sums**2, squares, out=np.zeros_like(sums), where=squares > 0)


def importance_weights(data: Transitions, policy: np.ndarray) -> Weights:
    if data.propensity is None:
        raise NoAnswerError(
            "no-propensities",
            "This method needs the chance with which the logger took each action. Name that "
            f"column as `propensity` in [transitions]. {_USE_FQE}",
        )
    if not data.actions:
        raise NoAnswerError(
            "no-overlap",
            "With continuous actions the log never holds exactly the action that this policy "
            f"takes, so every importance weight is zero. {_USE_FQE}",
        )
    ratio = policy.ravel()[data.pair] / data.propensity
    if data.propensity.min() >= 1 and ratio.min() < 1 - 1e-9:
        raise NoAnswerError(
            "deterministic-logger",
            "The logging policy is deterministic, so it never tried what this policy does "
            "differently, and no reweighting of its episodes can stand in for that.",
        )
    row = _running_product(data, ratio)
    before = np.append(1.0, row[:-1])
    before[data.first] = 1.0
    _check_ratios(ratio)
    shares = Weights(data, row, 0.0).sums
    reach = before / np.append(data.episodes, shares)[data.step] * data.decay
    unsupported = float(reach @ _never_taken(data, policy, data.propensity))
    if unsupported > MOST_OUTSIDE:
        raise NoAnswerError(
            "not-covered",
            f"With a chance of {min(unsupported, 1):.0%}, this policy comes to an action that the "
            "logging policy never takes there. Log episodes that try its actions.",
        )
    return Weights(data, row, unsupported)


def _running_product(data: Transitions, ratio: np.ndarray) -> np.ndarray:
    def running(values: np.ndarray) -> np.ndarray:
        sums = np.cumsum(values)
        return sums - (sums - values)[data.first][data.episode]

    logs = running(np.log(np.where(ratio > 0, ratio, 1.0)))
    return np.exp(np.minimum(logs, _LARGEST_LOG)) * (running((ratio == 0).astype(int)) == 0)


def _check_ratios(ratio: np.ndarray) -> None:
    """Where the logger covers the policy and the propensities are right, ratios average 1."""
    spread = np.hypot(ratio.std() / np.sqrt(len(ratio)), ratio.max() / len(ratio))
    if abs(ratio.mean() - 1) > max(4.5 * spread, 0.01):
        raise NoAnswerError(
            "not-covered",
            f"The importance ratios average {ratio.mean():.2f} where they should average 1. "
            "Either the logging policy never takes some of this policy's actions, or the "
            "propensities are not the chances of the logged actions.",
        )


def _never_taken(data: Transitions, policy: np.ndarray, propensity: np.ndarray) -> np.ndarray:
    """For each row, the policy's chance of an action that the logger is known not to take."""
    known = np.bincount(data.pair, propensity, policy.size).reshape(policy.shape)
    rest = 1 - (known / np.maximum(data.counts, 1)).sum(1)
    # Either the logged actions' chances add up to 1, or what is left would have shown by now.
    closed = (rest < 1e-3) | (data.counts.sum(1) * rest > 7)
    possible = (data.counts > 0) | ~closed[:, None]
    return np.maximum(1 - (policy * possible).sum(1) - 1e-12, 0)[data.state]
