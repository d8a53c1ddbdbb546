"""The sequences that are searched, the safeguards, and the copy of today's controller."""

from dataclasses import replace
from datetime import datetime

import jax
import numpy as np
import pytest
from rc_building import RcBuilding

from forerun.core.costs import Cost
from forerun.core.equipment import Part
from forerun.core.safeguards import Safeguards
from forerun.core.signals import AS_LOGGED, Signals
from forerun.dynamics.fit.building import fit_building
from forerun.dynamics.rollout.episodes import whole_log
from forerun.dynamics.rollout.simulate import simulate
from forerun.dynamics.system.build import build_system
from forerun.dynamics.system.system import System, Weather
from forerun.estimators.building.baseline import baseline
from forerun.learning.building.problem import weakened
from forerun.learning.building.rules.knobs import Family
from forerun.learning.building.rules.language import Language
from forerun.learning.building.rules.sequences import Sequences, roles_of
from forerun.learning.building.rules.timetables import comfort_hours, dear_hours, timetable
from forerun.learning.building.rules.today import todays_rules
from forerun.learning.building.safety import Safety
from forerun.logs.log import Log
from forerun.study.load import load_study

ACTIONS = {"heat": (10, 23), "cool": (22, 32), "air": (10, 18), "damper": (0, 100), "fcu": (0, 9)}
COMFORT = "ahead(people * max(21 - room, room - 24, 0), 1)"
BILL = "kw * where(6 <= month <= 9 and weekday < 5 and 14 <= hour < 18, 3, 1)"


def office(days=40):
    """An air handler, and a heater in a hall, from 15 May. The states are made up."""
    rng, rows = np.random.default_rng(0), np.arange(96 * days)
    hour, working = rows % 96 / 4, (rows // 96 + 2) % 7 < 5
    hours = 1.0 * (working & (hour >= 5) & (hour < 21))
    columns = {
        "people": 1.0 * (working & (hour >= 8) & (hour < 18)),
        "outdoor": 20 + 8 * np.sin(rows / 15),
        "room": 18 + 4 * hours + rng.normal(0, 0.3, len(rows)),
        "hall 1": 20 + rng.normal(0, 0.3, len(rows)),
        "co2": 450 + 300 * hours,
        "kw": rng.uniform(0, 9, len(rows)),
        "fcu": rng.uniform(0, 9, len(rows)),
        **{"heat": 16 + 5 * hours, "cool": 28 - 4 * hours, "air": 14 - hours, "damper": 70 * hours},
    }
    time = np.datetime64(datetime(2024, 5, 15), "s") + rows * np.timedelta64(900, "s")
    signals = Signals(("room", "hall 1", "co2"), ACTIONS, ("kw",), ("outdoor", "people"))
    return Log(signals, 900.0, time, np.zeros(len(rows), int), columns)


LOG = office()
LANGUAGE = Language(LOG)
CONTROLS = {
    **{"heating_setpoint": "heat", "cooling_setpoint": "cool", "supply_temp": "air"},
    **{"outdoor_air": "damper", "running": "heat >= 19"},
}
SYSTEM = System(
    ("room", "hall 1"),
    {},
    Weather("outdoor", (), {}),
    (
        Part("ahu", "vav", ("room",), {k: LANGUAGE.parse(x) for k, x in CONTROLS.items()}),
        Part("heater", "direct", ("hall 1",), {"power": LANGUAGE.parse("fcu")}),
    ),
    quantities={"people": "occupancy", "co2": "co2"},
)


def cost(text):
    return Cost(LANGUAGE.parse(text))


def safety_for(limited=COMFORT, **options):
    needed = comfort_hours(LOG, [cost(limited)], True)
    return Safety.of(LOG, SYSTEM, Safeguards(**options), [cost(limited)], needed), needed


def family_for(limited, **more):
    safety, needed = safety_for(limited)
    roles, dear = roles_of(tuple(ACTIONS), SYSTEM.parts, []), dear_hours(LOG, [cost(BILL)])
    return Family(LANGUAGE, Sequences(LANGUAGE, safety, roles, {}, needed, dear, **more))


def settings_of(family, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        yield np.array(
            [
                k.off if k.off is not None and rng.random() < 0.4 else rng.integers(k.positions)
                for k in family.knobs.values()
            ]
        )


def test_timetables_are_read_off_the_costs():
    assert timetable(LANGUAGE, comfort_hours(LOG, [cost(COMFORT)], True)) == "people"
    dear = timetable(LANGUAGE, dear_hours(LOG, [cost(BILL)]))
    assert (LANGUAGE.values(dear) == LANGUAGE.values(f"({BILL}) > kw")).all()
    assert timetable(LANGUAGE, comfort_hours(LOG, [cost("abs(room - 21)")], True)) is None


@pytest.mark.parametrize("limited", [COMFORT, f"{COMFORT} + max(co2 - 800, 0) * people"])
def test_the_rule_that_is_searched_is_the_rule_that_is_printed(limited):
    family = family_for(limited)
    for setting in settings_of(family, 6):
        policy = family.policy(setting)
        with jax.enable_x64():
            _, searched = policy.act(None, {read: LOG.read(read) for read in policy.reads}, False)
        for values, printed in zip(searched, family.printed(setting), strict=True):
            assert np.allclose(values, LOG.evaluate(printed), atol=1e-9), printed.text


def test_a_known_rule_is_one_of_the_family():
    known = [dict.fromkeys(ACTIONS, "10 + hour / 4"), {"heat": "20", "air": "11 + people"}]
    family = family_for(COMFORT, known=known)
    first, second = (family.printed(each) for each in family.write.known_settings(family))
    assert [each.text for each in first] == list(known[0].values())
    assert [each.text for each in second] == list((known[0] | known[1]).values())


def test_an_idle_setpoint_that_starts_the_fan_changes_only_its_hours():
    family = family_for(COMFORT, timed=["heat"])
    runs = [LOG.evaluate(family.printed(each)[0]) for each in settings_of(family, 6)]
    assert set(np.unique(runs)) == {16, 21} and len({each.sum() for each in runs}) > 1
    assert (np.array(runs)[:, LOG.column("people") > 0] == 21).all()


def broken_by(safety, **texts):
    """The settings that relax what a candidate with those columns breaks."""
    columns = {name: LANGUAGE.values(text) for name, text in texts.items()}
    run = replace(safety.log, columns={**safety.log.columns, **columns})
    logged = {AS_LOGGED + name: values for name, values in LOG.columns.items()}

    class Run(Log):
        def column(self, name):
            return logged[name] if name in logged else super().column(name)

    run = Run(run.signals, run.step, run.time, run.segment, run.columns)
    found = baseline(run, {name: each.cost for name, each in safety.safeguards.items()})
    return [each.key for name, each in safety.safeguards.items() if found[name] > each.limit]


@pytest.mark.parametrize(
    ("texts", "key", "relaxed"),
    [
        ({"room": "room - 3"}, "zone_margin", 4),
        ({"air": "14 + (hour % 1 < 0.5)"}, "travel", np.inf),
        ({"damper": "0.9 * damper"}, "cut_ventilation", True),
        ({"heat": "where(hour < 17.5, heat, 16)"}, "cut_ventilation", True),
    ],
)
def test_each_safeguard_binds_until_it_is_relaxed(texts, key, relaxed):
    assert broken_by(safety_for()[0], **texts) == [key]
    assert not broken_by(safety_for(**{key: relaxed})[0], **texts)


def test_frost_holds_at_any_margin_and_shorter_hours_and_a_limit_on_co2_free_the_fan():
    assert broken_by(safety_for(zone_margin=np.inf)[0], room="room - 10")
    assert not broken_by(safety_for(zone_margin=np.inf, frost=5)[0], room="room - 10")
    assert not broken_by(safety_for()[0], heat="16 + 5 * people", room="room - 1.5")
    assert not broken_by(safety_for("max(co2 - 800, 0)")[0], damper="0.5 * damper")


ERROR = "(ahead(setpoint, 3) - zone)"


@pytest.mark.parametrize(
    ("plant", "text"),
    [
        ("water", f"30 - 0.5 * outdoor + 4 * {ERROR}"),
        ("valve", f"before(valve, 1) + 12 * ({ERROR} - before(ERROR)) + {ERROR}"),
        ("power", f"where({ERROR} > 0.3, 35, where({ERROR} < -0.3, 0, before(power, 1)))"),
        ("thermostat", "where(ahead(occupied, 6), 21, 16)"),
    ],
)
def test_todays_controller_is_found_and_holds_in_colder_weather(plant, text):
    building = RcBuilding(plant, days=14)
    (action,) = building.study()["signals"]["actions"]
    rule = {action: text.replace("before(ERROR)", "(ahead(setpoint, 2) - before(zone, 1))")}
    log = load_study(building.study(), building.frame(rule)).log
    copy = todays_rules(Language(log), build_system(log))[action]
    colder = load_study(building.study(), replace(building, outdoor=-6, seed=1).frame(rule)).log
    copied = np.clip(colder.evaluate(copy.rule), *log.signals.actions[action])
    assert np.abs(copied - colder.column(action)).mean() < 0.02 * colder.column(action).std()


def test_an_operators_hand_is_not_taken_for_a_controller():
    log = replace(LOG, signals=replace(LOG.signals, actions={"fcu": (0, 9), "heat": (10, 23)}))
    log = replace(log, columns={**log.columns, "room": log.columns["hall 1"], "co2": LOG.age})
    assert list(todays_rules(Language(log), SYSTEM)) == ["heat"]


def test_a_weakened_plant_runs_out_sooner_but_repeats_the_log():
    building, today = RcBuilding("thermostat", days=14), "where(ahead(occupied, 6), 21, 16)"
    (action,) = building.study()["signals"]["actions"]
    rules = {"today": today, "late": "where(ahead(occupied, 1), 23, 12)"}
    tables = {"policies": {name: {"rule": {action: text}} for name, text in rules.items()}}
    study = load_study(building.study() | tables, building.frame({action: today}))
    log, costs = study.log, {"warmth": Cost(Language(study.log).parse("zone * occupied"))}
    models = fit_building(log, members=12).ensemble.take(np.zeros(4, int))
    runs = dict(simulate(log, weakened(models), whole_log(log), study.policies, costs))
    same, late = (runs[name].daily["warmth"].sum(0) for name in rules)
    assert same == pytest.approx(same[0]) and late[0] < late[1] == pytest.approx(late[3])
