"""A small process that clears up after Doom engines, even if their owner is killed outright.

An engine outlives its parent, ignores SIGTERM, and leaves files in shared memory. The janitor
hears of each engine's folder on its input. When that closes, however the owner ended, it sweeps.
"""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

PATIENCE = 3  # seconds for which an announced engine may take to appear


def find_engine(folder: str) -> tuple[psutil.Process, str] | None:
    """The engine whose configuration lies in `folder`, and the mark on its shared memory."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline and os.path.isdir(folder):
        time.sleep(0.02)
        for process in psutil.process_iter():
            with suppress(psutil.Error, ValueError):
                words = process.cmdline()
                if os.path.join(folder, "engine.ini") in words:
                    return process, words[words.index("+viz_instance_id") + 1]
    return None


def sweep(folder: str, engine: tuple[psutil.Process, str] | None) -> None:
    if engine:
        with suppress(psutil.Error):
            engine[0].kill()
        for kind in ("MQCtr", "MQDoom", "SM"):
            Path("/dev/shm", f"ViZDoom{kind}{engine[1]}").unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)


def serve() -> None:
    """A line `+folder` announces an engine, and `-folder` says that it has been closed."""
    engines = {}
    for line in sys.stdin.buffer:
        folder = os.fsdecode(line[1:-1])
        if line.startswith(b"+"):
            engines[folder] = find_engine(folder)
        else:
            sweep(folder, engines.pop(folder))
    for folder, engine in engines.items():
        sweep(folder, engine)


if __name__ == "__main__":
    serve()
