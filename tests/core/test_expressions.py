"""Expressions against Python's own arithmetic, and what the parser must refuse."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from forerun.core.errors import InputError
from forerun.core.parser import MAX_DEPTH, MAX_LENGTH, MAX_OFFSET, parse
from forerun.core.policy import check_reads
from forerun.core.signals import Read, Signals
from forerun.core.tree import separate

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
NAMES = ("a", "b")
PYTHON = {
    "where": lambda test, yes, no: yes if test else no,
    "clip": lambda value, low, high: min(max(value, low), high),
    "mean": lambda *values: sum(values) / len(values),
    "floor": math.floor,
}
FORMS = [
    *(f"{{}} {operator} {{}}" for operator in ("+", "-", "*", "/", "%", "//")),
    *(f"({{}} {operator} {{}})" for operator in ("+", "-", "<", "<=", ">", ">=", "==", "!=")),
    *("-{}", "+{}", "({}) ** 2", "(not {})", "({} if {} else {})", "(0 < a <= {})"),
    *("({} > 0 and {} < 1)", "({} > 0 or {} < 1)"),
    *("abs({})", "floor({})", "round({})", "min({}, {})", "max({}, {}, {})", "mean({}, {})"),
    *("where({}, {}, {})", "clip({}, {}, {})"),
]
numbers = st.integers(-12, 12).map(lambda n: n / 4)
texts = st.recursive(
    st.sampled_from(NAMES) | numbers.map(str),
    lambda parts: st.builds(str.format, st.sampled_from(FORMS), parts, parts, parts),
    max_leaves=14,
)


def value(text, a=2.0, b=3.0, xp=np):
    return float(parse(text, "here", NAMES).evaluate({Read("a"): a, Read("b"): b}, xp))


@quick
@given(texts, numbers, numbers)
def test_an_expression_means_what_it_means_in_python(text, a, b):
    try:
        expected = float(eval(text, {**PYTHON, "a": a, "b": b}))
    except ZeroDivisionError:
        assume(False)
    assert value(text, a, b) == pytest.approx(expected)
    with jax.enable_x64():
        assert value(text, a, b, jnp) == pytest.approx(expected)


TOKENS = [*"ab()[],.:+-*/<=>'\" \\#\0é1", "**", "ahead(", "free(", "lambda", "1e999", "if", "'1h'"]


@quick
@given(st.text(max_size=30) | st.lists(st.sampled_from(TOKENS), max_size=12).map("".join))
def test_any_text_is_an_expression_or_a_message(text):
    try:
        expression = parse(text, "here", NAMES, 900)
    except InputError as error:
        assert str(error).startswith("here: ")
    else:
        assert np.shape(expression.evaluate(dict.fromkeys(expression.reads, 1.0))) == ()


@pytest.mark.parametrize(
    "text",
    [
        "open({file!r}, 'w')",
        "__import__('pathlib').Path({file!r}).touch()",
        "(lambda: open({file!r}, 'w'))()",
        "[open({file!r}, 'w') for _ in (1,)]",
        "f\"{{open({file!r}, 'w')}}\"",
        "ahead(a, open({file!r}, 'w'))",
        "max(a, key=open({file!r}, 'w'))",
        "a.real",
        "(a := 1)",
        "max(*a, b)",
    ],
)
def test_no_code_can_run(text, tmp_path):
    with pytest.raises(InputError):
        value(text.format(file=str(tmp_path / "made")))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "1" * (MAX_LENGTH + 1),
        "9" * 5000,
        "-" * (MAX_DEPTH + 5) + "a",
        "-" * 9000 + "a",
        "(" * 5000 + "a" + ")" * 5000,
        "a" + "+a" * 9000,
        "1<(" * 40 + "a" + ")<2" * 40,
        f"ahead(ahead(a, {MAX_OFFSET}), 1)",
        "ahead(a, 1e299)",
        "ahead(a, '" + "1h " * 5000 + "!')",
        "ahead(a, '" + "1h   " * 60 + "!')",
    ],
    ids=lambda text: f"{text[:12]}...{len(text)}",
)
def test_oversized_expressions_are_refused_briefly(text):
    with pytest.raises(InputError) as caught:
        parse(text, "here", NAMES, 900)
    assert len(str(caught.value)) < 500


def test_a_sum_over_hundreds_of_zones_fits():
    assert value(" + ".join(["(a - b) ** 2"] * 600)) == 600


def test_logic_gives_one_or_zero():
    assert [value(text) for text in ("a and b", "0 or b", "a and 0")] == [1, 1, 0]


def test_huge_powers_overflow_instead_of_hanging():
    assert value("9 ** 9 ** 9 ** 9") == math.inf


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("a ^ 2", r"\*\*"),
        ("a > 1 & b < 2", "`and`"),
        ("aa + 1", "Did you mean 'a'"),
        ("maxx(a, b)", "Did you mean 'max'"),
        ("clip(a, 1)", "takes 3"),
        ("ahead(a)", "two arguments"),
        ("ahead(a, -1)", "whole count"),
        ("ahead(a, 1.5)", "whole count"),
        ("ahead(a, '20min')", "multiple of the step"),
        ("free(5, 0, 1)", "between"),
        ("a + 1,5", "decimal"),
        ("a # + 1\n+ b", "#"),
        ("", "does not parse"),
    ],
)
def test_mistakes_are_named(text, fix):
    with pytest.raises(InputError, match=fix):
        parse(text, "here", NAMES, 900)


def test_shifts_add_up_and_apply_to_whole_expressions():
    expression = parse('AHEAD(a - before(b, 1), "1h 30min")', "here", NAMES, 900)
    assert expression.reads == (Read("a", 6), Read("b", 5))


def test_settings_of_one_rule_share_a_program():
    first, second = (parse(f"{k} * (a - free(1, 0, 2))", "here", NAMES) for k in (3, -4.5))
    programs, constants = separate(second.tree)
    assert separate(first.tree)[0] == programs
    assert constants == (-4.5, 1.0)
    assert second.text[slice(*second.free[1].span)] == "free(1, 0, 2)"


@pytest.mark.parametrize(
    ("name", "latest"), [("temp", 0), ("valve", -1), ("heat", -1), ("sun", None), ("plan", None)]
)
def test_a_policy_reads_only_what_is_known(name, latest):
    signals = Signals(("temp",), {"valve": (0, 1)}, ("heat",), ("sun",), ("plan",))
    check_reads([Read(name, 99 if latest is None else latest)], signals, "here")
    if latest is not None:
        with pytest.raises(InputError, match=name):
            check_reads([Read(name, latest + 1)], signals, "here")
