"""PlaNet (Hafner et al., 2019): no policy at all, but a search for actions inside the model."""

from functools import partial

import torch
from torch import Tensor

from rlnb.methods.worldmodel.model import WorldModel
from rlnb.methods.worldmodel.settings import PlanSettings
from rlnb.methods.worldmodel.variational import WorldModelMethod
from rlnb.rl.distributions import Gaussian, kl, scale_gradient
from rlnb.rl.noise import smoothed
from rlnb.rl.planners import Round, cross_entropy, refuse_discrete
from rlnb.runs.settings import setting


class PlaNet(WorldModelMethod):
    """Its whole update is the family's step on the model. What it adds is how it acts."""

    notebook = "planet"

    def choose(self, z: Tensor) -> Tensor:
        """The first action of the best plan. The next decision searches again."""
        best = self.plan(z)[-1].mean
        if self.model.plan is not None:
            self.model.plan = best
        return best[0]

    def plan(self, z: Tensor) -> list[Round]:
        """Algorithm 2, from the states [envs, Z]."""
        s, plans = self.settings, self.first_plans(z)
        if (last := self.model.plan) is not None:  # its first action has been taken
            plans = torch.cat([last[1:], last[-1:]])[:, :, None] + s.warm_start * plans
        score = partial(self.model.predicted_return, z, sample=s.plan_samples)
        return list(cross_entropy(score, plans, s.plan_iterations, s.elites, s.plan_correlation))

    def first_plans(self, z: Tensor) -> Tensor:
        """The first round's noise: a standard normal [horizon, envs, candidates, A]."""
        s = self.settings
        shape = s.plan_horizon, len(z), s.candidates, self.spec.action_size
        return smoothed(torch.randn(shape, device=z.device), s.plan_correlation)

    def kl_loss(self, posterior: Gaussian, prior: Gaussian) -> Tensor:
        """PlaNet grants the free nats to each step, where Dreamer grants them to the mean."""
        divergence = kl(scale_gradient(posterior, self.settings.kl_balance), prior)
        return divergence.clamp(min=self.settings.free_nats).mean()

    def make_model(self) -> WorldModel:
        model = super().make_model()
        model.plan_length = self.settings.plan_horizon if self.settings.warm_start else 0
        return model

    def check_task(self) -> None:
        refuse_discrete(self.spec, "PlaNet", "Use the dreamer notebook.")
        super().check_task()

    class Settings(PlanSettings):
        presets = "planet"

        plan_correlation: float = setting(
            0, "Share of a candidate's noise that lasts to its next step", ge=0, lt=1
        )
        warm_start: float = setting(
            0, "Spread of the first candidates around the last plan; 0 starts afresh", ge=0
        )
        plan_samples: bool = setting(True, "Plans are tried on sampled states, not the likeliest")
