"""The type of an array that may be NumPy's or JAX's. Give it a shape as `Float[Array, "zones"]`."""

from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

if TYPE_CHECKING:
    import jax
    import numpy as np

    Array: TypeAlias = np.ndarray | jax.Array
else:
    Array = Any  # naming the real types would load JAX for every command, `--help` included

# For a function that gives back the kind of array that it was given.
ArrayT = TypeVar("ArrayT", "np.ndarray", "jax.Array")
