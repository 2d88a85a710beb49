"""The run folder: its lock, its config, its summary and its metrics."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rlnb.runs import metrics
from rlnb.runs.errors import BadInput
from rlnb.runs.files import TEMPORARY, read_json, read_yaml
from rlnb.runs.metrics import Row

FORMAT = 2
SOLVED = "it solved its task"  # the stop_reason of a run that finishes early
MEMBERS = "members"  # the folder that holds the runs of which a composite run is made
_LOCK = ".lock"
_TIDY_ENDS = ("finished", "interrupted")  # as stored; a kill or a full disk can leave half a row
_ALWAYS = ("method", "stop_reason", "env_steps", "seconds", "eval", "random_return", "code")


def has_finished(summary: Mapping[str, Any], steps: int) -> bool:
    """Whether a run that is asked for `steps` has nothing left to do."""
    far_enough = summary["env_steps"] >= steps or summary["stop_reason"] == SOLVED
    return summary["status"] == "finished" and far_enough


def check_format(found: object, path: Path) -> None:
    if isinstance(found, int) and found > FORMAT:
        raise BadInput(
            f"{path} has format {found}, from a newer rlnb; this one reads up to format {FORMAT}. "
            "Upgrade rlnb to open it."
        )


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]):
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.yaml"
        self.summary_file = self.path / "summary.json"
        self.metrics_file = self.path / "metrics.csv"
        self.notebook_file = self.path / "notebook.ipynb"
        self.source_file = self.path / "source.txt"
        self.report_file = self.path / "report.html"

    def member(self, name: str) -> "RunFolder":
        return RunFolder(self.path / MEMBERS / name)

    def holds_run(self) -> bool:
        return self.summary_file.is_file()

    def config(self) -> dict[str, Any]:
        config = read_yaml(self.config_file)
        return config | {"reading_rules": config.get("reading_rules", 1)}  # release 1 had no other

    def summary(self) -> dict[str, Any]:
        if not self.holds_run():
            raise BadInput(f"{self.path} is not a run folder: it has no summary.json.")
        summary = read_json(self.summary_file)
        if not isinstance(summary, dict) or not {"format", "status"} <= summary.keys():
            raise BadInput(f"{self.path} is not a run folder: rlnb did not write its summary.json.")
        check_format(summary["format"], self.summary_file)
        if missing := [key for key in _ALWAYS if key not in summary]:
            raise BadInput(
                f"{self.summary_file} has lost its {missing[0]}. Restore it from a copy."
            )
        if summary["status"] == "running" and not self.in_use():
            summary |= {"status": "interrupted", "stop_reason": "its process was killed"}
        return summary

    def planned_steps(self) -> int | None:
        """The steps for which the run's schedules were laid out. None if it has no schedule."""
        summary = self.summary()
        if "planned_steps" in summary:
            return summary["planned_steps"]
        # Format 1 has it in the checkpoint alone.
        config, manifests = self.config(), sorted(self.path.glob("checkpoint/state-*.json"))
        with suppress(BadInput, IndexError, KeyError):
            values = dict(read_json(manifests[-1])["tree"]["values"]["dict"])
            if config.get("adapt_steps"):
                return values["adapt_from"] + config["adapt_steps"]
            if config["lr_decay"] or (self.path / MEMBERS).exists():
                return values["planned_steps"]
        return None

    def refuse_other_files(self) -> None:
        """A new run never moves into a folder that holds something else."""
        if self.path.is_file():
            raise BadInput(f"out = {self.path} is a file. Give a new or empty folder.")
        names = sorted(path.name for path in self.path.glob("*"))
        others = [name for name in names if name != _LOCK and not TEMPORARY.fullmatch(name)]
        if others and not self.holds_run():
            raise BadInput(
                f"{self.path} holds other files ({', '.join(others[:5])}) and no run. "
                "Give a new or empty folder as out."
            )

    @contextmanager
    def locked(self, patience: float = 5) -> Iterator[None]:
        """Be the folder's one writer. The system frees the lock when its holder dies."""
        lock = FileLock(self.path / _LOCK)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=patience)
        except Timeout:
            raise BadInput(
                f"Another process is writing {self.path}. Wait for it, or give another out."
            ) from None
        except OSError as error:
            raise BadInput(f"Cannot write to {self.path}: {error.strerror}.") from None
        try:
            for path in self.path.iterdir():
                if TEMPORARY.fullmatch(path.name):
                    path.unlink(missing_ok=True)
            yield
        finally:
            lock.release()

    def in_use(self) -> bool:
        try:
            with FileLock(self.path / _LOCK, timeout=0):
                return False
        except OSError as error:
            return isinstance(error, Timeout)

    def prediction_file(self, steps: int) -> Path:
        return self.path / "predictions" / f"{steps}.npz"

    def read_metrics(self, only: str | None = None) -> list[Row]:
        if not self.metrics_file.exists():
            return []
        ended = self.holds_run() and read_json(self.summary_file)["status"] in _TIDY_ENDS
        return metrics.read_rows(self.metrics_file, not ended, only)

    def last_logged_step(self) -> int:
        """How far a run in progress has come, from the end of its metrics alone."""
        try:
            with self.metrics_file.open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - 1000))
                return int(file.read().split(b"\n")[-2].split(b",")[0])
        except (OSError, ValueError, IndexError):
            return 0

    def metrics_until(self, count: int) -> list[Row]:
        """The first `count` rows, which a checkpoint knows of. A resumed run rewrites the file."""
        if count and not self.metrics_file.exists():
            warnings.warn(f"{self.metrics_file} is gone, so the curve starts here.", stacklevel=2)
        if not count or not self.metrics_file.exists():
            return []
        if added := metrics.added_columns(self.metrics_file):
            raise BadInput(
                f"Training on would drop your column {added[0]} from {self.metrics_file}. "
                "Keep it in a copy, and take it out of this file."
            )
        rows = self.read_metrics()
        if len(rows) < count:
            raise BadInput(
                f"{self.metrics_file} has {len(rows):,} of the {count:,} rows that the run wrote. "
                "Restore a copy, or move the file away to go on without the curve so far."
            )
        return rows[:count]

    def write_metrics(self, rows: Iterable[Row]) -> None:
        metrics.write_rows(self.metrics_file, rows)

    def append_metrics(self, rows: Iterable[Row], durably: bool = False) -> None:
        metrics.append_rows(self.metrics_file, rows, durably)


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """The entries in which a stored run is not the wanted one, in words."""
    return [
        f"{name} is {stored.get(name)!r} there and {wanted.get(name)!r} here"
        for name in {**stored, **wanted}
        if stored.get(name) != wanted.get(name)
    ]
