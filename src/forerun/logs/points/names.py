"""Comparing the names of points, which every system spells in its own way."""

import re
from unicodedata import normalize


def plain(name: str) -> str:
    """A name without its letter case, spaces and symbols."""
    return re.sub(r"[\W_]", "", normalize("NFKC", name).casefold())


def without_unit(name: str) -> str:
    return re.sub(r"(\s*(\([^()]*\)|\[[^\[\]]*\])){1,3}$", "", normalize("NFKC", name))


def words(name: str) -> str:
    """A name's words in lower case: `ZoneTemp_2 (°F)` is "zone temp"."""
    spaced = re.sub(r"([a-z])([A-Z][a-z])", r"\1 \2", without_unit(name))
    return " ".join(re.findall(r"[a-z]+", spaced.lower()))
