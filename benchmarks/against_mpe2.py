"""Our simple_spread beside the real mpe2: `against_mpe2.py speed|RUN_FOLDER`."""

import sys
import time

import numpy as np
from mpe2 import simple_spread_v4

import rlnb
from rlnb.envs.simulators.particles import Spread

real, random = simple_spread_v4.parallel_env(), np.random.default_rng(0)


def speed(episodes: int = 100) -> None:
    """World steps a second on one core, with resets, observations and rewards."""
    began = time.perf_counter()
    for actions in random.integers(5, size=(episodes, 25, 3)).tolist():
        real.reset()
        for row in actions:
            real.step(dict(zip(real.agents, row, strict=True)))
    theirs = 25 * episodes / (time.perf_counter() - began)
    print(f"mpe2: {theirs:,.0f} steps/s")
    for worlds in (256, 2048):
        ours, actions = Spread(worlds, 0), random.integers(5, size=(25 * episodes, worlds, 3))
        began = time.perf_counter()
        ours.reset()
        for row in actions:
            ours.step(row)
        rate = len(actions) * worlds / (time.perf_counter() - began)
        print(f"{worlds} worlds: {rate:,.0f} steps/s, {rate / theirs:,.0f} times as many")


def score(folder: str, episodes: int = 300) -> None:
    run, total = rlnb.load(folder), 0.0
    policy = run.policy()
    for seed in range(episodes):
        observations, _ = real.reset(seed=seed)
        policy.reset()
        while real.agents:
            observations, rewards, *_ = real.step(policy(observations))
            total += np.mean(list(rewards.values()))
    print(f"in mpe2 {total / episodes:.2f}, summary {run.summary['eval']['return_mean']:.2f}")


speed() if sys.argv[1] == "speed" else score(sys.argv[1])
