"""`rlnb.compare`: a comparison, from a notebook or a script."""

import os
from pathlib import Path
from typing import Any

from rlnb.analysis.reading import as_folder
from rlnb.notebook.cells import injected_names, sort_out
from rlnb.notebook.channel import Channel
from rlnb.notebook.history import is_watched, shell
from rlnb.runs.errors import BadInput
from rlnb.runs.folder import RunFolder
from rlnb.views.common.comparison import Comparison


def compare(
    folder: str | os.PathLike[str],
    vary: list[str] | None = None,
    references: dict[str, list[float]] | None = None,
    baselines: str | os.PathLike[str] | None = None,
    names: dict[str, str] | None = None,
    suite: str | None = None,
) -> Comparison:
    """Compare all the runs in a folder. `vary` names differences between their environments that
    are the thing under study, such as "env_args.gravity". Any other makes another task.

    `references` has a poor and a good score for tasks of your own, as in {"Mine-v0": [0, 200]}.
    `baselines` is a CSV file of others' scores, `names` maps variants to what you call them, and
    `suite` keeps only the runs on its tasks.
    """
    if shell():
        injected, declared = injected_names(shell().user_ns["In"], ["runs"])
        if "runs" in declared:  # the comparison notebook, which refuses names as the others do
            sort_out(dict.fromkeys(injected), declared, ())
    if RunFolder(as_folder(folder)).holds_run():
        raise BadInput(f"{folder} is a single run. Give the folder that holds the runs to compare.")
    comparison = Comparison(folder, *map(_unless_none, (vary, references, baselines, names, suite)))
    if channel := Channel.of_this_kernel():  # there, the links to the runs' reports work
        channel.send("report", str(comparison.folder.absolute() / "report.html"))
    elif is_watched():
        comparison.shown_in = Path.cwd()
    return comparison


def _unless_none(value: Any) -> Any:
    return None if str(value) in ("None", "null") else value
