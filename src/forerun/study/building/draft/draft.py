"""The `init` job: a commented study that runs, drafted from a user's exports."""

import json
import math
import os
import tomllib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.formats.layout import Source
from forerun.logs.notes import Notes
from forerun.logs.points.calibrate import calibrated
from forerun.logs.points.catalogue import Catalogue
from forerun.logs.points.counters import is_counter
from forerun.logs.points.gather import gather
from forerun.logs.points.units import quantity
from forerun.logs.read import Reading
from forerun.logs.settings import LogSettings, PointSettings
from forerun.study.building.draft.examples import cost_lines, policy_lines
from forerun.study.building.draft.roles import ACTIONS, Candidate, Cast, cast, kind_of, short_name
from forerun.study.building.spec import StudyFile, read_spec
from forerun.study.file import validated
from forerun.study.load import read

MOST_OF_A_KIND = 60  # points of one kind whose values are read
MOST_LISTED = 300
PLACE = "init"


def draft(logs: Sequence[str | Path], folder: Path, options: Mapping[str, Any]) -> str:
    """The text of a study to be saved in `folder`. `options` are settings of its [log] table."""
    settings = validated(LogSettings, {**options, "path": list(logs)}, PLACE)
    catalogue = Catalogue.open(settings, Path(), PLACE, None, Notes())
    points = _points(catalogue)
    kinds = {name: _kind(name, sources[0]) for name, sources in points.items()}
    chosen = cast(_survey(points, kinds, settings))
    paths = [_relative(Path(each).expanduser(), folder) for each in settings.path]
    top = _log_lines(paths, catalogue, options)

    def attempt() -> tuple[list[str], dict[Candidate, str], Reading]:
        names: dict[Candidate, str] = {}
        for each in chosen.members:
            others = {*names.values(), *points} - {each.name}
            names[each] = short_name(each.name, each.kind, others)
        lines = [*_point_lines(chosen, names, points), *_signal_lines(chosen, names)]
        data = tomllib.loads("\n".join(top + lines))
        file = StudyFile({**data, "log": {**data["log"], "path": settings.path}}, None)
        return lines, names, read(file, read_spec(file))

    while True:  # leave out one doubtful guess after another, until the study runs
        try:
            lines, names, reading = attempt()
            break
        except InputError:
            spare = chosen.schedules or chosen.disturbances or chosen.meters or chosen.actions
            if not spare or len(chosen.members) == 1:
                raise
            spare.pop()
    guesses = [each.message for each in reading.findings if each.code.endswith("-guessed")]
    roles = {name: each.kind for each, name in names.items()}
    lines += cost_lines(reading.log, roles) + policy_lines(reading.log, roles)
    return "\n".join([*top, *(f"# guess: {_comment(each)}" for each in guesses), *lines, ""])


def _points(catalogue: Catalogue) -> dict[str, list[Source]]:
    """Each point under the shortest name that means it alone."""
    points, seen = {}, set()
    for source in catalogue.sources:
        spellings = [source.name, *source.aliases] if source.label else [source.name]
        for name in sorted(spellings, key=len) if source not in seen else ():
            try:
                found = catalogue.resolve(name, PointSettings(), PLACE, Notes())
            except InputError:
                continue
            if source in found:
                points[name] = found
                seen.update(found)
                break
    return points


def _kind(name: str, source: Source) -> str:
    kinds = [kind_of(each, source.unit) for each in (name, *source.aliases)]
    return next((kind for kind in kinds if kind not in ("other", "temperature")), kinds[0])


def _survey(
    points: Mapping[str, list[Source]], kinds: Mapping[str, str], settings: LogSettings
) -> list[Candidate]:
    """The points whose values can be read. One column of text must not hide the rest."""
    counts: Counter[str] = Counter()
    wanted = {}
    for name, sources in points.items():
        counts[kinds[name]] += 1
        if counts[kinds[name]] <= (5 if kinds[name] == "other" else MOST_OF_A_KIND):
            wanted[name] = sources
    notes = Notes(lenient=True)
    trends, _ = gather(wanted, {}, settings, False, PLACE, notes)
    candidates = [
        Candidate(name, kinds[name], calibrated(trend, name, PointSettings(), PLACE, notes))
        for name, trend in trends.items()
    ]
    if not any(len(each.values) for each in candidates):
        place = next(iter(points.values()))[0].export.sheet.name if points else PLACE
        raise InputError(
            [*notes.refusals, f"{place}: no column holds numbers. Export it again."][0]
        )
    return [each for each in candidates if len(each.values)]


def _log_lines(paths: list[str], catalogue: Catalogue, options: Mapping[str, Any]) -> list[str]:
    exports = dict.fromkeys(source.export for source in catalogue.sources)
    times = {tuple(each.sheet.head.names[i] for i in each.time) for each in exports}
    lines = [
        "# A study, drafted by `forerun init`. Correct each guess, then run `forerun check` on it.",
        "",
        "[log]",
        f"path = {_toml(paths)}",
    ]
    if len(times) == 1 and "time" not in options:
        lines.append(f"time = {_toml(times.pop())}")
    lines += [f"{key} = {_toml(value)}" for key, value in options.items()]
    if "timezone" not in options:
        lines.append(
            '# timezone = "America/Chicago"  # the building\'s, for UTC or daylight saving'
        )
    return lines


def _settings(point: Candidate, chosen: Cast) -> dict[str, str]:
    """What turns an energy into a power, and a temperature into the states' unit."""
    unit, indoors = point.trend.unit, chosen.states[0].trend.unit if chosen.states else None
    if point.kind in ("heat", "power", "runtime") and is_counter(point.trend):
        return {"reading": "counter"}
    if quantity(unit) == "energy":
        return {"reading": "total"}
    if indoors and unit != indoors and quantity(unit) == quantity(indoors) == "temperature":
        return {"unit": indoors}
    return {}


def _point_lines(
    chosen: Cast, names: Mapping[Candidate, str], points: Collection[str]
) -> list[str]:
    lines = ["", "# Short names for the log's points.", "[points]"]
    for each, name in names.items():
        if settings := _settings(each, chosen):
            table = ", ".join(
                f"{k} = {_toml(v)}" for k, v in {"name": each.name, **settings}.items()
            )
            guess = "  # guess: this turns its energy into a power" if "reading" in settings else ""
            lines.append(f"{name} = {{ {table} }}{guess}")
        elif name != each.name:
            lines.append(f"{name} = {_toml(each.name)}")
    taken, used = set(names.values()), {each.name for each in names}
    unused = [name for name in points if name not in used]
    if unused:
        lines.append("# Not used yet. To use one, remove its # and add its name to [signals].")
    for name in unused[:MOST_LISTED]:
        taken.add(short := short_name(name, "other", taken))
        lines.append(f"# {short} = {_toml(name)}")
    return lines + [f"# ... and {len(unused) - MOST_LISTED:,} more."] * (len(unused) > MOST_LISTED)


def _signal_lines(chosen: Cast, names: Mapping[Candidate, str]) -> list[str]:
    lines = ["", "# guess: every part below was chosen from the points' names.", "[signals]"]
    for part, meaning in (
        ("states", "what the building carries from step to step, such as a zone's temperature"),
        ("meters", "measured results of the action, such as heat"),
        ("disturbances", "what acts on the building from outside"),
        ("schedules", "what rules and costs read, with no physical effect"),
    ):
        listing = ", ".join(_toml(names[each]) for each in getattr(chosen, part))
        lines.append(f"{part} = [{listing}]  # {meaning}")
    lines += [
        "",
        "# What a controller sets. guess: min and max are the logged range.",
        "[signals.actions]",
    ]
    for each in chosen.actions:
        point = PointSettings.model_validate(_settings(each, chosen))
        values = calibrated(each.trend, each.name, point, PLACE, Notes()).values
        low, high = math.floor(np.nanmin(values)), math.ceil(np.nanmax(values))
        bounds = f"min = {low}, max = {max(high, low + 1)}"
        lines.append(f'{names[each]} = {{ {bounds}, kind = "{ACTIONS[each.kind]}" }}')
    if not chosen.actions:
        lines.append("# None was found. `check` runs without one, but `evaluate` needs one:")
        lines.append("# supply_temp = { min = 20, max = 65 }")
    return lines


def _relative(path: Path, folder: Path) -> str:
    """From the study's folder where the two lie together, so that they can be moved together."""
    path, folder = path.parent.resolve() / path.name, folder.resolve()
    near = path.is_relative_to(folder.parent)
    return Path(os.path.relpath(path, folder) if near else path).as_posix()


def _toml(value: Any) -> str:
    if isinstance(value, list | tuple):
        items = [_toml(each) for each in value]
        if len(items) > 2:
            return "[\n" + "".join(f"    {item},\n" for item in items) + "]"
        return items[0] if len(items) == 1 else f"[{', '.join(items)}]"
    text = json.dumps(value, ensure_ascii=False, default=str)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in text)


def _comment(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)
