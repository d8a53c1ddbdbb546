"""A study's disturbances under other weather: from an EPW file, or from another log."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from forerun.core.errors import InputError
from forerun.core.findings import Finding
from forerun.core.signals import Signals
from forerun.logs.formats.epw import FIELDS, read_epw
from forerun.logs.log import DAY, Log
from forerun.logs.notes import Notes, listed
from forerun.logs.points import units
from forerun.logs.points.catalogue import Catalogue
from forerun.logs.points.formulas import ingredients
from forerun.logs.points.vocabulary import field_for
from forerun.logs.points.weather import on_its_clock, weather_columns
from forerun.logs.read import Reading, Recipe, read_log


@dataclass(frozen=True)
class OtherWeather:
    """`log` holds only the given signals that the file provides, at the study's step.

    From an EPW file it has the rows of the study's own log, and `same_rows` is true.
    """

    log: Log
    same_rows: bool
    findings: tuple[Finding, ...]
    inputs: tuple[Path, ...]
    year: Log | None = None  # of an EPW file that has every day: 365 from the log's first


def other_weather(own: Reading, path: Path) -> OtherWeather:
    recipe, notes = own.recipe, Notes()
    if path.suffix.lower() == ".epw":
        other = _from_epw(recipe, own, path, notes)
    else:
        other = _from_log(recipe, own, path)
    if kept := [name for name in recipe.signals.disturbances if name not in other.log.columns]:
        notes.name(
            "weather-kept", "The other weather does not give, and so leaves: {}.", listed(kept)
        )
    for name, values in other.log.columns.items():
        logged, new = np.ptp(own.log.columns[name]), np.ptp(values)
        ratio = max(logged / new, new / logged) if min(logged, new) > 0 else 1
        spread = f"{name} spans {new:.3g} there and {logged:.3g} in the log"
        if ratio > 50:
            raise InputError(
                f"{path}: {spread}, so the units differ. Set its `unit` under [points]."
            )
        if ratio > 8:
            message = "The other weather may be in other units: {}. Set the point's `unit`."
            notes.name("weather-scale", message, spread, "warning")
    return replace(other, findings=(*other.findings, *notes.findings))


def _from_epw(recipe: Recipe, own: Reading, path: Path, notes: Notes) -> OtherWeather:
    fields = {}
    for name in recipe.signals.disturbances:
        point = recipe.points.get(name, recipe.point(name))
        if field := point.epw or field_for(name) or field_for(point.name or ""):
            fields[name] = field
            notes.name("weather-matched", "From the weather file: {}.", f"{name} is {field}")
    if "dry_bulb" not in fields.values():
        raise InputError(
            f"{recipe.study}: no disturbance is clearly the outdoor "
            "temperature. Under [points], say "
            'which is, as in T_a = { epw = "dry_bulb" }, and likewise for the sun and the wind.'
        )
    log, states = own.log, recipe.signals.states
    unit_of = dict(own.log.signals.units)
    for name, field in fields.items():
        if (
            FIELDS[field].unit == "W/m2"
            and name not in unit_of
            and 0 < log.columns[name].max() < 1.5
        ):
            unit_of[name] = "kW/m2"
            notes.name(
                "unit-guessed", "Taken to be in kW/m2: {}. If not, set the point's `unit`.", name
            )
    weather = read_epw(path)
    starts = on_its_clock(weather, own.standard, own.lead, same_site=False)
    columns = weather_columns(weather, fields, starts, log.step, unit_of, states)
    for name, values in columns.items():
        if np.isnan(values).any():
            first = log.time[np.isnan(values).argmax()].item()
            raise InputError(
                f"{path}: there is no {fields[name]} for {first:%d %B, %H:%M}, which {name} needs. "
                "Give a weather file that covers the logged days of the year."
            )
    signals = Signals((), {}, disturbances=tuple(columns))
    seconds = np.arange(0, 365 * DAY, int(log.step))
    time = log.dates[0] + seconds.astype("timedelta64[s]")
    shifted = starts[0] + (time - log.time[0]).astype(np.int64)
    whole = weather_columns(weather, fields, shifted, log.step, unit_of, states)
    year = Log(signals, log.step, time, np.zeros(len(time), int), whole)
    known = np.isfinite(year.matrix(signals.disturbances)).all()
    same = replace(log, signals=signals, columns=columns)
    return OtherWeather(same, True, (), (path,), year if known else None)


def _from_log(recipe: Recipe, own: Reading, path: Path) -> OtherWeather:
    loose = {"start": None, "end": None, "exclude": (), "weather": None, "step": own.log.step}
    settings = recipe.settings.model_copy(update=loose)
    points = {name: each.model_copy(update={"file": None}) for name, each in recipe.points.items()}
    catalogue = Catalogue.open(settings, recipe.folder, recipe.study, path, Notes())

    def provided(names: tuple[str, ...]) -> tuple[str, ...]:
        parts = {name: ingredients(name, points, recipe.study) for name in names}
        return tuple(
            name
            for name in names
            if all(catalogue.find(recipe.point(each).name or each) for each in parts[name])
        )

    given = recipe.signals
    signals = Signals((), {}, (), provided(given.disturbances), provided(given.schedules))
    lacking = [name for name in recipe.signals.disturbances if name not in signals.disturbances]
    needed = [name for name in lacking if field_for(name) or recipe.point(name).epw]
    if needed or not any(ingredients(name, points, recipe.study) for name in signals.disturbances):
        raise InputError(
            f"{path}: there is no column for {listed(needed or lacking) or 'any disturbance'}. "
            "Name the weather's columns as the study's own log does."
        )
    other = read_log(replace(recipe, settings=settings, points=points, signals=signals), path)
    columns = dict(other.log.columns)
    for name in columns:
        unit, wanted = other.log.signals.units.get(name), own.log.signals.units.get(name)
        if (
            unit
            and wanted
            and units.quantity(unit)
            and units.quantity(unit) == units.quantity(wanted)
        ):
            columns[name] = units.convert(columns[name], unit, wanted)
    return OtherWeather(replace(other.log, columns=columns), False, other.findings, other.inputs)
