"""The log's clock and gaps."""

from datetime import datetime

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from policy_cases import GAP, LOG, ROWS

from forerun.core.signals import Read


def test_the_clock_matches_the_calendar():
    times = LOG.time.astype(datetime)
    np.testing.assert_allclose(LOG.column("hour"), [t.hour + t.minute / 60 for t in times])
    assert LOG.column("weekday").tolist() == [t.weekday() for t in times]
    assert LOG.dates[LOG.day].tolist() == [t.date() for t in times]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.sets(st.integers(0, ROWS - 1), max_size=20), st.integers(-5, 5))
def test_nothing_is_read_across_a_gap(dropped, offset):
    kept = [row for row in range(ROWS) if row not in dropped]
    log = LOG.select(np.isin(np.arange(ROWS), kept))

    def moved(row, steps):
        for _ in range(abs(steps)):
            following = row + int(np.sign(steps))
            if following in kept and (following < GAP) == (row < GAP):
                row = following
        return row

    expected = LOG.columns["temp"][[moved(row, offset) for row in kept]]
    np.testing.assert_array_equal(log.read(Read("temp", offset)), expected)
    assert log.usable.tolist() == [moved(row, 1) != row for row in kept]
    assert sum(stop - start - 1 for start, stop in log.spans) == log.usable.sum()
