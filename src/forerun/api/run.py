"""What every job shares: load the study, note what went in, and finish the result."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from forerun.api import output
from forerun.api.provenance import record, side_files
from forerun.api.result import Result
from forerun.core.errors import InputError
from forerun.study import result as stored
from forerun.study.building.spec import Source, StudyFile
from forerun.study.building.study import BuildingStudy
from forerun.study.load import load_study

Out = str | Path | None
MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class Run:
    study: Any  # a BuildingStudy or a ProcessStudy
    options: Mapping[str, Any]  # those that were given, so that each job keeps its own defaults
    provenance: stored.Provenance
    out: Path | None

    @classmethod
    def start(
        cls,
        job: str,
        source: Source,
        log: Any = None,
        policies: Mapping[str, Any] | None = None,
        out: Out = None,
        seed: int = 0,
        **options: Any,
    ) -> Self:
        check_seed(seed)
        file = open_study(source)
        folder = checked(out)
        if policies is not None and not isinstance(policies, Mapping):
            raise InputError('policies: give each one a name, as in {"gentle": controller}.')
        own = file.data.get("policies", {})
        together = {**own, **policies} if policies and isinstance(own, Mapping) else None
        with side_files(file) as beside:
            study = load_study(source, log, together)
        options = {name: value for name, value in options.items() if value is not None}
        named = [
            n for n in ("weather", "schedule") if isinstance(options.get(n), str | os.PathLike)
        ]
        options |= {name: Path(options[name]).expanduser() for name in named}
        files = [*study.inputs, *beside, *(options[name] for name in named)]
        if folder:
            output.check_apart(folder, job, files)
        added = {"policies": f"{len(policies):,} given in Python"} if policies else {}
        provenance = record(file, files, log, {**options, **added}, seed)
        return cls(study, {**options, "seed": int(seed)}, provenance, folder)

    @property
    def is_building(self) -> bool:
        return isinstance(self.study, BuildingStudy)

    def refuse(self, *names: str) -> None:
        """Refuse options that mean nothing for this kind of study, instead of ignoring them."""
        kind = "[transitions]" if self.is_building else "a building's [log]"
        for name in names:
            if name in self.options:
                raise InputError(f"{name} applies only to a study of {kind}. Leave it out.")

    def finish(
        self, result: stored.Result, controller: Any = None, files: output.Files | None = None
    ) -> Result:
        outputs = {
            name: hashlib.sha256(content).hexdigest()
            for name, content in (files or {}).items()
            if not name.startswith("checkpoints/")
        }
        provenance = self.provenance.model_copy(update={"outputs": outputs})
        made = Result.of(result.model_copy(update={"provenance": provenance}), controller, files)
        return made.save(self.out) if self.out else made


def open_study(source: Source) -> StudyFile:
    if not isinstance(source, str | os.PathLike | Mapping):
        raise InputError(
            f"study: give a study file, its folder or a dict, not a {type(source).__name__}. A "
            "data frame goes second, as `log`. For many studies, use evaluate_many or learn_many."
        )
    return StudyFile.open(source)


def checked(out: Out) -> Path | None:
    if out is None:
        return None
    folder = Path(out).expanduser()
    output.check_writable(folder)
    return folder


def check_seed(seed: Any) -> None:
    if not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
        raise InputError(f"seed: give a whole number from 0 to {MAX_SEED:,}, not {seed!r}.")
