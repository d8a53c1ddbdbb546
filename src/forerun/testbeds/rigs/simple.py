"""A plant with one kind of action and one meter, in a building whose gains Python draws."""

import numpy as np

from forerun.core.signals import Signals
from forerun.logs.log import Log
from forerun.testbeds import occupants
from forerun.testbeds.rigs.rig import WEATHER, Actions, Readings, Rig
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.tunings import Tuning


class SimpleRig(Rig):
    def __init__(self, scenario: Scenario) -> None:
        self.scenario, plant = scenario, scenario.kind
        self._model = model = plant.build(scenario.building)
        zones = model.zones
        states = ["zone_temp"] if scenario.zoning == "mean" else [f"{zone}_temp" for zone in zones]
        prefixes = [f"{zone}_" for zone in zones] if scenario.zoning == "separate" else [""]
        actions = {prefix + plant.action: (plant.low, plant.high) for prefix in prefixes}
        self.signals = Signals(
            tuple(states), actions, (plant.meter,), (*WEATHER, "occupied"), ("setpoint",)
        )
        self.records, self.meters = model.records, model.meters
        self.actuators = (*model.drives, *model.gains, model.presence)
        self.variables = [("Zone Air Temperature", zone) for zone in zones.values()]
        wanted = scenario.wanted[0]
        self.resting = dict.fromkeys(states, wanted) | dict.fromkeys(actions, plant.idle)
        warm = wanted if plant.by_setpoint else plant.idle + 0.2 * (plant.full - plant.idle)
        self.warm_up = dict.fromkeys(actions, warm)
        self._transfer = plant.transfer
        self._sizes = [area * scenario.building.emitter for area in model.areas][
            : len(model.drives)
        ]

    def usual_rule(self) -> dict[str, str]:
        return Tuning.usual(self.scenario).rule(self.scenario.kind, self.signals)

    def plan(self, log: Log) -> dict[str, np.ndarray]:
        present = occupants.occupied(
            self.scenario.building, log.column("hour"), log.column("weekday")
        )
        return {"occupied": present, "setpoint": np.where(present > 0, *self.scenario.wanted)}

    def feeds(self, log: Log) -> np.ndarray:
        return occupants.feeds(self.scenario, self._model, log)

    def drive(self, actions: Actions) -> list[float]:
        each = [*actions.values()] * (1 if len(actions) > 1 else len(self._sizes))
        return [*map(self._transfer, each, self._sizes)]

    def read(self, variables: Readings, kilowatts: Readings) -> tuple[Readings, Readings]:
        if len(self.signals.states) == 1:
            areas = self._model.areas
            variables = [sum(t * a for t, a in zip(variables, areas, strict=True)) / sum(areas)]
        return variables, [sum(kilowatts)]
