from datetime import date

import polars as pl
import pytest
from rc_trials import RcTrial

from forerun import InputError
from forerun.study.building.trials.schedule import read_schedule
from forerun.study.load import load_study

CLEAN = (
    "start,end,policy\n2024-01-02,2024-01-04,new\n"
    "2024-01-04,2024-01-05,baseline\n2024-01-05,2024-01-08,new\n"
)


@pytest.fixture(scope="module")
def log():
    trial = RcTrial(earlier=1, days=9)
    return load_study(trial.study, trial.log([0] * 9)).log


@pytest.fixture
def read(log, tmp_path):
    def from_text(text, names=("new",)):
        (tmp_path / "s.csv").write_bytes(text.encode())
        return read_schedule(tmp_path / "s.csv", names, log)

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffStart;End;Policy;Notes\r\n02.01.2024;04.01.2024;New;\r\n"
        "04.01.2024;05.01.2024;Baseline ;cold\r\n05.01.2024;08.01.2024;new;\r\n;;;\r\n",
        "policy,start,end\nnew,1/5/2024 0:00,1/8/2024 0:00\nnew,1/2/2024 0:00,1/4/2024 0:00\n"
        "baseline,1/4/2024 0:00,1/5/2024 0:00\n",
        "start,end,policy\n1/2/24 12:00 AM,1/4/24 12:00 AM,new\n"
        "1/4/24 12:00 AM,1/5/24 12:00 AM,baseline\n1/5/24 12:00 AM,1/8/24 12:00 AM,new\n",
        # Each end is the block's last day.
        "start,end,policy\n2024-01-02,2024-01-03,new\n"
        "2024-01-04,2024-01-04,baseline\n2024-01-05,2024-01-07,new\n",
    ],
)
def test_a_spreadsheets_copy_reads_like_the_original(read, text):
    assert read(text) == read(CLEAN)
    assert [str(block.end)[:10] for block in read(text).blocks][-1] == "2024-01-08"


def test_a_workbook_and_a_frame_are_read(read, log, tmp_path):
    days = [date(2024, 1, day) for day in (2, 4, 5, 8)]
    frame = pl.DataFrame({"start": days[:3], "end": days[1:], "policy": ["new", "baseline", "new"]})
    frame.write_excel(tmp_path / "s.xlsx")
    for source in (frame, frame.to_pandas(), tmp_path / "s.xlsx"):
        assert read_schedule(source, ["new"], log) == read(CLEAN)


def test_a_name_that_was_quoted_to_stay_text_is_found(read):
    assert read(CLEAN.replace("new", "'-2K"), ["-2K"]).candidates == ["-2K"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("02,2024-01-04", "02,2024-01-05", "rows 1 and 2 overlap"),
        ("08,new", "08,knew", "row 3: the study has no policy 'knew'. Did you mean 'new'"),
        ("2024", "2025", "lies outside the log"),
        ("2024-01-08", "2024-01-03", "row 3 ends at 2024-01-03"),
        ("2024-01-08", "soon", "row 3 has 'soon' as its end"),
        ("policy", "controller", "no column 'policy'"),
        ("baseline", "new", "rows for baseline"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN.replace(old, new))
