"""The page's scripts: BokehJS, from the installed package, and our own."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from markupsafe import Markup

_LIBRARY = ("bokeh.min.js", "bokeh-api.min.js")
_OWN = ("shared.js", "charts.js", "timeline.js")


@cache
def scripts() -> list[Markup]:
    # Importing Bokeh itself would take longer than writing the report.
    package = find_spec("bokeh")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("Reports need Bokeh: pip install bokeh")
    library = Path(package.origin).parent / "server" / "static" / "js"
    own = files("forerun.report") / "static"
    paths = [*(library / name for name in _LIBRARY), *(own / name for name in _OWN)]
    return [Markup(path.read_text(encoding="utf-8")) for path in paths]


@cache
def allowed() -> str:
    """Their hashes, for a content security policy under which no other script can run."""
    digests = (hashlib.sha256(text.encode()).digest() for text in scripts())
    return " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)


@cache
def styles() -> Markup:
    own = files("forerun.report") / "static"
    return Markup("".join((own / name).read_text("utf-8") for name in ("page.css", "charts.css")))
