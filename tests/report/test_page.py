import os
import shutil

import pytest
from sample_results import named, policy, result, trajectory

from forerun.report import portfolio, terminal

HOSTILE = '</title></style><img id=planted src=x onerror="alert(1)">{{7*7}} & <b>'


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.mark.parametrize("width", [1280, 375])
@pytest.mark.parametrize("kind", ["study", "portfolio"])
def test_a_report_opens_offline_and_names_stay_text(browser, tmp_path, width, kind):
    one = named(HOSTILE)
    many = portfolio.render("evaluate", {HOSTILE: one}, {HOSTILE + "2": HOSTILE})
    file = tmp_path / "report.html"
    file.write_text(one.to_html() if kind == "study" else many, encoding="utf-8")
    page = browser.new_context(offline=True, viewport={"width": width, "height": 800}).new_page()
    noise, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: noise.append(what))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())

    assert (noise, requests) == ([], [file.as_uri()])
    assert page.locator("#planted, img, script").count() == 0
    assert HOSTILE in page.inner_text("#verdict" if kind == "study" else "#studies")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    if kind == "study":
        assert page.inner_text("h1") == HOSTILE
        line = page.locator("#trajectories path.line").first.bounding_box()
        assert line["width"] > width / 2 and line["height"] > 50


def test_a_thousand_candidates_make_a_small_page_that_lists_them_all():
    policies = {f"gain_{n}": policy(-n / 50, rank=1000 - n) for n in range(1000)}
    charts = [trajectory(name, 96) for name in policies]
    page = result(policies, charts=charts).to_html()
    assert len(page) < 600_000
    assert all(f"<th>{name}</th>" in page for name in policies)
    assert page.index("gain_999") < page.index("gain_998")


def test_a_terminal_shows_markup_and_control_characters_as_text(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "200")
    terminal.show(named("[/bold][link=x]:smile:\x1b]0;title\x07\r\x9b"))
    text = capsys.readouterr().out
    assert r"[/bold][link=x]:smile:\x1b]0;title\x07\r\x9b" in text
    assert not any(each in text for each in ("\x1b]", "\x07", "\r", "\x9b"))
