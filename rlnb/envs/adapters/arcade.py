"""Atari, MinAtar and MiniGrid, as papers use them. Each is an extra, imported at its first use."""

from typing import Any

import gymnasium as gym
import numpy as np

MINATAR = ["asterix", "breakout", "freeway", "seaquest", "space_invaders"]
ATARI_FRAMES, ATARI_SKIP = 108_000, 4  # half an hour of play, and the frames in one step
_USUAL: dict[str, Any] = {"render_mode": "rgb_array", "disable_env_checker": True}


def atari(name: str, side: int, **arguments: Any) -> gym.Env[Any, Any]:
    """Up to 30 no-ops, four frames a step, and the last four grey screens. Scores stay whole."""
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    arguments = _USUAL | arguments
    if arguments.get("obs_type") == "ram":
        return gym.wrappers.TimeLimit(gym.make(name, **arguments), ATARI_FRAMES)
    skip = arguments.pop("frameskip", ATARI_SKIP)
    arguments.setdefault("obs_type", "grayscale")
    env = gym.make(name, frameskip=1, **arguments)
    env = gym.wrappers.AtariPreprocessing(env, frame_skip=skip, screen_size=side)
    return gym.wrappers.TimeLimit(gym.wrappers.FrameStackObservation(env, 4), ATARI_FRAMES // skip)


class LifeLoss(gym.Wrapper[Any, Any, Any, Any]):
    """For `train_wrappers`: a lost life ends the episode, and the next plays on from there."""

    def __init__(self, env: gym.Env[Any, Any]):
        super().__init__(env)
        self.lives = 0
        self.goes_on: tuple[Any, dict[str, Any]] | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        (obs, info), self.goes_on = self.goes_on or self.env.reset(seed=seed, options=options), None
        self.lives = info.get("lives", 0)
        return obs, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        lost, self.lives = info["lives"] < self.lives, info["lives"]
        if lost and not (terminated or truncated):
            self.goes_on = obs, info
        return obs, reward, terminated or lost, truncated, info


class MinAtar(gym.Env[Any, Any]):
    """A game's minimal set of actions, with its sticky actions and its rising difficulty."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    render_mode = "rgb_array"

    def __init__(self, game: str, sticky_action_prob: float = 0.1, difficulty_ramping: bool = True):
        from minatar import Environment

        self.game = Environment(game, sticky_action_prob, difficulty_ramping)
        self.actions = self.game.minimal_action_set()
        self.observation_space = gym.spaces.Box(0, 1, self.game.state_shape(), np.uint8)
        self.action_space = gym.spaces.Discrete(len(self.actions))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.game.seed(seed)
        self.game.reset()
        self.game.last_action = 0  # or the last episode's could stick, and a seed would not repeat
        return self.game.state().astype(np.uint8), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward, terminated = self.game.act(self.actions[action])
        return self.game.state().astype(np.uint8), float(reward), bool(terminated), False, {}

    def render(self) -> Any:
        from matplotlib import colormaps

        planes = self.game.state()
        topmost = (planes * np.arange(1, planes.shape[2] + 1)).max(2)
        colours = colormaps["cubehelix"](topmost / (planes.shape[2] + 1), bytes=True)[..., :3]
        return colours.repeat(24, 0).repeat(24, 1)


class _Solved(gym.Wrapper[Any, Any, Any, Any]):
    """MiniGrid pays only for success."""

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        solved = terminated and float(reward) > 0
        return obs, reward, terminated, truncated, info | {"is_success": solved}


def minigrid(name: str, **arguments: Any) -> gym.Env[Any, Any]:
    import minigrid  # noqa: F401 (it registers its tasks)

    return _Solved(gym.make(name, **_USUAL | arguments))
