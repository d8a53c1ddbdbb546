"""A building's signals over the whole log, small enough to be stored and mailed."""

import base64
import math
import zlib
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

Role = Literal["state", "action", "meter", "disturbance", "schedule", "band"]
LEVELS = 2000  # the fewest values that a signal's usual range is divided into


class Packed(BaseModel):
    """Numbers as `base + unit * n`, with whole n.

    `data` holds the differences of 2n, plus 1 where the number is missing, as little-endian 32-bit
    integers: all first bytes, then all second bytes and so on, compressed by zlib, in Base64.
    """

    base: float
    unit: float
    data: str

    @classmethod
    def of(cls, values: np.ndarray, levels: int = LEVELS, unit: float | None = None) -> Self:
        missing = ~np.isfinite(values)
        known = values[~missing] if not missing.all() else np.zeros(1)
        if unit is None:  # a faulty spike must not cost the other readings their digits
            low, high = np.quantile(known, [0.01, 0.99])
            spread = high - low or np.ptp(known) or abs(known[0]) or 1.0
            unit = 10.0 ** math.floor(math.log10(max(spread / levels, np.ptp(known) / 1e7)))
        base = float(np.round(known[0] / unit) * unit)
        whole = np.rint((np.where(missing, base, values) - base) / unit).astype(np.int64)
        planes = np.diff(2 * whole + missing, prepend=0).astype("<i4").view(np.uint8).reshape(-1, 4)
        data = base64.b64encode(zlib.compress(planes.T.tobytes(), 3)).decode()
        return cls(base=base, unit=unit, data=data)

    def values(self) -> np.ndarray:
        planes = np.frombuffer(zlib.decompress(base64.b64decode(self.data)), np.uint8)
        whole, missing = np.divmod(planes.reshape(4, -1).T.copy().view("<i4").cumsum(), 2)
        return np.where(missing, np.nan, self.base + self.unit * whole)


class Trend(BaseModel):
    """A signal under today's controller, or an edge of a comfort band."""

    name: str
    role: Role
    unit: str = ""
    values: Packed
    guides: list[str] = []  # setpoints and band edges, to draw beside it


class Run(BaseModel):
    """The states, actions and meters under one candidate, and its cost on each date."""

    values: dict[str, Packed]
    below: dict[str, Packed] = {}  # how far other models lie below the values
    above: dict[str, Packed] = {}
    measured: dict[str, Packed] = {}  # what a testbed did under it
    daily: dict[str, Packed] = {}


class Gap(BaseModel):
    """From the last whole row before it to the first after it."""

    start: str
    end: str
    cause: str = ""


class Timeline(BaseModel):
    seconds: Packed  # of each row, on the local clock, since 1970
    breaks: list[int] = []  # rows that do not follow the one before
    step_seconds: float
    thinned: bool = False  # whether each row is the mean of several steps
    reference: str = "logged"  # what the trends are, in a word
    trends: list[Trend]
    runs: dict[str, Run] = {}
    dates: list[str] = []
    daily: dict[str, Packed] = {}  # today's costs on those dates
    outdoor: str | None = None
    occupancy: str | None = None
    gaps: list[Gap] = []
    days: dict[str, str] = {}  # dates worth a look, by what sets them apart
