"""PettingZoo's turn-based (AEC) games, as a team whose agents wait their turns."""

from typing import Any

import numpy as np
from pettingzoo import ParallelEnv


def takes_turns(env: object) -> bool:
    return hasattr(type(env), "agent_iter")


class Turns(ParallelEnv):
    """One step is one move. All agents are asked for an action, and only the `mover`'s counts."""

    def __init__(self, game: Any):
        self.game, self.possible_agents = game, list(game.possible_agents)
        self.metadata = getattr(game, "metadata", {})
        self.mover: Any = None

    def observation_space(self, agent: Any) -> Any:
        return self.game.observation_space(agent)

    def action_space(self, agent: Any) -> Any:
        return self.game.action_space(agent)

    @property
    def state_space(self) -> Any:
        return self.game.state_space

    def state(self) -> np.ndarray:
        return self.game.state()

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self.game.reset(seed=seed, options=options)
        seen, _, _, _, infos = self._outcome({})
        return seen, infos

    def step(self, actions: dict[Any, Any]) -> tuple[Any, ...]:
        self.game.step(actions[self.mover])
        return self._outcome(dict(self.game.rewards))

    def _outcome(self, rewards: dict[Any, Any]) -> tuple[Any, ...]:
        game = self.game
        seen = {agent: game.observe(agent) for agent in game.agents}
        ends, cuts, infos = dict(game.terminations), dict(game.truncations), dict(game.infos)
        # An agent whose game is over takes one last turn, with no action, to leave.
        while game.agents and game.last(observe=False)[2:4] != (False, False):
            ends, cuts = ends | game.terminations, cuts | game.truncations
            game.step(None)
        self.agents = list(game.agents)
        self.mover = game.agent_selection if self.agents else None
        if self.mover is not None and len(self.agents) < len(seen):  # its mask may be new
            seen[self.mover], infos[self.mover] = game.observe(self.mover), game.infos[self.mover]
        return seen, rewards, ends, cuts, infos

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()
