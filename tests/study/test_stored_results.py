"""The stored form of a result. Release 0.1.0 wrote format_1/, whose charts were then shortened."""

import json
from pathlib import Path

import pytest

import forerun
from forerun.study.result import Result

# Renaming one of these in the code needs an alias or a migration, not an edit here.
STORED_NAMES = {
    ("policies", "costs", "change"): "estimate low high",
    ("policies", "experiments"): "signal size hold_hours days",
    ("findings",): "code message severity policy",
    ("charts",): "section title x_label y_label series caption policy log_y",
    ("charts", "series"): "name x y low high style",
    ("tables",): "section title columns rows caption",
}


def within(stored, written):
    """Whether all that was stored is written again, under the same names."""
    if isinstance(stored, dict):
        return all(key in written and within(value, written[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(written) and all(map(within, stored, written))
    return stored == written


@pytest.mark.parametrize(
    "name", ["evaluate", "weather", "fqe", "backtest", "check", "imitate", "learn"]
)
def test_a_result_of_format_1_opens_whole(name):
    path = Path(__file__).parent / "format_1" / f"{name}.json"
    result = forerun.load_result(path)
    assert within(json.loads(path.read_bytes()), json.loads(result.model_dump_json()))
    assert result.title in result.to_html()


@pytest.mark.parametrize(("place", "names"), STORED_NAMES.items())
def test_stored_names_stay(place, names):
    schema = node = Result.model_json_schema(mode="serialization")
    for key in place:
        node = node["properties"][key]
        node = node.get("anyOf", [node])[0]
        node = node.get("items") or node.get("additionalProperties") or node
        node = schema["$defs"][node["$ref"].rpartition("/")[2]]
    assert set(names.split()) <= set(node["properties"])
