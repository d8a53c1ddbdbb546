"""Guessing, from names, units and values, which part each point of an export plays."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from forerun.core.signals import CLOCK
from forerun.logs.points.counters import is_counter
from forerun.logs.points.names import words
from forerun.logs.points.units import quantity
from forerun.logs.points.vocabulary import suggests
from forerun.study.building.draft.survey import Candidate

MOST_ZONES, MOST_METERS = 6, 3
# The least share of the rooms' period that a point must cover. The log is cut to what all cover.
COVER, COVER_IF_NEEDED = 0.7, 0.25
WEATHER = {
    "dry_bulb": "outdoor_temp",
    "global_horizontal": "solar",
    "direct_normal": "direct_solar",
    "diffuse_horizontal": "diffuse_solar",
    "wind_speed": "wind",
}
# In order of preference, each with the kind of action that it is.
ACTIONS = {"valve": "valve", "supply_temp": "water", "heating_setpoint": "setpoint"}
ACTIONS |= {"supply_air": "water", "heat": "power", "setpoint": "setpoint", "power": "power"}


@dataclass
class Cast:
    states: list[Candidate] = field(default_factory=list)
    actions: list[Candidate] = field(default_factory=list)
    meters: list[Candidate] = field(default_factory=list)
    disturbances: list[Candidate] = field(default_factory=list)
    schedules: list[Candidate] = field(default_factory=list)
    billed: list[Candidate] = field(default_factory=list)  # the meters that add up to its energy

    @property
    def members(self) -> list[Candidate]:
        return [*self.states, *self.actions, *self.meters, *self.disturbances, *self.schedules]

    def leave_out(self, member: Candidate, why: str) -> None:
        member.left_out = why
        for part in vars(self).values():
            part[:] = [each for each in part if each is not member]


def cast(candidates: Sequence[Candidate]) -> Cast:
    """Where a point is unfit for the part that its name suggests, its `left_out` says why."""
    read = [each for each in candidates if len(each.values) and not each.left_out]
    for each in read:
        each.left_out = _unfit(each)
    rooms = _rooms([each for each in read if not each.left_out])
    if rooms:
        _leave_out_brief(read, max(rooms, key=lambda each: np.ptp(each.trend.known().time)))
        rooms = [each for each in rooms if not each.left_out]

    def of(*kinds: str) -> list[Candidate]:
        return [x for kind in kinds for x in read if x.kind == kind and not x.left_out]

    kind = next((kind for kind in ACTIONS if of(kind)), None) if rooms else None
    rooms, actions = _served(rooms, of(kind) if kind else [])
    powers = [each for each in of("heat", "power") if each not in actions]
    if kind in ("heat", "power"):  # the rest are parts or sums of the same heat
        powers = [each for each in powers if each.kind == "power" and suggests(each.name, "whole")]
    billed = _billed(powers) or _distinct(of("runtime"))
    delivered = [x for x in powers if x.kind == "heat" and not suggests(x.name, "bought")]
    outdoors = [found[0] for kind in WEATHER if (found := of(kind))]
    if of("global_horizontal"):
        outdoors = [each for each in outdoors if not each.kind.startswith(("direct", "diffuse"))]
    result = Cast(
        rooms,
        actions,
        list(dict.fromkeys([*delivered[:1], *billed])),
        [*outdoors, *of("occupied")[:1]],
        [each for each in of("setpoint") if each not in actions][:1] if len(read) < 40 else [],
        billed,
    )
    moving = [each for each in read if not each.left_out]
    return result if result.members else Cast(disturbances=(moving or read)[:3])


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


def is_room(values: np.ndarray) -> bool:
    middle = np.median(values)
    return bool(10 < middle < 32 or 50 < middle < 90)


def _unfit(each: Candidate) -> str | None:
    values, unit = each.values, each.trend.unit
    if len(values) < 2 or np.ptp(values) <= 1e-9 * abs(values[0]):
        return f"it stays at {values[0]:g}."
    if each.kind in ("heat", "power") and unit and quantity(unit) not in ("power", "energy"):
        return f"it is in {unit}, which is no power or energy that forerun knows."
    settable = each.kind.endswith("setpoint") and (is_room(values) or is_room(values / 10))
    if (each.kind.endswith("setpoint") and not settable) or (
        each.kind == "zone_temp" and not is_room(values)
    ):
        return f"its usual value, {np.median(values):g}, is no room's temperature."
    if each.kind.startswith("supply") and np.median(values) >= 200:
        return f"its usual value, {np.median(values):g}, is too high. It may need a `scale`."
    return None


def _rooms(usable: Sequence[Candidate]) -> list[Candidate]:
    """By name or, failing that, by moving as a room's temperature does."""

    def behaves(each: Candidate) -> bool:
        values = each.values
        steady = np.ptp(np.quantile(values, (0.02, 0.98))) < 0.6 * np.median(values)
        return is_room(values) and steady and len(np.unique(values[:5000])) > 15

    plain = [x for x in usable if x.kind == "temperature" and is_room(x.values)]
    unnamed = [x for x in usable if x.kind == "other" and not x.trend.unit and behaves(x)]
    unnamed = [each for each in unnamed if not suggests(each.name, "no room")]
    return [each for each in usable if each.kind == "zone_temp"] or plain[:1] or unnamed


def _leave_out_brief(candidates: Sequence[Candidate], state: Candidate) -> None:
    """No model does without the outdoor air and an action, so those may cover less."""
    first, last = state.trend.known().time[[0, -1]]

    def share(each: Candidate) -> float:
        own = each.trend.known().time
        end = own[-1] if each.trend.period else last
        return max(0, min(end, last) - max(own[0], first)) / (last - first)

    shares = {each: share(each) for each in candidates if not each.left_out}
    needed = set()
    for kinds in (["dry_bulb"], ACTIONS):
        if group := [each for each in shares if each.kind in kinds]:
            needed.add(max(group, key=shares.__getitem__))
    for each, covered in shares.items():
        if covered < (COVER_IF_NEEDED if each in needed else COVER):
            each.left_out = f"it covers only {covered:.0%} of the period of {state.name}."


def _served(
    rooms: list[Candidate], actions: list[Candidate]
) -> tuple[list[Candidate], list[Candidate]]:
    """The rooms to start with, and those of one kind of action that act on them."""

    def shared(one: Candidate, other: Candidate) -> int:
        pairs = enumerate(zip(one.label, other.label, strict=False))
        return next((index for index, (a, b) in pairs if a != b), len(one.label))

    if len(rooms) > MOST_ZONES:  # a whole building's export: start with one zone and its equipment
        room = max(rooms, key=lambda room: max((shared(room, x) for x in actions), default=0))
        return [room], sorted(actions, key=lambda each: -shared(room, each))[:1]
    if (
        actions
        and actions[0].kind not in ("valve", "heating_setpoint")
        and len(actions) != len(rooms)
    ):
        best = max(actions, key=lambda each: _effect(each, rooms[0]))
        # Q_slab and Q_rest heat the room together.
        alike = [x for x in actions if _family(x) == _family(best) and x.kind == "heat"]
        actions = _distinct([best, *alike], 0.98)
    return rooms, actions[:MOST_ZONES]


def _family(each: Candidate) -> tuple[list[str], int]:
    parts = words(each.name).split()
    return parts[:1], len(parts)


def _billed(powers: Sequence[Candidate]) -> list[Candidate]:
    """The whole of each fuel if a meter has it, or else meters that do not repeat each other."""
    ranked = sorted(
        powers,
        key=lambda x: (
            is_counter(x.trend),
            quantity(x.unit) == "energy",
            "total" not in words(x.name),
        ),
    )
    wholes = {suggests(x.name, "fuel"): x for x in reversed(ranked) if suggests(x.name, "whole")}
    return list(wholes.values()) or _distinct(ranked)


def _distinct(points: Sequence[Candidate], alike: float = 0.8) -> list[Candidate]:
    """The first, and each later one that follows none of those before it."""
    kept: list[Candidate] = []
    for each in points:
        if len(kept) < MOST_METERS and all(_likeness(each, other) <= alike for other in kept):
            kept.append(each)
    return kept


def _likeness(one: Candidate, other: Candidate) -> float:
    own, theirs = one.trend.known(), other.trend.known()
    if is_counter(own) or is_counter(theirs):
        return 1.0
    return _correlation(own.values, np.interp(own.time, theirs.time, theirs.values))


def _effect(action: Candidate, state: Candidate) -> float:
    """How closely a point goes with the state's change over the next hour."""
    known, given = state.trend.known(), action.trend.known()
    rise = np.interp(given.time + 3600, known.time, known.values)
    rise -= np.interp(given.time, known.time, known.values)
    return _correlation(rise, given.values)


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float(abs(np.corrcoef(one, other)[0, 1])) if one.std() and other.std() else 0.0
