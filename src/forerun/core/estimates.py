"""A figure with its interval, and the verdict that limits give on such figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["pass", "fail", "undecided"]


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. All three are None where the data cannot answer."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None

    def plus(self, shift: float, margin: float = 0.0) -> "Estimate":
        """Moved by `shift`, and wider by `margin` on each side."""
        if self.estimate is None or self.low is None or self.high is None:
            return self
        return Estimate(
            self.estimate + shift, self.low + shift - margin, self.high + shift + margin
        )

    def within(self, least: float, most: float) -> "Estimate":
        """Held to what is possible."""
        figures = self.estimate, self.low, self.high
        return Estimate(*(None if x is None else min(max(x, least), most) for x in figures))


def verdict(costs: Mapping[str, Estimate], limits: Mapping[str, float]) -> Verdict | None:
    """Pass if every interval is within its limit, and fail if one is wholly past it."""
    if not limits:
        return None
    # A cost that equals its limit must not be judged on the last bits of a sum.
    pairs = [(costs[name], limit + 1e-9 * abs(limit)) for name, limit in limits.items()]
    if any(cost.low is not None and cost.low > limit for cost, limit in pairs):
        return "fail"
    if all(cost.high is not None and cost.high <= limit for cost, limit in pairs):
        return "pass"
    return "undecided"
