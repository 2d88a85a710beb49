"""What both sides of a comparison share: the sizes of the work, and the stopwatch."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

SLICE = 0.3  # seconds for which one side works while the other waits
WARM_UP = 12  # laps, after which rlnb has recorded its update
MARK = "figure: "  # tells them from what the libraries print

# rlnb's names for the sizes. Each peer's file translates them.
_DREAMS = {"batch": 16, "sequence": 16, "starts": 256, "entropy": 0, "action_repeat": 8}
DREAMER = {
    "state": _DREAMS
    | {"belief": 64, "state_size": 16, "units": 64, "horizon": 12, "activation": "silu"}
    | {"actor_layers": 2, "critic_layers": 2, "channels": 32},
    "pixels": _DREAMS
    | {"belief": 200, "state_size": 30, "units": 400, "horizon": 15, "activation": "elu"}
    | {"actor_layers": 4, "critic_layers": 3, "channels": 32},
}
# Those of `general` on DeepMind Control, but with a dream from every state, as sheeprl has it.
DREAMER_V3 = {"batch": 24, "sequence": 12, "starts": 288, "horizon": 4, "bins": 101}
DREAMER_V3 |= {"belief": 128, "hidden": 128, "units": 128, "state_size": 32, "classes": 4}
# The laptop presets. Actor and critic each have two layers of 64 tanh units.
PPO = {
    "CartPole-v1": {"envs": 16, "rollout": 32, "epochs": 10, "minibatches": 2},
    "HalfCheetah-v5": {"envs": 32, "rollout": 64, "epochs": 10, "minibatches": 8},
}
MAPPO = {"envs": 256, "rollout": 25, "epochs": 4, "minibatches": 4}
A2C = {"envs": 8, "rollout": 5}
WORLDS = 256
GOAL, CHECK_EVERY, CHECK_EPISODES, REPEAT = 700, 2_000, 3, 8  # of the race on cartpole-swingup


class Finish(NamedTuple):
    """A whole command ends once `JUDGED` greedy episodes average `score`.

    SAC and DQN need far fewer steps than PPO does, so they are judged more often.
    """

    score: int
    ppo_every: int
    off_policy_every: int = 1000

    def every(self, method: str) -> int:
        return self.ppo_every if method == "PPO" else self.off_policy_every


# Gymnasium's own thresholds, but for Pendulum, which has none, and Hopper, where the Zoo's PPO
# stays far below it.
FINISH = {
    "CartPole-v1": Finish(475, 4096),
    "Pendulum-v1": Finish(-250, 4096),
    "Acrobot-v1": Finish(-100, 8192),
    "LunarLander-v3": Finish(200, 32_768, 5000),
    "LunarLanderContinuous-v3": Finish(200, 32_768, 5000),
    "Hopper-v5": Finish(2000, 32_768),
}
JUDGED = 10


def judge(task: str, act: Callable) -> bool:
    """For a peer: whether `act`, from a batch of observations to one of actions, has finished."""
    import gymnasium as gym
    import numpy as np

    env, total, playing = gym.make_vec(task, JUDGED), np.zeros(JUDGED), np.ones(JUDGED, bool)
    seen = env.reset(seed=1000)[0]
    while playing.any():
        seen, reward, terminated, truncated, _ = env.step(act(seen))
        total += reward * playing
        playing &= ~(terminated | truncated)
    return total.mean() >= FINISH[task].score


def say(figure: float) -> None:
    print(f"\n{MARK}{figure}", flush=True)


def laps(amount: float) -> Iterator[None]:
    """Do `amount` of work for each item. After a warm-up, every line of input starts one slice
    of time, and is answered with the amount done in a second."""
    yield from [None] * WARM_UP
    say(0)
    for _ in sys.stdin:
        began, calls = time.perf_counter(), 0
        while (spent := time.perf_counter() - began) < SLICE:
            yield
            calls += 1
        say(calls * amount / spent)


def rate(work, amount: float) -> None:
    for _ in laps(amount):
        work()


def race(train, score, limit: float) -> float:
    """Seconds in `train` until `score` reaches the goal, or infinity after `limit`."""
    spent = 0.0
    while spent < limit:
        began = time.perf_counter()
        train()
        spent += time.perf_counter() - began
        print(f"{spent:.0f} s: {(found := score()):.0f}", file=sys.stderr)
        if found >= GOAL:
            return spent
    return float("inf")


def serve(works: dict) -> None:
    """`script.py WORK ARGUMENTS...` runs that function, and says any figure that it returns."""
    if (figure := works[sys.argv[1]](*sys.argv[2:])) is not None:
        say(figure)
