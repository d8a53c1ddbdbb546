"""The tally of everything that reading a log dropped, filled or guessed."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from forerun.core.errors import InputError
from forerun.core.findings import Finding

Severity = Literal["note", "warning"]
SHOWN = 8


class Notes:
    """One finding for each kind of event, however many files and points it happens in."""

    def __init__(self, lenient: bool = False) -> None:
        self.lenient = lenient
        self.refusals: dict[str, str] = {}
        self._tallies: dict[tuple[str, str, Severity], Counter[str]] = {}

    def say(self, code: str, message: str, severity: Severity = "note") -> None:
        self._tallies.setdefault((code, message, severity), Counter())

    def name(self, code: str, message: str, item: str, severity: Severity = "note") -> None:
        """List `item` where `message` has {}."""
        self._tallies.setdefault((code, message, severity), Counter())[item] += 0

    def count(
        self, code: str, message: str, place: str, number: Any, severity: Severity = "note"
    ) -> None:
        """List "12 in place" where `message` has {}, unless there are none."""
        if number:
            self._tallies.setdefault((code, message, severity), Counter())[place] += int(number)

    def refuse(self, point: str, message: str) -> None:
        """Stop for a point that cannot be read, unless this is a survey of which ones can."""
        if not self.lenient:
            raise InputError(message)
        self.refusals[point] = message

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(
            Finding(code, message.replace("{}", _listing(tally), 1) if tally else message, severity)
            for (code, message, severity), tally in self._tallies.items()
        )


def _listing(tally: Counter[str]) -> str:
    return listed(
        f"{count:,} in {place}" if count else place for place, count in tally.most_common()
    )


def listed(items: Iterable[str]) -> str:
    items = list(items)
    more = f" and {len(items) - SHOWN:,} more" if len(items) > SHOWN else ""
    return ", ".join(items[:SHOWN]) + more


def moment(seconds: Any) -> str:
    """A clock time, from seconds since 1970."""
    return str(np.datetime64(int(seconds), "s"))[:16].replace("T", " ")


def length(seconds: float) -> str:
    """A duration, as a study would spell it."""
    for size, unit in ((86_400, "d"), (3600, "h"), (60, "min")):
        if seconds % size == 0:
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds:.0f}s"
