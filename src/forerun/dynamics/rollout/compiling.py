"""How a rollout is compiled."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax

# On a scan of many small steps, XLA's older code generator for CPUs compiles in two thirds of the
# time, and its code runs 1.2 to 3 times as fast.
_OPTIONS = {"xla_cpu_use_fusion_emitters": False}


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(function, compiler_options=_OPTIONS if _offered() else None)


@cache
def _offered() -> bool:
    """Whether this XLA knows the options. It refuses any that it does not."""
    try:
        jax.jit(lambda: 0, compiler_options=_OPTIONS).lower().compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True
