"""What a run found: the content of result.json."""

from typing import Literal

from pydantic import BaseModel

from forerun.core.charts import Chart, Table
from forerun.core.estimates import Estimate, Verdict
from forerun.core.findings import Experiment, Finding


class BadDay(BaseModel):
    date: str
    estimate: float
    baseline: float


class CostResult(BaseModel):
    """`low` and `high` bound a 95% interval. All three are None where the log cannot answer."""

    estimate: float | None
    low: float | None
    high: float | None
    change: Estimate | None = None  # from the baseline, over the same days, in the cost's units
    worst_days: list[BadDay] = []
    bias_corrected: float | None = None
    measured: float | None = None


class PolicyResult(BaseModel):
    costs: dict[str, CostResult]
    verdict: Verdict | None = None
    rank: int | None = None
    outside_range: float | None = None  # the share of steps that leave the log's range
    effective_sample_size: float | None = None
    experiments: list[Experiment] = []
    compiled: bool | None = None  # False where the policy ran as plain Python
    rule: list[str] = []  # one `action = expression` for each action, where the policy is a rule


class Period(BaseModel):
    start: str
    end: str
    step_seconds: float
    days: float


class Provenance(BaseModel):
    version: str
    seed: int
    inputs: dict[str, str] = {}  # file name to SHA-256
    options: dict[str, str] = {}
    outputs: dict[str, str] = {}  # the same for the controller that this result is about


class Learned(BaseModel):
    """Whether learning gave something to deploy, and the reason in a sentence."""

    certified: bool
    message: str
    rule: dict[str, str] | None = None  # a tuned rule, with its best constants written in


class Result(BaseModel):
    format: Literal[1] = 1
    method: str
    job: Literal["evaluate", "backtest", "imitate", "learn", "check", "reproduce"] = "evaluate"
    kind: Literal["building", "process"] = "building"
    title: str = ""
    baseline: dict[str, float]
    limits: dict[str, float] = {}
    ranked_by: str | None = None
    definitions: dict[str, str] = {}  # each cost's expression
    policies: dict[str, PolicyResult]
    findings: list[Finding] = []
    learned: Learned | None = None
    period: Period | None = None
    charts: list[Chart] = []
    tables: list[Table] = []
    provenance: Provenance | None = None
