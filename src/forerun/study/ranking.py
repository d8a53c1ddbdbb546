"""The order of a result's candidates."""

from collections.abc import Mapping

from forerun.study.result import PolicyResult

VERDICT_ORDER = {"pass": 0, None: 0, "undecided": 1, "fail": 2}


def rank(policies: Mapping[str, PolicyResult], cost: str) -> list[str]:
    """Number the candidates by verdict, then by `cost`. Those without a figure get no rank."""
    keys = {
        name: (VERDICT_ORDER[policy.verdict], value)
        for name, policy in policies.items()
        if (value := policy.costs[cost].estimate) is not None
    }
    ranked = sorted(keys, key=keys.__getitem__)
    for place, name in enumerate(ranked, 1):
        policies[name].rank = place
    return [*ranked, *(name for name in policies if name not in keys)]
