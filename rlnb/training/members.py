"""Training the members of a composite run: in this process, or side by side in their own.

A member has one thread either way, so where it ran changes no result.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import cloudpickle
import torch

from rlnb.method import Plan
from rlnb.runs.errors import BadInput, RunFailed
from rlnb.runs.folder import RunFolder, has_finished
from rlnb.runs.randomness import Randomness
from rlnb.runs.stop import Stop
from rlnb.training.identity import code_of

PATIENCE = 60  # seconds for which a killed parent's member may still be saving


class _Asked(Stop):
    """Leaves the signals to the parent's own `Stop`."""

    def __enter__(self) -> "_Asked":
        return self


def _train(
    member: Plan, code: dict[str, str], halt: Callable[[], bool], note: Callable[[int], None]
) -> None:
    from rlnb.training.driver import train  # which is itself a caller of this module

    threads = torch.get_num_threads()
    try:
        with Randomness(0):
            train(*member, _Asked(halt), lambda now, _: note(now.env_steps), PATIENCE, code)
    finally:
        torch.set_num_threads(threads)


class Members:
    """`steps` says how far each has come."""

    def __init__(self, parent: RunFolder, wanted: dict[str, Plan]):
        self.folders = {name: parent.member(name) for name in wanted}
        own = {"threads": 1, "minutes": None, "log_to": "none"}
        self.wanted = {
            name: (kind, settings.replace(out=str(self.folders[name].path), **own))
            for name, (kind, settings) in wanted.items()
        }
        self.steps = {
            name: folder.summary()["env_steps"] if folder.holds_run() else 0
            for name, folder in self.folders.items()
        }

    def unfinished(self) -> list[str]:
        return [
            name
            for name, folder in self.folders.items()
            if not (
                folder.holds_run() and has_finished(folder.summary(), self.wanted[name][1].steps)
            )
        ]

    def train(self, jobs: int, halt: Callable[[], bool], tick: Callable[[], None]) -> None:
        """Returns when all are finished, or are saved after `halt` came true."""
        if min(jobs, len(self.unfinished())) > 1:
            return self._side_by_side(jobs, halt, tick)
        for name in (name for name in self.unfinished() if not halt()):

            def note(steps: int, name: str = name) -> None:
                self.steps[name] = steps
                tick()

            _train(self.wanted[name], code_of(*self.wanted[name]), halt, note)

    def _side_by_side(self, jobs: int, halt: Callable[[], bool], tick: Callable[[], None]) -> None:
        stopping = threading.Event()
        with ThreadPoolExecutor(jobs) as pool:
            try:
                tasks = [pool.submit(self._apart, name, stopping) for name in self.unfinished()]
                while wait(tasks, 0.2).not_done and not halt():
                    tick()
                    if any(task.done() and task.exception() for task in tasks):
                        break
            finally:
                stopping.set()
        for task in tasks:
            task.result()

    def _apart(self, name: str, stopping: threading.Event) -> None:
        if stopping.is_set():
            return
        process: Any = subprocess.Popen(
            [sys.executable, "-m", "rlnb.training.members"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the parent, which passes it on
        )
        said = b""
        with process:
            # A class from a notebook cell arrives without its source, so its hash goes with it.
            cloudpickle.dump((self.wanted[name], code_of(*self.wanted[name])), process.stdin)
            process.stdin.flush()
            for said in process.stdout:
                if said.strip().isdigit():
                    self.steps[name] = int(said)
                if stopping.is_set():
                    process.stdin.close()
        if process.returncode:
            why = "" if said.strip().isdigit() else said.decode().strip()
            raise RunFailed(f"{name}: {why or f'its process ended with code {process.returncode}'}")


def _serve() -> None:
    news = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # an environment's own prints must not land among the news
    (member, code), orphaned = pickle.load(sys.stdin.buffer), threading.Event()

    def wait_for_parent() -> None:
        os.read(0, 1)
        orphaned.set()

    def tell(what: object) -> None:
        with suppress(OSError):
            news.write(f"{' '.join(str(what).split())}\n".encode())

    threading.Thread(target=wait_for_parent, daemon=True).start()
    try:
        _train(member, code, orphaned.is_set, tell)
    except (BadInput, RunFailed) as error:
        tell(error)
        sys.exit(1)


if __name__ == "__main__":
    _serve()
