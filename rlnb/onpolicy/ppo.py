"""Proximal policy optimisation (Schulman et al., 2017): many small steps on each rollout, with no
gain from moving far from the policy that collected it."""

from collections.abc import Iterator
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from rlnb.envs.observations import ALIVE
from rlnb.envs.spaces import Spec
from rlnb.nn.devices import compiled
from rlnb.nn.optimiser import Optimiser
from rlnb.onpolicy.method import Metrics, OnPolicyMethod, means_alive
from rlnb.onpolicy.networks import ActorCritic, Batch
from rlnb.onpolicy.settings import OnPolicySettings
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting


class PPOSettings(OnPolicySettings):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "laptop CartPole-v1": {
            "steps": 64_000,
            "eval_every": 8_000,
            "rollout": 32,
            "minibatches": 2,
            "discount": 0.98,
            "lam": 0.8,
            "entropy": 0,
        },
        "laptop CartPole-v1 hide": {
            "steps": 200_000,
            "eval_every": 20_000,
            "envs": 32,
            "rollout": 64,
            "epochs": 6,
            "minibatches": 4,
            "chunk": 8,
            "lr": 3e-3,
            "lam": 0.9,
        },
        "laptop Pendulum-v1": {
            "steps": 120_000,
            "eval_every": 12_000,
            "discount": 0.95,
            "entropy": 0,
        },
        "laptop HalfCheetah-*": {
            "steps": 400_000,
            "eval_every": 40_000,
            "curve_episodes": 2,
            "envs": 32,
            "rollout": 64,
            "discount": 0.98,
            "lam": 0.9,
            "entropy": 0,
        },
        "* game:sokoban": {"net": "convlstm", "shared_body": True, "activation": "relu"},
        "laptop game:sokoban": {
            "steps": 5_600_000,
            "eval_every": 400_000,
            "envs": 128,
            "rollout": 16,
            "chunk": 4,
            "epochs": 1,
            "minibatches": 8,
            "channels": 24,
            "board_layers": 4,
            "layers": 1,
            "lr": 2e-3,
            "discount": 0.95,
            "lam": 0.8,
            "value_weight": 0.5,
        },
        "paper * *": {
            "steps": 1_000_000,
            "envs": 1,
            "rollout": 2048,
            "epochs": 10,
            "minibatches": 32,
            "lr": 3e-4,
            "lr_decay": False,
            "entropy": 0,
            "start_std": 1,
        },
        "smoke * * *": {"epochs": 2, "minibatches": 2},
    }

    heads: int = setting(4, "Attention heads", ge=1)
    attention_blocks: int = setting(1, "Rounds of attention", ge=1, le=32)
    epochs: int = setting(10, "Passes over each rollout", ge=1)
    minibatches: int = setting(8, "Updates in one pass", ge=1)
    chunk: int = setting(10, "Decisions that a memory is trained through; 0 is all of them", ge=0)
    clip_range: float = setting(0.2, "ε: how far a probability may move and still gain", gt=0)
    value_clip: float = setting(0, "The same for a value, in standard units; 0 is off", ge=0)
    huber: float = setting(0, "The critic's errors beyond this count linearly; 0 is off", ge=0)
    normalise_advantages: bool = setting(True, "Standardise the advantages of each rollout")
    adam_eps: float = setting(1e-5, "Adam's ε", gt=0)
    weight_decay: float = setting(0, "Weight of the pull of all weights towards zero", ge=0)

    def check(self) -> None:
        super().check()
        if self.net == "attention" and self.units % self.heads:
            raise BadInput(f"units = {self.units} must be a multiple of heads = {self.heads}.")

    def for_probe(self) -> dict[str, Any]:
        return super().for_probe() | {"epochs": 2, "minibatches": 1}


class PPO(OnPolicyMethod):
    """Batches are [T, N, ...], and T is 1 unless the network has a memory."""

    Settings = PPOSettings
    notebook = "ppo"

    def __init__(self, settings: PPOSettings, spec: Spec | None = None):
        super().__init__(settings, spec)
        s, self._update = settings, compiled(self.update, settings.compile)
        for index, network in enumerate(self._networks):
            parts = [network] if s.shared_body else [network.actor, network.critic]
            optimiser = Optimiser(
                *(part.parameters() for part in parts),
                lr=s.lr,
                clip=s.clip,
                eps=s.adam_eps,
                weight_decay=s.weight_decay,
            )
            setattr(self, f"optimiser_{index}", optimiser)  # as an attribute, it is checkpointed

    def learn(self, network: ActorCritic, rollout: Batch, lr: float) -> Metrics:
        s, optimiser = self.settings, getattr(self, f"optimiser_{self._networks.index(network)}")
        optimiser.lr.fill_(lr)
        if s.normalise_advantages:
            acted = rollout["advantage"][rollout[ALIVE]]
            spread = acted.std(correction=int(len(acted) > 1))
            rollout["advantage"] = (rollout["advantage"] - acted.mean()) / (spread + 1e-8)
        chunks = self.chunks(rollout)
        # A run's last rollout may be short, and is not worth compiling for.
        update = self._update if len(rollout[ALIVE]) == s.rollout else self.update
        steps = [update(network, optimiser, chunks, i) for i in self.minibatches(network, chunks)]
        return dict(zip(steps[0][0], torch.stack([x for _, x in steps]).mean(0), strict=True))

    def chunks(self, rollout: Batch) -> Batch:
        """The rollout as pieces [chunk, N, ...]. Each is of one stream, with its first `memory`."""
        decisions = len(rollout[ALIVE])
        length = min(self.settings.chunk or decisions, decisions)
        length, chunks = length if rollout["memory"].numel() else 1, {}
        for key, rows in rollout.items():
            # The rows that fill up the last chunk are not alive, so they count for nothing.
            if missing := -decisions % length:
                rows = F.pad(rows, [0, 0] * (rows.dim() - 1) + [0, missing])
            rows = rows[::length, None] if key == "memory" else rows.unflatten(0, (-1, length))
            chunks[key] = rows.transpose(0, 1).flatten(1, 2)
        return chunks

    def minibatches(self, network: ActorCritic, chunks: Batch) -> Iterator[Tensor]:
        """The numbers of each one's chunks. Streams that the critic reads as one stay together."""
        s, alive = self.settings, chunks[ALIVE].any(0).view(-1, network.critic.sight.streams)
        teams = torch.arange(alive.numel(), device=alive.device).view_as(alive)
        if not s.compile:  # every new size would be compiled again
            teams = teams[alive.any(1)]
        for _ in range(s.epochs):
            shuffled = teams[torch.randperm(len(teams), device=teams.device)]
            yield from map(Tensor.flatten, shuffled.tensor_split(min(s.minibatches, len(teams))))

    def update(
        self, network: ActorCritic, optimiser: Optimiser, chunks: Batch, chosen: Tensor
    ) -> tuple[list[str], Tensor]:
        """One step on the `chosen` chunks. The names of the numbers to log, and their values."""
        batch = {key: rows.index_select(1, chosen) for key, rows in chunks.items()}
        loss, metrics = self.loss(network, batch)
        optimiser.step(loss)
        return list(metrics), torch.stack(list(metrics.values())).detach()

    def loss(self, network: ActorCritic, batch: Batch) -> tuple[Tensor, Metrics]:
        """What the network descends on, and the numbers to log."""
        s = self.settings
        policy, value, _ = network(batch, batch["memory"][0])
        log_ratio = (policy.log_prob(batch["action"]) - batch["log_prob"]) * batch[ALIVE]
        ratio, moved = log_ratio.exp(), log_ratio.detach().expm1()
        terms = {
            "loss/policy": self.policy_loss(ratio, batch["advantage"]),
            "loss/value": self.value_loss(value, batch["old_value"], batch["target"]),
            "policy/entropy": policy.entropy(),
            "policy/kl": moved - log_ratio.detach(),
            "policy/clip_fraction": (moved.abs() > s.clip_range).float(),
        }
        if self.actor_frozen:  # a gradient of zero would still age Adam, and let weights decay
            terms |= {name: terms[name].detach() for name in ("loss/policy", "policy/entropy")}
        metrics = means_alive(terms, batch)
        loss = metrics["loss/policy"] + s.value_weight * metrics["loss/value"]
        return loss - s.entropy * metrics["policy/entropy"] if s.entropy else loss, metrics

    def policy_loss(self, ratio: Tensor, advantage: Tensor) -> Tensor:
        """The loss of each row [T, N]. `ratio` is its action's probability now, over that then."""
        limit = self.settings.clip_range
        return -torch.min(ratio * advantage, ratio.clamp(1 - limit, 1 + limit) * advantage)

    def value_loss(self, value: Tensor, old_value: Tensor, target: Tensor) -> Tensor:
        """The loss of each row [T, N], in the critic's standard units."""
        s = self.settings

        def error(guess: Tensor) -> Tensor:
            if s.huber:
                return F.huber_loss(guess, target, reduction="none", delta=s.huber)
            return F.mse_loss(guess, target, reduction="none") / 2

        if not s.value_clip:
            return error(value)
        clipped = old_value + (value - old_value).clamp(-s.value_clip, s.value_clip)
        return torch.max(error(value), error(clipped))
