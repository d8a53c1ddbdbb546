"""Comfort as people count it: hours outside the band, and by how many degrees."""

import numpy as np

from forerun.core.costs import Band
from forerun.logs.log import Log
from forerun.study.result import Outside

TOLERANCE = 0.2  # K, as in EnergyPlus's unmet hours: a thermostat on the edge is not outside it


def edges(log: Log, band: Band) -> dict[str, np.ndarray]:
    """The band's low and high edge on each row, or NaN where it does not apply."""
    applies = log.evaluate(band.when) > 0
    sides = {"low": band.low, "high": band.high}
    return {
        side: np.where(applies, log.evaluate(edge), np.nan) for side, edge in sides.items() if edge
    }


def outside(log: Log, band: Band) -> Outside:
    """Like the cost, a step is judged by its end, and zones are averaged."""
    limits, ends = edges(log, band), log.age > 0
    zones = log.matrix(band.zones).T
    beyond = np.fmax(limits.get("low", np.nan) - zones, zones - limits.get("high", np.nan))[:, ends]
    tolerance = TOLERANCE * {"°F": 1.8, "°C": 1, "K": 1}.get(band.unit, 0)
    missed = beyond[beyond > tolerance + 1e-9]
    return Outside(
        hours=len(missed) / len(zones) * log.step / 3600,
        mean=missed.mean() if len(missed) else 0.0,
        worst=missed.max(initial=0.0),
        unit=band.unit,
        tolerance=tolerance,
    )
