"""The `evaluate` job for a logged process."""

from typing import Any

import numpy as np

from forerun.core.errors import InputError, suggest
from forerun.core.estimates import Estimate, verdict
from forerun.core.findings import Finding
from forerun.core.progress import track
from forerun.estimators.process.direct import Evaluator
from forerun.estimators.process.figures import Figure, NoAnswerError, mix
from forerun.estimators.process.methods import estimate
from forerun.estimators.process.regressors import choose_regressor
from forerun.study.process.spec import METHODS
from forerun.study.process.study import ProcessStudy
from forerun.study.ranking import rank
from forerun.study.result import CostResult, PolicyResult, Result

MAX_RESAMPLES = 100_000


def evaluate_process(
    study: ProcessStudy,
    method: str | None = None,
    bootstrap: int | None = None,
    seed: int = 0,
    regressor: Any = None,
) -> Result:
    method = (method or "fqe").lower()
    if method not in METHODS:
        raise InputError(
            f"method: {method!r} does not apply to [transitions]. {suggest(method, METHODS)}"
        )
    if bootstrap is not None and not 20 <= bootstrap <= MAX_RESAMPLES:
        raise InputError(f"bootstrap: give 20 to {MAX_RESAMPLES:,} resamples, not {bootstrap}.")
    if not study.policies:
        raise InputError(
            f"{study.source}: there is no policy to evaluate. Add [policies.NAME] with, say, "
            'table = "target.csv".'
        )
    evaluator = evaluator_for(study, regressor, seed)
    result = start_result(study, evaluator, method)
    add_candidates(result, study, evaluator, bootstrap)
    rank(result.policies, str(result.ranked_by))
    return result


def evaluator_for(study: ProcessStudy, regressor: Any, seed: int) -> Evaluator:
    given = study.regressor if regressor is None else regressor
    return Evaluator(study.data, choose_regressor(given, study.data, seed), seed)


def start_result(study: ProcessStudy, evaluator: Evaluator, method: str) -> Result:
    """A result with the baseline, the limits and what was found in reading, and no policies."""
    baseline = dict(zip(study.costs, evaluator.baseline().tolist(), strict=True))
    findings = list(study.findings)
    for name, column in zip(study.costs, study.data.cost.T, strict=True):
        if not column.any():
            message = f"{name} is 0 at every logged step. Its interval takes it to count events."
            findings.append(Finding("cost-never-seen", message, "warning"))
    return Result(
        method=method,
        kind="process",
        title=study.title,
        baseline=baseline,
        limits=study.limits_for(baseline),
        ranked_by=study.learn.minimise or next(iter(study.costs)),
        definitions={name: cost.text for name, cost in study.costs.items()},
        policies={},
        findings=findings,
    )


def add_candidates(
    result: Result, study: ProcessStudy, evaluator: Evaluator, bootstrap: int | None = None
) -> None:
    for name in track(list(study.policies), "Evaluating"):
        weights, members = zip(*[each for each in study.policies[name] if each[0]], strict=True)
        figure: Figure | NoAnswerError
        try:
            figure = mix(weights, [estimate(evaluator, each, result.method) for each in members])
        except NoAnswerError as error:
            figure = error
        add_policy(result, study, name, figure, bootstrap, evaluator.seed)


def add_policy(
    result: Result,
    study: ProcessStudy,
    name: str,
    figure: Figure | NoAnswerError,
    bootstrap: int | None = None,
    seed: int = 0,
) -> None:
    estimates = dict.fromkeys(study.costs, Estimate())
    extras: dict[str, Any] = {}
    if isinstance(figure, NoAnswerError):
        result.findings.append(Finding(figure.code, str(figure), "refusal", name))
    else:
        low, high = figure.interval(bootstrap, seed)
        # Costs of one sign cannot add up to the other.
        least, most = study.data.value_range
        low = np.where(least >= 0, np.maximum(low, np.minimum(figure.value, 0)), low)
        high = np.where(
            (most <= 0) & (least < 0), np.minimum(high, np.maximum(figure.value, 0)), high
        )
        rows = np.column_stack([figure.value, low, high]).tolist()
        estimates = {cost: Estimate(*row) for cost, row in zip(study.costs, rows, strict=True)}
        extras = {
            "outside_range": min(figure.outside, 1.0),
            "effective_sample_size": figure.effective,
        }
    result.policies[name] = PolicyResult(
        costs={cost: CostResult(**vars(each)) for cost, each in estimates.items()},
        verdict=verdict(estimates, result.limits),
        **extras,
    )
