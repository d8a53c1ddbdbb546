import numpy as np
import pytest

from forerun.core.signals import Signals
from forerun.dynamics.fit import noise
from forerun.logs.log import Log


@pytest.mark.parametrize("threshold", [0, np.inf])
def test_whitening_starts_from_rest_after_a_gap_in_small_logs_and_large(monkeypatch, threshold):
    monkeypatch.setattr(noise, "WORTH_AN_IMPORT", threshold)
    time = np.datetime64("2024-01-01T00") + np.array([0, 1, 2, 7, 8])
    signals = Signals(states=("zone",), actions={})
    log = Log(time=time, step=3600, segment=np.array([0, 0, 0, 1, 1]), columns={}, signals=signals)
    model = noise.Noise(ar=np.array([-1.0]), ma=np.array([-0.5]), weight=np.ones(5))
    values, expected = np.array([2, 4, 4, 8, 2.0]), np.array([2, 3, 1.5, 8, -2])
    assert model.whiten(log, values) == pytest.approx(expected)
    assert model.whiten(log, np.outer(values, [1, 2])) == pytest.approx(np.outer(expected, [1, 2]))
