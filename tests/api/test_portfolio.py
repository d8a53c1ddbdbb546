import csv
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from small_studies import content, process

import forerun
from forerun.api import workers
from forerun.api.portfolio import folder_names
from forerun.cli.main import run
from forerun.core.progress import listening

PYTHON_POLICY = '\n[policies.own]\npython = "own.py:act"\n'


@pytest.fixture
def in_process(monkeypatch):
    """Starting a process takes seconds, so the tests of bookkeeping do without."""

    def serially(function, tasks, count):
        yield from ((name, function(task)) for name, task in tasks.items())

    monkeypatch.setattr(workers, "locally", serially)


def sites(folder, count):
    return [process(folder / f"site{number}", seed=number) for number in range(count)]


def test_folders_are_named_by_what_tells_the_studies_apart():
    paths = [
        "a/x/study.toml",
        "b/X/study.toml",
        "c/study.toml",
        "c/winter.toml",
        "c/../c/study.toml",
    ]
    assert list(folder_names(paths)) == ["a-x", "b-X", "c", "winter"]
    awkward = ["p/q.toml", "p/q/study.toml", "p/report.html/study.toml"]
    names = list(folder_names(awkward))
    assert len(set(names)) == 3 and "report.html" not in names


def test_an_interrupted_run_resumes_and_redoes_what_changed(tmp_path, in_process):
    studies, out = sites(tmp_path, 4), tmp_path / "out"

    def interrupt(task, done, total):
        if (task, done) == ("Studies", 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), listening(interrupt):
        forerun.evaluate_many(studies, out)
    assert forerun.evaluate_many(studies, out).reused == ["site0", "site1"]

    process(tmp_path / "site0", seed=9)
    (tmp_path / "site1/shy.csv").write_text("state,action,probability\n0,0,0.5\n0,1,0.5\n")
    (out / "site2/report.html").unlink()
    again = forerun.evaluate_many(studies, out)
    assert again.reused == ["site3"]
    assert again.results["site1"].policies["shy"].costs["risk"].estimate == pytest.approx(0.5)
    assert forerun.evaluate_many(studies, out, seed=1).reused == []
    assert forerun.evaluate_many(studies, out, seed=1, method="is").reused == []
    assert forerun.evaluate_many(studies, out, seed=1, method="is", redo=True).reused == []


@pytest.mark.parametrize("name,text", [("helper.py", "SHIFT = 1"), ("choice.txt", "1")])
def test_a_change_to_what_a_python_policy_loads_is_redone(tmp_path, in_process, name, text):
    studies, out = [process(tmp_path, more=PYTHON_POLICY)], tmp_path / "out"
    (tmp_path / "helper.py").write_text("SHIFT = 0.0")
    (tmp_path / "choice.txt").write_text("0")
    (tmp_path / "own.py").write_text(
        "import helper, pathlib\nchoice = int(pathlib.Path('choice.txt').read_text())\n"
        "def act(now):\n    return choice + helper.SHIFT\n"
    )
    assert not forerun.evaluate_many(studies, out).errors
    assert forerun.evaluate_many(studies, out).reused
    (tmp_path / name).write_text(text)
    [result] = forerun.evaluate_many(studies, out).results.values()
    assert result.policies["own"].costs["risk"].estimate == pytest.approx(1)


def test_learning_is_redone_where_the_controller_went_missing(tmp_path, in_process):
    studies, out = sites(tmp_path, 2), tmp_path / "out"
    assert forerun.learn_many(studies, out).verdict == "pass"
    (out / "site0/controller/weights.npz").unlink()
    assert forerun.learn_many(studies, out).reused == ["site1"]
    assert forerun.load_controller(out / "site0/controller")


def test_a_bad_study_is_reported_and_the_rest_finish(tmp_path, in_process, capsys):
    studies = [process(tmp_path / "=1+1"), tmp_path / "gone.toml", process(tmp_path / "last")]
    assert run(["evaluate", *map(str, studies), "--out", str(tmp_path / "out")]) == 2
    assert "gone.toml" in capsys.readouterr().err
    rows = list(csv.DictReader((tmp_path / "out/summary.csv").open(encoding="utf-8-sig")))
    assert {row["study"]: bool(row["error"]) for row in rows} == {
        "'=1+1": False,
        "gone": True,
        "last": False,
    }
    assert "1 could not be run" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_study_that_kills_its_process_costs_only_itself(tmp_path):
    fatal = process(tmp_path / "fatal", more=PYTHON_POLICY)
    (tmp_path / "fatal/own.py").write_text("import os\nos._exit(1)\n")
    good = process(tmp_path / "good")
    portfolio = forerun.evaluate_many([fatal, good], tmp_path / "out", workers=1)
    assert "process died" in portfolio.errors["fatal"]
    forerun.evaluate(good, out=tmp_path / "alone")
    assert content(tmp_path / "out/good") == content(tmp_path / "alone")


# The first worker to load this says who it is, and waits to be killed.
VICTIM = """
import os, pathlib, time
note = pathlib.Path({note!r})
if not note.exists():
    note.write_text(f"{{os.getpid()}}\\n")
    time.sleep(120)
def act(now):
    return 0
"""


def wait_for(file, pattern, hopeless=lambda: False):
    for _ in range(1800):
        if file.exists() and (match := re.search(pattern, file.read_text())):
            return match[1]
        if hopeless():
            break
        time.sleep(0.1)
    pytest.fail(f"{pattern!r} never came in {file}")


def test_a_cluster_that_loses_a_worker_gives_the_local_results(tmp_path, in_process):
    studies = [*sites(tmp_path, 4), process(tmp_path / "slow", more=PYTHON_POLICY)]
    note, address_file = tmp_path / "victim", tmp_path / "scheduler.json"
    (tmp_path / "slow/own.py").write_text(VICTIM.format(note=str(note)))
    with ThreadPoolExecutor(1) as thread, ExitStack() as stack:

        def dask(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
            command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            child = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(child.kill)
            return child

        dask("scheduler", "--port", "0", "--scheduler-file", address_file)
        address = wait_for(address_file, r"(tcp://127\.0\.0\.1:\d+)")
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
        pids = [dask("worker", address, *options).pid for _ in range(2)]
        running = thread.submit(
            forerun.evaluate_many, studies, tmp_path / "cluster", scheduler=address
        )
        victim = int(wait_for(note, r"(\d+)\n", running.done))
        assert victim in pids and not running.done()
        os.kill(victim, signal.SIGKILL)
        portfolio = running.result(timeout=180)

    assert (len(portfolio.results), portfolio.errors) == (5, {})
    forerun.evaluate_many(studies, tmp_path / "local")
    assert content(tmp_path / "cluster") == content(tmp_path / "local")
