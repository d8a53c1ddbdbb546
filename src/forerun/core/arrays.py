"""The type of an array that may be NumPy's or JAX's. Give it a shape as `Float[Array, "zones"]`."""

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import jax
    import numpy as np

    Array: TypeAlias = np.ndarray | jax.Array
else:
    Array = Any  # naming the real types would load JAX for every command, `--help` included

__all__ = ["Array"]
