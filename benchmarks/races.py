"""Rows that time the way to a stated score, for each of several seeds."""

import math
import time
from typing import NamedTuple

from peers.common import FINISH
from sides import BEST, NAMES, Side, cells, measure

PATIENCE = 600  # seconds that the first runner of a race has


class Race(NamedTuple):
    """Each side's `to_score` trains on the task until it reaches the task's `FINISH`."""

    task: str
    peer: str
    peer_method: str = "PPO"


RACES = {
    "race-cartpole": Race("CartPole-v1", "sb3"),
    "race-cartpole-sbx": Race("CartPole-v1", "sbx"),
    "race-pendulum": Race("Pendulum-v1", "sb3"),
    "race-pendulum-sbx": Race("Pendulum-v1", "sbx", "SAC"),
    "race-pendulum-rltools": Race("Pendulum-v1", "rltools", "SAC"),
    "race-acrobot": Race("Acrobot-v1", "sb3"),
    "race-lander": Race("LunarLander-v3", "sb3"),
    "race-hopper": Race("Hopper-v5", "sb3"),
}
AGAINST_THE_ZOO = [name for name, race in RACES.items() if race.peer == "sb3"]


class Attempt(NamedTuple):
    seconds: float  # from the start of the process
    peak: float
    arrived: bool  # or else its steps ran out first

    def __str__(self) -> str:
        return f"{self.seconds:.1f}" if self.arrived else f"not in {self.seconds:.0f}"


def whole_command(name: str, task: str, seed: int) -> Attempt:
    began = time.perf_counter()
    with Side(name, f"to_score {task} {seed}") as side:
        steps, seconds = side.figure(), time.perf_counter() - began
    print(f"{name} {task} {seed}: {seconds:.1f} s, {steps:,.0f} steps", flush=True)
    return Attempt(seconds, side.peak, bool(steps))


def to_score(race: Race, turns: int) -> list[str]:
    warm_up = "CartPole-v1" if race.peer == "sb3" else race.task  # SB3 compiles nothing
    for name in ("rlnb", race.peer):  # so that whatever a library caches is there
        whole_command(name, warm_up, turns)
    pairs = [[whole_command(n, race.task, s) for n in ("rlnb", race.peer)] for s in range(turns)]
    sides = [[(a.seconds, a.peak) for a in side] for side in zip(*pairs, strict=True)]
    # A peer that never gets there counts with the time that it spent. If we never do, we lose.
    ratios = [theirs.seconds / ours.seconds if ours.arrived else 0 for ours, theirs in pairs]
    ours, theirs = ("; ".join(map(str, side)) for side in zip(*pairs, strict=True))
    work = f"PPO to {FINISH[race.task].score} on {race.task}"
    peer = f"{theirs} ({race.peer_method} of {NAMES[race.peer]})"
    return [work, ours, peer, *cells(ratios, *sides)]


def swing_up(turns: int) -> list[str]:
    """Only the faster peer counts, so sheeprl is stopped once it has taken as long as SAC did."""
    ours, sac, sheeprl = [], [], []
    for seed in range(turns):
        ours.append(measure("rlnb", f"swing_up {seed} {PATIENCE}"))
        sac.append(measure("sb3", f"swing_up {seed} {PATIENCE}"))
        sheeprl.append(measure("sheeprl", f"swing_up {seed} {min(sac[-1][0], PATIENCE)} {BEST}"))
    best = list(map(min, sac, sheeprl))
    ratios = [min(b, PATIENCE) / a for (a, _), (b, _) in zip(ours, best, strict=True)]
    each = (
        "; ".join(f"{seconds:.0f}" if math.isfinite(seconds) else "stopped" for seconds, _ in side)
        for side in (ours, sac, sheeprl)
    )
    return ["Seconds to 700 on cartpole-swingup", *each, *cells(ratios, ours, best)]
