"""What a kernel has run so far, and which of its variables the notebook still sets.

A kernel remembers a variable whose line has been deleted. A reader goes by what the page shows.
"""

import functools
import symtable
import sys
from contextlib import suppress
from typing import Any

_COMMON = {"env", "preset", "seed", "steps", "minutes", "threads", "device", "out"}
_INJECTED = "# Parameters\n"
_cell_ids: dict[int, str] = {}  # by place in the history, where the front end sent one
_tagged: set[int] = set()


def shell() -> Any:
    """The running IPython shell, if there is one."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def follow() -> None:
    """From now on, note which cell each piece of code comes from."""
    if shell():
        shell().events.register("pre_run_cell", _note_cell)


def _note_cell(info: Any) -> None:
    if info.store_history and getattr(info, "cell_id", None):
        place = len(shell().history_manager.input_hist_parsed)
        _cell_ids[place] = info.cell_id
        with suppress(AttributeError):  # a shell with no kernel around it
            if "parameters" in shell().kernel.get_parent().get("metadata", {}).get("tags", ()):
                _tagged.add(place)


def sources() -> list[str]:
    return shell().history_manager.input_hist_parsed


@functools.cache
def assigned(source: str) -> frozenset[str]:
    """The variables that a cell sets."""
    try:
        symbols = symtable.symtable(source, "cell", "exec").get_symbols()
    except (SyntaxError, ValueError):
        return frozenset()
    return frozenset(s.get_name() for s in symbols if s.is_assigned() or s.is_imported())


def parameter_cells() -> list[int]:
    """Each run of the parameters cell. Where no tag is sent, it is known by what it sets."""
    found = []
    for place, source in enumerate(sources()):
        injected = source.startswith(_INJECTED) and place - 1 in found and not is_watched()
        if place in _tagged or (len(assigned(source) & _COMMON) >= 4 and not injected):
            found.append(place)
    return found


def deleted_names() -> set[str]:
    """Variables that were last set by a cell which has since run without their line."""
    parameters = parameter_cells()
    set_by: dict[str, object] = {}
    deleted: set[str] = set()
    for place, source in enumerate(sources()):
        cell = _cell_ids.get(place) or ("parameters" if place in parameters else place)
        if names := assigned(source):
            deleted |= {name for name, origin in set_by.items() if origin == cell}
        deleted -= names
        set_by |= dict.fromkeys(names, cell)
    return deleted


def is_watched() -> bool:
    """Only a person's front end offers the kernel a keyboard; papermill does not."""
    return bool(getattr(getattr(shell(), "kernel", None), "_allow_stdin", False))
