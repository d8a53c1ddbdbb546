"""What a run noticed about its data or its answers."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """A note informs, a warning calls for care, and a refusal explains a withheld figure."""

    code: str
    message: str
    severity: Literal["note", "warning", "refusal"] = "note"
    policy: str | None = None


@dataclass(frozen=True)
class Experiment:
    """Add ±`size` to `signal`, with a random sign that is drawn again every `hold_hours`."""

    signal: str
    size: float
    hold_hours: float
    days: int
