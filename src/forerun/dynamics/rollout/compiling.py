"""How a rollout is compiled."""

from collections.abc import Callable
from functools import cache
from typing import Any, cast

import jax
import numpy as np

from forerun.core.arrays import Array

_OPTIONS: dict[str, Any] = {
    # On a scan of many small steps, XLA's older code generator for CPUs compiles in two thirds of
    # the time, and its code runs 1.2 to 3 times as fast.
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_prefer_vector_width": 512,  # where the processor has them
    # The first pass would drop `once`. The second shares each small step among cores, all of which
    # already have a scan to run.
    "xla_disable_hlo_passes": "cse_barrier_expander,cpu-parallel-task-assigner",
}


def once(value: Array | float) -> Array:
    """The value, kept in memory. XLA would work it out again for each element that reads it."""
    if np.size(value) <= 1:  # XLA fuses a single number's barrier, and then cannot compile it
        return cast(Array, value)
    return cast(Array, jax.lax.optimization_barrier(value))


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
