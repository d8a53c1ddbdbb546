"""Best responses on continuous states, found in a simulator that is learned from the log.

Fitted Q iteration takes the least of many noisy values, and over a long horizon it ends by choosing
actions for their noise. One-step dynamics are a plain regression, which has no such loop. Each
policy starts from a copy of the logger, and pays for any step that the log cannot vouch for.
"""

from itertools import pairwise
from typing import Any

import jax
import numpy as np

from forerun.estimators.process.figures import Figure
from forerun.estimators.process.simulated.judge import Judge
from forerun.estimators.process.simulated.world import SAMPLE, Critic, Units, fit_worlds
from forerun.estimators.process.supervised import WIDTHS, fresh_layers, zeros_like
from forerun.learning.process.fitted import held_out
from forerun.learning.process.ppo import ADAM, LANES, Agent, Plan, improve
from forerun.learning.process.response import Response
from forerun.logs.transitions.steps import Transitions
from forerun.policies.networks.dense import Dense
from forerun.policies.process.networks import Continuous, Greedy

_ROUNDS = 10  # in a compiled call
# Each round's learning rate and reward for entropy. What is handed over takes its likeliest action,
# so it is made to commit. The search goes on from before that, while it still tries other actions.
_EXPLORE = np.linspace((1.5e-3, 0.05), (7e-4, 0.02), 7 * _ROUNDS).T
_COMMIT = np.linspace((7e-4, 0.0), (1e-4, -0.1), 2 * _ROUNDS).T
_GAIN = 0.003  # as a share of the priced cost
_STRANGE = 2.0  # the price of a step that the log cannot vouch for, in typical steps
_IDLE = 0.02  # the spread of a hidden unit that says nothing


class SimulatedSearch:
    """`logged` is the logger's own figure."""

    local = True

    def __init__(self, data: Transitions, logged: Figure, seed: int) -> None:
        self.data, self.units, self.random = data, Units.of(data), np.random.default_rng(seed)
        held = held_out(data, seed)
        self.world, judging = fit_worlds(data, held, self.units, seed)
        self.judge = Judge(data, held, self.units, judging, logged, seed)
        self.starts = self.units.states(
            data, np.resize(self.random.permutation(data.first), SAMPLE)
        )
        self.step_size = np.abs(data.cost).mean(0)
        # With the policy held still, the critic learns the logger's values.
        copy = self._improved(self._copy(), np.zeros(data.cost.shape[1]), np.zeros((2, _ROUNDS)))
        self.known = [self._response(copy)]
        self.copy = copy, self.known[0].figure.value
        self.leads = [self.copy]  # agents to go on from, with their costs

    def respond(self, prices: np.ndarray) -> Response:
        """Goes on from the best agent so far. One that stops gaining makes way for the next."""
        lead = min(self.leads or [self.copy], key=lambda each: each[1] @ prices)
        agent = self._improved(lead[0], prices, _EXPLORE)
        response = self._response(self._improved(agent, prices, _COMMIT))
        value = response.figure.value
        if (lead[1] - value) @ prices > _GAIN * np.abs(value) @ prices:
            self.leads.append((agent, value))
        else:
            self.leads = [each for each in self.leads if each is not lead]
        return response

    def _improved(self, agent: Agent, prices: np.ndarray, plan: np.ndarray) -> Agent:
        prices = np.append(prices, _STRANGE * prices @ self.step_size).astype("f")
        for block in np.split(plan.astype("f"), plan.shape[1] // _ROUNDS, axis=1):
            key = self.random.integers(2**32, size=2, dtype=np.uint32)
            agent = improve(self.world, agent, self.starts, prices, Plan(*block), key)
        return jax.device_get(agent)

    def _copy(self) -> Agent:
        data = self.data
        states = self.units.states(data, self.random.integers(len(data), size=SAMPLE))
        policy = _revived(self.world.actions.logger, states, self.random)
        length = min(1 / (1 - data.carry.mean()), data.horizon)
        mean, size = np.append(data.cost.mean(0), 0), np.append(self.step_size, 0.2)
        layers = fresh_layers([self.starts.shape[1], *WIDTHS, len(mean)], self.random)
        layers[-1] = (0 * layers[-1][0], layers[-1][1])
        spread = np.where(size > 0, length * size / 2, 1e-9)
        critic = Critic(layers, (length * mean).astype("f"), spread.astype("f"))
        lanes = np.resize(self.starts, (self.world.dynamics.size, LANES, self.starts.shape[1]))
        return Agent(policy, critic, zeros_like(ADAM.init, (policy, layers)), lanes)

    def _response(self, agent: Agent) -> Response:
        (*hidden, (weight, bias)), mean, spread = agent.critic
        critic = Critic([*hidden, (weight[:-1], bias[:-1])], mean[:-1], spread[:-1])
        return Response(self._member(agent.policy), self.judge.figure(agent.policy, critic))

    def _member(self, policy: Any) -> Greedy | Continuous:
        (*hidden, (weight, bias)), units = policy, self.units
        if units.action is None:
            return Greedy(Dense([*hidden, (-weight, -bias)], units.state))
        action, size, spread = self.data.action, len(bias) // 2, units.action.spread
        last = weight[:size] * spread[:, None], bias[:size] * spread + units.action.mean
        return Continuous(Dense([*hidden, last], units.state), action.min(0), action.max(0))


def _revived(layers: Any, states: np.ndarray, random: np.random.Generator) -> Any:
    """The same function, with new weights into its idle units and none out of them.

    The copy of a logger that ignores the state has only idle units, through which no gradient goes.
    """
    layers = [(np.array(weight), np.array(bias)) for weight, bias in layers]
    for (weight, bias), (onward, later) in pairwise(layers):
        before = np.maximum(states @ weight.T + bias, 0)
        idle = before.std(0) < _IDLE
        later += onward[:, idle] @ before[:, idle].mean(0)
        onward[:, idle] = 0
        ((weight[idle], _),) = fresh_layers([weight.shape[1], idle.sum()], random)
        bias[idle] = -weight[idle] @ states.mean(0)
        states = np.maximum(states @ weight.T + bias, 0)
    return layers
