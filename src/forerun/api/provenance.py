"""What went into a run: enough to repeat it, and to tell whether a stored result still stands."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.core.files import sha256
from forerun.core.version import __version__
from forerun.study.building.spec import StudyFile
from forerun.study.result import Provenance

_opened: ContextVar[set[str] | None] = ContextVar("opened", default=None)


def record(
    file: StudyFile, files: list[Path], log: Any, options: Mapping[str, Any], seed: int
) -> Provenance:
    """Names are relative to the study, so a result is the same wherever its study lies."""
    inputs = {}
    if file.path is None:
        text = json.dumps(file.data, default=_describe)
        inputs["(study, given as a dict)"] = hashlib.sha256(text.encode()).hexdigest()
    if log is not None and not isinstance(log, str | os.PathLike | list | tuple):
        inputs["(log, given in memory)"] = _hash_data(log)
    base = os.path.abspath(file.folder)
    for path in {each.resolve(): each for each in files}.values():
        if not path.exists():
            raise InputError(f"{path}: there is no such file. Check the path.")
        whole = Path(os.path.abspath(path))
        # A report is passed on, so it does not spell out folders beyond the study's own.
        name = whole.relative_to(base).as_posix() if whole.is_relative_to(base) else whole.name
        while name in inputs:
            name += "'"
        inputs[name] = sha256(path)
    given = {name: _describe(value) for name, value in sorted(options.items())}
    return Provenance(version=__version__, seed=int(seed), inputs=inputs, options=given)


@contextmanager
def side_files(file: StudyFile) -> Iterator[list[Path]]:
    """The files beside a study that its Python policies import or read while they load.

    A change to a helper module or to a file of weights changes the result as much as any other.
    The list is filled on leaving the block.
    """
    found: list[Path] = []
    tables = file.data.get("policies")
    targets = [
        each["python"]
        for each in (tables.values() if isinstance(tables, Mapping) else ())
        if isinstance(each, Mapping) and isinstance(each.get("python"), str)
    ]
    if not targets:
        yield found
        return
    _listen()
    names: set[str] = set()
    token = _opened.set(names)
    try:
        yield found
    finally:
        _opened.reset(token)
    from forerun.policies.python.values import is_users

    homes = [file.folder, *((file.folder / each.rpartition(":")[0]).parent for each in targets)]
    for path in sorted({_source(Path(name)) for name in names}):
        beside = any(path.resolve().is_relative_to(home.resolve()) for home in homes)
        if beside and path.is_file() and is_users(str(path)) and not path.name.endswith("-cache"):
            found.append(path)


def _source(path: Path) -> Path:
    """An import opens only the compiled module, where there is one."""
    compiled = path.parent.name == "__pycache__" and path.suffix == ".pyc"
    return path.parents[1] / f"{path.name.partition('.')[0]}.py" if compiled else path


@cache
def _listen() -> None:
    """Once, and only when needed, since an audit hook cannot be removed."""

    def hook(event: str, details: tuple) -> None:
        if event == "open" and (names := _opened.get()) is not None:
            path, _, flags = details
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                names.add(os.path.abspath(os.fsdecode(path)))

    sys.addaudithook(hook)


def _describe(value: Any) -> str:
    """Text that is the same in every run, which an object's address is not."""
    if isinstance(value, Path):
        return value.name
    if isinstance(value, str | int | float | Integral) or hasattr(value, "isoformat"):
        return str(value)
    if isinstance(value, list | tuple):
        return ", ".join(map(_describe, value))
    return getattr(value, "__qualname__", type(value).__qualname__)


def _hash_data(log: Any) -> str:
    """Of a frame, a dict of arrays or a Minari data set."""
    if hasattr(log, "iterate_episodes"):
        return sha256(Path(log.spec.data_path))
    digest = hashlib.sha256()
    log = log.collect() if hasattr(type(log), "collect") else log
    columns = {name: log[name] for name in (log.columns if hasattr(log, "columns") else log)}
    if hasattr(log, "index"):
        columns["(index)"] = log.index
    for name, column in columns.items():
        values = np.asarray(_hash_data(column) if isinstance(column, Mapping) else column)
        content = repr(values.tolist()).encode() if values.dtype == object else values.tobytes()
        digest.update(str(name).encode() + content)
    return digest.hexdigest()
