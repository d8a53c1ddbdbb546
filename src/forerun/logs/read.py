"""Exports in, a regular log out."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from forerun.core.findings import Finding
from forerun.core.signals import Signals
from forerun.logs.log import Log
from forerun.logs.settings import LogSettings, PointSettings
from forerun.logs.tables import read_table


@dataclass(frozen=True)
class Reading:
    log: Log
    findings: tuple[Finding, ...]
    units: Mapping[str, str]
    inputs: tuple[Path, ...]


def read_log(
    settings: LogSettings,
    points: Mapping[str, PointSettings],
    signals: Signals,
    folder: Path,
    source: str,
    given: Any = None,
    local_clock: bool = False,
) -> Reading:
    """Read one wide, regular table."""
    inputs = (folder / settings.path[0],) if given is None else ()
    table = read_table(inputs[0] if inputs else given)
    stamps = table[settings.time[0] or table.columns[0]]
    stamps = stamps.str.to_datetime() if stamps.dtype == pl.String else stamps
    time = stamps.dt.replace_time_zone(None).to_numpy().astype("datetime64[s]")
    columns = {name: table[name].cast(pl.Float64).to_numpy() for name in signals.names}
    apart = np.diff(time.astype(np.int64))
    step = float(np.median(apart))
    log = Log(signals, step, time, np.cumsum(np.r_[False, apart != step]), columns)
    return Reading(log.select(np.isfinite(log.matrix(signals.names)).all(1)), (), {}, inputs)
