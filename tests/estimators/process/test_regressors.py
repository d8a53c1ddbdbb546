"""Fitted Q evaluation over each kind of regressor, against closed forms."""

import equinox as eqx
import jax
import numpy as np
import pytest
from processes import Chances, Regulator, judge, random_process
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from forerun.core.errors import InputError
from forerun.estimators.process.fqe import DivergenceError, fqe
from forerun.estimators.process.regressors import choose_regressor
from forerun.logs.transitions.steps import Batch
from forerun.study.load import load_study
from forerun.study.process.evaluate import evaluate_process

PLANT, GAIN = Regulator(), (0.2, 0.4)
LOG = PLANT.log(800, 8, seed=7)
QUADRATIC = make_pipeline(PolynomialFeatures(2), LinearRegression())


@pytest.mark.parametrize("regressor", [None, QUADRATIC], ids=["network", "scikit-learn"])
def test_continuous_actions_on_unscaled_data(regressor):
    cost = judge(PLANT.study(), LOG, PLANT.rule(GAIN), regressor=regressor)[0].costs["cost"]
    assert cost.estimate == pytest.approx(PLANT.value(GAIN), rel=0.1)
    assert cost.low < PLANT.value(GAIN) < cost.high < 1.4 * cost.estimate


@pytest.mark.parametrize("method", ["fqe", "model"])
def test_the_interval_allows_for_a_regressor_of_the_wrong_form(method):
    cost = judge(PLANT.study(), LOG, PLANT.rule(GAIN), method, regressor="linear")[0].costs["cost"]
    assert cost.low < PLANT.value(GAIN) < cost.high


def test_a_policy_that_leaves_the_log_gets_no_figure():
    result, codes = judge(PLANT.study(), LOG, PLANT.rule((0, -0.9)), regressor="linear")
    assert result.costs["cost"].estimate is None and "not-covered" in codes


def test_first_steps_outside_the_log_are_not_lost_among_the_later_ones():
    """The policy soon brings the state to where any logger goes, but its cost is paid by then."""
    plant = Regulator(discount=0.97, noise=0.03)
    log = plant.log(100, 40, seed=0, dither=0.3)
    assert "not-covered" in judge(plant.study(), log, plant.rule((0.5, 1.2)), regressor="linear")[1]


def test_an_untried_action_is_found_among_twenty_dimensions():
    random = np.random.default_rng(0)
    state = random.normal(size=(4000, 20))
    action = (random.random(4000) < 0.5) & (state[:, 3] + state[:, 11] < 1.4)
    log = {"episode": np.arange(4000), "state": state, "next_state": state, "action": 1 * action}
    log |= {"terminal": np.ones(4000), "harm": 1 - 0.5 * action + 0.1 * random.normal(size=4000)}
    study = {"transitions": {"discount": 1}, "costs": {"harm": "harm"}}
    policies = {"always": {"action": "1"}, "within": {"action": "state_3 + state_11 < 0"}}
    found = evaluate_process(load_study(study, log, policies), regressor="linear").policies
    assert found["always"].costs["harm"].estimate is None
    assert found["within"].costs["harm"].low < 0.75 < found["within"].costs["harm"].high < 0.8


def test_a_deterministic_logger_covers_only_itself():
    log = PLANT.log(300, 8, seed=0, gain=GAIN, dither=0)
    assert "not-covered" not in judge(PLANT.study(), log, PLANT.rule(GAIN), regressor="linear")[1]
    assert "not-covered" in judge(PLANT.study(), log, PLANT.rule((0.3, 0.4)), regressor="linear")[1]


@pytest.mark.parametrize("regressor", ["linear", "network", LinearRegression()], ids=str)
def test_on_discrete_states_every_regressor_finds_the_table(regressor):
    process = random_process(5, discount=0.8)
    given = process.study(), process.log(np.full((6, 2), 0.5), 200, 99, 0), {"action": "state < 2"}
    table, other = (judge(*given, regressor=each)[0].costs for each in ("tabular", regressor))
    for name in table:
        assert other[name].estimate == pytest.approx(table[name].estimate, rel=0.01)


def test_a_convolutional_module_fits_images():
    process, policy = random_process(6, discount=0.8), np.eye(2)[[0, 1, 0, 1, 0, 1]]
    log = process.log(np.full((6, 2), 0.5), 200, 99, 0)
    expected = judge(process.study(), log, Chances(policy))[0].costs["c0"].estimate
    pictures = np.random.default_rng(0).integers(0, 256, (6, 1, 6, 6), np.uint8)
    pictures[:, 0, 0, 0] = np.arange(6)
    log |= {name: pictures[log[name]] for name in ("state", "next_state")}
    layers = [eqx.nn.Conv2d(1, 4, 3, key=jax.random.key(0)), eqx.nn.Lambda(jax.nn.relu)]
    module = eqx.nn.Sequential(layers)
    result, _ = judge(process.study(), log, lambda seen: seen[:, 0, 0, 0] % 2, regressor=module)
    assert result.costs["c0"].estimate == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("regressor", ["linear", LinearRegression()], ids=str)
def test_divergence_is_raised_and_never_returned(regressor):
    # The line fitted at x is read at 2x, so its slope grows by 1.8 each round.
    x = np.linspace(-1, 1, 50)[:, None]
    batch = Batch.of(x, np.zeros(50, int), x, 2 * x, np.zeros(50), 0.9, actions=1)
    with pytest.raises(DivergenceError):
        fqe(batch, np.ones((100, 1)), choose_regressor(regressor, batch))


@pytest.mark.parametrize("regressor", ["tabular", "forest", 3, eqx.nn.Identity()], ids=str)
def test_a_regressor_that_cannot_work_is_refused(regressor):
    if isinstance(regressor, eqx.Module):
        regressor = eqx.nn.Linear(5, 3, key=jax.random.key(0))
    with pytest.raises(InputError, match="regressor"):
        judge(PLANT.study(), LOG, PLANT.rule(GAIN), regressor=regressor)
