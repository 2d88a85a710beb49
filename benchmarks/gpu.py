"""Steps a second of each method, on the GPU and on one core: `gpu.py paper`, or `laptop`."""

import argparse
import math
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from typing import NamedTuple

import torch

import rlnb
from rlnb.catalogue import METHODS, method_of
from rlnb.methods.base import Method
from rlnb.training.provenance import processor

WALKER = {"env": "dmc:walker-walk"}
PIXELS = WALKER | {"obs": "pixels"}
# A row without a task has its notebook's own. The agents of doom_qd learn as doom_a2c does.
PAPER = [
    ("dreamer", WALKER),
    *((name, PIXELS) for name in ("dreamer", "planet", "actor_pool", "plan2explore", "dreamer_v3")),
    ("tdmpc2", WALKER),
    ("dqn", {"env": "ALE/Pong-v5"}),
    ("sac", {"env": "HalfCheetah-v5"}),
    ("ppo", {"env": "HalfCheetah-v5"}),
    ("ppo", {"env": "ALE/Pong-v5"}),
    *((name, {}) for name in ("mappo", "self_play", "stag_hunt", "curriculum", "doom_a2c")),
]
LAPTOP = [("dreamer", PIXELS), *((name, {}) for name in METHODS if name != "doom_qd")]
ROWS = {"paper": PAPER, "laptop": LAPTOP}


class Speed(NamedTuple):
    steps_a_second: float
    gpu_bytes: int


def learner(kind: type[Method], settings: rlnb.Settings) -> Method:
    """The method itself, or the first member of its population."""
    method = kind(settings)
    if not (members := method.members()):
        return method
    method.close()
    return learner(*next(iter(members.values())))


def shortened(settings: rlnb.Settings) -> rlnb.Settings:
    """Less random play at first, and shorter iterations with the same updates for each step."""
    if not hasattr(settings, "seed_steps"):
        return settings
    decisions = settings.collect_steps // (settings.action_repeat * settings.envs)
    parts = math.gcd(decisions, settings.updates) if settings.preset == "paper" else 1
    return settings.replace(
        seed_steps=min(settings.seed_steps, 1000),
        collect_steps=settings.collect_steps // parts,
        updates=settings.updates // parts,
    )


def pace(method: Method, seconds: float) -> float:
    """Each iteration reads its metrics back, and so waits for the GPU."""
    began, steps = time.monotonic(), method.env_steps
    while time.monotonic() < began + seconds:
        method.iterate()
    return (method.env_steps - steps) / (time.monotonic() - began)


def measure(name: str, seconds: float, **values: object) -> Speed:
    kind = method_of(name)
    with closing(learner(kind, shortened(rlnb.configure(kind, **values)))) as method:
        on_gpu = method.device.type == "cuda"
        if on_gpu:
            torch.cuda.reset_peak_memory_stats()
        while not any(metric.startswith("loss/") for metric in method.iterate()):
            pass
        if on_gpu or method.settings.preset == "laptop":  # kernels load, and updates are recorded
            pace(method, seconds / 4)
        return Speed(pace(method, seconds), on_gpu and torch.cuda.max_memory_allocated())


def row(name: str, values: dict, gpu: Speed, cpu: Speed) -> str:
    settings = rlnb.configure(method_of(name), **values)
    task = settings.env + ", pixels" * ("obs" in values)
    minutes = settings.steps / gpu.steps_a_second / 60
    rates = (f"{float(f'{side.steps_a_second:.3g}'):,g}" for side in (gpu, cpu))
    ratio = gpu.steps_a_second / cpu.steps_a_second
    cells = [f"`{name}`", task, *rates, f"{ratio:.2f}×", f"{gpu.gpu_bytes / 1e9:.2f}"]
    return f"| {' | '.join(cells)} | {settings.steps:,} | {minutes:,.1f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=ROWS)
    parser.add_argument("names", nargs="*", help="notebooks; by default all")
    parser.add_argument("--seconds", type=float, default=5, help="that each side is timed for")
    args = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, {processor()}, torch {torch.__version__}")
    rows = [(n, v | {"preset": args.preset}) for n, v in ROWS[args.preset]]
    rows = [(name, values) for name, values in rows if name in (args.names or METHODS)]
    # Each side has a process, and goes through the rows at its own pace.
    gpu, cpu = (ProcessPoolExecutor(1, get_context("spawn")) for _ in range(2))
    with gpu, cpu:
        sides = [
            [
                side.submit(measure, name, args.seconds, **values, device=device)
                for name, values in rows
            ]
            for side, device in ((gpu, "cuda"), (cpu, "cpu"))
        ]
        for (name, values), *speeds in zip(rows, *sides, strict=True):
            if error := speeds[0].exception() or speeds[1].exception():  # as for want of memory
                print(f"| `{name}` | failed: {error!r} |", flush=True)
            else:
                print(row(name, values, *(speed.result() for speed in speeds)), flush=True)
