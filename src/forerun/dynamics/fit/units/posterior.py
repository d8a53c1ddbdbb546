"""The most probable parameters by Gauss-Newton steps, and draws from around them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.fit.units.model import Model

FOLDS = 4
LEAST_ZONE_ERROR, LEAST_METER_ERROR = 0.02, 0.02  # K, and a share of the meter's usual reading
TEMPERING = 2.0  # errors of form do not average out as noise does
ZONE_TEMPERING = 2.0
UNLIKE = 1.3  # the most that a zone's error counts as, over the median zone's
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
    """Residuals are hourly means, which averages out the noise of differenced temperatures."""

    model: Model
    design: Float[np.ndarray, "zones rows columns"]
    theta: Int[np.ndarray, "zones columns"]  # places among the parameters
    held: Float[np.ndarray, " columns"]
    readings: Float[np.ndarray, "rows meters"]
    base: Float[np.ndarray, "rows loads"]  # the meters' other loads
    loads: list[tuple[np.ndarray, np.ndarray]]  # for each meter: which of those, and their places
    hours: sparse.csr_array  # from rows to their hour's mean
    follows: np.ndarray  # whether each hour comes straight after the one before
    hour: np.ndarray  # of the day
    block: np.ndarray  # of days, for each hour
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

    def reweigh(self, vector: np.ndarray, memory: float) -> None:
        """Filters that leave errors of unit size. `memory` is taken off from the hour before."""
        errors, idle, zones = self.errors(vector), self.model.idle, len(self.theta)
        self.filters, found = [], []
        for index, error in enumerate(errors.T):
            if index < zones:
                rows, kind, least = idle[:, index], self.hour // 3, LEAST_ZONE_ERROR
            else:
                reading = self.readings[:, index - zones]
                expected, usual = self.hours @ (reading + error), np.sqrt(np.mean(reading**2))
                kind = np.digitize(expected / usual, [0.1, 0.5, 1, 2])
                rows, least = np.ones(len(error), bool), LEAST_METER_ERROR * max(usual, 1)
            seen = self.hours @ rows
            linked = self.follows & (seen > 0.5) & (np.roll(seen, 1) > 0.5)
            own = np.where(linked, 1, np.sqrt(1 - memory**2))
            whiten = sparse.diags_array([own, -memory * linked[1:]], offsets=[0, -1]) @ self.hours
            found.append((whiten, whiten @ error, seen > 0, kind, least))
        # A zone that is let off with a large error would be used to explain the meters.
        sizes = np.array(
            [np.abs(e[seen]).mean() if seen.any() else 0 for _, e, seen, *_ in found[:zones]]
        )
        most = UNLIKE * np.median(sizes[sizes > 0]) if sizes.any() else 1
        for index, (whiten, error, seen, kind, least) in enumerate(found):
            weight = _weights(error, seen, kind, least) * (
                max(sizes[index] / most, 1) if index < zones else 1
            )
            weight /= np.sqrt(TEMPERING * (ZONE_TEMPERING if index < zones else 1))
            self.filters.append(sparse.csr_array(sparse.diags_array(weight) @ whiten))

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

    def descend(self, vector: np.ndarray, memory: float, steps: int) -> np.ndarray:
        for _ in range(steps):
            self.reweigh(vector, memory)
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
        self.hessian = problem.precision + self.gram(slice(None))
        self.quadratic = Quadratic(self.hessian, problem.floor - vector)

    def gram(self, hours: slice) -> np.ndarray:
        gram = np.zeros_like(self.problem.precision)
        for places, slopes in self.slopes:
            gram[np.ix_(places, places)] += slopes[hours].T @ slopes[hours]
        return gram

    def gradient(self, residuals: list[np.ndarray]) -> np.ndarray:
        gradient = self.problem.pull(self.vector)
        for (places, slopes), each in zip(self.slopes, residuals, strict=True):
            gradient[places] += each @ slopes
        return gradient

    def step(self) -> np.ndarray:
        return self.quadratic.solve(self.gradient(self.residuals))

    def without(self, first: int, last: int) -> np.ndarray:
        """The fit with those blocks of days left out."""
        hours = slice(*np.searchsorted(self.problem.block, [first, last + 1]))
        kept = (self.problem.block < first) | (self.problem.block > last)
        floor = self.problem.floor - self.vector
        gradient = self.gradient([each * kept for each in self.residuals])
        return self.vector + Quadratic(self.hessian - self.gram(hours), floor).solve(gradient)

    def draw(self, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A refit to resampled days, under a prior that is itself drawn anew.

        So what the log cannot show varies as the prior says, and is never taken as known.
        """
        problem = self.problem
        weights = counts[problem.block]
        shifts = [(weights - 1) * r + rng.normal(size=len(r)) * 0.7 for r in self.residuals]
        nudge = problem.root @ rng.normal(size=len(self.vector))

        def solve(residuals: list[np.ndarray]) -> np.ndarray:
            moved = [each + shift for each, shift in zip(residuals, shifts, strict=True)]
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


def _weights(error: np.ndarray, seen: np.ndarray, kind: np.ndarray, least: float) -> np.ndarray:
    """One over each error's spread, less for outliers and for errors that repeat each other."""
    size = np.abs(error) * seen
    overall = size.sum() / max(seen.sum(), 1)
    by_kind = (np.bincount(kind, size) + 10 * overall) / (np.bincount(kind, seen) + 10)
    spread = np.maximum(1.25 * np.hypot(by_kind[kind], 0.5 * overall), least)
    weight = 1 / spread / np.sqrt(np.maximum(1, np.abs(error) / spread / 2.5))
    scaled = error * weight
    daily = np.convolve(scaled, np.ones(24))
    return weight / np.sqrt(np.clip(daily @ daily / 24 / (scaled @ scaled + 1e-12), 1, 24))
