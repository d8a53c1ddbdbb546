"""Findings and experiments, with what many candidates share said once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from forerun.core.findings import Experiment, Finding
from forerun.report.figures import count, some
from forerun.study.result import Result

_SEVERITIES = ("refusal", "warning", "note")


def grouped(findings: Iterable[Finding]) -> list[Finding]:
    """Findings, gravest first, each ending with which candidates it is about."""
    groups = defaultdict(list)
    for each in findings:
        pattern = each.message.replace(each.policy, "\0") if each.policy else each.message
        groups[_SEVERITIES.index(each.severity), bool(each.policy), each.code, pattern].append(each)
    ordered = (groups[key] for key in sorted(groups, key=lambda key: key[:2]))
    return [replace(group[0], message=group[0].message + _about(group)) for group in ordered]


def experiments(result: Result) -> dict[str, list[str]]:
    """Each proposed experiment in words, with the candidates that it would settle."""
    plans = defaultdict(list)
    units = {each.name: each.unit for each in result.timeline.trends} if result.timeline else {}
    for name, policy in result.policies.items():
        if steps := [_instruction(it, units.get(it.signal, "")) for it in policy.experiments]:
            plans[" ".join(steps)].append(name)
    return plans


def _about(group: list[Finding]) -> str:
    names = list(dict.fromkeys(each.policy for each in group if each.policy))
    if names and names[0] in group[0].message:
        return f" The same goes for {some(names[1:])}." if names[1:] else ""
    return f" This is about {some(names)}." if names else ""


def _instruction(plan: Experiment, unit: str) -> str:
    size = f"{plan.size:g} {unit}".strip()
    return (
        f"For {count(plan.days, 'day')}, add ±{size} to {plan.signal}, and draw the sign at random "
        f"every {plan.hold_hours:g} h."
    )
