"""The `check` job for a logged process: what was read, and which candidates it covers."""

import numpy as np

from forerun.core.charts import Table
from forerun.core.findings import Finding
from forerun.study.process.evaluate import evaluator_for, start_result
from forerun.study.process.study import ProcessStudy
from forerun.study.result import Result


def check_process(study: ProcessStudy) -> Result:
    data, evaluator = study.data, evaluator_for(study, None, 0)
    result = start_result(study, evaluator, "fqe")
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
    for name, members in study.policies.items():
        outside = sum(weight * evaluator.visits(policy).outside for weight, policy in members)
        rows.append([name, 100 * outside, "no" if outside > evaluator.most_outside else "yes"])
    if rows:
        columns = ["policy", "outside the log (%)", "can be estimated"]
        result.tables.append(Table("range", "What the log covers", columns, rows))
    if data.propensity is None:
        message = "With no propensity column, only the methods fqe and model apply."
        result.findings.append(Finding("no-propensities", message))
    return result
