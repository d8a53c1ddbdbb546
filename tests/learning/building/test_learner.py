"""Learning from a log, judged by running the controller in the rooms that made the log."""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import learning_rooms as rooms
import numpy as np
import pytest
from controller_cases import drive, inputs_at

import forerun
from forerun.core.errors import InputError
from forerun.dynamics.fit.building import fit_building
from forerun.dynamics.rollout.episodes import whole_log
from forerun.dynamics.rollout.simulate import simulate
from forerun.estimators.building.baseline import baseline
from forerun.policies.stored.controller import load_controller
from forerun.study.building.learn import learn

LOG = rooms.run()
DEMANDING = {
    "costs": {
        "heat": "heat_kw / 4",
        "comfort": rooms.COMFORT,
        "peak": {"expression": "heat_kw", "within_day": "max"},
    },
    "limits": {
        "comfort": ["1.05 * baseline", {"max": "baseline", "quantile": 0.8}],
        "peak": "0.85 * baseline",
    },
    "learn": {"minimise": "heat", "rate_limit": {"north_power": 2}},
}
TARGET = "where(max(occupied, ahead(occupied, 6)) > 0, free(21.5, 20, 23), 17)"
TUNABLE = {
    "policies": {
        "own": {"rule": {f"{room}_power": f"3 + 2.5 * ({TARGET} - {room})" for room in rooms.ROOMS}}
    },
    # As release 0.1.0 wrote it.
    "learn": {"minimise": "heat", "tune": "own", "best_response": "fqi"},
}


def true_costs(controller, **tables):
    study = rooms.study(rooms.run(controller.step), **tables)
    return baseline(study.log, study.costs), study.log


@cache
def learned():
    """These rooms leave a network nothing to add to the rule, so it is asked for regardless."""
    with patch("forerun.learning.building.learner.WORTH", -1.0):
        return learn(rooms.study(LOG, **DEMANDING))


@pytest.mark.parametrize(("folder", "name"), [("controller", "learned"), ("network", "network")])
def test_both_truly_save_within_the_limits_and_the_safeguards(folder, name, tmp_path):
    result, controllers = learned()
    assert result.learned.certified and result.policies[name].verdict == "pass"
    controllers[folder].save(tmp_path)
    truth, log = true_costs(load_controller(tmp_path), **DEMANDING)
    assert truth["heat"] < 0.96 * result.baseline["heat"]
    assert truth["heat"] == pytest.approx(result.policies[name].costs["heat"].estimate, 0.03)
    assert set(result.limits) == {"comfort", "comfort_q80", "peak"}
    assert all(truth[name] <= limit for name, limit in result.limits.items())
    assert np.abs(np.diff(log.column("north_power"))).max() <= 2 + 1e-9
    for room in rooms.ROOMS:
        travel = np.abs(np.diff(log.column(f"{room}_power"))).sum()
        assert travel <= 1.5 * LOG[f"{room}_power"].diff().abs().sum()
        assert log.column(room).min() > LOG[room].quantile(0.001) - 2.3


def test_on_a_failed_sensor_the_other_room_stays_with_todays_controller():
    controller = learned()[1]["controller"]
    controller.reset()
    now = {"north": -999, "south": 20, "outdoor": 2, "occupied": 1, "setpoint": 21}
    future = {name: [value] * 96 for name, value in now.items()}
    actions = controller.step(now | {"time": LOG["time"][40]}, future)
    assert actions["south_power"] == pytest.approx(rooms.logger(now, future)["south_power"], 0.01)
    assert actions["north_power"] == controller.fallback["north_power"]
    assert controller.missing == ("north",)


def test_the_deployed_controller_acts_as_it_did_in_the_rollout():
    study, controller = rooms.study(LOG, **DEMANDING), learned()[1]["network"]
    log, rows = study.log, np.arange(300)
    model, policies = fit_building(log).ensemble.take(np.arange(1)), {"it": controller.policy}
    ((_, run),) = simulate(log, model, whole_log(log), policies, study.costs, rows)
    states = {room: run.trace[room][:, 0] for room in rooms.ROOMS}
    controller.reset()
    replayed = replace(log, columns={**log.columns, **states})
    now, future = inputs_at(replayed, 0, controller.horizon)
    # A rule may filter its action, and the rollout starts that filter from the log.
    first = controller.step(
        now | {name: log.column(name)[0] for name in log.signals.actions}, future
    )
    actions = np.vstack([list(first.values()), drive(controller, replayed, rows[1:-2])])
    expected = np.column_stack([run.trace[name][:-2, 0] for name in log.signals.actions])
    assert actions == pytest.approx(expected, abs=1e-6)


def test_the_report_shows_the_trade_off_and_how_to_install_it():
    result = learned()[0]
    charts = {chart.title.split(",")[0]: chart for chart in result.charts}
    series = {each.name: each for each in charts["The trade between heat and comfort"].series}
    assert (*series["today"].x, *series["today"].y) == (
        result.baseline["comfort"],
        result.baseline["heat"],
    )
    assert series["learned"].y == [result.policies["learned"].costs["heat"].estimate]
    page = forerun.Result.of(result).to_html()
    said = result.learned
    assert "north_power" in said.does and "Every 15min: " in said.needs
    assert "load_controller" in said.install and "comfort" in said.covers
    assert "What its certificate covers" in page and "Duality gap" not in page


def test_a_tuned_rule_is_handed_over_as_text_that_acts_the_same():
    result, controllers = learn(rooms.study(LOG, **TUNABLE))
    (controller,) = controllers.values()
    truth, log = true_costs(controller)
    assert truth["heat"] < 0.97 * result.baseline["heat"]
    assert truth["comfort"] <= result.limits["comfort"]
    assert "free" not in str(result.learned.rule) and controller.rule == result.learned.rule
    assert "retired-option" in [finding.code for finding in result.findings]
    typed = rooms.study(LOG, policies={"typed": {"rule": result.learned.rule}}).policies["typed"]
    actions = typed.act(None, {read: log.read(read) for read in typed.reads}, True)[1]
    logged = log.matrix(tuple(log.signals.actions)).T
    assert np.clip(actions, 0, 12)[:, :-6] == pytest.approx(logged[:, :-6], abs=1e-4)


def test_a_tariff_and_a_demand_charge_are_minimised_together():
    costs = {
        "bill": {"kind": "tariff", "power": "heat_kw", "price": 0.1},
        "demand": {"kind": "demand", "power": "heat_kw", "price": 30},
        "comfort": rooms.COMFORT,
    }
    rule = {f"{r}_power": f"min(3 + 2.5 * ({TARGET} - {r}), free(12, 4, 12))" for r in rooms.ROOMS}
    learning = {"minimise": ["bill", "demand"], "tune": "own"}
    tables = {"costs": costs, "policies": {"own": {"rule": rule}}, "learn": learning}
    result, controllers = learn(rooms.study(LOG, **tables))
    truth, _ = true_costs(controllers["controller"], **tables)
    assert truth["demand"] < 0.8 * result.baseline["demand"]
    assert truth["comfort"] <= result.limits["comfort"]


def test_a_limit_that_cannot_be_met_hands_over_nothing():
    result, controllers = learn(rooms.study(LOG, **TUNABLE, limits={"comfort": "0.01 * baseline"}))
    assert not controllers and not result.learned.certified and result.learned.rule is None
    assert "limit on comfort" in result.learned.message
    assert result.policies["learned"].verdict == "fail"


@pytest.mark.parametrize(("old", "codes"), [("fqi", ["retired-option"]), ("gradient", [])])
def test_a_study_that_names_a_best_response_still_opens(old, codes):
    study = rooms.study(LOG, learn={"minimise": "heat", "best_response": old})
    assert study.minimise == "heat" and [note.code for note in study.learn.notes] == codes


@pytest.mark.parametrize(
    ("log", "tables", "message"),
    [
        (LOG, {"learn": {}}, "minimise"),
        (LOG, {"limits": {}}, r"Add a \[limits\]"),
        (LOG[:960], {}, "needs 14 days"),
    ],
)
def test_a_study_that_cannot_be_learned_from_is_refused(log, tables, message):
    with pytest.raises(InputError, match=message):
        learn(rooms.study(log, **tables))
