"""Users' text, made safe to show."""

import re

# Control characters drive a terminal, and the direction overrides reorder what follows them.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """The text with each control character written out as an escape."""
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def inert(text: str) -> str:
    """A cell that a spreadsheet shows as it is, instead of running it as a formula."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + visible(text)
