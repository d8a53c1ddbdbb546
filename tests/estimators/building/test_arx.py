import numpy as np
import polars as pl
import pytest
from rc_building import RcBuilding

import forerun
from forerun.dynamics.arx import choose_order, fit_arx
from forerun.study.load import load_study

LOGGER = {"power": "10 + 2 * (setpoint - zone) + 4 * dice"}
CANDIDATE = {"power": "12 + 3 * (ahead(setpoint, 4) - zone)"}


def by_hand(building, frame, discount):
    """Algorithm 1 on the true first-order system: a day from each logged midnight."""
    (keep, _, outside, effect), days = building.advance[0], []
    zone, setpoint = frame["zone"].to_numpy(), frame["setpoint"].to_numpy()
    for start in range(0, len(frame) - 1, 96):
        x, total = zone[start], 0.0
        for step, row in enumerate(range(start, start + 96)):
            power = np.clip(12 + 3 * (setpoint[min(row + 4, len(frame) - 1)] - x), 0, 40)
            total += discount**step * power / 4
            gains = power + building.gains[row]
            x = keep * x + outside * building.given["outdoor"][row] + effect * gains
        days.append(total)
    return np.mean(days)


@pytest.mark.parametrize("discount", [1.0, 0.97])
def test_recovers_a_known_linear_system(discount):
    building = RcBuilding("power", days=8, mass=0, noise=0, unlogged=0)
    frame = building.frame(LOGGER)
    result = forerun.evaluate(building.study(new=CANDIDATE), frame, method="arx", discount=discount)
    cost, truth = result.policies["new"].costs["energy"], by_hand(building, frame, discount)
    figures = [cost.estimate, cost.low, cost.high, cost.bias_corrected]
    assert figures == pytest.approx([truth] * 4, rel=1e-4)


def test_refits_are_least_squares_on_rows_drawn_with_replacement():
    building = RcBuilding("power", days=8)
    log = load_study(building.study(), building.frame(LOGGER)).log
    models = fit_arx(log, 2, refits=400)
    causes, effects = models.regressors[1:-1], models.outputs[1:-1, 0]
    rng = np.random.default_rng(1)
    draws = (rng.integers(len(causes), size=len(causes)) for _ in range(400))
    plain = np.array([np.linalg.lstsq(causes[rows], effects[rows])[0] for rows in draws])
    assert models.weights[:, 0, 0] == pytest.approx(np.linalg.lstsq(causes, effects)[0], rel=1e-6)
    assert models.weights[:, 0, 1:].std(1) == pytest.approx(plain.std(0), rel=0.2)


def test_the_order_follows_the_partial_autocorrelation():
    building, rng = RcBuilding("power"), np.random.default_rng(0)
    frame = building.frame(LOGGER)
    series = rng.normal(size=len(frame))
    for row in range(3, len(frame)):
        series[row] += 0.5 * series[row - 1] + 0.3 * series[row - 3]
    frame = frame.with_columns(zone=pl.Series(20 + series))
    assert choose_order(load_study(building.study(), frame).log) == 3


def test_nothing_is_fitted_across_a_gap():
    building = RcBuilding("power", days=8, mass=0, noise=0, unlogged=0)
    frame = building.frame(LOGGER).with_row_index().filter(~pl.col("index").is_between(300, 340))
    models = fit_arx(load_study(building.study(), frame).log, 1)
    assert models.weights[:2, 0, 0] == pytest.approx(building.advance[0, [0, 3]], rel=1e-6)
