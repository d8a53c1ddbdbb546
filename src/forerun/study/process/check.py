"""The `check` job for a logged process: what was read, and which candidates it covers."""

import numpy as np

from forerun.core.charts import Table
from forerun.core.findings import Finding
from forerun.estimators.process.logger import is_logger
from forerun.study.process.evaluate import Scoreboard, evaluator_for
from forerun.study.process.study import ProcessStudy
from forerun.study.result import Result


def check_process(study: ProcessStudy) -> Result:
    data, evaluator = study.data, evaluator_for(study, None, 0)
    result = Scoreboard(study, evaluator, "fqe").result
    result.job = "check"
    lengths = np.bincount(data.episode)
    facts: list[list[float | str | None]] = [
        ["steps", len(data)],
        ["episodes", data.episodes],
        ["episodes that finished", int(data.terminal.sum())],
        ["steps in the median episode", float(np.median(lengths))],
        ["steps in the longest episode", data.longest],
    ]
    if evaluator.countable:
        counts = data.counts[data.counts.any(1)]
        facts.append(["actions never tried in a visited state", int((counts == 0).sum())])
    result.tables.append(Table("data", "What was read", ["", "count"], facts))
    rows: list[list[float | str | None]] = []
    for name, candidate in study.policies.items():
        members = [(weight, each, evaluator.visits(each)) for weight, each in candidate.members]
        outside = sum(weight * visits.outside for weight, _, visits in members)
        covered = all(evaluator.covers(it) or is_logger(data, each) for _, each, it in members)
        rows.append([name, 100 * outside, "yes" if covered else "no"])
    if rows:
        columns = ["policy", "outside the log (%)", "can be estimated"]
        result.tables.append(Table("range", "What the log covers", columns, rows))
    if data.propensity is None:
        message = "With no propensity column, only the methods fqe and model apply."
        result.findings.append(Finding("no-propensities", message))
    return result
