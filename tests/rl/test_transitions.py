"""Replay's transitions, against those worked out from a plain list of all that was played."""

from itertools import islice
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import tiny
from hypothesis import given
from hypothesis import strategies as st

import rlnb
from rlnb.envs.make import make_batch
from rlnb.runs.checkpoint import Checkpoints


class Noise(gym.Env):
    """No two observations or rewards are alike. Episodes end at random, in both ways."""

    action_space = spaces.Discrete(5)

    def __init__(self, shape=None):
        self.observation_space = spaces.Box(0, 255, shape, np.uint8) if shape else spaces.Box(0, 1)

    def see(self):
        space = self.observation_space
        return (self.np_random.random(space.shape) * space.high).astype(space.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.see(), {}

    def step(self, action):
        luck = self.np_random.random()
        return self.see(), self.np_random.normal(), luck < 0.1, luck > 0.9, {}


def filled(capacity, envs, rounds, **task):
    settings = rlnb.DQN.Settings.resolve(env=Noise, image_side=36, **task)
    env = make_batch(settings, envs, 0)
    replay, played = rlnb.TransitionReplay(env.spec, capacity), []
    playing = rlnb.Collector().play(env, lambda *_: np.random.randint(5, size=(envs, 1)))
    np.random.seed(0)
    for decisions in rounds:
        played += islice(playing, decisions)
        replay.add(played[-decisions:])
    return replay, played


def check(replay, played, n_step):
    """Returns the decisions that were drawn."""
    (key,), envs = played[0].obs, range(len(played[0].first))
    where = {p.obs[key][e, 0].tobytes(): (t, e) for t, p in enumerate(played) for e in envs}
    batch, drawn = replay.sample(200, 0.9, n_step), []
    for row, seen in enumerate(batch["obs"][key]):
        t, e = where[seen.numpy().tobytes()]
        reward, discount = 0, 1
        for *_, step in played[t : t + n_step]:
            reward += discount * step.reward[e, 0]
            discount *= 0.9 * (not step.terminated[e, 0])
            if step.ended[e]:
                break
        assert batch["action"][row] == played[t].actions[e, 0]
        assert (batch["reward"][row], batch["discount"][row]) == pytest.approx(
            (reward, discount), abs=1e-5
        )
        assert np.array_equal(batch["next_obs"][key][row], step.final_obs[key][e, 0])
        drawn.append((t, e))
    return drawn


@given(
    st.integers(12, 80),
    st.integers(1, 3),
    st.lists(st.integers(1, 20), min_size=1, max_size=5),
    st.integers(1, 6),
)
def test_n_steps_stay_inside_their_episode_and_environment(capacity, envs, rounds, n_step):
    replay, played = filled(capacity, envs, rounds)
    check(replay, played, n_step)
    assert len(replay) <= capacity


def test_every_decision_is_as_likely_as_any_other():
    replay, played = filled(1000, 2, [7, 8])
    drawn = [pair for _ in range(30) for pair in check(replay, played, 3)]
    counts = np.unique(drawn, axis=0, return_counts=True)[1]
    assert len(counts) == 30 and counts.min() > 150 and counts.max() < 250


def stacked(shape, **arguments):
    wrapper = {"gymnasium.wrappers:FrameStackObservation": {"stack_size": 4} | arguments}
    return {"env_args": {"shape": shape}, "wrappers": [wrapper]}


@pytest.mark.parametrize(
    "task, depth, new",
    [
        (stacked([36, 36]), 4, 1),
        (stacked([36, 36, 3], padding_type="zero"), 4, 1),
        (stacked([36, 36]) | {"action_repeat": 2}, 4, 2),
        ({"env_args": {"shape": [3, 36, 36]}}, 3, 3),  # colours, which only look like a stack
    ],
)
def test_a_stack_comes_back_whole_and_its_frames_are_stored_once(task, depth, new):
    replay, played = filled(60, 2, [9] * 12, **task)
    Checkpoints(Path()).save(replay.state_dict())
    loaded = filled(60, 2, [1], **task)[0]
    loaded.load_state_dict(Checkpoints(Path()).load())
    for each in replay, loaded:
        check(each, played, 3)
    (frames,) = replay.frames.values()
    starts = sum(each.first.sum() for each in played)
    assert frames.total <= new * 2 * len(played) + depth * starts
    assert len(frames.held) < 0.4 * frames.total  # the oldest have gone with their rows

    settings = rlnb.DQN.Settings.resolve(env=Noise, image_side=36, replay_rows=1000, **task)
    said = settings.memory_needs(make_batch(settings, 1, 0).spec)[0].size
    frame = next(frames.held.histories())["frame"][0]
    assert said == pytest.approx(1000 * new * frame.nbytes, rel=0.05)


def test_a_replay_that_cannot_fit_is_refused_and_a_large_one_is_announced():
    atari = {"env": "ALE/Pong-v5", "steps": 10**9, "minutes": 1e-6, "out": "run"}
    with pytest.raises(rlnb.BadInput, match=r"7,096\.0 GB for replay.*Lower replay_rows"):
        rlnb.train(rlnb.DQN, tiny(rlnb.DQN, **atari, replay_rows=10**9))
    assert not Path("run").exists()
    with pytest.warns(UserWarning, match=r"Replay will grow to about 1\.4 GB"):
        rlnb.train(rlnb.DQN, tiny(rlnb.DQN, **atari, replay_rows=200_000))


def test_a_simulator_may_write_over_its_last_observation():
    env = make_batch(rlnb.DQN.Settings.resolve(env=Noise), 1, 0)
    step, own = env.step, env.reset()["vector"]

    def overwriting(actions):
        outcome = step(actions)
        own[:] = outcome.obs["vector"]
        outcome.obs = outcome.final_obs = {"vector": own}
        return outcome

    env.step, replay = overwriting, rlnb.TransitionReplay(env.spec, 100)
    playing = rlnb.Collector().play(env, lambda *_: np.zeros((1, 1), int))
    replay.add([each.copy() for each in islice(playing, 20)])
    batch = replay.sample(100, 0.9)
    assert not torch.eq(batch["obs"]["vector"], batch["next_obs"]["vector"]).any()
