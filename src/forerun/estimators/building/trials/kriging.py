"""Regression in which some terms are free, and the rest are shrunk by as much as the data says.

The variances of the shrunk terms are found by restricted maximum likelihood, under log-normal
priors. This is universal kriging: Rasmussen and Williams (2006), sections 2.7 and 5.4.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize


class Term(NamedTuple):
    covariance: Float[np.ndarray, "days days"]
    size: float  # the prior's guess at its standard deviation
    doubt: float = 1.5  # the standard deviation of the logarithm of that guess

    @classmethod
    def linear(cls, features: np.ndarray, size: float, doubt: float = 1.5) -> "Term":
        features = features.reshape(len(features), -1)
        return cls(features @ features.T, size, doubt)


@dataclass(frozen=True)
class Kriging:
    coefficients: Float[np.ndarray, " free"]
    weights: Float[np.ndarray, "free days"]  # of each day's value in each coefficient
    covariances: Float[np.ndarray, "terms days days"]  # with their fitted variances
    errors: Float[np.ndarray, " days"]  # of each day's prediction from all the others
    spreads: Float[np.ndarray, " days"]  # the standard deviations that those errors should have
    precision: Float[np.ndarray, "days days"]  # of what the free terms leave

    def variances(self, contrast: np.ndarray) -> Float[np.ndarray, " terms"]:
        """What each term adds to the variance of a sum of the coefficients."""
        weights = contrast @ self.weights
        return self.covariances @ weights @ weights


def krige(
    values: np.ndarray, free: Float[np.ndarray, "days free"], terms: Sequence[Term]
) -> Kriging:
    """The free terms must be independent, and the others must include noise on every day."""
    shapes = np.array([term.covariance * term.size**2 for term in terms])
    flat, doubts = shapes.reshape(len(terms), -1), np.array([term.doubt for term in terms])
    identity = np.eye(len(values))

    def solved(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        total = (np.exp(2 * logs) @ flat).reshape(identity.shape)
        factor = cho_factor(total + 1e-10 * total.trace() * identity, check_finite=False)
        inverse = cho_solve(factor, identity, check_finite=False)
        information = free.T @ inverse @ free
        weights = np.linalg.solve(information, free.T @ inverse)
        volume = 2 * np.log(factor[0].diagonal()).sum() + np.linalg.slogdet(information)[1]
        return weights, inverse - inverse @ free @ weights, volume

    def loss(scores: np.ndarray) -> tuple[float, np.ndarray]:
        _, precision, volume = solved(scores * doubts)
        pull = precision @ values
        slopes = flat @ (precision - np.outer(pull, pull)).ravel() * np.exp(2 * scores * doubts)
        return (volume + values @ pull + scores @ scores) / 2, slopes * doubts + scores

    start, bounds = np.zeros(len(terms)), [(-4, 4)] * len(terms)
    logs = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-5}).x * doubts
    weights, precision, _ = solved(logs)
    own = np.maximum(precision.diagonal(), 1e-12 * precision.diagonal().max())
    covariances = shapes * np.exp(2 * logs)[:, None, None]
    return Kriging(
        weights @ values, weights, covariances, precision @ values / own, own**-0.5, precision
    )
