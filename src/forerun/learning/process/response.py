"""A best response for a logged process, with the figure that it is judged by."""

from dataclasses import dataclass

import numpy as np

from forerun.estimators.process.figures import Figure
from forerun.logs.transitions.steps import Transitions
from forerun.policies.process.networks import Continuous, Greedy


@dataclass(frozen=True, eq=False)
class Response:
    policy: np.ndarray | Greedy | Continuous  # at each discrete state, or for any continuous one
    figure: Figure
    otherwise: np.ndarray | None = None  # each action's chance where `policy` names none


def fallback(data: Transitions, prices: np.ndarray) -> np.ndarray:
    """In a state that the log says nothing of, draw from the half of the actions with the cheapest
    mean logged step. One fixed action could leave the state as it is for ever."""
    tried = np.bincount(data.action, minlength=data.actions)
    mean = np.bincount(data.action, data.cost @ prices, data.actions) / np.maximum(tried, 1)
    middle = np.median(mean[tried > 0])
    cheap = (tried > 0) & (mean <= middle + 1e-9 * abs(middle))
    return cheap / cheap.sum()


def worst_figure(data: Transitions) -> Figure:
    """For a policy whose evaluation diverged, so that the game passes it over."""
    worst, none = data.value_range[1], 0 * data.value_range
    return Figure(worst + np.abs(data.value_range).max(0), none, none, none, outside=1.0)
