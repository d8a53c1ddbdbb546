"""However a log is saved, it is read as the same log, or refused with the cause."""

import io
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from log_files import assert_holds, read, said, sample, table

from forerun.core.errors import InputError
from forerun.logs.formats.opening import read_table

TIME, ZONE, VALVE = sample()
CLEAN = table("time,zone,valve", TIME, ZONE, VALVE)
SPELLINGS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S.000",
    "%Y-%m-%dT%H:%M:%S-05:00",
    "%Y/%m/%d %H:%M",
    "%d/%m/%Y %H:%M",
    "%m/%d/%Y %I:%M:%S %p",
    "%d.%m.%Y %H.%M",
    "%d/%m/%y %H:%M",
    "%d-%b-%y %I:%M:%S %p CST",
    "%d %B %Y %H:%M",
    "%a %b %d %H:%M:%S %Y",
    "%A %d %B %Y at %H:%M",
    "%H:%M %d/%m/%Y",
    "%Y%m%dT%H%M%S",
    "%Y%m%d%H%M",
]
PROPERTY = settings(
    max_examples=120,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def test_a_clean_file_is_read_exactly_and_with_nothing_to_say(tmp_path):
    valve = np.random.default_rng(1).uniform(0, 100, len(TIME))
    reading = read(tmp_path, table("time,zone,valve", TIME, ZONE, valve))
    assert_holds(reading, TIME, ZONE, valve)
    assert reading.findings == ()
    assert reading.log.step == 900
    assert len(reading.log.spans) == 1


@PROPERTY
@given(
    spelling=st.sampled_from(SPELLINGS),
    separator=st.sampled_from(",;\t|"),
    comma=st.booleans(),
    quoted=st.booleans(),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    top=st.sampled_from([[], ["\ufeffTrend report", ""], ["From:|2024-01-30", "To:|2024-02-01"]]),
    bottom=st.sampled_from([[], ["", "||"], ["Total|1|2"], ["*** End of Report ***"]]),
    order=st.permutations(range(3)),
    trailing=st.booleans(),
    arrangement=st.sampled_from(["forward", "backward", "shuffled", "doubled", "spaced"]),
)
def test_any_ordinary_resaving_gives_the_same_log(
    tmp_path,
    spelling,
    separator,
    comma,
    quoted,
    line_end,
    case,
    top,
    bottom,
    order,
    trailing,
    arrangement,
):
    def line(cells):
        cells = [f'"{x}"' if quoted or separator in x else x for x in (cells[i] for i in order)]
        return separator.join(cells) + separator * trailing

    def number(value):
        return str(value).replace(".", "," if comma else ".")

    rows = [
        line([case(time.strftime(spelling)), number(zone), number(valve)])
        for time, zone, valve in zip(TIME, ZONE, VALVE, strict=True)
    ]
    rows = {
        "forward": rows,
        "backward": rows[::-1],
        "shuffled": list(np.random.default_rng(0).permutation(rows)),
        "doubled": rows + rows[50:90],
        "spaced": [each for row in rows for each in (row, "")],
    }[arrangement]
    top, bottom = ([each.replace("|", separator) for each in part] for part in (top, bottom))
    text = line_end.join([*top, line([case(x) for x in ("time", "zone", "valve")]), *rows, *bottom])
    assert_holds(read(tmp_path, text, time="time"), TIME, ZONE, VALVE)


@settings(PROPERTY, max_examples=250)
@given(
    st.lists(
        st.tuples(
            st.one_of(st.integers(0, 120), st.integers(0, 1200)),
            st.integers(0, 30),
            st.one_of(st.text(max_size=4), st.text('",;\n\r-:./ 0129eTZ+{}', max_size=6)),
        ),
        max_size=4,
    )
)
def test_a_damaged_file_gives_a_sound_log_or_a_message(tmp_path, edits):
    text = CLEAN[:1200]
    for position, cut, insert in edits:
        text = text[:position] + insert + text[position + cut :]
    try:
        log = read(tmp_path, text).log
    except InputError:
        return
    assert np.isfinite(log.matrix(("zone", "valve"))).all()
    assert (np.diff(log.time).astype(float)[log.usable[:-1]] == log.step).all()


def test_workbooks_parquet_and_frames_match_the_csv(tmp_path):
    frame = pl.DataFrame({"time": TIME, "zone": ZONE, "valve": VALVE})
    frame.write_parquet(tmp_path / "log.parquet")
    frame.write_excel(tmp_path / "log.xlsx", position="B3")
    apart = frame.select(
        "zone", "valve", Date=pl.col("time").dt.date(), Time=pl.col("time").dt.time()
    )
    apart.write_excel(tmp_path / "apart.xlsx")
    indexed = frame.to_pandas().set_index("time").rename_axis(None)
    files = [tmp_path / name for name in ("log.parquet", "log.xlsx", "apart.xlsx")]
    for given_ in (
        *files,
        frame,
        frame.lazy(),
        apart,
        indexed,
        indexed.tz_localize("Asia/Kolkata"),
    ):
        assert_holds(read(tmp_path, {}, frame=given_), TIME, ZONE, VALVE)
    assert_holds(read(tmp_path, CLEAN, frame=pd.read_csv(io.StringIO(CLEAN))), TIME, ZONE, VALVE)


@pytest.mark.parametrize(
    "spell",
    [
        lambda time: round((time - datetime(1899, 12, 30)).total_seconds() / 86_400, 6),
        lambda time: int((time - datetime(1970, 1, 1)).total_seconds()),
        lambda time: int((time - datetime(1970, 1, 1)).total_seconds()) * 1000,
        lambda time: f"{time:%d.%m.%Y %H:%M}".removesuffix(" 00:00"),
        lambda time: f"{time:%d} {['janv.', 'févr.'][time.month - 1]} {time:%Y %H:%M}",
    ],
)
def test_other_ways_to_write_the_time(tmp_path, spell):
    text = table("time,zone,valve", map(spell, TIME), ZONE, VALVE)
    assert_holds(read(tmp_path, text), TIME, ZONE, VALVE)


def test_an_ambiguous_date_order_names_the_setting(tmp_path):
    time, zone, valve = sample(40, start=datetime(2024, 2, 1))
    text = table("time,zone,valve", [f"{x:%d/%m/%Y %H:%M}" for x in time], zone, valve)
    with pytest.raises(InputError, match=r"log\.csv.*01/02/2024.*date_order"):
        read(tmp_path, text)
    assert_holds(read(tmp_path, text, date_order="dmy"), time, zone, valve)


def test_days_that_follow_each_other_settle_the_order_and_say_so(tmp_path):
    time, zone, valve = sample(300, start=datetime(2024, 2, 1))
    for spelling in ("%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"):
        text = table("time,zone,valve", [x.strftime(spelling) for x in time], zone, valve)
        reading = read(tmp_path, text)
        assert_holds(reading, time, zone, valve)
        assert "date-order-guessed" in said(reading)


def test_dates_in_both_orders_are_refused(tmp_path):
    spelt = [x.strftime("%d/%m/%Y %H:%M" if x.day == 30 else "%m/%d/%Y %H:%M") for x in TIME]
    with pytest.raises(InputError, match="only a date with the"):
        read(tmp_path, table("time,zone,valve", spelt, ZONE, VALVE))


def test_a_comma_that_could_group_thousands_names_the_setting(tmp_path):
    text = table(
        "time;zone;valve", TIME, [21] * 200, [f"1,{i:03}" for i in range(200)], separator=";"
    )
    with pytest.raises(InputError, match="decimal = "):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal=",").log.columns["valve"][5] == 1.005
    assert read(tmp_path, text, decimal=".").log.columns["valve"][5] == 1005


def test_another_column_settles_a_dot_that_groups_thousands(tmp_path):
    zone = [str(each).replace(".", ",") for each in ZONE]
    text = table("time;zone;valve", TIME, zone, [f"1.{i:03}" for i in range(200)], separator=";")
    assert read(tmp_path, text).log.columns["valve"][5] == 1005


@pytest.mark.parametrize("row", ["{time},{valve}", "{time},20,5,{valve}"])
def test_a_row_whose_cells_have_shifted_becomes_a_gap(tmp_path, row):
    lines = CLEAN.splitlines()
    lines[101] = row.format(time=TIME[100], valve=VALVE[100])
    reading = read(tmp_path, "\n".join(lines))
    assert reading.log.spans == [(0, 100), (100, 199)]
    assert "1 in log.csv" in said(reading)["ragged-rows"]


def test_a_word_far_down_a_column_of_numbers_is_counted(tmp_path):
    time, zone, valve = sample(3000)
    valve = [*valve[:2900], "approx 5", *valve[2901:]]
    reading = read(tmp_path, table("time,zone,valve", time, zone, valve))
    assert len(reading.log) == 2999
    assert "1 in valve (such as 'approx 5')" in said(reading)["unreadable-cells"]


def test_utf16_names_the_setting_that_reads_it(tmp_path):
    with pytest.raises(InputError, match='encoding = "utf-16"'):
        read(tmp_path, CLEAN.encode("utf-16"))
    assert_holds(read(tmp_path, CLEAN.encode("utf-16"), encoding="utf-16"), TIME, ZONE, VALVE)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ("", "empty"),
        ("time,zone,valve\n", "no table"),
        (CLEAN.replace("valve", "valv"), "no column or point 'valve'. Did you mean 'valv'"),
        (table("time,zone,valve,valve", TIME, ZONE, VALVE, ZONE), "rename a column"),
        (table("time,zone,valve", TIME, ZONE, ["heat"] * 200), "words = "),
        (table("time,zone,valve", TIME, ZONE, [""] * 200), "valve has no valid readings"),
        (
            table("time,zone,valve", [x.date() for x in sample(3000)[0]], *sample(3000)[1:]),
            "time of day",
        ),
        (table("time,zone,valve", [x.date() for x in TIME], ZONE, VALVE), "time of day"),
        (table("time,zone,valve", range(200), ZONE, VALVE), "not dates"),
        (CLEAN.replace(".", ","), "decimal comma"),
        (CLEAN.replace(",20.", ',"20.', 1), "quote"),
        ({"log.xlsx": CLEAN}, "not a workbook"),
        ({"log.parquet": CLEAN}, "damaged"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_name_the_cause(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, files)


def test_a_plain_table_keeps_its_names_and_types(tmp_path):
    path = tmp_path / "steps.csv"
    path.write_text(
        "Steps\n\nepisode;state;cost;done\n9007199254740993;a;0,5;false\n\n2;b;1;TRUE\n"
    )
    assert read_table(path).to_dict(as_series=False) == {
        "episode": [9007199254740993, 2],
        "state": ["a", "b"],
        "cost": [0.5, 1.0],
        "done": [False, True],
    }
    path.write_text("state,cost\n1,2\n3\n4,5\n")
    with pytest.raises(InputError, match="line 3"):
        read_table(path)


def test_dates_that_a_spreadsheet_half_converted_are_refused(tmp_path):
    time, zone, valve = sample(400, start=datetime(2024, 1, 10))
    spelt = [x.strftime("%Y-%d-%m %H:%M" if x.day <= 12 else "%d/%m/%Y %H:%M") for x in time]
    with pytest.raises(InputError, match="may be swapped"):
        read(tmp_path, table("time,zone,valve", spelt, zone, valve))


def test_pasted_exports_must_have_the_same_columns(tmp_path):
    first = table("time,zone,valve", TIME[:90], ZONE[:90], VALVE[:90])
    same = table("time,zone,valve", TIME[90:], ZONE[90:], VALVE[90:])
    assert_holds(read(tmp_path, first + same), TIME, ZONE, VALVE)
    with pytest.raises(InputError, match="second header has 'valve' below 'zone'"):
        read(tmp_path, first + table("time,valve,zone", TIME[90:], VALVE[90:], ZONE[90:]))


def test_a_wide_table_is_not_taken_for_a_long_one_by_its_names(tmp_path):
    text = table("time,sensor,setpoint,point_on,state", TIME, ZONE, ZONE, ["on"] * 200, VALVE)
    assert_holds(
        read(tmp_path, text, points={"zone": "sensor", "valve": "state"}), TIME, ZONE, VALVE
    )
