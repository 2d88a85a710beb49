"""Plan2Explore (Sekar et al., 2020): go where the model is unsure, and learn the task in dreams.

Until the last `adapt_steps`, the explorer alone collects, and nothing that it sees or does
depends on the task's reward.
"""

from typing import Any

import torch
from torch import Tensor

from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.agent import Agent
from rlnb.methods.worldmodel.dreamer import Dreamer
from rlnb.methods.worldmodel.loop import Metrics
from rlnb.methods.worldmodel.model import Batch
from rlnb.methods.worldmodel.settings import DreamingSettings
from rlnb.nn.layers import mlp
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting


class Plan2Explore(Dreamer):
    notebook = "plan2explore"

    def improve(self, z: Tensor, batch: Batch) -> Metrics:
        """The task's actor learns as Dreamer's does, and the explorer from disagreement."""
        start, alive = self.dream_starts(z, batch)
        metrics = self.fit_novelty(z, batch)
        metrics |= self.update_actor_critic(self.agent, start, alive, self.dreamed_reward)
        if self._curious:
            metrics["loss/ensemble"] = self.fit_ensemble(z, batch)
            explored = self.update_actor_critic(self.explorer, start, alive, self.curiosity_reward)
            metrics |= {f"{name}_explorer": value for name, value in explored.items()}
        return metrics

    def predictions(self, z: Tensor, action: Tensor) -> Tensor:
        """Each member's guess [members, ..., S] at the next stochastic state."""
        x = torch.cat([z, action], -1)
        return self.ensemble(x.expand(self.settings.ensemble, *x.shape))

    def disagreement(self, z: Tensor, action: Tensor) -> Tensor:
        """The spread of those guesses, averaged over the state's entries."""
        guesses = self.predictions(z, action)
        variance = (guesses - guesses.mean(0)).square().mean(0)
        return (variance + 1e-12).sqrt().mean(-1)

    def curiosity_reward(self, z: Tensor, action: Tensor) -> Tensor:
        return self.settings.curiosity * self.disagreement(z[:-1], action)

    def fit_ensemble(self, z: Tensor, batch: Batch) -> Tensor:
        """One step on (z_t, a_t) → s_{t+1}. Each member draws its own sequences from the batch."""
        members, sequences = self.settings.ensemble, z.shape[1]
        drawn = torch.randint(sequences, (members, sequences, 1), device=z.device)
        times_drawn = (drawn == torch.arange(sequences, device=z.device)).sum(1)
        weight = times_drawn[:, None] * ~batch["first"][1:]
        error = self.predictions(z[:-1], batch["action"][1:]) - self.model.rssm.state(z[1:])
        loss = (weight * error.square().sum(-1)).mean() / 2
        self.ensemble_optimiser.step(loss * members)
        return loss

    def update(self, rows: Batch) -> Metrics:
        # If an update read `env_steps` itself, it would be recorded anew in every iteration.
        self._curious = self.exploring
        return super().update(rows)

    @property
    def exploring(self) -> bool:
        return self.adapt_from is None or self.env_steps < self.adapt_from

    def explore(self, z: Tensor) -> Tensor:
        return (self.explorer if self.exploring else self.agent).act(z, sample=True)

    def predict_reward(self, z: Tensor) -> Tensor:
        return self.model.reward(z.detach() if self._curious else z)

    def __init__(self, settings: "Plan2Explore.Settings", spec: Spec | None = None):
        super().__init__(settings, spec)
        s, model = settings, self.model
        self.explorer = Agent(self)
        inputs = model.size + self.spec.action_size
        self.ensemble = mlp(inputs, s.ensemble_units, 2, s.state_size, "relu", s.ensemble)
        self.ensemble_optimiser = self.optimiser(
            self.ensemble.to(self.device), lr=s.model_lr, stacked=True
        )
        # Clipped together, the reward head's gradient would shrink the rest of the model's.
        rest = [p for name, p in model.named_parameters() if not name.startswith("reward_head")]
        self.model_optimiser = self.optimiser(rest, model.reward_head, lr=s.model_lr)
        # A checkpoint restores this, so more `steps` extend the last phase.
        self.adapt_from = s.steps - s.adapt_steps if s.adapt_steps else None
        self._curious = self.exploring

    class Settings(DreamingSettings):
        presets = "plan2explore"

        adapt_steps: int = setting(0, "The last steps, which the task's actor collects", ge=0)
        ensemble: int = setting(
            5, "Predictors whose disagreement rewards the explorer", ge=2, le=256
        )
        ensemble_units: int = setting(32, "Width of each predictor's two hidden layers", ge=1)
        curiosity: float = setting(10, "The explorer's reward for one unit of disagreement", gt=0)

        def check(self) -> None:
            super().check()
            if self.adapt_steps > self.steps:
                raise BadInput(
                    f"adapt_steps = {self.adapt_steps:,} is the end of steps = {self.steps:,}, "
                    "so it cannot be larger. Lower adapt_steps, or raise steps."
                )

        def has_schedule(self) -> bool:
            return self.adapt_steps > 0

        def for_probe(self) -> dict[str, Any]:
            return super().for_probe() | {"adapt_steps": 0}
