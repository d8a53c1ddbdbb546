"""The form that logged states have, which simulated ones are held to."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from forerun.core.arrays import Array
from forerun.policies.networks.dense import Scaler

_MARGIN = 0.05  # of a column's logged range
_KNOTS, _FINEST = 13, 0.01


class Form(NamedTuple):
    """Methods take standardised states. Each field has an entry for each column."""

    mean: Array
    spread: Array
    low: Array
    high: Array
    binary: Array
    whole: Array
    partner: Array  # the other column of a cosine and sine, or else its own index
    knots: Float[Array, "columns quantiles"]

    @classmethod
    def of(cls, points: np.ndarray, scale: Scaler) -> "Form":
        seen, columns = scale(points), np.arange(points.shape[1])
        low, high = seen.min(0), seen.max(0)
        binary = ((seen == low) | (seen == high)).all(0) & (low < high)
        squares, partner = points[:: 1 + len(points) // 500] ** 2, columns.copy()
        circles = np.abs(squares[:, :, None] + squares[:, None] - 1).max(0) < 1e-3
        varied = ~binary & (low < high)
        for first, second in zip(*np.nonzero(np.triu(circles & varied, 1)), strict=True):
            partner[[first, second]] = second, first
        mean, spread = scale.mean.astype("f"), scale.spread.astype("f")
        knots = np.quantile(seen, np.linspace(0, 1, _KNOTS), axis=0).T.astype("f")
        whole = (points == points.round()).all(0)
        return cls(mean, spread, low, high, binary, whole, partner, knots)

    def ranks(self, states: Float[Array, "*lanes columns"]) -> Float[Array, "*lanes columns"]:
        """Each number's place in the log, with a spread of about 1. It magnifies where states
        crowd, as they do at a floor or at rest, which is where a law tends to change."""
        widths = jnp.maximum(jnp.diff(self.knots), _FINEST)
        shares = [
            jnp.clip((states - knot) / width, 0, 1)
            for knot, width in zip(self.knots.T, widths.T, strict=False)
        ]
        return 4 * sum(shares[1:], shares[0]) / len(shares) - 2

    def held(self, states: Float[Array, "*lanes columns"]) -> Float[Array, "*lanes columns"]:
        """Small errors would otherwise add up to states that cannot be."""
        room = 2 * _MARGIN * (self.high - self.low)
        states = jnp.clip(states, self.low - room, self.high + room)
        raw, paired = states * self.spread + self.mean, self.partner != jnp.arange(len(self.mean))
        radius = jnp.sqrt(raw**2 + raw[..., self.partner] ** 2 + 1e-12)
        raw = jnp.where(paired, raw / radius, raw.round())
        return jnp.where(paired | self.whole, (raw - self.mean) / self.spread, states)

    def beyond(self, states: Float[Array, "*lanes columns"]) -> Bool[Array, "*lanes"]:
        room = _MARGIN * (self.high - self.low) + 1e-3
        return jnp.any((states < self.low - room) | (states > self.high + room), -1)
