"""Buildings to run trials on, in EnergyPlus. No city is in both parts."""

import hashlib
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from forerun.estimators.building.baseline import baseline
from forerun.study.load import load_study
from forerun.testbeds.cases import as_logged, usual_costs
from forerun.testbeds.controllers import from_rule
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import rig_of, simulate
from forerun.testbeds.tunings import Tuning, far_candidates, near_candidates

EARLIER, DAYS = 42, 28

# Plant, city, first day, logging controller (- for the usual one), factor on the mass, candidate.
PARTS = {
    "tune": """
        slab            chicago   01-08  p         1.0  far_deep_setback
        slab            golden    01-22  reset     1.3  far_no_setback
        heater          boulder   01-15  p         0.6  far_early_start
        radiant         sterling  01-08  pi        1.5  near_cooler
        office          chicago   01-15  schedule  1.0  far_relaxed
        office_cooling  fresno    06-04  schedule  1.0  far_no_setback
        floor           sterling  01-15  -         1.0  far_night_setback
        rooftop         boulder   01-08  -         1.0  far_short_hours
    """,
    "report": """
        slab            newark            10-15  pi        1.4  far_no_setback
        radiant         illinois          01-08  reset     1.8  far_deep_setback
        floor           colorado-springs  01-01  -         1.0  far_night_setback
        heater          illinois          10-01  on-off    0.6  far_no_setback
        office          newark            01-08  schedule  1.0  far_early_start
        chilled         miami             05-07  pi        1.0  far_no_setback
        rooftop         denver            10-08  -         1.0  far_short_hours
    """,
}


@dataclass(frozen=True)
class Site:
    """A building with six weeks of log, followed by a trial of four."""

    name: str
    scenario: Scenario
    candidate: dict[str, str]
    cache: Path

    @property
    def start(self):
        return self.scenario.first_day + timedelta(days=EARLIER)

    @cached_property
    def study(self):
        rig = rig_of(self.scenario)
        signals = rig.signals
        roles = ("states", "meters", "disturbances", "schedules")
        costs = rig.costs() if self.scenario.equipped else usual_costs(self.scenario, signals)
        energy = " + ".join(signals.meters)
        return {
            "log": {"time": "time"},
            "signals": {role: list(getattr(signals, role)) for role in roles}
            | {"actions": {n: {"min": a, "max": b} for n, (a, b) in signals.actions.items()}},
            "costs": {"energy": {"kind": "kwh", "power": energy}, "comfort": costs["comfort"]},
            "quantities": dict(signals.quantities),
            "equipment": rig.equipment() if self.scenario.equipped else {},
            "policies": {"new": {"rule": self.candidate}},
        }

    def run(self, on):
        """The log in which the candidate runs on the trial's days that `on` marks."""
        key = f"{self.scenario.model_dump_json(exclude_defaults=True)}{self.candidate}"
        key += "".join(str(int(day)) for day in on)
        path = self.cache / f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:12]}.parquet"
        if not path.exists():
            rules, made = (logging_rule(self.scenario), self.candidate), []

            def act(log, row):
                if not made:
                    made.extend(from_rule(rule, log, self.name) for rule in rules)
                day = (log.time[row] - np.datetime64(self.start)) // np.timedelta64(1, "D")
                return made[int(day >= 0 and on[day])](log, row)

            as_frame(as_logged(simulate(self.scenario, act), self.scenario)).write_parquet(path)
        return pl.read_parquet(path)

    def costs(self, on):
        study = load_study(self.study, self.run(on))
        return baseline(study.log.select(study.log.time >= np.datetime64(self.start)), study.costs)

    @cached_property
    def today(self):
        return self.costs([False] * DAYS)

    @cached_property
    def truth(self):
        return {name: cost - self.today[name] for name, cost in self.costs([True] * DAYS).items()}

    def schedule(self, on, policy="new"):
        days = [self.start + timedelta(days=day) for day in range(len(on) + 1)]
        names = [policy if day else "baseline" for day in on]
        return pl.DataFrame({"start": days[:-1], "end": days[1:], "policy": names})


def logging_rule(scenario):
    return scenario.rule or rig_of(scenario).usual_rule()


def as_frame(log):
    columns = {name: log.column(name) for name in log.signals.names}
    return pl.DataFrame({"time": log.time.astype("datetime64[ms]"), **columns})


def sites(part, cache):
    found = []
    for seed, line in enumerate(PARTS[part].strip().splitlines(), 700 + 200 * (part == "report")):
        plant, city, start, logger, mass, candidate = line.split()
        rng, simple = np.random.default_rng(seed), logger != "-"
        building = {"mass": float(mass), "glazing": round(rng.uniform(0.2, 0.4), 2)}
        building |= {key: round(rng.uniform(0.8, 1.25), 2) for key in ("insulation", "gains")}
        scenario = Scenario().changed(
            plant=plant,
            weather=city,
            start=start,
            days=EARLIER + DAYS,
            quality={"meter_noise": 0.02},
            seed=seed,
            **({"logger": logger, "building": building} if simple else {}),
        )
        if simple:
            usual = Tuning.usual(scenario)
            tuning = (near_candidates(usual) | far_candidates(usual, scenario))[candidate]
            rule = tuning.rule(scenario.kind, rig_of(scenario).signals)
        else:
            rule = rig_of(scenario).candidates()[candidate]
        found.append(Site(f"{plant}_{city}", scenario, rule, Path(cache)))
    return found
