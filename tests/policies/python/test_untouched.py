"""The user's modules and classes stay as they are, even while their policy runs."""

import sys
from types import ModuleType

import numpy as np
import pytest
from policy_cases import GAP, LOG, OFFSETS, build, drive

# Each returns the sum of the temperatures so far.
SUMS = {
    "global": """
import math
total = 0.0
def policy(now):
    global total
    total += max(math.fabs(now["temp"]), 0)
    return total
""",
    "closure_and_reset": """
def make():
    total = 7.0
    class Sum:
        def reset(self):
            nonlocal total
            total = 0.0
        def step(self, now):
            nonlocal total
            total += now["temp"]
            return total
    return Sum()
policy = make()
""",
    "bases_slots_and_descriptors": """
import abc
kinds = []
class Base(abc.ABC):
    __slots__ = ("act",)
    total = 0.0
    def __init_subclass__(cls):
        kinds.append(cls)
    @classmethod
    def add(cls, x):
        Base.total += x
    @property
    def sum(self):
        return Base.total
class Sum(Base):
    def __init__(self):
        self.act = self.advance
    def advance(self, now):
        super().add(min(now["temp"], 99))
        return self.sum
policy = Sum().act
""",
    "import_and_decorator": """
import contextlib
total = 0.0
@contextlib.contextmanager
def adding(x):
    import mine
    mine.total += x
    yield
def policy(now):
    with adding(now["temp"]):
        return total
""",
    "equinox_and_jit": """
import equinox as eqx, jax, jax.numpy as jnp
total, gain = 0.0, 5.0
@jax.jit
def scale(x):
    return gain * x
class Sum(eqx.Module):
    weight: float
    def reset(self):
        global gain
        gain = 1.0
    def step(self, now):
        global total
        total += scale(jax.tree.leaves(self)[0] * now["temp"])
        return total
policy = Sum(1.0)
""",
}


def state(module):
    """What each name in the module, its classes and their closures is bound to."""
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    spaces = [vars(holder) for holder in (module, type(module.policy), *classes)]
    # Python itself caches `__slotnames__` on the class of any object that is copied.
    bound = [(k, v) for space in spaces for k, v in space.items() if k != "__slotnames__"]
    cells = [cell for _, value in bound for cell in getattr(value, "__closure__", None) or ()]
    return (
        [(name, id(value)) for name, value in bound],
        [id(cell.cell_contents) for cell in cells],
        len(getattr(module, "kinds", ())),
    )


@pytest.mark.parametrize("name", SUMS)
def test_a_module_is_unchanged_while_its_policy_runs(name, tmp_path, monkeypatch):
    module, file = ModuleType("mine"), str(tmp_path / "mine.py")
    module.__file__ = file
    monkeypatch.setitem(sys.modules, "mine", module)
    exec(compile(SUMS[name], file, "exec"), vars(module))
    before, unchanged = state(module), []

    def look(frame, event, argument):
        if frame.f_code.co_filename == file:
            unchanged.append(state(module) == before)

    sys.settrace(look)
    try:
        policy = build(module.policy)
    finally:
        sys.settrace(None)
    assert set(unchanged) == {True}
    assert getattr(policy, "on_host", False) == (name == "import_and_decorator")
    sums = np.cumsum(LOG.columns["temp"][:GAP, None] + OFFSETS, 0)
    np.testing.assert_allclose(drive(policy)[:GAP, 0], sums, rtol=1e-5)
    assert state(module) == before
