"""The global generators of Python, NumPy and torch: seeded, saved, and set aside.

Training draws from the global generators, so that a user's own `torch.randn` repeats and
resumes too. Whatever only looks at a run swaps in a `Randomness` of its own.
"""

import random
from typing import Any

import numpy as np
import torch


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)


def get_state() -> dict[str, Any]:
    return {"python": random.getstate(), "numpy": np.random.get_state()} | _torch_state()


def set_state(state: dict[str, Any]) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    _set_torch_state(state)


def _torch_state() -> dict[str, Any]:
    cuda = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return {"torch": torch.get_rng_state(), "cuda": cuda}


def _set_torch_state(state: dict[str, Any]) -> None:
    torch.set_rng_state(state["torch"])
    if state["cuda"]:
        torch.cuda.set_rng_state_all(state["cuda"][: torch.cuda.device_count()])


class Randomness:
    """Inside `with`, the global generators are this object's; outside, nothing has moved."""

    def __init__(self, seed: int):
        self._seed = seed
        self._own: dict[str, Any] | None = None

    def __enter__(self) -> None:
        self._outside = get_state()
        if self._own is None:
            seed_all(self._seed)
        else:
            set_state(self._own)

    def __exit__(self, *_: object) -> None:
        self._own = get_state()
        set_state(self._outside)


class TorchRandomness(Randomness):
    """For code that draws from torch alone. Swapping the others takes as long as a decision."""

    def __enter__(self) -> None:
        self._outside = _torch_state()
        if self._own is None:
            torch.manual_seed(self._seed)
        else:
            _set_torch_state(self._own)

    def __exit__(self, *_: object) -> None:
        self._own = _torch_state()
        _set_torch_state(self._outside)
