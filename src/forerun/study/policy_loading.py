"""From a checked `[policies.NAME]` table to the policy. Each kind loads only what it needs."""

import inspect
from contextlib import nullcontext
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forerun.core.errors import InputError
from forerun.core.policy import Policy, check_reads
from forerun.logs.log import Log
from forerun.policies.rows import Rows
from forerun.study.policies import PolicySpec

if TYPE_CHECKING:
    from forerun.policies.calls import Vector


def build_policy(spec: PolicySpec, place: str, rows: Rows, folder: Path) -> Policy:
    """Load a policy for the log, or for the logged states, in `rows`."""
    spec.check(rows.signals, place, folder)
    if spec.sample is not None and isinstance(rows, Log):
        raise InputError(f"{place}.sample: it applies only to [transitions]. Remove it.")
    policy = _load(spec, place, rows, folder)
    check_reads(policy.reads, rows.signals, place)
    return policy


def _load(spec: PolicySpec, place: str, rows: Rows, folder: Path) -> Policy:
    path = spec.path(folder)
    if spec.kind == "rule":
        from forerun.policies.rules import Rule

        return Rule.of(spec.expressions(rows.signals, place, rows.step))
    if spec.kind == "python":
        return _python(spec, place, rows, path)
    if spec.kind == "onnx" and path:
        return _onnx(spec, place, rows, path)
    if spec.kind == "controller" and path and isinstance(rows, Log):
        from forerun.policies.stored.controller import load_policy

        return load_policy(path, rows, place)
    raise InputError(
        f"{place}: this study cannot run a {spec.kind} policy. Use rule, python or onnx."
    )


def _python(spec: PolicySpec, place: str, rows: Rows, path: Path | None) -> Policy:
    from forerun.policies.python.adapter import prepare, python_policy, takes_features
    from forerun.policies.python.file import PythonFile

    file = PythonFile(path) if path else None
    running = file.running if file else nullcontext
    target = file.load(spec.python.rpartition(":")[2], place) if file else spec.python
    if not inspect.isclass(target):
        if hasattr(target, "policy_for") and isinstance(rows, Log):
            return target.policy_for(rows, place)
        if all(hasattr(target, name) for name in ("reads", "start", "act")):
            return target
    with running():
        original, method = prepare(target, spec.args, place)
        vector = None
        if spec.is_network or takes_features(original.values[0]):
            vector, widths = _vector(spec, place, rows, "")
            if isinstance(spec.inputs, dict):
                vector = replace(vector, parts=_parts(spec.inputs, widths))
        return python_policy(original, method, rows, place, vector, spec.horizon, running)


def _parts(inputs: dict[str, Any], widths: dict[str, int]) -> dict[str, int | slice]:
    """Where each key's features lie. One that is not in a list has no axis, as a Discrete has."""
    return {
        name: slice(end - width, end) if isinstance(inputs[name], list) else end - 1
        for (name, width), end in zip(widths.items(), accumulate(widths.values()), strict=True)
    }


def _onnx(spec: PolicySpec, place: str, rows: Rows, path: Path) -> Policy:
    from forerun.policies.onnx.runtime import Graph, onnx_policy

    graph = Graph(path, place)
    defaults: dict[str, Any] = {}
    if exported := graph.about("inputs"):
        if rows.step != (step := graph.about("step_seconds")):
            raise InputError(
                f"{place}: this controller acts every {step:g} s. Read the log at that step."
            )
        defaults = {"inputs": exported}
        if "memory" in graph.ports:
            defaults["state"] = {"memory": "next_memory"}
    ports = [name for name in graph.ports if name not in (spec.state or defaults.get("state", ()))]
    if not defaults and set(ports) <= {*rows.signals.names, "hour", "weekday"}:
        defaults = {"inputs": {name: name for name in ports}}
    spec = spec.model_copy(update={k: v for k, v in defaults.items() if not getattr(spec, k)})
    vector, widths = _vector(spec, place, rows, next(iter(ports), ""))
    return onnx_policy(graph, rows, vector, widths, spec.state)


def _vector(spec: PolicySpec, place: str, rows: Rows, lone: str) -> tuple["Vector", dict[str, int]]:
    """The call, and how many features go to each input. `lone` names an unnamed input."""
    from forerun.policies.calls import Vector

    if not spec.inputs:
        if isinstance(rows, Log):
            raise InputError(
                f"{place}: say what the network is fed, in the order used in training. Add, say, "
                f'inputs = ["{rows.signals.states[0]}", "hour / 24"] to its table.'
            )
        spec = spec.model_copy(update={"inputs": list(rows.signals.states)})
    features = spec.features(rows.signals, place, rows.step)
    options = {key: getattr(spec, key) for key in ("mean", "std", "clip", "output", "choices")}
    vector = Vector(
        sum(features.values(), ()),
        rows.signals.actions,
        place,
        columns=spec.slice,
        output_range=spec.output_range,
        **options,
    )
    return vector, {name or lone: len(each) for name, each in features.items()}
