"""Give every notebook the cell that installs rlnb on a hosted machine, such as Colab's."""

from importlib.metadata import version

import nbformat

from rlnb.catalogue import notebooks

# Anything that pip takes. With git+https://… of your own fork, students have nothing to upload.
SOURCE = f"rlnb-{version('rlnb')}-py3-none-any.whl"
TAG = "install"
CODE = f"""\
# On Colab, this installs rlnb. If it names a .whl file, upload that first.
import importlib.util
import subprocess
import sys

if not importlib.util.find_spec("rlnb"):
    pip = [sys.executable, "-m", "pip", "install", "-q"]
    subprocess.check_call([*pip, "{SOURCE}"])
    subprocess.check_call([*pip, "--no-deps", "dm_control"])  # its labmaze has no wheel"""


if __name__ == "__main__":
    for path in notebooks().values():
        notebook = nbformat.read(path, 4)
        title, *rest = (c for c in notebook.cells if TAG not in c.metadata.get("tags", ()))
        metadata = {"jupyter": {"source_hidden": True}, "tags": [TAG]}
        notebook.cells = [title, nbformat.v4.new_code_cell(CODE, id=TAG, metadata=metadata), *rest]
        nbformat.write(notebook, path)
