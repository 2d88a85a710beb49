"""The user's code as it stands in memory, with every value that it can reach.

Functions are taken by their bytecode. Any other object is taken by value, through the protocol
by which pickle copies it, so a new kind of object needs no new case here.
"""

import enum
import functools
import hashlib
import random
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel

from rlnb.runs import bytecode, snapshots
from rlnb.runs.files import digest
from rlnb.runs.fingerprint import CODE
from rlnb.runs.ownership import is_users, is_users_import
from rlnb.runs.settings import Settings

MOST_FIELDS = 50  # a larger dict is data, and one part
_ATOMS = (type(None), bool, int, float, complex, str)
_LAZY = ("_np_random", "low_repr", "high_repr")  # a space sets these when first sampled or printed
_UNSET = object()


class _Opaque(Exception):
    """Pickle cannot copy this object. It is an open file, say, or a lock."""


def _library_name(thing: Any) -> str:
    module = str(getattr(thing, "__module__", ""))
    if module.startswith("rlnb."):  # its files may move from one release to the next
        module = "rlnb"
    return f"{module}:{getattr(thing, '__qualname__', thing.__name__)}"


def _is_installed(kind: type) -> bool:
    return not is_users(kind) and kind is not SimpleNamespace


def _seed_of(generator: Any) -> int | None:
    """Where NumPy remembers it. A generator that was given none has a huge one, new each time."""
    seeds = getattr(getattr(generator, "bit_generator", None), "seed_seq", None)
    seed = getattr(seeds, "entropy", None)
    return seed if isinstance(seed, int) and seed < 2**64 else None


class Inventory:
    """`parts` has a short hash for each function, and for each variable or field that one reads.

    `restore()` puts those values back as they were, after the code has been tried out.
    """

    def __init__(self, roots: Mapping[str, Any]):
        self.parts: dict[str, str] = {}
        self.words: set[str] = set()  # every name and text in the code
        self.has_users_code = False
        self._undo: list[snapshots.Undo] = []
        self._rewind: list[snapshots.Undo] = []  # of random generators
        self._names: dict[Any, str] = {}  # of the functions and classes met so far
        self._modules: list[ModuleType] = []
        self._open: set[int] = set()  # being described; an object may hold itself
        self._inside_library = False
        for name, root in roots.items():
            self.add(name, root)

    def add(self, name: str, value: Any) -> None:
        self._add(name, value)
        # Of a module, only what some code names counts. That may name more.
        while waiting := list(self._unread_attributes()):
            for module, word in waiting:
                self._names[module, word] = word
                self._add_entry(f"{module.__name__}.{word}", module, word)

    def functions(self) -> list[FunctionType]:
        return [thing for thing in self._names if isinstance(thing, FunctionType)]

    def classes(self) -> list[type]:
        return [thing for thing in self._names if isinstance(thing, type)]

    def restore(self, generators: bool = True) -> None:
        for undo in [*self._undo, *(self._rewind if generators else [])]:
            undo()

    def _unread_attributes(self) -> Iterator[tuple[ModuleType, str]]:
        for module in self._modules:
            for word in sorted(self.words & vars(module).keys()):
                if (module, word) not in self._names and not word.startswith("__"):
                    yield module, word

    def _record(self, name: str, description: Any, ending: str = "") -> str:
        """Namesakes are numbered. A class that was defined again unchanged adds nothing."""
        mark, free, number = digest(description)[:12], name + ending, 1
        while self.parts.setdefault(free, mark) != mark:
            number += 1
            free = f"{name}#{number}{ending}"
        return free

    def _add(self, name: str, value: Any) -> None:
        """Each field is a part of its own, so that a log does not hide a constant beside it."""
        fields = self._fields(value)
        if fields is None or id(value) in self._open:
            self._record(name, self._describe(value))
            return
        self._open.add(id(value))
        self._undo.append(snapshots.of_container(fields))
        self._record(name, [self._describe(type(value)), list(fields)])
        for field, inner in list(fields.items()):
            self._add(f"{name}.{field}", inner)
        self._open.remove(id(value))

    def _fields(self, value: Any) -> dict[str, Any] | None:
        if type(value) is dict:
            named = len(value) <= MOST_FIELDS and all(type(key) is str for key in value)
            return value if named else None
        kind = type(value)
        plain = all(base is object or not _is_installed(base) for base in kind.__mro__)
        return (
            vars(value)
            if plain and kind.__dictoffset__ and not hasattr(kind, "__slots__")
            else None
        )

    def _add_entry(self, name: str, holder: Any, key: str) -> None:
        """An entry of a dict of globals, or an attribute of a class or module."""
        entries = holder if isinstance(holder, dict) else vars(holder)
        self._undo.append(snapshots.of_variable(holder, key))
        if key in entries:
            self._add(name, entries[key])

    # Code

    def _function(self, function: FunctionType) -> str:
        if function in self._names:
            return self._names[function]
        code, self.has_users_code = function.__code__, True
        name = self._names[function] = self._record(
            code.co_qualname, bytecode.instructions(code), CODE
        )
        for inner in bytecode.nested(code):
            self.words |= {*inner.co_names, *(c for c in inner.co_consts if isinstance(c, str))}
        owner = name.removesuffix(CODE)
        for variable in bytecode.global_names(code):
            self._add_entry(f"{variable} in {owner}", function.__globals__, variable)
        for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                if variable != "__class__":
                    self._undo.append(snapshots.of_cell(cell))
                    self._add(f"{variable} in {owner}", cell.cell_contents)
        defaults = dict(enumerate(function.__defaults__ or ())) | (function.__kwdefaults__ or {})
        for place, value in defaults.items():
            self._add(f"default {place} of {owner}", value)
        for attribute in vars(function).keys() - {"__signature__"}:
            self._add_entry(f"{owner}.{attribute}", vars(function), attribute)
        for module, taken, dots in bytecode.imports(code):
            if dots or is_users_import(module):
                with suppress(Exception):  # the code itself will meet that fault, if it gets there
                    self._describe(__import__(module, function.__globals__, None, taken, dots))
        return name

    def _class(self, kind: type) -> str:
        if kind in self._names:
            return self._names[kind]
        name = self._names[kind] = kind.__name__
        self.has_users_code = True
        own = [base for base in kind.__mro__ if is_users(base)]
        parents = (parent for base in own for parent in base.__bases__ if not is_users(parent))
        self._record(f"class {name}", list(dict.fromkeys(map(_library_name, parents))))
        hidden: set[str] = set()
        for base in own:
            self._undo.append(snapshots.of_attribute_names(base))
            for key, value in list(vars(base).items()):
                is_code = isinstance(value, FunctionType | property | staticmethod | classmethod)
                # The values of settings are compared one by one, elsewhere.
                is_data = not key.startswith(("__", "_abc_")) and not issubclass(base, BaseModel)
                if key not in hidden and (is_code or is_data):
                    self._add_entry(f"{base.__name__}.{key}", base, key)
                    if isinstance(value, FunctionType) and "super" not in value.__code__.co_names:
                        hidden.add(key)
        return name

    # Values

    def _describe(self, thing: Any) -> Any:
        """`thing` as JSON. The user's functions and classes in it become parts of their own."""
        if type(thing) in _ATOMS:
            if type(thing) is str and len(thing) < 100:
                self.words.add(thing)
            return repr(thing)
        if id(thing) in self._open:
            return "itself"
        self._open.add(id(thing))
        try:
            found = self._describe_code(thing)
            return self._describe_data(thing) if found is _UNSET else found
        finally:
            self._open.remove(id(thing))

    def _describe_code(self, thing: Any) -> Any:
        if isinstance(thing, ModuleType):
            if is_users(thing) and thing not in self._modules:
                self._modules.append(thing)
            return thing.__name__
        if isinstance(thing, type | FunctionType) and is_users(thing):
            outer, self._inside_library = self._inside_library, False
            opened, self._open = self._open, set()
            name = self._class(thing) if isinstance(thing, type) else self._function(thing)
            self._inside_library, self._open = outer, opened
            return name.removesuffix(CODE)
        if isinstance(thing, type):
            return _library_name(thing)
        if isinstance(thing, FunctionType):  # it may be a library's wrapper around the user's code
            if "__wrapped__" in vars(thing):
                return self._describe(vars(thing)["__wrapped__"])
            return [_library_name(thing), *map(self._describe, snapshots.closed_over(thing))]
        if isinstance(thing, MethodType):
            return self._describe((thing.__func__, thing.__self__))
        if isinstance(thing, BuiltinFunctionType):  # torch.tanh, or a list's own append
            owner = (
                thing.__self__ if isinstance(thing.__self__, list | dict | set | deque) else None
            )
            return [thing.__module__, thing.__name__, self._describe(owner)]
        if isinstance(thing, staticmethod | classmethod):
            return self._describe(thing.__func__)
        if isinstance(thing, property):
            return self._describe((thing.fget, thing.fset))
        if isinstance(thing, functools.cached_property):
            return self._describe(thing.func)
        wraps = callable(thing) and "__wrapped__" in getattr(thing, "__dict__", ())
        if wraps and not is_users(type(thing)):  # a cache or a compiler, whose state is no code
            return self._describe(thing.__wrapped__)
        return _UNSET

    def _describe_data(self, thing: Any) -> Any:
        if isinstance(thing, list | dict | set | deque):
            self._undo.append(snapshots.of_container(thing))
        if type(thing) in (list, tuple):
            return list(map(self._describe, thing))
        if type(thing) is dict:
            return [self._describe(pair) for pair in thing.items() if pair[0] not in _LAZY]
        if type(thing) in (set, frozenset):
            return sorted(map(self._describe, thing), key=str)
        if isinstance(thing, bytes | bytearray):
            return hashlib.sha256(thing).hexdigest()
        if isinstance(thing, enum.Enum):
            return self._describe((type(thing), thing.name, thing.value))
        if isinstance(thing, Settings):  # the run's own, seed and all
            return "settings"
        if isinstance(thing, np.random.Generator | np.random.RandomState | random.Random):
            self._rewind.append(snapshots.of_generator(thing))
            return ["a random generator", _seed_of(thing)]
        if (array := snapshots.array_of(thing)) is not None:
            self._undo.append(snapshots.of_array(thing))
            return [array.dtype.str, array.shape, self._describe(array.tobytes())]
        return self._describe_object(thing)

    def _describe_object(self, thing: Any) -> Any:
        """A library's object that pickle cannot copy whole, such as a logger's, is only named."""
        outer, kept = self._inside_library, len(self._undo)
        self._inside_library = _is_installed(type(thing))
        try:
            if isinstance(getattr(thing, "__dict__", None), dict):
                self._undo.append(snapshots.of_container(vars(thing)))
            return self._describe(self._reduced(thing))
        except (_Opaque, RecursionError):
            if outer:
                raise _Opaque from None
            del self._undo[kept:]
            self._inside_library = False
            own = None if _is_installed(type(thing)) else getattr(thing, "__dict__", None)
            return [self._describe(type(thing)), self._describe(own)]
        finally:
            self._inside_library = outer

    def _reduced(self, thing: Any) -> Any:
        """How to make `thing` again: a function, its arguments, a state, and any items."""
        if isinstance(thing, np.ufunc):
            return thing.__name__
        try:
            recipe = thing.__reduce_ex__(4)
        except Exception:
            raise _Opaque from None
        if isinstance(recipe, str):
            return recipe
        return *recipe[:3], *(tuple(items or ()) for items in recipe[3:5])
