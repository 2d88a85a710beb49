"""What both sides of a comparison share: the sizes of the work, and the stopwatch."""

import json
import os
import sys
import time

SECONDS = float(os.environ.get("BENCH_SECONDS", 4))  # of one measurement, after a warm-up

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
# The laptop presets. Actor and critic each have two layers of 64 tanh units.
PPO = {
    "CartPole-v1": {"envs": 16, "rollout": 32, "epochs": 10, "minibatches": 2},
    "HalfCheetah-v5": {"envs": 32, "rollout": 64, "epochs": 10, "minibatches": 8},
}
MAPPO = {"envs": 256, "rollout": 25, "epochs": 4, "minibatches": 4}
A2C = {"envs": 8, "rollout": 5}
WORLDS = 256
GOAL, CHECK_EVERY, CHECK_EPISODES, REPEAT = 700, 2_000, 3, 8  # of the race on cartpole-swingup


def rate(work, amount: float) -> float:
    """How much is done in a second, if each call of `work` does `amount`."""
    for _ in range(2):
        work()
    began, calls = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < SECONDS:
        work()
        calls += 1
    return calls * amount / spent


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
    """`script.py WORK ARGUMENTS...` prints what that function returns, as its last line."""
    print(f"\n{json.dumps(works[sys.argv[1]](*sys.argv[2:]))}")
