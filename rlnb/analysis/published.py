"""Scores that others have published on the same tasks."""

from collections.abc import Mapping
from typing import Any

_TASKS = ("dmc:cartpole-swingup", "dmc:walker-walk", "dmc:ball_in_cup-catch", "dmc:cheetah-run")
# Method, observations, steps, the repository whose score files give the means, one mean per task.
_SCORES = [
    ("DreamerV3", "state", 50_000, "danijar/dreamerv3", (322, 289, 571, 228)),
    ("DreamerV3", "state", 100_000, "danijar/dreamerv3", (528, 475, 730, 283)),
    ("TD-MPC2", "state", 100_000, "nicklashansen/tdmpc2", (839, 962, 981, 519)),
    ("Dreamer", "pixels", 105_000, "danijar/dreamer", (139, 137, 73, 128)),
    ("Dreamer", "pixels", 505_000, "danijar/dreamer", (678, 886, 962, 630)),
    ("PlaNet", "pixels", 1_000_000, "danijar/dreamer", (821, 951, 930, 662)),
    ("Plan2Explore", "pixels", 500_000, "ramanans1/plan2explore", (637, 378, 833, 491)),
]
# The task, the steps and the mean return of one run of Stable-Baselines3's PPO, tuned for each.
_ZOO = {
    "CartPole-v1": (100_000, 500),
    "Pendulum-v1": (100_000, -172),
    "Acrobot-v1": (1_000_000, -74),
    "HalfCheetah-v5": (1_000_000, 5819),  # measured on its version 3
}


def published_scores(method: str, env: str, obs: str) -> list[list[object]]:
    """The scores of this method, and of any method that had the same observations."""
    if env in _ZOO and obs == "state":
        return [["PPO", obs, f"{_ZOO[env][0]:,}", _ZOO[env][1], "DLR-RM/rl-baselines3-zoo"]]
    return [
        [name, seen, f"{steps:,}", scores[_TASKS.index(env)], source]
        for name, seen, steps, source, scores in _SCORES
        if env in _TASKS and (name == method or seen == obs)
    ]


def observed(config: Mapping[str, Any]) -> str:
    return "part of the state" if config.get("hide") else config.get("obs", "state")
