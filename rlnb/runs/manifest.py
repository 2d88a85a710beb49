"""A sweep folder's list of its runs, so that one which never started is still accounted for."""

from pathlib import Path
from typing import Any

from rlnb.runs.files import read_json, write_json
from rlnb.runs.folder import FORMAT, check_format

MANIFEST = "sweep.json"


def write_manifest(folder: Path, runs: list[dict[str, Any]]) -> None:
    """Each run has its `folder`, relative to the sweep's, its `variant`, `env` and `seed`."""
    write_json(folder / MANIFEST, {"format": FORMAT, "runs": runs})


def read_manifest(folder: Path) -> list[dict[str, Any]] | None:
    if not (folder / MANIFEST).exists():
        return None
    manifest = read_json(folder / MANIFEST)
    check_format(manifest["format"], folder / MANIFEST)
    return manifest["runs"]
