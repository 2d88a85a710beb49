"""A function's code as Python runs it, whatever has since become of its file."""

import dis
from bisect import bisect_left
from collections.abc import Iterator
from types import CodeType
from typing import Any

# These differ between a cell and a module, or with the layout of lines, and compute nothing.
_FILLERS = {"NOP", "RESUME", "PUSH_NULL", "PRECALL", "EXTENDED_ARG", "NOT_TAKEN"}


def instructions(code: CodeType) -> list[Any]:
    """What `code` does, as JSON. Comments, docstrings and line numbers leave no trace in it."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _FILLERS]
    offsets = [step.offset for step in steps]
    listing: list[Any] = [code.co_varnames, code.co_argcount, code.co_kwonlyargcount]
    for step in steps:
        if step.opcode in dis.hasconst:
            argument = _constant(code.co_consts[step.arg or 0])
        elif step.opcode in dis.hasjrel:
            argument = bisect_left(offsets, step.argval)
        else:
            argument = str(step.argval)
        listing.append([step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), argument])
    return listing


def _constant(value: Any) -> Any:
    if isinstance(value, CodeType):
        return instructions(value)
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)


def nested(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of the functions, classes and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def global_names(code: CodeType) -> list[str]:
    steps = (step for inner in nested(code) for step in dis.get_instructions(inner))
    uses = ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME")
    return sorted({step.argval for step in steps if step.opname in uses})


def imports(code: CodeType) -> Iterator[tuple[str, tuple[str, ...], int]]:
    """For each import statement inside `code`: the module, the names taken, and leading dots."""
    for inner in nested(code):
        steps = [step for step in dis.get_instructions(inner) if step.opname not in _FILLERS]
        for at, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                yield step.argval, steps[at - 1].argval or (), steps[at - 2].argval
