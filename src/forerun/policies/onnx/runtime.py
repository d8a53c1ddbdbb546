"""ONNX policies, run by ONNX Runtime on all lanes at once where the graph allows it."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from forerun.core.errors import InputError, missing_extra, suggest
from forerun.core.policy import Policy
from forerun.logs.log import Log
from forerun.policies.calls import BadAnswer, Vector
from forerun.policies.host import Actor, HostPolicy, Runner
from forerun.policies.rows import Rows
from forerun.policies.trial import Trial, agree

Memory = dict[str, np.ndarray]


@dataclass(frozen=True)
class Port:
    """An input of the graph."""

    dtype: np.dtype
    dims: tuple[int | None, ...]  # None where the size is free
    labels: tuple[str, ...] = ()  # what the file calls each free axis

    def shape(self, size: int | None = None) -> tuple[int, ...]:
        """For one lane. `size` numbers stretch a free axis, if the fixed ones cannot hold them."""
        shape = [each or 1 for each in self.dims]
        if size and (axis := self._stretched) is not None and size % np.prod(shape) == 0:
            shape[axis] = size // int(np.prod(shape))
        return tuple(shape)

    @property
    def _stretched(self) -> int | None:
        """The last free axis that is not the batch: a window's time, or a vector's length."""
        free = [axis for axis, size in enumerate(self.dims) if size is None]
        if self.dims[-1:] == (None,) and not any(size and size > 1 for size in self.dims):
            return free[-1]
        free = [axis for axis in free if "batch" not in self.labels[axis].lower()]
        timed = [axis for axis in free if re.search("time|seq|step|^t$", self.labels[axis], re.I)]
        return max(timed or [axis for axis in free if axis], default=None)

    def batch_axis(self, size: int | None) -> int | None:
        """A guess, which a trial checks. A recurrent layer's state is (layers, batch, units)."""
        shape = self.shape(size)
        if free := [axis for axis, it in enumerate(self.dims) if it is None and shape[axis] == 1]:
            return free[0]
        ones = [axis for axis, each in enumerate(shape[:-1] or shape) if each == 1]
        return ones[-1] if ones else None


class Graph:
    """An ONNX file, and what it says about its inputs."""

    def __init__(self, path: Path, place: str) -> None:
        try:
            import onnx
            import onnxruntime  # noqa: F401
        except ImportError:
            raise missing_extra(f"{place}: an ONNX policy", "onnx") from None
        self.path, self.place = path, place
        try:
            self.model = onnx.load(path, "protobuf")
            self.session = _session(self.model)
        except Exception as error:
            raise InputError(
                f"{place}: {path} does not load as ONNX ({str(error)[:300]}). Export it again, "
                "and keep any file of weights beside it."
            ) from None
        fed = {each.name for each in self.session.get_inputs()}
        tensors = {each.name: each.type.tensor_type for each in self.model.graph.input}
        self.ports = {
            name: Port(
                onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type or onnx.TensorProto.FLOAT),
                tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim),
                tuple(dim.dim_param for dim in tensor.shape.dim),
            )
            for name, tensor in tensors.items()
            if name in fed
        }
        self.outputs: list[str] = [each.name for each in self.session.get_outputs()]

    def about(self, key: str) -> Any:
        """What `forerun export` recorded under `key`, if it wrote this file."""
        recorded = {each.key: each.value for each in self.model.metadata_props}
        with suppress(ValueError):
            if {"inputs", "actions", "step_seconds", key} <= recorded.keys():
                return json.loads(recorded[key])

    def batched_session(self) -> Any:
        """With the inputs' sizes left free. Most exports fix a batch of 1 in name only."""
        model = type(self.model)()
        model.CopyFrom(self.model)
        del model.graph.value_info[:]
        for each in (*model.graph.input, *model.graph.output):
            if each.name in (*self.ports, *self.outputs):
                for dim in each.type.tensor_type.shape.dim:
                    dim.Clear()
        return _session(model)


def _session(model: Any) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a step is too small to share among threads
    options.log_severity_level = 4
    onnxruntime.set_seed(0)
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


@dataclass(frozen=True)
class OnnxSource:
    session: Any
    ports: Mapping[str, Port]
    widths: Mapping[str, int]  # how many of the features go to each input
    state: Mapping[str, str]  # input to the output that it takes in the next step
    outputs: Sequence[str]
    call: Vector
    order: Sequence[int] | None = None  # of the outputs, where the file names its actions
    batched: bool = False
    running = nullcontext

    def spawn(self, lanes: int) -> Actor:
        count, size = (1, lanes) if self.batched else (lanes, 1)
        start = {
            name: np.zeros(self._shape(name, size), self.ports[name].dtype) for name in self.state
        }
        return partial(self._act, [dict(start) for _ in range(count)])

    def finish(self) -> None:
        """Nothing is shared between lanes, so nothing can have gone wrong unseen."""

    def _shape(self, name: str, lanes: int) -> tuple[int, ...]:
        port = self.ports[name]
        shape = list(port.shape(self.widths.get(name)))
        if lanes > 1:
            shape[port.batch_axis(self.widths.get(name)) or 0] *= lanes
        return tuple(shape)

    def _laid_out(self, name: str, rows: np.ndarray, lanes: int) -> np.ndarray:
        """For each call, the rows of its `lanes` in the shape of the input."""
        single = rows.reshape(-1, *self._shape(name, 1))
        if lanes == 1:
            return single
        return np.concatenate(single, self.ports[name].batch_axis(self.widths[name]) or 0)[None]

    def _act(self, memories: list[Memory], inputs: np.ndarray, counted: np.ndarray) -> np.ndarray:
        call = self.call
        features = call.scale(np.where(counted[:, None], inputs, 0))
        size = len(inputs) // len(memories)
        feeds, edge = {}, 0
        for name, width in self.widths.items():
            part = np.array(features[:, edge : edge + width], self.ports[name].dtype)
            feeds[name], edge = self._laid_out(name, part, size), edge + width
        wanted, answers = [*self.outputs, *self.state.values()], []
        try:
            for index, memory in enumerate(memories):
                feed = {name: values[index, ...] for name, values in feeds.items()}
                results = self.session.run(wanted, feed | memory)
                memory.update(zip(self.state, results[len(self.outputs) :], strict=True))
                answers.append(results[: len(self.outputs)])
            columns = [np.array(each, float) for each in zip(*answers, strict=True)]
            values = np.concatenate([each.reshape(len(inputs), -1) for each in columns], 1)
            actions = call.decode(values if self.order is None else values[:, self.order], np)
        except BadAnswer as error:
            raise InputError(f"{call.place}: the network {error}. {error.fix}") from None
        except Exception as error:
            raise InputError(
                f"{call.place}: running the network failed ({str(error)[:300]}). Check `inputs` "
                "and `state` against the graph's inputs."
            ) from None
        return call.checked(actions, inputs, counted, call.place)


def onnx_policy(
    graph: Graph, rows: Rows, call: Vector, widths: Mapping[str, int], state: Mapping[str, str]
) -> Policy:
    """`widths` says how many of the call's features, in order, go to each input of the graph."""
    _check_ports(graph, widths, state)
    actions = list(rows.signals.actions)
    outputs = _action_outputs(graph, call, [x for x in graph.outputs if x not in state.values()])
    source = OnnxSource(graph.session, graph.ports, widths, state, outputs, call)
    if (named := graph.about("actions")) and sorted(named) == sorted(actions):
        source = replace(source, order=[named.index(name) for name in actions])
    trial = Trial.of(rows, call.inputs)
    expected = trial.run(source)
    if isinstance(rows, Log) and not agree(trial.run(source), expected):
        raise InputError(
            f"{graph.place}: the network samples its actions at random. Export its deterministic "
            "form, or name the output that holds their mean."
        )
    if not named:
        call.check_units(expected, rows)
    with suppress(Exception):  # the graph then runs one lane at a time
        batched = replace(source, session=graph.batched_session(), batched=True)
        if agree(trial.run(batched), expected):
            source = batched
    return HostPolicy.of(call.inputs, Runner(source, len(actions)))


def _check_ports(graph: Graph, widths: Mapping[str, int], state: Mapping[str, str]) -> None:
    place = graph.place
    for key, names, known, role in (
        ("inputs", widths, graph.ports, "input"),
        ("state", state, graph.ports, "input"),
        ("state", state.values(), graph.outputs, "output"),
    ):
        for name in names:
            if name not in known:
                raise InputError(
                    f"{place}.{key}: the network has no {role} {name!r}. {suggest(name, known)}"
                )
    for name, port in graph.ports.items():
        if (name in widths) == (name in state):
            raise InputError(
                f"{place}: the network's input {name!r} needs exactly one source. Give its values, "
                f'as in inputs.{name} = ["zone_temp", ...], or if it is a recurrent state, the '
                f'output that feeds it, as in state.{name} = "{graph.outputs[-1]}".'
            )
        if (
            name in widths
            and (size := np.prod(port.shape(widths[name]), dtype=int)) != widths[name]
        ):
            raise InputError(
                f"{place}.inputs: the network's input {name!r} takes {size} numbers, and "
                f"{widths[name]} are listed. List them all, in the order used in training."
            )


def _action_outputs(graph: Graph, call: Vector, left: list[str]) -> list[str]:
    wanted = call.output
    if wanted is None:
        if len(left) == 1:
            return left
        if set(call.bounds) <= set(left):
            return list(call.bounds)
        if named := [name for name in left if name.lower() in ("action", "actions")]:
            return named[:1]
    elif wanted in graph.outputs or wanted in range(len(graph.outputs)):
        return [wanted if isinstance(wanted, str) else graph.outputs[wanted]]
    raise InputError(
        f"{graph.place}: the network's outputs are {', '.join(graph.outputs)}. Say which one is "
        "the action: set `output` to its name, or to its position, from 0."
    )
