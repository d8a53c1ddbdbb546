"""Proximal policy optimisation (Schulman et al. 2017) in the learned simulator, as one scan."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.estimators.process.simulated.world import Critic, World
from forerun.estimators.process.supervised import forward

LANES = 64  # for each member
_STEPS, _EPOCHS, _BATCH = 32, 2, 256
_TRACE, _CLIP = 0.95, 0.2
_UNTRIED = 2.0  # the least disadvantage of an untried action, in standard deviations
_CRITIC_RATE = 2e-3
ADAM = optax.scale_by_adam(b2=0.99, eps=1e-6)


class Agent(NamedTuple):
    """The critic's last cost counts the steps that the log cannot vouch for."""

    policy: Any
    critic: Critic
    moments: Any
    lanes: Float[Array, "members lanes columns"]


class Plan(NamedTuple):
    """For each round."""

    rate: Array  # the policy's learning rate
    entropy: Array  # the reward for keeping its choices open


class _Experience(NamedTuple):
    state: Array
    action: Array
    log_chance: Array
    advantage: Array
    target: Array


@jax.jit
def improve(
    world: World, agent: Agent, starts: Array, prices: Array, plan: Plan, key: Array
) -> Agent:
    """One round of simulating and updating for each entry of the `plan`."""

    def iterate(agent: Agent, given: tuple[Plan, Array]) -> tuple[Agent, None]:
        now, (simulating, shuffling) = given[0], jax.random.split(given[1])
        lanes, seen = _simulate(world, agent, starts, prices, simulating)
        size = len(seen.state)
        rows = jax.random.randint(shuffling, (_EPOCHS * size // _BATCH, _BATCH), 0, size)

        def update(agent: Agent, rows: Array) -> tuple[Agent, None]:
            return _update(world, agent, jax.tree.map(lambda each: each[rows], seen), now), None

        return jax.lax.scan(update, agent._replace(lanes=lanes), rows)[0], None

    return jax.lax.scan(iterate, agent, (plan, jax.random.split(key, len(plan.rate))))[0]


def _simulate(
    world: World, agent: Agent, starts: Array, prices: Array, key: Array
) -> tuple[Array, _Experience]:
    actions, shape = world.actions, agent.lanes.shape[:2]
    stepping, ending, starting = jax.random.split(key, 3)
    luck = jax.random.uniform(ending, (_STEPS, *shape))
    fresh = starts[jax.random.randint(starting, (_STEPS, *shape), 0, len(starts))]

    def step(state: Array, given: Any) -> tuple[Array, Any]:
        (acting, moving), (luck, fresh) = jax.random.split(given[0]), given[1:]
        outputs = forward(agent.policy, state)
        action = actions.draw(acting, outputs)
        after = world.dynamics.step(moving, state, actions.possible(action))
        # Starting again as the discount wears off visits states as often as they count.
        goes_on = luck < (1 - after.ending) * jnp.minimum(world.discount, 0.999) ** 0.5
        taken = state, action, actions.log_chance(outputs, action), after, goes_on
        return jnp.where(goes_on[..., None], after.state, fresh), taken

    given = jax.random.split(stepping, _STEPS), luck, fresh
    lanes, (state, action, log_chance, after, goes_on) = jax.lax.scan(step, agent.lanes, given)
    taken = actions.possible(action)
    cost = jnp.concatenate([after.cost, world.strange(state, taken)[..., None]], -1)
    value, carry = agent.critic(state), world.discount * (1 - after.ending[..., None])
    td_error = cost + carry * agent.critic(after.state) - value

    def trace(later: Array, given: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = given[0] + _TRACE * world.discount * given[1][..., None] * later
        return advantage, advantage

    by_cost = jax.lax.scan(trace, 0 * td_error[0], (td_error, goes_on), reverse=True)[1]
    advantage = by_cost @ prices
    advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-12)
    advantage = jnp.where(actions.untried(state, taken), _UNTRIED, advantage)
    seen = _Experience(state, action, log_chance, advantage, value + by_cost)
    return lanes, jax.tree.map(lambda each: each.reshape(-1, *each.shape[3:]), seen)


def _update(world: World, agent: Agent, seen: _Experience, plan: Plan) -> Agent:
    def loss(weights: Any) -> Array:
        outputs, critic = forward(weights[0], seen.state), agent.critic._replace(layers=weights[1])
        ratio = jnp.exp(world.actions.log_chance(outputs, seen.action) - seen.log_chance)
        clipped = jnp.clip(ratio, 1 - _CLIP, 1 + _CLIP)
        cost = jnp.maximum(ratio * seen.advantage, clipped * seen.advantage)
        miss = ((critic(seen.state) - seen.target) / critic.spread) ** 2
        return jnp.mean(cost - plan.entropy * world.actions.entropy(outputs) + miss.sum(-1))

    def moved(layers: Any, change: Any, rate: Array | float) -> Any:
        return jax.tree.map(lambda old, by: old - rate * by, layers, change)

    slope = jax.grad(loss)((agent.policy, agent.critic.layers))
    (acting, valuing), moments = ADAM.update(slope, agent.moments)
    critic = agent.critic._replace(layers=moved(agent.critic.layers, valuing, _CRITIC_RATE))
    return Agent(moved(agent.policy, acting, plan.rate), critic, moments, agent.lanes)
