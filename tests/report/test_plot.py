import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forerun.core.charts import Chart, Series
from forerun.report import axes
from forerun.report.plot import SIZE, draw


def plot(*series, **options):
    return draw(Chart("results", "", "", "", list(series), **options))


def vertices(path):
    moves = [np.array(re.findall(r"-?\d+", each), int) for each in path.split("M")[1:]]
    return [tuple(point) for each in moves for point in each.reshape(-1, 2).cumsum(0).tolist()]


def test_a_point_is_drawn_where_the_axes_put_its_labels():
    drawn = plot(Series("a", [0.0, 4.0, 10.0], [0.0, 60.0, 100.0]))
    across, up = ({label: at for at, label in axis.ticks} for axis in (drawn.x, drawn.y))
    expected = (across["4"] * SIZE / 100, (100 - up["60"]) * SIZE / 100)
    assert vertices(drawn.traces[0].marks)[1] == pytest.approx(expected, abs=1)


def test_thinning_a_long_line_keeps_its_spikes():
    heights = [1.0] * 20_000
    heights[7_777], heights[12_345] = 9.0, -9.0
    drawn = plot(Series("a", list(map(float, range(20_000))), heights))
    points = vertices(drawn.traces[0].marks)
    assert len(points) < 1100
    assert {y for _, y in points} == {round((100 - drawn.y.place(y)) * 20) for y in (9, 1, -9)}


def test_a_missing_value_breaks_the_line_and_the_band():
    values = [1.0, 2.0, None, 3.0, float("nan"), 1.0, 2.0]
    trace = plot(Series("a", list(map(float, range(7))), values, values, values)).traces[0]
    assert trace.marks.count("M") == trace.spread.count("M") == 3


def test_time_ticks_fall_on_midnights():
    drawn = plot(Series("a", ["2024-01-01T12:00", "2024-01-05T12:00"], [1.0, 2.0]))
    assert drawn.x.ticks[0] == (12.5, "Tue 2 Jan")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.none() | st.floats(width=32), max_size=6),
    st.sampled_from(["line", "points", "bars"]),
    st.booleans(),
)
def test_any_series_stays_inside_its_frame(heights, style, log_y):
    xs = [float(each) for each in range(len(heights))]
    trace = plot(Series("a", xs, heights, style=style), log_y=log_y).traces[0]
    assert all(0 <= each <= SIZE for point in vertices(trace.marks) for each in point)


@pytest.mark.parametrize("values", [[20.001, 20.004], [0, 1e12], [-5, -5], [1e-9, 3e-9]])
def test_ticks_can_be_told_apart(values):
    labels = [label for _, label in axes.linear(values).ticks]
    assert len(set(labels)) == len(labels) >= 2
