import numpy as np
import pytest

from forerun.core.parser import parse
from forerun.core.ranges import ENDLESS, extremes
from forerun.core.signals import Read

RANGES = {Read("a"): (-2.0, 3.0), Read("b"): (1.0, 4.0), Read("price"): (0.5, 0.5)}


def bounds(text, ranges=RANGES):
    expression = parse(text, "cost", ("a", "b", "price"))
    return expression, extremes(expression, ranges)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a * b * price", (-4, 6)),
        ("(a - 1) ** 2", (0, 9)),
        ("max(b - 2, 0) / price", (0, 4)),
        ("where(price > 1, 100, -abs(a))", (-3, 0)),
        ("where(a > 0 and b < 2, 7, b)", (1, 7)),
        ("b / a", (-ENDLESS, ENDLESS)),
    ],
)
def test_extremes_agree_with_values_worked_out_on_paper(text, expected):
    assert bounds(text)[1] == pytest.approx(expected)


def test_no_value_of_a_random_formula_lies_outside_its_extremes():
    rng = np.random.default_rng(0)
    forms = [f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "/", ">", "==", "%", "or", "**")]
    forms += [
        "min({}, {})",
        "where({}, {}, 2)",
        "abs({})",
        "{} ** 3",
        "sqrt({})",
        "clip({}, 0, {})",
    ]

    def formula(depth):
        if not depth:
            return str(rng.choice(["a", "b", "price"]))
        return str(rng.choice(forms)).format(formula(depth - 1), formula(depth - 1))

    for _ in range(300):
        expression, (low, high) = bounds(formula(2))
        values = np.atleast_1d(
            expression.evaluate({read: rng.uniform(*ends, 200) for read, ends in RANGES.items()})
        )
        values = values[np.abs(values) < ENDLESS]
        slack = 1e-9 * (1 + np.abs(values))
        assert ((values >= low - slack) & (values <= high + slack)).all(), expression.text
