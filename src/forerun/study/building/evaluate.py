"""The `evaluate` job for a building."""

from pathlib import Path
from typing import Literal

from threadpoolctl import threadpool_limits

from forerun.core.charts import Chart, Table
from forerun.core.errors import InputError, suggest
from forerun.core.findings import Finding
from forerun.dynamics.arx import choose_order, fit_arx
from forerun.estimators.building.arx import approximate_model
from forerun.study.building.reference import Logged, Reference
from forerun.study.building.screened import screened
from forerun.study.building.study import BuildingStudy
from forerun.study.building.summary import build_result
from forerun.study.result import Result

METHODS = ("replay", "arx")
ORDER, REFITS, MAX_REFITS = 12, 100, 100_000


def check_method(method: str | None) -> str:
    name = (method or METHODS[0]).lower()
    if name == "fqe":
        raise InputError(
            "The method fqe was removed for buildings, since it could never show a saving. "
            'Drop --method fqe, or method="fqe" in Python, to use the default, replay.'
        )
    if name not in METHODS:
        raise InputError(f"There is no method {method!r} for this job. {suggest(name, METHODS)}")
    return name


def evaluate(
    study: BuildingStudy,
    method: str | None = None,
    bootstrap: int | None = None,
    seed: int = 0,
    weather: str | Path | None = None,
    discount: float | None = None,
    order: int | Literal["auto"] | None = None,
) -> Result:
    """Each candidate's costs, intervals and verdict. `bootstrap` is the number of refits."""
    method = check_method(method)
    if not study.policies or not study.costs:
        lack = "[policies.NAME] table for each candidate" if study.costs else "[costs] table"
        raise InputError(f"{study.title}: there is nothing to evaluate. Add a {lack}.")
    if bootstrap is not None and not 2 <= bootstrap <= MAX_REFITS:
        raise InputError(f"bootstrap must be from 2 to {MAX_REFITS:,}, not {bootstrap}.")
    if method != "arx" and (discount, order) != (None, None):
        raise InputError("discount and order are settings of the method arx. Add --method arx.")
    if method != "replay" and weather is not None:
        raise InputError("Only the method replay evaluates under other weather. Drop --method.")
    study = screened(study)
    if method == "arx":
        return _arx(study, bootstrap or REFITS, seed, 1.0 if discount is None else discount, order)
    return _replay(study, bootstrap, seed, weather)


@threadpool_limits.wrap(1)
def _arx(
    study: BuildingStudy, refits: int, seed: int, discount: float, order: int | str | None
) -> Result:
    if not 0 < discount <= 1:
        raise InputError(f"The discount must be above 0 and at most 1, not {discount}.")
    lags = choose_order(study.log) if order == "auto" else ORDER if order is None else int(order)
    models = fit_arx(study.log, lags, refits, seed)
    found = approximate_model(study.log, models, study.policies, study.costs, discount)
    message = (
        f"This is the published method, with an ARX model of order {lags}. Its intervals cover "
        "only the noise in that model's parameters and often miss the truth, and it does not test "
        "whether the log can answer. Base decisions on the default method, replay."
    )
    warning = Finding("published-method", message, "warning")
    reference = Logged(study.log, study.costs, discount)
    return build_result(study, reference, found, study.log, method="arx", findings=[warning])


def _replay(
    study: BuildingStudy, members: int | None, seed: int, weather: str | Path | None
) -> Result:
    from forerun.dynamics.fit.building import MEMBERS, fit_building
    from forerun.estimators.building.replay import replay
    from forerun.estimators.building.support import Support
    from forerun.study.building import model_report
    from forerun.study.building.weather import under_weather, years_under

    building = fit_building(study.log, seed, members or MEMBERS)
    evidence = Support.of(building)
    reference: Reference
    findings: list[Finding] = []
    years = {}
    if weather is None:
        log, reference = study.log, Logged(study.log, study.costs)
        found = replay(log, building, study.policies, study.costs, evidence)
    else:
        if study.other_weather is None:
            raise InputError("Other weather needs a log that is read from a file or a frame.")
        other = study.other_weather(path := Path(weather))
        log, reference, found, findings = under_weather(study, evidence, other, path, seed)
        years = years_under(study, evidence, other, path, seed)
    result = build_result(
        study,
        reference,
        found,
        log,
        findings=[*findings, *model_report.model_findings(building, evidence)],
        tables=model_report.model_tables(building, evidence),
        charts=model_report.model_charts(evidence),
    )
    for (name, key), year in years.items():
        if (cost := result.policies[name].costs[key]).estimate is not None:
            cost.year = year
    return result


def support(study: BuildingStudy) -> tuple[list[Finding], list[Chart], list[Table]]:
    """What the model makes of the log, and what questions the log can answer."""
    from forerun.dynamics.fit.building import fit_building
    from forerun.estimators.building.support import Support
    from forerun.study.building import model_report

    building = fit_building(study.log)
    evidence = Support.of(building)
    findings = model_report.model_findings(building, evidence)
    findings += [each.finding() for each in evidence.evidence if each.grade != "clear"]
    tables = model_report.model_tables(building, evidence)
    return findings, model_report.model_charts(evidence), tables
