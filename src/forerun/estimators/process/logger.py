"""The logging policy's own costs, which need no model of any other action."""

from dataclasses import replace

import numpy as np

from forerun.estimators.process.direct import NEGLIGIBLE_TAIL, Evaluator
from forerun.estimators.process.figures import Figure, towards
from forerun.estimators.process.fqe import DivergenceError
from forerun.estimators.process.weighted import weighted
from forerun.estimators.process.weights import Weights
from forerun.logs.transitions.steps import Transitions

_ROUNDING = 1e-3  # of a logged propensity, or of an action as a share of its spread


def logged_figure(evaluator: Evaluator) -> Figure:
    """The mean return, with fitted values after any cut-off. If they diverge, `outside` is the
    share of the discount that the log leaves open."""
    data, fit, outside = evaluator.data, None, float(evaluator.data.tail.mean())
    if outside > NEGLIGIBLE_TAIL:
        blind = replace(data, action=np.zeros(len(data), int), actions=1, propensity=None)
        try:
            alone = Evaluator(blind, evaluator.regressor, evaluator.seed)
            fit, outside = alone.fit(np.ones((len(data.points), 1))), 0.0
        except DivergenceError:
            pass
    figure = weighted("is", Weights(data, np.ones(len(data)), 0.0), fit)
    if data.episodes == 1:  # which shows nothing of how episodes vary
        figure = replace(figure, slack=towards(figure.value, *data.value_range))
    return replace(figure, outside=outside, effective=None)


def is_logger(data: Transitions, policy: np.ndarray) -> bool:
    """Whether `policy` gives every logged action the chance that the logger gave it."""
    if not data.actions:
        apart = np.abs(policy[data.state] - data.action)
        return bool(np.all(apart <= _ROUNDING * data.action.std(0) + 1e-12))
    own = 1.0 if data.propensity is None else data.propensity
    return np.allclose(policy.ravel()[data.pair], own, rtol=_ROUNDING, atol=_ROUNDING / 10)
