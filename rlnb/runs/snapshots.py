"""Remembering a value, to put it back in place later. Each `of_` function returns its undoing."""

import copy
import sys
from collections.abc import Callable
from contextlib import suppress
from types import CellType, FunctionType
from typing import Any

import numpy as np

Undo = Callable[[], None]
LARGEST_ARRAY = 10**8  # bytes; a larger one is a data set, and too dear to copy
_MISSING = object()


def of_container(container: Any) -> Undo:
    """A list, deque, set or dict. What it holds needs a snapshot of its own."""
    is_dict = isinstance(container, dict)
    before = list(container.items() if is_dict else container)

    def undo() -> None:
        container.clear()
        if is_dict:
            for key, value in before:
                container[key] = value
        else:
            (container.update if isinstance(container, set) else container.extend)(before)

    def changed() -> bool:
        now = container.values() if is_dict else container
        then = [value for _, value in before] if is_dict else before
        return len(now) != len(then) or any(a is not b for a, b in zip(now, then, strict=True))

    return lambda: undo() if changed() else None


def of_variable(holder: Any, name: str) -> Undo:
    """An entry of a dict of globals, or an attribute of a class or module. It may not exist yet."""
    entries = holder if isinstance(holder, dict) else vars(holder)
    before = entries.get(name, _MISSING)

    def undo() -> None:
        if entries.get(name, _MISSING) is before:
            return
        if isinstance(holder, type):
            setattr(holder, name, before)
        elif before is _MISSING:
            del entries[name]
        else:
            entries[name] = before

    return undo


def of_attribute_names(kind: type) -> Undo:
    before = set(vars(kind))

    def undo() -> None:
        for name in vars(kind).keys() - before:
            if not name.startswith("__"):
                delattr(kind, name)

    return undo


def of_cell(cell: CellType) -> Undo:
    before = cell.cell_contents
    return lambda: setattr(cell, "cell_contents", before)


def closed_over(function: FunctionType) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            values.append(cell.cell_contents)
    return values


def of_generator(generator: Any) -> Undo:
    source = getattr(generator, "bit_generator", generator)
    before = copy.deepcopy(source.__getstate__())
    return lambda: source.__setstate__(before)


def _is_tensor(thing: Any) -> bool:
    return "torch" in sys.modules and isinstance(thing, sys.modules["torch"].Tensor)


def array_of(thing: Any) -> np.ndarray | None:
    """The numbers in an array or a tensor, or None for anything else."""
    if _is_tensor(thing):
        values = thing.detach().cpu().to_dense()
        return (values.double() if values.is_floating_point() else values).numpy()
    return thing if isinstance(thing, np.ndarray) and not thing.dtype.hasobject else None


def of_array(array: Any) -> Undo:
    if _is_tensor(array):
        values, gradient = array.detach().clone(), array.grad if array.is_leaf else None

        def undo() -> None:
            if not array.detach().equal(values):
                array.data.copy_(values)
            if array.is_leaf:
                array.grad = gradient

        return undo
    if not array.flags.writeable or array.nbytes > LARGEST_ARRAY:
        return lambda: None
    before = array.copy()
    return lambda: np.copyto(array, before)
