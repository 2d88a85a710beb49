"""What exists only for speed. The compiler's options are the one private part of torch in rlnb."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch


def keep_freed_memory() -> None:
    """glibc gives large freed blocks back to the system, which then has to clear them again in
    every update. Once it has freed one block of up to 32 MB, it keeps those that are smaller."""
    torch.empty(31 * 2**20, dtype=torch.uint8)


def compiled(function: Callable[..., Any], short: bool = True) -> Callable[..., Any]:
    """Give it a whole update, optimiser and all: a compiled call costs as much as a few layers.

    A `short` one also has its kernels called from C++. A long one would be a huge C++ function.
    """
    config = torch._dynamo.config
    config.trace_autograd_ops = True
    config.recompile_limit = config.accumulated_recompile_limit  # each new network counts as one
    torch.compiler.config.dynamic_sources = r".*\.env_steps"  # or each value is compiled by itself
    # One of the patterns fails on indexing by a permutation.
    options: dict[str, Any] = {"pattern_matcher": False}
    options["cpp_wrapper"] = short and not torch.cuda.is_available()  # tried only on a CPU
    return torch.compile(function, dynamic=False, options=options)


def uncompiled(wanted: bool) -> AbstractContextManager[Any]:
    """Inside, compiled functions run as they are written."""
    return torch.compiler.set_stance("force_eager") if wanted else nullcontext()
