"""The best actions that can be found with perfect foresight, and with the true building to try on.

Every action of the period is a free number. The sequence is optimised through a replay of the
last EnergyPlus run, which holds all the weather, gains and sensor noise to come. It is then run in
EnergyPlus, the models are refitted to that run, and so on. The best run within the limit is kept.
That cost was achieved, so the true optimum is at least as good.
"""

from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from forerun.core.signals import Read
from forerun.dynamics.fit.building import fit_building
from forerun.dynamics.rollout.episodes import Episodes, Run
from forerun.dynamics.rollout.scan import alone, rollout
from forerun.dynamics.rollout.tape import record
from forerun.estimators.building.baseline import baseline
from forerun.testbeds.controllers import from_sequence
from forerun.testbeds.simulation import simulate
from forerun.testbeds.truth import costs_over

PASSES, STEPS = 6, 160
SCORED_DAYS, WARM_UP_DAYS = 2, 2
_ADAM = optax.scale_by_adam()


class _Playback(eqx.Module):
    reads: tuple[Read, ...] = eqx.field(static=True)

    def start(self, lanes):
        return None

    def act(self, memory, seen, fresh):
        return None, [seen[read] for read in self.reads]


def foresight(study, scenario, run):
    """A controller that plays the best sequence found, starting from the actions of `run`."""
    names, costs = (
        tuple(run.signals.actions),
        {n: study.costs[n] for n in (study.minimise, "comfort")},
    )
    limit = study.limits_for(baseline(study.log, study.costs))["comfort"]
    tried, price = [], 0.05
    for done in range(PASSES + 1):
        energy, comfort = costs_over(run, study.log, costs).values()
        tried.append((max(comfort - limit, 0), energy, run.matrix(names)))
        if done < PASSES:
            # Aim a little inside the limit, since each pass misses its aim by a little.
            actions, price = _improve(run, costs, 0.98 * limit / comfort, price, 0.6**done)
            run = simulate(scenario, from_sequence(actions))
    return from_sequence(min(tried, key=lambda each: each[:2])[2])


def _improve(run, costs, allowed, price, pace):
    """Less of the first cost, with the second at most `allowed` times that of `run`."""
    scored, warm_up = (round(days * run.steps_per_day) for days in (SCORED_DAYS, WARM_UP_DAYS))
    runs = [
        [Run(np.arange(max(row - warm_up, 0), min(row + scored, len(run) - 1)), min(row, warm_up))]
        for row in range(0, len(run) - 1, scored)
    ]
    tape = record(run, Episodes(runs), costs, ())
    models = fit_building(run, members=6).ensemble.take(np.arange(3))
    start = run.matrix(tuple(run.signals.actions)).astype(np.float32)
    return jax.device_get(_descend(models, tape, start, allowed, price, 0.06 * pace * start.std(0)))


@jax.jit
def _descend(models, tape, start, allowed, price, rate):
    policy = _Playback(tuple(Read(f"@{i}") for i in range(start.shape[1])))

    def totals(actions):
        frames = tape.frames._replace(seen=actions[tape.frames.rows].swapaxes(1, 2))
        played = replace(tape, frames=frames, policy_reads=policy.reads)
        return rollout(models, [alone(policy)], played).daily.sum((0, 2, 3, 4))

    def lagrangian(actions, price, before):
        energy, comfort = totals(actions) / before
        return (energy + price * comfort) * len(start), comfort

    def step(carry, left):
        actions, adam, price = carry
        slope, comfort = jax.grad(lagrangian, has_aux=True)(actions, price, before)
        update, adam = _ADAM.update(slope, adam)
        actions = jnp.clip(actions - left * rate * update, *tape.bounds)
        return (actions, adam, price * jnp.clip(comfort / allowed, 0.7, 1.4) ** 0.15), None

    before = totals(start)
    schedule = jnp.minimum(1.0, jnp.linspace(3, 0.05, STEPS))
    actions, _, price = jax.lax.scan(step, (start, _ADAM.init(start), price), schedule)[0]
    return actions, price
