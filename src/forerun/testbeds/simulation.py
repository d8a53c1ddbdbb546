"""A scenario's building in EnergyPlus, seen as its automation system would log it."""

from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import timedelta

import numpy as np

from forerun.core.signals import Signals
from forerun.logs.log import DAY, Log
from forerun.testbeds.controllers import Controller, clipped, dithered, from_rule, open_loop
from forerun.testbeds.energyplus.engine import Engine
from forerun.testbeds.energyplus.model import STEP, Record, run_settings
from forerun.testbeds.plants import AIR_PLANTS, RADIATOR_PLANTS
from forerun.testbeds.rigs.air import AirRig
from forerun.testbeds.rigs.rig import Rig
from forerun.testbeds.rigs.simple import SimpleRig
from forerun.testbeds.rigs.water import FloorRig, RadiatorRig
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.weather import weather_columns, weather_file

RUN_IN_DAYS = 5
RIGS: dict[str, Callable[[Scenario], Rig]] = {
    **dict.fromkeys(AIR_PLANTS, AirRig),
    **dict.fromkeys(RADIATOR_PLANTS, RadiatorRig),
    "floor": FloorRig,
}
SENSOR_SCALES = {"co2": 100, "humidity": 5}  # ppm or % of noise and rounding, for each K of them


def rig_of(scenario: Scenario) -> Rig:
    return RIGS.get(scenario.plant, SimpleRig)(scenario)


def signals_of(scenario: Scenario) -> Signals:
    """Every signal of the plant, whether or not the scenario logs it."""
    return rig_of(scenario).signals


class Simulation:
    """`log` fills up row by row, and `row` is the one whose action comes next.

    Gains and sensor noise are drawn beforehand, so every controller meets the same ones.
    """

    def __init__(self, scenario: Scenario, extra: Sequence[Record] = ()) -> None:
        self.scenario = scenario
        self.rig = rig = rig_of(scenario)
        self.first = RUN_IN_DAYS * DAY // scenario.step
        """The first logged row. Until then the logging controller runs, whichever one follows."""
        self.log = _blank_log(rig, self.first)
        self.row = 0
        rule = scenario.rule or rig.usual_rule()
        self.logger = from_rule(rule, self.log, "the logging controller")

        signals, quality = rig.signals, scenario.quality
        meters = len(signals.meters)
        scales = [SENSOR_SCALES.get(signals.quantities.get(name, ""), 1) for name in signals.states]
        noise = scenario.random("noise").normal(size=(len(self.log), meters + len(scales)))
        self._sensor_errors = (quality.noise * noise[:, meters:] * scales).tolist()
        self._resolutions = [quality.resolution * scale for scale in scales]
        self._meter_factors = (1 + quality.meter_noise * noise[:, :meters]).tolist()
        self._substeps = range(scenario.step // STEP)
        self._feeds = rig.feeds(self.log).tolist()

        first_day = scenario.first_day - timedelta(days=RUN_IN_DAYS)
        self.engine = Engine(
            [*rig.records, *run_settings(first_day, RUN_IN_DAYS + scenario.days), *extra],
            weather_file(scenario.weather),
            dict(zip(rig.actuators, rig.drive(rig.warm_up) + self._feeds[0], strict=True)),
            rig.variables,
            rig.meters,
        )

    def run(self, controller: Controller, until: int) -> None:
        # Waiting for EnergyPlus at every step takes longer than the step, on a busy machine.
        ahead = DAY // self.scenario.step if open_loop(controller, self.log.signals) else 1
        with np.errstate(all="ignore"):  # `_apply` reports what is not finite
            while rows := range(self.row, min(self.row + ahead, until)):
                for row in rows:
                    self._apply(controller(self.log, row), row)
                for _ in rows:
                    self._record()

    def step(self, actions: Sequence[float]) -> None:
        """Apply the actions, clipped to their range, and log what follows."""
        self._apply(actions, self.row)
        self._record()

    def close(self) -> None:
        self.engine.close()

    def _apply(self, actions: Sequence[float], row: int) -> None:
        log, applied = self.log, {}
        for (name, bounds), action in zip(log.signals.actions.items(), actions, strict=True):
            applied[name] = round(clipped(name, action, bounds, log, row), 4)
            log.columns[name][row] = applied[name]
        for _ in self._substeps:
            self.engine.send(self.rig.drive(applied) + self._feeds[row])

    def _record(self) -> None:
        row, columns, signals = self.row, self.log.columns, self.log.signals
        states, powers = zip(*(self._read() for _ in self._substeps), strict=True)
        metered = zip(signals.meters, self._meter_factors[row], *powers, strict=True)
        for name, factor, *kilowatts in metered:
            columns[name][row] = round(sum(kilowatts) / len(kilowatts) * factor, 4)
        self.row += 1
        if self.row == len(self.log):
            return
        sensors = signals.states, states[-1], self._sensor_errors[self.row], self._resolutions
        for name, value, error, resolution in zip(*sensors, strict=True):
            columns[name][self.row] = round(round((value + error) / resolution) * resolution, 4)

    def _read(self) -> tuple[Sequence[float], Sequence[float]]:
        readings, count = self.engine.receive(), len(self.rig.variables)
        return self.rig.read(readings[:count], [each / STEP / 1000 for each in readings[count:]])


def simulate(scenario: Scenario, controller: Controller | None = None) -> Log:
    """The whole period, with no gaps, under `controller` or else the logging controller."""
    with closing(Simulation(scenario)) as simulation:
        log = simulation.log
        simulation.run(simulation.logger, simulation.first)
        if controller is None and scenario.dither:
            rng = scenario.random("dither")
            controller = dithered(simulation.logger, log, scenario.dither, rng)
        simulation.run(controller or simulation.logger, len(log))
    return log.select(np.arange(len(log)) >= simulation.first)


def _blank_log(rig: Rig, first: int) -> Log:
    scenario, signals = rig.scenario, rig.signals
    rows = np.arange(-first, scenario.days * DAY // scenario.step)
    time = np.datetime64(scenario.first_day, "s") + rows * np.timedelta64(scenario.step, "s")
    columns = weather_columns(weather_file(scenario.weather), time, scenario.step, signals.names)
    log = Log(signals, scenario.step, time, np.zeros(len(rows), int), columns)
    columns |= rig.plan(log)
    for name in signals.simulated:
        columns[name] = np.full(len(rows), np.nan)
        columns[name][0] = rig.resting.get(name, 0)
    return log
