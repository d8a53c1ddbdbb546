"""One policy's figure by any method, or the reason that there is none."""

import numpy as np

from forerun.estimators.process.direct import NEGLIGIBLE_TAIL, Evaluator
from forerun.estimators.process.figures import Figure, NoAnswerError
from forerun.estimators.process.fqe import DivergenceError
from forerun.estimators.process.visits import Visits
from forerun.estimators.process.weighted import FORMS, doubly_robust, weighted
from forerun.estimators.process.weights import importance_weights


def estimate(evaluator: Evaluator, policy: np.ndarray, method: str) -> Figure:
    try:
        if method in ("fqe", "model"):
            return _direct(evaluator, policy, method)
        return _weighted(evaluator, policy, method)
    except DivergenceError as error:
        fix = "Try another regressor, a lower discount, or a log that is closer to this policy."
        if evaluator.data.discount == 1:
            fix = "Set a discount below 1, or mark each episode's last row as terminal."
        raise NoAnswerError("diverged", f"Fitted Q evaluation diverged: {error}. {fix}") from None


def _direct(evaluator: Evaluator, policy: np.ndarray, method: str) -> Figure:
    visits = evaluator.visits(policy)
    if not evaluator.covers(visits):
        raise NoAnswerError("not-covered", _uncovered(evaluator, visits))
    fit = evaluator.unflattered(evaluator.fit(policy, visits), policy)
    return fit.figure if method == "fqe" else evaluator.model(fit)


def _weighted(evaluator: Evaluator, policy: np.ndarray, method: str) -> Figure:
    weights = importance_weights(evaluator.data, policy)
    if FORMS[method][2]:
        fit = evaluator.fit(policy)
        return doubly_robust(method, weights, fit, evaluator.cross_fit(policy), evaluator.seed)
    cut_off = evaluator.data.tail.mean() > NEGLIGIBLE_TAIL
    return weighted(method, weights, evaluator.fit(policy) if cut_off else None)


def _uncovered(evaluator: Evaluator, visits: Visits) -> str:
    data, fix = evaluator.data, "Log episodes that try what this policy does."
    if not evaluator.countable:
        return (
            f"With a chance of about {visits.outside:.0%}, this policy takes an action that the "
            f"log does not show in any state like the one that it is in. {fix}"
        )
    (state,) = data.space.labels(data.space.states, data.points[[visits.example]])
    shown = ", ".join(each if isinstance(each, str) else f"{each:.12g}" for each in state)
    return (
        f"With a discounted chance of {visits.outside:.0%}, this policy comes to a state where it "
        f"names no action, or one that the log never shows there, above all state {shown}. {fix}"
    )
