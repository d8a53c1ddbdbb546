"""From the files of a log to each point's trend, on one time line."""

from collections.abc import Mapping, Sequence

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.formats.export import Source
from forerun.logs.formats.extract import extract
from forerun.logs.formats.statistics import from_hour_ends, history_start
from forerun.logs.notes import Notes, listed
from forerun.logs.points.trend import Trend, joined, tidy
from forerun.logs.settings import LogSettings, PointSettings
from forerun.logs.time.clock import Clock
from forerun.logs.time.grid import without_strays


def gather(
    wanted: Mapping[str, Sequence[Source]],
    points: Mapping[str, PointSettings],
    settings: LogSettings,
    local_clock: bool,
    study: str,
    notes: Notes,
) -> tuple[dict[str, Trend], Clock]:
    """The values are as logged. `local_clock` says that the study reads the time of day."""
    blocks = extract(wanted, points, settings, notes)
    clock = Clock.of([block.stamps for block in blocks], settings, local_clock, study, notes)
    parts: dict[str, list[Trend]] = {name: [] for name in wanted}
    sensors = [block for block in blocks if block.is_home_assistant_sensor]
    history = history_start(block.stamps.clock.astype(np.int64) for block in sensors)
    for block in blocks:
        instants, doubtful = clock.instants(
            block.stamps, settings.logged_timezone, block.place, notes
        )
        placed = np.isfinite(instants)
        time = np.where(placed, instants, 0).astype(np.int64)
        for name, cells in block.cells.items():
            point = points.get(name, PointSettings())
            stamps = point.stamps or settings.stamps
            if stamps is None and block.export.is_energyplus:
                stamps = "end"
                message = (
                    "EnergyPlus stamps the end of each interval, so inputs were moved to its start."
                )
                notes.say("end-stamps", message)
            values = np.where(doubtful, np.nan, cells.values) if doubtful.any() else cells.values
            on_change = block.export.is_home_assistant
            part = Trend(time, values, cells.unit, None, stamps == "end", on_change)
            rows = placed & cells.present
            part = part if rows.all() else part.take(rows)
            # A counter's statistic is its reading at the stamp.
            if block.is_home_assistant_sensor and stamps is None and point.reading != "counter":
                part = from_hour_ends(part, history, name, notes)
            parts[name].append(part)
    trends = {}
    for name, each in parts.items():
        place = listed(source.export.sheet.name for source in wanted[name])
        try:
            trends[name] = tidy(joined(each, name, place, notes), name, place, notes)
        except InputError as error:
            notes.refuse(name, str(error))
    return without_strays(trends, notes), clock
