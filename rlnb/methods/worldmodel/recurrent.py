"""What all methods share whose model is an RSSM that predicts its observations."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rlnb.envs.observations import LEGAL, VECTOR
from rlnb.methods.worldmodel.loop import LatentMethod, Metrics
from rlnb.methods.worldmodel.model import Batch, WorldModel
from rlnb.methods.worldmodel.predictions import latest_prediction


class RecurrentMethod(LatentMethod):
    """A subclass gives the model's losses, and says how to `improve` at acting in it."""

    model: WorldModel

    def learn(self, batch: Batch) -> Metrics:
        """One update: a step on the model, and then on the behaviour."""
        seen = self.model.prepare(batch, noisy=True)
        z, posterior = self.model.observe(seen, batch["action"], batch["first"])
        losses = self.model_losses(batch, seen, z, posterior)
        self.model_optimiser.step(torch.stack(list(losses.values())).sum())
        metrics = {f"loss/{name}": loss for name, loss in losses.items()}
        metrics |= self.improve(z.detach(), batch)
        return {name: value.detach() for name, value in metrics.items()}

    @abstractmethod
    def model_losses(self, batch: Batch, seen: Batch, z: Tensor, posterior: Any) -> Metrics:
        """Weighted terms. The model descends on their sum, and each is logged under its name."""

    def improve(self, z: Tensor, batch: Batch) -> Metrics:
        """Learn to act, from a batch and its detached states."""
        return {}

    def observation_losses(self, seen: Batch, z: Tensor) -> Metrics:
        """One weighted term each for the numbers, every image, and the mask of legal actions."""
        losses = {}
        for key, real in seen.items():
            weight = 1 if key in (VECTOR, LEGAL) else self.settings.image_weight
            losses[key] = weight * self.observation_loss(self.model.senses[key].decode(z), real)
        return losses

    def observation_loss(self, predicted: Tensor, real: Tensor) -> Tensor:
        return squared_error(predicted, real)

    def continuation_losses(self, batch: Batch, z: Tensor) -> Metrics:
        """The weighted term for predicting where episodes end, if the model has a head for it."""
        if self.model.continuation_head is None:
            return {}
        logit, goes_on = self.model.continuation_head(z).squeeze(-1), ~batch["terminal"]
        error = F.binary_cross_entropy_with_logits(logit, goes_on.float())
        return {"continuation": self.settings.continuation_weight * error}

    def dream_starts(self, z: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """Random states [N, Z] of the batch, and whether an episode goes on from each [N]."""
        count = math.ceil(self.settings.starts / len(self.settings.devices))  # this device's share
        chosen = torch.randperm(z.shape[0] * z.shape[1], device=z.device)[:count]
        return z.flatten(0, 1)[chosen], ~batch["terminal"].flatten()[chosen]

    @property
    def uses_reinforce(self) -> bool:
        if self.settings.actor_gradient == "auto":
            return self.spec.discrete
        return self.settings.actor_gradient == "reinforce"

    def prediction_to_keep(self) -> dict[str, np.ndarray]:
        return latest_prediction(self.model, self.replay)


def squared_error(predicted: Tensor, real: Tensor) -> Tensor:
    """Of [T, B, ...]: summed over features, and averaged over time and batch."""
    return F.mse_loss(predicted, real, reduction="sum") / (real.shape[0] * real.shape[1])
