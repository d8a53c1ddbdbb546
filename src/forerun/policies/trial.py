"""A short run on logged rows, on which two ways of running a policy must agree."""

from typing import NamedTuple

import numpy as np

from forerun.core.expressions import run
from forerun.logs.log import Log
from forerun.policies.host import Runner, Source
from forerun.policies.rows import Rows
from forerun.policies.rules import Rule

STEPS, LANES = 100, 3


class Trial(NamedTuple):
    inputs: np.ndarray  # (steps, lanes, inputs)
    fresh: np.ndarray  # (steps, lanes)
    actions: int

    @classmethod
    def of(cls, rows: Rows, inputs: Rule) -> "Trial":
        """Stretches from the start, the middle and the end of the rows."""
        steps = min(STEPS, len(rows))
        at = np.arange(steps)[:, None] + np.linspace(0, len(rows) - steps, LANES).astype(int)
        seen = {read: rows.read(read)[at] for read in inputs.reads}
        with np.errstate(all="ignore"):
            pairs = zip(inputs.programs, inputs.constants, strict=True)
            columns = [np.broadcast_to(run(*pair, seen, np), at.shape) for pair in pairs]
        fresh = rows.first[at] == at if isinstance(rows, Log) else np.zeros(at.shape, bool)
        fresh[0] = True
        return cls(np.stack(columns, -1).astype(float), fresh, len(rows.signals.actions))

    def run(self, source: Source) -> np.ndarray:
        """The actions, with shape (steps, lanes, actions)."""
        return Runner(source, self.actions).run(self.inputs, self.fresh)

    def lane(self, index: int) -> "Trial":
        return Trial(self.inputs[:, [index]], self.fresh[:, [index]], self.actions)


def agree(first: np.ndarray, second: np.ndarray) -> bool:
    """Equal but for the rounding of single precision, on the scale of each action."""
    scale = np.abs(second).max((0, 1))
    return first.shape == second.shape and bool((np.abs(first - second) <= 2e-5 * scale).all())
