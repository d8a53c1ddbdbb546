"""Rules in the stored format, and trees too deep for recursion."""

import json
import pickle
from pathlib import Path

import jax
import pytest

import forerun
from forerun.core.expressions import OPERATIONS, Expression
from forerun.core.parser import MAX_DEPTH, parse
from forerun.core.signals import Read
from forerun.core.tree import Signal, call
from forerun.policies.rules import Rule
from forerun.policies.stored.format import decode, encode


def reopened(rule):
    arrays = {}
    return decode(json.loads(json.dumps(encode(rule, arrays))), arrays)


@pytest.mark.parametrize("kind", ["feedback", "lstm", "rule"])
def test_format_1_is_written_as_it_was(kind):
    folder = Path(__file__).parent / "format_1" / kind
    written = forerun.load_controller(folder).files()["controller.json"]
    assert json.loads(written) == json.loads((folder / "controller.json").read_text())


def test_every_operation_can_be_stored():
    rule = Rule.of([Expression("", call(name, Signal(Read("a")))) for name in OPERATIONS])
    assert reopened(rule).programs == rule.programs


@pytest.mark.parametrize("steps", [[], [["add", 2]], [["raise", 2]], [["constant", 0]] * 2])
def test_steps_that_make_no_tree_are_refused(steps):
    with pytest.raises(ValueError):
        decode({"type": "rule", "programs": [steps], "constants": []}, {})


@pytest.mark.parametrize(
    ("text", "value"), [("a" + "+a" * 1999, 6000), ("-" * MAX_DEPTH + "a", 3)], ids=["sum", "nest"]
)
def test_deep_trees_need_no_recursion(text, value):
    first, second = (parse(text, "here", ["a"]) for _ in range(2))
    assert first == second == pickle.loads(pickle.dumps(first))
    assert hash(first) == hash(second)
    assert repr(first) == repr(second)
    assert first.evaluate({Read("a"): 3.0}) == value
    assert jax.tree.structure(reopened(Rule.of([first]))) == jax.tree.structure(Rule.of([second]))
