"""Training the members of a composite run: in this process, or side by side in their own.

A member has one thread either way, so where it ran changes no result.
"""

import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import cloudpickle
import torch

from rlnb.method import Plan
from rlnb.runs.children import become_child, kill_family, start_child
from rlnb.runs.errors import BadInput, OtherCode, RunFailed
from rlnb.runs.fingerprint import Fingerprint
from rlnb.runs.folder import RunFolder, has_finished
from rlnb.runs.randomness import Randomness
from rlnb.runs.stop import Stop
from rlnb.training.probe import Code

PATIENCE = 60  # seconds for which a killed parent's member may still be saving
OTHER_CODE = 3  # the exit code of a process that did not get its parent's code


class _Asked(Stop):
    """Leaves the signals to the parent's own `Stop`."""

    def __enter__(self) -> "_Asked":
        return self


def _train(member: Plan, halt: Callable[[], bool], note: Callable[[int], None]) -> None:
    from rlnb.training.opening import train  # whose driver is itself a caller of this module

    threads = torch.get_num_threads()
    try:
        with Randomness(0), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* was planned for")  # the parent has said so
            train(*member, _Asked(halt), lambda now, _: note(now.env_steps), PATIENCE, member=True)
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
            try:
                return self._side_by_side(jobs, halt, tick)
            except OtherCode as error:
                warnings.warn(f"{error} So the members train here, in turn.", stacklevel=2)
        for name in (name for name in self.unfinished() if not halt()):

            def note(steps: int, name: str = name) -> None:
                self.steps[name] = steps
                tick()

            _train(self.wanted[name], halt, note)

    def _side_by_side(self, jobs: int, halt: Callable[[], bool], tick: Callable[[], None]) -> None:
        stopping = threading.Event()
        self._processes: list[Any] = []
        with ThreadPoolExecutor(jobs) as pool:
            try:
                tasks = [pool.submit(self._apart, name, stopping) for name in self.unfinished()]
                while wait(tasks, 0.2).not_done and not halt():
                    tick()
                    if any(task.done() and task.exception() for task in tasks):
                        break
                stopping.set()
                while wait(tasks, 0.2).not_done:
                    tick()
            except KeyboardInterrupt:  # the second Ctrl-C, which waits for no member
                for process in self._processes:
                    if process.poll() is None:
                        kill_family(process.pid)
                raise
            finally:
                stopping.set()
        for task in tasks:
            task.result()

    def _apart(self, name: str, stopping: threading.Event) -> None:
        if stopping.is_set():
            return
        process = start_child(__name__, {"OMP_NUM_THREADS": "1"}, stdout=subprocess.PIPE)
        self._processes.append(process)
        said = b""
        with process:
            member = self.wanted[name]
            cloudpickle.dump((member, Code(*member).parts()), process.stdin)
            process.stdin.flush()
            for said in process.stdout:
                if said.strip().isdigit():
                    self.steps[name] = int(said)
                if stopping.is_set():
                    process.stdin.close()
        if process.returncode == OTHER_CODE:
            raise OtherCode(said.decode().strip())
        if process.returncode:
            why = "" if said.strip().isdigit() else said.decode().strip()
            raise RunFailed(f"{name}: {why or f'its process ended with code {process.returncode}'}")


def _serve() -> None:
    become_child()
    news = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # an environment's own prints must not land among the news
    (member, parts), orphaned = pickle.load(sys.stdin.buffer), threading.Event()

    def wait_for_parent() -> None:
        os.read(0, 1)
        orphaned.set()

    def tell(what: object) -> None:
        with suppress(OSError):
            news.write(f"{' '.join(str(what).split())}\n".encode())

    threading.Thread(target=wait_for_parent, daemon=True).start()
    if other := Fingerprint(parts).edits(Fingerprint(Code(*member).parts())):
        tell(other[0])
        sys.exit(OTHER_CODE)
    try:
        _train(member, orphaned.is_set, tell)
    except (BadInput, RunFailed) as error:
        tell(error)
        sys.exit(1)


if __name__ == "__main__":
    _serve()
