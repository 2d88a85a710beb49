"""Training the members of a composite run: in this process, or side by side in their own.

A member has one thread either way, so where it ran changes no result.
"""

import subprocess
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import cloudpickle

from rlnb.methods.base import Plan
from rlnb.runs.children import kill_family, start_child
from rlnb.runs.errors import OtherCode, RunFailed
from rlnb.runs.folder import RunFolder, has_finished
from rlnb.training.probe import Code

TrainMember = Callable[[Plan, Callable[[], bool], Callable[[int], None]], None]
OTHER_CODE = 3  # the exit code of a process that did not get its parent's code


class Members:
    """`steps` says how far each has come. `train_here` trains one in this process."""

    def __init__(self, parent: RunFolder, wanted: dict[str, Plan], train_here: TrainMember):
        self.train_here = train_here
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

            self.train_here(self.wanted[name], halt, note)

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
        process = start_child(
            "rlnb.training.member_process", {"OMP_NUM_THREADS": "1"}, stdout=subprocess.PIPE
        )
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
