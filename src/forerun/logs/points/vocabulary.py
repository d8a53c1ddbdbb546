"""What the name of a point suggests. Nothing else in forerun reads a meaning into a name."""

import re
from collections.abc import Sequence

from forerun.logs.points.names import words

_OUTSIDE = r"(outdoor|outside|ambient|external|exterior|weather|ext|out|amb|oa)"
# The fields of a weather file, tried in order on a name's lower-case words.
_WEATHER = {
    "dew_point": r"dew ?point",
    "relative_humidity": rf"\b{_OUTSIDE}\b.*\b(rh|humidity)\b|\b(rh|humidity) {_OUTSIDE}\b",
    "diffuse_horizontal": r"\bdiffuse\b|\bdhi\b",
    "direct_normal": r"\b(direct|beam) (solar|normal|rad)|\bsolar (direct|beam)\b|\bdni\b",
    "global_horizontal": r"\bghi\b|\bglobal (horizontal|solar|rad|irrad)"
    r"|^(weather )?(solar|sun|irradiance|rad|radiation)( radiation| irradiance| rad)?$",
    "wind_direction": r"\bwind dir",
    "wind_speed": r"^wind$|\bwind ?speed\b",
    "dry_bulb": rf"(^(out|ext)|\b(?!out |ext ){_OUTSIDE}) (air )?(dry ?bulb|temp|temperature|t)\b"
    rf"|^(t|temp|temperature) ?{_OUTSIDE}$"
    r"|^(ta|outdoor|outside|dry ?bulb)$|\b(oat|oatemp)$",
}
_SET = r"set ?points?|set temp|target|\b(sp|stpt|spt)\b|\w+sp\b"
_TEMP = r"\b(temp|temperature|t)\b"
_NOT_A_ROOM = r"supply|return|discharge|water|radiant|slab|node|coil|outlet|\b(da|sa|ma|ra)\b"
# Each kind of point, with what its words must and must not hold. The first that fits is taken.
_POINTS = {
    "occupied": (r"\bocc(upied|upancy)?\b|\bpresence\b", f"{_SET}|{_TEMP}"),
    "supply_air": (r"\bsat$|(?=.*\bair\b)(?=.*supply).*\b(sp|set ?point)( temp\w*)?$", "water"),
    "heating_setpoint": (rf"(?=.*({_SET})).*(heat|htg|cool|clg)", "flow|supply|water"),
    "setpoint": (_SET, "flo|supply|water|node|hw|pressure|humid|co2"),
    "zone_temp": (
        rf"(?=.*{_TEMP}).*\b(zone|zn|room|rm|space|indoor|inside|int|in|current|sensor)\b"
        r"|\b(ti|tz|tin|znt|rmt|rt|rmtemp)\b",
        f"{_SET}|{_NOT_A_ROOM}",
    ),
    "valve": (r"valve|\bvlv\b|\b(htg|clg|rad) o\b|\b(rv|hv|v)$", _SET),
    "supply_temp": (rf"(?=.*{_TEMP}).*\b(supply|flow|hws|water)\b|\b(hwst|swt)\b", "node|return"),
    "runtime": (r"(heat|cool|aux).*stage|run ?time|^compressor$", _TEMP),
    "heat": (r"\b(heat|heating|heater|reheat|cool|cooling|ph|q)\b", f"{_TEMP}|ratio|mode|node"),
    "power": (
        r"\b(power|kw|kwh|cons|consumption|elec|electric|electricity|energy|usage|gas)\b",
        "kva",
    ),
    "temperature": (_TEMP, f"{_SET}|{_NOT_A_ROOM}"),
}
# Single traits, looked for anywhere in the name.
_TRAITS = {
    "kilowatts": r"(^|_)kw$",
    "temperature": r"temp|(^|_)t(_|$)",
    "setpoint": r"set_?p|st?pt|sp$|(^|_)sp_|thermostat",
    "supply": r"supply|water|flow|discharge|(^|_)(c?hw[st]*|sat|dat|swt)(_|$)",
    "whole": r"total|main|whole|facility|usage|(^|_)(cons|consumption|elec\w*|gas)(_kwh?)?$",
    "bought": r"elec|gas|power|(^|_)cons|usage",
    "fuel": "gas",
    "cooling": "cool|clg",
    "heating": "heat|htg",
    "outdoors": r"out(?!let)|amb|ext(?!ract)|(^|_)oat?(_|$)|dry.?bulb|weather|^t_?[ao]$",
    "moisture": r"humid|(^|_)(rh|hum)(_|\d|$)|dew.?p|wet.?bulb",
    "humidity": r"humid|(^|_)(rh|hum)(_|\d|$)",
    "people": r"occ(?!as)|people|person|presen[ct]|head.?count",
    "other quantity": r"^(?!.*temp).*(co2|voc|wind(?!ow)|sol|rad|sun|press|flow)",
    "no room": "water|tank|supply|hum|rh|level|charge",
}


def suggests(name: str, trait: str) -> bool:
    return bool(re.search(_TRAITS[trait], name.lower()))


def field_for(name: str) -> str | None:
    """The field of a weather file that a name clearly means."""
    text = re.sub(r" (c|f|k?w ?m|m s|mph|km h)$", "", words(name))  # as in solar_w_m2
    return next((field for field, each in _WEATHER.items() if re.search(each, text)), None)


def point_kind(name: str) -> str | None:
    """A field of a weather file, or a kind of point such as "zone_temp" or "valve"."""
    text = words(name)
    kinds = (
        kind
        for kind, (must, never) in _POINTS.items()
        if re.search(must, text) and not re.search(never, text)
    )
    return field_for(name) or next(kinds, None)


def namesake(name: str, siblings: Sequence[str], among: Sequence[str]) -> str | None:
    """The one of `among` that shares what sets `name` apart, as north_valve and north_temp do."""
    return namesakes(siblings, among)[name]


def namesakes(names: Sequence[str], among: Sequence[str]) -> dict[str, str | None]:
    """The namesake of each of some siblings."""

    def marks(group: Sequence[str]) -> list[set[str]]:
        parts = [set(re.findall(r"[a-z]+|\d+", each.lower())) for each in group]
        common = set.intersection(*parts) if parts else set()
        return [each - common for each in parts]

    found, theirs = {}, marks(among)
    for name, own in zip(names, marks(names), strict=True):
        shared = [len(own & each) for each in theirs]
        best = max(shared, default=0)
        found[name] = among[shared.index(best)] if best and shared.count(best) == 1 else None
    return found
