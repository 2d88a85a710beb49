"""What exists only for speed. Every use of a private part of torch is in this file."""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode


def total_norm(tensors: list[Tensor]) -> Tensor:
    """`torch.nn.utils.get_total_norm`, without its sorting by device and type."""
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

    Torch's kernel is called directly: the public way adds up to a tenth to a small run's time.
    """
    means, squares, ages = map(list, zip(*moments, strict=True))
    # The kernel takes no divisor for each copy of a stacked network, and Apple's may ignore any.
    if divided := divisor.ndim > 0 or divisor.is_mps:
        gradients = [gradient / divisor for gradient in gradients]
    torch._foreach_add_(ages, [torch.ones_like(ages[0])] * len(ages))  # faster than a plain 1
    torch._fused_adam_(
        *(parameters, gradients, means, squares, [], ages),
        lr=rate if parameters[0].is_cpu else rate.item(),
        beta1=betas[0],
        beta2=betas[1],
        weight_decay=weight_decay,
        eps=eps,
        amsgrad=False,
        maximize=False,
        grad_scale=None if divided else divisor,
    )


def keep_freed_memory() -> None:
    """glibc gives large freed blocks back to the system, which then has to clear them again in
    every update. Once it has freed one block of up to 32 MB, it keeps those that are smaller."""
    torch.empty(31 * 2**20, dtype=torch.uint8)


# What a tape needs to know of torch's kernels


class watching(TorchDispatchMode):
    """Inside, `run(kernel, args, kwargs)` stands in for every kernel, the gradients' included."""

    def __init__(self, run: Callable[[Any, Any, Any], Any]):
        super().__init__()
        self.run = run

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would take seconds to import

    def __torch_dispatch__(self, kernel: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        profiler = sys.getprofile()
        sys.setprofile(None)
        try:
            return self.run(kernel, args, kwargs or {})
        finally:
            sys.setprofile(profiler)


@cache
def only_views(kernel: Any) -> bool:
    """Whether it computes nothing, and only gives another look at memory that is there."""
    name = kernel.overloadpacket.__name__
    is_view = kernel.is_view or torch.Tag.inplace_view in kernel.tags
    unsafe = name in ("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "unsafe_chunk")
    return (is_view or unsafe) and name not in ("lift_fresh", "resize_", "set_")


def reads_values(kernel: Any, args: Any) -> bool:
    """Whether values pass between Python and a tensor, or into the shape of a result."""
    if kernel is torch.ops.aten.lift_fresh.default:  # torch.tensor(...), of anything at all
        return True
    if kernel is torch.ops.aten.index.Tensor:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape, torch.Tag.inplace_view}
    return kernel.namespace != "aten" or not tags.isdisjoint(kernel.tags)


def has_hooks(weights: list[Tensor]) -> bool:
    """Whether any function waits for their gradients, or for every module's call."""
    own = any(weight._backward_hooks or weight._post_accumulate_grad_hooks for weight in weights)
    return own or bool(torch.nn.modules.module._has_any_global_hook())


def is_random(kernel: Any) -> bool:
    return torch.Tag.nondeterministic_seeded in kernel.tags


def used_by(kernel: Any, arguments: list[Any]) -> list[Any]:
    """Its `arguments`, unless it only takes a shape or a type from them."""
    name = kernel.overloadpacket.__name__
    return [] if name.endswith("_like") or name.startswith("new_") else arguments


def written_by(kernel: Any, args: Any, kwargs: Any) -> list[Any]:
    """The arguments that it writes into."""
    if "batch_norm" in kernel.name():  # which does not declare its running statistics
        return list(args[3:5])
    if not kernel._schema.is_mutable:
        return []
    declared = kernel._schema.arguments
    given = dict(zip((each.name for each in declared), args, strict=False)) | kwargs
    return [given.get(each.name) for each in declared if each.is_write]


def writing_to(result: Any, kernel: Any, args: Any, kwargs: Any) -> Callable[[], Any]:
    """The quickest call of `kernel` that leaves what it gives in the tensors `result`."""
    name, schema = kernel.overloadpacket.__name__, kernel._schema
    if name in ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"):
        return tuple
    if name in ("clone", "_to_copy"):
        return partial(result.copy_, args[0])
    if name in ("zeros", "zeros_like", "new_zeros", "ones", "ones_like", "new_ones"):
        return partial(result.fill_, 1) if "ones" in name else result.zero_
    if name in ("rand_like", "randn_like") and "generator" not in kwargs:
        return result.uniform_ if name == "rand_like" else result.normal_
    if name == "relu":
        return partial(torch.clamp_min, args[0], 0, out=result)
    if name == "_foreach_norm" and len(args) == 1 and not kwargs:
        pairs = zip(args[0], result, strict=True)
        norms = [partial(torch.linalg.vector_norm, each, out=own) for each, own in pairs]
        return lambda: [norm() for norm in norms]
    is_arithmetic = name.rstrip("_") in ("add", "sub", "mul", "div")
    if is_arithmetic and type(args[1]) in (int, float) and args[0].dtype == torch.float32:
        # Or the number would become this tensor in every call.
        args = args[0], torch.tensor(args[1], dtype=torch.float32), *args[2:]
    if schema.is_mutable and not schema.returns or schema.is_mutable and name.endswith("_"):
        direct = getattr(Tensor, name, None) if name in _IN_PLACE else None
        return partial(direct or kernel, *args, **kwargs)
    if name in _DIRECT and isinstance(result, Tensor):
        return partial(getattr(torch, name), *args, **kwargs, out=result)
    results = [result] if isinstance(result, Tensor) else result
    if (other := _with_out(kernel)) and all(isinstance(each, Tensor) for each in results):
        outs = [argument.name for argument in other._schema.arguments if argument.is_out]
        return partial(other._op, *args, **kwargs, **dict(zip(outs, results, strict=True)))

    def compute_and_copy() -> None:
        found = kernel._op(*args, **kwargs)
        for own, new in zip(results, [found] if isinstance(found, Tensor) else found, strict=True):
            if own is not None:
                own.copy_(new)

    return compute_and_copy if result is not None else partial(kernel._op, *args, **kwargs)


# Python's own bindings of these take the kernel's very arguments, and are quicker to call.
_DIRECT = {"add", "sub", "mul", "div", "neg", "exp", "log", "tanh", "sigmoid", "mm", "addmm", "cat"}
_DIRECT |= {"addcmul", "stack", "index_select", "where", "clamp", "bmm", "baddbmm", "lerp", "dot"}
_DIRECT |= {"cumsum", "gather", "minimum", "maximum", "abs", "expm1", "pow", "sqrt"}
_IN_PLACE = {"add_", "sub_", "mul_", "div_", "tanh_", "sigmoid_", "clamp_", "copy_", "relu_"}


@cache
def _with_out(kernel: Any) -> Any:
    """The form of a kernel that writes into given tensors, if it has one of its own."""
    name = kernel.overloadpacket.__name__
    if name.endswith("_loss") or name == "binary_cross_entropy":  # theirs resize what they get
        return None
    wanted = [(argument.name, argument.type) for argument in kernel._schema.arguments]
    for name in kernel.overloadpacket.overloads():
        other = getattr(kernel.overloadpacket, name)
        arguments = other._schema.arguments
        same = [(each.name, each.type) for each in arguments if not each.is_out] == wanted
        outs = sum(each.is_out and str(each.type) == "Tensor" for each in arguments)
        if same and outs == len(kernel._schema.returns) and torch.Tag.generated not in other.tags:
            return other
    return None
