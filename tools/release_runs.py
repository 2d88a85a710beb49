"""Store a tiny run of each notebook in tests/releases/, for every later release to open."""

import sys
from pathlib import Path

import nbformat

from rlnb.catalogue import METHODS
from rlnb.cli import main
from rlnb.runs.folder import FORMAT

FOLDER = Path(__file__).parents[1] / "tests" / "releases" / f"format-{FORMAT}"
SMALLER = {"doom_a2c": "envs 1", "doom_qd": "envs 1"}

for name in ("start_here", "reinforce", *METHODS):
    run, more = FOLDER / name, ["-p", *SMALLER[name].split()] if name in SMALLER else []
    if run.exists():  # a release's runs never change
        continue
    if code := main(["run", name, "--preset", "smoke", "--out", str(run), *more]):
        sys.exit(code)
    notebook = nbformat.read(run / "notebook.ipynb", 4)
    notebook.metadata.pop("papermill"), notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:  # outputs are large, and name this folder
        cell.metadata.pop("papermill", None), cell.metadata.pop("execution", None)
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
            cell.source = cell.source.replace(str(run), name)
    nbformat.write(notebook, run / "notebook.ipynb")
    for path in (run / "report.html", *run.rglob(".lock")):
        path.unlink()
