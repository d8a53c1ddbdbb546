"""Every point of some exports: what it seems to be, its readings, or why it has none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.formats.export import Source
from forerun.logs.notes import Notes
from forerun.logs.points import units
from forerun.logs.points.calibrate import calibrated
from forerun.logs.points.catalogue import Catalogue
from forerun.logs.points.gather import gather
from forerun.logs.points.powers import is_run_time
from forerun.logs.points.trend import Trend
from forerun.logs.points.vocabulary import point_kind
from forerun.logs.settings import LogSettings, PointSettings

MOST_OF_A_KIND = 60  # points of one kind whose values are read
PLACE = "init"
_THERMOSTAT = re.compile(r"climate\.\w+\.(temperature|target_temp_(low|high))")  # Home Assistant


@dataclass(eq=False)
class Candidate:
    name: str  # as [points] must spell it
    sources: Sequence[Source]
    kind: str
    file: str | None = None  # where several files have the name
    trend: Trend = field(default_factory=lambda: Trend(np.zeros(0, int), np.zeros(0)))
    left_out: str | None = None  # why it cannot have the part that its name suggests

    @property
    def values(self) -> np.ndarray:
        return self.trend.known().values

    @property
    def unit(self) -> str | None:
        """As the file gives it, or else as the name ends."""
        return self.trend.unit or units.in_name(self.name)

    @property
    def label(self) -> str:
        return f"{Path(self.file).stem} {self.name}" if self.file else self.name


def survey(catalogue: Catalogue, settings: LogSettings) -> list[Candidate]:
    """One column of text, or one name that two files share, must not hide the rest."""
    candidates, counts, unread = _named(catalogue), Counter[str](), set()
    for each in candidates:
        counts[each.kind] += 1
        if counts[each.kind] > MOST_OF_A_KIND or each.left_out:
            unread.add(each)
    refusals = _read([each for each in candidates if each not in unread], settings)
    shared = {x: _by_file(x) for x in refusals if len(x.sources) > 1 and not len(x.values)}
    refusals |= _read([part for parts in shared.values() for part in parts], settings)
    candidates = [part for each in candidates for part in shared.get(each, [each])]
    if not any(len(each.values) for each in candidates):
        place = catalogue.files[0] if catalogue.files else PLACE
        lack = f"{place}: no column holds numbers. Export it again."
        raise InputError(next(iter(refusals.values()), lack))
    return candidates


def _named(catalogue: Catalogue) -> list[Candidate]:
    """Each point under the shortest name that means it alone."""
    candidates, seen = [], set()
    for source in catalogue.sources:
        if source in seen:
            continue
        spellings = [source.name, *source.aliases] if source.label else [source.name]
        for name in sorted(spellings, key=len):
            try:
                found = catalogue.resolve(name, PointSettings(), PLACE, Notes())
            except InputError:
                continue
            if source in found:
                candidates.append(Candidate(name, found, _kind(source)))
                seen.update(found)
                break
        else:
            twice = "another column has the same name. Rename one."
            candidates.append(Candidate(source.name, [source], _kind(source), left_out=twice))
    return candidates


def _kind(source: Source) -> str:
    """What its names suggest, or else its unit, or "other"."""
    if _THERMOSTAT.fullmatch(source.name):
        return "heating_setpoint"
    names = [source.name, *source.aliases]
    if source.export.is_home_assistant:  # its domain, "sensor", says nothing of the place
        names = [source.name.partition(".")[2]]
    kinds = [kind for kind in map(point_kind, sorted(names, key=len)) if kind]
    by_unit = {"temperature": "temperature", "power": "power", "energy": "power"}
    kinds.append(by_unit.get(units.quantity(source.unit) or "", "other"))
    return next((kind for kind in kinds if kind not in ("other", "temperature")), kinds[0])


def _by_file(shared: Candidate) -> list[Candidate]:
    paths = [Path(source.export.sheet.name) for source in shared.sources]
    depth = 1 if len({path.name for path in paths}) == len(paths) else 2
    return [
        Candidate(shared.name, [source], shared.kind, "/".join(path.parts[-depth:]))
        for source, path in zip(shared.sources, paths, strict=True)
    ]


def _read(candidates: Sequence[Candidate], settings: LogSettings) -> dict[Candidate, str]:
    """Give each its trend. Returns the refusals."""
    keys = {(f"{x.name} in {x.file}" if x.file else x.name): x for x in candidates}
    notes = Notes(lenient=True)
    trends, _ = gather(
        {key: x.sources for key, x in keys.items()}, {}, settings, False, PLACE, notes
    )
    for key, each in keys.items():
        if key in trends:
            each.trend = calibrated(trends[key], key, PointSettings(), PLACE, notes)
        else:
            each.left_out = "it has different values at the same time."
        if key in trends and key in notes.refusals:
            each.left_out = "it holds text. Give each word's value with `words`."
        elif key in trends and not len(each.values):
            each.left_out = "it has no readings."
        if each.kind == "other" and units.quantity(each.trend.unit) in ("power", "energy"):
            each.kind = "power"
        timed = not each.unit and is_run_time(each.values, each.trend.period)
        if each.kind in ("heat", "power") and (timed or units.quantity(each.trend.unit) == "time"):
            each.kind = "runtime"
    return {keys[key]: message for key, message in notes.refusals.items()}
