"""Make a log in a testbed, and write it with a study that is ready to run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from forerun.core.signals import Signals
from forerun.logs.log import Log
from forerun.testbeds.energyplus.model import STEPS_PER_HOUR
from forerun.testbeds.rigs.equipped import EquippedRig
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import rig_of, simulate
from forerun.testbeds.tunings import Tuning, far_candidates, mean, near_candidates
from forerun.testbeds.weather import SOLAR

SCENARIO_FILE = "testbed.json"
COMFORT_LIMIT = "1.05 * baseline"
LIMITED = ("comfort", "stale_air", "damp")


@dataclass(frozen=True)
class Case:
    """A log, with the costs and the candidates (an expression for each action) of its study."""

    scenario: Scenario
    log: Log
    costs: Mapping[str, Any]
    candidates: Mapping[str, Mapping[str, str]]
    equipment: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def files(self) -> dict[str, str]:
        """The text of each file, by name."""
        table = pl.DataFrame({"timestamp": self.log.time.astype("datetime64[ms]")})
        table = table.with_columns(
            pl.Series(name, self.log.column(name)) for name in self.log.signals.names
        )
        return {
            "log.csv": table.write_csv(datetime_format="%Y-%m-%d %H:%M:%S"),
            "study.toml": self.study(),
            SCENARIO_FILE: self.scenario.model_dump_json(indent=1) + "\n",
        }

    def study(self, described: bool = True) -> str:
        """The study's text, with or without the tables that describe the building."""
        signals = self.log.signals
        actions = {
            name: {"min": low, "max": high, "kind": signals.kinds.get(name)}
            for name, (low, high) in signals.actions.items()
        }
        roles = {
            role: getattr(signals, role)
            for role in ("states", "meters", "disturbances", "schedules")
        }
        description = {
            "quantities": {name: signals.quantities.get(name) for name in signals.names},
            **{f"equipment.{name}": part for name, part in self.equipment.items()},
        }
        limited = [name for name in LIMITED if name in self.costs]
        tables: dict[str, Mapping[str, Any]] = {
            "log": {"path": "log.csv", "time": "timestamp"},
            "signals": roles | {"actions": actions},
            **(description if described and self.equipment else {}),
            "costs": self.costs,
            "limits": dict.fromkeys(limited, COMFORT_LIMIT),
            "learn": {"minimise": "heat" if "heat" in self.costs else next(iter(self.costs))},
            **{f"policies.{name}.rule": rule for name, rule in self.candidates.items()},
        }
        return "\n".join(
            "\n".join([f"[{name}]", *_entries(table), ""]) for name, table in tables.items()
        )


def make_case(scenario: Scenario, tuning: Tuning | None = None) -> Case:
    """Log the scenario. The near candidates retune `tuning`, by default the usual logger."""
    rig = rig_of(scenario)
    if isinstance(rig, EquippedRig):
        log = as_logged(simulate(scenario), scenario)
        return Case(scenario, log, rig.costs(), rig.candidates(), rig.equipment())
    plant, signals = scenario.kind, rig.signals
    if tuning:
        scenario = scenario.changed(rule=tuning.rule(plant, signals))
    logger = tuning or Tuning.usual(scenario)
    # A rule of the user's own has no tuning to vary.
    candidates = near_candidates(logger) if tuning or not scenario.rule else {}
    candidates |= far_candidates(logger, scenario)
    log = as_logged(simulate(scenario), scenario)
    rules = {name: candidate.rule(plant, signals) for name, candidate in candidates.items()}
    return Case(scenario, log, usual_costs(scenario, log.signals), rules)


def as_logged(log: Log, scenario: Scenario) -> Log:
    """Take out the columns and the stretches of time that the scenario's log lacks."""
    quality = scenario.quality
    signals = replace(
        log.signals,
        meters=log.signals.meters if quality.meter else (),
        disturbances=tuple(d for d in log.signals.disturbances if quality.solar or d not in SOLAR),
    )
    keep, rng = np.ones(len(log), bool), scenario.random("gaps")
    for _ in range(quality.gaps):
        length = round(3600 / log.step * 3 * 16 ** rng.random())
        start = rng.integers(len(log))
        keep[start : start + length] = False
    half_day = round(log.steps_per_day / 2)
    keep[:half_day] = keep[-half_day:] = True
    columns = {name: log.columns[name] for name in signals.names}
    return replace(log, signals=signals, columns=columns).select(keep)


def usual_costs(scenario: Scenario, signals: Signals) -> dict[str, str]:
    """The energy proxy and the comfort cost of Chen et al. (2020), and the meter in kWh."""
    plant, costs = scenario.kind, {}
    if not plant.by_setpoint:
        action = mean(list(signals.actions))
        above_idle = f"{action} - {plant.idle:g}" if plant.idle else action
        costs["energy"] = above_idle if plant.full > plant.idle else f"{plant.idle:g} - {action}"
    if signals.meters:
        costs["heat"] = f"{plant.meter} / {STEPS_PER_HOUR}"
    errors = [f"(ahead({state}, 1) - ahead(setpoint, 1)) ** 2" for state in signals.states]
    return costs | {"comfort": f"where(ahead(occupied, 1) > 0, 3, 0.1) * {mean(errors)}"}


def _entries(table: Mapping[str, Any]) -> list[str]:
    """TOML spells strings, numbers and lists as JSON does. What is None or empty is left out."""
    return [
        f"{key if key.isidentifier() else json.dumps(key)} = "
        + (f"{{ {', '.join(_entries(value))} }}" if isinstance(value, dict) else json.dumps(value))
        for key, value in table.items()
        if value not in (None, ())
    ]
