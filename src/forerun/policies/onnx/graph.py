"""A JAX program with no loops as an ONNX graph: the operations that rules and networks use."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import onnx
from jax.extend.core import ClosedJaxpr, Literal
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 18, 8  # old enough for runtimes since early 2023

_SAME = {
    **{name: name.capitalize() for name in ("add", "sub", "mul", "div", "pow", "neg", "abs")},
    **{name: name.capitalize() for name in ("exp", "log", "sqrt", "sin", "cos", "tanh")},
    **{name: name.capitalize() for name in ("and", "or", "not", "min", "max", "floor", "sign")},
    **{"lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual", "eq": "Equal"},
    **{"stop_gradient": "Identity", "copy": "Identity"},
}


def translate(program: ClosedJaxpr, inputs: list[str], outputs: list[str]) -> onnx.ModelProto:
    graph = _Graph()
    for value, name in zip(graph.call(program, inputs), outputs, strict=True):
        graph.nodes.append(helper.make_node("Identity", [value], [name]))

    def ports(names: list[str], arrays: Sequence[Any]) -> list[onnx.ValueInfoProto]:
        pairs = zip(names, arrays, strict=True)
        return [helper.make_tensor_value_info(name, _type(a.dtype), a.shape) for name, a in pairs]

    ends = ports(inputs, program.in_avals), ports(outputs, program.out_avals)
    return helper.make_model(
        helper.make_graph(graph.nodes, "controller", *ends),
        producer_name="forerun",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )


def _type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def node(self, operation: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, inputs, [name], **attributes))
        return name

    def constant(self, value: Any, dtype: Any = np.int64) -> str:
        return self.node("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        return self.node("Reshape", value, self.constant(shape), allowzero=1)

    def call(self, program: ClosedJaxpr, inputs: Sequence[str]) -> list[str]:
        code = program.jaxpr
        names = dict(zip(code.invars, inputs, strict=True))
        for variable, value in zip(code.constvars, program.consts, strict=True):
            names[variable] = self.constant(value, variable.aval.dtype)

        def name(atom: Any) -> str:
            literal = isinstance(atom, Literal)
            return self.constant(atom.val, atom.aval.dtype) if literal else names[atom]

        for equation in code.eqns:
            result = self.equation(equation, [name(atom) for atom in equation.invars])
            results = [result] if isinstance(result, str) else result
            names.update(zip(equation.outvars, results, strict=True))
        return [name(atom) for atom in code.outvars]

    def equation(self, equation: Any, inputs: list[str]) -> str | list[str]:
        node, constant, options = self.node, self.constant, equation.params
        if inner := options.get("jaxpr") or options.get("call_jaxpr"):
            return self.call(inner, inputs)
        x, out = inputs[0], equation.outvars[0].aval
        match equation.primitive.name:
            case name if name in _SAME:
                return node(_SAME[name], *inputs)
            case "ne":
                return node("Not", node("Equal", *inputs))
            case "rem":
                return node("Mod", *inputs, fmod=1)
            case "round":  # JAX also rounds halves away from zero, but only what is already whole
                return node("Round", x)
            case "integer_pow":
                return node("Pow", x, constant(options["y"], out.dtype))
            case "is_finite":
                return node("Not", node("Or", node("IsNaN", x), node("IsInf", x)))
            case "select_n":
                return node("Where", x, inputs[2], inputs[1])
            case "convert_element_type":
                return node("Cast", x, to=_type(out.dtype))
            case "reshape" | "squeeze":
                return self.reshape(x, out.shape)
            case "broadcast_in_dim":
                shape = np.ones(out.ndim, int)
                shape[list(options["broadcast_dimensions"])] = equation.invars[0].aval.shape
                return node("Expand", self.reshape(x, shape.tolist()), constant(out.shape))
            case "concatenate":
                return node("Concat", *inputs, axis=options["dimension"])
            case "stack":
                axis = constant([options["axis"]])
                parts = [node("Unsqueeze", each, axis) for each in inputs]
                return node("Concat", *parts, axis=options["axis"])
            case "unstack":
                rows = range(len(equation.outvars))
                return [node("Gather", x, constant(i), axis=options["axis"]) for i in rows]
            case "split":
                edges = [constant([edge]) for edge in np.cumsum([0, *options["sizes"]])]
                axis = constant([options["axis"]])
                return [node("Slice", x, *ends, axis) for ends in pairwise(edges)]
            case "slice":
                ends = constant(options["start_indices"]), constant(options["limit_indices"])
                strides = constant(options["strides"] or [1] * out.ndim)
                return node("Slice", x, *ends, constant(range(out.ndim)), strides)
            case "dot_general":  # only ever a matrix times a matrix or a vector
                return node("MatMul", *inputs)
            case "reduce_sum":
                return node("ReduceSum", x, constant(options["axes"]), keepdims=0)
            case "reduce_or":
                return self.any(x, options["axes"])
            case "reduce_and":
                return node("Not", self.any(node("Not", x), options["axes"]))
        raise NotImplementedError(f"no ONNX form for {equation.primitive.name}")

    def any(self, truths: str, axes: Sequence[int]) -> str:
        counts = self.node("Cast", truths, to=onnx.TensorProto.FLOAT)
        total = self.node("ReduceSum", counts, self.constant(axes), keepdims=0)
        return self.node("Cast", total, to=onnx.TensorProto.BOOL)
