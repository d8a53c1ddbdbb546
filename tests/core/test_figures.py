"""Durations, verdicts, daily costs, progress and messages, against values worked out on paper."""

import numpy as np
import pytest

from forerun.core.costs import Cost
from forerun.core.durations import seconds
from forerun.core.errors import InputError, suggest
from forerun.core.estimates import Estimate, verdict
from forerun.core.parser import parse
from forerun.core.progress import listening, track


@pytest.mark.parametrize(
    ("text", "length"),
    [("15min", 900), ("1H 30 M", 5400), ("1h30min", 5400), (" 2 days ", 172_800), (".5h", 1800)],
)
def test_durations(text, length):
    assert seconds(text, "here") == length


@pytest.mark.parametrize("text", ["", "15", "h", "1 month", "-1h", "1h 30", "1,5h", "1ms"])
def test_what_is_not_a_duration(text):
    with pytest.raises(InputError, match=r"here: .* is not a duration"):
        seconds(text, "here")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((8, 7, 9), (-3, -4, -2), "pass"),
        ((10, 10, 10 + 1e-12), (-2, -2, -2 + 1e-12), "pass"),
        ((9, 7, 10.1), (-3, -4, -2), "undecided"),
        ((), (-3, -4, -2), "undecided"),
        ((np.nan,) * 3, (-3, -4, -2), "undecided"),
        ((11, 10.1, 12), (-3, -4, -2), "fail"),
        ((), (0, -1.9, 1), "fail"),
    ],
)
def test_verdicts(first, second, expected):
    costs = {"first": Estimate(*first), "second": Estimate(*second), "free": Estimate()}
    assert verdict(costs, {"first": 10, "second": -2}) == expected
    assert verdict(costs, {}) is None


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 45 / 3.05),
        ({"within_day": "max"}, 14),
        ({"quantile": 0.5}, 15),
        ({"within_day": "max", "quantile": 1.0}, 20),
    ],
)
def test_part_days_count_in_means_but_give_no_peak_or_quantile(options, expected):
    cost = Cost(parse("1", "here", ()), **options)
    daily, share = np.array([10.0, 20, 12, 3]), np.array([1, 1, 0.8, 0.25])
    np.testing.assert_allclose(
        cost.figure(np.outer(daily, [1, 2]), share), [expected, 2 * expected]
    )


def test_progress_reaches_only_the_present_listener():
    heard = []
    with listening(lambda *event: heard.append(event)):
        assert list(track("ab", "Work")) == ["a", "b"]
    list(track("c", "Unheard"))
    assert heard == [("Work", 0, 2), ("Work", 1, 2), ("Work", 2, 2)]


def test_suggestions():
    assert suggest("ZONE_TMP", ["zone_temp", "wind"]) == "Did you mean 'zone_temp'?"
    assert suggest("x", ["wind", "sun"]) == "Choose from: wind, sun."
    assert len(suggest("x", [f"point_{n}" for n in range(5000)])) < 300
