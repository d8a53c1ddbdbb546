"""forerun testbed: make a log, or a candidate's true costs, in EnergyPlus."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import forerun
from forerun.core.errors import InputError

app = typer.Typer(
    help="Make a log, or a candidate's true costs, in EnergyPlus.", no_args_is_help=True
)

PLANT = (
    "radiant (the default), slab, heater, valve, thermostat, office, chilled, chilled_valve or "
    "office_cooling; or a whole system: rooftop, rooftop_heat_pump, vav, ventilation, humid, "
    "radiators, open_radiators or floor."
)
WEATHER = "An EPW file, or a city that comes with EnergyPlus, such as newark."
DITHER = "Experiment"


@app.command()
def log(
    out: Annotated[Path, Option(help="The folder for log.csv, study.toml and testbed.json.")],
    plant: Annotated[str | None, Option(help=PLANT)] = None,
    weather: Annotated[str | None, Option(help=f"{WEATHER} By default, chicago.")] = None,
    logger: Annotated[str | None, Option(help="p, pi, on-off, reset or schedule.")] = None,
    start: Annotated[str | None, Option(help="The first day, as MM-DD.")] = None,
    days: Annotated[int | None, Option(help="The log's length. By default, 90.")] = None,
    zoning: Annotated[
        str | None,
        Option(help="mean (one temperature), zones (one each) or separate (an action each too)."),
    ] = None,
    seed: Annotated[int | None, Option(help="For the noise, the gains and the gaps.")] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", help="Any other setting, as building.mass=1.5 or hvac.prototype=shop."),
    ] = None,
    like: Annotated[Path | None, Option(help="Start from this testbed.json.")] = None,
    dither: Annotated[
        float | None,
        Option(help="Add plus or minus this much to the logger's action.", rich_help_panel=DITHER),
    ] = None,
    hold_hours: Annotated[
        float | None, Option(help="Hours between draws. By default, 2.", rich_help_panel=DITHER)
    ] = None,
    dither_days: Annotated[
        int | None, Option(help="Only in this many last days of the log.", rich_help_panel=DITHER)
    ] = None,
) -> None:
    """Run a building under its logging controller, and write the log with a ready study."""
    settings = _given(
        plant=plant,
        weather=weather,
        logger=logger,
        start=start,
        days=days,
        zoning=zoning,
        seed=seed,
    )
    if experiment := _given(size=dither, hold_hours=hold_hours, days=dither_days):
        if dither is None:
            raise InputError("--hold-hours and --dither-days need --dither, the experiment's size.")
        settings["dither"] = experiment
    for change in changes or ():
        _set(settings, change)
    case = forerun.testbed_log(out, like=like, **settings)
    typer.echo(f"Wrote {len(case.log):,} rows and {len(case.candidates)} candidates to {out}")


@app.command()
def truth(
    study: Annotated[Path, Argument(help="A study of a log that `forerun testbed log` wrote.")],
    out: Annotated[Path | None, Option(help="The folder for truth.json.")] = None,
    weather: Annotated[str | None, Option(help=f"Run under other weather. {WEATHER}")] = None,
    testbed: Annotated[
        Path | None, Option(help="The log's testbed.json, if it is not beside the log.")
    ] = None,
) -> None:
    """Run each of a study's candidates in the building that made its log."""
    from forerun.report.terminal import plain, print_table

    found = forerun.testbed_truth(study, out=out, testbed=testbed, weather=weather)
    rows = [
        [name, *(f"{value:.5g}" for value in costs.values()), found.verdicts.get(name) or ""]
        for name, costs in [("(logging controller)", found.baseline), *found.policies.items()]
    ]
    columns = ["candidate", *found.baseline, "verdict"]
    print_table(columns, (map(plain, row) for row in rows), "True costs, a day")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _set(settings: dict[str, Any], change: str) -> None:
    key, equals, value = (part.strip() for part in change.partition("="))
    group, dot, name = key.partition(".")
    if equals and group == "setpoints" and not dot:
        settings[group] = value.split(",")
    elif equals and dot and group in ("building", "hvac", "quality", "rule"):
        settings.setdefault(group, {})[name] = value.split(",") if key == "hvac.curve" else value
    else:
        raise InputError(
            f"--set {change!r}: write building.NAME=VALUE, hvac.NAME=VALUE, quality.NAME=VALUE, "
            "rule.ACTION=EXPRESSION or setpoints=21,17."
        )
