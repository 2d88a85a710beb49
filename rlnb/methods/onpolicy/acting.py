"""Playing: the policy that users get, and the rollouts that methods learn from."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rlnb.envs.base import BatchedEnv, Episode, Step
from rlnb.envs.observations import ALIVE, Observation
from rlnb.envs.spaces import Spec
from rlnb.methods.onpolicy.networks import ActorCritic
from rlnb.methods.onpolicy.settings import OnPolicySettings
from rlnb.nn.compiling.compiled import Compiled
from rlnb.rl.distributions import Gaussian
from rlnb.rl.minibatches import Batch
from rlnb.rl.policies import Policy
from rlnb.rl.rollouts import Collector
from rlnb.runs.clock import timed
from rlnb.runs.ownership import is_users
from rlnb.runs.randomness import TorchRandomness


def one_row(network: ActorCritic, seen: Observation, first: np.ndarray) -> Batch:
    """What a role sees now, as a batch [1, streams, ...]. `first` is [envs]."""
    device = network.actor.head.weight.device
    arrays = seen | {"first": first.repeat(len(network.role.agents))}
    return {key: torch.from_numpy(value[None]).to(device) for key, value in arrays.items()}


def blank_memory(network: ActorCritic, envs: int, size: int) -> Tensor:
    return network.actor.head.weight.new_zeros(envs * len(network.role.agents), size)


def choose(network: ActorCritic, row: Batch, memory: Tensor, sample: bool) -> tuple[Tensor, Tensor]:
    """The actor's action, and its memory after it."""
    features, memory = network.actor.body(row, memory)
    policy = network.actor.distribution(features, row)
    return policy.sample() if sample else policy.mode(), memory


class RolePolicy(Policy):
    """The actors alone. An agent that none of them plays gets action 0."""

    def __init__(self, networks: Sequence[ActorCritic], spec: Spec, settings: OnPolicySettings):
        super().__init__(spec, settings)
        self.networks, self.sampled, self.envs = networks, settings.sampled, 0
        self.memories: list[Tensor] = []
        self._choose = Compiled(choose) if settings.compile else choose
        if not any(is_users(type(part)) for network in networks for part in network.modules()):
            self._randomness = TorchRandomness(settings.seed)

    def decide(self, obs: Observation, first: np.ndarray) -> np.ndarray:
        if self.envs != len(first):
            self.envs = len(first)
            self.memories = [blank_memory(n, self.envs, n.memory_sizes[0]) for n in self.networks]
        actions = self.spec.blank_actions(self.envs)
        for index, network in enumerate(self.networks):
            seen = network.role.see(obs, critic=False)
            network.role.check_masks(seen)
            row = one_row(network, seen, first)
            drawn, self.memories[index] = self._choose(
                network, row, self.memories[index], self.sampled
            )
            network.role.place(drawn[0].cpu().numpy(), actions)
        return self.spec.for_step(actions)


def decide(network: ActorCritic, row: Batch, memory: Tensor) -> tuple[Batch, Tensor]:
    """What a rollout keeps of one decision, and the memory after it."""
    kept = {"memory": memory[None]}
    if network.values_later:
        policy = network.actor.distribution(network.actor.body(row, memory)[0], row)
    else:
        policy, kept["value"], memory = network(row, memory)
    if "noise" in row and isinstance(policy, Gaussian):
        action = policy.mean + policy.std * row["noise"]
    else:
        action = policy.sample()
    return kept | {"action": action, "log_prob": policy.log_prob(action)}, memory


class RolloutCollector(Collector):
    """Plays with the actors, and keeps all that their learning needs."""

    def __init__(
        self, networks: Sequence[ActorCritic], envs: int, decide: Callable[..., Any] = decide
    ):
        super().__init__()
        self.networks, self._decide, self.noise_correlation = networks, decide, 0.0
        self.noises: dict[str, Tensor] = {}  # each network's last, by its number
        self.memories = [blank_memory(n, envs, sum(n.memory_sizes)) for n in networks]

    @torch.no_grad()
    @timed("acting")
    def rollouts(self, env: BatchedEnv, decisions: int) -> tuple[list[Batch], list[Episode], int]:
        """A rollout [decisions, streams, ...] for each network, the episodes that ended, and the
        steps taken. Row t holds what was seen and remembered before action t, and what it led to.
        """
        rows: list[list[Batch]] = [[] for _ in self.networks]

        def act(obs: Observation, first: np.ndarray) -> np.ndarray:
            actions = env.spec.blank_actions(env.count)
            for index, own in enumerate(rows):
                own.append(self._act(index, obs, actions))
            return env.spec.for_step(actions)

        outcomes: dict[str, list[np.ndarray]] = defaultdict(list)
        episodes, taken = [], 0
        for t, (*_, step) in enumerate(islice(self.play(env, act), decisions)):
            for name in ("reward", "terminated", "truncated"):
                outcomes[name].append(getattr(step, name).copy())
            # The next row's value is of no use if that row starts a new episode, or is not there.
            cut = np.logical_or(step.truncated.any(1), t == decisions - 1)
            if cut.any():
                for index, own in enumerate(rows):
                    own[-1]["final_value"] = self._final_value(index, step, cut)
            episodes += step.episodes
            taken += step.env_steps
        pairs = zip(self.networks, rows, strict=True)
        return [_rollout(network, own, outcomes) for network, own in pairs], episodes, taken

    def _act(self, index: int, obs: Observation, actions: np.ndarray) -> Batch:
        network, memory = self.networks[index], self.memories[index]
        seen = network.role.see(obs)
        network.role.check_masks(seen)
        row = one_row(network, seen, self.first)
        decided, self.memories[index] = self._decide(network, row | self._noise(index), memory)
        network.role.place(decided["action"].cpu().numpy()[0], actions)
        return row | decided

    def _noise(self, index: int) -> Batch:
        """Standard normal noise [1, streams, width], plus a share of the last decision's.

        Fresh noise at every step cancels itself, so it seldom carries a heavy body far. Each stream
        keeps pushing along one axis only: along all at once, a body with many joints falls over.
        """
        role, memory, rho = self.networks[index].role, self.memories[index], self.noise_correlation
        if role.classes or not rho:
            return {}
        noise = torch.randn(1, len(memory), role.width, device=memory.device)
        if (last := self.noises.get(str(index))) is not None:
            axis = torch.arange(len(memory), device=memory.device) % role.width
            noise += rho * F.one_hot(axis, role.width) * last.to(noise.device)
        self.noises[str(index)] = noise
        return {"noise": noise}

    def _final_value(self, index: int, step: Step, cut: np.ndarray) -> Tensor:
        """[1, streams]: the value of what the actions led to, in the environments `cut`."""
        network, memory = self.networks[index], self.memories[index]
        streams = torch.from_numpy(cut.repeat(len(network.role.agents))).to(memory.device)
        seen = network.role.see({key: value[cut] for key, value in step.final_obs.items()})
        value = memory.new_zeros(1, len(memory))
        row = one_row(network, seen, first=np.zeros(cut.sum(), bool))
        value[:, streams] = network(row, memory[streams])[1]
        return value

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"memories": self.memories, "noises": self.noises}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for memory, stored in zip(self.memories, state["memories"], strict=True):
            memory.copy_(stored)
        self.noises = state.get("noises", {})


def _rollout(
    network: ActorCritic, rows: list[Batch], outcomes: dict[str, list[np.ndarray]]
) -> Batch:
    nothing = torch.zeros_like(rows[0]["log_prob"])
    final = torch.cat([row.pop("final_value", nothing) for row in rows])
    rollout = {key: torch.cat([row[key] for row in rows]) for key in rows[0]}
    if network.values_later:
        critic: Any = network.critic
        rollout["value"] = critic.head(critic.body(rollout, rollout["memory"][0])[0])
    for name, arrays in outcomes.items():
        own = np.stack(arrays).take(network.role.agents, 2).reshape(len(rows), -1)
        rollout[name] = torch.from_numpy(own).to(final.device)
    truncated = rollout.pop("truncated")
    following = torch.cat([rollout["value"][1:], final[-1:]])
    undo = network.critic.head.returns.undo
    return rollout | {
        "reward": rollout["reward"].float(),
        "ended": rollout["terminated"] | truncated | ~rollout[ALIVE],
        "value": undo(rollout["value"]),
        "next_value": undo(torch.where(truncated, final, following)),
    }
