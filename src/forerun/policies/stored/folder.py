"""The controller folder: a versioned manifest and plain arrays under one checksum. No pickles."""

import hashlib
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from forerun.core.errors import InputError

FORMAT = 2  # the newest. It adds the types of a supervised building controller
MANIFEST, WEIGHTS = "controller.json", "weights.npz"


class Stored(NamedTuple):
    kind: str
    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]


def pack(
    kind: str, settings: Mapping[str, Any], arrays: Mapping[str, Any], version: int = 1
) -> dict[str, bytes]:
    """The folder's files by name. The same content always gives the same bytes."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    manifest = {"format": version, "kind": kind, "settings": settings}
    manifest["sha256"] = _checksum(manifest, buffer.getvalue())
    text = json.dumps(manifest, indent=1, allow_nan=False) + "\n"
    return {MANIFEST: text.encode(), WEIGHTS: buffer.getvalue()}


def unpack(folder: Path) -> Stored:
    """Read a folder that `pack` filled, or say why it cannot be trusted."""
    if not (folder / MANIFEST).is_file():
        inner = folder / "controller"
        fix = inner if inner.is_dir() else "a folder that `forerun learn` or `imitate` wrote"
        raise InputError(f"{folder} is not a controller: it has no {MANIFEST}. Give {fix}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version = manifest["format"]
        newer = version > FORMAT
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        raise damaged(folder, f"{MANIFEST} cannot be read") from None
    if newer:
        raise InputError(
            f"{folder}: this controller has format {version}, which is newer than this forerun "
            f"reads ({FORMAT}). Upgrade forerun."
        )
    try:
        weights = (folder / WEIGHTS).read_bytes()
    except OSError:
        raise damaged(folder, f"{WEIGHTS} cannot be read") from None
    if manifest.pop("sha256", None) != _checksum(manifest, weights):
        raise damaged(folder, "its files do not match their checksum")
    with np.load(io.BytesIO(weights), allow_pickle=False) as arrays:
        return Stored(manifest["kind"], manifest["settings"], dict(arrays))


def damaged(folder: Path, cause: str) -> InputError:
    return InputError(
        f"{folder}: this controller is damaged or was edited ({cause}). "
        "Restore it from a copy, or learn it again."
    )


def _checksum(manifest: Mapping[str, Any], weights: bytes) -> str:
    # Of the content and not the text, since version control may change line ends.
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode() + weights).hexdigest()
