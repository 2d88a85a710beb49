from contextlib import closing

import numpy as np
import pytest
import toys
from gymnasium import spaces
from helpers import tiny
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import rlnb
from rlnb.envs.adapters import dmc
from rlnb.envs.make import make_batch
from rlnb.envs.resize import resize


def batch(count=3, seed=0, training=False, **changes):
    return closing(make_batch(tiny(rlnb.Dreamer, **changes), count, seed, training))


def play(env, steps, seed=0):
    shape = (steps, env.count, 1, env.spec.action_size)
    steps = [env.step(a) for a in np.random.default_rng(seed).uniform(-1, 1, shape)]
    return [(s.obs["vector"].tolist(), s.reward.tolist(), s.episodes, s.env_steps) for s in steps]


@given(st.floats(-100, 100), st.floats(0.1, 100), st.floats(-1, 1))
def test_actions_are_scaled_linearly_to_the_range(low, width, action):
    space = spaces.Box(low, low + width, (1,), np.float64)
    scaled = rlnb.Spec.from_spaces(spaces.Discrete(2), space).act(np.array([action]))
    assert scaled in space and scaled[0] == pytest.approx(low + width * (action + 1) / 2, abs=1e-9)


def test_action_repeat_matches_dm_control_stepped_by_hand():
    with batch(1, env="dmc:cartpole-swingup", action_repeat=8, time_limit=20) as env:
        env.reset()
        real = dmc.suite().load("cartpole", "swingup")
        real.reset()
        with real.physics.reset_context():
            real.physics.set_state(env.slots[0].env.unwrapped.env.physics.get_state())
        for held in (8, 8, 4):
            step, by_hand = (
                env.step(np.full((1, 1, 1), 0.5)),
                [real.step([0.5]) for _ in range(held)],
            )
            assert step.env_steps == held
            assert step.reward[0, 0] == pytest.approx(sum(s.reward for s in by_hand), 1e-5)
            want = np.concatenate(list(by_hand[-1].observation.values()))
            np.testing.assert_allclose(step.final_obs["vector"][0, 0], want, atol=1e-5)
        assert step.truncated.all() and not step.terminated.any()
        assert step.episodes[0].length == 20


def test_an_ending_is_told_from_a_time_limit_and_keeps_its_last_observation():
    with batch(1, env_args={"ends": True}) as env:
        env.reset()
        while not (step := env.step(np.ones((1, 1, 1)))).episodes:
            pass
    assert step.terminated.all() and not step.truncated.any()
    assert step.final_obs["vector"].item() > 1 >= abs(step.obs["vector"].item())


def test_every_environment_and_purpose_has_its_own_episodes():
    starts = []
    for seed in (0, 1):
        for training in (False, True):
            with batch(4, seed, training) as env:
                starts += [*env.reset()["vector"].ravel(), *env.reset()["vector"].ravel()]
    assert len(set(starts)) == 32


def test_workers_give_what_one_process_gives_even_for_a_class_with_no_module():
    class Local(toys.Reach):
        def step(self, action):
            print("environments may print")
            return super().step(action)

    with batch(env=Local) as here, batch(env=Local, workers=2) as there:
        assert len({worker.process.pid for worker in there.workers}) == 2
        np.testing.assert_equal(here.reset(), there.reset())
        assert play(here, 15) == play(there, 15)
        with batch(env=Local) as third:
            assert third.load_state_dict(there.state_dict())
            assert play(third, 9) == play(there, 9)


@pytest.mark.parametrize("env", ["dmc:walker-walk", "dmc:reacher-easy", "Pendulum-v1", "Hopper-v5"])
def test_real_environments_are_restored_in_mid_episode(env):
    with batch(2, env=env, time_limit=12) as one, batch(2, env=env, time_limit=12) as other:
        one.reset()
        play(one, 17)
        assert other.load_state_dict(one.state_dict())
        assert play(one, 12, 1) == play(other, 12, 1)


def test_a_dict_mixes_numbers_with_colour_grey_and_depth_images():
    with batch(env=toys.Mixed) as env:
        obs = env.reset()
    shapes = {key: (value.shape[2:], value.dtype) for key, value in obs.items()}
    assert shapes == {
        "vector": ((3,), np.float32),
        "image:colour": ((64, 64, 3), np.uint8),
        "image:grey": ((64, 64, 1), np.uint8),
        "image:depth": ((64, 64, 1), np.uint8),
    }
    assert (obs["image:grey"] == obs["image:colour"][..., :1]).all()
    assert ((obs["image:depth"] > 0) == (obs["image:grey"] > 0)).all()


@pytest.mark.needs("OpenGL")
def test_mujoco_pixels_show_the_state():
    with batch(1, env="dmc:cartpole-swingup", obs="pixels", action_repeat=20) as env:
        (before,) = env.reset().values()
        (after,) = env.step(np.ones((1, 1, 1))).obs.values()
    assert before.shape == (1, 1, 64, 64, 3) and 0 < (before != after).mean() < 0.2


@pytest.mark.parametrize(
    "changes, says",
    [
        ({"env": "dmc:cartpole-swingp"}, "nearest valid choice is 'dmc:cartpole-swingup'"),
        ({"env": "Pendulum-v7"}, "nearest valid choice is 'Pendulum-v1'"),
        ({"env": "gym:no_such_module:X-v0"}, "Cannot import 'no_such_module'"),
        ({"env": toys.Wordy}, "observation space Text.* has only text"),
        ({"env": toys.Wordy, "workers": 1}, "observation space Text.* has only text"),
        ({"env": toys.Blind, "obs": "pixels"}, "needs pictures.*obs = state"),
        ({"env_args": {"colour": 1}}, "env_args.*colour"),
    ],
)
def test_an_environment_that_cannot_be_used_is_named(changes, says):
    with pytest.raises(rlnb.BadInput, match=says):
        batch(**changes)


@given(st.integers(16, 250), st.integers(16, 250), st.integers(1, 4))
def test_resizing_is_pillows_box_filter(height, width, channels):
    image = np.random.default_rng(0).integers(256, size=(height, width, channels), dtype=np.uint8)
    theirs = Image.fromarray(image[..., -1]).resize((64, 64), Image.Resampling.BOX)
    assert abs(resize(image, 64)[..., -1] - np.asarray(theirs, int)).max() <= 1
