"""A scenario's building in EnergyPlus, seen as its automation system would log it."""

from collections.abc import Sequence
from contextlib import closing
from datetime import timedelta

import numpy as np

from forerun.core.signals import Signals
from forerun.logs.log import Log
from forerun.testbeds import occupants
from forerun.testbeds.controllers import Controller, clipped, dithered, from_rule
from forerun.testbeds.energyplus.engine import Engine
from forerun.testbeds.energyplus.model import STEPS_PER_DAY, STEPS_PER_HOUR, Record, run_settings
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.tunings import Tuning
from forerun.testbeds.weather import weather_columns, weather_file

STEP = 3600 // STEPS_PER_HOUR
RUN_IN_DAYS = 5
FIRST = RUN_IN_DAYS * STEPS_PER_DAY
"""The first logged row. Until then the logging controller runs, whichever controller follows."""


def signals_of(scenario: Scenario) -> Signals:
    """Every signal of the plant, whether or not the scenario logs it."""
    plant = scenario.kind
    zones = plant.build(scenario.building).zones
    states = ["zone_temp"] if scenario.zoning == "mean" else [f"{zone}_temp" for zone in zones]
    prefixes = [f"{zone}_" for zone in zones] if scenario.zoning == "separate" else [""]
    return Signals(
        states=tuple(states),
        actions={prefix + plant.action: (plant.low, plant.high) for prefix in prefixes},
        meters=(plant.meter,),
        disturbances=("outdoor_temp", "diffuse_solar", "direct_solar", "wind", "occupied"),
        schedules=("setpoint",),
    )


def logging_rule(scenario: Scenario) -> dict[str, str]:
    return scenario.rule or Tuning.usual(scenario).rule(scenario.kind, signals_of(scenario))


def random_stream(scenario: Scenario, purpose: str) -> np.random.Generator:
    """Noise, gains, gaps and dither each have a stream, so changing one leaves the others be."""
    return np.random.default_rng([scenario.seed, *purpose.encode()])


class Simulation:
    """`log` fills up row by row, and `row` is the one whose action comes next.

    Gains and sensor noise are drawn beforehand, so every controller meets the same ones.
    """

    def __init__(self, scenario: Scenario, extra: Sequence[Record] = ()) -> None:
        self.scenario = scenario
        self.log = _blank_log(scenario)
        self.row = 0
        plant, building, quality = scenario.kind, scenario.building, scenario.quality
        signals, rows = self.log.signals, len(self.log)
        self.logger = from_rule(logging_rule(scenario), self.log, "the logging controller")

        model = plant.build(building)
        hour, present = self.log.column("hour"), self.log.column("occupied")
        gains = [
            area
            * occupants.gains(
                building, hour, present, quality.unlogged, random_stream(scenario, zone)
            )
            for zone, area in zip(model.zones, model.areas, strict=True)
        ]
        self._given = np.column_stack([*gains, present]).tolist()
        noise = random_stream(scenario, "noise").normal(size=(rows, len(signals.states) + 1))
        self._sensor_errors = (quality.noise * noise[:, 1:]).tolist()
        self._meter_factors = (1 + quality.meter_noise * noise[:, 0]).tolist()
        self._areas = model.areas
        self._sizes = [area * building.emitter for area in model.areas][: len(model.drives)]

        warm = (
            scenario.wanted[0]
            if plant.by_setpoint
            else plant.idle + 0.2 * (plant.full - plant.idle)
        )
        actuators = (*model.drives, *model.gains, model.presence)
        first_day = scenario.first_day - timedelta(days=RUN_IN_DAYS)
        self.engine = Engine(
            [*model.records, *run_settings(first_day, RUN_IN_DAYS + scenario.days), *extra],
            weather_file(scenario.weather),
            dict(zip(actuators, self._inputs([warm]), strict=True)),
            [("Zone Air Temperature", zone) for zone in model.zones.values()],
            model.meters,
        )

    def run(self, controller: Controller, until: int) -> None:
        with np.errstate(all="ignore"):  # `step` reports what is not finite
            while self.row < until:
                self.step(controller(self.log, self.row))

    def step(self, actions: Sequence[float]) -> None:
        """Apply the actions, clipped to their range, and log what follows."""
        row, columns, signals = self.row, self.log.columns, self.log.signals
        applied = []
        for (name, bounds), action in zip(signals.actions.items(), actions, strict=True):
            applied.append(round(clipped(name, action, bounds, self.log, row), 4))
            columns[name][row] = applied[-1]
        readings = self.engine.step(self._inputs(applied))
        temperatures, joules = readings[: len(self._areas)], sum(readings[len(self._areas) :])
        columns[signals.meters[0]][row] = round(joules / STEP / 1000 * self._meter_factors[row], 4)
        self.row += 1
        if self.row == len(self.log):
            return
        if len(signals.states) == 1:
            weighted = sum(t * area for t, area in zip(temperatures, self._areas, strict=True))
            temperatures = (weighted / sum(self._areas),)
        resolution, errors = self.scenario.quality.resolution, self._sensor_errors[self.row]
        for name, temperature, error in zip(signals.states, temperatures, errors, strict=True):
            columns[name][self.row] = round(
                round((temperature + error) / resolution) * resolution, 4
            )

    def close(self) -> None:
        self.engine.close()

    def _inputs(self, actions: list[float]) -> list[float]:
        each = actions if len(actions) > 1 else actions * len(self._sizes)
        return [*map(self.scenario.kind.transfer, each, self._sizes), *self._given[self.row]]


def simulate(scenario: Scenario, controller: Controller | None = None) -> Log:
    """The whole period, with no gaps, under `controller` or else the logging controller."""
    with closing(Simulation(scenario)) as simulation:
        log = simulation.log
        simulation.run(simulation.logger, FIRST)
        if controller is None and scenario.dither:
            rng = random_stream(scenario, "dither")
            controller = dithered(simulation.logger, log, scenario.dither, rng)
        simulation.run(controller or simulation.logger, len(log))
    return log.select(np.arange(len(log)) >= FIRST)


def _blank_log(scenario: Scenario) -> Log:
    signals = signals_of(scenario)
    rows = np.arange(FIRST + scenario.days * STEPS_PER_DAY)
    step = np.timedelta64(STEP, "s")
    time = np.datetime64(scenario.first_day, "s") + (rows - FIRST) * step
    columns = weather_columns(weather_file(scenario.weather), time, STEP)
    log = Log(signals, STEP, time, np.zeros(len(rows), int), columns)
    columns["occupied"] = occupants.occupied(
        scenario.building, log.column("hour"), log.column("weekday")
    )
    columns["setpoint"] = np.where(columns["occupied"] > 0, *scenario.wanted)
    columns |= {name: np.full(len(rows), np.nan) for name in signals.simulated}
    # Nothing has been measured before the first step of the run-in.
    for name in signals.simulated:
        columns[name][0] = scenario.kind.idle if name in signals.actions else 0
    for name in signals.states:
        columns[name][0] = scenario.wanted[0]
    return log
