"""A mistake in a study file is named, with its fix, before the log or JAX is loaded."""

import subprocess
import sys

import pytest

from forerun.core.errors import InputError
from forerun.study.load import load_study

STUDY = """
[log]
path = "absent.csv"

[points]

[signals]
states = ["zone"]
actions = { valve = { min = 0, max = 100 } }

[costs]
heat = "valve"

[limits]

[learn]

[policies.p.rule]
valve = "21 - zone"
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[log]", "[logs]", "unknown key 'logs'. Did you mean 'log'"),
        ("path =", "paht =", r"\[log\]: unknown key 'paht'. Did you mean 'path'"),
        ("[log]", "[log", "not valid TOML.*line 2"),
        ("[log]", "[log]\nstep = 15", r"\[log\] step: .*is not a duration"),
        ("[log]", "[log]\ntimezone = 'Europe/Osloo'", "Did you mean 'Europe/Oslo'"),
        ("[log]", "[log]\ndate_order = 'ddmm'", r"\[log\] date_order: 'ddmm' should be 'dmy'"),
        ("[log]", "[log]\nencoding = 'hex'", "not an encoding"),
        ("[log]", "format = 2\n[log]", "Upgrade forerun"),
        ("[log]", "[log]", r"\[log\] path: no log was found"),
        ("min = 0, ", "", r"\[signals\] actions.valve: 'min' is missing"),
        ("min = 0", "min = 200", "min must be below max"),
        ("min = 0", "min = nan", "finite"),
        ("{ valve = { min = 0, max = 100 } }", "['valve']", "write actions = "),
        ('["zone"]', '["zone", "valve"]', "listed twice"),
        ("zone", "ZN-T", r"cannot stand in an expression.*under \[points\]"),
        ('["zone"]', '["zone", "hour"]', "built in"),
        ('heat = "valve"', 'heat = "valv"', r"\[costs\] heat: unknown name 'valv'"),
        ('heat = "valve"', "heat = \"open('x')\"", "no function 'open'"),
        ('heat = "valve"', "heat = { kind = 'kw' }", "Did you mean 'kwh'"),
        ('heat = "valve"', "heat = { kind = 'kwh' }", r"\[costs\] heat: 'power' is missing"),
        ('heat = "valve"', "heat = { kind = 'discomfort' }", "needs a band"),
        ('heat = "valve"', "", r"\[costs\] is empty"),
        ("[limits]", "[limits]\nhaet = 1", "Did you mean 'heat'"),
        ("[limits]", "[limits]\nheat = '1 / 0'", "no finite limit"),
        ("[limits]", "[limits]\nheat = { max = 1, quantile = 95 }", "such as 0.95"),
        ("[learn]", "[learn]\nminimize = 'heat'", "Did you mean 'minimise'"),
        ("[learn]", "[learn]\nminimise = 'cost'", "not a cost"),
        ("[learn]", "[learn]\nfallback = { valve = 101 }", "from 0 to 100"),
        ("[points]", "[points]\na.expression = 'b'\nb.expression = 'a'", "never ends"),
        ("[points]", "[points]\na.expression = 'ahead(zone, 1)'", "cannot hold the future"),
        ("[points]", "[points]\na.weekly = { 'mon-fry 8-17' = 1 }", "not a day"),
        ("[points]", "[points]\na = { expression = 'b', scale = 2 }", "does not apply"),
        ("21 - zone", "ahead(zone, 1)", "future of the state"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (tmp_path / "study.toml").write_text(STUDY.replace(old, new))
    with pytest.raises(InputError, match=rf"study\.toml: .*{message}"):
        load_study(tmp_path)


def test_a_mistake_costs_neither_jax_nor_polars(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY.replace("21 - zone", "21 - zon"))
    code = (
        "import sys; from forerun.cli.main import run\n"
        "print(run(['check', sys.argv[1]]), {'jax', 'polars'} & set(sys.modules))"
    )
    ran = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True)
    assert ran.stdout == "2 set()\n"
    assert "Did you mean 'zone'" in ran.stderr
