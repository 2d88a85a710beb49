"""Noting every kernel that one call runs, and the memory that each reads and writes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from rlnb.nn import speed

LARGEST = 2**29  # bytes of results. Beyond these, the time is the kernels' own.


class NotRepeatable(Exception):
    """The message says why a call has to run as it is written."""


def each(work: Callable[[Any], Any], nest: Any, kind: type = Tensor) -> Any:
    """A copy of nested dicts, lists and tuples, with `work` done on everything of one `kind`."""
    if isinstance(nest, kind):
        return work(nest)
    if type(nest) is dict:
        return {key: each(work, item, kind) for key, item in nest.items()}
    if type(nest) in (list, tuple):
        return type(nest)([each(work, item, kind) for item in nest])
    return nest


def leaves(nest: Any, kind: type = Tensor) -> list[Any]:
    found: list[Any] = []
    each(found.append, nest, kind)
    return found


@dataclass(eq=False)
class Buffer:
    """The memory behind some tensors. If no kernel `made` it, it was there before the call."""

    storage: torch.UntypedStorage | None
    size: int
    made: bool
    tensors: dict["View", Tensor] = field(default_factory=dict)


class View(NamedTuple):
    """Where a tensor lies."""

    buffer: Buffer
    dtype: torch.dtype
    offset: int
    shape: torch.Size
    stride: tuple[int, ...]

    def tensor(self) -> Tensor:
        if self not in (made := self.buffer.tensors):
            storage: Any = self.buffer.storage
            made[self] = torch.empty(0, dtype=self.dtype).set_(storage, *self[2:])
        return made[self]


class Call(NamedTuple):
    """One kernel, with a `View` for each tensor."""

    kernel: Any
    args: Any
    kwargs: Any
    result: Any
    reads: list[Buffer]
    writes: list[Buffer]


class Undo:
    """Takes back what a trial did to memory, to the weights' gradients and to the generator."""

    def __init__(self, weights: Iterable[Tensor]):
        self.gradients = [(weight, weight.grad) for weight in weights]
        self.generator = torch.get_rng_state()
        self.copies: dict[torch.UntypedStorage, Any] = {}

    def keep(self, storage: torch.UntypedStorage) -> None:
        if storage not in self.copies:
            self.copies[storage] = storage.clone()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        for storage, copy in self.copies.items():
            storage.copy_(copy)
        for weight, gradient in self.gradients:
            weight.grad = gradient
        torch.set_rng_state(self.generator)


class Recorder:
    """`weights` are the tensors that may get a gradient."""

    def __init__(self, inputs: list[Tensor], weights: list[Tensor]):
        self.undo = Undo(weights)
        self.buffers = WeakKeyDictionary[Any, Buffer]()  # so results are freed as usual
        self.calls: list[Call] = []
        self.size, self.fault = 0, ""
        self.inputs = [self.view(tensor) for tensor in inputs]
        if len(self.buffers) < len(inputs):
            raise NotRepeatable("two of its arguments share their memory")

    @contextmanager
    def trial(self) -> Iterator[None]:
        """What runs inside is noted, and then taken back."""
        with self.undo, speed.watching(self._note):
            yield
            self.gradients = [
                (weight, each(self.view, weight.grad))
                for weight, before in self.undo.gradients
                if weight.grad is not before
            ]
        earlier = (g.untyped_storage() for _, g in self.undo.gradients if g is not None)
        if any(storage in self.buffers for storage in earlier):
            self.fault = "it uses the gradients of an earlier call"
        if self.fault:
            raise NotRepeatable(self.fault)

    def view(self, tensor: Tensor, made: bool = False) -> View:
        if (storage := tensor.untyped_storage()) not in self.buffers:
            self.buffers[storage] = Buffer(None if made else storage, storage.nbytes(), made)
            self.size += made * storage.nbytes()
        place = tensor.dtype, int(tensor.storage_offset()), tensor.shape, tensor.stride()
        return View(self.buffers[storage], *place)

    def _note(self, kernel: Any, args: Any, kwargs: Any) -> Any:
        if speed.only_views(kernel):
            return kernel(*args, **kwargs)
        written = [t for t in leaves(speed.written_by(kernel, args, kwargs)) if _is_plain(t)]
        changed = [self.view(tensor).buffer for tensor in written]
        for buffer in changed:
            if buffer.storage is not None:
                self.undo.keep(buffer.storage)
        result = kernel(*args, **kwargs)
        if speed.reads_values(kernel, args):
            self.fault = "numbers pass between its tensors and Python"
        elif not all(map(_is_plain, leaves((args, kwargs, result)))):
            self.fault = "it has tensors of an unusual kind"
        elif self.size > LARGEST:
            self.fault = "it is too large to gain by it"
        if not self.fault:
            args, kwargs = given = each(self.view, (args, kwargs))
            found = each(partial(self.view, made=True), result)
            reads, makes = ([view.buffer for view in leaves(x, View)] for x in (given, found))
            self.calls.append(Call(kernel, args, kwargs, found, reads, changed + makes))
        return result


def _is_plain(tensor: Tensor) -> bool:
    is_dense = type(tensor) in (Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    return is_dense and tensor.is_cpu and not (tensor.is_complex() or tensor.is_neg())
