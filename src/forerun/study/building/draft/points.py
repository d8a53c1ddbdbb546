"""What a drafted point needs under [points], and what only its owner can say."""

from dataclasses import dataclass, field

import numpy as np

from forerun.logs.points.catalogue import share_a_scale
from forerun.logs.points.counters import is_counter
from forerun.logs.points.powers import MOST_KILOWATTS, peak_of
from forerun.logs.points.signal_units import HOTTEST_AIR, SCALES, likely_scale
from forerun.logs.points.units import quantity
from forerun.study.building.draft.roles import Cast, is_room
from forerun.study.building.draft.survey import Candidate

Settings = dict[str, str | float]


@dataclass(frozen=True)
class Entry:
    settings: Settings = field(default_factory=dict)
    remark: str = ""
    meanwhile: Settings = field(default_factory=dict)  # lets the draft be read before the answer


def entry(point: Candidate, chosen: Cast) -> Entry:
    if point.kind in ("heat", "power", "runtime"):
        return _metered(point)
    if point.kind.endswith("setpoint") and not is_room(point.values):
        return Entry({"scale": 0.1}, "guess: it is logged in tenths of a degree")
    if not chosen.states:
        return Entry()
    room, unit = chosen.states[0], point.trend.unit
    indoors = room.trend.unit or SCALES[bool(np.median(room.values) > HOTTEST_AIR)]
    if quantity(unit) == quantity(indoors) == "temperature" and unit != indoors:
        return Entry({"unit": indoors})
    if point.kind != "dry_bulb" or unit or share_a_scale([*point.sources, *room.sources]):
        return Entry()
    likely = likely_scale(point.values, point.name)
    if likely is None or likely == indoors:
        return Entry()
    if likely == "°C" and point.unit is None:  # or a hard winter in °F
        ask = f'to do: add logged_unit = "°C" and unit = "{indoors}", or logged_unit = "{indoors}"'
        return Entry({}, ask, {"logged_unit": indoors})
    return Entry({"logged_unit": likely, "unit": indoors}, f"guess: it is logged in {likely}")


def _metered(point: Candidate) -> Entry:
    counts, energy = is_counter(point.trend), quantity(point.unit) == "energy"
    if point.kind == "runtime":
        timed = quantity(point.trend.unit) == "time" or point.values.max() == point.trend.period
        if not (counts or (timed and point.trend.period)):
            return Entry()
        settings: Settings = {"reading": "counter" if counts else "total"}
        settings |= {} if point.trend.unit or counts else {"logged_unit": "s"}
        return Entry(settings, "guess: it is a run time")
    unknown = None if point.unit else point.sources[0].unknown_unit
    settings = {"reading": "counter" if counts else "total"} if counts or energy else {}
    if unknown:
        return Entry(settings, f"to do: {unknown!r} is no unit that forerun knows. Add logged_unit")
    if settings:
        return Entry(settings, "guess: this turns its energy into a power")
    if point.unit is None and peak_of(point.values) >= MOST_KILOWATTS:
        if point.sources[0].export.is_home_assistant:  # whose powers are in W or in kW
            return Entry({"logged_unit": "W"}, "guess: it is too large to be in kW")
        return Entry({}, 'to do: it seems too large for kW. Add its unit, as in logged_unit = "W"')
    return Entry()
