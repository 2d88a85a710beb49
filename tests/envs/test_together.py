"""Batches that step all at once give what stepping one by one gives."""

from contextlib import closing
from dataclasses import asdict

import numpy as np
import pytest
from gymnasium.envs.classic_control.cartpole import CartPoleEnv

from rlnb.envs import together
from rlnb.envs.adapters.gym_batch import GymBatch
from rlnb.envs.make import make_batch
from rlnb.runs.settings import Settings

CARTS = {"env": "gym:CartPole-v1"}


def played(env, steps, seed=0):
    actions = np.random.default_rng(seed).integers(env.spec.action_size, size=(steps, env.count, 1))
    return [asdict(env.step(row)) for row in actions]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (CARTS, together.CartPoles),
        (CARTS | {"time_limit": 14}, together.CartPoles),
        ({"env": "doom:basic", "time_limit": 30}, together.Engines),
        ({"env": "gym:LunarLander-v3", "time_limit": 40}, together.Landers),
    ],
)
def test_every_step_is_the_same_and_either_carries_on_from_the_other(values, kind, monkeypatch):
    monkeypatch.setattr(together, "cpu_count", lambda: 3)
    settings = Settings.resolve(**values)
    with closing(make_batch(settings, 4, 2)) as fast:
        monkeypatch.setattr("rlnb.envs.make.fastest_batch", GymBatch)
        with closing(make_batch(settings, 4, 2)) as plain:
            assert (type(fast), type(plain)) == (kind, GymBatch)
            np.testing.assert_equal(fast.reset(), plain.reset())
            steps = played(fast, 90)
            np.testing.assert_equal(steps, played(plain, 90))
            assert sum(len(step["episodes"]) for step in steps) >= 8
            states = fast.state_dict(), plain.state_dict()
            np.testing.assert_equal(*states)
            assert fast.load_state_dict(states[1]) is not False
            np.testing.assert_equal(played(fast, 40, 1), played(plain, 40, 1))


@pytest.mark.parametrize(
    "changes",
    [
        {"env_args": {"sutton_barto_reward": True}},
        {"action_repeat": 2},
        {"wrappers": ["gymnasium.wrappers:TimeAwareObservation"]},
    ],
)
def test_a_changed_cartpole_is_stepped_one_by_one(changes):
    assert type(make_batch(Settings.resolve(**CARTS | changes), 4, 0)) is GymBatch


def test_a_patched_cartpole_is_played_as_patched(monkeypatch):
    step = CartPoleEnv.step
    monkeypatch.setattr(CartPoleEnv, "step", lambda *a: (step(*a)[0], 7.0, False, False, {}))
    env = make_batch(Settings.resolve(**CARTS), 4, 0)
    env.reset()
    assert (played(env, 1)[0]["reward"] == 7).all()


def test_only_a_lander_that_is_drawn_has_exhaust():
    env = make_batch(Settings.resolve(env="LunarLander-v3"), 2, 0)
    env.reset(), played(env, 20)
    assert [bool(lander.particles) for lander in env.landers] == [False, False]
    env.render(), played(env, 20)
    assert [bool(lander.particles) for lander in env.landers] == [True, False]
