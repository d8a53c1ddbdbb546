import jax
import numpy as np
import pytest
from controller_cases import two_zone_log

from forerun.core.errors import InputError
from forerun.learning.building.imitation import pretrain
from forerun.policies.networks.layers import gather

LOG = two_zone_log(days=30)


@pytest.fixture(scope="module")
def history():
    return pretrain(LOG, epochs=30)


def test_the_policy_comes_to_act_as_the_logging_rules_do(history):
    def unexplained(policy):
        actions = policy.act(None, {read: LOG.read(read) for read in policy.reads}, True)[1]
        logged = LOG.matrix(tuple(LOG.signals.actions)).T
        return ((np.array(actions) - logged) ** 2).mean(1) / logged.var(1)

    assert unexplained(history[0].policy).min() > 0.5
    assert unexplained(history[-1].policy).max() < 0.1
    assert history[-1].loss < history[10].loss < history[0].loss


def test_acting_is_the_first_step_of_the_plan(history):
    policy = history[-1].policy
    seen = {read: LOG.read(read)[:50] for read in policy.reads}
    state = policy.state_scale.to_unit(gather(seen, policy.states))
    coming = policy.coming_scale.to_unit(gather(seen, policy.coming))
    planned = policy.action_scale.from_unit(policy.plan(state, np.stack([coming] * 4))[0])
    assert np.array(policy.act(None, seen, True)[1]) == pytest.approx(np.array(planned), abs=1e-4)


def test_the_same_seed_gives_the_same_policy(history):
    again, other = (pretrain(LOG, 1, seed)[0].policy for seed in (0, 1))
    assert jax.tree.all(jax.tree.map(np.array_equal, again, history[0].policy))
    assert not np.array_equal(other.decoder, again.decoder)


def test_a_log_of_scraps_is_refused():
    with pytest.raises(InputError, match="longer log"):
        pretrain(LOG.select(np.arange(len(LOG)) % 4 > 0))
