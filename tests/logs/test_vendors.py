"""Exports in the shapes that building systems write."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from log_files import SIGNALS, START, assert_holds, read, said, sample, table

from forerun.core.errors import InputError

TIME, ZONE, VALVE = sample()


def test_niagara_writes_a_file_for_each_point(tmp_path):
    def point(name, unit, values, status):
        late = [x + timedelta(seconds=i % 3) for i, x in enumerate(TIME)]
        stamps = [f"{x:%d-%b-%y %I:%M:%S %p} CST" for x in late]
        header = f"\ufeffhistory:/Station/{name}\nTimestamp,Trend Flags,Status,Value ({unit})"
        return table(header, stamps, ["{ }"] * 200, status, [f"{x} {unit}" for x in values])

    status = ["{ok}"] * 150 + ['"{alarm,unackedAlarm}"', '"{down,stale}"'] + ["{ok}"] * 48
    files = {
        "VAV-1 ZN-T.csv": point("ZnT", "°F", ZONE + 50, status),
        "b.csv": point("HtgO", "%", VALVE, ["{overridden}"] * 200),
        "occ.csv": "Timestamp,Value\n29-Jan-24 5:00:21 PM CST,Unocc\n30-Jan-24 7:00:15 AM CST,Occ\n"
        "30-Jan-24 5:05:00 PM CST,Unocc\n",
    }
    points = {"zone": {"name": "VAV-1 ZN-T", "unit": "C"}, "valve": "HtgO"}
    reading = read(tmp_path, files, {**SIGNALS, "disturbances": ["occ"]}, points)
    log, kept = reading.log, np.arange(200) != 151
    assert log.time.tolist() == list(np.array(TIME)[kept])
    np.testing.assert_allclose(log.columns["zone"], (ZONE[kept] + 18) / 1.8)
    np.testing.assert_array_equal(log.columns["valve"], VALVE[kept])
    np.testing.assert_allclose(
        log.columns["occ"][[27, 28, 67, 68, 69, 190]], [0, 1, 1, 1 / 3, 0, 0]
    )
    assert {"jitter", "bad-status", "words-read", "held", "gaps"} <= set(said(reading))


def test_siemens_has_a_legend_two_time_columns_and_a_footer(tmp_path):
    legend = (
        '"Key   Name:Suffix   Trend Definitions Used"\n"Point_1:","B.RM1.RT","","15 minutes"\n'
        '"Point_2:","B.RM1.V","","15 minutes"\n"Point_3:","B.FAN","","COV"\n'
        '"Date Range:","1/30/2024 00:00:00 - 2/1/2024 23:59:59"\n""\n'
        '"<>Date","Time","Point_1","Point_2","Point_3"'
    )
    zone = [*ZONE[:198], "Data Loss", "No Data"]
    columns = [f"{x.month}/{x.day}/{x.year}" for x in TIME], [x.time() for x in TIME], zone, VALVE
    text = table(legend, *columns, ["ON", "OFF"] * 100) + '" ***** End of Report *****"\n'
    points = {"zone": "B.RM1.RT", "valve": "B.RM1.V", "fan": "Point_3"}
    for time in ([], "<>Date", "Time", ["Date", "Time"]):
        reading = read(tmp_path, text, {**SIGNALS, "disturbances": ["fan"]}, points, time=time)
        assert_holds(reading, TIME[:198], ZONE[:198], VALVE[:198])
    assert reading.log.columns["fan"][:3].tolist() == [1, 0, 1]
    assert "2 in zone" in said(reading)["missing-cells"]


def test_metasys_is_long_with_units_in_its_cells(tmp_path):
    rows = ['"Date / Time","Name Path Reference","Object Name","Object Value",']
    for i in reversed(range(200)):
        power = f"{i * 1000} W" if i == 7 else f"{i % 50} kW"
        cells = {"ZN-T": f"{ZONE[i]} deg C", "HTG-O": f"{VALVE[i]} %", "KW": power, "Mode": "Auto"}
        rows += [
            f'"{TIME[i]:%d/%m/%y %H:%M:%S}","S:NAE/{k}","{k}","{v}",' for k, v in cells.items()
        ]
    points = {"zone": "ZN-T", "valve": "S:NAE/HTG-O", "power": "KW"}
    reading = read(tmp_path, "\n".join(rows), {**SIGNALS, "meters": ["power"]}, points)
    assert_holds(reading, TIME, ZONE, VALVE)
    np.testing.assert_allclose(reading.log.columns["power"], np.arange(200) % 50)
    assert reading.log.signals.units == {"zone": "°C", "valve": "%", "power": "kW"}


def test_ecobee_has_titles_a_trailing_comma_and_empty_rows(tmp_path):
    rows = ["#,Thermostat,identifier,1", "#,Start,date,2024-01-30", "#,End,date,2024-02-01", ""]
    rows += ["Date,Time,System Mode,Calendar Event,Current Temp (C),Heat Stage 1 (sec),Wind (km/h)"]
    for i, time in enumerate(TIME):
        cells = ",,,," if i in (90, 91) else f"heatOff,,{ZONE[i]},{VALVE[i]},"
        rows.append(f"{time.date()},{time.time()},{cells},")
    reading = read(
        tmp_path, "\n".join(rows), points={"zone": "Current Temp", "valve": "Heat Stage 1"}
    )
    assert_holds(reading, *(np.delete(each, [90, 91]) for each in (TIME, ZONE, VALVE)))
    assert "2 of 200 steps" in said(reading)["gaps"]


HOME_ASSISTANT = """entity_id,state,last_changed
sensor.zone,20.0,2024-01-30T06:00:00.000Z
sensor.zone,20.5,2024-01-30T06:20:11.512Z
sensor.zone,unavailable,2024-01-30T06:50:00.100Z
sensor.zone,21.0,2024-01-30T07:10:00.000Z
sensor.zone,21.5,2024-01-30T07:45:00.000Z
switch.valve,off,2024-01-30T05:00:00.000Z
switch.valve,on,2024-01-30T06:20:00.000Z
"""


def test_home_assistant_is_in_utc_and_logs_changes(tmp_path):
    costs = {"day": "valve * (hour > 7)"}
    with pytest.raises(InputError, match="timezone = "):
        read(tmp_path, HOME_ASSISTANT, costs=costs)
    log = read(tmp_path, HOME_ASSISTANT, costs=costs, timezone="Europe/Oslo").log
    assert log.column("hour").tolist() == [7, 7.25, 7.5, 7.75, 8.25, 8.5, 8.75]
    assert log.columns["zone"].tolist() == [20, 20, 20.5, 20.5, 21, 21, 21.5]
    np.testing.assert_allclose(log.columns["valve"], [0, 2 / 3, 1, 1, 1, 1, 1])
    assert log.spans == [(0, 4), (4, 7)]


def test_energyplus_stamps_the_end_of_each_interval(tmp_path):
    time, zone, valve = sample(start=datetime(2023, 12, 31, 0, 15))
    before = [x - timedelta(seconds=1) for x in time]
    stamps = [
        f" {b:%m/%d}  {f'{x:%H:%M}'.replace('00:00', '24:00')}:00"
        for x, b in zip(time, before, strict=True)
    ]
    header = "Date/Time,Z:Zone Air Temperature [C](TimeStep),Valve [%](TimeStep),Gas [J](TimeStep) "
    points = {"zone": "Z:Zone Air Temperature", "gas": {"name": "Gas", "reading": "total"}}
    text, signals = table(header, stamps, zone, valve, valve * 9e5), {**SIGNALS, "meters": ["gas"]}
    reading = read(tmp_path, text, signals, points, year=2023)
    # The row at 00:15 has the state stamped 00:15, and the action stamped 00:30.
    assert_holds(reading, time[:-1], zone[:-1], valve[1:])
    np.testing.assert_allclose(reading.log.columns["gas"], valve[1:])
    assert reading.log.signals.units["gas"] == "kW"
    assert "year-guessed" in said(read(tmp_path, text, signals, points))
    respelt = table(header, time, zone, valve, valve * 9e5)
    assert_holds(read(tmp_path, respelt, signals, points), time[:-1], zone[:-1], valve[1:])


def test_monthly_files_are_joined_even_if_their_headers_differ(tmp_path):
    files = {
        "1.csv": table("time,zone (°C),valve", TIME[:120], ZONE[:120], VALVE[:120]),
        "2.csv": table(
            "Stamp;Valve;Zone (°F)", TIME[120:], VALVE[120:], ZONE[120:] * 1.8 + 32, separator=";"
        ),
    }
    log = read(tmp_path, files, points={"zone": "zone (°C)"}, time="time").log
    assert log.spans == [(0, 200)]
    np.testing.assert_allclose(log.columns["zone"], ZONE)
    np.testing.assert_array_equal(log.columns["valve"], VALVE)


def test_two_rooms_with_one_column_name_are_not_mixed(tmp_path):
    files = {
        "east.csv": table("time,zone,valve", TIME, ZONE, VALVE),
        "west.csv": table("time,zone,fan", TIME, ZONE + 1, VALVE),
    }
    with pytest.raises(InputError, match=r"east\.csv, .*west\.csv: .*`file` under"):
        read(tmp_path, files)
    assert_holds(
        read(tmp_path, files, points={"zone": {"file": "west.csv"}}), TIME, ZONE + 1, VALVE
    )
    offset = [x + timedelta(seconds=40) for x in TIME]
    files["west.csv"] = table("time,zone,fan", offset, ZONE + 1, VALVE)
    with pytest.raises(InputError, match="`file` under"):
        read(tmp_path, files)


def test_points_of_different_periods_say_so(tmp_path):
    later = sample(start=START + timedelta(30))[0]
    files = {
        "zone.csv": table("time,value", TIME, ZONE),
        "valve.csv": table("time,value", later, VALVE),
    }
    with pytest.raises(InputError, match=r"zone ends at 2024-02-01 01:45, before valve starts"):
        read(tmp_path, files)


def test_webctrl_has_a_title_a_second_time_and_notes(tmp_path):
    def point(name, values):
        stamps = [f'"{x:%m/%d/%Y %I:%M:%S %p} EST"' for x in TIME]
        days = [f"{45321 + row / 96:.5f}" for row in range(200)]
        columns = (each[::-1] for each in (stamps, days, values, [""] * 199 + ["Trend enabled"]))
        return table(f'"Site / Floor 1 / {name}"\nDate,Excel Time,Value,Notes', *columns)

    files = {"Zone Temp.csv": point("Zone Temp", ZONE), "b.csv": point("HW Valve", VALVE)}
    points = {"zone": "Zone Temp", "valve": "Site / Floor 1 / HW Valve"}
    assert_holds(read(tmp_path, files, points=points), TIME, ZONE, VALVE)


def test_home_assistant_gives_only_a_thermostat_s_rows_their_attributes(tmp_path):
    rows = ["entity_id,state,last_changed,current_temperature,hvac_action,temperature"]
    rows += [
        f"climate.den,heat,{t:%FT%T}.000Z,{x},idle,20" for t, x in zip(TIME, ZONE, strict=True)
    ]
    rows += [f"sensor.valve,{x},{t:%FT%T}.000Z" for t, x in zip(TIME, VALVE, strict=True)] * 2
    points = {"zone": "climate.den.current_temperature"}
    assert_holds(read(tmp_path, "\n".join(rows), points=points), TIME, ZONE, VALVE)


@pytest.mark.parametrize("sizing", [["12/21", "07/21"], ["01/31", "01/31"]])
def test_energyplus_s_sizing_days_are_not_the_run(tmp_path, sizing):
    days = [*sizing, "01/30", "01/31", "02/01"]
    stamps = [f" {day}  {hour:02}:00:00" for day in days for hour in range(1, 25)]
    header = "Date/Time,zone [C](Hourly),valve [%](Hourly)"
    reading = read(tmp_path, table(header, stamps, ZONE[:120], VALVE[:120]), year=2024)
    hours = [START + timedelta(hours=hour) for hour in range(1, 72)]
    assert_holds(reading, hours, ZONE[48:119], VALVE[49:120])
    assert "48 in log.csv" in said(reading)["sizing-days"]


@pytest.mark.parametrize("marked", [[70], [70, 71], [70, 150]])
def test_an_inch_mark_opens_no_cell(tmp_path, marked):
    notes = ['new 2" valve' if row in marked else "" for row in range(200)]
    notes[9] = '"a, b\nc"'
    text = table("time,note,zone,valve", TIME, notes, ZONE, VALVE)
    assert_holds(read(tmp_path, text), TIME, ZONE, VALVE)


@pytest.mark.parametrize(("style", "mac"), [("hh:mm", True), ("[h]:mm:ss", False)])
def test_a_workbook_s_times_apart_from_its_dates(tmp_path, style, mac):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx", {"date_1904": mac}) as book:
        sheet = book.add_worksheet()
        dates, times = (book.add_format({"num_format": each}) for each in ("yyyy-mm-dd", style))
        sheet.write_row(0, 0, ["Date", "Time", "zone", "valve"])
        for row, time in enumerate(TIME):
            sheet.write_datetime(row + 1, 0, time.date(), dates)
            sheet.write_number(row + 1, 1, row % 96 / 96, times)
            sheet.write_row(row + 1, 2, [ZONE[row], VALVE[row]])
        sheet.write(201, 2, "End of report")
    assert_holds(read(tmp_path, {}, frame=tmp_path / "log.xlsx"), TIME, ZONE, VALVE)


@pytest.mark.parametrize("minutes", [330, -210, 60])
def test_parquet_with_a_fixed_offset(tmp_path, minutes):
    index = pd.DatetimeIndex(TIME, name="time").tz_localize(timezone(timedelta(minutes=minutes)))
    pd.DataFrame({"zone": ZONE, "valve": VALVE}, index).to_parquet(tmp_path / "log.parquet")
    assert_holds(read(tmp_path, {}, frame=tmp_path / "log.parquet"), TIME, ZONE, VALVE)


@pytest.mark.parametrize("footer", ["", "End of report,,\n", "time,point,value\n"])
@pytest.mark.parametrize("spelling", ["%F %T", "%m/%d/%Y %H:%M"])
def test_a_long_table_with_words_far_down(tmp_path, spelling, footer):
    cells = [*ZONE, *VALVE[:190], "No Data", f" {VALVE[191]} ", *VALVE[192:]]
    stamps = [f"{x:{spelling}}" for x in TIME] * 2
    text = table("time,point,value", stamps, ["zone"] * 200 + ["valve", " valve "] * 100, cells)
    reading = read(tmp_path, text + footer)
    assert_holds(reading, *(np.delete(each, 190) for each in (TIME, ZONE, VALVE)))
