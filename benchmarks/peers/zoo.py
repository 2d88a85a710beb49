"""PPO for Stable-Baselines3 and for SBX, which share an interface and the RL Zoo's settings."""

from functools import partial

import gymnasium as gym
from common import FINISH, PPO, judge, rate
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch import nn

_WIDE = {"net_arch": [256, 256], "activation_fn": nn.ReLU, "log_std_init": -2, "ortho_init": False}
# Environments, steps, and the rest.
TUNED = {
    "CartPole-v1": (
        8,
        100_000,
        {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}
        | {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left},
    ),
    "Pendulum-v1": (
        4,
        100_000,
        {"n_steps": 1024, "gamma": 0.9, "learning_rate": 1e-3}
        | {"use_sde": True, "sde_sample_freq": 4},
    ),
    "Acrobot-v1": (16, 1_000_000, {"n_steps": 256, "n_epochs": 4, "gae_lambda": 0.94}),
    "LunarLander-v3": (
        16,
        1_000_000,
        {"n_steps": 1024, "n_epochs": 4, "gamma": 0.999, "gae_lambda": 0.98, "ent_coef": 0.01},
    ),
    "Hopper-v5": (  # the Zoo's are for version 4
        1,
        1_000_000,
        {"n_steps": 512, "batch_size": 32, "n_epochs": 5, "gamma": 0.999, "gae_lambda": 0.99}
        | {"learning_rate": 9.80828e-5, "ent_coef": 0.00229519, "vf_coef": 0.835671}
        | {"max_grad_norm": 0.7, "policy_kwargs": _WIDE},
    ),
}
NORMALISED = {"Acrobot-v1", "Hopper-v5"}


def steps_a_second(model, steps: int) -> None:
    rate(lambda: model.learn(steps, reset_num_timesteps=False), steps)


def matched(kind, task: str) -> None:
    s = PPO[task]
    env, steps = DummyVecEnv([lambda: gym.make(task)] * s["envs"]), s["envs"] * s["rollout"]
    sizes = {"n_steps": s["rollout"], "batch_size": steps // s["minibatches"]}
    model = kind("MlpPolicy", VecNormalize(env), **sizes, n_epochs=s["epochs"], device="cpu")
    steps_a_second(model, steps)


class Judge(BaseCallback):
    def __init__(self, task: str, every: int):
        super().__init__()
        self.task, self.every, self.finished_at = task, every, 0

    def _on_step(self) -> bool:
        is_due = (self.num_timesteps - self.training_env.num_envs) % self.every == 0
        if is_due and self.n_calls > 1 and judge(self.task, self.act):
            self.finished_at = self.num_timesteps
        return not self.finished_at

    def act(self, seen):
        if normaliser := self.model.get_vec_normalize_env():
            seen = normaliser.normalize_obs(seen)
        return self.model.predict(seen, deterministic=True)[0]


def to_score(kind, task: str, seed: str) -> float:
    """The steps that it took, or 0."""
    envs, steps, tuned = TUNED[task]
    env, callback = DummyVecEnv([lambda: gym.make(task)] * envs), Judge(task, FINISH[task].every)
    if task in NORMALISED:
        env = VecNormalize(env, gamma=tuned.get("gamma", 0.99))
    kind("MlpPolicy", env, **tuned, seed=int(seed), device="cpu").learn(steps, callback)
    return callback.finished_at


def works(kind) -> dict:
    return {"ppo": partial(matched, kind), "to_score": partial(to_score, kind)}
