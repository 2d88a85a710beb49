"""A sweep folder's list of its runs, so that one which never started is still accounted for."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rlnb.runs.files import read_json, write_json
from rlnb.runs.folder import FORMAT, check_format

MANIFEST = "sweep.json"
COMPARISON_FILES = [
    *(f"comparison.{suffix}" for suffix in ("csv", "md", "tex", "pdf")),
    *(f"comparison-{name}" for name in ("tasks.md", "tasks.tex", "profile.pdf", "mean.pdf")),
]


@dataclass
class Manifest:
    """Each of `runs` has its `folder`, relative to the sweep's, its `variant`, `env` and `seed`.

    `claims` says, by name, what each folder under runs/ was made for, by any version of the file.
    `baselines` are the points of the user's own CSV, and `search` is what a search found.
    """

    runs: list[dict[str, Any]]
    vary: list[str] = field(default_factory=list)
    claims: dict[str, dict[str, Any]] = field(default_factory=dict)
    references: dict[str, tuple[float, float]] = field(default_factory=dict)
    baselines: list[dict[str, Any]] = field(default_factory=list)
    search: dict[str, Any] | None = None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_json(folder / MANIFEST, {"format": FORMAT, **asdict(manifest)})


def read_manifest(folder: Path) -> Manifest | None:
    if not (folder / MANIFEST).exists():
        return None
    stored = read_json(folder / MANIFEST)
    check_format(stored.pop("format"), folder / MANIFEST)
    return Manifest(**stored)
