"""Choosing a device that works, and the precision in which it computes."""

import os
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn

from rlnb.runs.errors import BadInput

_bfloat16 = ContextVar("bfloat16", default=False)


def fault_of(device: str) -> str | None:
    """Why a real product and its gradient cannot be computed there, if they cannot."""
    try:
        x = torch.ones(2, 2, device=device, requires_grad=True)
        with torch.enable_grad():
            torch.autograd.grad((x @ x).sum(), x)[0].sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).split(". ")[0].strip().splitlines()[0][:100]
    return None


def sees_gpu() -> bool:
    """Even one that this torch cannot use, but not one that was hidden on purpose."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and (torch.cuda.is_available() or bool(shutil.which("nvidia-smi")))


def choose_device(name: str) -> torch.device:
    if name == "auto":
        fault = fault_of("cuda") if sees_gpu() else ""
        if fault:
            advice = "Install a torch that is built for it, or set device to cpu."
            warnings.warn(f"The GPU cannot be used ({fault}). {advice}", stacklevel=1)
        return torch.device("cuda" if fault is None else "cpu")
    if fault := fault_of(name):
        raise BadInput(f"device = {name!r} does not work here ({fault}). Use cpu or auto.")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """In its hardware. Any CPU can imitate it, but slowly."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def precision(name: str, device: torch.device) -> Iterator[None]:
    """Sets the precision of every `Layers` that is called inside."""
    outer = _bfloat16.set(name == "bfloat16" or (name == "auto" and has_bfloat16(device)))
    try:
        yield
    finally:
        _bfloat16.reset(outer)


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    """The caller gets its own number back, whatever is set inside."""
    outer = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(outer)


def exact_convolutions() -> None:
    """Left alone, cuDNN adds up in any order, and rounds float32 to ten bits (TF32)."""
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = False


def eigh(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """`torch.linalg.eigh`, which has no kernel for Apple's GPUs."""
    values, vectors = torch.linalg.eigh(matrix.cpu() if matrix.is_mps else matrix)
    return values.to(matrix.device), vectors.to(matrix.device)


class Layers(nn.Sequential):
    """Mixed precision ends at its output, so memories, distributions and losses keep 32 bits."""

    def forward(self, x: Tensor) -> Tensor:
        if _bfloat16.get():
            with torch.autocast(x.device.type, torch.bfloat16):
                return super().forward(x).float()
        return super().forward(x)


def read_back(metrics: Mapping[str, list[Tensor]]) -> dict[str, float]:
    """The mean of each. They leave the device together, since every trip waits for it."""
    means = [torch.stack(values).mean() for values in metrics.values()]
    return dict(zip(metrics, torch.stack(means).tolist() if means else [], strict=True))
