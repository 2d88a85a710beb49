"""PlaNet (Hafner et al., 2019): no policy at all, but a search for actions inside the model."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from rlnb.nn.distributions import Gaussian, kl, scale_gradient
from rlnb.worldmodel.cem import PlanSettings, Round, plan, refuse_discrete
from rlnb.worldmodel.method import WorldModelMethod


class PlaNetSettings(PlanSettings):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper *": {
            "activation": "relu",
            "units": 300,
            "reward_layers": 3,
            "reward_weight": 10,
            "bits": 5,
            "model_lr": 1e-3,
            "adam_eps": 1e-4,
            "clip": 1000,
        },
        "paper dmc:cartpole-* *": {"action_repeat": 8},
        "paper dmc:cheetah-* *": {"action_repeat": 4},
        "paper dmc:reacher-* *": {"action_repeat": 4},
        "paper dmc:ball_in_cup-* *": {"action_repeat": 4},
    }


class PlaNet(WorldModelMethod):
    Settings = PlaNetSettings
    notebook = "planet"

    def choose(self, z: Tensor) -> Tensor:
        return self.plan(z)[-1].mean[0]

    def plan(self, z: Tensor) -> list[Round]:
        return plan(self.model, z, self.first_plans(z), self.settings)

    def first_plans(self, z: Tensor) -> Tensor:
        """Every search starts afresh, from a standard normal [horizon, envs, candidates, A]."""
        s = self.settings
        return torch.randn(
            s.plan_horizon, len(z), s.candidates, self.spec.action_size, device=z.device
        )

    def kl_loss(self, posterior: Gaussian, prior: Gaussian) -> Tensor:
        """PlaNet grants the free nats to each step, where Dreamer grants them to the mean."""
        divergence = kl(scale_gradient(posterior, self.settings.kl_balance), prior)
        return divergence.clamp(min=self.settings.free_nats).mean()

    def check_task(self) -> None:
        refuse_discrete(self.spec, "PlaNet", "Use the dreamer notebook.")
        super().check_task()

    def imagined_states(self) -> int:
        return self.settings.plan_horizon * self.settings.candidates * self.settings.envs
