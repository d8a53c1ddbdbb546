"""What physics says of a parameter before the log is read."""

from typing import NamedTuple


class Prior(NamedTuple):
    """A normal distribution, cut off at `floor`."""

    mean: float
    spread: float
    floor: float = 0.0
    by_zone: float = 0.0  # if above 0, each zone has its own value, this far from the others'
