import errno
import os
import subprocess
import sys

import pytest

from forerun.core.files import sha256, staged, write_file

OLD = {"result.json": "old", "report.html": "old", "controller/weights": "old", "notes.txt": "mine"}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def content(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def publish(out):
    with staged(out) as stage:
        fill(stage, {"result.json": "new", "report.html": "new", "controller/weights": "new"})


def test_what_is_replaced_is_kept_together_and_the_rest_is_untouched(tmp_path):
    fill(tmp_path, OLD)
    publish(tmp_path)
    ours = [name for name in OLD if name != "notes.txt"]
    kept = {f"earlier/1/{name}": "old" for name in ours}
    assert content(tmp_path) == {**dict.fromkeys(ours, "new"), **kept, "notes.txt": "mine"}


def test_disposable_files_leave_no_copy(tmp_path):
    fill(tmp_path, {"result.json": "old"})
    with staged(tmp_path, disposable=lambda path: True) as stage:
        fill(stage, {"result.json": "new"})
    assert os.listdir(tmp_path) == ["result.json"]
    assert content(tmp_path) == {"result.json": "new"}


def test_a_retired_controller_is_moved_aside(tmp_path):
    fill(tmp_path, OLD)
    with staged(tmp_path, retire=["controller", "policy.csv"]) as stage:
        fill(stage, {"result.json": "new"})
    assert not (tmp_path / "controller").exists()
    assert content(tmp_path / "earlier/1") == {"controller/weights": "old", "result.json": "old"}


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
@pytest.mark.parametrize("call,nth", [("fsync", 1), *(("replace", nth) for nth in range(4))])
def test_a_failure_at_any_step_changes_nothing(tmp_path, monkeypatch, failure, call, nth):
    fill(tmp_path, OLD)
    real, calls = getattr(os, call), iter(range(99))

    def failing(*args):
        if next(calls) == nth:
            raise failure
        real(*args)

    monkeypatch.setattr(os, call, failing)
    with pytest.raises(type(failure)):
        publish(tmp_path)
    assert content(tmp_path) == OLD


KILLED = """
import os, sys
from pathlib import Path
from forerun.core.files import staged
real, calls = os.replace, iter(range(99))
os.replace = lambda *args: os._exit(9) if next(calls) == int(sys.argv[2]) else real(*args)
with staged(Path(sys.argv[1])) as stage:
    (stage / "controller").mkdir()
    for name in ("result.json", "report.html", "controller/weights"):
        (stage / name).write_text("new")
"""


@pytest.mark.parametrize("nth", range(4))
def test_a_kill_at_any_step_loses_nothing(tmp_path, nth):
    fill(tmp_path, OLD)
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(nth)]).returncode == 9
    files = content(tmp_path)
    assert files["result.json"] == "old"
    for name, text in OLD.items():
        assert text in (files.get(name), files.get(f"earlier/1/{name}"))


def test_write_file_keeps_the_mode_and_follows_links(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    write_file(link, "21 °C")
    assert real.read_bytes() == "21 °C".encode()
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_folders_hash_follows_names_and_content(tmp_path):
    versions = [{"a": "1"}, {"a": "2"}, {"b": "1"}, {"a": "1"}]
    for number, files in enumerate(versions):
        fill(tmp_path / str(number), files)
    hashes = [sha256(tmp_path / str(number)) for number in range(4)]
    assert hashes[0] == hashes[3]
    assert len(set(hashes)) == 3
