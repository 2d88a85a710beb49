"""Small tasks whose right answers are known."""

import os

import gymnasium as gym
import numpy as np
from gymnasium import spaces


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


for toy in (Reach, Choose, Mixed, Blind, Wordy):
    gym.register(f"{toy.__name__}-v0", toy)
