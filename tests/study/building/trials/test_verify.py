from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from rc_trials import RcTrial

import forerun
from forerun.cli.main import run

ON = np.repeat([0, 1, 1, 0, 1, 0, 0, 1, 0, 1, 0, 0, 1, 1], 2)


@pytest.fixture(scope="module")
def trial():
    return RcTrial()


@pytest.fixture(scope="module")
def truth(trial):
    return trial.truth()


def codes(result):
    return {finding.code for finding in result.findings}


def holds(result, truth):
    changes = {name: cost.change for name, cost in result.policies["new"].costs.items()}
    return all(changes[name].low <= change <= changes[name].high for name, change in truth.items())


def test_a_trial_measures_the_change_despite_stored_heat(trial, truth, tmp_path):
    result = forerun.verify(trial.study, trial.log(ON), schedule=trial.schedule(ON), out=tmp_path)
    (today, change), energy = truth, result.policies["new"].costs["energy"]
    assert holds(result, change)
    assert energy.change.estimate == pytest.approx(change["energy"], abs=0.02 * today["energy"])
    assert energy.change.high - energy.change.low < 0.1 * today["energy"]
    assert result.baseline["energy"] == pytest.approx(today["energy"], rel=0.02)
    earlier = trial.log(ON)[: trial.earlier * trial.steps]
    evaluated = forerun.evaluate(trial.study, earlier).policies["new"].costs["energy"].change
    assert energy.predicted.estimate == pytest.approx(evaluated.estimate)
    assert (result.verdict, result.trial.stop, result.trial.not_followed) == ("fail", True, [])
    assert forerun.load_result(tmp_path).sentence == result.sentence


def test_days_that_strayed_are_named_and_left_out(trial, truth):
    ran = ON.copy()
    ran[[1, 9]], ran[12] = 1 - ON[[1, 9]], 2
    result = forerun.verify(trial.study, trial.log(ran), schedule=trial.schedule(ON))
    assert result.trial.not_followed == [str(trial.start + timedelta(day)) for day in (1, 9, 12)]
    assert holds(result, truth[1])


def test_a_candidate_that_never_ran_gets_no_figure(trial):
    result = forerun.verify(trial.study, trial.log(0 * ON), schedule=trial.schedule(ON))
    assert result.policies["new"].costs["energy"].change.estimate is None
    assert {"schedule-not-followed", "too-few-days"} <= codes(result)


def test_another_controller_than_the_studys_is_measured_by_regression(trial, truth):
    other = {"new": {"power": "12 + 3 * (setpoint - zone)"}}
    result = forerun.verify(trial.study, trial.log(ON), schedule=trial.schedule(ON), policies=other)
    assert {"policy-differs", "regression-alone"} <= codes(result)
    assert holds(result, truth[1])


def test_a_first_week_with_no_earlier_log_says_to_go_on(trial):
    week = trial.log(ON)[trial.earlier * trial.steps :][: 8 * trial.steps]
    study = {key: value for key, value in trial.study.items() if key != "limits"}
    result = forerun.verify(study, week, schedule=trial.schedule(ON))
    assert (result.trial.days, result.trial.stop) == (8, False)
    assert holds(result, RcTrial(days=8).truth()[1])


def test_switches_in_the_afternoon_and_a_rule_on_the_logged_action():
    trial = RcTrial(new="0.7 * (9 + 5 * occupied)", today="9 + 5 * occupied")
    schedule = trial.schedule(ON).with_columns(
        pl.col("start", "end").cast(pl.Datetime) + timedelta(hours=14)
    )
    rule = {"new": {"power": "0.7 * logged(power)"}}
    log = trial.log(ON, late=28)
    result = forerun.verify(trial.study, log, schedule=schedule, policies=rule)
    assert not result.trial.not_followed
    energy = result.policies["new"].costs["energy"].change
    assert energy.estimate == pytest.approx(-0.3 * result.baseline["energy"], rel=0.02)
    assert energy.estimate == pytest.approx(trial.truth()[1]["energy"], rel=0.03)


@pytest.fixture(scope="module")
def changed():
    trial = RcTrial(earlier=90, settings={"minutes": 60})
    return trial, trial.log([1] * 28)


def test_before_and_after_is_adjusted_for_weather(changed, tmp_path):
    trial, log = changed
    result, (today, change) = forerun.verify(trial.study, log, split=trial.start), trial.truth()
    assert holds(result, change)
    assert result.baseline["energy"] == pytest.approx(today["energy"], rel=0.025)
    assert "other-change" not in codes(result)


@pytest.mark.parametrize(
    ("column", "day", "change", "words"),
    [
        ("heat", 45, pl.col("heat") + 2, "Around 2024-02-15, before the split"),
        ("occupied", 90, pl.col("occupied").shift(3), "occupied keeps to another weekly pattern"),
        ("plugs", 90, pl.col("plugs") + 1, "lowest daily reading of plugs"),
    ],
)
def test_other_changes_are_warned_of(changed, column, day, change, words):
    trial, log = changed
    log = log.with_columns(plugs=2 + 3 * pl.col("occupied"))
    later = pl.int_range(pl.len()) >= 24 * day
    log = log.with_columns(pl.when(later).then(change).otherwise(column).alias(column))
    study = trial.study | {"signals": trial.study["signals"] | {"meters": ["heat", "plugs"]}}
    findings = forerun.verify(study, log, split=trial.start).findings
    assert any(words in each.message for each in findings if each.code == "other-change")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["verify"], "either --schedule"),
        (["verify", "--split", "2018-01-10"], "leaves 2 whole days before it"),
        (["verify", "--schedule", "absent.csv"], "absent.csv"),
        (["trial", "--start", "2018-03-01"], "either --policy"),
        (["trial", "--start", "soon", "--policy", "lower_curve"], "'soon' is not a time"),
        (["trial", "--start", "2018-03-01", "--policy", "lower"], "no policy 'lower'"),
        (["trial", "--start", "2018-03-01", "--action", "supply_temp", "--hours", "x"], "hours:"),
    ],
)
def test_bad_options_exit_2_and_write_nothing(arguments, message, tmp_path, capsys):
    demo = f"{forerun.__path__[0]}/demo"
    assert run(["--no-cache", *arguments, demo, "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_python_policy_and_costs_set_by_the_worst_days():
    trial, ran = RcTrial(new="6 + 4 * (setpoint - zone)"), ON.copy()
    ran[9] = 1 - ON[9]
    costs = trial.study["costs"] | {"demand": {"kind": "demand", "power": "heat", "price": 30}}
    study = trial.study | {"costs": costs, "limits": {"energy": {"max": 999, "quantile": 0.9}}}
    policy = {"new": lambda seen: {"power": 6 + 4 * (seen["setpoint"] - seen["zone"])}}
    result = forerun.verify(study, trial.log(ran), schedule=trial.schedule(ON), policies=policy)
    assert result.trial.not_followed == [str(trial.start + timedelta(9))]
    old, new = (
        forerun.check(study, trial.log([on] * 28)[trial.earlier * trial.steps :]).baseline
        for on in (0, 1)
    )
    assert holds(result, {name: new[name] - old[name] for name in ("demand", "energy_q90")})
