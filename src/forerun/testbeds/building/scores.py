"""How close each method came to EnergyPlus, and how well it would have chosen a policy."""

from collections.abc import Mapping

import numpy as np
from scipy.stats import spearmanr

from forerun.core.charts import Table
from forerun.study.result import Result

PUBLISHED_ERRORS = {"energy": 1.84, "comfort": 14.1}
Cell = float | str | None


def column(result: Result, cost: str, field: str) -> np.ndarray:
    """One field of a cost for every policy, with NaN where it was withheld."""
    return np.array([getattr(each.costs[cost], field) for each in result.policies.values()], float)


def scores(estimates: np.ndarray, truth: np.ndarray) -> tuple[float | None, ...]:
    """The mean error in %, the rank correlation, and the regret in % of taking the lowest."""
    given = np.isfinite(estimates)
    if not given.any():
        return None, None, None
    error = float(100 * np.abs(estimates / truth - 1)[given].mean())
    if np.ptp(estimates[given]) == 0:  # it prefers none, so its pick is as good as a random one
        return error, None, float(100 * (truth.mean() / truth.min() - 1))
    correlation = float(spearmanr(estimates[given], truth[given]).statistic)
    return error, correlation, float(100 * (truth[np.nanargmin(estimates)] / truth.min() - 1))


def accuracy_table(results: Mapping[str, Result]) -> Table:
    first = next(iter(results.values()))
    rows: list[list[Cell]] = []
    for cost, logged in first.baseline.items():
        if cost in PUBLISHED_ERRORS:
            rows.append([cost, "Chen et al., as published", PUBLISHED_ERRORS[cost], *[None] * 4])
        truth = column(first, cost, "measured")
        rows.append(
            [cost, "nothing changes", *scores(np.full(len(truth), logged), truth), None, None]
        )
        for method, result in results.items():
            estimates, low, high, truth = (
                column(result, cost, field) for field in ("estimate", "low", "high", "measured")
            )
            held = f"{((low <= truth) & (truth <= high)).sum()} of {len(truth)}"
            rows.append(
                [cost, method, *scores(estimates, truth), held, float(np.isnan(estimates).sum())]
            )
    return Table(
        "results",
        "Estimates against EnergyPlus",
        [
            "cost",
            "method",
            "error, %",
            "rank correlation",
            "regret, %",
            "intervals held",
            "withheld",
        ],
        rows,
        "Error is the mean over the policies that got a figure. Regret is how much more the policy "
        "with the lowest estimate truly costs than the best one. The published figures are for the "
        "authors' own building model.",
    )
