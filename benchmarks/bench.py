"""Time rlnb and its peers in turn on one core, and rewrite their rows in docs/benchmarks.md."""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from select import select
from statistics import mean, median
from typing import NamedTuple, Self

import psutil
import torch
from peers.common import MARK
from results import DOCS, rewrite

from rlnb.nn.devices import has_bfloat16
from rlnb.training.provenance import commit, processor

PEERS = Path(__file__).parent / "peers"
PEERS_PYTHON = Path(".venv/peers/bin/python").absolute()
PAGE = DOCS / "benchmarks.md"
NAMES = {"sheeprl": "sheeprl", "sb3": "SB3", "torchrl": "TorchRL", "jaxmarl": "jaxmarl"}
NAMES["rlnb"] = "a large product"
SLICES = 16  # of each side in one turn
PATIENCE = 600  # seconds that the first runner of a race has
BEST = "bfloat16" if has_bfloat16(torch.device("cpu")) else "float32"  # imitating it is slow


class Row(NamedTuple):
    work: str
    words: str  # for peers/with_*.py
    peer: str
    goal: float | None
    peer_words: str = ""


ROWS = {
    "state": Row("Dreamer updates, state", "dreamer state float32", "sheeprl", 2),
    "pixels": Row(f"Dreamer updates, pixels, {BEST}", f"dreamer pixels {BEST}", "sheeprl", 1.5),
    "compiled": Row("Dreamer updates, state, compiled", "dreamer state float32 true", "sheeprl", 2),
    "cartpole": Row("PPO steps, CartPole", "ppo CartPole-v1", "sb3", 3),
    "cheetah": Row("PPO steps, HalfCheetah", "ppo HalfCheetah-v5", "sb3", 2),
    "compiled-ppo": Row("PPO steps, CartPole, compiled", "ppo CartPole-v1 true", "sb3", 3),
    "compiled-cheetah": Row(
        "PPO steps, HalfCheetah, compiled", "ppo HalfCheetah-v5 true", "sb3", 2
    ),
    "mappo": Row("MAPPO steps, simple_spread", "mappo", "torchrl", 3),
    "compiled-mappo": Row("MAPPO steps, simple_spread, compiled", "mappo true", "torchrl", 3),
    "spread": Row("Simulator steps, simple_spread", "simulator mpe:simple_spread", "jaxmarl", 1.5),
    "battle": Row("Simulator steps, 2s3z", "simulator battle:2s3z", "jaxmarl", 1.5),
    "doom": Row("A2C steps, Doom's basic", "a2c", "sb3", 1.5),
    "arithmetic": Row(
        f"GFLOP of a pixel update, {BEST}", f"arithmetic {BEST}", "rlnb", 0.5, f"matrices {BEST}"
    ),
}
Measured = tuple[float, float]  # the figure, and the peak memory in bytes


class Side:
    """A running script of peers/, and the `peak` of its processes' resident bytes."""

    def __init__(self, name: str, words: str):
        python, self.peak = sys.executable if name == "rlnb" else PEERS_PYTHON, 0
        self.command = [python, PEERS / f"with_{name}.py", *words.split()]

    def __enter__(self) -> Self:
        self.folder = tempfile.TemporaryDirectory()
        self.errors = Path(self.folder.name, "errors")
        with self.errors.open("w") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            self.process = psutil.Popen(self.command, bufsize=0, cwd=self.folder.name, **pipes)
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()
        self.folder.cleanup()

    def figure(self) -> float:
        """The next one that it says."""
        while True:
            spoke = select([self.process.stdout], [], [], 1)[0]
            with suppress(psutil.Error):
                family = [self.process, *self.process.children(True)]
                self.peak = max(self.peak, sum(p.memory_info().rss for p in family))
            if spoke and not (line := self.process.stdout.readline().decode()):
                sys.exit(f"{self.command} failed:\n{self.errors.read_text()}")
            if spoke and line.startswith(MARK):
                return float(line.removeprefix(MARK))

    def slice(self) -> float:
        self.process.stdin.write(b"\n")
        return self.figure()


def measure(name: str, words: str) -> Measured:
    with Side(name, words) as side:
        figure = side.figure()
    print(f"{name} {words}: {figure:,.2f}", flush=True)
    return figure, side.peak


def side_by_side(row: Row) -> list[Measured]:
    """In short slices, so that a machine whose speed drifts treats both alike."""
    with Side("rlnb", row.words) as ours, Side(row.peer, row.peer_words or row.words) as theirs:
        ours.figure(), theirs.figure()  # both have warmed up
        slices = [(ours.slice(), theirs.slice()) for _ in range(SLICES)]
    rates = [mean(own) for own in zip(*slices, strict=True)]
    print(f"{row.work}: {rates[0]:,.2f} and {rates[1]:,.2f}", flush=True)
    return [(rates[0], ours.peak), (rates[1], theirs.peak)]


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def cells(ratios: list[float], goal: float | None, *sides: list[Measured]) -> list[str]:
    verdict = f"{goal:g}×: {'met' if median(ratios) >= goal else 'MISSED'}" if goal else ""
    spread = f"{median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
    return [spread, verdict, "; ".join(f"{max(m for _, m in side) / 1e9:.2f}" for side in sides)]


def throughput(row: Row, turns: int) -> list[str]:
    pairs = [side_by_side(row) for _ in range(turns)]
    sides = [list(side) for side in zip(*pairs, strict=True)]
    ours, theirs = (rounded(median(figure for figure, _ in side)) for side in sides)
    ratios = [a / b for (a, _), (b, _) in pairs]
    return [row.work, ours, f"{theirs} ({NAMES[row.peer]})", *cells(ratios, row.goal, *sides)]


def race(turns: int) -> list[str]:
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
    return ["Seconds to 700 on cartpole-swingup", *each, *cells(ratios, 2, ours, best)]


def publish(name: str, row: list[str]) -> None:
    """Each row of the page ends in its name."""
    line, page = f"| {' | '.join(row)} | `{name}` |", PAGE.read_text(encoding="utf-8")
    page, found = re.subn(rf"^\|.* `{name}` \|$", lambda _: line, page, flags=re.M)
    assert found == 1, f"{PAGE} has no row for {name}"
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(ROWS)}, race")
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.names) - {*ROWS, "race"}:
        parser.error(f"unknown rows {sorted(unknown)}; choose from {', '.join(ROWS)} and race")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # every process inherits it
    os.environ["OMP_NUM_THREADS"] = "1"
    if not os.environ.get("DISPLAY"):
        os.environ.setdefault("MUJOCO_GL", "osmesa")
    measured = commit()  # before the page changes
    for name in args.names or [*ROWS, "race"]:
        publish(name, race(args.turns) if name == "race" else throughput(ROWS[name], args.turns))
    pins = re.findall(r"^([\w-]+).*==(.*)$", (PEERS / "requirements.txt").read_text(), re.M)
    python = subprocess.check_output([PEERS_PYTHON, "-V"], text=True).strip()
    versions = ", ".join([python, *map(" ".join, pins)])
    rewrite(PAGE, "setting", f"At commit `{measured}`, on one core of {processor()}: {versions}.")
