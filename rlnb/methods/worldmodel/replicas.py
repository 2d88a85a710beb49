"""Splitting each batch over several devices, with `torch.distributed`.

The run's own process collects and saves. Each further device has a process with a copy of the
method, which is sent the weights once an iteration and its share of every batch. All of them
average their gradients before every step, and so stay equal.
"""

import os
import pickle
import socket
import sys
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Any

import cloudpickle
import torch
import torch.distributed as dist
from torch import Tensor

from rlnb.methods.worldmodel.model import Batch
from rlnb.nn.devices import exact_convolutions
from rlnb.nn.optimiser import Optimiser
from rlnb.runs import randomness
from rlnb.runs.children import become_child, start_child
from rlnb.runs.errors import RunFailed


def _average(gradients: list[Tensor]) -> None:
    joined = torch.cat([gradient.flatten() for gradient in gradients])
    dist.all_reduce(joined)
    parts = (joined / dist.get_world_size()).split([gradient.numel() for gradient in gradients])
    for gradient, part in zip(gradients, parts, strict=True):
        gradient.copy_(part.view(gradient.shape))


def _on_cpu(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _on_cpu(value) for key, value in state.items()}
    if isinstance(state, list | tuple):
        return type(state)(map(_on_cpu, state))
    return state.cpu() if isinstance(state, Tensor) else state


def _join(method: Any, meeting: str, rank: int, size: int) -> None:
    backend = "nccl" if method.device.type == "cuda" else "gloo"
    os.environ.setdefault(f"{backend.upper()}_SOCKET_IFNAME", socket.if_indextoname(1))  # loopback
    if backend == "nccl":
        torch.cuda.set_device(method.device.index or 0)
    dist.init_process_group(backend, meeting, timedelta(minutes=5), world_size=size, rank=rank)
    for _, part in method.parts():
        if isinstance(part, Optimiser):
            part.combine = _average


class Replicas:
    def __init__(self, method: Any):
        self.method, self.folder = method, tempfile.TemporaryDirectory(prefix="rlnb-")
        s, meeting = method.settings, Path(self.folder.name, "meeting").as_uri()
        self.processes: list[Any] = []
        for rank, device in enumerate(s.devices[1:], 1):
            process = start_child(__name__)
            self.processes.append(process)
            self._send(process, (type(method), s, device, method.spec, meeting, rank))
        _join(method, meeting, 0, len(s.devices))

    def _send(self, process: Any, message: object) -> None:
        try:
            process.stdin.write(cloudpickle.dumps(message))
            process.stdin.flush()
        except OSError:
            raise RunFailed("the process of another device has ended") from None

    def update(self) -> None:
        """Send what collecting or a resume has changed. Seeds come from the run's own generator."""
        state = self.method.state_dict()
        learning = [name for name, part in self.method.parts() if isinstance(part, Optimiser)]
        state["training"] = {name: state["training"][name] for name in learning}
        state = {key: state[key] for key in ("weights", "values", "training")}
        for process in self.processes:
            self._send(process, (_on_cpu(state), int(torch.randint(2**31, ()))))

    def share(self, rows: Batch) -> Batch:
        """Deals sequences [T, B, ...] out, and returns this process's own."""
        count = len(self.processes) + 1
        own, *others = (
            {k: v[:, i::count].contiguous() for k, v in rows.items()} for i in range(count)
        )
        for process, share in zip(self.processes, others, strict=True):
            self._send(process, share)
        return own

    def close(self) -> None:
        for process in self.processes:
            process.kill()
            process.communicate()
        dist.destroy_process_group()
        self.folder.cleanup()


def _serve() -> None:
    become_child()
    kind, settings, device, spec, meeting, rank = pickle.load(sys.stdin.buffer)
    torch.set_num_threads(settings.threads)
    exact_convolutions()
    method = kind(settings.replace(device=device), spec)
    method.settings = settings
    _join(method, meeting, rank, len(settings.devices))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        if isinstance(message := pickle.load(sys.stdin.buffer), dict):
            method.update(message)
        else:
            method.load_state_dict(message[0])
            randomness.seed_all(message[1])


if __name__ == "__main__":
    _serve()
