"""The `[policies.NAME]` table."""

import subprocess
import sys

import numpy as np
import pytest
from policy_cases import LOG, build, drive, small_log

from forerun.core.errors import InputError


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"rule": {"supply": 1}, "onnx": "a.onnx"}, "exactly one of .* not rule and onnx"),
        ({"rule": {"supply": 1}, "horizon": 3}, "'horizon' does not apply to a rule"),
        ({"onnx": "a.onnx", "input": []}, "Did you mean 'inputs'"),
        ({"onnx": "absent.onnx"}, "does not exist"),
        ({"python": "mine.py"}, "file.py:object"),
        ({"rule": {}}, "Add one for 'supply'"),
        ({"suply": "1"}, "Did you mean 'supply'"),
        ({"supply": "ahead(temp, 1)"}, "future of the state"),
        ({"supply": "heat"}, r"before\(heat, 1\)"),
        (42, "cannot act"),
        (lambda temp, setpoint, outdoor: 0, r"takes \(temp, setpoint, outdoor\)"),
    ],
)
def test_faults(source, message):
    with pytest.raises(InputError, match=f"policies.mine.*{message}"):
        build(source)


def test_a_rule_follows_the_order_of_the_actions():
    log = small_log(("a", "b"))
    assert drive(build({"b": 1, "a": "2 + 1"}, log), log)[0, :, 0].tolist() == [3, 1]


def test_a_lone_action_takes_a_bare_expression():
    np.testing.assert_array_equal(drive(build("outdoor"))[:, 0, 0], LOG.columns["outdoor"])


def test_the_table_loads_without_jax():
    code = "import sys, forerun.study.policies; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
