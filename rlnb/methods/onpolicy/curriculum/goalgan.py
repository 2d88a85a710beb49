"""GoalGAN (Florensa et al., 2018): a least-squares GAN learns to propose starts of middling
difficulty, which the agent solves sometimes but not always."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlnb.methods.onpolicy.curriculum.teachers import Teacher, apart
from rlnb.nn.layers import mlp
from rlnb.nn.optimiser import RMSprop

NOISE_SIZE, BATCH = 16, 64
NEW = 0.1  # a start is remembered if it is this far from all that are


class GoalGAN(Teacher):
    renamed = {
        "judge": "discriminator",
        "judge_step": "discriminator_optimiser",
        "generator_step": "generator_optimiser",
    }

    def __init__(self, easy: np.ndarray, settings: Any, random: np.random.Generator):
        super().__init__(easy, settings, random)
        units, size = settings.gan_units, easy.shape[1]
        self.generator = mlp(NOISE_SIZE, units, 2, size, "relu").append(torch.nn.Tanh())
        self.discriminator = mlp(size, units, 2, 1, "leaky_relu")
        self.generator_optimiser = RMSprop(self.generator.parameters(), settings.gan_lr, np.inf)
        self.discriminator_optimiser = RMSprop(
            self.discriminator.parameters(), settings.gan_lr, np.inf
        )
        self.memory = easy[:0]

    def generate(self, count: int) -> Tensor:
        return self.generator(torch.randn(count, NOISE_SIZE))

    def propose(self, count: int) -> np.ndarray:
        s = self.settings
        if not len(self.memory):  # until some start is middling, there is nothing to imitate
            return self.sample(self.easy, count)
        old = round(s.remembered * count)
        new = self.generate(count - old).detach().numpy()
        new = new + self.random.normal(0, s.start_noise, new.shape)
        return np.concatenate([new, self.sample(self.memory, old)])

    def learn(self, starts: np.ndarray, success: np.ndarray) -> None:
        s = self.settings
        hard, solved = success <= s.too_hard, success >= s.too_easy
        wanted, unwanted = starts[~hard & ~solved], starts[hard | solved]
        if not len(wanted) and solved.any():  # the edge of what it can do lies beyond these
            wanted = self.sample(starts[solved], len(starts))
            wanted = (wanted + self.random.normal(0, 2 * s.start_noise, wanted.shape)).clip(-1, 1)
        elif not len(wanted):  # too far: go back
            if not len(self.memory):
                return
            wanted = np.concatenate([self.memory, self.sample(self.easy, len(self.memory))])
        self.fit(wanted, unwanted, s.gan_updates * (1 if len(self.memory) else 3))
        for start in wanted:
            if not len(self.memory) or apart(start[None], self.memory).min() > NEW:
                self.memory = np.concatenate([self.memory, start[None]])[-s.capacity :]

    @torch.enable_grad()
    def fit(self, wanted: np.ndarray, unwanted: np.ndarray, updates: int) -> None:
        """The discriminator learns 1 for wanted starts, and -1 for unwanted and generated ones.
        The generator learns to be taken for wanted."""

        def some(starts: np.ndarray, count: int) -> Tensor:
            rows = torch.as_tensor(starts, dtype=torch.float32)
            return rows[torch.randint(len(rows), (count,))] if len(rows) else rows

        for _ in range(updates):
            good, bad = some(wanted, BATCH), some(unwanted, BATCH // 2)
            fake = self.generate(BATCH)
            labels = torch.tensor([1.0] * len(good) + [-1.0] * (len(bad) + len(fake)))
            scores = self.discriminator(torch.cat([good, bad, fake.detach()]))[:, 0]
            self.discriminator_optimiser.step((scores - labels).square().mean())
            self.generator_optimiser.step((self.discriminator(fake) - 1).square().mean())
