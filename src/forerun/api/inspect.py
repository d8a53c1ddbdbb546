"""The public functions that come before an evaluation: draft a study, and check it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from forerun.api import output
from forerun.api.result import Result
from forerun.api.run import Out, Run, checked, open_study, record
from forerun.core.errors import InputError
from forerun.core.files import write_file
from forerun.study import load
from forerun.study.building.spec import Source, read_spec


def init(logs: str | Path | Sequence[str | Path], out: Out = None, **settings: Any) -> str:
    """Draft a commented study from exports: files, folders or globs. Returns its text.

    `out` is a new .toml file to write, or a folder for a study.toml. `settings` are those of the
    `[log]` table, such as timezone="Europe/Oslo", for what the exports leave open.
    """
    from forerun.study.building.draft.draft import draft

    paths = [logs] if isinstance(logs, str | Path) else logs
    if not isinstance(paths, Sequence) or not all(isinstance(x, str | Path) for x in paths):
        raise InputError("logs: give the path of an export, or a list of them.")
    target = None if out is None else study_path(out)
    if target:
        output.check_writable(target.parent)
        _refuse_to_replace(target)
    given = {name: value for name, value in settings.items() if value is not None}
    text = draft(paths, target.parent if target else Path(), given)
    if target:
        _refuse_to_replace(target)  # reading a large export leaves time for one to appear
        write_file(target, text)
    return text


def study_path(out: str | Path) -> Path:
    path = Path(out).expanduser()
    return path if path.suffix.lower() == ".toml" else path / "study.toml"


def check(study: Source, log: Any = None, *, out: Out = None) -> Result:
    """Say what was read, what is wrong with it, and what it can support.

    The study needs no action, cost or candidate yet.
    """
    file = open_study(study)
    if file.is_process:
        from forerun.study.process.check import check_process

        run = Run.start("check", study, log, out=out)
        return run.finish(check_process(run.study))
    spec, folder = read_spec(file), checked(out)
    from forerun.study.building.check import check

    reading = load.read(file, spec, log)
    loaded = load.assemble(file, spec, reading)
    if folder:
        output.check_apart(folder, "check", loaded.inputs)
    run = Run(loaded, {}, record(file, list(loaded.inputs), log, {}, 0), folder)
    return run.finish(check(loaded, reading, load.lacking(spec)))


def _refuse_to_replace(target: Path) -> None:
    if os.path.lexists(target):
        raise InputError(
            f"{target} is already there, and init never replaces a study. "
            "Choose another name with --out, or remove it."
        )
