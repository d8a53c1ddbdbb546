"""The `init` job: a commented study that runs, drafted from a user's exports."""

import json
import math
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.dynamics.system.system import System
from forerun.logs.log import Log
from forerun.logs.notes import Notes
from forerun.logs.points.catalogue import Catalogue
from forerun.logs.read import Reading
from forerun.logs.settings import LogSettings
from forerun.study.building.draft.examples import cost_lines, policy_lines
from forerun.study.building.draft.plant import doubted, equipment_lines, quantity_lines, read_plant
from forerun.study.building.draft.points import Entry, Settings, entry
from forerun.study.building.draft.roles import ACTIONS, Cast, cast, short_name
from forerun.study.building.draft.survey import PLACE, Candidate, survey
from forerun.study.building.spec import StudyFile, read_spec
from forerun.study.file import validated
from forerun.study.load import read

MOST_LISTED = 300


def draft(logs: Sequence[str | Path], folder: Path, options: Mapping[str, Any]) -> str:
    """The text of a study to be saved in `folder`. `options` are settings of its [log] table."""
    settings, notes = validated(LogSettings, {**options, "path": list(logs)}, PLACE), Notes()
    catalogue = Catalogue.open(settings, Path(), PLACE, None, notes)
    candidates = survey(catalogue, settings)
    chosen = cast(candidates)
    paths = [_relative(Path(each).expanduser(), folder) for each in settings.path]
    top = _log_lines(paths, catalogue, options)
    names: dict[Candidate, str] = {}
    for each in chosen.members:
        others = {x.name for x in candidates if x is not each}
        names[each] = short_name(each.label, each.kind, {*names.values(), *others})
    entries = {each: entry(each, chosen) for each in chosen.members}

    def attempt() -> Reading:
        lines = [
            _point_line(x, names[x], entries[x].settings | entries[x].meanwhile)
            for x in chosen.members
        ]
        data = tomllib.loads("\n".join([*top, "[points]", *lines, *_signal_lines(chosen, names)]))
        file = StudyFile(data, None)
        return read(file, read_spec(file), catalogue)

    while True:  # leave out one doubtful guess after another, until the study runs
        try:
            reading = attempt()
            break
        except InputError as error:
            spare, cause = chosen.members[len(chosen.states) :][::-1], str(error).partition(": ")[2]
            if not spare or len(chosen.members) == 1:
                raise
            blamed = (x for word in re.findall(r"\w+", cause) for x in spare if names[x] == word)
            chosen.leave_out(next(blamed, spare[0]), cause)
    findings = (*notes.findings, *reading.findings)
    guesses = [each.message for each in findings if each.code.endswith("-guessed")]
    guesses += [x.message for x in findings if x.code == "partial-overlap" and x.severity != "note"]
    roles = {names[each]: each.kind for each in chosen.members}
    billed = [names[each] for each in chosen.billed]
    lines = [*top, *(f"# guess: {_comment(each)}" for each in guesses)]
    lines += _point_lines(chosen, names, entries) + _unused_lines(chosen, names, candidates)
    system = read_plant(reading.log)
    lines += _signal_lines(chosen, names, reading.log, system)
    lines += quantity_lines(reading.log, system, roles) + equipment_lines(reading.log, system)
    bounds = {names[each]: _bounds(reading.log.columns[names[each]]) for each in chosen.actions}
    log = replace(reading.log, signals=replace(reading.log.signals, actions=bounds))
    lines += cost_lines(log, roles, billed) + policy_lines(log, roles)
    return "\n".join([*lines, ""])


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


def _point_line(point: Candidate, name: str, settings: Settings) -> str:
    settings = ({"file": point.file} if point.file else Settings()) | settings
    table = ", ".join(f"{k} = {_toml(v)}" for k, v in {"name": point.name, **settings}.items())
    return f"{name} = {{ {table} }}" if settings else f"{name} = {_toml(point.name)}"


def _point_lines(
    chosen: Cast, names: Mapping[Candidate, str], entries: Mapping[Candidate, Entry]
) -> list[str]:
    lines = ["", "# Short names for the log's points.", "[points]"]
    for each in chosen.members:
        name, settings, remark = names[each], entries[each].settings, entries[each].remark
        if name != each.name or settings or remark or each.file:
            lines.append(
                _point_line(each, name, settings) + f"  # {_comment(remark)}" * bool(remark)
            )
    return lines


def _unused_lines(
    chosen: Cast, names: Mapping[Candidate, str], candidates: Sequence[Candidate]
) -> list[str]:
    """Every other point. Those that would have had a part come first, with the reason."""
    members, taken = set(chosen.members), set(names.values())
    unused = [each for each in candidates if each not in members]
    wanted = {x for x in unused if x.left_out and x.kind not in ("other", "temperature")}
    lines = ["# Not used yet. To use one, remove its # and add its name to [signals]."] * bool(
        unused
    )
    for each in sorted(unused, key=lambda each: each not in wanted)[:MOST_LISTED]:
        taken.add(short := short_name(each.label, "other", taken))
        why = (
            f"  # {'left out: ' * (each in wanted)}{_comment(each.left_out)}"
            if each.left_out
            else ""
        )
        lines.append(f"# {_point_line(each, short, {})}{why}")
    return lines + [f"# ... and {len(unused) - MOST_LISTED:,} more."] * (len(unused) > MOST_LISTED)


def _signal_lines(
    chosen: Cast,
    names: Mapping[Candidate, str],
    log: Log | None = None,
    system: System | None = None,
) -> list[str]:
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
        low, high = _bounds(each.values if log is None else log.columns[names[each]])
        bounds = f"min = {low}, max = {high}"
        name, kind = names[each], ACTIONS[each.kind]
        lines.append(
            f'{name} = {{ {bounds} }}  # guess: by its name kind = "{kind}", but not by its values'
            if doubted(system, name, kind)
            else f'{name} = {{ {bounds}, kind = "{kind}" }}'
        )
    if not chosen.actions:
        lines.append("# None was found. `check` runs without one, but `evaluate` needs one:")
        lines.append("# supply_temp = { min = 20, max = 65 }")
    return lines


def _bounds(values: np.ndarray) -> tuple[int, int]:
    low = math.floor(values.min())
    return low, max(math.ceil(values.max()), low + 1)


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
