"""The loop that all world-model methods share: collect, fit the model, improve the behaviour."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlnb.envs.observations import LEGAL, VECTOR
from rlnb.envs.spaces import Spec, Team
from rlnb.methods.base import Method
from rlnb.methods.worldmodel.acting import LatentPolicy, ReplayCollector, tensors
from rlnb.methods.worldmodel.borrow import borrow_model, borrow_replay
from rlnb.methods.worldmodel.model import Batch, WorldModel
from rlnb.methods.worldmodel.predictions import latest_prediction
from rlnb.methods.worldmodel.replicas import Replicas
from rlnb.methods.worldmodel.sampling import draw
from rlnb.methods.worldmodel.settings import WorldModelSettings
from rlnb.nn.devices import precision, read_back
from rlnb.nn.optimiser import Optimiser
from rlnb.rl.distributions import Gaussian, kl, one_hot_best, scale_gradient
from rlnb.rl.noise import LastingNoise
from rlnb.rl.policies import Policy
from rlnb.rl.replay import Replay
from rlnb.rl.rollouts import return_metrics
from rlnb.runs.errors import BadInput

Metrics = dict[str, Tensor]


class WorldModelMethod(Method):
    """A subclass says how to `choose` an action in a latent state, and how to `improve` at it.

    Batches are [T, B, ...], and every loss is one number.
    """

    Settings: ClassVar[type[WorldModelSettings]] = WorldModelSettings
    _replicas: Replicas | None = None

    def iterate(self) -> dict[str, float]:
        """Collect some experience, and then make `updates` on sequences from all of it."""
        self.start()
        s, metrics = self.settings, self.collect()
        if self.env_steps < s.seed_steps and not s.replay_from:
            return metrics
        updates = [self.update(batch) for batch in self.batches()]
        return metrics | read_back({name: [each[name] for each in updates] for name in updates[0]})

    def learn(self, batch: Batch) -> Metrics:
        """One update: a step on the model, and then on the behaviour."""
        seen = self.model.prepare(batch, noisy=True)
        z, posterior = self.model.observe(seen, batch["action"], batch["first"])
        losses = self.model_losses(batch, seen, z, posterior)
        self.model_optimiser.step(torch.stack(list(losses.values())).sum())
        metrics = {f"loss/{name}": loss for name, loss in losses.items()}
        metrics |= self.improve(z.detach(), batch)
        return {name: value.detach() for name, value in metrics.items()}

    def model_losses(self, batch: Batch, seen: Batch, z: Tensor, posterior: Gaussian) -> Metrics:
        """The weighted terms of the variational bound: Dreamer's equation 10, PlaNet's 3.

        The model descends on their sum, and each is logged under its name.
        """
        s, model = self.settings, self.model
        losses = {}
        for key, sense in model.senses.items():  # the numbers, each image, and the mask
            weight = 1 if key in (VECTOR, LEGAL) else s.image_weight
            losses[key] = weight * self.observation_loss(sense.decode(z), seen[key])
        reward = batch["reward"] / model.reward_scale
        losses["reward"] = s.reward_weight * self.reward_loss(self.predict_reward(z), reward)
        prior = model.rssm.prior(model.rssm.belief(z))
        losses["kl"] = s.kl_weight * self.kl_loss(posterior, prior)
        if model.continuation_head is not None:
            logit, goes_on = model.continuation_head(z).squeeze(-1), ~batch["terminal"]
            error = F.binary_cross_entropy_with_logits(logit, goes_on.float())
            losses["continuation"] = s.continuation_weight * error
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
        rows = real.shape[0] * real.shape[1]
        squared = F.mse_loss(predicted, real, reduction="sum") / rows
        # A unit Gaussian's negative log-likelihood is half of that, plus a constant.
        return squared if self.settings.likelihood == "squared_error" else squared / 2

    def predict_reward(self, z: Tensor) -> Tensor:
        """The reward head as the model's losses see it."""
        return self.model.reward(z)

    # The behaviour

    @abstractmethod
    def choose(self, z: Tensor) -> Tensor:
        """The best actions [envs, A] in states [envs, Z]."""

    def explore(self, z: Tensor) -> Tensor:
        """The actions to collect with, before noise is added."""
        return self.choose(z)

    def improve(self, z: Tensor, batch: Batch) -> Metrics:
        """Learn to act, from a batch and its detached states."""
        return {}

    def policy(self) -> Policy:
        return LatentPolicy(self.model, self.choose, self.spec, self.settings)

    # Collecting

    def collect(self) -> dict[str, float]:
        s = self.settings
        seeding = self.env_steps < s.seed_steps and not s.replay_from
        steps = s.collect_steps - self.env_steps % s.collect_steps
        if self.env_steps < s.steps:
            steps = min(steps, s.steps - self.env_steps)
        choose = self.random_action if seeding else self.noisy_action
        streams, episodes, taken = self.collector.streams(self.env, choose, steps)
        self.env_steps += taken
        for index, rows in enumerate(streams):
            self.replay.extend(index, rows)
            if s.normalise:
                self.model.update_scales(tensors(rows, self.model))
        return return_metrics(episodes)

    def random_action(self, z: Tensor) -> Tensor:
        if self.lasting_noise:
            return self.lasting_noise.uniform()[: len(z)]  # a view plays in one environment
        uniform = torch.rand(len(z), self.spec.action_size, device=z.device)
        if (legal := self.model.legal(z)) is not None:
            uniform = uniform + legal
        return one_hot_best(uniform, self.spec.classes) if self.spec.discrete else 2 * uniform - 1

    def noisy_action(self, z: Tensor) -> Tensor:
        action, noise = self.explore(z), self.settings.noise
        if self.spec.discrete:
            return torch.where(torch.rand_like(z[:, :1]) < noise, self.random_action(z), action)
        return (action + noise * torch.randn_like(action)).clamp(-1, 1)

    # Networks, devices and housekeeping

    def __init__(self, settings: WorldModelSettings, spec: Spec | None = None):
        super().__init__(settings, spec)
        self.model = WorldModel(self.spec, settings).to(self.device)
        self.model_optimiser = self.optimiser(self.model, lr=settings.model_lr)
        self.replay = Replay(settings.replay_rows)
        self.collector = ReplayCollector(self.model, self.spec, settings.envs)
        self.lasting_noise: LastingNoise | None = None
        if settings.noise_correlation:
            shape = settings.envs, self.spec.action_size
            self.lasting_noise = LastingNoise(settings.noise_correlation, *shape).to(self.device)
        self.started = False
        self._learn = self.compiled(self.learn)

    def prediction_to_keep(self) -> dict[str, np.ndarray]:
        return latest_prediction(self.model, self.replay)

    def batches(self) -> Iterator[Batch]:
        """With several devices, each gets a share of every batch, and this one's is given."""
        s = self.settings
        if len(s.devices) > 1:
            self._replicas = self._replicas or Replicas(self)
            self._replicas.update()
        for batch in draw(self.replay, s):
            yield self._replicas.share(batch) if self._replicas else batch

    def update(self, rows: Batch) -> Metrics:
        """`learn`, on the run's device and in its precision."""
        with precision(self.settings.precision, self.device):
            return self._learn(tensors(rows, self.model))

    def optimiser(
        self, *parts: nn.Module | list[nn.Parameter], lr: float, stacked: bool = False
    ) -> Optimiser:
        """Adam with this run's clipping and warm-up. Each of `parts` is clipped by itself."""
        s = self.settings
        groups = (part.parameters() if isinstance(part, nn.Module) else part for part in parts)
        return Optimiser(
            *groups, lr=lr, clip=s.clip, warmup=s.warmup, eps=s.adam_eps, stacked=stacked
        )

    def check_task(self) -> None:
        if isinstance(self.spec, Team):
            raise BadInput("A world model takes one agent. Use the notebook mappo for a team.")
        if self.settings.noise_correlation and self.spec.discrete:
            raise BadInput(
                "noise_correlation is for continuous actions, unlike these. Set it to 0."
            )

    def start(self) -> None:
        s = self.settings
        if s.model_from and not self.started:
            borrow_model(s, self.spec, self.model)
        if s.replay_from and not self.started:
            for stream, rows in enumerate(borrow_replay(s, self.spec).histories(), s.envs):
                self.replay.extend(stream, rows)
                if s.normalise and not s.model_from:
                    self.model.update_scales(tensors(rows, self.model))
        self.started = True

    def close(self) -> None:
        if self._replicas:
            self._replicas.close()
            self._replicas = None
        super().close()
