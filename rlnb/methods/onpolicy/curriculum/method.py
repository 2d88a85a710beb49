"""MAPPO, with a teacher that chooses where its training episodes start."""

import math
from typing import Any, ClassVar, Literal

import numpy as np

from rlnb.envs.base import BatchedEnv
from rlnb.envs.spaces import Spec, Team
from rlnb.methods.onpolicy.curriculum.goalgan import GoalGAN
from rlnb.methods.onpolicy.curriculum.teachers import Taught, Teacher, apart
from rlnb.methods.onpolicy.curriculum.vacl import VACL
from rlnb.methods.onpolicy.mappo import MAPPO
from rlnb.methods.onpolicy.ppo import PPO
from rlnb.methods.onpolicy.roles import Role
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting

SNAPSHOTS, SHOWN = 24, 64  # the most rounds that are kept to look at, and starts of each


class Curriculum(MAPPO):
    notebook = "curriculum"
    teacher: ClassVar[type[Teacher] | None] = None  # a subclass's own, in place of `method`

    def __init__(self, settings: "Curriculum.Settings", spec: Spec | None = None):
        super().__init__(settings, spec)
        self.rounds = 0
        self.history: dict[int, dict[str, Any]] = {}

    def roles(self) -> dict[str, Role]:
        return super().roles() if isinstance(self.spec, Team) else PPO.roles(self)

    def wrap(self, env: BatchedEnv) -> BatchedEnv:
        teachers = {"goalgan": GoalGAN, "vacl": VACL, "uniform": Teacher}
        self._taught = Taught(env, self.teacher or teachers[self.settings.method], self.settings)
        return super().wrap(self._taught)

    def iterate(self) -> dict[str, float]:
        metrics, taught = super().iterate(), self._taught
        for starts, success in taught.ended:
            metrics["curriculum/success"] = success.mean()
            metrics["curriculum/from_easy"] = apart(starts, taught.teacher.easy).min(1).mean()
            self.remember(taught.middle + taught.half * starts, success)
        taught.ended.clear()
        return metrics

    def remember(self, starts: np.ndarray, success: np.ndarray) -> None:
        """Evenly spaced rounds, to look at: as the run grows, every other one is let go."""
        every = 1
        while self.rounds >= every * SNAPSHOTS:
            every *= 2
        some = slice(None, None, math.ceil(len(starts) / SHOWN))
        shown = {"steps": self.env_steps, "starts": starts[some], "success": success[some]}
        self.history[self.rounds] = shown
        self.history = {n: kept for n, kept in self.history.items() if n % every == 0}
        self.rounds += 1

    class Settings(MAPPO.Settings):
        presets = "curriculum"

        env: Any = setting("mpe:sparse_spread", "A task that can be started from a given state")
        method: Literal["goalgan", "vacl", "uniform"] = setting("goalgan", "Who chooses the starts")
        round_starts: int = setting(64, "Starts in one round", ge=1, le=100_000)
        tries: int = setting(4, "Episodes from each start of a round", ge=1)
        too_hard: float = setting(0.1, "A start with this success or less is too hard", ge=0, le=1)
        too_easy: float = setting(0.9, "One with this success or more is solved", ge=0, le=1)
        remembered: float = setting(0.3, "Share of a round that repeats old starts", ge=0, lt=1)
        capacity: int = setting(1000, "The most starts in a set that is kept", ge=10, le=10_000)
        start_noise: float = setting(0.08, "Noise on new starts, in a range from -1 to 1", gt=0)
        stride: float = setting(0.015, "VACL: a child's step outwards, in that range", ge=0)
        gan_units: int = setting(64, "GoalGAN: width of its two networks", ge=1, le=4096)
        gan_updates: int = setting(50, "GoalGAN: updates of each after a round", ge=1)
        gan_lr: float = setting(1e-3, "GoalGAN: their learning rate", gt=0)

        def check(self) -> None:
            super().check()
            if self.too_hard >= self.too_easy:
                raise BadInput(
                    f"too_hard = {self.too_hard} must be below too_easy = {self.too_easy}."
                )

        def for_probe(self) -> dict[str, Any]:
            rounds = {"time_limit": 4, "round_starts": 2, "tries": 1, "gan_updates": 1}
            return super().for_probe() | rounds
