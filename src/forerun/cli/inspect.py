"""The commands that come before an evaluation."""

import re
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import forerun
from forerun.cli import finish, progress
from forerun.cli.options import Study
from forerun.core.errors import InputError

OPEN = "What an export can leave open"
SHOWN = 8
Setting = str | None


def _option(metavar: str, meaning: str) -> object:
    return Option(metavar=metavar, help=meaning, rich_help_panel=OPEN)


def init(
    logs: Annotated[
        list[Path], Argument(metavar="LOG", help="CSV, xlsx or Parquet exports, or their folder.")
    ],
    out: Annotated[
        Path, Option(metavar="FILE", help="The study to write, or its folder. Never replaced.")
    ] = Path("study.toml"),
    timezone: Annotated[Setting, _option("ZONE", "The building's, such as Europe/Oslo.")] = None,
    date_order: Annotated[Setting, _option("ORDER", "dmy, mdy or ymd.")] = None,
    year: Annotated[int | None, _option("YEAR", "For dates that have none.")] = None,
    decimal: Annotated[Setting, _option("MARK", "A comma or a point.")] = None,
    encoding: Annotated[Setting, _option("NAME", "Such as utf-16 or cp1252.")] = None,
    time: Annotated[Setting, _option("COLUMN", "The column of time stamps.")] = None,
    point: Annotated[Setting, _option("COLUMN", "In a long export, the points' names.")] = None,
    value: Annotated[Setting, _option("COLUMN", "In a long export, their values.")] = None,
    sheet: Annotated[Setting, _option("NAME", "The sheet of a workbook.")] = None,
    short_rows: Annotated[Setting, _option("keep", "Rows may lack their last cells.")] = None,
) -> None:
    """Draft a commented study.toml from your exports."""
    from forerun.api.inspect import study_path
    from forerun.report.terminal import plain, say

    settings = {"timezone": timezone, "date_order": date_order, "year": year, "decimal": decimal}
    settings |= {"encoding": encoding, "time": time, "point": point, "value": value}
    settings |= {"sheet": sheet, "short_rows": short_rows}
    try:
        text = forerun.init(logs, out, **settings)
    except InputError as error:
        named = [x for x in settings if re.search(rf"\[log\] {x}\b|\b{x} = ", str(error))]
        if not named:
            raise
        option = named[0].replace("_", "-")
        raise InputError(f"{error} With init, give it as the option --{option}.") from None
    for line in text.splitlines():
        if re.match(r"(states|meters|disturbances|schedules) = \[.+\]  #|\w+ = \{ min", line):
            say(plain(("action " if "{ min" in line else "") + line.partition("  #")[0]))
    for mark, title in (("left out", "Left out"), ("to do", "To settle before a run")):
        found = re.findall(rf"^(?:# )?(\w+) = .*  # {mark}: (.*)$", text, re.MULTILINE)
        for name, why in found[:SHOWN]:
            say(plain(f"{title}: {name}: {why}"))
        if len(found) > SHOWN:
            say(plain(f"{title}: {len(found) - SHOWN:,} more, each with its reason in the study."))
    if "# Not used yet" in text:
        say(plain("The points that were given no part are listed under [points]."))
    path = str(study_path(out))
    say(plain(f"\nWrote {path}. Correct the lines marked `guess`, then run: ", "bold"))
    say(plain(f"forerun check {shlex.quote(path)}"))


def check(
    study: Study,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write a report, with charts, here.")
    ] = None,
) -> None:
    """Say what was read, what is wrong with it, and what it can support."""
    with progress.shown():
        result = forerun.check(study, out=out)
    finish.show(result, out)
