"""Further margins under other weather, for all that a new climate may hold."""

from collections.abc import Mapping
from dataclasses import replace

from forerun.core.estimates import Estimate
from forerun.estimators.building.assessment import Assessment
from forerun.estimators.building.calibration import CALIBRATION


def weather_margins(
    today: Mapping[str, float], borrowed: Mapping[str, float], missed: float, sunless: bool
) -> dict[str, float]:
    """For each cost, a margin as a share of it. `missed` is a copied controller's error.

    Altitude, sky and ground change with a climate and are in no column. That error, and a copied
    controller's, grow with how far today's cost moves from that of the borrowed days.
    """
    margins = {}
    for name in today:
        new, old = abs(today[name]), abs(borrowed[name])
        moved = abs(new - old) / max(new, old, 1e-300)
        sun = CALIBRATION.unknown_sun * sunless
        margins[name] = (CALIBRATION.climate_shift + missed) * moved + sun
    return margins


def widened(
    found: Assessment, margins: Mapping[str, float], today: Mapping[str, float]
) -> Assessment:
    def widen(name: str, figure: Estimate, origin: float) -> Estimate:
        if figure.estimate is None:
            return figure
        least, most = found.terms[name].possible
        wider = figure.plus(0, margins[name] * abs(figure.estimate))
        return wider.within(least - origin, most - origin)

    costs = {name: widen(name, each, 0) for name, each in found.costs.items()}
    changes = {name: widen(name, each, today[name]) for name, each in found.changes.items()}
    return replace(found, costs=costs, changes=changes)
