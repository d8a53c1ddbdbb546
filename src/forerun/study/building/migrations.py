"""Bring the tables of a study that an earlier release wrote up to date."""

from collections.abc import Mapping
from typing import Any

from forerun.core.findings import Finding


def migrated(data: Mapping[str, Any]) -> tuple[Mapping[str, Any], tuple[Finding, ...]]:
    """The tables as they are written today, and notes on what `learn` now does differently."""
    learn = data.get("learn")
    if not isinstance(learn, Mapping) or learn.get("best_response") not in ("gradient", "fqi"):
        return data, ()
    kept = {key: value for key, value in learn.items() if key != "best_response"}
    message = (
        'best_response = "fqi" was removed, so the default gradient learner ran in its place. '
        "Delete that line from [learn]."
    )
    notes = (Finding("retired-option", message),) if learn["best_response"] == "fqi" else ()
    return {**data, "learn": kept}, notes
