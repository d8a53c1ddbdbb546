"""One controller, written in each form, gets one answer from the whole product."""

from pathlib import Path

import polars as pl
import pytest

import forerun

OFFICE = Path(__file__).parents[2] / "examples" / "office.csv"
STUDY = {
    "signals": {
        "states": ["zone_temp"],
        "actions": {"supply_temp": {"min": 20, "max": 65}},
        "meters": ["heat_kw"],
        "disturbances": ["outdoor_temp", "diffuse_solar", "direct_solar", "occupied"],
        "schedules": ["setpoint"],
    },
    "costs": {"heat": "heat_kw / 4", "comfort": "(ahead(zone_temp, 1) - ahead(setpoint, 1)) ** 2"},
}
RULE = "before(supply_temp, 1) + 2 * (ahead(setpoint, 2) - zone_temp)"


def compiled(now, future):
    return now["before"]["supply_temp"] + 2 * (future["setpoint"][1] - now["zone_temp"])


class OnHost:
    horizon = 2

    def step(self, now, future):
        now["time"].isoformat()
        return compiled(now, future)


class Batched:
    def predict(self, features):
        return features[:, 0] + 2 * features[:, 1]


def run(method, **policies):
    log = pl.read_csv(OFFICE).head(12 * 96)
    return forerun.evaluate(STUDY, log, policies=policies, method=method, bootstrap=12)


@pytest.mark.parametrize("method", ["replay", "arx"])
def test_every_form_gives_the_rules_figures(method):
    inputs = ["before(supply_temp, 1)", "ahead(setpoint, 2) - zone_temp"]
    forms = {"compiled": compiled, "host": OnHost, "batched": {"python": Batched, "inputs": inputs}}
    result = run(method, rule=RULE, **forms)
    figures = {
        name: [row[2:5] for row in result.rows() if row[0] == name] for name in result.policies
    }
    assert figures["rule"][0][0] > 0
    for name in forms:
        assert sum(figures[name], ()) == pytest.approx(sum(figures["rule"], ()), rel=1e-4)


def test_a_fault_that_only_the_simulation_reaches_keeps_its_cause():
    def overheats(now):
        if now["before"]["supply_temp"] > 64.9 and now["zone_temp"] > 25:
            raise ValueError("too hot")
        return 65

    with pytest.raises(forerun.InputError, match=r"policies.mine: at .*ValueError \(too hot\)"):
        run("replay", mine=overheats)
