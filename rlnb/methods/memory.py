"""Refusing, before any work, settings that cannot fit in memory."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

from rlnb.runs.errors import BadInput
from rlnb.runs.settings import Need


def available_bytes() -> int:
    """The machine's memory, or a container's share of it, of which psutil does not know."""
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        return min(int(Path("/sys/fs/cgroup/memory.max").read_text()), total)
    return total


def check_memory(needs: list[Need], device: torch.device) -> None:
    on_gpu = [need for need in needs if need.on_device and device.type == "cuda"]
    _refuse_excess([need for need in needs if need not in on_gpu], available_bytes(), "machine")
    if on_gpu:
        _refuse_excess(on_gpu, torch.cuda.mem_get_info(device)[1], "GPU")


def _refuse_excess(needs: list[Need], room: int, holder: str) -> None:
    if sum(need.size for need in needs) > room:
        parts = " and ".join(f"{need.size / 1e9:,.1f} GB for {need.purpose}" for need in needs)
        raise BadInput(
            f"These settings need about {parts}, and this {holder} has {room / 1e9:,.1f} GB. "
            f"Lower {max(needs).settings}."
        )
