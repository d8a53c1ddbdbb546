"""The `evaluate` job for a logged process."""

from dataclasses import replace
from typing import Any

import numpy as np

from forerun.core.charts import Table
from forerun.core.errors import InputError, suggest
from forerun.core.estimates import Estimate, verdict
from forerun.core.findings import Finding
from forerun.core.progress import track
from forerun.estimators.process.direct import Evaluator
from forerun.estimators.process.figures import Figure, NoAnswerError, difference, mix
from forerun.estimators.process.logger import is_logger, logged_figure
from forerun.estimators.process.methods import estimate
from forerun.estimators.process.regressors import choose_regressor
from forerun.study.process.policies import Candidate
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
    board = Scoreboard(study, evaluator_for(study, regressor, seed), method, bootstrap)
    board.add_candidates()
    board.rank()
    return board.result


def evaluator_for(study: ProcessStudy, regressor: Any, seed: int) -> Evaluator:
    given = study.regressor if regressor is None else regressor
    return Evaluator(study.data, choose_regressor(given, study.data, seed), seed)


class Scoreboard:
    """Builds a result, and keeps each policy's figure so that any two can be compared."""

    def __init__(
        self, study: ProcessStudy, evaluator: Evaluator, method: str, bootstrap: int | None = None
    ) -> None:
        self.study, self.evaluator, self.bootstrap = study, evaluator, bootstrap
        self.logged = logged_figure(evaluator)
        self.figures: dict[str, Figure] = {}
        baseline = dict(zip(study.costs, self.logged.value.tolist(), strict=True))
        findings = list(study.findings)
        for name, column in zip(study.costs, study.data.cost.T, strict=True):
            if not column.any():
                message = (
                    f"{name} is 0 at every logged step. Its interval takes it to count events."
                )
                findings.append(Finding("cost-never-seen", message, "warning"))
        self.result = Result(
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

    def add_candidates(self) -> None:
        for name in track(list(self.study.policies), "Evaluating"):
            try:
                self.add(name, self._figure(self.study.policies[name]))
            except NoAnswerError as error:
                self.add(name, error)

    def add(self, name: str, figure: Figure | NoAnswerError) -> None:
        costs, result = self.study.costs, self.result
        if isinstance(figure, NoAnswerError):
            result.findings.append(Finding(figure.code, str(figure), "refusal", name))
            result.policies[name] = PolicyResult(
                costs={cost: CostResult(estimate=None, low=None, high=None) for cost in costs},
                verdict=verdict(dict.fromkeys(costs, Estimate()), result.limits),
            )
            return
        self.figures[name] = figure
        estimates, changes = self._estimates(figure), self._changes(figure, self.logged)
        result.policies[name] = PolicyResult(
            costs={
                each: CostResult(**vars(estimates[each]), change=changes[each]) for each in costs
            },
            verdict=verdict(estimates, result.limits),
            outside_range=min(figure.outside, 1.0),
            effective_sample_size=figure.effective,
        )

    def rank(self) -> None:
        """Number the policies, and compare each with the first."""
        ranked = rank(self.result.policies, str(self.result.ranked_by))
        known = [name for name in ranked if name in self.figures]
        rows: list[list[float | str | None]] = [
            [name, cost, change.estimate, change.low, change.high]
            for name in known[1:]
            for cost, change in self._changes(self.figures[name], self.figures[known[0]]).items()
        ]
        if rows:
            title, columns = f"Against {known[0]}", ["policy", "cost", "difference", "low", "high"]
            caption = "Each policy's cost less the first-ranked one's, with a paired 95% interval."
            self.result.tables.append(Table("results", title, columns, rows, caption))

    def _figure(self, candidate: Candidate) -> Figure:
        evaluator, data = self.evaluator, self.study.data
        weights, members = zip(*[each for each in candidate.members if each[0]], strict=True)
        try:
            figure = mix(weights, [estimate(evaluator, it, self.result.method) for it in members])
        except NoAnswerError:
            endless = data.discount == 1 and self.logged.outside > 0
            if endless or not all(is_logger(data, each) for each in members):
                raise
            return self.logged
        if candidate.draws is None:
            return figure
        error = evaluator.drawing_error(members[0], candidate.draws)
        return replace(figure, slack=figure.slack + 2 * error)

    def _estimates(self, figure: Figure) -> dict[str, Estimate]:
        low, high = figure.interval(self.bootstrap, self.evaluator.seed)
        # Costs of one sign cannot add up to the other.
        least, most = self.study.data.value_range
        low = np.where(least >= 0, np.maximum(low, np.minimum(figure.value, 0)), low)
        high = np.where(
            (most <= 0) & (least < 0), np.minimum(high, np.maximum(figure.value, 0)), high
        )
        return self._by_cost(figure.value, low, high)

    def _changes(self, figure: Figure, other: Figure) -> dict[str, Estimate]:
        if figure is other:
            return dict.fromkeys(self.study.costs, Estimate(0.0, 0.0, 0.0))
        change = difference(figure, other)
        return self._by_cost(change.value, *change.interval(self.bootstrap, self.evaluator.seed))

    def _by_cost(self, *columns: np.ndarray) -> dict[str, Estimate]:
        rows = np.column_stack(columns).tolist()
        return {cost: Estimate(*row) for cost, row in zip(self.study.costs, rows, strict=True)}
