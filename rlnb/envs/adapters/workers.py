"""Gymnasium environments spread over worker processes.

Workers are plain subprocesses that talk over their standard streams. So they start alike on
every system, need no `__main__` guard in the user's script, and end when their parent dies.
"""

import os
import pickle
import subprocess
import sys
import traceback
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np

from rlnb.envs.adapters.gym_batch import Factory, GymBatch
from rlnb.envs.base import BatchedEnv, CannotRender, Step
from rlnb.envs.observations import Observation
from rlnb.runs.children import become_child, kill_family, start_child
from rlnb.runs.errors import BadInput, OtherCode, RunFailed, describe
from rlnb.runs.fingerprint import changed


class _Worker:
    def __init__(self) -> None:
        self.process = start_child(__name__, {"OMP_NUM_THREADS": "1"}, stdout=subprocess.PIPE)

    def send(self, name: str, *arguments: Any) -> None:
        with suppress(OSError):  # `receive` reports a dead worker
            cloudpickle.dump((name, arguments), self.process.stdin)
            self.process.stdin.flush()

    def receive(self) -> Any:
        try:
            return pickle.load(self.process.stdout)
        except (EOFError, pickle.UnpicklingError):
            return RunFailed(f"an environment worker died (exit code {self.process.wait()})")

    def close(self) -> None:
        try:
            self.process.communicate(timeout=5)
        except (subprocess.TimeoutExpired, OSError, ValueError):
            kill_family(self.process.pid)
            self.process.wait()


def _join(parts: list[Observation]) -> Observation:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


class WorkerBatch(BatchedEnv):
    """Gives the very results of a `GymBatch`, from `workers` processes."""

    def __init__(self, factory: Factory, count: int, seed: int, workers: int):
        super().__init__(count, seed)
        self.shares = np.array_split(np.arange(count), min(workers, count))
        self.workers = [_Worker() for _ in self.shares]
        try:
            if other := changed(factory.parts(), self._ask("parts", [(factory,)])[0]):
                raise OtherCode(other[0])
            jobs = [(factory, len(share), seed, int(share[0])) for share in self.shares]
            self.spec = self._ask("open", jobs)[0]
        except BaseException:
            self.close()
            raise

    def _ask(self, name: str, arguments: list[Any] | None = None) -> list[Any]:
        asked = list(zip(self.workers, arguments or [()] * len(self.workers), strict=False))
        for worker, own in asked:
            worker.send(name, *own)
        answers = [worker.receive() for worker, _ in asked]
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return answers

    def reset(self) -> Observation:
        return _join(self._ask("reset"))

    def step(self, actions: np.ndarray) -> Step:
        steps = self._ask("step", [(actions[share],) for share in self.shares])
        return Step(
            _join([step.obs for step in steps]),
            np.concatenate([step.reward for step in steps]),
            np.concatenate([step.terminated for step in steps]),
            np.concatenate([step.truncated for step in steps]),
            _join([step.final_obs for step in steps]),
            sum(step.env_steps for step in steps),
            [episode for step in steps for episode in step.episodes],
            np.concatenate([step.events for step in steps]) if self.spec.events else None,
        )

    def state_dict(self) -> dict[str, Any]:
        return {"slots": [slot for state in self._ask("state_dict") for slot in state["slots"]]}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        states = [({"slots": [state["slots"][i] for i in share]},) for share in self.shares]
        return all(self._ask("load_state_dict", states))

    def render(self) -> np.ndarray:
        return self._ask("render", [()])[0]

    def close(self) -> None:
        while self.workers:
            self.workers.pop().close()


def _serve() -> None:
    become_child()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # an environment's own prints must not land among the answers
    batch: GymBatch | None = None
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        answer: object
        try:
            name, arguments = pickle.load(sys.stdin.buffer)
            if name == "parts":
                answer = arguments[0].parts()
            elif name == "open":
                batch = GymBatch(*arguments)
                answer = batch.spec
            else:
                answer = getattr(batch, name)(*arguments)
        except (BadInput, CannotRender) as error:
            answer = error
        except Exception as error:
            answer = RunFailed(describe(error))
            answer.add_note(traceback.format_exc())
        pickle.dump(answer, answers)
        answers.flush()
    if batch:
        batch.close()


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        _serve()
