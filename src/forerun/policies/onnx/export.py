"""A controller as an ONNX file, translated from the JAX program that `step` itself runs."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.errors import missing_extra
from forerun.policies.networks.layers import single
from forerun.policies.stored.guard import Guarded


def controller_onnx(
    policy: Guarded, advance: Callable, about: Mapping[str, Any], with_status: bool
) -> bytes:
    """`inputs` (1, n) to `actions` (1, m). Any `memory` starts as zeros. `about` is metadata."""
    try:
        from forerun.policies.onnx.graph import translate
    except ImportError:
        raise missing_extra("Exporting to ONNX", "onnx") from None
    start, unravel = ravel_pytree(policy.start(()))

    def step(
        inputs: Float[Array, "1 reads"], memory: Float[Array, "1 memory"] | None = None
    ) -> list[Array]:
        before = policy.start(()) if memory is None else unravel(memory[0])
        after, actions, status, *_ = advance(policy, before, inputs[0])
        kept = [] if memory is None else [ravel_pytree(after)[0][None]]
        return [actions[None], *kept, *[status.reshape(1, 1)] * with_status]

    examples = {"inputs": np.zeros((1, len(policy.reads)), np.float32)}
    if start.size:
        examples["memory"] = single(start)[None]
    outputs = ["actions", "next_memory"][: len(examples)] + ["status"] * with_status
    model = translate(jax.make_jaxpr(step)(*examples.values()), list(examples), outputs)
    for key, value in about.items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    return model.SerializeToString()
