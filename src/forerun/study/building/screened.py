"""A study as the jobs that fit a model see it: with its meters and days screened."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from forerun.study.building.study import BuildingStudy

if TYPE_CHECKING:
    from forerun.logs.other_weather import OtherWeather


def screened(study: BuildingStudy) -> BuildingStudy:
    from forerun.dynamics.screening.screen import screen

    log, kept, findings = screen(study.log)
    read = study.other_weather

    def on_kept_rows(path: Path) -> "OtherWeather":
        assert read
        other = read(path)
        return replace(other, log=other.log.select(kept)) if other.same_rows else other

    return replace(
        study,
        log=log,
        findings=(*study.findings, *findings),
        other_weather=on_kept_rows if read and not kept.all() else read,
    )
