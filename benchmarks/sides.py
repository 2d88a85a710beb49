"""One side of a comparison, as a process on cores of its own, and how two are set side by side."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from select import select
from statistics import median
from typing import Self

import psutil
import torch
from peers.common import MARK

from rlnb.nn.devices import has_bfloat16

PEERS = Path(__file__).parent / "peers"
PEERS_PYTHON = Path(".venv/peers/bin/python").absolute()
NAMES = {"sheeprl": "sheeprl", "sb3": "SB3", "torchrl": "TorchRL", "jaxmarl": "jaxmarl"}
NAMES |= {"sbx": "SBX", "rltools": "RLtools"}
BEST = "bfloat16" if has_bfloat16(torch.device("cpu")) else "float32"  # imitating it is slow
Measured = tuple[float, float]  # the figure, and the peak memory in bytes


class Side:
    """A running script of peers/, and the `peak` of its processes' resident bytes."""

    def __init__(self, name: str, words: str, cores: int = 1):
        self.cores = sorted(os.sched_getaffinity(0))[-cores:]
        assert len(self.cores) == cores, f"this row needs {cores} cores"
        python, self.peak = sys.executable if name == "rlnb" else PEERS_PYTHON, 0
        self.command = [python, PEERS / f"with_{name}.py", *words.split()]

    def __enter__(self) -> Self:
        self.folder = tempfile.TemporaryDirectory()
        self.errors = Path(self.folder.name, "errors")
        with self.errors.open("w") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            pipes["preexec_fn"] = lambda: os.sched_setaffinity(0, self.cores)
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


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def cells(ratios: list[float], *sides: list[Measured]) -> list[str]:
    spread = f"{median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
    return [spread, "; ".join(f"{max(m for _, m in side) / 1e9:.2f}" for side in sides)]
