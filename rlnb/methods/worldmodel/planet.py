"""PlaNet (Hafner et al., 2019): no policy at all, but a search for actions inside the model."""

from functools import partial

import torch
from torch import Tensor

from rlnb.methods.worldmodel.settings import PlanSettings
from rlnb.methods.worldmodel.variational import WorldModelMethod
from rlnb.rl.distributions import Gaussian, kl, scale_gradient
from rlnb.rl.planners import Round, cross_entropy, refuse_discrete


class PlaNet(WorldModelMethod):
    """Its whole update is the family's step on the model. What it adds is how it acts."""

    notebook = "planet"

    def choose(self, z: Tensor) -> Tensor:
        """The first action of the best plan. The rest is thrown away, and searched for again."""
        return self.plan(z)[-1].mean[0]

    def plan(self, z: Tensor) -> list[Round]:
        """Algorithm 2, from the states [envs, Z]."""
        s, score = self.settings, partial(self.model.predicted_return, z)
        return list(cross_entropy(score, self.first_plans(z), s.plan_iterations, s.elites))

    def first_plans(self, z: Tensor) -> Tensor:
        """Every search starts afresh, from a standard normal [horizon, envs, candidates, A]."""
        s = self.settings
        shape = s.plan_horizon, len(z), s.candidates, self.spec.action_size
        return torch.randn(shape, device=z.device)

    def kl_loss(self, posterior: Gaussian, prior: Gaussian) -> Tensor:
        """PlaNet grants the free nats to each step, where Dreamer grants them to the mean."""
        divergence = kl(scale_gradient(posterior, self.settings.kl_balance), prior)
        return divergence.clamp(min=self.settings.free_nats).mean()

    def check_task(self) -> None:
        refuse_discrete(self.spec, "PlaNet", "Use the dreamer notebook.")
        super().check_task()

    class Settings(PlanSettings):
        presets = "planet"
