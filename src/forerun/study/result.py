"""What a run found: the content of result.json."""

from typing import Any, Literal

from pydantic import BaseModel, PrivateAttr

from forerun.core import costs
from forerun.core.charts import Chart, Table
from forerun.core.estimates import Estimate, Verdict
from forerun.core.findings import Experiment, Finding
from forerun.core.timeline import Timeline


class BadDay(BaseModel):
    date: str
    estimate: float
    baseline: float


class Outside(BaseModel):
    """The time that the average zone spent outside a band, over the whole period."""

    hours: float
    mean: float  # how far outside it was during those hours
    worst: float  # of any zone
    unit: str
    tolerance: float  # within which a zone counts as inside


class Year(BaseModel):
    baseline: float
    change: Estimate


class Measure(BaseModel):
    """What a cost is."""

    kind: costs.Measure = "other"
    unit: str = ""
    adds_up: bool = True  # a period's cost is the sum of its days', as a peak's is not
    in_totals: bool = False  # energy or money that no other cost of its kind counts too
    outside: Outside | None = None  # under today's controller


class CostResult(BaseModel):
    """`low` and `high` bound a 95% interval. All three are None where the log cannot answer."""

    estimate: float | None
    low: float | None
    high: float | None
    change: Estimate | None = None  # from the baseline, over the same days, in the cost's units
    worst_days: list[BadDay] = []
    bias_corrected: float | None = None
    measured: float | None = None
    year: Year | None = None  # only where every month is in the period
    outside: Outside | None = None
    predicted: Estimate | None = None  # after a trial: the change that evaluate gave before it


class PolicyResult(BaseModel):
    costs: dict[str, CostResult]
    verdict: Verdict | None = None
    rank: int | None = None
    outside_range: float | None = None  # the share of steps that leave the log's range
    effective_sample_size: float | None = None
    experiments: list[Experiment] = []
    compiled: bool | None = None  # False where the policy ran as plain Python
    rule: list[str] = []  # one `action = expression` for each action, where the policy is a rule
    description: str = ""  # from the study
    does: str = ""  # how it differs from today's controller, in words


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
    rule: dict[str, str] | None = None  # for each action, with its constants written in
    # For a controller that is handed over, in plain words:
    does: str = ""  # what it does differently
    needs: str = ""  # its inputs, and what happens without them
    install: str = ""
    covers: str = ""  # what its certificate does and does not promise


class Live:
    """What only the run that made a result has. It is neither compared nor pickled."""

    def __init__(self, frames: Any = None) -> None:
        self.frames = frames

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Live)

    def __reduce__(self) -> tuple[type, tuple]:
        return Live, ()


class Trial(BaseModel):
    """What a trial should show, or has shown."""

    label: str
    sentence: str
    detail: str = ""
    featured: str | None = None  # the candidate that the sentence is about
    days: int  # planned, or logged so far
    days_needed: int | None = None  # in all, for an 80% chance to show the change
    block_days: float | None = None
    half_widths: dict[str, float] = {}  # that a plan expects of each cost's interval
    stop: bool | None = None
    not_followed: list[str] = []  # dates


class Result(BaseModel):
    format: Literal[1] = 1
    method: str
    job: Literal[
        "evaluate", "backtest", "imitate", "learn", "check", "reproduce", "trial", "verify"
    ] = "evaluate"
    kind: Literal["building", "process"] = "building"
    title: str = ""
    baseline: dict[str, float]
    limits: dict[str, float] = {}
    ranked_by: str | None = None
    definitions: dict[str, str] = {}  # each cost's expression
    measures: dict[str, Measure] = {}
    policies: dict[str, PolicyResult]
    findings: list[Finding] = []
    learned: Learned | None = None
    trial: Trial | None = None
    period: Period | None = None
    charts: list[Chart] = []
    tables: list[Table] = []
    timeline: Timeline | None = None
    provenance: Provenance | None = None
    _live: Live = PrivateAttr(default_factory=Live)
