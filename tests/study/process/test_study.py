"""Transitions and policies as users bring them, and the messages for those that are wrong."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from processes import Chances, judge, random_process

from forerun.core.errors import InputError
from forerun.study.load import load_study
from forerun.study.process.check import check_process
from forerun.study.process.learn import learn_process

PROCESS = random_process(0)
FRAME = pl.DataFrame(PROCESS.log(np.full((6, 2), 0.5), 80, 12, 0))
TARGET = Chances(np.tile([0.75, 0.25], (6, 1)))
EXPECTED = judge(PROCESS.study(), FRAME, TARGET)[0].costs["c0"].estimate
TABLE = "state,action,probability\n" + "".join(f"{s},0,0.75\n{s},1,0.25\n" for s in range(6))
STUDY = """
[transitions]
path = "steps.csv"
discount = 0.9
[costs]
c0 = "c0"
[policies.table]
table = "target.csv"
[policies.rule]
rule = { action = "state > 2" }
"""


def estimate(log, policy=TARGET, study=None):
    return judge(study or PROCESS.study(), log, policy)[0].costs["c0"].estimate


def changed(name, row, value):
    return FRAME.with_columns(
        pl.when(pl.int_range(pl.len()) == row).then(value).otherwise(name).alias(name)
    )


def test_a_study_on_disk_runs_without_jax(tmp_path):
    FRAME.write_csv(tmp_path / "steps.csv")
    (tmp_path / "target.csv").write_text(TABLE)
    (tmp_path / "study.toml").write_text(STUDY)
    code = (
        "import sys, forerun; result = forerun.evaluate('study.toml', out='out');"
        "assert 'jax' not in sys.modules; print(result.policies['table'].costs['c0'].estimate)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert float(done.stdout or done.stderr) == pytest.approx(EXPECTED)


RESAVINGS = {
    "upper case": lambda frame: frame.rename(str.upper),
    "spaces": lambda frame: frame.rename({"next_state": "Next State"}),
    "truth words": lambda frame: frame.with_columns(
        pl.col("terminal").replace_strict({0: "No", 1: "Yes"})
    ),
    "booleans": lambda frame: frame.with_columns(pl.col("terminal") == 1),
    "named episodes": lambda frame: frame.with_columns(
        pl.format("run {}", "episode").alias("episode")
    ),
    "interleaved": lambda frame: frame.sort(pl.int_range(pl.len()).over("episode")),
    "nothing after the end": lambda frame: frame.with_columns(
        pl.when(pl.col("terminal") == 0).then("next_state")
    ),
    "empty rows": lambda frame: pl.concat([frame[:9], frame.clear(2), frame[9:]]),
}


@pytest.mark.parametrize("name", RESAVINGS)
def test_ordinary_resavings_give_the_same_result(name, tmp_path):
    RESAVINGS[name](FRAME).write_csv(tmp_path / "steps.csv")
    assert estimate(tmp_path / "steps.csv") == pytest.approx(EXPECTED)


def test_other_containers_give_the_same_result(tmp_path):
    FRAME.write_parquet(tmp_path / "steps.parquet")
    FRAME.write_csv(tmp_path / "steps.csv", separator=";", decimal_comma=True)
    for log in (tmp_path / "steps.parquet", tmp_path / "steps.csv", FRAME.to_pandas()):
        assert estimate(log) == pytest.approx(EXPECTED)


def test_a_state_may_be_a_vector():
    log = {name: FRAME[name].to_numpy() for name in FRAME.columns}
    log |= {name: np.column_stack(np.divmod(log[name], 3)) for name in ("state", "next_state")}
    found = estimate(log, {"action": "3 * state_0 + state_1 > 1"})
    assert found == pytest.approx(estimate(FRAME, {"action": "state > 1"}))


def test_words_as_states_and_actions_stay_text_in_the_written_table(tmp_path):
    def worded(frame, *states):
        action = pl.col("action").replace_strict({0: "=wait()", 1: "go"})
        return frame.with_columns(action, *(pl.format("room {}", s).alias(s) for s in states))

    log = worded(FRAME, "state", "next_state")
    assert estimate(log, worded(pl.read_csv(TABLE.encode()), "state")) == pytest.approx(EXPECTED)
    bold = PROCESS.study(learn={"minimise": "c0", "safe": False})
    result, mixture = learn_process(load_study(bold, log))
    assert ",'=wait()," in mixture.csv() and ",=wait" not in mixture.csv()
    (tmp_path / "policy.csv").write_text(mixture.csv())
    learned = result.policies["learned"].costs["c0"].estimate
    assert estimate(log, {"table": tmp_path / "policy.csv"}) == pytest.approx(learned)


def test_a_python_policy_matches_the_same_rule():
    def policy(now):
        return {"action": 1 if now["state"] > 1 else 0}

    assert estimate(FRAME, policy) == pytest.approx(estimate(FRAME, {"action": "state > 1"}))


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (FRAME.drop("action"), "no column 'action'"),
        (FRAME.drop("c1"), "no column 'c1' for the cost"),
        (FRAME.clear(), "no rows"),
        (changed("c0", 4, None), "row 5, column 'c0'.*empty"),
        (changed("state", 0, None), "row 1, column 'state'.*empty"),
        (changed("terminal", 2, 7), "row 3.*not 0 or 1"),
        (changed("propensity", 1, 0.0), "row 2.*above 0"),
        (FRAME.with_columns(episode=0), "goes on after this terminal row"),
        (FRAME.with_columns(terminal=0).reverse(), "starts from another state"),
        (FRAME.with_columns(c0=pl.lit("high")), "'high' is not a number"),
    ],
)
def test_a_wrong_log_is_refused_with_its_place(log, message):
    with pytest.raises(InputError, match=message):
        estimate(log)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"transitions": {}}, "'discount' is missing"),
        ({"transitions": {"discount": 1.5}}, "discount"),
        ({"limits": {"c2": 1}}, "'c2' is not a cost"),
        ({"costs": {"c0": "before(c0, 1)"}}, "state column"),
        ({"costs": {"c0": "1 / state"}}, "not a finite number"),
    ],
)
def test_a_wrong_study_is_refused(tables, message):
    with pytest.raises(InputError, match=message):
        estimate(FRAME, study=PROCESS.study(**tables))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.replace("2,0,0.75", "2,0,0.5"), "state 2 add up to 0.75"),
        (TABLE + "5,1,0.25\n", "came before"),
        (TABLE.replace("probability", "p"), "no column 'probability'"),
    ],
)
def test_a_wrong_table_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        estimate(FRAME, pl.read_csv(table.encode()))


def test_a_table_that_lacks_a_state_it_reaches_gets_no_figure():
    table = pl.read_csv(TABLE.encode()).filter(pl.col("state") != 0)
    assert estimate(FRAME, table) is None
    checked = check_process(load_study(PROCESS.study(), FRAME, {"part": table, "all": TARGET}))
    assert [row[2] for row in checked.tables[1].rows] == ["no", "yes"]


def test_policies_in_a_python_file(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def act(now):\n    return int(now['state'] > 1)\n"
        "class Coin:\n    def probabilities(self, states):\n"
        "        return [[0.75, 0.25]] * len(states)\n"
    )
    rule = estimate(FRAME, {"action": "state > 1"})
    assert estimate(FRAME, {"python": f"{tmp_path}/mine.py:act"}) == pytest.approx(rule)
    assert estimate(FRAME, {"python": f"{tmp_path}/mine.py:Coin"}) == pytest.approx(EXPECTED)


def test_a_parquet_file_may_hold_states_as_lists(tmp_path):
    parts = [pl.concat_list(pl.col(s) // 3, pl.col(s) % 3) for s in ("state", "next_state")]
    FRAME.with_columns(parts).write_parquet(tmp_path / "steps.parquet")
    found = estimate(tmp_path / "steps.parquet", {"action": "3 * state_0 + state_1 > 1"})
    assert found == pytest.approx(estimate(FRAME, {"action": "state > 1"}))
