"""How to read a log: a study's `[log]` and `[points]` tables."""

import codecs
from datetime import date, datetime, time
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, NaiveDatetime, model_validator

from forerun.core.durations import seconds
from forerun.core.errors import suggest
from forerun.core.strict import Many, Strict, Text
from forerun.logs.points import units
from forerun.logs.time.weekly import weekly

WeatherField = Literal[
    "dry_bulb",
    "dew_point",
    "relative_humidity",
    "pressure",
    "infrared",
    "global_horizontal",
    "direct_normal",
    "diffuse_horizontal",
    "wind_direction",
    "wind_speed",
    "sky_cover",
]


def _duration(text: Any) -> float:
    length = seconds(str(text), "the length")
    if length < 1:
        raise ValueError(f"{text!r} is too short. Give a second or more.")
    return length


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        hint = suggest(name, sorted(available_timezones()))
        raise ValueError(f'{name!r} is not a time zone like "Europe/Oslo". {hint}') from None


def _unit(text: str) -> str:
    if units.spelling(text) not in units.UNITS:
        raise ValueError(f"{text!r} is not a unit that forerun knows. {suggest(text, units.UNITS)}")
    return units.spelling(text)


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f'{name!r} is not an encoding like "utf-16" or "cp1252".') from None
    return codecs.lookup(name).name


def _midnight(value: Any) -> Any:
    return datetime.combine(value, time()) if type(value) is date else value


Seconds = Annotated[float, BeforeValidator(_duration)]
Zone = Annotated[str, AfterValidator(_zone)]
UnitName = Annotated[str, AfterValidator(_unit)]
Moment = Annotated[NaiveDatetime, BeforeValidator(_midnight)]


class LogSettings(Strict):
    """Only `path` is needed. The rest settles what the files leave open."""

    path: Many[Text] = ()
    time: Many[str] = ()  # one column, or a date and a time
    point: str | None = None  # in a long export, the columns of names and of values
    value: str | None = None
    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    decimal: Literal[".", ","] | None = None
    short_rows: Literal["drop", "keep"] = "drop"
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    year: Annotated[int, Field(ge=1900, le=2200)] | None = None
    timezone: Zone | None = None
    logged_timezone: Zone | None = None
    stamps: Literal["start", "end"] | None = None
    step: Seconds | None = None
    start: Moment | None = None
    end: Moment | None = None
    exclude: tuple[tuple[Moment, Moment], ...] = ()
    weather: Text | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.time) > 2:
            raise ValueError('time takes one column, or two as in ["Date", "Time"].')
        if self.logged_timezone and not self.timezone:
            raise ValueError("logged_timezone needs timezone, the building's own. Add it.")
        if self.step and not (self.step.is_integer() and self.step <= 86_400):
            raise ValueError("step must be a whole number of seconds, and at most a day.")
        if any(a and b and a >= b for a, b in ((self.start, self.end), *self.exclude)):
            raise ValueError("a period's start must come before its end.")
        return self


class PointSettings(Strict):
    """Where one signal comes from: a logged point, an expression, a schedule or the weather."""

    name: str | None = None
    file: str | None = None
    words: dict[str, float] = Field(default_factory=dict)
    scale: float = 1.0
    offset: float = 0.0
    logged_unit: UnitName | None = None
    unit: UnitName | None = None
    valid: tuple[float, float] | None = None
    reading: Literal["level", "counter", "total"] | None = None
    stamps: Literal["start", "end"] | None = None
    hold: Seconds | None = None

    expression: Text | None = None
    weekly: dict[str, float] | None = None
    otherwise: float = 0.0
    holidays: Many[date] = ()
    epw: WeatherField | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        schedule = {"weekly", "otherwise", "holidays"}
        if self.weekly is not None:
            weekly(self.weekly, self.otherwise)
            source, stray = "a weekly schedule", self.model_fields_set - {*schedule, "unit"}
        elif self.expression is not None:
            source, stray = "an expression", self.model_fields_set - {"expression", "unit", "epw"}
        else:
            source, stray = "a point without `weekly`", self.model_fields_set & schedule
        if stray:
            raise ValueError(f"{min(stray)!r} does not apply to {source}. Remove it.")
        if self.valid and self.valid[0] >= self.valid[1]:
            raise ValueError("write valid = [lowest, highest].")
        return self

    @property
    def formula(self) -> str | None:
        return self.expression if self.weekly is None else weekly(self.weekly, self.otherwise)


Point = Annotated[
    PointSettings, BeforeValidator(lambda v: {"name": v} if isinstance(v, str) else v)
]
