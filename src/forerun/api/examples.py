"""The runs that need no study of the user's: the demo, and the papers' experiments."""

from importlib import import_module
from importlib.resources import files
from inspect import signature
from pathlib import Path
from typing import Any

from forerun.api import output
from forerun.api.jobs import evaluate
from forerun.api.result import Result
from forerun.api.run import Out, check_seed, checked
from forerun.core.errors import InputError, suggest
from forerun.core.version import __version__
from forerun.study.result import Provenance

EXPERIMENTS = {"building": "building", "lake": "process.lake", "car": "process.car"}  # folders


def demo(out: Out = None) -> Result:
    """Evaluate the bundled example. `out` also gets its study and log, to copy and change."""
    folder, example = checked(out), Path(str(files("forerun") / "demo"))
    result = evaluate(example)
    if folder:
        copies = {name: (example / name).read_bytes() for name in ("study.toml", "log.csv")}
        # A copy that is already there may have been edited, so it stays.
        absent = not any((folder / name).exists() for name in copies)
        output.publish_run({**result.files(), **(copies if absent else {})}, folder, result.job)
    return result


def reproduce(
    experiment: str, out: Out = None, *, seed: int = 0, **options: Any
) -> dict[str, Result]:
    """Rerun a paper's experiment: "building", "lake" or "car". Results are keyed by their folder.

    The building takes the `options` weather, other_weather (cities or EPW files) and days.
    """
    if experiment not in EXPERIMENTS:
        raise InputError(f"{experiment!r} is not an experiment. {suggest(experiment, EXPERIMENTS)}")
    check_seed(seed)
    folder = checked(out)
    module = import_module(f"forerun.testbeds.{EXPERIMENTS[experiment]}.reproduction")
    function = getattr(module, f"reproduce_{experiment}")
    options = {name: value for name, value in options.items() if value is not None}
    for name in options.keys() - signature(function).parameters.keys():
        raise InputError(f"The {experiment} experiment has no option {name}. Leave it out.")
    given = {name: Path(str(value)).name for name, value in sorted(options.items())}
    results = {}
    for name, result in function(seed=seed, **options).items():
        result.provenance = Provenance(version=__version__, seed=seed, options=given)
        results[name] = Result.of(result).save(folder / name) if folder else Result.of(result)
    return results
