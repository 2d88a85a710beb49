"""`rlnb run` and `rlnb resume`: execute a notebook, and leave it and its report with the run."""

import sys
from collections.abc import Mapping
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import nbformat

from rlnb.catalogue import find_notebook
from rlnb.notebook.kernel import (
    Execution,
    injected_parameters,
    private_channel,
    read_notebook,
    with_parameters,
)
from rlnb.runs.errors import BadInput, RunFailed, describe
from rlnb.runs.files import write_atomically
from rlnb.runs.folder import RunFolder
from rlnb.runs.outcome import outcome_text
from rlnb.runs.progress import Progress
from rlnb.runs.scenario import copy_in
from rlnb.runs.settings import NOT_IDENTITY
from rlnb.runs.stop import Stop
from rlnb.views.common.terminal import terminal_display


def raise_fault(execution: Execution) -> None:
    """Raise here what stopped the notebook there."""
    name, message = (getattr(execution.error, key, "") for key in ("ename", "evalue"))
    if name == "BadInput":
        raise BadInput(message)
    if name == "KeyboardInterrupt":
        raise KeyboardInterrupt
    if name:
        raise RunFailed(
            message if name == "RunFailed" else f"The notebook raised {name}: {message}"
        )
    if execution.error:
        raise RunFailed(
            f"The notebook's kernel stopped ({describe(execution.error)}). "
            "It may have run out of memory; `rlnb doctor` checks the rest."
        )


def launch(
    path: Path,
    parameters: Mapping[str, Any],
    stop: Stop | None = None,
    modules: Path | None = None,
    messages: Mapping[str, Any] = {},
    brief: bool = False,
    exercises: bool = True,
) -> Path:
    """Returns the report. `modules` is where the notebook's own imports are, if not beside it.
    `messages` go to the kernel through its channel. `brief` skips the `FIRST_SEED` cells."""
    notebook = with_parameters(read_notebook(path), parameters)
    if not exercises:
        notebook.cells = [c for c in notebook.cells if "exercise" not in c.metadata.get("tags", ())]
    stop = Stop() if stop is None else stop
    with private_channel() as channel, stop, closing(terminal_display(sys.stdout)) as display:
        for name, message in messages.items():
            channel.send(name, message)
        execution = Execution(notebook, channel, modules or path.parent, brief)
        warned: list[str] = []

        def tick() -> None:
            for warning in (channel.read("warnings") or [])[len(warned) :]:
                warned.append(warning)
                print(f"Warning: {warning}", file=sys.stderr)
            if progress := channel.read("progress"):
                display.show(Progress(**progress), [])
                import_module("rlnb.notebook.report")  # a second that is free while we wait

        execution.watch(tick, stop.count)
        display.close()
        where = channel.read("folder") or (channel.read("progress") or {}).get("folder")
        if where:
            report = _store(RunFolder(where), execution)
        elif not execution.error and not stop:
            from rlnb.notebook.report import report_notebook

            report = Path(channel.read("report") or f"outputs/{path.stem}.html")
            report.parent.mkdir(parents=True, exist_ok=True)
            report_notebook(read_notebook(execution.executed_file), report)
            print(f"Report: {report}")
        if stop:
            raise KeyboardInterrupt
        raise_fault(execution)
    return report


def _store(folder: RunFolder, execution: Execution) -> Path:
    from rlnb.notebook.report import report_run

    try:
        summary = folder.summary()
        with folder.locked():
            # Training removes a report. If it is there, a broken showing must not replace it.
            if not (execution.error and folder.report_file.exists()):
                with suppress(BadInput):  # a kernel that died early may have left no whole notebook
                    executed = read_notebook(execution.executed_file)
                    executed.metadata["rlnb"] = {"env_steps": summary["env_steps"]}
                    write_atomically(folder.notebook_file, nbformat.writes(executed))
                report_run(folder, summary)
    except OSError as error:
        raise_fault(execution)
        raise RunFailed(f"Cannot write the report in {folder.path}: {error.strerror}.") from None
    print(outcome_text(folder.path, summary))
    print(f"Report: {folder.report_file}", flush=True)
    return folder.report_file


def resume(folder: RunFolder, changes: Mapping[str, Any]) -> Path:
    """Execute the run's own notebook again, with its stored settings."""
    summary = folder.summary()
    for name in changes.keys() - set(NOT_IDENTITY[:-1]):
        raise BadInput(
            f"resume can change only {', '.join(NOT_IDENTITY[:-1])}. A run with another {name} is "
            f"a new run: rlnb run {summary['notebook']} -f {folder.config_file} -p {name} VALUE"
        )
    path = folder.notebook_file
    if not path.exists():
        if summary["code"].get("method") or folder.config()["env"].startswith("python:"):
            raise BadInput(
                f"{folder.path} needs classes from the notebook or script that trained it, and "
                "holds no copy of that. Run it again: it carries on where it stopped."
            )
        path = find_notebook(summary["notebook"])
    stored = injected_parameters(read_notebook(path)) | folder.config() | {"minutes": None}
    stored["env"] = copy_in(folder.path) or stored["env"]
    return launch(path, stored | dict(changes) | {"out": str(folder.path)}, modules=Path())
