import json

import polars as pl
import pytest

from forerun.cli.main import run


def test_a_log_an_experiment_and_true_costs(tmp_path, capsys):
    first, trial = tmp_path / "first", tmp_path / "trial"
    settings = ["--set", "building.area=300", "--set", "rule.power=30", "--set", "setpoints=21,17"]
    assert (
        run(["testbed", "log", "--plant", "heater", "--days", "2", *settings, "--out", str(first)])
        == 0
    )
    experiment = ["--like", str(first / "testbed.json"), "--dither", "10", "--dither-days", "1"]
    assert run(["testbed", "log", *experiment, "--out", str(trial)]) == 0
    before, after = (pl.read_csv(folder / "log.csv") for folder in (first, trial))
    assert after.head(96).equals(before.head(96))
    assert set(after["power"][96:]) == {20, 40}
    assert set(before["setpoint"]) == {21, 17}

    study = (first / "study.toml").read_text().split("[policies")[0]
    (first / "study.toml").write_text(study + '[policies."[red]half".rule]\npower = "50"\n')
    assert run(["testbed", "truth", str(first / "study.toml"), "--out", str(first)]) == 0
    truth = json.loads((first / "truth.json").read_text())
    assert truth["policies"]["[red]half"]["heat"] == pytest.approx(0.5 * 0.090 * 300 * 24)
    assert "[red]half" in capsys.readouterr().out

    # A new log must neither sit beside the old one's truth nor destroy the edited study.
    assert run(["testbed", "log", "--days", "2", "--out", str(first)]) == 0
    assert not (first / "truth.json").exists()
    assert "[red]half" in (first / "earlier" / "1" / "study.toml").read_text()

    (trial / "testbed.json").unlink()
    assert run(["testbed", "truth", str(trial)]) == 2
    assert "forerun testbed log" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "mass"], "building.NAME=VALUE"),
        (["--set", "quality.noise=loud"], "noise"),
        (["--hold-hours", "2"], "need --dither"),
        (["--logger", "pid"], "'pi'"),
    ],
)
def test_bad_options_exit_2(options, message, tmp_path, capsys):
    assert run(["testbed", "log", "--out", str(tmp_path), *options]) == 2
    assert message in capsys.readouterr().err
