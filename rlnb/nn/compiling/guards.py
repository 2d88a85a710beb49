"""All that a call reads outside its tensors, so that a change is noticed.

Only what is known to be harmless passes. Anything else makes the call run as it is written.
"""

import builtins
import enum
import gc
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from itertools import chain, repeat
from logging import Logger
from operator import call, is_
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlnb.nn import speed
from rlnb.nn.compiling.recorder import NotRepeatable
from rlnb.runs.ownership import is_users

_PURE = {"torch", "math", "builtins", "functools", "itertools", "operator", "contextlib", "typing"}
_PURE |= {"collections", "dataclasses", "abc", "numpy"}
_PURE_IN_C = _PURE | {f"_{name}" for name in (*_PURE, "contextvars")}
# These reach outside the call, look things up by names that cannot be seen, or read values.
_FORBIDDEN = {"print", "open", "input", "breakpoint", "eval", "exec", "globals", "vars", "getattr"}
_FORBIDDEN |= {"random", "attrgetter", "__dict__", "numpy", "tolist", "data_ptr", "from_dlpack"}
_FORBIDDEN |= {"manual_seed", "set_rng_state", "get_rng_state", "fork_rng", "Generator", "save"}
_FORBIDDEN |= {"environ", "requires_grad_", "register_hook", "hasattr", "data", "tensor_split"}
_OF_A_MODULE = ("training", "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "forward")
_FIXED = (type(None), int, float, str, bytes, range, slice, enum.Enum, np.generic, frozenset)
_FIXED_IN_TORCH = (torch.dtype, torch.device, torch.Size, torch.memory_format, torch.no_grad)
_ABSENT, _MOST = object(), 20_000


def _package(name: object) -> str:
    return str(name).partition(".")[0]


class Reads:
    """The Python code that ran, torch's own aside, and each one's global names."""

    def __init__(self) -> None:
        self.code: dict[CodeType, dict[str, Any]] = {}
        self.fault = ""

    @contextmanager
    def watching(self) -> Iterator[None]:
        collecting = gc.isenabled()
        gc.disable()  # its callbacks and finalisers would pass for the function's own calls
        sys.setprofile(self._note)
        try:
            yield
        finally:
            sys.setprofile(None)
            if collecting:
                gc.enable()

    def _note(self, frame: FrameType, event: str, called: Any) -> None:
        module = frame.f_globals.get("__name__")
        if event == "call" and _package(module) not in _PURE and module not in _MACHINERY:
            if frame.f_code is not Logger.getEffectiveLevel.__code__:  # torch's backward asks it
                self.code[frame.f_code] = frame.f_globals
        elif event == "c_call" and module not in _MACHINERY:
            owner = getattr(called, "__self__", None)
            if isinstance(owner, Tensor):
                harmful = called.__name__ in ("numpy", "tolist")
            else:
                origin = called.__module__ or type(owner).__module__
                harmful = frame.f_code in self.code and _package(origin) not in _PURE_IN_C
            if harmful or called is builtins.print:
                self.fault = f"it calls {called.__name__}"

    def names(self) -> set[str]:
        return {name for code in self.code for name in code.co_names}


_MACHINERY = {__name__, "rlnb.nn.compiling.compiled", "rlnb.nn.speed"}


class Guards:
    """A snapshot of whatever the code of `reads` can reach, by its names, from `roots`."""

    def __init__(self, roots: Iterable[Any], reads: Reads):
        self.reads, self.names = reads, reads.names()
        if reads.fault or (used := self.names & _FORBIDDEN):
            raise NotRepeatable(reads.fault or f"it uses {min(used)}")
        self.tensors: list[Tensor] = []
        self.homes: list[Any] = []  # `keys` are looked up in these
        self.keys: list[str] = []
        self.sized: dict[int, Any] = {}  # a new entry in one of these may hide another
        self.containers: list[Any] = []
        self.others: list[Callable[[], Any]] = [torch.is_grad_enabled, torch.get_num_threads]
        self.others += [torch.get_default_dtype, partial(torch.is_autocast_enabled, "cpu")]
        self.reached: set[CodeType] = set()
        waiting, self.seen = list(roots), dict[int, Any]()
        for code, home in reads.code.items():
            waiting += self._entries(home, code.co_names)
        while waiting:
            if id(thing := waiting.pop()) not in self.seen:
                self.seen[id(thing)] = thing
                waiting += self._parts_of(thing)
            if len(self.seen) > _MOST:
                raise NotRepeatable("it reaches too many objects")
        for code in reads.code.keys() - self.reached:  # such as a hook on a tensor
            raise NotRepeatable(f"it calls {code.co_qualname} in a way that cannot be followed")
        self.weights = [t for t in self.tensors if isinstance(t, nn.Parameter) or _is_trained(t)]
        if speed.has_hooks(self.weights):
            raise NotRepeatable("there is a hook on a weight, or on all modules")
        self.others.append(partial(speed.has_hooks, self.weights))
        self.objects, self.values = list(self._objects()), self._values()

    def hold(self) -> bool:
        return self._values() == self.values and all(map(is_, self._objects(), self.objects))

    def _objects(self) -> Iterator[Any]:
        named = map(dict.get, self.homes, self.keys, repeat(_ABSENT))
        return chain(named, *self.containers)

    def _values(self) -> list[Any]:
        return [
            *map(len, self.sized.values()),
            *map(Tensor.data_ptr, self.tensors),
            *[weight.requires_grad + 2 * (weight.grad is None) for weight in self.weights],
            *map(call, self.others),
        ]

    def _entries(self, home: Any, names: Iterable[str]) -> list[Any]:
        found = [name for name in names if name in home]
        self.sized[id(home)] = home
        if type(home) is dict:
            self.homes += [home] * len(found)
            self.keys += found
        else:  # a class's
            self.others += [partial(home.get, name) for name in found]
        return [home[name] for name in found]

    def _parts_of(self, thing: Any) -> list[Any]:
        if isinstance(thing, _FIXED + _FIXED_IN_TORCH):
            return []
        if isinstance(thing, Tensor):
            if not thing.is_cpu:
                raise NotRepeatable("it does not run on the CPU")
            self.tensors.append(thing)
            return []
        if isinstance(thing, dict | list | tuple | set | deque):
            views = [thing, thing.values()] if isinstance(thing, dict) else [thing]
            if not isinstance(thing, tuple):
                self.sized[id(thing)] = thing
                self.containers += views if thing else []
            own = self._attributes(thing) if is_users(type(thing)) else [type(thing)]
            return [*chain(*views), *own]
        if isinstance(thing, np.ndarray) and thing.size <= 1000 and thing.dtype != object:
            self.others.append(thing.tobytes)
            return []
        if isinstance(thing, ContextVar):
            self.others.append(thing.get)
            return []
        if isinstance(thing, CodeType):
            self.reached.add(thing)
            return [inner for inner in thing.co_consts if isinstance(inner, CodeType)]
        if isinstance(thing, FunctionType):
            if thing.__code__ not in self.reads.code and not hasattr(thing, "__wrapped__"):
                return []
            cells = [cell for cell in thing.__closure__ or () if cell != CellType()]
            self.others += [partial(_mark_of, cell) for cell in cells]
            own = [thing.__code__, thing.__defaults__, thing.__kwdefaults__, vars(thing) or None]
            return [*(cell.cell_contents for cell in cells), *own]
        if isinstance(thing, MethodType):
            return [thing.__self__, thing.__func__]
        if isinstance(thing, partial):
            return [thing.func, thing.args, thing.keywords]
        if isinstance(thing, property | cached_property | staticmethod | classmethod):
            return [getattr(thing, name, None) for name in ("fget", "func", "__func__")]
        if isinstance(thing, BuiltinFunctionType) and thing.__self__ is not None:
            return [thing.__self__]
        return self._attributes(thing)

    def _attributes(self, thing: Any) -> list[Any]:
        if isinstance(thing, ModuleType):
            if _package(thing.__name__) in _PURE_IN_C:
                return []
            if not (is_users(thing) or _package(thing.__name__) == "rlnb"):
                raise NotRepeatable(f"it uses {thing.__name__}")
            return self._entries(vars(thing), self.names)
        if isinstance(thing, type):
            own = [base for base in thing.__mro__ if _package(base.__module__) not in _PURE]
            ran = {code.co_name for code in self.reads.code} | {"__new__"}
            found = self._entries(vars(thing), self.names | ran) if thing in own else []
            return found + own
        kind = type(thing)
        if isinstance(thing, nn.Module):  # torch's own code may read any setting of its layers
            names = self.names | {*_OF_A_MODULE}
            if any(_package(b.__module__) == "torch" for b in kind.__mro__[:-2]):
                names |= {name for name in vars(thing) if not name.startswith("_")}
            members = thing._modules, thing._parameters, thing._buffers
            return [kind, *self._entries(vars(thing), names), *filter(None, members)]
        if kind.__module__ == "typing" or kind.__name__ in _DESCRIPTORS:
            return []
        if not hasattr(thing, "__dict__") or _package(kind.__module__) in _PURE:
            raise NotRepeatable(f"it uses a {kind.__name__}")
        return [kind, *self._entries(vars(thing), self.names)]


_DESCRIPTORS = {"builtin_function_or_method", "_tuplegetter", "ufunc", "wrapper_descriptor"}
_DESCRIPTORS |= {"GenericAlias", "UnionType"}


def _is_trained(tensor: Tensor) -> bool:
    return tensor.requires_grad and tensor.is_leaf


def _mark_of(cell: Any) -> int:
    """`seen` keeps the object that was there alive, so no other gets its id."""
    return id(cell.cell_contents)
