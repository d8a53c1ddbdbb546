"""Writing files so that a failure, a full disk or a kill leaves the earlier ones whole."""

import hashlib
import logging
import os
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

EARLIER = "earlier"
_STAGE = ".forerun-writing-"
_ABANDONED_SECONDS = 86_400
# The latest files and folders that this process has changed, for the message after an interrupt.
written: deque[Path] = deque(maxlen=100_000)


def write_file(path: Path, content: str | bytes) -> None:
    """Replace one file in a single step. Text is written as UTF-8."""
    path = path.resolve()
    with _scratch(path.parent) as stage:
        draft = stage / path.name
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        _sync(draft)
        if path.exists():
            shutil.copymode(path, draft)
        with _recorded(path):
            os.replace(draft, path)


@contextmanager
def staged(
    out: Path,
    *,
    retire: Iterable[str] = (),
    disposable: Callable[[Path], bool] = lambda path: False,
) -> Iterator[Path]:
    """An empty folder whose content moves into `out` once all of it is on disk.

    Names in `retire` leave `out` even if nothing replaces them. Unless all that is replaced or
    retired is `disposable`, it is kept together in `out/earlier/N`. Nothing else is touched.
    """
    with _scratch(out) as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        old.mkdir()
        yield new
        # result.json goes last, so that it never describes files that have yet to arrive.
        names = {path.name for path in new.iterdir()} | set(retire)
        order = sorted(names, key=lambda name: (name == "result.json", name))
        present = [out / name for name in order if os.path.lexists(out / name)]
        for path in filter(Path.is_file, new.rglob("*")):
            _sync(path)
        keep = not all(map(disposable, present))
        if keep:
            old = _next_earlier(out)
        with _recorded(out):
            _swap(order, new, out, old)
    if keep:
        kept = ", ".join(path.name for path in present)
        logging.getLogger("forerun").warning("The earlier %s: kept in %s", kept, old)


def sha256(path: Path) -> str:
    """The hash of a file, or of the names and files in a folder."""
    if path.is_dir():
        files = sorted(filter(Path.is_file, path.rglob("*")))
        listing = "".join(f"{sha256(each)} {each.relative_to(path).as_posix()}\n" for each in files)
        return hashlib.sha256(listing.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _recorded(path: Path) -> Iterator[None]:
    """Listed first, so that no interrupt falls between the change and its record."""
    written.append(path)
    try:
        yield
    except BaseException:  # the change was undone
        written.remove(path)
        raise


def _swap(names: list[str], new: Path, out: Path, old: Path) -> None:
    """Move `names` from `new` to `out`, and what they displace to `old`, or undo it all."""
    # A plain file is copied aside and then replaced in one step, so it is never missing.
    copied = {name for name in names if (new / name).is_file() and (out / name).is_file()}
    try:
        for name in copied:
            shutil.copy2(out / name, old / name, follow_symlinks=False)
            shutil.copymode(out / name, new / name)  # a file made private stays private
    except BaseException:
        shutil.rmtree(old)
        raise
    arriving = {name for name in names if (new / name).exists()}
    try:
        for name in names:
            if name not in copied and os.path.lexists(out / name):
                os.replace(out / name, old / name)
            if name in arriving:
                os.replace(new / name, out / name)
    except BaseException:
        for name in names:
            if name in arriving - copied and not (new / name).exists():
                os.replace(out / name, new / name)
            if os.path.lexists(old / name):
                os.replace(old / name, out / name)
        old.rmdir()
        raise


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A temporary folder inside `folder`, since a rename cannot cross file systems."""
    folder.mkdir(parents=True, exist_ok=True)
    for entry in os.scandir(folder):
        try:
            ours = entry.name.startswith(_STAGE)
            if ours and time.time() - entry.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(entry)
        except OSError:  # another run has just finished with it
            continue
    with TemporaryDirectory(prefix=_STAGE, dir=folder) as name:
        yield Path(name)


def _next_earlier(out: Path) -> Path:
    folders = (out / EARLIER / str(number) for number in count(1))
    folder = next(each for each in folders if not each.exists())
    folder.mkdir(parents=True)
    return folder


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
