"""Recorded kernels, pruned and bound to their memory, ready to be played."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from rlnb.nn import speed
from rlnb.nn.compiling.recorder import Buffer, Call, NotRepeatable, Recorder, View, each, leaves


class Tape:
    """What a `recorder` saw of a call that gave `result`."""

    def __init__(self, recorder: Recorder, result: Any):
        if not _holds_only_tensors(result):
            raise NotRepeatable("it returns something other than plain tensors")
        if any(view.buffer.storage in recorder.undo.copies for view in recorder.inputs):
            raise NotRepeatable("it writes into an argument")
        self.inputs, outputs = recorder.inputs, each(recorder.view, result)
        self.places = [(0, view.offset) for view in self.inputs]
        kept = {view.buffer for view in leaves((outputs, recorder.gradients), View)}
        once, calls = _split_off_constants(_without_unused(recorder.calls, kept))
        kept |= {buffer for call in once for buffer in call.writes}
        _allocate(once + calls, kept)
        self.changed = list(recorder.undo.copies)  # the memory from before that it writes into
        self.gradients = each(View.tensor, recorder.gradients, View)
        for call in once:
            _bound(call)()
        self.kernels = [_bound(call) for call in calls]
        self.outputs = each(View.tensor, outputs, View)

    def play(self, inputs: list[Tensor]) -> Any:
        """`inputs` are shaped and strided like those of the recording."""
        with torch.inference_mode():  # which skips the most of torch's bookkeeping
            for index, tensor in enumerate(inputs):
                if (place := (tensor.data_ptr(), tensor.storage_offset())) != self.places[index]:
                    self.places[index] = place  # type: ignore[assignment]
                    _move(self.inputs[index], tensor)
            for kernel in self.kernels:
                kernel()
        for weight, gradient in self.gradients:
            weight.grad = gradient
        return each(Tensor.clone, self.outputs)


def _move(recorded: View, tensor: Tensor) -> None:
    """Point all views of a recorded argument at this one."""
    storage, shift = tensor.untyped_storage(), tensor.storage_offset() - recorded.offset
    for view, own in recorded.buffer.tensors.items():
        own.set_(storage, view.offset + shift, view.shape, view.stride)


def _holds_only_tensors(result: Any) -> bool:
    if type(result) in (dict, list, tuple):
        return all(map(_holds_only_tensors, result.values() if type(result) is dict else result))
    if isinstance(result, Tensor):
        return not result.requires_grad
    return result is None or isinstance(result, int | float | str)


def _without_unused(calls: list[Call], kept: set[Buffer]) -> list[Call]:
    """A kernel counts if it draws random numbers, or writes what is kept or read later."""
    needed, found = set(kept), []
    for call in reversed(calls):
        writes = (b for b in call.writes if b.size)
        if speed.is_random(call.kernel) or any(b in needed or not b.made for b in writes):
            needed.update(speed.used_by(call.kernel, call.reads))
            found.append(call)
    return found[::-1]


def _split_off_constants(calls: list[Call]) -> tuple[list[Call], list[Call]]:
    """Those that give the same in every call, such as a tensor of ones; and the rest."""
    times_written = Counter(buffer for call in calls for buffer in call.writes)
    constant: set[Buffer] = set()
    once, rest = [], []
    for call in calls:
        is_fixed = constant.issuperset(speed.used_by(call.kernel, call.reads))
        stays = all(buffer.made and times_written[buffer] == 1 for buffer in call.writes)
        if is_fixed and stays and not speed.is_random(call.kernel):
            constant.update(call.writes)
            once.append(call)
        else:
            rest.append(call)
    return once, rest


def _allocate(calls: list[Call], kept: set[Buffer]) -> None:
    """Write each result over one that is no longer needed, so that it all stays in the cache."""
    uses = [list(dict.fromkeys(b for b in call.reads + call.writes if b.made)) for call in calls]
    last_use = {buffer: index for index, used in enumerate(uses) for buffer in used}
    free: dict[int, list[Any]] = defaultdict(list)
    for buffer in kept:
        if buffer.made:
            buffer.storage = torch.UntypedStorage(buffer.size)
    for index, used in enumerate(uses):
        for buffer in used:
            if buffer.storage is None:
                spare = free[buffer.size]
                buffer.storage = spare.pop() if spare else torch.UntypedStorage(buffer.size)
        for buffer in used:
            if last_use[buffer] == index and buffer not in kept:
                free[buffer.size].append(buffer.storage)


def _bound(call: Call) -> Callable[[], Any]:
    args, kwargs, result = each(View.tensor, (call.args, call.kwargs, call.result), View)
    return speed.writing_to(result, call.kernel, args, kwargs)
