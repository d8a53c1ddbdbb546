"""Exports in, a regular log out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.core.findings import Finding
from forerun.core.signals import CLOCK, Signals
from forerun.logs.formats.epw import read_epw
from forerun.logs.formats.statistics import at_instants
from forerun.logs.log import Log
from forerun.logs.notes import Notes, length
from forerun.logs.points import units
from forerun.logs.points.calibrate import calibrated, without_dropouts
from forerun.logs.points.catalogue import Catalogue, share_a_scale
from forerun.logs.points.columns import Columns, roles
from forerun.logs.points.counters import is_counter
from forerun.logs.points.formulas import formula, ingredients, summands
from forerun.logs.points.gather import gather
from forerun.logs.points.health import note_health
from forerun.logs.points.powers import require_kilowatts, with_named_unit
from forerun.logs.points.signal_units import signal_units
from forerun.logs.points.trend import Trend
from forerun.logs.points.vocabulary import field_for
from forerun.logs.points.weather import note_fit, on_its_clock, weather_columns
from forerun.logs.settings import LogSettings, PointSettings
from forerun.logs.time.grid import choose_step, complete_rows, origin, shared_grid, snapped
from forerun.logs.time.silence import Role


@dataclass(frozen=True)
class Recipe:
    """All that a study says about its log."""

    settings: LogSettings
    points: Mapping[str, PointSettings]
    signals: Signals
    folder: Path
    study: str  # its name in messages
    local_clock: bool = False  # whether costs or policies read the time of day
    powers: tuple[str, ...] = ()  # the signals that costs take as a power

    def point(self, name: str) -> PointSettings:
        """How a point is logged. An expression that names itself reads the plain column."""
        point = self.points.get(name, PointSettings())
        return point if point.formula is None else PointSettings()


@dataclass(frozen=True)
class Reading:
    recipe: Recipe
    log: Log
    findings: tuple[Finding, ...]
    inputs: tuple[Path, ...]
    standard: np.ndarray  # each row's seconds on the local clock without daylight saving
    lead: int | None  # of that clock on UTC, if it is known
    periods: Mapping[str, int | None]  # of each logged point; None where it is logged on change
    grid: Log  # every step of the log's span, with NaN where a signal is lacking
    exported: Mapping[str, tuple[str, str | None]]  # each logged point's own name and unit


def read_log(recipe: Recipe, given: Any = None) -> Reading:
    """`given` is a frame, or paths, to read in place of the study's own."""
    settings, signals, study, notes = recipe.settings, recipe.signals, recipe.study, Notes()
    catalogue = Catalogue.open(settings, recipe.folder, study, given, notes)
    needed: dict[str, Role] = {}
    for signal, role in roles(signals).items():
        for name in ingredients(signal, recipe.points, study):
            needed.setdefault(name, role)
    outdoors = _from_weather(recipe, needed, catalogue, notes)
    points = {name: recipe.point(name) for name in needed if name not in outdoors}
    if not points:
        raise InputError(
            f"{study}: [signals] names nothing that is in the log. Add a logged point."
        )
    wanted = {name: catalogue.resolve(name, point, study, notes) for name, point in points.items()}
    local_clock = recipe.local_clock or bool(outdoors) or _schedules_read_clock(recipe)
    trends, clock = gather(wanted, points, settings, local_clock, study, notes)

    _require_readings(trends, {name: wanted[name][0].export.sheet.name for name in wanted})
    exported = {name: (wanted[name][0].name, trends[name].unit) for name in wanted}
    pace = {name: trends[name] for name in trends if needed[name] in ("state", "driver")} or trends
    states = tuple(name for name in trends if needed[name] == "state")
    step = int(settings.step or choose_step(pace, states, notes))
    start = origin(max(pace.values(), key=lambda trend: trend.period or 0), step, clock)
    powers = {name for each in recipe.powers for name in summands(each, recipe.points)}
    for name, point in points.items():
        trend = snapped(trends[name], start, step, name, notes)
        if name in powers or units.quantity(point.unit) in ("power", "energy"):
            trend = with_named_unit(trend, name, point, wanted[name][0], study, notes)
        trend = calibrated(trend, name, point, study, notes)
        _require_readings({name: trend}, {name: study})
        _require_rate(trend, name, point, step, recipe)
        loose = name in states and point.valid is None
        trend = without_dropouts(trend, name, notes) if loose else trend
        trends[name] = at_instants(trend, start, step) if name in states else trend

    grid = shared_grid(trends, start, step, clock, settings, study, notes)
    local, lead = clock.local(grid.times), clock.standard_lead(grid.start)
    standard = grid.times + (lead or 0)
    one_scale = share_a_scale(sources[0] for sources in wanted.values())
    unit_of = signal_units(signals, recipe.points, trends, one_scale, study, notes)
    inputs, weather = tuple(catalogue.files), {}
    if outdoors:
        epw = read_epw(recipe.folder / Path(str(settings.weather)).expanduser())
        starts = on_its_clock(epw, standard, lead, same_site=True)
        weather = weather_columns(epw, outdoors, starts, step, unit_of, signals.states)
        note_fit(epw, starts, clock.zone, notes)
        inputs += (epw.path,)
    columns = Columns(signals, recipe.points, trends, weather, grid, local, study, notes).build()
    keep = complete_rows(columns, local, step, settings, study, notes)
    signals = replace(signals, units={n: unit_of[n] for n in signals.names if n in unit_of})
    log = Log(
        signals, float(step), local.astype("datetime64[s]"), np.zeros(grid.count, int), columns
    )
    span = np.maximum.accumulate(keep) & np.maximum.accumulate(keep[::-1])[::-1]
    whole, log = (log, log) if keep.all() else (log.select(span), log.select(keep))
    periods = {name: trend.period for name, trend in trends.items()}
    for name in recipe.powers:
        require_kilowatts(log, name, periods.get(name), study, notes)
    note_health(log, [name for name in periods if periods[name] is None], notes)
    findings = notes.findings
    return Reading(recipe, log, findings, inputs, standard[keep], lead, periods, whole, exported)


def _from_weather(
    recipe: Recipe, needed: Mapping[str, Role], catalogue: Catalogue, notes: Notes
) -> dict[str, str]:
    """The points that come from the study's weather file, with their fields."""
    fields: dict[str, str] = {}
    for name in needed if recipe.settings.weather else ():
        point = recipe.point(name)
        if point.name is None and point.epw:
            fields[name] = point.epw
        elif point.name is None and not catalogue.find(name) and (field := field_for(name)):
            fields[name] = field
            message = "Not in the log, so taken from the weather file: {}."
            notes.name("weather-matched", message, f"{name} is {field}")
    if recipe.settings.weather and not fields:
        message = (
            'No signal uses [log] weather. Add one under [points]: sun = { epw = "direct_normal" }.'
        )
        notes.say("weather-unused", message, "warning")
    return fields


def _schedules_read_clock(recipe: Recipe) -> bool:
    computed = {name: point for name, point in recipe.points.items() if point.formula is not None}
    reads = (formula(name, point, recipe.study).reads for name, point in computed.items())
    return any(read.signal in CLOCK for each in reads for read in each)


def _require_readings(trends: Mapping[str, Trend], places: Mapping[str, str]) -> None:
    for name, trend in trends.items():
        if not np.isfinite(trend.values).any():
            raise InputError(
                f"{places[name]}: {name} has no valid readings. Export it "
                "again, check its settings "
                "under [points], or leave it out of [signals]."
            )


def _require_rate(trend: Trend, name: str, point: PointSettings, step: int, recipe: Recipe) -> None:
    """Refuse amounts of energy that would be misread as a level."""
    if point.reading is not None:
        return
    energy = units.quantity(trend.unit) == "energy"
    fix = f'Under [points], add {name} = {{ reading = "%s" }}, which gives its use an hour.'
    if (energy or name in recipe.signals.meters) and is_counter(trend):
        raise InputError(
            f"{recipe.study}: {name} only rises, like a running count. {fix % 'counter'}"
        )
    if energy and trend.period != step:
        raise InputError(
            f"{recipe.study}: {name} is in {trend.unit}, which cannot be averaged into steps of "
            f"{length(step)}. {fix % 'total'}"
        )
