"""What a run writes, and how it replaces an earlier run's files."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from forerun.core.errors import InputError
from forerun.core.files import staged
from forerun.policies.stored.folder import MANIFEST
from forerun.report.html import GENERATOR, render
from forerun.study.result import Result

Files = Mapping[str, bytes]  # a path within the run's folder, and its content

RESULT, REPORT = "result.json", "report.html"
# The jobs that hand something over, and its names. An earlier run's must not pass for a new run's.
DELIVERABLES = {
    "learn": ("controller", "network", "policy.csv"),
    "imitate": ("controller", "checkpoints"),
    "trial": ("schedule.csv", "work_order.html"),
}


def documents(result: Result) -> dict[str, bytes]:
    """result.json and report.html."""
    dump = partial(result.model_dump_json, fallback=lambda number: number.item())  # NumPy's own
    # People read the head of the file, so the charts' long arrays go last and on one line.
    head = dump(indent=2, exclude={"charts", "timeline"}).removesuffix("\n}")
    charts = dump(include={"charts", "timeline"})[1:-1]
    return {RESULT: f"{head},\n  {charts}\n}}\n".encode(), REPORT: render(result).encode()}


def publish(
    files: Files, out: Path, retire: Iterable[str], disposable: Callable[[Path], bool]
) -> None:
    try:
        with staged(out, retire=retire, disposable=disposable) as stage:
            for name, content in files.items():
                (stage / name).parent.mkdir(parents=True, exist_ok=True)
                (stage / name).write_bytes(content)
    except OSError as error:
        raise InputError(
            f"{out}: the results could not be written ({error.strerror or error}). Earlier results "
            "are as they were. Make room, or choose another folder."
        ) from error


def publish_run(files: Files, out: Path, job: str) -> None:
    """Write a run's files. Only an earlier evaluation, or the very same run, is not kept."""
    repeat = holds(out, files)
    retire = stale(out, job)
    publish(files, out, retire, lambda old: (repeat and _all_in(files, old)) or is_ours(old))


def stale(out: Path, job: str) -> list[str]:
    """What an earlier run handed over. A user's own file of the same name is not among it."""
    if "controller" not in DELIVERABLES.get(job, ()):
        return []
    names = [name for name in ("controller", "network") if (out / name / MANIFEST).is_file()]
    table = out / "policy.csv"
    return names + [table.name] * (table.is_file() and table.read_bytes().startswith(b"member,"))


def holds(out: Path, files: Files) -> bool:
    """Whether `out` already has exactly these files."""
    try:
        return all((out / name).read_bytes() == content for name, content in files.items())
    except OSError:
        return False


def is_ours(path: Path) -> bool:
    """Whether this is a report, or a result that is not the record of a controller."""
    try:
        if path.name == REPORT:
            with path.open("rb") as file:
                return GENERATOR.encode() in file.read(500)
        if path.name == RESULT:
            result = json.loads(path.read_bytes())
            return "policies" in result and result["job"] not in DELIVERABLES
    except (OSError, ValueError, TypeError, KeyError):
        pass
    return False


def check_writable(out: Path) -> None:
    """Refuse now a folder that would be refused after the work is done."""
    nearest = next(each for each in (out, *out.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise InputError(f"{out}: {nearest} is not a folder. Choose a folder for the results.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{out}: you may not write in {nearest}. Choose another folder.")


def check_apart(out: Path, job: str, inputs: Iterable[Path]) -> None:
    """Refuse to put a result where one of the study's own files is."""
    names = [RESULT, REPORT, *DELIVERABLES.get(job, ())]
    for path in inputs:
        for name in names:
            if path.resolve().is_relative_to((out / name).resolve()):
                raise InputError(
                    f"{path}: the study reads this, and the run would replace {out / name}. "
                    "Choose another folder for the results."
                )


def _all_in(files: Files, old: Path) -> bool:
    inside = filter(Path.is_file, old.rglob("*")) if old.is_dir() else [old]
    return all(path.relative_to(old.parent).as_posix() in files for path in inside)
