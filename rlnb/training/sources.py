"""What a run keeps of the user's own work: their scenario, and their code as text.

The code is for a person to read. rlnb never executes it.
"""

import ast
import linecache
import sys
from contextlib import suppress
from pathlib import Path
from types import CodeType

from rlnb.runs import bytecode
from rlnb.runs.files import write_atomically
from rlnb.runs.folder import RunFolder
from rlnb.runs.scenario import PREFIX
from rlnb.training.probe import Code


def keep_sources(code: Code, folder: RunFolder) -> None:
    if not folder.source_file.exists() and (text := source_text(code)):
        write_atomically(folder.source_file, text)
    if isinstance(env := code.settings.env, str) and env.startswith(PREFIX):
        from rlnb.envs.doom import engine

        engine.keep_copy(env, folder.path)


def source_text(code: Code) -> str:
    """Each file and notebook cell in which one of the run's functions or classes was written."""
    ran: dict[str, list[CodeType]] = {}
    for group in code.groups.values():
        for function in group.functions():
            ran.setdefault(function.__code__.co_filename, []).append(function.__code__)
        for kind in group.classes():  # which may have settings alone, and no function
            if file := getattr(sys.modules.get(kind.__module__), "__file__", None) or _cell_of(
                kind
            ):
                ran.setdefault(file, [])
    sections = []
    for file, functions in ran.items():
        if text := "".join(linecache.getlines(file)):
            title = Path(file).name if Path(file).is_file() else "a notebook cell"
            if not _compiles_to(text, functions):
                title += ", as it was edited later: this is not quite the code that ran"
            sections.append(f"# ---- {title}\n\n{text.rstrip()}\n")
    return "\n\n".join(sections)


def _cell_of(kind: type) -> str | None:
    """A class does not know its cell, so this is the latest that defines one of its name."""
    for file in reversed(list(linecache.cache)):
        lines = () if Path(file).is_file() else linecache.getlines(file)
        if any(line.lstrip().startswith(f"class {kind.__name__}(") for line in lines):
            return file
    return None


def _compiles_to(text: str, functions: list[CodeType]) -> bool:
    with suppress(SyntaxError, ValueError):
        whole = compile(text, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        written = [bytecode.instructions(inner) for inner in bytecode.nested(whole)]
        return all(bytecode.instructions(function) in written for function in functions)
    return False
