"""The loop that all world-model methods share: collect, then learn from replay."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import torch
from torch import Tensor, nn

from rlnb.envs.spaces import Spec, Team
from rlnb.methods.base import Method
from rlnb.methods.worldmodel.acting import LatentPolicy, ReplayCollector, tensors
from rlnb.methods.worldmodel.borrow import borrow_model, borrow_replay
from rlnb.methods.worldmodel.model import Batch, LatentModel
from rlnb.methods.worldmodel.replicas import Replicas
from rlnb.methods.worldmodel.sampling import draw
from rlnb.methods.worldmodel.settings import LatentSettings
from rlnb.nn.devices import precision, read_back
from rlnb.nn.optimiser import Optimiser
from rlnb.rl.distributions import one_hot_best
from rlnb.rl.noise import LastingNoise
from rlnb.rl.policies import Policy
from rlnb.rl.replay import Replay
from rlnb.rl.rollouts import return_metrics
from rlnb.runs.errors import BadInput

Metrics = dict[str, Tensor]


class LatentMethod(Method):
    """A subclass says what its model is, how to `learn`, and how to `choose` in a latent state.

    Batches are [T, B, ...], and every loss is one number.
    """

    Settings: ClassVar[type[LatentSettings]] = LatentSettings
    _replicas: Replicas | None = None

    def iterate(self) -> dict[str, float]:
        """Collect some experience, and then make `updates` on sequences from all of it."""
        self.start()
        s, metrics = self.settings, self.collect()
        if self.env_steps < s.seed_steps and not s.replay_from:
            return metrics
        updates = [self.update(batch) for batch in self.batches()]
        return metrics | read_back({name: [each[name] for each in updates] for name in updates[0]})

    @abstractmethod
    def learn(self, batch: Batch) -> Metrics:
        """One update of the model and the behaviour."""

    @abstractmethod
    def choose(self, z: Tensor) -> Tensor:
        """The best actions [envs, A] in states [envs, Z]."""

    def explore(self, z: Tensor) -> Tensor:
        """The actions to collect with, before noise is added."""
        return self.choose(z)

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
            uniform = self.lasting_noise.uniform()[: len(z)]  # a view plays in one environment
        else:
            uniform = 2 * torch.rand(len(z), self.spec.action_size, device=z.device) - 1
        if (legal := self.model.legal(z)) is not None:
            uniform = uniform + 2 * legal
        return one_hot_best(uniform, self.spec.classes) if self.spec.discrete else uniform

    def noisy_action(self, z: Tensor) -> Tensor:
        action, noise = self.explore(z), self.settings.noise
        if self.spec.discrete:
            return torch.where(torch.rand_like(z[:, :1]) < noise, self.random_action(z), action)
        return (action + noise * torch.randn_like(action)).clamp(-1, 1)

    # Networks, devices and housekeeping

    def __init__(self, settings: LatentSettings, spec: Spec | None = None):
        super().__init__(settings, spec)
        self.model = self.make_model().to(self.device)
        self.model_optimiser = self.optimiser(self.model, lr=settings.model_lr)
        self.replay = Replay(settings.replay_rows)
        self.collector = ReplayCollector(self.model, self.spec, settings.envs)
        self.lasting_noise: LastingNoise | None = None
        if settings.noise_correlation:
            shape = settings.envs, self.spec.action_size
            self.lasting_noise = LastingNoise(settings.noise_correlation, *shape).to(self.device)
        self.started = False
        self._learn = self.compiled(self.learn)

    @abstractmethod
    def make_model(self) -> LatentModel:
        """The untrained model, whose states the method acts on."""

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
