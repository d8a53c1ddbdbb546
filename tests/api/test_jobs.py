import errno
import hashlib
import json
import os
import tomllib
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from small_studies import building, content, process

import forerun
from forerun import InputError

STORED = Path(__file__).parent / "result_format_1.json"


def test_every_public_name_loads():
    assert all(callable(getattr(forerun, name)) for name in forerun.__all__)
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert forerun.__version__ == project["version"]


def test_a_file_a_dict_and_a_frame_give_the_same_figures(tmp_path):
    study = building(tmp_path)
    tables = tomllib.loads(study.read_text(encoding="utf-8"))
    from_file = forerun.evaluate(study, method="arx")
    for frame in (pd.read_csv(tmp_path / "log.csv"), pl.read_csv(tmp_path / "log.csv")):
        result = forerun.evaluate(tables, frame, method="arx")
        assert result.policies == from_file.policies
        assert len(result.provenance.inputs) == 2
    digest = hashlib.sha256((tmp_path / "log.csv").read_bytes()).hexdigest()
    assert from_file.provenance.inputs["log.csv"] == digest
    assert sorted(os.listdir(tmp_path)) == ["log.csv", "study.toml"]


def test_policies_from_python_join_the_studys_own(tmp_path):
    added = {
        "function": lambda now: 45 - now["zone_temp"],
        "rule": {"supply_temp": "45 - zone_temp"},
    }
    policies = forerun.evaluate(building(tmp_path), policies=added, method="arx").policies
    assert "lower_curve" in policies
    assert policies["rule"].rule == ["supply_temp = 45 - zone_temp"]
    function, rule = (policies[name].costs["heat"].estimate for name in added)
    assert function == pytest.approx(rule, rel=1e-4)


def test_the_same_seed_gives_the_same_files_wherever_the_study_lies(tmp_path):
    for place, seed in (("a", 1), ("b", 1), ("c", 2)):
        forerun.evaluate(building(tmp_path / place), out=tmp_path / place / "out", seed=seed)
    first, same, other = (content(tmp_path / place / "out") for place in "abc")
    assert first == same
    figures = [json.loads(each["result.json"])["policies"] for each in (first, other)]
    assert figures[0] != figures[1]


def test_a_result_is_read_back_and_converts_to_frames(tmp_path):
    result = forerun.evaluate(process(tmp_path), out=tmp_path / "out")
    assert forerun.load_result(tmp_path / "out") == result
    row = result.to_frame().filter(policy="shy", cost="cost").row(0, named=True)
    assert (row["estimate"], row["verdict"]) == (pytest.approx(3, abs=0.05), "pass")
    assert result.to_pandas()["estimate"].tolist() == result.to_frame()["estimate"].to_list()
    assert result._repr_html_().startswith("<iframe sandbox")


def test_a_result_of_the_first_release_still_opens():
    result = forerun.load_result(STORED)
    stored = json.loads(STORED.read_bytes())["policies"]["gentler"]["costs"]["heat"]
    assert result.policies["gentler"].costs["heat"].high == stored["high"]
    assert result.sentence in result.to_html()


def test_every_stored_field_keeps_its_name_and_value():
    def kept(old, new):
        if isinstance(old, dict):
            return all(key in new and kept(value, new[key]) for key, value in old.items())
        if isinstance(old, list):
            return len(old) == len(new) and all(map(kept, old, new))
        return old == new

    again = json.loads(forerun.load_result(STORED).model_dump_json())
    assert kept(json.loads(STORED.read_bytes()), again)


def test_a_result_with_only_the_required_fields_opens(tmp_path):
    gentle = {"costs": {"energy": {"estimate": 815.2, "low": 809, "high": 822}}, "verdict": "pass"}
    least = {"format": 1, "method": "replay", "baseline": {}, "policies": {"gentle": gentle}}
    (tmp_path / "result.json").write_text(json.dumps(least))
    assert "gentle keeps within the limits" in forerun.load_result(tmp_path).to_html()


@pytest.mark.parametrize(
    "text,words", [('{"format": 2}', "Upgrade"), ('{"format": 1', "damaged"), ("[]", "damaged")]
)
def test_a_newer_or_damaged_result_is_refused(tmp_path, text, words):
    (tmp_path / "result.json").write_text(text)
    with pytest.raises(InputError, match=words):
        forerun.load_result(tmp_path)


def test_a_full_disk_leaves_the_earlier_run_whole(tmp_path, monkeypatch):
    out = tmp_path / "out"
    forerun.learn(process(tmp_path), out=out)
    before = content(out)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    study = process(tmp_path, seed=1)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        forerun.learn(study, out=out)
    assert content(out) == before


def test_a_stale_controller_is_neither_handed_over_nor_lost(tmp_path):
    out = tmp_path / "out"
    forerun.learn(process(tmp_path), out=out)
    first = content(out)
    assert {"controller/controller.json", "policy.csv"} <= first.keys()
    forerun.learn(process(tmp_path), out=out)
    assert content(out) == first

    assert forerun.learn(process(tmp_path, limit=-1), out=out).controller is None
    assert sorted(os.listdir(out)) == ["earlier", "report.html", "result.json"]
    assert content(out / "earlier/1") == first


def test_a_users_own_files_in_the_folder_are_kept(tmp_path):
    study = process(tmp_path)
    (tmp_path / "report.html").write_text("mine")
    before = content(tmp_path)
    for seed in range(3):
        forerun.evaluate(study, out=tmp_path, seed=seed)
    after = content(tmp_path)
    assert after.pop("earlier/1/report.html") == before.pop("report.html")
    assert after.keys() - before.keys() == {"result.json", "report.html"}
    assert before.items() <= after.items()


def test_learning_nothing_leaves_a_users_controller_folder_in_place(tmp_path):
    study = process(tmp_path, limit=-1)
    for name in ("controller/pid.py", "checkpoints/1.pt", "policy.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    before = content(tmp_path)
    assert forerun.learn(study, out=tmp_path).controller is None
    assert before.items() <= content(tmp_path).items()


def test_a_result_never_replaces_an_input(tmp_path):
    study = process(tmp_path, more='[policies.mine]\ntable = "policy.csv"')
    (tmp_path / "policy.csv").write_bytes((tmp_path / "shy.csv").read_bytes())
    with pytest.raises(InputError, match="the study reads this"):
        forerun.learn(study, out=tmp_path)


def test_the_demo_keeps_an_edited_copy_of_its_study(tmp_path):
    result = forerun.demo(tmp_path)
    assert {each.verdict for each in result.policies.values()} >= {"pass", "fail"}
    (tmp_path / "study.toml").write_text("edited")
    forerun.demo(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["log.csv", "report.html", "result.json", "study.toml"]
    assert (tmp_path / "study.toml").read_text() == "edited"
