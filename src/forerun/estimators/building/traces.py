"""What a candidate does to each signal over the whole log.

A few candidates are traced as they are assessed. In a sweep or a large building that would fill
the memory, so those that are asked for are run again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from forerun.core.costs import Cost
from forerun.core.policy import Policy
from forerun.dynamics.rollout.episodes import whole_log
from forerun.dynamics.rollout.scan import Dynamics
from forerun.dynamics.rollout.simulate import Simulation, simulate
from forerun.dynamics.rollout.tape import TRACED_MODELS
from forerun.logs.log import Log

MOST_VALUES = 32_000_000  # that are traced at once

# For each signal: the lowest of the models, the typical model, and the highest.
Trace = dict[str, Float[np.ndarray, "3 rows"]]


class Stage(NamedTuple):
    """What the candidates of one evaluation ran on."""

    log: Log
    models: Dynamics
    costs: Mapping[str, Cost]

    @property
    def lanes(self) -> int:
        """How many candidates times models can be traced at once."""
        return MOST_VALUES // (len(self.log) * len(self.log.signals.simulated))

    @property
    def room(self) -> int:
        """How many candidates that is. With none, each gets its typical model and fewer others."""
        return self.lanes // TRACED_MODELS


@dataclass(eq=False)
class Traceable:
    """A candidate's trace, or the means to make it."""

    trace: Trace | None
    stage: Stage | None = None
    policy: Policy | None = None
    typical: int = 0

    @classmethod
    def of(cls, run: Simulation, stage: Stage, policy: Policy) -> "Traceable":
        figures = np.array(list(run.figures(stage.costs).values()))
        apart = np.abs(figures - np.median(figures, 1, keepdims=True)).T / (figures.std(1) + 1e-300)
        typical = int(apart[:TRACED_MODELS].sum(1).argmin())
        return cls(summarised(run, typical) if run.trace else None, stage, policy, typical)


def summarised(run: Simulation, typical: int) -> Trace:
    """One model is followed throughout. A mean of many would blur a unit that switches."""
    return {
        name: np.stack([each.min(1), each[:, typical], each.max(1)])
        for name, each in run.trace.items()
    }


def traces(candidates: Sequence[Traceable]) -> list[Trace]:
    """Those that must be run again share one stage."""
    lacking = [each for each in candidates if each.trace is None]
    if stage := next((each.stage for each in lacking), None):
        log, size = stage.log, max(stage.room, 1)
        costs = dict(list(stage.costs.items())[:1])
        for start in range(0, len(lacking), size):
            batch = lacking[start : start + size]
            first = 0 if stage.room else batch[0].typical
            models = np.roll(np.arange(min(TRACED_MODELS, len(stage.models))), -first)
            chosen = stage.models.take(models[: max(stage.lanes, 1)])
            policies = {str(i): it.policy for i, it in enumerate(batch) if it.policy is not None}
            for key, run in simulate(
                log, chosen, whole_log(log), policies, costs, np.arange(len(log))
            ):
                batch[int(key)].trace = summarised(run, batch[int(key)].typical - first)
    return [each.trace or {} for each in candidates]
