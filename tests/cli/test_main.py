import os
import signal
import subprocess
import sys
import time
from unittest.mock import Mock

import pytest
from small_studies import building, content, process

from forerun import load_result
from forerun.cli import cache, finish
from forerun.cli.main import run

WITHOUT_JAX = """
import sys
from forerun.cli.main import run
codes = [run(arguments.split()) for arguments in sys.argv[1:]]
print(codes, "jax" in sys.modules)
"""

# A shell starts a background job, which these tests may be, with Ctrl-C ignored.
SLOW = """
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
open("begun", "w").close()
time.sleep(120)
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    environment = {**os.environ, "FORERUN_CACHE_DIR": str(tmp_path / "cache")}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    monkeypatch.setattr(os, "environ", environment)


def test_help_and_errors_in_a_study_come_without_jax(tmp_path):
    study = building(tmp_path)
    study.write_text(
        study.read_text("utf-8").replace('power = "heat_kw"', 'power = "heat_kv"'), "utf-8"
    )
    process(tmp_path / "p", more="[unknown]")
    commands = ["--help", "learn --help", "evaluate . --out x", "learn p --out x"]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_JAX, *commands],
        cwd=tmp_path,
        env=os.environ,
        capture_output=True,
        text=True,
    )
    assert done.stdout.endswith("[0, 0, 2, 2] False\n")
    assert "heat_kv" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    "options,code",
    [
        ([], 0),
        (["--gate"], 1),
        (["--gate-on", "shy"], 0),
        (["--gate-on", "bold"], 1),
        (["--gate-on", "unseen"], 3),
        (["--gate-on", "shy", "--gate-on", "unseen"], 3),
        (["--gate-on", "nobody"], 2),
    ],
)
def test_the_gate_turns_verdicts_into_exit_codes(tmp_path, options, code):
    study = process(tmp_path, more='[policies.unseen]\ntable = "unseen.csv"')
    (tmp_path / "unseen.csv").write_text("state,action,probability\n0,2,1\n")
    assert run(["evaluate", str(study), "--out", str(tmp_path / "out"), *options]) == code


@pytest.mark.parametrize(
    "options,words",
    [
        (["--order", "many"], "whole number or auto"),
        (["--order", "3"], "applies only"),
        (["--seed", "-1"], "seed"),
        (["--method", "magik"], "magic"),
        (["--weather", "nowhere.epw"], "no such file"),
        (["--out", "study.toml/out"], "not a folder"),
    ],
)
def test_a_bad_option_exits_2_with_its_cause(tmp_path, monkeypatch, capsys, options, words):
    process(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert run(["evaluate", "study.toml", "--out", "out", *options]) == 2
    assert words in capsys.readouterr().err


def test_a_checkpoint_is_exported_and_backtested(tmp_path, monkeypatch, capsys):
    study = building(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert run(["imitate", ".", "--out", "copy", "--epochs", "2"]) == 0
    assert content(tmp_path / "copy/controller") == content(tmp_path / "copy/checkpoints/epoch_02")
    assert run(["export", "copy/checkpoints/epoch_01", "copy.onnx"]) == 0
    with study.open("a") as file:
        file.write('[policies.copy]\nonnx = "copy.onnx"\n')
    options = ["--split", "2018-02-02", "--policy", "copy", "--method", "arx", "--out", "out"]
    assert run(["backtest", ".", *options]) == 0
    assert "The prediction for copy is off by" in capsys.readouterr().out
    assert load_result("out").provenance.options["split"] == "2018-02-02"


def test_ctrl_c_ends_quietly_and_leaves_earlier_results(tmp_path):
    out = tmp_path / "out"
    assert run(["evaluate", str(process(tmp_path)), "--out", str(out)]) == 0
    before = content(out)
    study = process(tmp_path, more='[policies.own]\npython = "own.py:act"')
    (tmp_path / "own.py").write_text(SLOW)
    with subprocess.Popen(
        [sys.executable, "-m", "forerun", "evaluate", study, "--out", out],
        cwd=tmp_path,
        env=os.environ,
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        while not (tmp_path / "begun").exists() and child.poll() is None:
            time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        assert "Traceback" not in child.communicate(timeout=60)[1]
    assert child.returncode == 130
    assert content(out) == before


def test_the_cache_is_private_and_bounded(tmp_path, monkeypatch):
    cache.enable()
    folder = tmp_path / "cache/compiled"
    assert os.environ.pop("JAX_COMPILATION_CACHE_DIR") == str(folder)
    assert folder.stat().st_mode & 0o077 == 0
    for age in range(5):
        (folder / f"{age}-cache").write_bytes(b"x" * 100)
        os.utime(folder / f"{age}-cache", (1e9 - age, 1e9 - age))
    monkeypatch.setattr(cache, "MAX_BYTES", 250)
    cache.enable()
    assert sorted(os.listdir(folder)) == ["0-cache", "1-cache"]


@pytest.mark.parametrize("obstacle", ["file", "shared", "option"])
def test_a_run_goes_on_without_the_cache(tmp_path, obstacle):
    if obstacle == "file":
        (tmp_path / "cache").touch()
    elif obstacle == "shared":
        (tmp_path / "cache/compiled").mkdir(parents=True)
        (tmp_path / "cache/compiled").chmod(0o777)
    command = ["evaluate", str(process(tmp_path)), "--out", str(tmp_path / "out")]
    assert run(["--no-cache"] * (obstacle == "option") + command) == 0
    assert "JAX_COMPILATION_CACHE_DIR" not in os.environ


@pytest.mark.parametrize(
    "error", [KeyError("x"), SystemExit(1), EOFError(), BaseException("panic")]
)
def test_an_unexpected_error_is_no_verdict(tmp_path, monkeypatch, capsys, error):
    monkeypatch.setattr(finish, "show", Mock(side_effect=error))
    assert run(["evaluate", str(process(tmp_path)), "--out", str(tmp_path / "out"), "--gate"]) == 4
    printed = capsys.readouterr().err
    assert "no verdict" in printed and "Traceback" not in printed


def test_an_interrupt_says_whether_results_were_replaced(tmp_path, monkeypatch, capsys):
    command = ["evaluate", str(process(tmp_path)), "--out", str(tmp_path / "out")]
    monkeypatch.setattr(finish, "show", Mock(side_effect=KeyboardInterrupt))
    assert run(command) == 130
    assert f"already written {tmp_path / 'out'}" in capsys.readouterr().err
    monkeypatch.setattr(os, "fsync", Mock(side_effect=KeyboardInterrupt))
    assert run(command) == 130
    assert "Earlier results are as they were" in capsys.readouterr().err
