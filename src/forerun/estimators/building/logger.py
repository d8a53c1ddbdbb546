"""The logging controller as a policy, for days on which the log does not say what it would do."""

from collections.abc import Mapping
from dataclasses import replace

import jax
import numpy as np

from forerun.core.policy import Policy
from forerun.core.signals import Read, as_logged
from forerun.dynamics.fit.building import Building
from forerun.estimators.building.formulas import combine
from forerun.logs.log import Log
from forerun.policies.rules import Rule


def among(log: Log, policies: Mapping[str, Policy]) -> Policy | None:
    """A rule that gives every logged action, if the study has one."""
    logged, rows = log.matrix(tuple(log.signals.actions)), log.usable & (log.age > 2)
    low, high = np.array(list(log.signals.actions.values())).T
    for policy in (each for each in policies.values() if isinstance(each, Rule)):
        if as_logged(policy.reads):
            continue
        with jax.enable_x64(True):  # rounded readings often tie with a thermostat's threshold
            _, wanted = policy.act(None, {read: log.read(read) for read in policy.reads}, False)
        actions = np.clip(np.column_stack(np.broadcast_arrays(*wanted, log.age)[:-1]), low, high)
        if (np.abs(actions - logged)[rows].mean(0) < 1e-3 * (high - low)).all():
            return policy
    return None


def imitated(building: Building, new: Log, rows: np.ndarray) -> tuple[Log, Policy, float]:
    """A linear copy of the controller's feedback, on top of what it did on the borrowed rows.

    Returns `new` with the columns that the copy reads, the copy, and the largest share of an
    action's spread that it misses.
    """
    log, columns, rules, missed = building.log, dict(new.columns), [], 0.0
    for action in log.signals.actions:
        zones = dict.fromkeys(z for d in building.emitters if d.part.reads(action) for z in d.zones)
        fed_back = [Read(action, -1), *(Read(z, -lag) for z in list(zones)[:5] for lag in (0, 1))]
        reads = [*fed_back, *map(Read, log.signals.disturbances)]
        leads = range(0, round(6 * 3600 / log.step) + 1, max(1, round(900 / log.step)))
        planned = [Read(name, lead) for name in log.signals.schedules for lead in leads]
        causes = np.column_stack([*map(log.read, (*reads, *planned)), np.ones(len(log))])
        values = log.column(action)
        low, high = log.signals.actions[action]
        inside = (values > low) & (values < high)
        fitted = inside if len(np.unique(values[inside])) > 10 else log.usable
        weights = np.linalg.lstsq(causes[fitted], values[fitted], rcond=1e-8)[0]
        wanted = causes @ weights
        missed = max(missed, (np.clip(wanted, low, high) - values).std() / (values.std() + 1e-12))
        # At a bound, the controller would have liked to go further.
        past = np.where(values <= low, np.minimum(wanted, low), np.maximum(wanted, high))
        rest = np.where(inside, values, past) - causes[:, : len(reads)] @ weights[: len(reads)]
        columns[f"@rest {action}"] = rest[rows]
        terms = [
            f"{w} * before(a, {-read.offset})" for w, read in zip(weights, reads, strict=False)
        ]
        parts = [
            ("a", f"@rest {action}"),
            *zip(terms, (read.signal for read in reads), strict=True),
        ]
        rules.append(combine("sum", parts))
    return replace(new, columns=columns), Rule.of(rules), float(missed)
