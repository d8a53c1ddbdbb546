"""ONNX policies, on graphs shaped like the exports of common libraries, against NumPy."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from policy_cases import GAP, LOG, OFFSETS, ROWS, build, drive, small_log

from forerun.core.errors import InputError
from forerun.policies.stored.controller import Controller

W = np.array([[0.3], [-0.2]], np.float32)
TEMP = LOG.columns["temp"][:, None] + OFFSETS
X = np.stack([TEMP, np.broadcast_to(LOG.column("hour")[:, None], TEMP.shape)], -1)
INPUTS = ["temp", "hour"]


@pytest.fixture
def network(tmp_path):
    def make(nodes, ports, outputs, log=LOG, constants=None, **options):
        arrays = {"W": W, **(constants or {})}
        graph = helper.make_graph(
            [
                helper.make_node(op, ins.split(), [out], **dict(*rest))
                for op, ins, out, *rest in nodes
            ],
            "policy",
            [
                helper.make_tensor_value_info(n, TensorProto.FLOAT, dims)
                for n, dims in ports.items()
            ],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            [numpy_helper.from_array(np.asarray(value), name) for name, value in arrays.items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        onnx.save(model, tmp_path / "net.onnx")
        return build({"onnx": "net.onnx", **options}, log, tmp_path)

    return make


@pytest.mark.parametrize("dims", [(1, 2), ("batch", 2), (2,), (1, 1, 2)])
def test_a_batch_of_one_is_lifted_or_respected(network, dims):
    policy = network([("MatMul", "x W", "y")], {"x": dims}, ["y"], inputs=INPUTS)
    np.testing.assert_allclose(drive(policy)[:, 0], (X @ W)[..., 0], atol=1e-5)
    assert policy.batched == (len(dims) > 1)


def test_a_graph_that_would_mix_lanes_runs_them_one_at_a_time(network):
    nodes = [("ReduceMean", "x", "m", {"axes": [0]}), ("Add", "x m", "s"), ("MatMul", "s W", "y")]
    policy = network(nodes, {"x": (1, 2)}, ["y"], inputs=INPUTS)
    assert not policy.batched
    np.testing.assert_allclose(drive(policy)[:, 0], (2 * X @ W)[..., 0], atol=1e-5)


@pytest.mark.parametrize(
    ("dims", "time"),
    [(("batch", "time", 2), 1), ((1, "n", 2), 1), (("seq", "n", 2), 0), (("a", "b", 2), 1)],
)
def test_a_window_fills_a_dynamic_time_axis(network, dims, time):
    nodes = [("Gather", "x last", "now", {"axis": time}), ("MatMul", "now W", "u")]
    nodes += [("ReduceMean", "x", "m", {"axes": [time], "keepdims": 0}), ("MatMul", "m W", "v")]
    inputs = [0, 0, "2 * temp", "2 * hour", *INPUTS]
    policy = network(
        [*nodes, ("Add", "u v", "y")], {"x": dims}, ["y"], constants={"last": -1}, inputs=inputs
    )
    np.testing.assert_allclose(drive(policy)[:, 0], (2 * X @ W)[..., 0], atol=1e-4)
    assert policy.batched


def test_scaling_and_the_choice_of_output(network):
    nodes = [("MatMul", "x W", "value"), ("Tanh", "value", "mu")]
    scaling = {"mean": [20, 12], "std": [2, 6], "clip": 1.5, "output_range": [-1, 1]}
    policy = network(nodes, {"x": (1, 2)}, ["value", "mu"], inputs=INPUTS, output="mu", **scaling)
    expected = 40 + 20 * np.tanh(np.clip((X - [20, 12]) / [2, 6], -1.5, 1.5) @ W)
    np.testing.assert_allclose(drive(policy)[:, 0], expected[..., 0], atol=1e-4)


@pytest.mark.parametrize("dims", [(1, 1), (2, 1, 1), (1,)])
def test_recurrent_state_is_kept_for_each_lane_and_restarts_at_a_gap(network, dims):
    nodes = [("MatMul", "x W", "u"), ("Add", "h u", "sum"), ("Reshape", "sum shape", "h_out")]
    nodes.append(("ReduceMean", "h_out", "y", {"axes": [0] if len(dims) == 3 else [-1]}))
    policy = network(
        nodes,
        {"x": (1, 2), "h": dims},
        ["y", "h_out"],
        constants={"shape": np.array([2, -1, 1] if len(dims) == 3 else [-1, *dims[1:]])},
        inputs=INPUTS,
        state={"h": "h_out"},
    )
    steps = (X @ W)[..., 0]
    expected = np.concatenate([steps[:GAP].cumsum(0), steps[GAP:].cumsum(0)])
    np.testing.assert_allclose(drive(policy)[:, 0], expected, atol=1e-3)
    assert policy.batched == (len(dims) > 1)


def test_ports_named_after_signals_and_actions_need_no_settings(network):
    log = small_log(("a", "b"))
    nodes = [("Neg", "temp", "b"), ("Sub", "temp outdoor", "a")]
    policy = network(nodes, {"outdoor": (1,), "temp": (1,)}, ["b", "a"], log)
    expected = np.stack([TEMP - LOG.columns["outdoor"][:, None], -TEMP], 1)
    np.testing.assert_allclose(drive(policy, log), expected, atol=1e-5)


@pytest.mark.parametrize("last", [("Identity", "x", "y"), ("ArgMax", "x", "y", {"axis": 1})])
def test_discrete_actions_from_scores_or_from_an_index(network, last):
    policy = network([last], {"x": (1, 2)}, ["y"], inputs=["temp", 20.6], choices=[22, 55])
    np.testing.assert_array_equal(drive(policy)[:, 0], np.where(TEMP >= 20.6, 22, 55))


def test_a_slice_takes_the_mean_from_a_distribution(network):
    policy = network([("Neg", "x", "y")], {"x": (1, 2)}, ["y"], inputs=INPUTS, slice=[0, 1])
    np.testing.assert_allclose(drive(policy)[:, 0], -TEMP, atol=1e-5)


def test_an_exported_controller_is_a_candidate_as_it_is(tmp_path):
    rule = build({"supply": "40 + 6 * (ahead(setpoint, 2) - temp)"})
    controller = Controller.of(rule, LOG, rate_limit={"supply": 0.5})
    controller.to_onnx(tmp_path / "net.onnx")
    actions = drive(build({"onnx": "net.onnx"}, folder=tmp_path))
    assert actions.shape == (ROWS, 1, len(OFFSETS))
    np.testing.assert_allclose(actions, drive(build(controller)), atol=1e-3)


@pytest.mark.parametrize(
    ("last", "options", "message"),
    [
        ("Neg", {"inputs": None}, "say what the network is fed"),
        ("Neg", {"inputs": ["temp"]}, "takes 2 numbers, and 1 are listed"),
        ("Neg", {"inputs": {"obs": INPUTS}}, "no input 'obs'"),
        ("Neg", {"inputs": ["temp", "ahead(temp, 1)"]}, "future of the state"),
        ("Neg", {"mean": [1]}, "1 numbers for 2 inputs"),
        ("Neg", {"output": None}, "outputs are y, wide"),
        ("Neg", {"output": 2}, "outputs are y, wide"),
        ("Neg", {"output": "wide"}, "gave 2 values for supply"),
        ("Neg", {"state": {"h": "y"}}, "no input 'h'"),
        ("Neg", {"choices": [1, 2]}, "not among its choices"),
        ("Tanh", {}, r"output_range = \[-1, 1\]"),
        ("Acos", {}, "NaN"),
        ("RandomNormalLike", {}, "at random"),
    ],
)
def test_faults_name_the_setting(network, last, options, message):
    nodes = [("MatMul", "x W", "u"), (last, "u", "y"), ("Neg", "x", "wide")]
    with pytest.raises(InputError, match=f"policies.mine.*{message}"):
        network(nodes, {"x": (1, 2)}, ["y", "wide"], **{"inputs": INPUTS, "output": 0, **options})


def test_a_file_that_is_not_onnx(tmp_path):
    (tmp_path / "net.onnx").write_bytes(b"PK\x03\x04 a zip")
    with pytest.raises(InputError, match="does not load as ONNX"):
        build({"onnx": "net.onnx", "inputs": INPUTS}, folder=tmp_path)
