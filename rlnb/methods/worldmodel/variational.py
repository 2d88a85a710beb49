"""How PlaNet, Dreamer and its variants fit their model: by a variational bound."""

from typing import ClassVar

import torch
from torch import Tensor

from rlnb.methods.worldmodel.loop import Metrics
from rlnb.methods.worldmodel.model import Batch, WorldModel
from rlnb.methods.worldmodel.recurrent import RecurrentMethod, squared_error
from rlnb.methods.worldmodel.settings import WorldModelSettings
from rlnb.rl.distributions import Gaussian, kl, scale_gradient


class WorldModelMethod(RecurrentMethod):
    """A subclass says how to `choose` an action in a latent state, and how to `improve` at it."""

    Settings: ClassVar[type[WorldModelSettings]] = WorldModelSettings

    def model_losses(self, batch: Batch, seen: Batch, z: Tensor, posterior: Gaussian) -> Metrics:
        """The weighted terms of the variational bound: Dreamer's equation 10, PlaNet's 3.

        The model descends on their sum, and each is logged under its name.
        """
        s, model = self.settings, self.model
        losses = self.observation_losses(seen, z)
        reward = batch["reward"] / model.reward_scale
        losses["reward"] = s.reward_weight * self.reward_loss(self.predict_reward(z), reward)
        prior = model.rssm.prior(model.rssm.belief(z))
        losses["kl"] = s.kl_weight * self.kl_loss(posterior, prior)
        losses |= self.continuation_losses(batch, z)
        if s.global_kl:
            standard = Gaussian(torch.zeros_like(posterior.mean), torch.ones_like(posterior.std))
            losses["global_kl"] = s.global_kl * kl(posterior, standard).mean()
        if s.overshooting > 1:
            losses["overshooting"] = self.overshooting_loss(batch, z, posterior)
        return losses

    def observation_loss(self, predicted: Tensor, real: Tensor) -> Tensor:
        return self.data_loss(predicted, real)

    def reward_loss(self, predicted: Tensor, real: Tensor) -> Tensor:
        return self.data_loss(predicted, real)

    def kl_loss(self, posterior: Gaussian, prior: Gaussian) -> Tensor:
        """KL(q ‖ p). The posterior feels only the share `kl_balance` of its gradient."""
        divergence = kl(scale_gradient(posterior, self.settings.kl_balance), prior)
        return divergence.mean().clamp(min=self.settings.free_nats)

    def overshooting_loss(self, batch: Batch, z: Tensor, posterior: Gaussian) -> Tensor:
        """PlaNet's equation 7, for distances from 2 up. Distance 1 is `kl_loss`."""
        s, total = self.settings, z.new_zeros(())
        reward, rssm = batch["reward"] / self.model.reward_scale, self.model.rssm
        ahead = rssm.overshoot(z, posterior, batch["action"], batch["first"], s.overshooting)
        for d, predicted, divergence, same_episode in list(ahead)[1:]:
            error = s.kl_weight * s.overshooting_kl * divergence.clamp(min=s.free_nats)
            if s.overshooting_reward:
                missed = self.predict_reward(predicted) - reward[d:]
                error = error + s.overshooting_reward * missed**2
            total = total + (error * same_episode).sum() / same_episode.sum().clamp(min=1)
        return total / s.overshooting

    def data_loss(self, predicted: Tensor, real: Tensor) -> Tensor:
        """The squared error, summed over features and averaged over time and batch."""
        squared = squared_error(predicted, real)
        # A unit Gaussian's negative log-likelihood is half of that, plus a constant.
        return squared if self.settings.likelihood == "squared_error" else squared / 2

    def predict_reward(self, z: Tensor) -> Tensor:
        """The reward head as the model's losses see it."""
        return self.model.reward(z)

    def make_model(self) -> WorldModel:
        return WorldModel(self.spec, self.settings)
