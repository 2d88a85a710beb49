"""Run every notebook at `smoke` as on a hosted machine: with its Python and its versions, with no
display, and with no rlnb until the first cell has installed it."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from rlnb.catalogue import notebooks

ROOT = Path(__file__).parents[1]


def pins(freeze: Path) -> dict[str, str]:
    """Each package's version. torch is listed by the address of its wheel."""
    found = re.findall(r"^([\w.-]+)(?:==| @ \S+/torch-)([\w.]+)", freeze.read_text(), re.M)
    return {name.lower(): version for name, version in found}


def preinstall(python: str, known: dict[str, str], folder: Path) -> None:
    """Those of rlnb's dependencies that the machine comes with, and papermill."""
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    names = {re.split(r"[\[<>=]", line)[0] for line in needed} & known.keys()
    limits = folder / "constraints.txt"
    limits.write_text("".join(f"{k}=={v}\n" for k, v in known.items() if "nvidia" not in k))
    subprocess.check_call([python, "-m", "venv", folder / "env"])
    subprocess.check_call(
        [folder / "env/bin/pip", "install", "-q", "-c", limits, "papermill", *sorted(names)]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="such as python3.13")
    parser.add_argument("freeze", type=Path, help="pip-freeze.txt of googlecolab/backend-info")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        preinstall(args.python, pins(args.freeze), folder)
        subprocess.check_call([sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT])
        own = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "PYTHONPATH")}
        own["PATH"] = f"{folder / 'env/bin'}{os.pathsep}{own['PATH']}"
        failed = []
        for name, path in notebooks().items():
            smoke = [] if name == "compare" else ["-p", "preset", "smoke"]
            words = ["papermill", "--no-progress-bar", path, f"{name}.ipynb", *smoke]
            if subprocess.run(words, cwd=folder, env=own).returncode:
                failed.append(name)
    print(f"{len(notebooks()) - len(failed)} of {len(notebooks())} notebooks ran.", *failed)
    sys.exit(bool(failed))
