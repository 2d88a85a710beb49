"""Small tasks whose right answers are known."""

import os
import time
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

import rlnb
from rlnb.rl.distributions import Gaussian


class Reach(gym.Env):
    """Move a point on a line to the middle, and keep it there. Faults can be ordered by name."""

    metadata = {"render_modes": ["rgb_array"]}
    observation_space = spaces.Box(-2, 2, (1,))
    action_space = spaces.Box(-3, 5, (1,))

    def __init__(self, render_mode=None, fault="", at=0, sign=1, length=10, ends=False, label=""):
        self.fault, self.at, self.sign, self.length, self.ends = fault, at, sign, length, ends
        self.taken = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = self.np_random.uniform(-1, 1), 0
        if self.fault == "unseeded":
            self.x = np.random.default_rng().uniform(-1, 1)
        return np.float32([self.x]), {}

    def step(self, action):
        self.t, self.taken = self.t + 1, self.taken + 1
        self.x = float(np.clip(self.x + (action[0] - 1) / 8, -2, 2))
        obs, reward = np.float32([self.x]), self.sign * (1 - abs(self.x))
        fault = self.fault if self.taken > self.at else ""
        if fault == "raise" or fault.startswith("while ") and os.path.exists(fault[6:]):
            raise OSError("the motor burned out")
        if fault == "hang":
            Path("hanging").touch()
            time.sleep(3600)
        if fault == "die":
            os._exit(7)
        obs = obs * np.nan if fault == "observation" else np.zeros(3) if fault == "shape" else obs
        reward = np.inf if fault == "reward" else reward
        return obs, reward, self.ends and abs(self.x) > 1, self.t >= self.length, {}

    def render(self):
        picture = np.zeros((32, 48, 3), np.uint8)
        picture[:, int(22 + 10 * self.x) :][:, :4] = 255
        return picture


class Choose(Reach):
    """The same, with the actions 5, 6 and 7 for left, stay and right."""

    action_space = spaces.Discrete(3, start=5)

    def step(self, action):
        assert action in self.action_space
        return super().step([1 + 2 * (action - 6)])


class Mixed(Reach):
    """Numbers beside colour, grey and depth images of several sizes."""

    observation_space = spaces.Dict(
        x=spaces.Box(-2, 2, (1,)),
        side=spaces.Discrete(2),
        colour=spaces.Box(0, 255, (32, 48, 3), np.uint8),
        grey=spaces.Box(0, 255, (1, 32, 48), np.uint8),
        depth=spaces.Box(0, np.inf, (32, 48)),
    )

    def see(self, x):
        picture = self.render()
        grey, depth = picture[None, :, :, 0], picture[..., 0].astype(np.float32) / 50
        return {"x": x, "side": int(self.x > 0), "colour": picture, "grey": grey, "depth": depth}

    def reset(self, **options):
        return self.see(super().reset(**options)[0]), {}

    def step(self, action):
        x, *rest = super().step(action)
        return self.see(x), *rest


class Blind(Reach):
    render = gym.Env.render


class Wordy(Reach):
    observation_space = spaces.Text(5)


class Copy(gym.Env):
    """See a bit, and answer with it in every part of the action. One try is an episode."""

    def __init__(self, actions="discrete", mask=None):
        self.mask = mask
        self.action_space = {
            "discrete": spaces.Discrete(2, start=7),
            "thousands": spaces.Discrete(5000, start=7),
            "several": spaces.MultiDiscrete([2, 3], start=[7, -1]),
            "bits": spaces.MultiBinary(3),
            "numbers": spaces.Box(7, 8, (2,)),
        }[actions]
        self.observation_space = spaces.Discrete(2)
        if mask:
            legal = spaces.MultiBinary(int(self.action_space.n))
            self.observation_space = spaces.Dict(bit=spaces.Discrete(2), action_mask=legal)

    def see(self, legal):
        if not self.mask:
            return self.bit
        return {"bit": self.bit, "action_mask": np.arange(self.action_space.n) < legal}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit = int(self.np_random.integers(2))
        return self.see(0 if self.mask == "nothing" else 3), {}

    def step(self, action):
        space = self.action_space
        assert action in space and (not self.mask or action - 7 < 3)
        lowest = getattr(space, "start", getattr(space, "low", 0))
        reward = 1 - np.abs(action - lowest - self.bit).mean()
        return self.see(0), reward, True, False, {"bit": self.bit, "word": "x", "odd": np.nan}


class Recall(gym.Env):
    """A light shows on the left or the right of a board, goes out, and is asked for later."""

    observation_space, action_space = spaces.Box(0, 1, (2, 3, 3)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.t = int(self.np_random.integers(2)), 0
        board = np.zeros((2, 3, 3), np.float32)
        board[0, :, 2 * self.side] = 1
        return board, {}

    def step(self, action):
        self.t += 1
        board = np.zeros((2, 3, 3), np.float32)
        board[1] = self.t / 3
        return board, float(self.t == 3 and action == self.side), self.t == 3, False, {}


class Paid(gym.Env):
    """One step, which pays the action."""

    observation_space = action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, "f"), {}

    def step(self, action):
        return np.zeros(1, "f"), float(action[0]), True, False, {}


class Echo(gym.Env):
    """Shows random members of any space."""

    def __init__(self, sees, does):
        self.observation_space, self.action_space = sees, does

    def see(self):
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.see(), {}

    def step(self, action):
        self.t += 1
        return self.see(), self.np_random.normal(), self.t == 5, False, {}


class Crew(ParallelEnv):
    """Each copies its own bit. The pilot has more eyes and actions; a cook leaves at step 2."""

    metadata = {"name": "crew", "events": ["right", "wrong"]}
    possible_agents = ["cook_0", "cook_1", "pilot_0"]

    def __init__(self, steers=False, pay=1):
        self.steers, self.pay = steers, pay

    def observation_space(self, agent):
        return spaces.Box(0, 1, (3 if "pilot" in agent else 1,))

    def action_space(self, agent):
        if "pilot" in agent:
            return spaces.Box(0, 1, (2,)) if self.steers else spaces.Discrete(4, start=-2)
        return spaces.Discrete(2)

    def see(self):
        self.bits = {a: self.random.integers(2) for a in self.agents}
        return {a: np.full(self.observation_space(a).shape, self.bits[a], "f") for a in self.agents}

    def reset(self, seed=None, options=None):
        self.random, self.t = np.random.default_rng(seed), 0
        self.agents = list(self.possible_agents)
        return self.see(), {}

    def step(self, actions):
        assert list(actions) == self.agents
        assert all(action in self.action_space(a) for a, action in actions.items())
        self.t += 1
        rewards = {
            a: self.pay * float(np.all(np.round(actions[a]) == self.bits[a])) for a in actions
        }
        ends = {a: a == "cook_1" and self.t == 2 for a in actions}
        cuts, obs = dict.fromkeys(actions, self.t == 4), self.see()
        self.agents = [a for a in actions if not ends[a] and not cuts[a]]
        events = {a: {"right" if rewards[a] else "wrong": 1} for a in actions}
        return (
            obs,
            rewards,
            ends,
            cuts,
            {a: {"stayed": self.t, "events": events[a]} for a in actions},
        )


parallel_env = Crew

for toy in (Copy, Recall, Reach, Choose, Mixed, Blind, Wordy):
    gym.register(f"{toy.__name__}-v0", toy)


class Lamp(gym.Env):
    """One side of a picture is lit. Pressing that side pays; a third button rings a bell."""

    metadata = {"events": ["hit", "miss", "bell"], "actions": ["LEFT", "RIGHT", "BELL"]}
    metadata |= {"render_modes": []}
    action_space = spaces.Discrete(3)

    def __init__(self, side=16, flipped=False):
        self.observation_space = spaces.Box(0, 255, (side, side, 1), np.uint8)
        self.flipped = flipped

    def look(self):
        self.lit, picture = int(self.np_random.integers(2)), self.observation_space.low.copy()
        picture[:, self.lit * 8 : self.lit * 8 + 8] = 200
        return picture

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.look(), {}

    def step(self, action):
        self.t += 1
        event = "bell" if action == 2 else "hit" if action == self.lit ^ self.flipped else "miss"
        return self.look(), float(event == "hit"), self.t == 4, False, {"events": {event: 1}}


gym.register("Lamp-v0", Lamp)
gym.register("FlippedLamp-v0", Lamp, kwargs={"flipped": True})


class Walk(gym.Env):
    """Only the middle of a long line pays. It can start anywhere, as a user's own task would."""

    observation_space, action_space = spaces.Box(-50, 50, (1,)), spaces.Discrete(2)

    def __init__(self, low=(-20,), says="is_success"):
        self.says = says
        self.starts = rlnb.Starts(
            low, [20], lambda count, random: random.uniform(-2, 2, (count, 1))
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = options["start"][0] if options else self.np_random.uniform(-20, 20), 0
        return np.float32([self.x]), {}

    def step(self, action):
        self.x, self.t = self.x + 2 * action - 1, self.t + 1
        home = abs(self.x) < 0.6
        return np.float32([self.x]), float(home), home, self.t >= 24, {self.says: home}


gym.register("Walk-v0", Walk)


class Quiet(rlnb.Dreamer):
    """Every Gaussian draw is its mean, so an update depends on its batch alone."""

    def update(self, rows):
        with patch.object(Gaussian, "sample", lambda self: self.mean):
            return super().update(rows)
