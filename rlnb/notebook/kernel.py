"""Executing a notebook with papermill, in a kernel of its own that can be stopped cleanly."""

import ast
import keyword
import logging
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import nbformat
import papermill
import zmq
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbformat import NotebookNode
from papermill.translators import PythonTranslator

from rlnb.notebook.channel import VARIABLE, Channel
from rlnb.runs.children import kill_family
from rlnb.runs.errors import BadInput
from rlnb.runs.synonyms import unknown_setting

INJECTED = "injected-parameters"
FIRST_SEED = "first-seed"  # the tag of cells that a sweep runs once for each variant and task


def read_notebook(path: Path) -> NotebookNode:
    try:
        return nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except Exception as error:  # nbformat raises whatever it meets
        raise BadInput(f"{path} cannot be read as a notebook ({str(error):.100}).") from None


def tagged(notebook: NotebookNode, tag: str) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]


def injected_parameters(notebook: NotebookNode) -> dict[str, Any]:
    """What an executed notebook was given. Values are parsed, never run."""
    found = {}
    for cell in tagged(notebook, INJECTED):
        for statement in ast.parse(cell.source).body:
            with suppress(AttributeError, ValueError):
                found[statement.targets[0].id] = ast.literal_eval(statement.value)
    return found


def with_parameters(notebook: NotebookNode, parameters: Mapping[str, Any]) -> NotebookNode:
    """A copy with no outputs, and with the cell that papermill would add for `parameters`."""
    for name in parameters:
        if not name.isidentifier() or keyword.iskeyword(name):
            from rlnb.notebook.listing import all_settings

            raise BadInput(unknown_setting(name, all_settings()))
    copy = nbformat.from_dict(notebook)
    copy.cells = [cell for cell in copy.cells if INJECTED not in cell.metadata.get("tags", ())]
    for cell in copy.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    if parameters:
        lines = [
            f"{name} = {PythonTranslator.translate(value)}" for name, value in parameters.items()
        ]
        cell = nbformat.v4.new_code_cell(
            "\n".join(["# Parameters", *lines]), metadata={"tags": [INJECTED]}
        )
        if copy.nbformat_minor < 5:  # cells have ids from that version on
            del cell["id"]
        after = [copy.cells.index(cell) + 1 for cell in tagged(copy, "parameters")]
        copy.cells.insert(after[0] if after else 0, cell)
    return copy


@contextmanager
def private_channel() -> Iterator[Channel]:
    with tempfile.TemporaryDirectory(prefix="rlnb-", ignore_cleanup_errors=True) as folder:
        yield Channel(Path(folder))


class Execution(threading.Thread):
    """papermill runs in this thread, which leaves signals and the terminal to the main one."""

    def __init__(
        self, notebook: NotebookNode, channel: Channel, modules: Path, brief: bool = False
    ):
        super().__init__(daemon=True)
        self.skipping = {"skip_cells_with_tag": FIRST_SEED} if brief else {}
        self.channel, self.modules = channel, modules
        self.executed_file = channel.path / "executed.ipynb"
        self.error: BaseException | None = None
        self.manager: Any = None
        nbformat.write(notebook, channel.notebook_file)

    def run(self) -> None:
        logging.getLogger("papermill").setLevel(logging.CRITICAL)
        try:
            papermill.execute_notebook(
                self.channel.notebook_file,
                self.executed_file,
                kernel_name="python3",
                language="python",
                progress_bar=False,
                start_timeout=300,
                kernel_manager_class=self._manager_class(),
                **self.skipping,
            )
        except BaseException as error:
            self.error = error

    def watch(self, tick: Callable[[], None], stops: Callable[[], int]) -> None:
        """Run to the end. A first stop lets training save; a second does not wait for that."""
        self.start()
        while self.is_alive():
            self.join(0.1)
            tick()
            if stops():
                self.channel.send("stop", True)
                if stops() > 1 or not self.channel.read("training"):
                    self._kill()

    def _kill(self) -> None:
        with suppress(AttributeError):  # it has not started yet
            if self.manager.provisioner.process.returncode is None:
                kill_family(self.manager.provisioner.process.pid)

    def _manager_class(self) -> type[AsyncKernelManager]:
        execution, folder = self, self.channel.path
        # Kernels that start together race for TCP ports, so each gets sockets of its own.
        sockets = (
            {"transport": "ipc", "ip": f"{folder}/k"}
            if zmq.has("ipc") and len(str(folder)) < 90
            else {}
        )
        path = os.pathsep.join(
            filter(None, [str(self.modules.absolute()), os.getenv("PYTHONPATH")])
        )
        environment = os.environ | {VARIABLE: str(folder), "PYTHONPATH": path}

        class Manager(AsyncKernelManager):
            def __init__(self, **options: Any):
                # With no kernel folders to search, "python3" can only be this interpreter.
                super().__init__(
                    **options, **sockets, kernel_spec_manager=KernelSpecManager(kernel_dirs=[])
                )
                self.connection_file = str(folder / "kernel.json")
                execution.manager = self

            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                # What cells print reaches the notebook. The rest is the kernel's own log.
                quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                await super().start_kernel(**options | quiet | {"env": environment})

        return Manager
