"""Acting through a world model: keep a latent state up to date, and choose from it."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlnb.envs.base import BatchedEnv, Episode
from rlnb.envs.observations import LEGAL, Observation
from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.model import Batch, LatentModel
from rlnb.rl.distributions import one_hot_best
from rlnb.rl.policies import Policy, require_an_action
from rlnb.rl.rollouts import Collector
from rlnb.rl.storage import Rows
from rlnb.runs.clock import timed
from rlnb.runs.settings import Settings

Chooser = Callable[[Tensor], Tensor]  # states [envs, Z] -> actions [envs, A]


def tensors(arrays: Mapping[str, Any], model: LatentModel) -> Batch:
    device = model.device
    return {key: torch.as_tensor(array, device=device) for key, array in arrays.items()}


class Memory:
    """The latent state and the last action of a batch of episodes, as arrays."""

    def __init__(self, model: LatentModel, spec: Spec, envs: int):
        self.model, self.spec = model, spec
        self.z = np.zeros((envs, model.size), np.float32)
        self.action = np.zeros((envs, spec.action_size), np.float32)

    def step(self, obs: Observation, first: np.ndarray, choose: Chooser, sample: bool) -> Any:
        """Take in observations [envs, 1, ...], and return the actions for `BatchedEnv.step`."""
        require_an_action(obs, self.spec)
        seen = tensors({key: value.swapaxes(0, 1) for key, value in obs.items()}, self.model)
        z = self.observe(self.model.prepare(seen), first, sample)
        action = self._legally(choose, z, seen[LEGAL][0]) if self.spec.masked else choose(z)
        self.z, self.action = z.cpu().numpy(), action.cpu().numpy()
        if not self.spec.discrete:
            return self.action[:, None]
        factors = np.split(self.action, np.cumsum(self.spec.classes)[:-1], -1)
        return self.spec.for_agent(np.stack([factor.argmax(-1) for factor in factors], -1))

    def observe(self, seen: Batch, first: np.ndarray, sample: bool) -> Tensor:
        return self._after(self.z, seen, first, sample)

    def _after(self, z: np.ndarray, seen: Batch, first: np.ndarray, sample: bool) -> Tensor:
        own = tensors({"action": self.action[None], "first": first[None], "z": z}, self.model)
        return self.model.observe(seen, **own, sample=sample)[0][0]

    def state_dict(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def _legally(self, choose: Chooser, z: Tensor, legal: Tensor) -> Tensor:
        self.model.real_mask = legal
        try:
            wanted = choose(z)
        finally:
            self.model.real_mask = None
        return one_hot_best(wanted + 2 * legal, self.spec.classes)  # a user's `choose` may not look


class BoundedMemory(Memory):
    """Remembers at most `memory_span` observations, and at least half as many.

    Over short sequences, a precise model learns to trust its memory over its eyes, and in a whole
    episode the small errors add up. So a younger state is kept too, and takes over in turn.
    """

    def __init__(self, model: LatentModel, spec: Spec, envs: int):
        super().__init__(model, spec, envs)
        self.younger, self.age = np.zeros_like(self.z), np.zeros(envs, np.int64)

    def observe(self, seen: Batch, first: np.ndarray, sample: bool) -> Tensor:
        self.age = np.where(first, 0, self.age + 1)
        turn = (self.age % (self.model.memory_span // 2) == 0)[:, None]
        older, younger = np.where(turn, self.younger, self.z), np.where(turn, 0, self.younger)
        self.younger = self._after(younger, seen, first, sample).cpu().numpy()
        return self._after(older, seen, first, sample)


class PlanMemory(Memory):
    """Also keeps each episode's last plan, which the planner reads and replaces as `model.plan`."""

    def __init__(self, model: LatentModel, spec: Spec, envs: int):
        super().__init__(model, spec, envs)
        self.plan = np.zeros((model.plan_length, envs, spec.action_size), np.float32)

    def step(self, obs: Observation, first: np.ndarray, choose: Chooser, sample: bool) -> Any:
        self.model.plan = torch.as_tensor(self.plan * ~first[:, None], device=self.model.device)
        try:
            return super().step(obs, first, choose, sample)
        finally:
            self.plan, self.model.plan = self.model.plan.cpu().numpy(), None


def memory_of(model: LatentModel, spec: Spec, envs: int) -> Memory:
    if model.plan_length:
        return PlanMemory(model, spec, envs)
    return (BoundedMemory if model.memory_span else Memory)(model, spec, envs)


class LatentPolicy(Policy):
    """Acts on the posterior's mean, with no exploration noise."""

    def __init__(self, model: LatentModel, choose: Chooser, spec: Spec, settings: Settings):
        super().__init__(spec, settings)
        self.choose, self.memory = choose, memory_of(model, spec, 1)

    def decide(self, obs: Observation, first: np.ndarray) -> np.ndarray:
        if len(first) != len(self.memory.z):
            self.memory = memory_of(self.memory.model, self.spec, len(first))
        return self.memory.step(obs, first, self.choose, sample=False)


class ReplayCollector(Collector):
    """Plays from the model's states, and gives rows for replay.

    A row holds an observation, the `action` that led to it, the `reward` on arriving, and the
    flags `first` and `terminal`.
    """

    def __init__(self, model: LatentModel, spec: Spec, envs: int):
        super().__init__()
        self.memory = memory_of(model, spec, envs)

    @timed("acting")
    def streams(
        self, env: BatchedEnv, choose: Chooser, steps: int
    ) -> tuple[list[Rows], list[Episode], int]:
        """Rows for each environment, the episodes that ended, and the steps taken."""
        streams: list[list[dict[str, Any]]] = [[] for _ in range(env.count)]
        episodes, taken = [], 0
        act = functools.partial(self.memory.step, choose=choose, sample=True)
        for obs, first, _, step in self.play(env, act):
            for i, (rows, action) in enumerate(zip(streams, self.memory.action, strict=True)):
                if first[i]:
                    rows.append(_row(obs, i, np.zeros_like(action), 0, True, False))
                reward, terminal = step.reward[i, 0], step.terminated[i, 0]
                rows.append(_row(step.final_obs, i, action, reward, False, terminal))
            episodes += step.episodes
            taken += step.env_steps
            if taken >= steps:
                break
        stacked = [
            {key: np.stack([row[key] for row in rows]) for key in rows[0]} for rows in streams
        ]
        return stacked, episodes, taken

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | self.memory.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for name in self.memory.state_dict().keys() & state.keys():
            setattr(self.memory, name, state[name])


def _row(
    obs: Observation, env: int, action: np.ndarray, reward: float, first: bool, terminal: bool
) -> dict[str, Any]:
    seen = {key: value[env, 0].copy() for key, value in obs.items()}
    flags = {"first": np.bool_(first), "terminal": np.bool_(terminal)}
    return seen | flags | {"action": action, "reward": np.float32(reward)}
