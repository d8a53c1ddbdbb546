"""The suite's EnergyPlus cases as a flawed logger would have written them."""

import re
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import tomlkit

from benchmarks.suite.make import make_missing

METER = pl.col("heat_kw")
Flaw = Callable[[pl.DataFrame, str], tuple[pl.DataFrame, str]]


def clock(log: pl.DataFrame, study: str, rows: int, since: float = 0) -> tuple[pl.DataFrame, str]:
    """The meter's stamps are `rows` late, from that share of the log on."""
    moved = METER.shift(rows).fill_null(strategy="forward").fill_null(strategy="backward")
    off = pl.int_range(pl.len()) >= since * pl.len()
    return log.with_columns(pl.when(off).then(moved).otherwise(METER).alias("heat_kw")), study


def counter(log: pl.DataFrame, study: str, hours: float) -> tuple[pl.DataFrame, str]:
    """A register whose last digit is worth so many hours of the mean load."""
    size = float(f"{hours * log['heat_kw'].mean():.1g}")
    count = ((METER.cum_sum().shift(1, fill_value=0) / 4) // size) * size + 52_000
    return log.with_columns(count), study + '\n[points]\nheat_kw = { reading = "counter" }\n'


def daily(log: pl.DataFrame, study: str) -> tuple[pl.DataFrame, str]:
    """A register that is read at midnight, and costs that need the hours between."""
    midnight = pl.col("timestamp").str.ends_with("00:00:00")
    count = pl.when(midnight).then(METER.cum_sum().shift(1, fill_value=0) / 4 + 52_000)
    study = study.replace("[costs]\n", '[costs]\npeak = { kind = "peak", power = "heat_kw" }\n')
    points = '\n[points]\nheat_kw = { reading = "counter" }\n'
    return log.with_columns(count.alias("heat_kw")), study + points


def reversed_valve(log: pl.DataFrame, study: str) -> tuple[pl.DataFrame, str]:
    """Valves are logged as per cent closed."""

    def opened(text: str) -> str:
        return re.sub(r"\w*valve\b", r"(100 - \g<0>)", text)

    table = tomlkit.parse(study)
    table["costs"]["energy"] = opened(table["costs"]["energy"])
    for policy in table["policies"].values():
        policy["rule"].update({name: f"100 - ({opened(r)})" for name, r in policy["rule"].items()})
    closed = {name: 100 - pl.col(name) for name in table["signals"]["actions"]}
    return log.with_columns(**closed), tomlkit.dumps(table)


def renamed(log: pl.DataFrame, study: str, **names: str) -> tuple[pl.DataFrame, str]:
    for old, new in names.items():
        study = re.sub(rf"\b{old}\b", new, study)
    return log.rename(names), study


def decoys(log: pl.DataFrame, study: str) -> tuple[pl.DataFrame, str]:
    """Columns that look like the outdoor air, and one that means nothing."""
    outdoor, rng = pl.col("outdoor_temp"), np.random.default_rng(0)
    added = {
        "outdoor_temp_mean": outdoor.rolling_mean(288, min_samples=1),
        "ambient": 12 + 0.2 * outdoor.ewm_mean(half_life=200),
        "pressure": pl.Series(rng.normal(size=len(log)).cumsum() / 20).round(),
    }
    listed = "".join(f'"{name}", ' for name in added)
    return log.with_columns(**added), study.replace("disturbances = [", f"disturbances = [{listed}")


# The flaw, and the case that it is put on in the tune and the report part.
CASES: dict[str, tuple[Flaw, str, str]] = {
    "clock_early": (partial(clock, rows=-4), "slab_chicago_p_clean", "slab_illinois_p_noisy"),
    "clock_late": (partial(clock, rows=8), "valve_chicago_pi_noisy", "valve_newark_p_noisy"),
    "clock_in_utc": (
        partial(clock, rows=24),
        "heater_chicago_onoff_noisy",
        "heater_newark_p_nosolar",
    ),
    "clock_daylight_saving": (
        partial(clock, rows=-4, since=0.6),
        "radiant_boulder_pi_nosolar",
        "radiant_denver_reset_nosolar",
    ),
    "thermostat_clock_late": (
        partial(clock, rows=4),
        "thermostat_sterling_schedule_noisy",
        "thermostat_denver_schedule_nosolar",
    ),
    "thermostat_counter": (
        partial(counter, hours=0.5),
        "thermostat_sterling_schedule_noisy",
        "thermostat_denver_schedule_nosolar",
    ),
    "counter": (partial(counter, hours=0.7), "radiant_chicago_p_noisy", "radiant_newark_p_clean"),
    "daily_meter": (daily, "valve_golden_p_nosolar", "valve_denver_onoff_clean"),
    "reversed_valve": (reversed_valve, "valve_golden_p_nosolar", "valve_newark_p_noisy"),
    "misleading_names": (
        partial(renamed, supply_temp="pump_flow", zone_temp="damp_store", outdoor_temp="t9"),
        "radiant_sterling_p_short",
        "slab_denver_reset_short",
    ),
    "decoy_columns": (decoys, "slab_sterling_onoff_nosolar", "radiant_coloradosprings_onoff_noisy"),
}


def make(name: str, part: str, folder: Path, suite: Path) -> None:
    flaw, *sources = CASES[name]
    source = suite / part / sources[part == "report"]
    make_missing(suite, part, source.name)
    log = pl.read_csv(source / "log.csv", infer_schema_length=None)
    log, study = flaw(log, (source / "study.toml").read_text())
    folder.mkdir(parents=True, exist_ok=True)
    log.write_csv(folder / "log.csv", float_precision=4)
    (folder / "study.toml").write_text(study)
    shutil.copy(source / "truth.json", folder)
