"""Make a log in EnergyPlus, and find what a study's candidates truly cost there."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from forerun.api import output
from forerun.api.run import Out, checked, open_study
from forerun.core.errors import InputError
from forerun.study.building.spec import Source
from forerun.study.building.study import BuildingStudy
from forerun.study.load import load_study
from forerun.testbeds.cases import SCENARIO_FILE, Case, make_case
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.truth import Truth, true_costs

TRUTH_FILE = "truth.json"


def testbed_log(out: Out = None, *, like: Path | str | None = None, **settings: Any) -> Case:
    """Log a testbed, and write log.csv, study.toml and testbed.json to `out`.

    `settings` are the fields of a Scenario. They change the defaults, or the testbed.json `like`.
    """
    folder = checked(out)
    if "weather" in settings:
        settings["weather"] = _weather(settings["weather"])
    if "logger" in settings:
        settings.setdefault("rule", None)
    case = make_case((Scenario.read(like) if like else Scenario()).changed(**settings))
    if folder:
        _write(case.files(), folder, retire=[TRUTH_FILE])
    return case


def testbed_truth(
    study: Source,
    log: Any = None,
    *,
    policies: Mapping[str, Any] | None = None,
    out: Out = None,
    testbed: Path | str | None = None,
    weather: Path | str | None = None,
) -> Truth:
    """Run the study's candidates, and any further `policies`, and write truth.json to `out`.

    `testbed` is the testbed.json that was written with the log, and by default lies beside it.
    """
    folder, file = checked(out), open_study(study)
    loaded = load_study(
        study, log, {**file.data.get("policies", {}), **policies} if policies else None
    )
    if not isinstance(loaded, BuildingStudy):
        raise InputError(f"{file.name}: testbeds are buildings, and this study has [transitions].")
    if testbed is None:
        folders = [*(path.parent for path in loaded.inputs if path != file.path), file.folder]
        beside = [each / SCENARIO_FILE for each in folders]
        testbed = next(filter(Path.exists, beside), beside[0])
    truth = true_costs(
        loaded, Scenario.read(testbed), weather=_weather(weather) if weather else None
    )
    if folder:
        _write({TRUTH_FILE: truth.model_dump_json(indent=1) + "\n"}, folder, retire=[])
    return truth


def _write(texts: Mapping[str, str], folder: Path, retire: list[str]) -> None:
    """A study may have been edited, so whatever is replaced is kept."""
    files = {name: text.encode() for name, text in texts.items()}
    if not output.holds(folder, files):
        output.publish(files, folder, retire, lambda path: False)


def _weather(name: Path | str) -> str:
    """A file's full path, so that testbed.json holds from any folder."""
    path = Path(name).expanduser()
    return str(path.resolve() if path.is_file() else name)
