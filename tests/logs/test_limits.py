"""Input past a limit is refused at once, in a process with little memory and time."""

import subprocess
import sys
import zipfile

import pytest
from log_files import sample, table

CAPPED = """
import resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000, 1_500_000_000))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from forerun.core.errors import InputError
from forerun.study.load import load_study
for study in sorted(Path(sys.argv[1]).glob("*.toml")):
    try:
        print(study.stem, len(load_study(study).log), "rows")
    except InputError as error:
        print(study.stem, error)
"""
STUDY = """
[log]
path = "{path}"
{settings}
[signals]
states = {states}
actions = {{ valve = {{ min = 0, max = 100 }} }}
[costs]
heat = "valve"
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_limits_hold_under_a_cap_on_memory_and_time(tmp_path):
    time, zone, valve = sample(400, minutes=1)
    clean = table("time,zone,valve", time, zone, valve)

    def case(name, text=None, settings="", states=("zone",), suffix=".csv"):
        path = tmp_path / f"{name}{suffix}"
        path.write_text(text or clean)
        study = STUDY.format(path=path.name, settings=settings, states=list(states))
        (tmp_path / f"{name}.toml").write_text(study)
        return path

    def with_half_in(year):
        return table(
            "time,zone,valve", [x.replace(year) for x in time[:200]] + time[200:], zone, valve
        )

    case("stray", clean + "1970-01-01 00:00:00,20,0\n9999-12-31 23:59:00,20,0\n")
    case("decades", with_half_in(1970))
    case("steps", with_half_in(2010))
    case("fine_step", with_half_in(2023), 'step = "1s"')
    case("signals", states=[f"zone_{i}" for i in range(2000)])
    wide = ",".join(["time", *(f"p{i}" for i in range(30_000))])
    case("columns", wide + f"\n{time[0]}" + ",1" * 30_000 + f"\n{time[1]}" + ",1" * 30_000)
    case("one_line", "x" * 20_000_000)
    with case("bytes").open("r+") as file:
        file.truncate(9 * 10**9)  # sparse, so it takes no room
    with zipfile.ZipFile(case("workbook", suffix=".xlsx"), "w") as archive:
        archive.writestr("sheet.xml", "x")
        archive.filelist[0].file_size = 2 * 10**9

    command = [sys.executable, "-c", CAPPED, str(tmp_path)]
    ran = subprocess.run(
        command, capture_output=True, text=True, timeout=120, env={"POLARS_MAX_THREADS": "2"}
    )
    assert ran.returncode == 0, ran.stderr
    answers = dict(line.split(" ", 1) for line in ran.stdout.splitlines())
    expected = {
        "stray": "400 rows",
        "decades": "the limit is 30 years",
        "steps": "5,000,000 steps",
        "fine_step": "5,000,000 steps",
        "signals": "1,000 signals",
        "columns": "20,000 columns",
        "one_line": "no table was found",
        "bytes": "8 GB",
        "workbook": "too large",
    }
    for name, answer in expected.items():
        assert answer in answers[name]
