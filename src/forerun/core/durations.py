"""Durations as people type them: "15min", "1h", "1h 30m", "2 days"."""

import re

from forerun.core.errors import InputError

_UNITS = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3600, "d|days?": 86400}
_PART = r"\s*(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*"


def seconds(text: str, place: str) -> float:
    """The length of a duration."""
    parts = re.findall(_PART, text.lower()) if re.fullmatch(f"(?:{_PART})+", text.lower()) else []
    lengths = [
        float(count) * size
        for count, unit in parts
        for pattern, size in _UNITS.items()
        if re.fullmatch(pattern, unit)
    ]
    if not parts or len(lengths) < len(parts):
        raise InputError(f'{place}: {text!r} is not a duration. Write, say, "15min", "1h" or "2d".')
    return sum(lengths)
