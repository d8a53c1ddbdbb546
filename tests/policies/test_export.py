import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from controller_cases import drive, rule_of, two_zone_log

from forerun.core.costs import Cost
from forerun.core.parser import parse
from forerun.core.signals import CLOCK
from forerun.learning.building.start import blank_network
from forerun.policies.networks.lstm import Lstm
from forerun.policies.networks.trimmed import Trimmed
from forerun.policies.stored.controller import Controller

LOG = two_zone_log()
BARE = replace(LOG, signals=replace(LOG.signals, disturbances=(), schedules=()))
TARIFF = Cost(parse("heat * where(weekday < 5 and hour > 7, 3, 1)", "test", ("heat", *CLOCK)))


def shaken(policy):
    """A blank network has many weights at zero, which would hide their part of the graph."""
    loop = replace(policy.loop, recent=policy.loop.recent + 0.1)
    return replace(policy, loop=loop, output=policy.output + 0.01)


POLICIES = {
    "lstm": Lstm.untrained(LOG, np.random.default_rng(0)),
    "feedback": shaken(blank_network(LOG, np.random.default_rng(0), [TARIFF])),
    "lstm with nothing given": Lstm.untrained(BARE, np.random.default_rng(0)),
    "feedback with nothing given": blank_network(BARE, np.random.default_rng(0)),
    "trimmed": Trimmed(
        rule_of("40 + setpoint - north", "where(hour > 7, 70, 30)"),
        shaken(blank_network(LOG, np.random.default_rng(0))),
        np.array([9.0, 0.5]),
        np.array([[16.0, 16], [23, 23], [1, 1]]),
    ),
    "constant": rule_of("30", "40"),
    "every operation": rule_of(
        "where(north < 20 and not south >= 19 or hour == 3, 30, 40) + outdoor % 3 - outdoor // 2"
        " + (weekday != 6) + (north <= south) + (outdoor > 0) + round(outdoor) + floor(outdoor)",
        "clip(abs(outdoor) ** 1.5, 1, 9) + sqrt(north) + exp(-north / 9) + log(south)"
        " + outdoor ** 2 + tanh(outdoor)"
        " + min(north, south) + max(before(north, 2), ahead(setpoint, 3))",
    ),
}


@pytest.mark.parametrize(
    ("name", "rate_limit"),
    [*((name, {}) for name in POLICIES), ("lstm", {"valve": 0.4}), ("feedback", {"valve": 0.4})],
)
def test_onnx_gives_the_outputs_of_step(name, rate_limit, tmp_path):
    columns = {
        **LOG.columns,
        "south": np.where(np.arange(len(LOG)) == 50, np.nan, LOG.columns["south"]),
    }
    log = replace(LOG, columns=columns)
    controller = Controller.of(POLICIES[name], LOG, rate_limit)
    controller.to_onnx(path := tmp_path / "controller.onnx")
    onnx.checker.check_model(path, full_check=True)

    session = onnxruntime.InferenceSession(path)
    texts = json.loads(session.get_modelmeta().custom_metadata_map["inputs"])
    reads = [parse(text, "test", (*log.signals.names, *CLOCK)).reads[0] for text in texts]
    inputs = np.array([log.read(read) for read in reads], np.float32).reshape(-1, len(log)).T
    memory, outputs = [np.zeros(each.shape, np.float32) for each in session.get_inputs()[1:]], []
    for row in range(120):
        feed = dict(zip(("inputs", "memory"), (inputs[row][None], *memory), strict=False))
        actions, *memory, _ = session.run(None, feed)
        outputs.append(actions[0])
    assert np.array(outputs) == pytest.approx(drive(controller, log, range(120)), abs=1e-4)
