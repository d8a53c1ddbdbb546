"""Reports in a browser, used as a reader would use them, on a desk and on a phone."""

import io
import os
import re
import shutil
import warnings
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from rc_building import RcBuilding
from rc_trials import RcTrial
from sample_results import cost, named, policy, result, trajectory

import forerun
from forerun.core.findings import Experiment, Finding
from forerun.report import portfolio, terminal
from forerun.report.plots import draw
from forerun.study.result import Learned, PolicyResult

HOSTILE = '</script></title></style><img id=planted src=x onerror="alert(1)">{{7*7}} $$x$$ & <b>'
WIDTHS = [1280, 390]
BLUE = (11, 110, 153)
DRAWN = """() => [...document.querySelectorAll("figure.chart, section#timeline")]
    .every((each) => each.dataset.state == "drawn" || each.closest("details:not([open])"))"""
CUT_OFF = """() => [...document.querySelectorAll("body *")].filter((each) =>
    each.checkVisibility() && each.getBoundingClientRect().right > innerWidth + 1
    || each.matches(".scroll, .card, .name") && each.scrollWidth > each.clientWidth + 1
).map((each) => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser, tmp_path):
    """A page that must fetch nothing, raise nothing, and cut nothing off."""

    @contextmanager
    def open_page(html, width):
        file = tmp_path / "report.html"
        file.write_text(html, encoding="utf-8")
        view = {"width": width, "height": 844}
        with browser.new_context(
            offline=True, viewport=view, has_touch=width < 500, timezone_id="Asia/Tokyo"
        ) as context:
            page, noise, requests = context.new_page(), [], []
            page.set_default_timeout(90_000)
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda what: noise.append(what))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(file.as_uri())
            page.wait_for_function(DRAWN)
            yield page
            assert (noise, requests) == ([], [file.as_uri()])
            assert page.evaluate(CUT_OFF) == []
            if width > 500:  # and on A4, between its margins
                page.set_viewport_size({"width": 688, "height": 1000})
                page.emulate_media(media="print")
                assert page.evaluate(CUT_OFF) == []

    return open_page


@pytest.fixture(scope="module")
def office():
    """A log in °F with a tariff, whose meter fails for most of 10 January."""
    building = RcBuilding("water", days=21)
    frame = building.frame({"supply": "35 + 5 * (ahead(setpoint, 4) - zone) + 3 * dice"})
    lost = pl.col("time").is_between(datetime(2024, 1, 10, 3), datetime(2024, 1, 10, 21))
    frame = frame.with_columns(
        pl.col("zone", "supply", "outdoor", "setpoint") * 1.8 + 32, heat=pl.when(~lost).then("heat")
    )
    rule = "{} + 5 * (ahead(setpoint, 4) - zone) + 5.4 * dice"
    names = {"cooler": 87, "today": 95, "warmer": 99}
    study = building.study(**{name: {"supply": rule.format(at)} for name, at in names.items()})
    study["signals"]["actions"] = {"supply": {"min": 68, "max": 150, "kind": "water"}}
    study["currency"] = "USD"
    study["policies"]["cooler"]["description"] = "Turn the water down."
    study["equipment"] = {
        "panels": {
            "kind": "water",
            "supply_temp": "supply",
            "heating": {"by": "network", "meter": "heat"},
        }
    }
    study["costs"] = {
        "bill": {"kind": "tariff", "power": "heat", "price": 0.1},
        "energy": {"kind": "kwh", "power": "heat"},
        "comfort": {"kind": "discomfort", "low": 70, "when": "occupied"},
    }
    study["limits"] = {"comfort": 40}
    return study, frame, forerun.evaluate(study, frame, bootstrap=16)


def figure(text, pattern):
    return float(re.search(pattern.replace("#", r"([\d,.]+)"), text)[1].replace(",", ""))


def point_at(page, share):
    """Point at the first chart, and read the time and each chart's values."""
    frame = page.locator(".panel .frame").first
    box = frame.bounding_box()
    place = {"x": 60 + share * (box["width"] - 82), "y": 60}
    (frame.tap if page.viewport_size["width"] < 500 else frame.hover)(position=place)
    stamp = re.search(r"\d+ \w+ \d{4} \d\d:\d\d", page.inner_text("#moment"))[0]
    values = [panel.locator("b").all_inner_texts() for panel in page.locator(".panel").all()]
    return datetime.strptime(stamp, "%d %b %Y %H:%M"), values


def blue_columns(locator):
    """For each column of pixels, whether a candidate is drawn there."""
    pixels = np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), int)
    return (np.abs(pixels - BLUE).sum(2) < 90).any(0)


@pytest.mark.parametrize("width", WIDTHS)
def test_an_owner_and_an_engineer_read_an_evaluation(opened, office, width):
    _, frame, found = office
    with warnings.catch_warnings(action="error"):
        found.model_dump_json()
    with opened(found.to_html(), width) as page:
        answer = page.inner_text("#verdict")
        assert "Adopt cooler." in answer and "Turn the water down." in answer
        assert re.search(r"sets supply about [\d.]+ °F lower", answer)
        money, energy, comfort = page.locator(".card").all_inner_texts()
        assert page.locator(".card .big").first.bounding_box()["y"] < 800
        saved = -found.policies["cooler"].costs["energy"].change.estimate * found.period.days
        assert figure(energy, "# kWh saved") == pytest.approx(saved, rel=0.005)
        assert figure(money, "# USD saved") == pytest.approx(saved / 10, rel=0.005)
        assert "worse" in page.locator("#candidates tr", has_text="cooler").inner_text()
        assert "A year" not in money and "No figure is given for a year" in page.inner_text(
            "#basis"
        )
        cold = frame.drop_nulls().filter(pl.col("occupied") > 0, pl.col("zone") < 70 - 0.36)
        assert figure(comfort, "against # h today") == pytest.approx(len(cold) / 4, abs=0.6)
        assert figure(comfort, "today # °F") == pytest.approx(70 - cold["zone"].mean(), abs=0.06)
        assert figure(comfort, "# h outside") > len(cold) / 4 and "worse than today" in comfort

        legend = page.locator(".panel .legend").first.inner_text()
        assert "setpoint" in legend and "comfort: low edge" in legend
        drawn = blue_columns(page.locator(".panel .frame").first)[60:-22]
        gap = round(len(drawn) * 9.5 / 21)
        assert drawn.mean() > 0.8 and not drawn[gap - 2 : gap + 2].any()

        page.get_by_role("button", name="Coldest day").click()
        days = frame.group_by(pl.col("time").dt.date()).agg(pl.mean("outdoor"), pl.len())
        coldest = days.filter(pl.col("len") == 96).sort("outdoor")["time"][0]
        page.get_by_role("button", name="Hour", exact=True).click()
        start, end = re.findall(r"(\d\d):00", page.inner_text("#window"))
        assert int(end) - int(start) == 1
        page.select_option("#run", "warmer")
        page.locator(".panel select").last.select_option(label="sun")
        page.locator(".panel .legend span", has_text="sun").wait_for()
        page.locator(".panel .legend", has_text="warmer").first.wait_for()
        time, values = point_at(page, 0.5)
        assert time.date() == coldest
        logged, new = (
            x.filter(pl.col("time") == time) for x in (frame, found.trajectory("warmer"))
        )
        assert [float(each) for each in (*values[0][:2], values[-1][0])] == pytest.approx(
            [new["zone"][0], logged["zone"][0], logged["sun"][0]], abs=0.1
        )

        page.locator("nav").get_by_text("Worst days").click()
        page.locator("#worst-days a").first.click()
        assert page.input_value("#run") == "cooler"
        assert page.input_value("#day") == found.policies["cooler"].costs["bill"].worst_days[0].date

        savings = page.inner_text("#savings")
        assert "by hour" in savings and "in January" in savings and "panels heating" in savings
        page.locator("#savings summary").first.click()
        page.wait_for_function(DRAWN)
        page.locator("#trade-offs .frame").first.click(position={"x": 250, "y": 185})
        assert page.locator("#trade-offs .tip").first.inner_text().startswith("cooler: ")

        if width > 500:
            box = page.locator(".panel .frame").first
            page.get_by_role("button", name="Whole log").click()
            box.drag_to(
                box, source_position={"x": 61, "y": 50}, target_position={"x": 150, "y": 50}
            )
            assert re.match(r"Mon 1 Jan .* to Wed 3 Jan", page.inner_text("#window"))
            assert page.pdf().count(b"/Subtype /Image") >= 8


@pytest.mark.parametrize("width", WIDTHS)
def test_a_check_shows_any_signal_at_any_date_and_what_caused_a_gap(opened, office, width):
    study, frame, _ = office
    signals = {"states": ["zone"], "meters": ["heat"], "disturbances": ["sun"]}
    with opened(
        forerun.check({"log": study["log"], "signals": signals}, frame).to_html(), width
    ) as page:
        gap = page.locator("tr", has_text="2024-01-10 02:45")
        assert gap.locator("td").last.inner_text() == "no heat"
        gap.locator("a").first.click()
        time, (zone, heat) = point_at(page, 0.8)
        assert "in a gap (no heat)" in page.inner_text("#moment")
        assert float(zone[0]) == pytest.approx(frame.filter(time=time)["zone"][0], abs=0.02)
        assert not any(map(str.isdigit, heat[0]))
        page.fill("#day", "2024-01-17")
        assert point_at(page, 0.5)[0] == datetime(2024, 1, 17, 12)


@pytest.fixture(scope="module")
def year():
    """Fourteen months, so that two winters must count as one."""
    building = RcBuilding("power", days=425, minutes=120, mass=60.0)
    building.given["outdoor"] += 5 - 5 * np.cos(
        np.arange(len(building.gains)) / 12 / 365 * 2 * np.pi
    )
    today, lower = ({"power": f"{at} - 0.4 * outdoor + dice"} for at in (9, 8))
    study = building.study(lower={"power": "logged(power) - 1"})
    study["costs"]["energy"] = {"kind": "kwh", "power": "power"}
    del study["limits"]
    frames = building.frame(today), building.frame(lower)
    return *frames, forerun.evaluate(study, frames[0], bootstrap=8)


@pytest.mark.parametrize("width", WIDTHS)
def test_a_log_of_every_season_gives_a_year_and_is_drawn_by_day(opened, year, width):
    today, lower, found = year
    with opened(found.to_html(), width) as page:
        saved = 2 * (today["power"] - lower["power"]).head(365 * 12).sum()
        card = page.locator(".card", has_text="kWh").inner_text()
        assert figure(card, "A year: # kWh saved") == pytest.approx(saved, rel=0.02)
        assert figure(card, "# kWh saved") > 1.1 * saved
        assert "by month" in page.inner_text("#savings")
        page.locator(".panel .frame").first.click()
        day = datetime.strptime(page.inner_text("#moment"), "Means for %a %d %b %Y").date()
        mean = today.filter(pl.col("time").dt.date() == day)["zone"].mean()
        assert float(page.locator(".panel b").nth(1).inner_text()) == pytest.approx(mean, abs=0.02)
        page.get_by_role("button", name="Day", exact=True).click()
        time, values = point_at(page, 0.5)
        assert float(values[0][1]) == pytest.approx(today.filter(time=time)["zone"][0], abs=0.02)


@pytest.mark.parametrize("width", WIDTHS)
def test_what_is_not_cleared_is_not_advised(opened, width):
    plan = Experiment("supply", 2, 3, 14)
    refusal = Finding("blind", "It never moves. Set `hold`.", "refusal")
    blind = result({"a": policy(None, None, "undecided", None, experiments=[plan])})
    with opened(blind.model_copy(update={"findings": [refusal]}).to_html(), width) as page:
        assert "Keep today's controller for now." in page.inner_text("#verdict")
        assert page.inner_text("#verdict code") == "hold"
        assert "For 14 days, add ±2 to supply" in page.inner_text("#experiments")
        assert page.locator(".card").count() == 0
    with opened(result({"a": policy(-50, 9, "fail")}).to_html(), width) as page:
        assert "not cleared" in page.inner_text("#lead")
        assert page.locator(".card .pass").count() == 0


@pytest.mark.parametrize("width", WIDTHS)
def test_a_learned_controller_comes_with_what_its_installer_needs(opened, width):
    texts = {key: f"What it {key}." for key in ("does", "needs", "install", "covers")}
    rule = {"supply": "+".join(["a_long_name_of_a_signal"] * 9)}
    learned = Learned(certified=True, message="", rule=rule, **texts)
    with opened(
        result({"learned": policy(-20)}, job="learn", learned=learned).to_html(), width
    ) as page:
        assert "Adopt the learned rule." in page.inner_text("#verdict")
        assert page.locator("#basis dd").all_inner_texts()[:4] == list(texts.values())
    refused = Learned(certified=False, message="")
    for comfort in (-9, 9):
        found = result({"learned": policy(-20, comfort, "undecided")}, job="learn", learned=refused)
        assert ("days kept from the learner" in found.to_html()) == (comfort < 0)


@pytest.mark.parametrize("width", WIDTHS)
def test_a_portfolio_leads_with_the_saving_and_says_what_to_do_next(opened, office, width):
    *_, found = office
    blind = policy(None, None, "undecided", None, experiments=[Experiment("supply", 2, 3, 14)])
    sites = {"blind": result({"a": blind}), "close": result({"b": policy(-9, 2, "undecided")})}
    with opened(portfolio.render("evaluate", {**sites, "x": found, "y": found}, {}), width) as page:
        first, _, close, unknown = page.locator("#studies tbody tr").all_inner_texts()
        assert "Adopt cooler." in first and "h outside the band, today" in first
        total = figure(page.inner_text("#totals"), "# USD saved")
        assert total == pytest.approx(2 * figure(first, "# USD saved"), rel=0.01)
        assert "forerun trial --policy b" in unknown + close and "±2 to supply" in unknown + close


@pytest.mark.parametrize("kind", ["backtest", "process"])
def test_the_other_kinds_fit_a_phone(opened, kind):
    costs = {"heat": cost(200, 10, measured=200 if kind == "backtest" else None)}
    fields = {"job": kind} if kind == "backtest" else {"kind": kind, "method": "fqe"}
    with opened(result({"new": PolicyResult(costs=costs)}, **fields).to_html(), 390) as page:
        said = {"backtest": "Measured: 200.0", "process": "210.0 for an episode"}[kind]
        assert said in page.inner_text(".card")


@pytest.fixture(scope="module")
def trial():
    case = RcTrial(earlier=21, days=14, settings={"minutes": 60})
    on = [0, 0, 1, 1, 0, 1, 1, 0, 1, 0, 0, 1, 0, 1]
    case.study["costs"]["energy"] = {"kind": "kwh", "power": "power"}
    log = case.log(on)
    plan = forerun.trial(case.study, log.head(21 * 24), policy="new", start=case.start)
    return plan, forerun.verify(case.study, log, schedule=case.schedule(on))


@pytest.mark.parametrize("width", WIDTHS)
def test_a_trial_from_its_work_order_to_the_saving_that_was_measured(opened, trial, width):
    plan, measured = trial
    schedule = pl.read_csv(plan.files()["schedule.csv"], try_parse_dates=True)
    with opened(plan.files()["work_order.html"].decode(), width) as page:
        start = schedule.filter(policy="new")["start"][0]
        assert page.locator("td.candidate").first.inner_text() == f"{start.day} {start:%b}\nnew"
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1
    with opened((plan if width < 500 else measured).to_html(), width) as page:
        assert "predicted" in page.inner_text("#lead" if width < 500 else "#results")
        assert "kWh saved" in page.inner_text(".cards")
        assert re.search(r"energy\s.*?\d% better \(\d", page.inner_text("#results"), re.S)


@pytest.mark.parametrize("kind", ["study", "portfolio"])
def test_names_stay_text(opened, kind):
    one = named(HOSTILE)
    many = portfolio.render("evaluate", {HOSTILE: one}, {HOSTILE + "2": HOSTILE})
    with opened(one.to_html() if kind == "study" else many, 390) as page:
        assert HOSTILE in page.inner_text("#verdict" if kind == "study" else "#studies")
        if kind == "study":
            assert page.inner_text("h1") == HOSTILE
            point_at(page, 0.5)
            assert HOSTILE in page.inner_text("#moment")
            page.locator("#data .frame").click()
            assert HOSTILE in page.inner_text("#data .tip")
        assert page.locator("#planted, img").count() == 0


def test_a_result_of_the_first_release_is_drawn(opened):
    old = forerun.load_result(Path(__file__).parents[1] / "api" / "result_format_1.json")
    with opened(old.to_html(), 1280) as page:
        assert blue_columns(page.locator("figure.chart .frame").last).any()


@pytest.mark.parametrize("width", WIDTHS)
def test_a_sweep_names_no_winner_and_keeps_long_names_whole(opened, width):
    names = [f"lower_the_heating_curve_and_rest_at_the_peak_{n}" for n in range(4)]
    found = result({name: policy(-20 + n / 2, rank=n + 1) for n, name in enumerate(names)})
    with opened(found.to_html(), width) as page:
        assert "one of the 4 candidates that save about the same" in page.inner_text("#verdict")
        assert page.locator(".forest").first.locator(".name").all_inner_texts() == names


def test_a_name_does_not_change_how_a_candidate_is_drawn():
    def colours(name):
        return [each["colour"] for each in draw(trajectory(name, 5)).data["series"]]

    assert colours("gentle") == colours("today_plus_one") == colours("logged")


def test_a_thousand_candidates_make_a_page_that_can_be_mailed_and_lists_them_all():
    policies = {f"gain_{n}": policy(-n / 50, rank=1000 - n) for n in range(1000)}
    charts = [trajectory(name, 96) for name in policies]
    page = result(policies, charts=charts).to_html()
    assert len(page) < 2_000_000
    assert all(f">{name}</th>" in page for name in policies)
    assert page.index("gain_999") < page.index("gain_998")


def test_a_terminal_shows_markup_and_control_characters_as_text(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "200")
    terminal.show(named("[/bold][link=x]:smile:\x1b]0;title\x07\r\x9b"))
    text = capsys.readouterr().out
    assert r"[/bold][link=x]:smile:\x1b]0;title\x07\r\x9b" in text
    assert not any(each in text for each in ("\x1b]", "\x07", "\r", "\x9b"))
