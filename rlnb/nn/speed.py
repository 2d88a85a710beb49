"""What exists only for speed. Every use of a private part of torch is in this file."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import reduce
from typing import Any

import torch
from torch import Tensor


def total_norm(tensors: list[Tensor]) -> Tensor:
    """`torch.nn.utils.get_total_norm`, without its sorting by device and type."""
    if torch.compiler.is_compiling():
        return reduce(torch.add, (tensor.square().sum() for tensor in tensors)).sqrt()
    return torch.linalg.vector_norm(torch.stack(torch._foreach_norm(tensors)))


def adam_step(
    parameters: list[Tensor],
    gradients: list[Tensor],
    divisor: Tensor,
    moments: list[tuple[Tensor, Tensor, Tensor]],
    rate: Tensor,
    betas: tuple[float, float],
    eps: float,
    weight_decay: float,
) -> None:
    """Adam on `gradients / divisor`. `moments` are each one's mean, square and age.

    Torch's kernel is called directly: the public way adds up to a tenth to a small run's time, and
    crashes when compiled with a C++ wrapper. The compiler gets the step written out instead.
    """
    if torch.compiler.is_compiling():
        for parameter, raw, (mean, square, age) in zip(parameters, gradients, moments, strict=True):
            gradient = raw / divisor + weight_decay * parameter
            age.add_(1)
            mean.lerp_(gradient, 1 - betas[0])
            square.lerp_(gradient**2, 1 - betas[1])
            spread = (square / (1 - betas[1] ** age)).sqrt() + eps
            parameter.sub_(rate.float() / (1 - betas[0] ** age) * mean / spread)
        return
    means, squares, ages = map(list, zip(*moments, strict=True))
    if divisor.ndim:  # one for each copy of a stacked network, which the kernel cannot take
        gradients = [gradient / divisor for gradient in gradients]
    torch._foreach_add_(ages, [torch.ones_like(ages[0])] * len(ages))  # faster than a plain 1
    torch._fused_adam_(
        *(parameters, gradients, means, squares, [], ages),
        lr=rate.item(),
        beta1=betas[0],
        beta2=betas[1],
        weight_decay=weight_decay,
        eps=eps,
        amsgrad=False,
        maximize=False,
        grad_scale=None if divisor.ndim else divisor,
    )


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
