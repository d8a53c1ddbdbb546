"""A study's candidate, of whatever kind, as a testbed's controller. This module loads JAX."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from forerun.core.arrays import Array
from forerun.core.policy import Memory, Policy
from forerun.logs.log import Log
from forerun.policies.host import raise_failure
from forerun.policies.rules import Rule
from forerun.testbeds.controllers import Controller, Reader, from_programs


def from_policy(policy: Policy) -> Controller:
    if isinstance(policy, Rule):
        return from_programs(policy.programs, [each.tolist() for each in policy.constants])
    reader, fresh = Reader(policy.reads), True
    # In double precision, as `replay` runs it, so that both see a threshold on the same side.
    with jax.enable_x64(True):
        weights, memory = jax.device_put((policy, policy.start((1,))))

    def act(log: Log, row: int) -> Sequence[float]:
        nonlocal memory, fresh
        seen = reader(log, row)
        with jax.enable_x64(True):
            memory, actions = _act(
                weights, memory, np.array([seen[r] for r in reader.reads]), fresh
            )
            values = actions.tolist()
        raise_failure(policy)
        fresh = False
        return values

    return act


@jax.jit
def _act(policy: Policy, memory: Memory, values: Array, fresh: Array) -> tuple[Memory, Array]:
    seen = dict(zip(policy.reads, values[:, None], strict=True))
    memory, actions = policy.act(memory, seen, fresh[None])
    return memory, jnp.concatenate([jnp.reshape(action, 1) for action in actions])
