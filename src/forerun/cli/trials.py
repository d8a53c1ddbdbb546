"""The commands that plan a trial and measure its saving."""

from pathlib import Path
from typing import Annotated

from typer import Option

import forerun
from forerun.cli import finish, progress
from forerun.cli.options import Out, Seed, Study

TIME = 'A local date or time, such as 2024-08-20 or "2024-08-20 06:00".'
HOURS = 'When an experiment may act, such as "mon-fri 18:00-06:00". May be repeated.'


def trial(
    study: Study,
    start: Annotated[str, Option(metavar="DATE", help=TIME)],
    out: Out,
    policy: Annotated[
        str | None, Option(metavar="NAME", help="The candidate to try against today's controller.")
    ] = None,
    action: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="An action whose effect the log does not show. May be repeated."
        ),
    ] = None,
    days: Annotated[
        int | None, Option(metavar="N", help="By default 28, or what an experiment needs.")
    ] = None,
    hours: Annotated[list[str] | None, Option(metavar="PERIOD", help=HOURS)] = None,
    seed: Seed = 0,
) -> None:
    """Plan a randomised trial of a candidate, or the experiment that lets the log answer."""
    with progress.shown():
        result = forerun.trial(
            study,
            start=start,
            policy=policy,
            action=action,
            days=days,
            hours=hours,
            out=out,
            seed=seed,
        )
    finish.show(result, out)
    finish.paths("Schedule", [out / "schedule.csv"])
    finish.paths("Work order", [out / "work_order.html"])


def verify(
    study: Study,
    out: Out,
    schedule: Annotated[
        Path | None, Option(metavar="FILE", help="The trial's schedule: start, end and policy.")
    ] = None,
    split: Annotated[
        str | None,
        Option(metavar="TIME", help=f"With no trial: when the controller changed. {TIME}"),
    ] = None,
    policy: Annotated[
        str | None, Option(metavar="NAME", help="The candidate that ran after --split.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Measure the saving, from a trial or from before and after a change."""
    with progress.shown():
        result = forerun.verify(
            study, schedule=schedule, split=split, policy=policy, out=out, seed=seed
        )
    finish.show(result, out)
