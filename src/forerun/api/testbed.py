"""Make a log in EnergyPlus, and find what a study's candidates truly cost there."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forerun.core.errors import InputError
from forerun.core.files import staged

if TYPE_CHECKING:
    from forerun.study.spec import Source
    from forerun.testbeds.cases import Case
    from forerun.testbeds.truth import Truth


def testbed_log(
    out: Path | str | None = None, *, like: Path | str | None = None, **settings: Any
) -> "Case":
    """Log a testbed, and write log.csv, study.toml and testbed.json to `out`.

    `settings` are the fields of a Scenario. They change the defaults, or the testbed.json `like`.
    """
    from forerun.testbeds.cases import make_case
    from forerun.testbeds.scenario import Scenario

    if "weather" in settings:
        settings["weather"] = _weather(settings["weather"])
    if "logger" in settings:
        settings.setdefault("rule", None)
    case = make_case((Scenario.read(like) if like else Scenario()).changed(**settings))
    if out is not None:
        with staged(Path(out), retire=["truth.json"]) as folder:
            for name, text in case.files().items():
                (folder / name).write_text(text, encoding="utf-8")
    return case


def testbed_truth(
    study: "Source",
    out: Path | str | None = None,
    *,
    testbed: Path | str | None = None,
    weather: Path | str | None = None,
    policies: Mapping[str, Any] | None = None,
) -> "Truth":
    """Run the study's candidates, or else `policies`, and write truth.json to `out`.

    `testbed` is the testbed.json that was written with the log, and by default lies beside it.
    """
    from forerun.study.building import BuildingStudy
    from forerun.study.load import load_study
    from forerun.testbeds.cases import SCENARIO_FILE
    from forerun.testbeds.scenario import Scenario
    from forerun.testbeds.truth import true_costs

    loaded = load_study(study, policies=policies)
    if not isinstance(loaded, BuildingStudy):
        raise InputError(f"{study}: the testbeds are buildings, and this study has [transitions].")
    if testbed is None:
        files = sorted(loaded.inputs, key=lambda file: file.suffix == ".toml")
        beside = [file.with_name(SCENARIO_FILE) for file in files] or [Path(SCENARIO_FILE)]
        testbed = next(filter(Path.exists, beside), beside[0])
    truth = true_costs(
        loaded, Scenario.read(testbed), weather=_weather(weather) if weather else None
    )
    if out is not None:
        with staged(Path(out)) as folder:
            (folder / "truth.json").write_text(truth.model_dump_json(indent=1) + "\n", "utf-8")
    return truth


def _weather(name: Path | str) -> str:
    """A file's full path, so that testbed.json holds from any folder."""
    return str(Path(name).resolve() if Path(name).is_file() else name)
