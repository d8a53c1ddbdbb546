"""One policy's figure by any method, or the reason that there is none."""

import numpy as np

from forerun.estimators.process.direct import NEGLIGIBLE_TAIL, Evaluator, Fit
from forerun.estimators.process.figures import Figure, NoAnswerError
from forerun.estimators.process.fqe import DivergenceError
from forerun.estimators.process.visits import Visits
from forerun.estimators.process.weighted import FORMS, weighted
from forerun.estimators.process.weights import importance_weights


def estimate(evaluator: Evaluator, policy: np.ndarray, method: str) -> Figure:
    data = evaluator.data
    if method in ("fqe", "model"):
        visits = evaluator.visits(policy)
        if visits.outside > evaluator.most_outside:
            raise NoAnswerError("not-covered", _uncovered(evaluator, visits))
        fit = _fit(evaluator, policy, visits)
        return fit.figure if method == "fqe" else evaluator.model(fit)
    weights = importance_weights(data, policy)
    needs_values = FORMS[method][2] or data.tail.mean() > NEGLIGIBLE_TAIL
    fit_or_none = _fit(evaluator, policy) if needs_values else None
    return weighted(method, weights, fit_or_none, evaluator.seed)


def _fit(evaluator: Evaluator, policy: np.ndarray, visits: Visits | None = None) -> Fit:
    try:
        return evaluator.fit(policy, visits)
    except DivergenceError as error:
        fix = "Try another regressor, a lower discount, or a log that is closer to this policy."
        if evaluator.data.discount == 1:
            fix = "Set a discount below 1, or mark each episode's last row as terminal."
        raise NoAnswerError("diverged", f"Fitted Q evaluation diverged: {error}. {fix}") from None


def _uncovered(evaluator: Evaluator, visits: Visits) -> str:
    data, fix = evaluator.data, "Log episodes that try what this policy does."
    if not evaluator.countable:
        return (
            f"About {visits.outside:.0%} of this policy's steps are unlike any logged step. {fix}"
        )
    (state,) = data.space.labels(data.space.states, data.points[[visits.example]])
    shown = ", ".join(each if isinstance(each, str) else f"{each:.12g}" for each in state)
    return (
        f"With a discounted chance of {visits.outside:.0%}, this policy comes to a state where it "
        f"names no action, or one that the log never shows there, above all state {shown}. {fix}"
    )
