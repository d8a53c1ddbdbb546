"""Guessing, from names, units and values, which part each point of an export plays."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from forerun.core.signals import CLOCK
from forerun.logs.points.names import words
from forerun.logs.points.trend import Trend
from forerun.logs.points.units import quantity
from forerun.logs.points.vocabulary import point_kind

MOST_ZONES = 6
WEATHER = {
    "dry_bulb": "outdoor_temp",
    "global_horizontal": "solar",
    "direct_normal": "direct_solar",
    "diffuse_horizontal": "diffuse_solar",
    "wind_speed": "wind",
}
ACTIONS = {"valve": "valve", "supply_temp": "water", "heating_setpoint": "setpoint"}
ACTIONS |= {"heat": "power", "setpoint": "setpoint", "power": "power"}


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str  # as [points] must spell it
    kind: str
    trend: Trend

    @property
    def values(self) -> np.ndarray:
        return self.trend.known().values


@dataclass
class Cast:
    states: list[Candidate] = field(default_factory=list)
    actions: list[Candidate] = field(default_factory=list)
    meters: list[Candidate] = field(default_factory=list)
    disturbances: list[Candidate] = field(default_factory=list)
    schedules: list[Candidate] = field(default_factory=list)

    @property
    def members(self) -> list[Candidate]:
        return [*self.states, *self.actions, *self.meters, *self.disturbances, *self.schedules]


def kind_of(name: str, unit: str | None) -> str:
    """What its name suggests, or else its unit, or "other"."""
    by_unit = {"temperature": "temperature", "power": "power", "energy": "power"}
    return point_kind(name) or by_unit.get(quantity(unit) or "", "other")


def cast(candidates: Sequence[Candidate]) -> Cast:
    usable = [each for each in candidates if len(each.values) > 1 and np.ptp(each.values) > 0]

    usable = [x for x in usable if x.kind != "supply_temp" or np.median(x.values) < 200]

    def of(*kinds: str) -> list[Candidate]:
        return [each for kind in kinds for each in usable if each.kind == kind]

    rooms = list(filter(_is_room, of("zone_temp"))) or list(filter(_is_room, of("temperature")))[:1]
    if rooms:
        longest = max(rooms, key=lambda each: np.ptp(each.trend.time))
        usable = [each for each in usable if _covers(each, longest)]
        rooms = [each for each in rooms if each in usable]
    kind = next((kind for kind in ACTIONS if of(kind)), None) if rooms else None
    actions = of(kind) if kind else []
    if len(rooms) > MOST_ZONES:  # a whole building's export: start with one zone and its equipment
        rooms = [max(rooms, key=lambda room: max((_shared(room, x) for x in actions), default=0))]
        actions = sorted(actions, key=lambda each: -_shared(rooms[0], each))[:1]
    elif kind not in ("valve", "heating_setpoint") and len(actions) != len(rooms):
        actions = sorted(actions, key=lambda each: -_effect(each, rooms[0]))[:1]
    actions = actions[:MOST_ZONES]
    meters = [each for each in of("heat", "power") if each not in actions and _is_metered(each)]
    meters.sort(key=lambda x: (quantity(x.trend.unit) != "power", "total" not in words(x.name)))
    meters += of("runtime")
    outdoors = [found[0] for kind in WEATHER if (found := of(kind))]
    if of("global_horizontal"):
        outdoors = [each for each in outdoors if not each.kind.startswith(("direct", "diffuse"))]
    result = Cast(
        rooms,
        actions,
        [] if kind in ("heat", "power") else meters[:1],
        [*outdoors, *of("occupied")[:1]],
        [each for each in of("setpoint") if each not in actions][:1] if len(usable) < 40 else [],
    )
    return result if result.members else Cast(disturbances=(usable or list(candidates))[:3])


def short_name(name: str, kind: str, taken: Collection[str]) -> str:
    """A name that can stand in an expression: the point's own where that will do."""
    if not (name.isidentifier() and name.isascii() and len(name) <= 30):
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        own = "_".join(re.findall(r"[a-z0-9]+", letters.lower())[-5:])
        plain = kind in ("other", "temperature", "heating_setpoint", "valve")
        name = own if plain and own else WEATHER.get(kind, kind)
    if name[0].isdigit() or keyword.iskeyword(name) or name in (*CLOCK, "step_hours"):
        name = f"point_{name}"
    options = (name if number == 1 else f"{name}_{number}" for number in range(1, len(taken) + 2))
    return next(each for each in options if each not in taken)


def _is_room(candidate: Candidate) -> bool:
    middle = np.median(candidate.values)
    return bool(10 < middle < 32 or 50 < middle < 90)


def _is_metered(candidate: Candidate) -> bool:
    return candidate.trend.unit is None or quantity(candidate.trend.unit) in ("power", "energy")


def _covers(candidate: Candidate, state: Candidate) -> bool:
    """Whether a point was logged for most of the time that the state was."""
    own, (first, last) = (
        candidate.trend.known().time,
        state.trend.time[[0, -1]],
    )
    end = own[-1] if candidate.trend.period else last
    return bool(min(end, last) - max(own[0], first) >= 0.7 * (last - first))


def _shared(one: Candidate, other: Candidate) -> int:
    """How many characters two names start with in common."""
    pairs = enumerate(zip(one.name, other.name, strict=False))
    return next((index for index, (a, b) in pairs if a != b), len(one.name))


def _effect(action: Candidate, state: Candidate) -> float:
    """How closely a point goes with the state's change over the next hour."""
    known = state.trend.known()
    given = action.trend.known()
    rise = np.interp(given.time + 3600, known.time, known.values)
    rise -= np.interp(given.time, known.time, known.values)
    return float(abs(np.corrcoef(rise, given.values)[0, 1])) if rise.std() else 0.0
