"""A folder of runs, read into records and tidy tables, and tables written out as text."""

import csv
import io
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from rlnb.runs.errors import BadInput
from rlnb.runs.folder import MEMBERS, METRIC_COLUMNS, RunFolder
from rlnb.runs.manifest import read_manifest
from rlnb.runs.progress import CURVE
from rlnb.runs.settings import NOT_IDENTITY

_NOT_A_VARIANT = (*NOT_IDENTITY, "env", "seed", "log_to", "checkpoint_seconds", "workers")


@dataclass
class Record:
    """One run, as far as comparisons need it."""

    path: Path
    variant: str = ""
    task: str = ""
    seed: int | None = None
    status: str = "not started"
    reason: str = ""
    summary: dict[str, Any] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    curve: list[tuple[int, float, float]] = field(default_factory=list)  # steps, seconds, return

    @property
    def score(self) -> float:
        return (self.summary.get("eval") or {}).get("return_mean", float("nan"))

    def read(self) -> "Record":
        folder = RunFolder(self.path)
        try:
            if folder.holds_run():
                self.summary, self.config = folder.summary(), folder.config()
                self.curve = [(s, t, v) for s, t, name, v in folder.read_metrics(CURVE)]
                self.task, self.seed = self.config["env"], self.config["seed"]
                self.status, self.reason = self.summary["status"], self.summary["stop_reason"] or ""
        except (BadInput, KeyError) as error:
            self.status, self.reason = "unreadable", str(error)
        return self


def _varied(records: list[Record]) -> list[str]:
    """The settings in which two runs of one method on one task differ."""
    values: dict[tuple[str, str, str], set[str]] = {}
    for record in records:
        for name, value in record.config.items():
            if name not in _NOT_A_VARIANT:
                key = name, record.summary["method"], record.task
                values.setdefault(key, set()).add(json.dumps(value, sort_keys=True))
    return list(dict.fromkeys(name for (name, *_), found in values.items() if len(found) > 1))


def _name_variants(records: list[Record]) -> None:
    """By method and code, then by as few settings as tell the runs apart.

    A preset changes many settings at once, and only the first of those is named.
    """
    for record in records:
        code = record.summary["code"].get("method")
        record.variant = record.summary["method"] + (f" (code {code[:6]})" if code else "")
    for name in sorted(_varied(records), key=lambda name: name not in ("preset", "obs")):
        values = [json.dumps(record.config.get(name), sort_keys=True) for record in records]
        groups = [(record.variant, record.task) for record in records]
        if len(set(zip(groups, values, strict=True))) > len(set(groups)):
            for record in (record for record in records if name in record.config):
                record.variant += f", {name}={record.config[name]}"
    for task in {record.task for record in records}:
        same = [record for record in records if record.task == task]
        if len({record.summary["code"].get("environment") for record in same}) > 1:
            for record in same:
                record.variant += (
                    f", environment code {record.summary['code'].get('environment', 'none')[:6]}"
                )


def read_runs(folder: str | os.PathLike[str]) -> list[Record]:
    """A sweep's runs under the names that it gave them; or else all runs at any depth."""
    root = Path(folder).expanduser()
    if listed := read_manifest(root):
        return [
            Record(root / r["folder"], r["variant"], r["env"], r["seed"]).read() for r in listed
        ]
    paths = sorted(path.parent for path in root.rglob("summary.json"))
    whole = set(paths)  # a composite run counts once, without its members
    records = [
        Record(path).read()
        for path in paths
        if path.parent.parent not in whole or path.parent.name != MEMBERS
    ]
    if not records:
        raise BadInput(
            f"{root} holds no runs. Give a folder that `rlnb run` or `rlnb sweep` wrote to."
        )
    _name_variants([record for record in records if record.status != "unreadable"])
    return records


def load_runs(folder: str | os.PathLike[str], metrics: bool = False) -> pd.DataFrame:
    """One row for each run, with its outcome and settings; with `metrics`, one for each value."""
    rows: list[dict[str, Any]] = []
    for r in read_runs(folder):
        run = {
            "run": str(r.path),
            "variant": r.variant,
            "env": r.task,
            "seed": r.seed,
            "status": r.status,
        }
        if not metrics:
            outcome = {key: r.summary.get(key) for key in ("env_steps", "seconds", "random_return")}
            rows.append(run | outcome | (r.summary.get("eval") or {}) | r.config)
        elif r.curve or r.status != "unreadable":
            rows += [
                run | dict(zip(METRIC_COLUMNS, row, strict=True))
                for row in RunFolder(r.path).read_metrics()
            ]
    return pd.DataFrame(rows)


def as_csv(rows: list[list[Any]]) -> str:
    def inert(cell: Any) -> Any:  # a spreadsheet would run these as formulas
        return (
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell
        )

    text = io.StringIO()
    csv.writer(text).writerows([map(inert, row) for row in rows])
    return text.getvalue()


def as_markdown(rows: list[list[Any]]) -> str:
    def cell(value: Any) -> str:
        # An underscore inside a word is plain text already.
        return re.sub(r"([\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(str(value).split()))

    lines = [f"| {' | '.join(map(cell, row))} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]]) + "\n"


def as_latex(rows: list[list[Any]]) -> str:
    words = {
        "\\": "backslash",
        "~": "asciitilde",
        "^": "asciicircum",
        "<": "less",
        ">": "greater",
        "|": "bar",
    }
    safe = {c: rf"\text{word}{{}}" for c, word in words.items()} | {c: rf"\{c}" for c in "&%$#_{}"}
    table = str.maketrans(safe | {"[": "{[}", "]": "{]}", "*": "{*}"})
    lines = [
        " & ".join(" ".join(str(c).split()).translate(table) for c in row) + r" \\" for row in rows
    ]
    body = [r"\hline", lines[0], r"\hline", *lines[1:], r"\hline"]
    return "\n".join([rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}", *body, r"\end{tabular}", ""])
