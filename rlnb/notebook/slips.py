"""Catching the slips by which a notebook would show a run other than the one on its page."""

import difflib
import json
import re
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlnb.notebook import history
from rlnb.notebook.cells import assignments
from rlnb.notebook.channel import Channel
from rlnb.runs.errors import BadInput
from rlnb.runs.inventory import Inventory
from rlnb.runs.synonyms import unknown_setting


def _saved_cells() -> list[str] | None:
    """The code of the whole notebook, cells that have yet to run too, if its file is known."""
    channel, variables = Channel.of_this_kernel(), history.shell().user_ns
    file = channel.notebook_file if channel else variables.get("__session__")
    with suppress(OSError, ValueError, TypeError, KeyError):
        cells = json.loads(Path(file).read_bytes())["cells"]
        return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    return None


def check_names(settings: Collection[str], injected: Collection[str]) -> None:
    """A parameter that is no setting, and that no code reads, can only be a mistake."""
    if not (places := history.parameter_cells()):
        return
    declared = assignments(history.sources()[places[-1]]).keys() - {"compare_with", *injected}
    if not (others := sorted(declared - set(settings))):
        return
    saved = _saved_cells()
    code = "\n".join([*history.sources(), *(saved or [])])
    for name in others:
        if name.startswith("_") or re.search(
            rf"(?m)^[^#\n]*\b{name}\b(?!\s*(:[^=\n]*)?=[^=])", code
        ):
            continue
        message = unknown_setting(name, settings)
        misspelt = difflib.get_close_matches(name.lower(), settings, n=1, cutoff=0.8)
        sure = saved is not None or history.is_watched()  # or else a later cell may read it
        if misspelt and sure:
            raise BadInput(message)
        if misspelt or sure:
            warnings.warn(
                f"{message} Unless your own code reads it, it does nothing.", stacklevel=3
            )


@dataclass
class Configured:
    """What the latest `configure` took from the notebook, and how many cells had run by then."""

    cells: int
    variables: dict[str, Any]
    overridden: set[str]

    def check_still_true(self, now: Mapping[str, Any]) -> None:
        names = (self.variables.keys() | now.keys()) - self.overridden
        if edited := sorted(n for n in names if repr(self.variables.get(n)) != repr(now.get(n))):
            raise BadInput(
                f"The parameters cell has changed {', '.join(edited)} since these settings were "
                "made. Run the cell with rlnb.configure again, and then this one."
            )


def check_definitions(*things: Any) -> None:
    """After a class's cell has run again, other variables still hold the class from before."""
    for thing in things:
        name = getattr(thing, "__qualname__", "")
        newer = history.shell().user_ns.get(name, thing)
        if newer is thing or getattr(newer, "__qualname__", "") != name:
            continue
        if Inventory({name: newer}).parts != Inventory({name: thing}).parts:
            warnings.warn(
                f"{name} has been edited, but this run uses it as it was before. Run every cell "
                f"that names {name} again, then the one with rlnb.configure, and then this one.",
                stacklevel=3,
            )
