"""When a function is recorded, when its tape is played, and how the tape is held to account."""

import sys
import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from rlnb.nn.compiling.guards import Guards, Reads
from rlnb.nn.compiling.recorder import NotRepeatable, Recorder, Undo, each
from rlnb.nn.compiling.tape import Tape
from rlnb.runs.errors import RunFailed

SHAPES = 6  # of arguments, that each get a tape
PLAYS_THAT_PAY = 50  # for one recording
CHECK_EVERY = 500  # plays


@dataclass
class _Take:
    """What is known of the calls with one shape of arguments."""

    calls: int = 0
    plays: int = 0
    unsettled: bool = False  # the last call changed an object, as by filling a cache
    reads: Reads = field(default_factory=Reads)
    tape: Tape | None = None
    guards: Guards | None = None


class Compiled:
    """Gives what `function` gives, bit for bit, and has its effects on tensors and generators.

    It is recorded once it has been called `wait` times, and again if anything changes that it
    reads. If it does what a tape cannot repeat, it runs as it is written, and `fault` says why.
    """

    def __init__(self, function: Callable[..., Any], wait: int = 8):
        self.function, self.wait, self.fault = function, wait, ""
        self.takes: dict[Hashable, _Take] = {}
        self.recordings = self.plays = 0

    def __call__(self, *args: Any, **named: Any) -> Any:
        # A debugger or a profiler wants to see the Python, and so does an outer recording.
        if self.fault or named or sys.gettrace() or sys.getprofile():
            return self.function(*args, **named)
        inputs: list[Tensor] = []
        others: list[Any] = []
        take = self._take(_shape_of(args, inputs, others))
        if take.tape and take.guards and take.guards.hold():
            take.plays += 1
            if take.plays % CHECK_EVERY == 1:
                return self._check(take, take.tape, args, inputs)
            self.plays += 1
            return take.tape.play(inputs)
        take.calls, take.plays, take.tape, take.guards = take.calls + 1, 0, None, None
        if take.calls < self.wait:
            return self.function(*args)
        if take.calls == self.wait:
            with take.reads.watching():
                return self.function(*args)
        return self._record(take, args, inputs, others)

    def path(self) -> str:
        if self.plays and not self.fault:
            return "played from a recording"
        return f"run as written: {self.fault or 'it has not repeated often enough'}"

    def __reduce__(self) -> tuple[Any, ...]:
        """A tape is bound to this very memory, so a copy starts with none."""
        return Compiled, (self.function, self.wait)

    def _take(self, shape: Hashable) -> _Take:
        if take := self.takes.get(shape):
            return take
        if len(self.takes) >= SHAPES:
            del self.takes[min(self.takes, key=lambda other: self.takes[other].plays)]
        return self.takes.setdefault(shape, _Take())

    def _record(self, take: _Take, args: Any, inputs: list[Tensor], others: list[Any]) -> Any:
        """The call itself runs as it is written. If that changes nothing but tensors, it is safe
        to make once more, as a trial."""
        self.recordings += 1
        roots, known = [self.function, *others], len(take.reads.code)
        try:
            if self.recordings > SHAPES + self.plays / PLAYS_THAT_PAY:
                raise NotRepeatable("what it reads changes too often")
            guards = Guards(roots, take.reads)
        except NotRepeatable as reason:
            self._give_up(str(reason))
            return self.function(*args)
        with take.reads.watching():
            result = self.function(*args)
        try:
            if take.reads.fault:
                raise NotRepeatable(take.reads.fault)
            if not guards.hold():
                if take.unsettled:
                    raise NotRepeatable("it changes a Python object")
                take.unsettled = True
                return result
            take.unsettled = False
            own = {tensor.untyped_storage() for tensor in guards.tensors}
            if any(tensor.untyped_storage() in own for tensor in inputs):
                raise NotRepeatable("it reaches an argument by another name too")
            if len(take.reads.code) == known:  # or else the guards have missed the new code
                recorder = Recorder(inputs, guards.weights)
                with recorder.trial():
                    tried = self.function(*args)
                take.tape, take.guards = Tape(recorder, tried), guards
        except Exception as reason:  # whatever only a trial meets is no fault of the run's
            self._give_up(str(reason))
        return result

    def _check(self, take: _Take, tape: Tape, args: Any, inputs: list[Tensor]) -> Any:
        """Play the tape as a trial. The call then runs as it is written, and has to agree."""
        undo = Undo(weight for weight, _ in tape.gradients)
        for storage in tape.changed:
            undo.keep(storage)
        try:
            with undo:
                played = _outcome(tape, tape.play(inputs))
        except Exception:  # if the fault is real, the call itself shows where it is
            played = None
        result = self.function(*args)
        if _outcome(tape, result) != played:
            if take.plays > 1:
                raise RunFailed(
                    "the compiled code no longer computes what its source does, so the latest "
                    "updates may be wrong. Start the run again with compile = false"
                )
            self._give_up("its recording computes other numbers")
        return result

    def _give_up(self, reason: str) -> None:
        self.fault, self.takes = reason, {}


def _outcome(tape: Tape, result: Any) -> Any:
    """Checksums of all that a call gives and leaves behind."""
    memory = [torch.empty(0, dtype=torch.uint8).set_(storage) for storage in tape.changed]
    gradients = [weight.grad for weight, _ in tape.gradients]
    return each(_checksum, [result, memory, gradients, torch.get_rng_state()])


def _checksum(tensor: Tensor) -> tuple[torch.Size, int]:
    entries = tensor.detach().flatten().clone(memory_format=torch.contiguous_format)
    return tensor.shape, zlib.crc32(entries.view(torch.uint8).numpy().data)


def _shape_of(nest: Any, tensors: list[Tensor], others: list[Any]) -> Hashable:
    """All about arguments but the contents of their `tensors` and of their `others`."""
    if isinstance(nest, Tensor):
        tensors.append(nest)
        return nest.shape, nest.stride(), nest.dtype, nest.requires_grad, nest.is_cpu
    if type(nest) is dict:
        return tuple(nest), *[_shape_of(item, tensors, others) for item in nest.values()]
    if type(nest) in (list, tuple):
        return type(nest), *[_shape_of(item, tensors, others) for item in nest]
    if isinstance(nest, int | float | str):
        return type(nest).__name__, repr(nest)
    others.append(nest)  # the guards keep it alive, so no other object gets its id
    return id(nest)
