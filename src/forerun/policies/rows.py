"""The logged rows that a policy is loaded for, and tried on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from forerun.core.signals import Read, Signals
from forerun.logs.log import Log


@dataclass(frozen=True, eq=False)
class StateRows:
    """The states of a general process, in logged order. They have no clock and no future."""

    signals: Signals
    columns: Mapping[str, np.ndarray]
    step: None = None

    def __len__(self) -> int:
        return len(self.columns[self.signals.states[0]])

    def read(self, read: Read) -> np.ndarray:
        return np.asarray(self.columns[read.signal], float)


Rows = Log | StateRows
