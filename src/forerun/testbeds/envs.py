"""The plants as Gymnasium environments: gymnasium.make("forerun.testbeds.envs:forerun/slab-v0")."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from forerun.core.errors import InputError, missing_extra, suggest
from forerun.core.parser import parse
from forerun.core.signals import CLOCK, Read
from forerun.testbeds.cases import usual_costs
from forerun.testbeds.controllers import Reader
from forerun.testbeds.plants import PLANTS
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import Simulation, signals_of
from forerun.testbeds.weather import SOLAR

try:
    import gymnasium
except ImportError:
    raise missing_extra("A Gymnasium environment", "testbed") from None

_RANGES = {"hour": (0, 24), "weekday": (0, 6), "occupied": (0, 1), "wind": (0, 60)}
_RANGES |= dict.fromkeys(SOLAR, (0, 1500))
_TEMPERATURES = (-80, 120)


class BuildingEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """An episode is the scenario's period. `settings` are the fields of a Scenario.

    An action of -1 is the bottom of its range and 1 the top. The observation is in physical units,
    in the order of `observed`. The reward is minus the costs times their `weights`.
    """

    def __init__(
        self, weights: Mapping[str, float] | None = None, forecast: int = 0, **settings: Any
    ) -> None:
        self.scenario = Scenario().changed(**settings)
        if self.scenario.equipped:
            raise InputError(f"plant: an environment needs one of {', '.join(PLANTS)}.")
        signals = signals_of(self.scenario)
        texts = usual_costs(self.scenario, signals)
        self._costs = {name: parse(text, name, signals.names) for name, text in texts.items()}
        self._weights = dict(
            weights or {"energy" if "energy" in texts else "heat": 1, "comfort": 1}
        )
        for name in self._weights:
            if name not in texts:
                raise InputError(f"weights: there is no cost {name!r}. {suggest(name, texts)}")
        given = [name for name in signals.given if self.scenario.quality.solar or name not in SOLAR]
        self.observed = (
            *map(Read, (*signals.states, *CLOCK)),
            *(Read(name, offset) for name in given for offset in range(forecast + 1)),
        )
        self._observe = Reader(self.observed)
        self._score = Reader({read for cost in self._costs.values() for read in cost.reads})
        self._low, self._high = np.array(list(signals.actions.values())).T
        bounds = [_RANGES.get(read.signal, _TEMPERATURES) for read in self.observed]
        self.observation_space = gymnasium.spaces.Box(*np.array(bounds, np.float32).T)
        self.action_space = gymnasium.spaces.Box(-1, 1, (len(signals.actions),))
        self._simulation: Simulation | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """With a seed, the gains and the noise are those of a log made with that seed."""
        super().reset(seed=seed)
        self.close()
        seed = int(self.np_random.integers(2**31)) if seed is None else seed
        self._simulation = simulation = Simulation(self.scenario.changed(seed=seed))
        simulation.run(simulation.logger, simulation.first)
        return self._observation(simulation), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        simulation = self._simulation
        if simulation is None:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset() first.")
        share = (np.asarray(action, float) + 1) / 2
        simulation.step(self._low + share * (self._high - self._low))
        seen = self._score(simulation.log, simulation.row - 1)
        costs = {name: float(cost.evaluate(seen)) for name, cost in self._costs.items()}
        reward = -sum(weight * costs[name] for name, weight in self._weights.items())
        over = simulation.row == len(simulation.log) - 1
        if over:
            self.close()
        return self._observation(simulation), reward, False, over, {"costs": costs}

    def close(self) -> None:
        if self._simulation:
            self._simulation.close()
        self._simulation = None

    def _observation(self, simulation: Simulation) -> np.ndarray:
        return np.array(list(self._observe(simulation.log, simulation.row).values()), np.float32)


for _plant in PLANTS:
    gymnasium.register(f"forerun/{_plant}-v0", f"{__name__}:BuildingEnv", kwargs={"plant": _plant})
