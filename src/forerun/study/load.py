"""From a study file to a study that is ready to run."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from forerun.core.errors import InputError
from forerun.core.expressions import Expression
from forerun.core.signals import CLOCK
from forerun.study.building.costs import Context, build_costs, power_signals
from forerun.study.building.equipment import build_parts
from forerun.study.building.migrations import migrated
from forerun.study.building.spec import BuildingSpec, Source, StudyFile, read_spec
from forerun.study.building.study import BuildingStudy, Learning
from forerun.study.policies import PolicySpec, as_spec
from forerun.study.policy_loading import build_policy

if TYPE_CHECKING:
    from forerun.logs.read import Reading
    from forerun.study.process.study import ProcessStudy


def load_study(
    source: Source, log: Any = None, policies: Mapping[str, Any] | None = None
) -> "BuildingStudy | ProcessStudy":
    """`log` is a frame or a path to read in place of the study's own. `policies` replace its own.

    A study that could not be evaluated, for want of a state, an action or a cost, is refused.
    """
    file = StudyFile.open(source)
    if file.is_process:
        from forerun.study.process.study import load_process

        return load_process(dict(file.data), file.name, file.folder, log, policies)
    spec = read_spec(file)
    if lack := lacking(spec):
        raise InputError(f"{file.name}: {lack}")
    if policies is not None:
        signals = spec.signals.resolved
        given = {
            name: as_spec(each, signals, f"policies.{name}") for name, each in policies.items()
        }
        spec = spec.model_copy(update={"policies": given})
    return assemble(file, spec, read(file, spec, log))


def lacking(spec: BuildingSpec) -> str | None:
    """What a study must add before a controller can be judged on it."""
    if not spec.signals.states:
        return '[signals] names no state. Add the zone\'s temperature: states = ["zone_temp"].'
    if not spec.signals.actions:
        return (
            "[signals] names no action. Add what a controller sets: "
            "actions = { supply_temp = { min = 20, max = 65 } }."
        )
    if not spec.costs:
        return '[costs] is empty. Add one, such as energy = { kind = "kwh", power = "heat_kw" }.'
    return None


def read(file: StudyFile, spec: BuildingSpec, log: Any = None) -> "Reading":
    """The study's log."""
    from forerun.logs.read import Recipe, read_log

    signals = replace(spec.signals.resolved, quantities=spec.quantities)
    costs, _ = build_costs(spec.costs, {}, Context(signals, None), file.name)
    expressions = [cost.expression for cost in costs.values()]
    for name, policy in spec.policies.items():
        expressions += _expressions(policy, spec, f"{file.name}: policies.{name}")
    parts = build_parts(spec.equipment, signals, None, file.name)
    expressions += [control for part in parts for control in part.controls.values()]
    clock = _reads_clock(expressions)
    powers = power_signals(spec.costs.values())
    recipe = Recipe(spec.log, spec.points, signals, file.folder, file.name, clock, powers)
    return read_log(recipe, log)


def assemble(file: StudyFile, spec: BuildingSpec, reading: "Reading") -> BuildingStudy:
    from forerun.logs.other_weather import other_weather
    from forerun.study.building.explain.signals import units

    log = reading.log
    log = replace(log, equipment=build_parts(spec.equipment, log.signals, log.step, file.name))
    counted = (name for name, each in spec.points.items() if each.reading in ("counter", "total"))
    log = replace(log, counters=tuple(counted))
    context = Context(log.signals, log.step, spec.currency, units(log))
    costs, limits = build_costs(spec.costs, spec.limits, context, file.name)
    policies, rules = {}, {}
    inputs = [*filter(None, [file.path]), *reading.inputs]
    for name, policy in spec.policies.items():
        place = f"{file.name}: policies.{name}"
        policies[name] = build_policy(policy, place, log, file.folder)
        if policy.kind == "rule":
            rules[name] = policy.expressions(log.signals, place, log.step)
        inputs += policy.files(file.folder)
    _, notes = migrated(file.data)
    options = dict(spec.learn)
    minimised = tuple(dict.fromkeys(options.pop("minimise")))
    return BuildingStudy(
        title=spec.title or file.title,
        log=log,
        costs=costs,
        limits=limits,
        policies=policies,
        rules=rules,
        reading=reading,
        descriptions={name: policy.description for name, policy in spec.policies.items()},
        minimise=next(iter(minimised), None),
        findings=reading.findings,
        inputs=tuple(dict.fromkeys(inputs)),
        learn=Learning(minimised[1:], **options, notes=notes),
        other_weather=partial(other_weather, reading),
    )


def _expressions(policy: PolicySpec, spec: BuildingSpec, place: str) -> list[Expression]:
    signals = spec.signals.resolved
    features = policy.features(signals, place).values()
    return [*policy.expressions(signals, place), *(each for group in features for each in group)]


def _reads_clock(expressions: Iterable[Expression]) -> bool:
    return any(read.signal in CLOCK for each in expressions for read in each.reads)
