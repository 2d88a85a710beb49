"""Proximal policy optimisation (Schulman et al., 2017): many small steps on each rollout, with no
gain from moving far from the policy that collected it."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from rlnb.envs.spaces import Spec
from rlnb.methods.onpolicy.loop import Metrics, OnPolicyMethod
from rlnb.methods.onpolicy.networks import ActorCritic
from rlnb.methods.onpolicy.settings import OnPolicySettings
from rlnb.nn.optimiser import Optimiser
from rlnb.rl import minibatches
from rlnb.rl.minibatches import Batch
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting


class PPO(OnPolicyMethod):
    """Batches are [T, N, ...], and T is 1 unless the network has a memory."""

    notebook = "ppo"

    def learn(self, network: ActorCritic, optimiser: Optimiser, rollout: Batch) -> Metrics:
        """Algorithm 1, after the advantages: K epochs of minibatch updates on one rollout."""
        # With no reward in it, they are mostly the critic's noise, which must not be scaled up.
        if self.settings.normalise_advantages and rollout["reward"].any():
            rollout["advantage"] = minibatches.standardise(rollout["advantage"], rollout["alive"])
        chunks, updates = self.chunks(rollout), []
        for _ in range(self.settings.epochs):
            for chosen in self.minibatches(network, chunks):
                updates.append(self.update(network, optimiser, chunks, chosen))
        return minibatches.average(updates)

    def update(
        self, network: ActorCritic, optimiser: Optimiser, chunks: Batch, chosen: Tensor
    ) -> Metrics:
        """One gradient step, on the `chosen` chunks."""
        loss, metrics = self.loss(network, minibatches.select(chunks, chosen))
        optimiser.step(loss)
        return {name: value.detach() for name, value in metrics.items()}

    def loss(self, network: ActorCritic, batch: Batch) -> tuple[Tensor, Metrics]:
        """Equation 9, negated, and the numbers to log. Rows that are not `alive` do not count."""
        s = self.settings
        policy, value, _ = network(batch, batch["memory"][0])
        log_ratio = (policy.log_prob(batch["action"]) - batch["log_prob"]) * batch["alive"]
        terms = {
            "loss/policy": self.policy_loss(log_ratio.exp(), batch["advantage"]),
            "loss/value": self.value_loss(value, batch["old_value"], batch["target"]),
            "policy/entropy": policy.entropy(),
            **self.diagnostics(log_ratio.detach()),
        }
        means = minibatches.masked_means(terms, batch["alive"])
        loss = s.value_weight * means["loss/value"]
        if not self.actor_frozen:  # during `critic_warmup`
            loss = loss + means["loss/policy"]
            if s.entropy:
                loss = loss - s.entropy * means["policy/entropy"]
        return loss, means

    def policy_loss(self, ratio: Tensor, advantage: Tensor) -> Tensor:
        """Equation 7, negated, for each row [T, N]. `ratio` is π(a | o) / π_old(a | o)."""
        epsilon = self.clip_range_now()
        clipped = ratio.clamp(1 - epsilon, 1 + epsilon)
        return -torch.min(ratio * advantage, clipped * advantage)

    def value_loss(self, value: Tensor, old_value: Tensor, target: Tensor) -> Tensor:
        """The value term of equation 9 for each row [T, N], in the critic's standard units."""
        s = self.settings

        def error(estimate: Tensor) -> Tensor:
            if s.huber:
                return F.huber_loss(estimate, target, reduction="none", delta=s.huber)
            return F.mse_loss(estimate, target, reduction="none") / 2

        if not s.value_clip:
            return error(value)
        clipped = old_value + (value - old_value).clamp(-s.value_clip, s.value_clip)
        return torch.max(error(value), error(clipped))

    def diagnostics(self, log_ratio: Tensor) -> Metrics:
        change = log_ratio.expm1()  # the ratio less 1
        return {
            "policy/kl": change - log_ratio,  # an estimate of KL(π_old ‖ π) that is never negative
            "policy/clip_fraction": (change.abs() > self.clip_range_now()).float(),
        }

    def clip_range_now(self) -> Any:
        """ε. With `clip_decay`, a tensor that follows the learning rate down."""
        s = self.settings
        return s.clip_range * self._share_left if s.clip_decay else s.clip_range

    def train_network(self, index: int, rollout: Batch, lr: float) -> Metrics:
        self._share_left.fill_(lr / self.settings.lr)
        return super().train_network(index, rollout, lr)

    def chunks(self, rollout: Batch) -> Batch:
        """Single steps; or, for a network with a memory, runs of consecutive ones."""
        decisions = len(rollout["alive"])
        length = min(self.settings.chunk or decisions, decisions)
        has_memory = rollout["memory"].numel() > 0
        return minibatches.cut_into_chunks(rollout, length if has_memory else 1)

    def minibatches(self, network: ActorCritic, chunks: Batch) -> tuple[Tensor, ...]:
        """The numbers of the chunks in each minibatch of one epoch."""
        numbers = torch.arange(chunks["alive"].shape[1], device=self.device)
        return minibatches.shuffle_and_split(numbers, self.settings.minibatches)

    def __init__(self, settings: OnPolicySettings, spec: Spec | None = None):
        super().__init__(settings, spec)
        self._share_left = torch.ones((), device=self.device)

    def make_optimiser(self, network: ActorCritic) -> Optimiser:
        s = self.settings
        parts = [network] if s.shared_body else [network.actor, network.critic]
        groups = [part.parameters() for part in parts]  # each is clipped by itself
        return Optimiser(*groups, lr=s.lr, clip=s.clip, eps=s.adam_eps, weight_decay=s.weight_decay)

    class Settings(OnPolicySettings):
        presets = "ppo"

        epochs: int = setting(10, "Passes over each rollout", ge=1)
        minibatches: int = setting(8, "Updates in one pass", ge=1)
        clip_range: float = setting(0.2, "ε: how far a probability may move and still gain", gt=0)
        clip_decay: bool = setting(False, "With lr_decay, ε falls as the learning rate does")
        value_clip: float = setting(0, "The same for a value, in standard units; 0 is off", ge=0)
        huber: float = setting(0, "The critic's errors beyond this count linearly; 0 is off", ge=0)
        normalise_advantages: bool = setting(True, "Standardise the advantages of each rollout")
        adam_eps: float = setting(1e-5, "Adam's ε", gt=0)
        weight_decay: float = setting(0, "Weight of the pull of all weights towards zero", ge=0)
        chunk: int = setting(
            10, "Decisions that a memory is trained through; 0 is all of them", ge=0
        )
        heads: int = setting(4, "Attention heads", ge=1)
        attention_blocks: int = setting(1, "Rounds of attention", ge=1, le=32)

        def check(self) -> None:
            super().check()
            if self.clip_decay and not self.lr_decay:
                raise BadInput("clip_decay follows lr_decay. Turn both on, or clip_decay off.")
            if self.net == "attention" and self.units % self.heads:
                raise BadInput(f"units = {self.units} must be a multiple of heads = {self.heads}.")

        def for_probe(self) -> dict[str, Any]:
            return super().for_probe() | {"epochs": 2, "minibatches": 1}
