import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from forerun.core.errors import InputError
from forerun.testbeds.controllers import from_sequence
from forerun.testbeds.envs import BuildingEnv
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import simulate


@pytest.mark.parametrize(
    ("plant", "settings"), [("radiant", {}), ("thermostat", {"zoning": "separate", "forecast": 2})]
)
def test_the_checker_has_nothing_to_say(plant, settings):
    env = gymnasium.make(f"forerun.testbeds.envs:forerun/{plant}-v0", days=2, **settings)
    with env, warnings.catch_warnings(action="error"):
        check_env(env.unwrapped)


def test_an_episode_is_the_log_that_its_actions_would_make():
    unit = np.random.default_rng(0).uniform(-1, 1, (192, 1))
    log = simulate(Scenario(days=2, seed=7), from_sequence(42.5 + 22.5 * unit))
    with BuildingEnv(days=2, weights={"heat": 2}) as env:
        first, _ = env.reset(seed=7)
        observations, rewards, _, truncated, _ = zip(*map(env.step, unit[:191]), strict=True)
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(unit[0])
    temperatures = np.array([first, *observations])[:, 0]
    np.testing.assert_allclose(temperatures, log.columns["zone_temp"], atol=1e-5)
    np.testing.assert_allclose(rewards, -2 * log.columns["heat_kw"][:191] / 4)
    assert np.flatnonzero(truncated).tolist() == [190]


def test_an_unknown_cost_is_refused():
    with pytest.raises(InputError, match="Did you mean 'comfort'"):
        BuildingEnv(weights={"confort": 1})
