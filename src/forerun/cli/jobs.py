"""The commands that run a job. The API is imported on use, so that help comes at once."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import forerun
from forerun.cli import finish, progress
from forerun.cli.options import GATE, Out, Redo, Scheduler, Seed, Studies, Study, Workers
from forerun.core.errors import InputError

ARX = "The method arx"
METHODS = (
    "For a building: replay (the default) or arx. For transitions: fqe (the default), model, "
    "is, pdis, wis, pdwis, dr, wdr or magic."
)
WEATHER = "An EPW file, or a city that comes with EnergyPlus."


def demo(out: Out = Path("forerun-demo")) -> None:
    """Evaluate a bundled example."""
    with progress.shown():
        result = forerun.demo(out)
    finish.show(result, out)


def evaluate(
    studies: Studies,
    out: Out,
    method: Annotated[str | None, Option(metavar="M", help=METHODS)] = None,
    bootstrap: Annotated[
        int | None, Option(metavar="B", help="Resamples behind each interval.")
    ] = None,
    seed: Seed = 0,
    weather: Annotated[
        Path | None,
        Option(metavar="FILE", help="Evaluate under the weather of an EPW file or another log."),
    ] = None,
    discount: Annotated[
        float | None,
        Option(metavar="G", help="For each step of a day. By default, 1.", rich_help_panel=ARX),
    ] = None,
    order: Annotated[
        str | None,
        Option(metavar="N", help="State lags, or auto. By default, 12.", rich_help_panel=ARX),
    ] = None,
    gate: Annotated[
        bool,
        Option(
            "--gate",
            help="Exit 1 if a candidate fails, or else 3 if one is undecided.",
            rich_help_panel=GATE,
        ),
    ] = False,
    gate_on: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="The same, on this candidate alone.", rich_help_panel=GATE),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    redo: Redo = False,
) -> None:
    """Estimate every candidate's costs and give a verdict."""
    options: dict[str, Any] = {"method": method, "bootstrap": bootstrap, "seed": seed}
    options |= {"weather": weather, "discount": discount, "order": _order(order)}
    results = _run("evaluate", studies, out, options, workers, scheduler, redo)
    if gate or gate_on:
        finish.gate(results, gate_on or ())


def backtest(
    study: Study,
    split: Annotated[
        str, Option(metavar="TIME", help='A local time, such as 2024-08-20 or "2024-08-20 06:00".')
    ],
    policy: Annotated[str, Option(metavar="NAME", help="The candidate that ran after TIME.")],
    out: Out,
    method: Annotated[str | None, Option(metavar="M", help="replay (the default) or arx.")] = None,
    seed: Seed = 0,
) -> None:
    """Fit before TIME, predict NAME's costs after it, and compare with what was measured."""
    with progress.shown():
        result = forerun.backtest(
            study, split=split, policy=policy, out=out, method=method, seed=seed
        )
    finish.show(result, out)


def imitate(
    study: Study,
    out: Out,
    epochs: Annotated[
        int | None, Option(metavar="N", help="Passes over the log. By default, 30.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Pretrain LSTM policies on the log, with a checkpoint at each epoch."""
    with progress.shown():
        result = forerun.imitate(study, out=out, epochs=epochs, seed=seed)
    finish.show(result, out)


def learn(
    studies: Studies,
    out: Out,
    seed: Seed = 0,
    gate: Annotated[
        bool,
        Option("--gate", help="Exit 1 unless a controller is certified.", rich_help_panel=GATE),
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    redo: Redo = False,
) -> None:
    """Learn a policy that minimises one cost within the limits."""
    results = _run("learn", studies, out, {"seed": seed}, workers, scheduler, redo)
    if gate:
        finish.gate(results)


def export(
    controller: Annotated[Path, Argument(help="A folder that learn or imitate wrote.")],
    file: Annotated[Path, Argument(help="The ONNX file to write.")],
) -> None:
    """Write a building's controller as ONNX."""
    if file.suffix.lower() != ".onnx":
        raise InputError(f"{file}: give a file name that ends in .onnx.")
    loaded = forerun.load_controller(controller)
    if not hasattr(loaded, "to_onnx"):
        raise InputError(f"{controller}: only a building's controller can be written as ONNX.")
    loaded.to_onnx(file)


def reproduce(
    experiment: Annotated[Literal["building", "lake", "car"], Argument(help="Which to run.")],
    out: Out,
    seed: Seed = 0,
    weather: Annotated[str | None, Option(help=f"Building: the log's weather. {WEATHER}")] = None,
    other_weather: Annotated[
        str | None, Option(help=f"Building: the weather to test the model on. {WEATHER}")
    ] = None,
    days: Annotated[int | None, Option(help="Building: the log's length. By default, 90.")] = None,
) -> None:
    """Rerun a paper's experiment."""
    with progress.shown():
        results = forerun.reproduce(
            experiment, out, seed=seed, weather=weather, other_weather=other_weather, days=days
        )
    for name, result in results.items():
        finish.show(result, out / name)


def _run(
    job: str,
    studies: list[Path],
    out: Path,
    options: dict[str, Any],
    workers: int | None,
    scheduler: str | None,
    redo: bool,
) -> "dict[str, forerun.Result]":
    if len(studies) == 1 and scheduler is None:
        with progress.shown():
            result = getattr(forerun, job)(studies[0], out=out, **options)
        finish.show(result, out)
        return {str(studies[0]): result}
    with progress.shown():
        run_many = getattr(forerun, f"{job}_many")
        portfolio = run_many(
            studies, out, workers=workers, scheduler=scheduler, redo=redo, **options
        )
    finish.show_many(portfolio, out)
    return portfolio.results


def _order(text: str | None) -> Any:
    if text is None or text.lower() == "auto":
        return text and "auto"
    try:
        return int(text)
    except ValueError:
        raise InputError(f"--order: give a whole number or auto, not {text!r}.") from None
