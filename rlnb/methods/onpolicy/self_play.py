"""Self-play: PPO against a pool of its own past selves (as in Bansal et al., 2018).

Against its latest self alone, a policy can go round in circles, and forgets how to punish the
mistakes that it no longer makes.
"""

import copy
from typing import Any

import numpy as np
import torch
from torch import nn

from rlnb.envs.adapters.duels import Duels
from rlnb.envs.base import BatchedEnv
from rlnb.envs.observations import Observation
from rlnb.envs.spaces import Spec
from rlnb.methods.onpolicy.acting import one_row
from rlnb.methods.onpolicy.ppo import PPO
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting

AT_ONCE = 3  # past selves in one iteration; each costs a pass through a network at every move


class SelfPlay(PPO):
    """To PPO, the opponent is a part of the task. Evaluation plays against random moves."""

    notebook = "self_play"
    kept_at: list[int]  # the step at which each copy in the pool was made
    keep_every: int

    def iterate(self) -> dict[str, float]:
        if self.env_steps >= len(self.kept_at) * self.keep_every:
            self.keep_a_copy()
        self.seat_opponents()
        return super().iterate()

    def keep_a_copy(self) -> None:
        """A full pool drops every second copy, so that it always spans the whole run."""
        if len(self.kept_at) == len(self.pool):
            for place, kept in enumerate(self.pool[::2]):
                self.pool[place].load_state_dict(kept.state_dict())
            self.kept_at, self.keep_every = self.kept_at[::2], 2 * self.keep_every
        self.pool[len(self.kept_at)].load_state_dict(self._networks[0].actor.state_dict())
        self.kept_at.append(self.env_steps)

    def seat_opponents(self) -> None:
        """Each table gets the latest self, the very first, or one of a few others of the pool."""
        s, latest = self.settings, self._networks[0].actor
        drawn = np.random.randint(len(self.kept_at), size=AT_ONCE).tolist()
        past = [self.pool[index] for index in (0, *drawn)]
        self._seated = [
            latest if np.random.rand() < s.latest else past[table % len(past)]
            for table in range(s.envs)
        ]

    def answer(self, obs: Observation, tables: np.ndarray) -> np.ndarray:
        """The opponents' moves [n, width] at these `tables` [n]."""
        moves = np.zeros((len(tables), len(self.spec.classes)), np.int64)
        actors = [self._seated[table] for table in tables]
        for actor in dict.fromkeys(actors):  # one pass for each, over all of its tables
            own = np.array([other is actor for other in actors])
            moves[own] = self.moves_of(actor, {key: value[own] for key, value in obs.items()})
        return moves

    @torch.no_grad()
    def moves_of(self, actor: Any, obs: Observation) -> np.ndarray:
        """Drawn from its policy, or every game against it would be the same."""
        network = self._networks[0]
        seen = network.role.see(obs)
        network.role.check_masks(seen)
        row = one_row(network, seen, np.zeros(len(seen["alive"]), bool))
        features, _ = actor.body(row, row["vector"].new_zeros(len(seen["alive"]), 0))
        return actor.distribution(features, row).sample()[0].cpu().numpy()

    # Networks and settings

    def __init__(self, settings: "SelfPlay.Settings", spec: Spec | None = None):
        super().__init__(settings, spec)
        actor = self._networks[0].actor
        self.pool = nn.ModuleList(copy.deepcopy(actor) for _ in range(settings.pool_size))
        self.kept_at = []
        self.keep_every = settings.envs * settings.rollout

    def wrap(self, env: BatchedEnv) -> BatchedEnv:
        assert isinstance(env, Duels)
        env.opponent = self.answer
        return super().wrap(env)

    class Settings(PPO.Settings):
        presets = "self_play"
        duels = True

        env: Any = setting(
            "pz:pettingzoo.classic.tictactoe_v3", "A turn-based PettingZoo game for two players"
        )
        steps: int = setting(400_000, "Moves of the learner in the whole run", ge=1)
        pool_size: int = setting(16, "The most past selves that are kept", ge=2, le=1000)
        latest: float = setting(0.3, "Share of the games against the latest self", ge=0, le=1)

        def check(self) -> None:
            super().check()
            if self.net in ("gru", "lstm", "convlstm"):
                raise BadInput(f"Past selves keep no memory, as net = {self.net} needs. Use mlp.")
            if self.workers:
                raise BadInput("Both players move in this process. Leave workers at 0.")
