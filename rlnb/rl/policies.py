"""What a user asks of a policy, and a ready one that a run can open without its method's class."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlnb.envs.base import stack
from rlnb.envs.observations import LEGAL, VECTOR, Observation
from rlnb.envs.spaces import Spec, Team
from rlnb.nn.layers import mlp, start_small
from rlnb.rl.distributions import Gaussian, MultiCategorical
from rlnb.runs.errors import BadInput, RunFailed
from rlnb.runs.randomness import Randomness
from rlnb.runs.settings import Settings

START_STD = 0.6  # of continuous actions in [-1, 1]


class Policy(ABC):
    """Plays one episode through `reset` and calls, or a batch of them through `act`."""

    def __init__(self, spec: Spec, settings: Settings):
        self.spec, self.action_repeat = spec, settings.action_repeat
        self._randomness = Randomness(settings.seed)
        self._first = True

    def reset(self) -> None:
        """Forget the episode so far."""
        self._first = True

    def __call__(self, observation: Any, mask: Any = None) -> Any:
        """From the library's own observation to an action in the library's own range.

        `mask` is `info["action_mask"]`, if the task has that; for a team, one for each agent.
        """
        masks = [agent.mask for agent in self.spec.agents if agent.mask]
        if mask is not None and not masks:
            raise BadInput("This policy was trained without masks, and cannot obey one. Omit it.")
        if mask is None and any(leaf.kind == "info" for leaf in masks):
            advice = 'Call policy(observation, info["action_mask"]), or it may act illegally.'
            warnings.warn(f"This policy was trained with masks. {advice}", stacklevel=2)
        first, self._first = np.array([self._first]), False
        action = self.spec.act(self.act(stack([self.spec.observe(observation, mask)]), first)[0])
        if isinstance(self.spec, Team):
            return {agent: action[str(agent)] for agent in observation if str(agent) in action}
        return action

    def act(self, obs: Observation, first: np.ndarray) -> np.ndarray:
        """Actions for `BatchedEnv.step`. `first` [envs] marks the episodes that begin here."""
        with self._randomness, torch.no_grad():
            return self.decide(obs, first)

    @abstractmethod
    def decide(self, obs: Observation, first: np.ndarray) -> np.ndarray:
        """The work of `act`: arrays [envs, agents, ...] in, and actions [envs, agents, ...] out."""


def require_an_action(obs: Observation, spec: Spec) -> None:
    if spec.masked:
        factors = np.split(obs[LEGAL], np.cumsum(spec.classes)[:-1], -1)
        if not all(factor.any(-1).all() for factor in factors):
            raise RunFailed(
                "an action_mask allows no action. End the episode there, or allow a no-op"
            )


def one_agent(obs: Observation, spec: Spec, device: torch.device | str) -> dict[str, Tensor]:
    """Arrays [envs, 1, ...] as tensors [envs, ...], in each of which some action is legal."""
    require_an_action(obs, spec)
    return {key: torch.from_numpy(array[:, 0]).to(device) for key, array in obs.items()}


class ReactivePolicy(Policy):
    """Has no memory: `choose` maps a dict of tensors [envs, ...] to actions [envs, width]."""

    def __init__(
        self,
        choose: Callable[[dict[str, Tensor]], Tensor],
        spec: Spec,
        settings: Settings,
        device: torch.device | str = "cpu",
    ):
        super().__init__(spec, settings)
        self.choose, self.device = choose, device

    def decide(self, obs: Observation, first: np.ndarray) -> np.ndarray:
        action = self.choose(one_agent(obs, self.spec, self.device))
        return self.spec.for_agent(action.cpu().numpy())


def refuse_all_but_vectors(spec: Spec, what: str, fix: str) -> None:
    if isinstance(spec, Team) or spec.images or spec.masked:
        if spec.mask and not (isinstance(spec, Team) or spec.images):
            fix += f" Or, to allow any action, set read_as = {{{spec.mask.name}: left out}}."
        raise BadInput(f"{what} takes one agent that sees numbers, with no image or mask. {fix}")


class Actor(nn.Module):
    """π(a | o): from observations [..., D] to a distribution over actions [..., width]."""

    def __init__(self, spec: Spec, units: int = 64, layers: int = 2):
        super().__init__()
        refuse_all_but_vectors(spec, "Actor", "Subclass rlnb.PPO, or write a Policy of your own.")
        self.spec, self.sizes = spec, {"units": units, "layers": layers}
        self.network = mlp(spec.vector_size, units, layers, spec.action_size, "tanh")
        start_small(self.network, 0.01)  # so that every action is about as likely at first
        if not spec.discrete:
            self.log_std = nn.Parameter(torch.full((spec.action_size,), math.log(START_STD)))

    def forward(self, obs: Tensor) -> MultiCategorical | Gaussian:
        if self.spec.discrete:
            return MultiCategorical(self.network(obs), self.spec.classes)
        return Gaussian(self.network(obs).tanh(), self.log_std.exp())

    def sample(self, obs: Tensor) -> Tensor:
        return self(obs).sample()


class ActorPolicy(Policy):
    """Takes an `Actor`'s most likely action."""

    def __init__(self, actor: Actor, settings: Settings):
        super().__init__(actor.spec, settings)
        self.actor = actor

    def decide(self, obs: Observation, first: np.ndarray) -> np.ndarray:
        device = next(self.actor.parameters()).device
        policy = self.actor(torch.as_tensor(obs[VECTOR][:, 0], device=device))
        return self.spec.for_agent(policy.mode().cpu().numpy())
