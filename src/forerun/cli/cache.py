"""JAX's cache of compiled code, which saves most of a small job's time from its second run on."""

import os
import warnings
from pathlib import Path

from platformdirs import user_cache_path

MAX_BYTES = 256 * 2**20
MAX_ENTRIES = 2000


def enable() -> None:
    """Call before JAX is imported. Where the folder cannot be used, code is compiled each time."""
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = Path(os.environ.get("FORERUN_CACHE_DIR") or user_cache_path("forerun")) / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _private(folder):
            return
        _trim(folder)
    except OSError:
        return
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder.absolute())
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # JAX compiles afresh when an entry cannot be read or written, which is no news to a user.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def _private(folder: Path) -> bool:
    """The entries are machine code that gets run, so no one else may be able to change them."""
    status = folder.stat()
    mine = os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o077)
    return mine and os.access(folder, os.W_OK)


def _trim(folder: Path) -> None:
    """Drop the entries used longest ago. JAX's own bound rereads the folder at every write."""
    entries = [(each.stat(), each) for each in os.scandir(folder) if each.name.endswith("-cache")]
    entries.sort(key=lambda entry: -max(entry[0].st_atime, entry[0].st_mtime))
    total = 0
    for count, (status, entry) in enumerate(entries):
        total += status.st_size
        if total > MAX_BYTES or count >= MAX_ENTRIES or not status.st_size:
            Path(entry).unlink(missing_ok=True)
