"""The most probable parameters by Gauss-Newton steps, and draws from around them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.fit.units.model import Model
from forerun.dynamics.fit.units.weighing import Periods

FIRM = 300.0  # the weight that keeps a zone's heat in its unit


class Quadratic:
    """Minimises ½ x'Hx + g'x with x above a floor, for many g and one H."""

    def __init__(self, hessian: np.ndarray, floor: np.ndarray) -> None:
        self.order = np.argsort(np.isfinite(floor), kind="stable")
        self.free = int(np.isinf(floor).sum())
        self.scale = np.sqrt(np.diag(hessian))[self.order]
        scaled = hessian[np.ix_(self.order, self.order)] / np.outer(self.scale, self.scale)
        self.root = cholesky(scaled + 1e-12 * np.eye(len(floor)), check_finite=False)
        self.floor = (floor[self.order] * self.scale)[self.free :]

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        root, free = self.root, self.free
        aim = -solve_triangular(root, gradient[self.order] / self.scale, "T", check_finite=False)
        corner = root[free:, free:]
        above = nnls(corner, aim[free:] - corner @ self.floor, maxiter=30 * len(corner))[0]
        bounded = above + self.floor
        rest = aim[:free] - root[:free, free:] @ bounded
        step = np.empty(len(gradient))
        step[self.order] = np.r_[solve_triangular(root[:free, :free], rest), bounded] / self.scale
        return step


@dataclass(eq=False)
class Problem:
    model: Model
    design: Float[np.ndarray, "zones rows columns"]
    theta: Int[np.ndarray, "zones columns"]  # places among the parameters
    held: Float[np.ndarray, " columns"]
    readings: Float[np.ndarray, "rows meters"]
    base: Float[np.ndarray, "rows loads"]  # the meters' other loads
    loads: list[tuple[np.ndarray, np.ndarray]]  # for each meter: which of those, and their places
    periods: Periods
    resolved: list[sparse.csr_array]  # for each meter, the means that it can show
    filters: list[sparse.csr_array] = field(default_factory=list)  # for each zone, then each meter

    def __post_init__(self) -> None:
        parameters = self.model.parameters
        self.mean, self.floor = parameters.column("mean"), parameters.column("floor")
        self.root = parameters.root()
        self.units = np.zeros((len(self.theta), len(self.mean)))
        np.put_along_axis(self.units, self.theta, FIRM * self.held, 1)
        self.precision = self.root @ self.root.T + self.units.T @ self.units

    def believe(self, priors: Mapping[object, Prior]) -> None:
        self.model.parameters.priors.update(priors)
        self.__post_init__()

    def need(self, vector: np.ndarray) -> Float[np.ndarray, "rows zones"]:
        return (self.design @ vector[self.theta][..., None])[..., 0].T

    def errors(self, vector: np.ndarray) -> Float[np.ndarray, "rows series"]:
        """Each zone's unexplained need, then each meter's prediction less its reading."""
        values = self.model.values(vector)
        zones = self.model.zones(values, self.need(vector))
        meters = self.model.read(values, self.model.means(values, zones.flows)) - self.readings
        for index, (columns, places) in enumerate(self.loads):
            meters[:, index] += self.base[:, columns] @ vector[places]
        return np.column_stack([zones.unexplained, meters])

    def residuals(self, vector: np.ndarray) -> list[np.ndarray]:
        return [each @ own for each, own in zip(self.filters, self.errors(vector).T, strict=True)]

    def jacobians(self, vector: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each series, the places on which it depends, and its residuals' slopes."""
        index, zones = self.model.parameters.index, len(self.theta)
        slopes = self.model.slopes(self.model.values(vector), self.need(vector))
        for zone, whiten in enumerate(self.filters[:zones]):
            places = [index[name][zone % len(index[name])] for name in slopes.zones]
            columns = [whiten @ each[:, zone] for each in slopes.zones.values()]
            own = np.column_stack(
                [_scaled(whiten, slopes.unmet[:, zone]) @ self.design[zone], *columns]
            )
            yield np.r_[self.theta[zone], places].astype(int), own
        for meter, whiten in enumerate(self.filters[zones:]):
            own = np.zeros((whiten.shape[0], len(vector)))
            for zone, design in enumerate(self.design):
                own[:, self.theta[zone]] = _scaled(whiten, slopes.need[:, zone, meter]) @ design
            for name, slope in slopes.meters.items():
                own[:, index[name]] = whiten @ slope[..., meter]
            own[:, self.loads[meter][1]] = whiten @ self.base[:, self.loads[meter][0]]
            yield np.arange(len(vector)), own

    def pull(self, vector: np.ndarray) -> np.ndarray:
        """The gradient of the prior's penalty."""
        towards = self.root @ (self.root.T @ (vector - self.mean))
        return towards + self.units.T @ (self.units @ vector - FIRM)

    def loss(self, vector: np.ndarray, residuals: list[np.ndarray] | None = None) -> float:
        parts = [self.root.T @ (vector - self.mean), self.units @ vector - FIRM]
        return float(sum(each @ each for each in (*parts, *(residuals or self.residuals(vector)))))

    def descend(self, vector: np.ndarray, steps: int) -> np.ndarray:
        for _ in range(steps):
            self.filters = self.periods.filters(
                self.errors(vector), self.model.known, self.readings, self.resolved
            )
            around = Linearised(self, vector)
            step, before = around.step(), self.loss(vector, around.residuals)
            for size in (1, 0.5, 0.2, 0.05):
                if (after := self.loss(vector + size * step)) < before:
                    vector = vector + size * step
                    break
            if not before - after > 0.004 * before:
                break
        return vector


class Linearised:
    """The problem near one point, reduced to Gram matrices and the gradients of blocks of days."""

    def __init__(self, problem: Problem, vector: np.ndarray) -> None:
        self.problem, self.vector = problem, vector
        self.slopes, self.residuals = list(problem.jacobians(vector)), problem.residuals(vector)
        self.hessian = problem.precision + self.gram()
        self.quadratic = Quadratic(self.hessian, problem.floor - vector)

    def gram(self, chosen: Sequence[np.ndarray] | None = None) -> np.ndarray:
        gram = np.zeros_like(self.problem.precision)
        for index, (places, slopes) in enumerate(self.slopes):
            own = slopes if chosen is None else slopes[chosen[index]]
            gram[np.ix_(places, places)] += own.T @ own
        return gram

    def gradient(self, residuals: list[np.ndarray]) -> np.ndarray:
        gradient = self.problem.pull(self.vector)
        for (places, slopes), each in zip(self.slopes, residuals, strict=True):
            gradient[places] += each @ slopes
        return gradient

    def step(self) -> np.ndarray:
        return self.quadratic.solve(self.gradient(self.residuals))

    def without(self, blocks: np.ndarray) -> np.ndarray:
        """The fit with those blocks of days left out."""
        out = [np.isin(self.problem.periods.blocks(len(each)), blocks) for each in self.residuals]
        gradient = self.gradient(
            [each * ~own for each, own in zip(self.residuals, out, strict=True)]
        )
        quadratic = Quadratic(self.hessian - self.gram(out), self.problem.floor - self.vector)
        return self.vector + quadratic.solve(gradient)

    def draw(self, counts: np.ndarray, rng: np.random.Generator, shift: np.ndarray) -> np.ndarray:
        """A refit to resampled days, under a prior that is drawn anew and moved by `shift`.

        So what the log cannot show varies as the prior says, and is never taken as known.
        """
        problem = self.problem
        noises = [
            (counts[problem.periods.blocks(len(r))] - 1) * r + rng.normal(size=len(r)) * 0.7
            for r in self.residuals
        ]
        nudge = problem.root @ (rng.normal(size=len(self.vector)) - problem.root.T @ shift)

        def solve(residuals: list[np.ndarray]) -> np.ndarray:
            moved = [each + noise for each, noise in zip(residuals, noises, strict=True)]
            return self.quadratic.solve(self.gradient(moved) + nudge)

        # A second step takes up what the laws' curvature adds to the first.
        step = solve(self.residuals)
        first = problem.residuals(self.vector + step)
        pairs = zip(first, self.slopes, strict=True)
        again = solve([each - slopes @ step[places] for each, (places, slopes) in pairs])
        better = problem.loss(self.vector + again) < problem.loss(self.vector + step, first)
        return self.vector + (again if better else step)


def _scaled(matrix: sparse.csr_array, columns: np.ndarray) -> sparse.csr_array:
    data = matrix.data * columns[matrix.indices]
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
