"""Durations as people type them: "15min", "1h", "1h 30m", "2 days"."""

import re

from forerun.core.errors import InputError

_UNITS = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3600, "d|days?": 86400}
_PART = r"\s*(\d{1,9}(?:\.\d+)?|\.\d+)\s*([a-z]+)"


def seconds(text: str, place: str) -> float:
    """The length of a duration."""
    plain = text.strip().lower()
    parts = re.findall(_PART, plain) if re.fullmatch(f"(?:{_PART})+", plain) else []
    lengths = [
        float(count) * size
        for count, unit in parts
        for pattern, size in _UNITS.items()
        if re.fullmatch(pattern, unit)
    ]
    if not parts or len(lengths) < len(parts):
        raise InputError(
            f'{place}: {text[:60]!r} is not a duration. Write, say, "15min", "1h" or "2d".'
        )
    return sum(lengths)
