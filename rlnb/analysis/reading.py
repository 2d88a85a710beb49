"""A folder of runs, read into records and tidy tables."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from rlnb.analysis.grouping import check_vary, group
from rlnb.analysis.record import Record
from rlnb.runs.errors import BadInput
from rlnb.runs.folder import MEMBERS, RunFolder
from rlnb.runs.manifest import read_manifest
from rlnb.runs.metrics import COLUMNS
from rlnb.runs.suites import find_suite


def as_folder(folder: object) -> Path:
    if not isinstance(folder, str | os.PathLike):
        raise BadInput(f'{folder!r:.80} is no folder of runs. Give its name, such as "outputs".')
    return Path(folder).expanduser()


def read_runs(
    folder: str | os.PathLike[str], vary: Any = None, suite: str | None = None
) -> list[Record]:
    """A sweep's runs under the names that it gave them; or else all runs at any depth."""
    root = as_folder(folder)
    if manifest := read_manifest(root):
        records = [
            Record(root / run["folder"], run["variant"], run["env"], run["seed"]).read()
            for run in manifest.runs
        ]
    else:
        records = [Record(path).read() for path in _run_folders(root)]
    if not records:
        raise BadInput(
            f"{root} holds no runs. Give a folder that `rlnb run` or `rlnb sweep` wrote to."
        )
    if suite:
        tasks = find_suite(str(suite)).tasks
        if not (records := [record for record in records if record.env in tasks]):
            raise BadInput(f"{root} holds no run on a task of {suite}. `rlnb list` names those.")
    readable = [record for record in records if record.summary]
    names = check_vary(vary, (record.config["env_args"] for record in readable))
    group(readable, names or (manifest.vary if manifest else []), by_sweep=bool(manifest))
    return records


def _run_folders(root: Path) -> list[Path]:
    """A composite run counts once, without its members."""
    paths = {path.parent for path in root.rglob("summary.json")}
    return [p for p in sorted(paths) if p.parent.name != MEMBERS or p.parent.parent not in paths]


def load_runs(
    folder: str | os.PathLike[str], metrics: bool = False, vary: list[str] | None = None
) -> pd.DataFrame:
    """One row for each run, with its outcome and settings; with `metrics`, one for each value."""
    rows: list[dict[str, Any]] = []
    for r in read_runs(folder, vary):
        run = {"run": str(r.path), "variant": r.variant, "env": r.env, "seed": r.seed}
        run |= {"status": r.status, "task": r.task}
        if not metrics:
            outcome = {key: r.summary.get(key) for key in ("env_steps", "seconds", "random_return")}
            rows.append(run | outcome | (r.summary.get("eval") or {}) | r.config)
        elif r.summary:
            logged = RunFolder(r.path).read_metrics()
            rows += [run | dict(zip(COLUMNS, row, strict=True)) for row in logged]
    return pd.DataFrame(rows)
