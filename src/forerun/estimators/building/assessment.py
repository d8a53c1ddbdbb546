"""What any building estimator says about one candidate."""

from dataclasses import dataclass, field

import numpy as np

from forerun.core.estimates import Estimate
from forerun.core.findings import Experiment, Finding
from forerun.estimators.building.intervals import ErrorTerms
from forerun.estimators.building.traces import Traceable


@dataclass(frozen=True)
class Assessment:
    costs: dict[str, Estimate]
    days: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # indices into log.dates
    daily: dict[str, np.ndarray] = field(default_factory=dict)  # each cost on those days
    bias_corrected: dict[str, float] = field(default_factory=dict)
    traceable: Traceable | None = None  # None where its figures are withheld
    outside: np.ndarray | None = None  # the share of each day outside the log's range
    findings: tuple[Finding, ...] = ()
    experiments: tuple[Experiment, ...] = ()
    terms: dict[str, ErrorTerms] = field(default_factory=dict)  # behind replay's intervals
    # From today's controller, where that is itself simulated and not simply logged.
    changes: dict[str, Estimate] = field(default_factory=dict)
    probed: dict[str, np.ndarray] = field(default_factory=dict)  # a caller's own figures, by model


def fewer_models(name: str, daily: dict[str, np.ndarray], fitted: int) -> tuple[Finding, ...]:
    """A note, if a candidate ran on only some of the fitted models."""
    used = next(iter(daily.values())).shape[1]
    message = (
        f"{name} runs as plain Python, one call at a time, so it ran on {used} of the {fitted} "
        "models. A rule, or Python that can be compiled, would run on all."
    )
    return (Finding("fewer-models", message, policy=name),) if used < fitted else ()
