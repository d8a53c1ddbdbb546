"""A best response for a logged process, with the figure that it is judged by."""

from dataclasses import dataclass

import numpy as np

from forerun.estimators.process.figures import Figure
from forerun.logs.transitions.steps import Transitions
from forerun.policies.process.mixture import Greedy


@dataclass(frozen=True, eq=False)
class Response:
    policy: np.ndarray  # at the log's points
    figure: Figure
    greedy: Greedy | None = None  # the policy at any state, where states are continuous


def worst_figure(data: Transitions) -> Figure:
    """For a policy whose evaluation diverged, so that the game passes it over."""
    worst, none = data.value_range[1], 0 * data.value_range
    return Figure(worst + np.abs(data.value_range).max(0), none, none, none, outside=1.0)
