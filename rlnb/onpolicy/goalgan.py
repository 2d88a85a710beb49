"""GoalGAN (Florensa et al., 2018): a least-squares GAN learns to propose starts of middling
difficulty, which the agent solves sometimes but not always."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlnb.nn.layers import mlp
from rlnb.nn.optimiser import RMSprop
from rlnb.onpolicy.teachers import Teacher, apart

NOISE_SIZE, BATCH = 16, 64
NEW = 0.1  # a start is remembered if it is this far from all that are


class GoalGAN(Teacher):
    def __init__(self, easy: np.ndarray, settings: Any, random: np.random.Generator):
        super().__init__(easy, settings, random)
        units, size = settings.gan_units, easy.shape[1]
        self.generator = mlp(NOISE_SIZE, units, 2, size, "relu").append(torch.nn.Tanh())
        self.judge = mlp(size, units, 2, 1, "leaky_relu")
        self.generator_step = RMSprop(self.generator.parameters(), settings.gan_lr, np.inf)
        self.judge_step = RMSprop(self.judge.parameters(), settings.gan_lr, np.inf)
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
        """The judge learns 1 for wanted starts, and -1 for unwanted and generated ones. The
        generator learns to be taken for wanted."""
        counts = [BATCH, BATCH // 2 * bool(len(unwanted))]
        real = [torch.as_tensor(rows, dtype=torch.float32) for rows in (wanted, unwanted)]
        labels = torch.tensor([1.0] * BATCH + [-1.0] * (counts[1] + BATCH))
        for _ in range(updates):
            drawn = [x[torch.randint(len(x), (n,))] for x, n in zip(real, counts, strict=True) if n]
            fake = self.generate(BATCH)
            verdicts = self.judge(torch.cat([*drawn, fake.detach()]))[:, 0]
            self.judge_step.step((verdicts - labels).square().mean())
            self.generator_step.step((self.judge(fake) - 1).square().mean())
