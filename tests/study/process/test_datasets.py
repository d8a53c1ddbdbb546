"""D4RL's arrays and Minari's data sets give what the same steps give as a plain table."""

from collections import OrderedDict

import numpy as np
import polars as pl
import pytest
from processes import random_process

import forerun

FRAME = pl.DataFrame(random_process(0).log(np.full((6, 2), 0.5), 80, 6, 0)).with_columns(
    timeout=pl.col("episode").is_last_distinct() & (pl.col("terminal") == 0)
)
NAMES = {"observations": "state", "actions": "action", "next_observations": "next_state"}
NAMES |= {"costs": "c0", "terminals": "terminal", "timeouts": "timeout"}
ARRAYS = {name: FRAME[column].to_numpy() for name, column in NAMES.items()}


def estimate(log, cost="cost", policy="state > 1", **settings):
    study = {"transitions": {"discount": 0.9, **settings}, "costs": {"c": cost}}
    return forerun.evaluate(study, log, policies={"it": policy}).policies["it"].costs["c"].estimate


def without(*names):
    return {name: each for name, each in ARRAYS.items() if name not in names}


EXPECTED = pytest.approx(estimate(FRAME, "c0"))


def test_d4rl_arrays_in_a_dict_or_a_file(tmp_path):
    extras = {"infos/risk": ARRAYS["costs"][:, None], "metadata/algorithm": np.array("SAC")}
    np.savez(tmp_path / "steps.npz", **ARRAYS, **extras)
    assert estimate(ARRAYS) == EXPECTED
    assert estimate(None, "infos_risk", path=tmp_path / "steps.npz") == EXPECTED
    assert estimate({**ARRAYS, "infos": {"risk": ARRAYS["costs"]}}, "infos_risk") == EXPECTED


def test_a_timeouts_step_is_dropped_where_nothing_shows_what_followed():
    assert FRAME["timeout"].sum() > 10
    kept = estimate(FRAME.filter(~pl.col("timeout")), "c0")
    assert estimate(without("next_observations")) == pytest.approx(kept)


def test_without_timeouts_an_episode_ends_where_the_state_jumps():
    log = FRAME.filter(~((pl.col("timeout") & (pl.col("next_state") == 0)).any().over("episode")))
    arrays = {name: log[column].to_numpy() for name, column in NAMES.items() if name != "timeouts"}
    assert estimate(arrays) == pytest.approx(estimate(log, "c0"))


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (without("timeouts", "next_observations"), "where each episode ends"),
        ({**ARRAYS, "actions": ARRAYS["actions"][1:]}, "one row for each step"),
        ({**ARRAYS, "observations": dict.fromkeys("ba", ARRAYS["observations"])}, "OrderedDict"),
    ],
)
def test_arrays_that_are_ambiguous_are_refused(log, message):
    with pytest.raises(forerun.InputError, match=message):
        estimate(log)


def test_a_file_of_pickled_objects_is_refused(tmp_path):
    np.savez(tmp_path / "steps.npz", **ARRAYS, infos=np.array({"a": 1}))
    with pytest.raises(forerun.InputError, match="plain arrays"):
        estimate(tmp_path / "steps.npz")


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    minari, spaces = pytest.importorskip("minari"), pytest.importorskip("gymnasium.spaces")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episodes = []
    for each in FRAME.partition_by("episode"):
        row, column = np.divmod(np.append(each["state"], each["next_state"][-1]), 3)
        episodes.append(
            minari.data_collector.EpisodeBuffer(
                observations={"column": column, "row": row},
                actions=each["action"].to_numpy(),
                rewards=(-each["c0"]).to_list(),
                terminations=(each["terminal"] == 1).to_list(),
                truncations=each["timeout"].to_list(),
                infos={"cost": np.append(99.0, each["c0"])},  # the first is from the reset
            )
        )
    seen = spaces.Dict(OrderedDict(row=spaces.Discrete(2), column=spaces.Discrete(3)))
    with pytest.warns(UserWarning):  # that it has no author or environment
        return minari.create_dataset_from_buffers(
            "toy/walk-v0", episodes, observation_space=seen, action_space=spaces.Discrete(2)
        )


class DictAgent:
    def predict(self, seen, deterministic=False):
        assert seen["row"].ndim == 1 and seen["column"].shape == (len(seen["row"]), 1)
        return 1 * (3 * seen["row"] + seen["column"][:, 0] > 1)


def test_a_minari_data_set_with_dict_observations_and_costs_in_its_infos(dataset, tmp_path):
    rule = "3 * state_0 + state_1 > 1"
    assert estimate(dataset, "cost", rule) == EXPECTED
    assert estimate(None, "infos_cost", rule, minari="toy/walk-v0") == EXPECTED
    assert estimate(None, "-reward", rule, minari=tmp_path / "toy/walk-v0") == EXPECTED
    agent = {"python": DictAgent(), "inputs": {"column": ["state_1"], "row": "state_0"}}
    assert estimate(dataset, "cost", agent) == EXPECTED
