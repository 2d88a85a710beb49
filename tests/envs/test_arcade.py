"""Atari, MinAtar, MiniGrid and Box2D, against their own libraries."""

import importlib.util

import gymnasium as gym
import numpy as np
import pytest
from helpers import resumes_bit_for_bit, tiny, train

import rlnb
from rlnb import views
from rlnb.envs.make import make_batch

NAMES = {
    "ALE/Breakout-v5": "atari",
    "minatar:breakout": "minatar",
    "MiniGrid-DoorKey-5x5-v0": "minigrid",
    "LunarLander-v3": "box2d",
}
pytestmark = pytest.mark.filterwarnings("ignore:The agent does not see mission")


@pytest.mark.parametrize("env", NAMES)
def test_a_known_task_resumes_bit_for_bit_and_has_a_video(env, recwarn):
    resumes_bit_for_bit(rlnb.PPO, recwarn, (0.5,), env=env, envs=2, time_limit=20, eval_every=99)
    assert "<video" in views.video(rlnb.load("whole")).html


@pytest.mark.parametrize("env, extra", NAMES.items())
def test_a_missing_package_gives_its_install_command(env, extra, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(rlnb.BadInput, match=rf'pip install "rlnb\[{extra}\]"$'):
        train(rlnb.PPO, env=env)


def test_atari_trains_on_clipped_lives_and_is_scored_on_whole_games():
    settings = rlnb.configure(rlnb.PPO, env="ALE/SpaceInvaders-v5", preset="paper")
    assert (settings.envs * settings.rollout, settings.clip_range) == (1024, 0.1)
    for training in (True, False):
        env, steps = make_batch(settings, 1, 0, training), []
        assert env.reset()["image:observation"].shape == (1, 1, 84, 84, 4)
        while not (steps and steps[-1].episodes):
            steps.append(env.step(np.ones((1, 1), int)))
        rewards, (game,) = np.ravel([step.reward for step in steps]), steps[-1].episodes
        assert sum(step.terminated.item() for step in steps) == (3 if training else 1)
        assert game.score >= 5 * np.count_nonzero(rewards) > 0  # no invader is worth less
        assert rewards.max() == 1 if training else rewards.sum() == game.score


def test_minigrids_codes_arrive_as_they_are():
    name = "MiniGrid-DoorKey-5x5-v0"
    spec = make_batch(tiny(rlnb.PPO, env=name), 1, 0).spec
    raw, _ = gym.make(name).reset(seed=0)
    assert spec.observe(raw)["vector"][0, 4:].tolist() == raw["image"].ravel().tolist()
    with pytest.warns(UserWarning, match="does not see mission"):
        assert "success_rate" in train(rlnb.PPO, env=name).summary["eval"]
