"""The errors that reach a user as a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user gave is wrong. The message names the place, the cause and the fix."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or lists the first few."""
    names = {str(each).lower(): str(each) for each in known}
    if close := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    listed = ", ".join(list(names.values())[:20]) or "none"
    return f"Choose from: {listed}{', ...' if len(names) > 20 else '.'}"


def missing_extra(feature: str, extra: str) -> InputError:
    """The error for a feature whose optional dependencies are not installed."""
    return InputError(
        f'{feature} needs the {extra!r} extra. In a clone of forerun, run: pip install ".[{extra}]"'
    )
