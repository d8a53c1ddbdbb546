import json

import numpy as np
import pytest

import forerun
from forerun.testbeds.building.scores import scores


def test_scores_against_figures_worked_out_on_paper():
    truth = np.array([100.0, 110, 120])
    # Errors of 21%, 0% and 10%. It ranks them 2, 1, 3, and its pick costs 10% more than the best.
    assert scores(np.array([121.0, 110, 132]), truth) == pytest.approx((31 / 3, 0.5, 10))
    assert scores(np.array([np.nan, 121, 120]), truth) == pytest.approx((5, -1, 20))
    assert scores(np.full(3, 100.0), truth)[1:] == (None, pytest.approx(10))
    assert scores(np.full(3, np.nan), truth) == (None, None, None)


def test_a_short_reproduction_writes_both_methods_beside_the_same_truth(tmp_path):
    results = forerun.reproduce("building", tmp_path, days=14)
    arx, replay = (
        json.loads((tmp_path / name / "result.json").read_text()) for name in ("arx", "replay")
    )
    assert list(arx["policies"]) == [f"epoch_{n}" for n in range(12, 31, 2)]
    measured = [
        [policy["costs"]["energy"]["measured"] for policy in result["policies"].values()]
        for result in (arx, replay)
    ]
    assert measured[0] == measured[1]
    assert len(set(measured[0])) == 10
    assert measured[0] == pytest.approx([arx["baseline"]["energy"]] * 10, rel=0.15)
    figures = {chart.title.split(". ")[0] for chart in results["arx"].charts}
    assert figures >= {f"Figure {number}" for number in ("2a", "2b", "3a", "3b", "4")}
    assert "nothing changes" in (tmp_path / "replay" / "report.html").read_text()
