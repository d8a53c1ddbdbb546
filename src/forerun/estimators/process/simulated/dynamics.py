"""An ensemble of networks for one step of a process: its next state, its costs and its end.

Each gives a normal distribution around a linear trend (Chua et al. 2018). States are standardised,
and an action is one-hot or standardised.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.estimators.process.simulated.actions import normal_parts
from forerun.estimators.process.simulated.potential import fit_potential
from forerun.estimators.process.simulated.states import Form
from forerun.estimators.process.supervised import ADAM, descend, forward, fresh_layers, zeros_like
from forerun.logs.transitions.steps import Transitions
from forerun.policies.networks.dense import Scaler

_WIDTHS, _BATCH, _STEPS, _RATE = (48, 48, 48), 128, 250, 1e-2
_STAGES, _ROWS_A_STAGE = (3, 20), 2000
_MANY = 1000  # endings, under which a trend in their costs would be wild away from them
_FOLDS, _CHECKED = 8, 2048
_EVENTFUL = 0.3  # rows drawn for their chance of an ending or a switch, for each one drawn evenly


class Step(NamedTuple):
    state: Float[Array, "*lanes columns"]
    cost: Float[Array, "*lanes costs"]  # the expected one
    ending: Float[Array, "*lanes"]  # the chance that the episode ends


class Dynamics(NamedTuple):
    """The targets are the state's change, the costs if the episode goes on, and those if not."""

    members: Any
    form: Form
    potential: Any  # its change is part of the costs, while the episode goes on
    trend: Float[Array, "inputs+1 targets"]
    spread: Float[Array, " targets"]  # of what the trend leaves

    @property
    def size(self) -> int:
        return len(self.members[0][0])

    def step(self, key: Array, state: Float[Array, "members lanes columns"], action: Array) -> Step:
        """Each member moves its own lanes."""
        inputs, size, form = jnp.concatenate([state, action], -1), state.shape[-1], self.form
        mean, noise, logit = _parts(jax.vmap(_outputs)(self.members, _seen(form, state, action)))
        expected = inputs @ self.trend[:-1] + self.trend[-1] + self.spread * mean
        draw = jax.random.normal(key, state.shape[1:])
        moved = state + expected[..., :size] + (self.spread * jnp.exp(noise))[..., :size] * draw
        on = jax.scipy.special.ndtr(draw) < jax.nn.sigmoid(mean[..., :size])
        moved = form.held(jnp.where(form.binary, jnp.where(on, form.high, form.low), moved))
        going, last = jnp.split(expected[..., size:], 2, -1)
        if self.potential is not None:
            going += forward(self.potential, moved) - forward(self.potential, state)
        ending = jax.nn.sigmoid(logit)
        return Step(moved, going + ending[..., None] * (last - going), ending)

    def disagreement(self, state: Array, action: Array) -> Float[Array, "*lanes"]:
        """The members' greatest spread on any target, as a share of what the trend leaves."""
        inputs, size = _seen(self.form, state, action), state.shape[-1]
        mean, _, logit = _parts(jax.vmap(_outputs, (0, None))(self.members, inputs))
        change = jnp.where(self.form.binary, jax.nn.sigmoid(mean[..., :size]), mean[..., :size])
        ending = jax.nn.sigmoid(logit)[..., None]
        going = jnp.split(mean[..., size:], 2, -1)[0]
        return jnp.concatenate([change, going, ending], -1).std(0).max(-1)


def fit_dynamics(
    rows: Transitions, action: np.ndarray, scale: Scaler, form: Form, members: int, seed: int
) -> Dynamics:
    """Each member leaves out some episodes of its own, and stops where it does best on them."""
    random, points, ends = np.random.default_rng(seed), scale(rows.points), rows.terminal
    state, after = points[rows.state], points[rows.next_state]
    inputs, size, costs = np.hstack([state, action], dtype="f"), state.shape[1], rows.cost.shape[1]
    potential = fit_potential(state[~ends], action[~ends], after[~ends], rows.cost[~ends], seed)
    rest = rows.cost
    if potential is not None:
        levels = np.asarray(jax.jit(forward)(potential, points))
        rest = rest - levels[rows.next_state] + levels[rows.state]
    going = _detrended(inputs, np.hstack([after - state, rest]), ~ends)
    last = _detrended(inputs * (ends.sum() > _MANY), rows.cost, ends)
    trend, spread, targets = (np.hstack(pair, dtype="f") for pair in zip(going, last, strict=True))
    binary = np.pad(form.binary, (0, 2 * costs))
    targets[:, binary] = (after == form.high)[:, form.binary]
    counts = ends[:, None] == (np.arange(len(spread)) >= size + costs)
    columns = np.asarray(jax.jit(_seen)(form, state, action)), targets, counts, ends
    fold = random.permutation(rows.episodes)[rows.episode] % _FOLDS
    folds = np.arange(members) % (fold.max() + 1)
    fitted = [_fit_member(columns, binary, fold == each, random) for each in folds]
    stacked = jax.tree.map(lambda *each: np.stack(each), *fitted)
    return Dynamics(stacked, form, potential, trend, spread)


def _detrended(
    inputs: np.ndarray, targets: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A linear trend on `rows`, the spread that it leaves, and the rest in units of that."""
    design = np.column_stack([inputs, np.ones(len(inputs))])
    used, size = design[rows], design.shape[1]
    # A few rows get a trend that is nearly their mean.
    ridge = np.append(np.full(size - 1, 1e-3 + size**2 / max(len(used), 1)), 1e-9)
    trend = np.linalg.solve(used.T @ used + np.diag(ridge), used.T @ targets[rows])
    rest = (targets - design @ trend) * rows[:, None]
    spread = np.sqrt((rest**2).sum(0) / max(len(used), 1))
    return trend, spread, rest / np.maximum(spread, 1e-3 * np.abs(targets).mean(0) + 1e-30)


def _fit_member(
    columns: tuple[np.ndarray, ...],
    binary: np.ndarray,
    held: np.ndarray,
    random: np.random.Generator,
) -> Any:
    """Endings and switches are rare and decide much, so rows that look like one are drawn more
    often. Drawing by the look alone, and not by the outcome, leaves each chance as it is."""

    def draw(rows: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
        chosen = random.choice(len(rows), shape, p=weight * rows / (weight @ rows))
        return [each[chosen] for each in columns]

    inputs, ends, weight = columns[0], columns[-1], np.ones(len(held))
    layers = fresh_layers([inputs.shape[1], *_WIDTHS, 2 * len(binary) + 1], random)
    layers[-1] = (0 * layers[-1][0], layers[-1][1])
    layers[-1][1][-1] = np.log((ends.sum() + 1e-3) / ((~ends).sum() + 1e-3))
    moments, stages = zeros_like(ADAM.init, layers), []
    count = int(np.clip(len(held) // _ROWS_A_STAGE, *_STAGES))
    for rates in np.linspace(_RATE, 0, count * _STEPS, dtype="f").reshape(count, -1):
        given = draw(~held, (_STEPS, _BATCH))
        layers, moments = _stage(layers, moments, given, rates, binary)
        stages.append(layers)
        if ends.any() or binary.any():
            chance = np.asarray(_eventful(layers, inputs, binary), float) + 1e-12
            weight = 1 + _EVENTFUL * chance / chance.mean()
    check = draw(held, (_CHECKED,))
    return min(stages, key=lambda each: float(_score(each, binary, *check)))


def _seen(form: Form, state: Array, action: Array) -> Array:
    return jnp.concatenate([state, form.ranks(state), action], -1)


def _outputs(layers: Any, inputs: Array) -> Array:
    return forward(layers, inputs, jax.nn.silu)


def _parts(outputs: Array) -> tuple[Array, Array, Array]:
    """Each target's mean and log spread, and the logit of the episode's end."""
    return *normal_parts(outputs[..., :-1]), outputs[..., -1]


@jax.jit
def _eventful(layers: Any, inputs: Array, binary: Array) -> Array:
    """The chance that the episode ends, and the doubt about each binary column."""
    mean, _, logit = _parts(_outputs(layers, inputs))
    return jax.nn.sigmoid(logit) + (binary * jax.nn.sigmoid(-jnp.abs(mean))).sum(-1)


def _errors(
    layers: Any, binary: Array, inputs: Array, targets: Array, counts: Array, ends: Array
) -> list[Array]:
    """The loss, which is β-NLL (Seitzer et al. 2022), and a score that outliers cannot sway."""
    mean, noise, logit = _parts(_outputs(layers, inputs))
    spread, miss = jnp.exp(noise), mean - targets
    normal = jax.lax.stop_gradient(spread) * (noise + (miss / spread) ** 2 / 2)
    switch = optax.sigmoid_binary_cross_entropy(mean, targets)
    end = optax.sigmoid_binary_cross_entropy(logit, ends.astype(logit.dtype))
    return [
        jnp.mean((counts * jnp.where(binary, switch, each)).sum(1) + end)
        for each in (normal, jnp.abs(miss))
    ]


@jax.jit
def _score(*given: Any) -> Array:
    return _errors(*given)[1]


@jax.jit
def _stage(layers: Any, moments: Any, given: Any, rates: Array, binary: Array) -> tuple[Any, Any]:
    def loss(layers: Any, *minibatch: Array) -> Array:
        return _errors(layers, binary, *minibatch)[0]

    return descend(loss, layers, moments, given, rates)
