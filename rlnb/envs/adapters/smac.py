"""The StarCraft Multi-Agent Challenge (Samvelyan et al., 2019), as a PettingZoo environment."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from rlnb.envs.base import CannotRender
from rlnb.runs.errors import BadInput, describe, nearest

PREFIX = "smac:"
_FOLDERS = ("~/StarCraftII", "/Applications/StarCraft II", "C:/Program Files (x86)/StarCraft II")
_WITHOUT = "The battle: environments, such as battle:3m, need neither the game nor that package."


def _game_class(map_name: str) -> Any:
    try:
        from smac.env import StarCraft2Env
        from smac.env.starcraft2.maps.smac_maps import get_smac_map_registry
    except ImportError as error:
        raise BadInput(
            f"{PREFIX}{map_name} needs StarCraft II and Oxford's SMAC ({describe(error)}). Install "
            f"both as https://github.com/oxwhirl/smac says; PyPI's smac is unrelated. {_WITHOUT}"
        ) from None
    except TypeError as error:
        if "protobuf" not in str(error):
            raise
        raise BadInput(
            "SMAC's messages were made for an older protobuf. Start rlnb with the variable "
            f"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION=python, or install protobuf<3.21. {_WITHOUT}"
        ) from None
    if map_name not in (maps := get_smac_map_registry()):
        raise BadInput(f"SMAC has no map {map_name!r}. {nearest(map_name, maps)}")
    folders = [os.environ["SC2PATH"]] if os.environ.get("SC2PATH") else _FOLDERS
    if not any(Path(folder).expanduser().is_dir() for folder in folders):
        raise BadInput(
            f"StarCraft II is not in {' or '.join(folders)}. Install it, or set SC2PATH to its "
            f"folder. {_WITHOUT}"
        )
    return StarCraft2Env


class SMAC(ParallelEnv):
    """A fallen unit stays in the team and in its pay, as in our own battles."""

    metadata = {"name": "smac", "render_modes": [], "critic_sees_state": True}

    def __init__(self, name: str, **options: Any):
        self.options = options | {"map_name": name.removeprefix(PREFIX)}
        self.game = _game_class(self.options["map_name"])(**self.options)
        self.sizes, self.started = self.game.get_env_info(), False
        self.possible_agents = [f"ally_{i}" for i in range(self.sizes["n_agents"])]
        self.agents: list[str] = []
        self.state_space = spaces.Box(-np.inf, np.inf, (self.sizes["state_shape"],))
        seen = {
            "observation": spaces.Box(-np.inf, np.inf, (self.sizes["obs_shape"],)),
            "action_mask": spaces.MultiBinary(self.sizes["n_actions"]),
        }
        self.observation_spaces = dict.fromkeys(self.possible_agents, spaces.Dict(seen))
        choices = self.sizes["n_actions"]
        self.action_spaces = {agent: spaces.Discrete(choices) for agent in self.possible_agents}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def state(self) -> np.ndarray:
        return np.asarray(self.game.get_state(), np.float32)

    def _observe(self) -> dict[str, Any]:
        self.legal = np.array(self.game.get_avail_actions(), np.int8)
        rows = zip(self.possible_agents, self.game.get_obs(), self.legal, strict=True)
        return {a: {"observation": np.float32(x), "action_mask": legal} for a, x, legal in rows}

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if not self.started:  # the game takes one seed, when it is launched
            self.game, self.started = type(self.game)(**{"seed": seed} | self.options), True
        self.game.reset()
        self.agents, self.time = list(self.possible_agents), 0
        return self._observe(), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[Any, ...]:
        # The game would raise at an illegal action, which replaying an episode can lead to.
        pairs = zip(self.agents, self.legal, strict=True)
        chosen = [int(actions[a] if legal[actions[a]] else legal.argmax()) for a, legal in pairs]
        reward, over, info = self.game.step(chosen)
        self.time += 1
        won = bool(info.get("battle_won"))
        lost = info.get("dead_allies") == len(self.agents)
        # An empty info means that the engine had to restart, which is no fault of the team's.
        cut = over and not (won or lost) and (self.time >= self.sizes["episode_limit"] or not info)
        values = float(reward), bool(over and not cut), bool(cut), {"win_rate": won}
        results = self._observe(), *(dict.fromkeys(self.agents, value) for value in values)
        self.agents = [] if over else self.agents
        return results

    def render(self) -> Any:
        raise CannotRender("StarCraft II draws only in a window of its own.")

    def close(self) -> None:
        self.game.close()
