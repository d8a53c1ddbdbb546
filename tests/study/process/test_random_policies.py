"""Policies that draw at random or give probabilities, against the same policy as a table."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from processes import Chances, judge, random_process

from forerun.core.errors import InputError
from forerun.study.process import calling

PROCESS = random_process(0, costs=1)
LOG = PROCESS.log(np.full((6, 2), 0.5), 300, 50, 0)
CHANCES = np.array([[0.7, 0.3], [0.2, 0.8]] * 3, np.float32)
GENERATOR = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    monkeypatch.setattr(calling, "_DRAWS", 20_000)


def cost(policy):
    return judge(PROCESS.study(), LOG, policy)[0].costs["c0"]


DRAWN, LIKELIEST = cost(Chances(CHANCES)), cost(Chances(CHANCES.round()))


def assert_drawn(found):
    assert abs(found.estimate - DRAWN.estimate) < 0.15 * abs(LIKELIEST.estimate - DRAWN.estimate)
    assert found.low < DRAWN.low and found.high > DRAWN.high


def with_numpys_generator(now):
    return int(np.random.rand() < CHANCES[int(now["state"]), 1])


def with_its_own_generator(now):
    return int(GENERATOR.random() < CHANCES[int(now["state"]), 1])


@pytest.mark.parametrize("policy", [with_numpys_generator, with_its_own_generator])
def test_a_function_that_draws(policy):
    assert_drawn(cost(policy))


def test_a_function_that_gives_probabilities():
    assert cost(lambda now: CHANCES[int(now["state"])]).estimate == pytest.approx(DRAWN.estimate)


def test_memory_is_still_refused():
    calls = []

    def alternate(now):
        calls.append(GENERATOR.random())
        return len(calls) % 2

    with pytest.raises(InputError, match="earlier calls"):
        cost(alternate)


@pytest.fixture
def network(tmp_path):
    def make(last, **options):
        nodes = [helper.make_node("Gather", ["table", "state"], ["logits"])]
        graph = helper.make_graph(
            [*nodes, helper.make_node(last, ["logits"], ["y"])],
            "policy",
            [helper.make_tensor_value_info("state", TensorProto.INT64, ["batch"])],
            [onnx.ValueInfoProto(name="y")],
            [numpy_helper.from_array(np.log(CHANCES), "table")],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        onnx.save(model, tmp_path / "net.onnx")
        return cost({"onnx": tmp_path / "net.onnx", **options})

    return make


@pytest.mark.parametrize(
    ("last", "options", "expected"),
    [
        ("Softmax", {}, DRAWN),
        ("Softmax", {"choices": [0, 1]}, DRAWN),
        ("Softmax", {"sample": False}, LIKELIEST),
        ("Identity", {"choices": [0, 1]}, LIKELIEST),
        ("Identity", {"sample": True}, DRAWN),
    ],
)
def test_a_network_with_an_output_for_each_action(network, last, options, expected):
    assert network(last, **options).estimate == pytest.approx(expected.estimate)


def test_a_network_that_draws(network):
    assert_drawn(network("Multinomial"))
