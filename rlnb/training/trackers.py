"""Mirrors of `metrics.csv` in TensorBoard and Weights & Biases. They can never end a run."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rlnb.runs.errors import describe
from rlnb.runs.metrics import Row

_EVENTS = ".rlnb"


class TensorBoard:
    def __init__(self, folder: Path, config: Mapping[str, Any]):
        from torch.utils.tensorboard import SummaryWriter

        # A resumed run logs all of its rows again, so none from after the checkpoint is doubled.
        for path in (folder / "tensorboard").glob(f"events.out.tfevents.*{_EVENTS}"):
            path.unlink()
        self.writer = SummaryWriter(
            str(folder / "tensorboard"), flush_secs=10, filename_suffix=_EVENTS
        )

    def log(self, rows: list[Row]) -> None:
        for env_steps, _, name, value in rows:
            self.writer.add_scalar(name, value, env_steps)

    def close(self) -> None:
        self.writer.close()


class WeightsAndBiases:
    """Each invocation is a W&B run with the whole history, grouped by the run folder's name."""

    def __init__(self, folder: Path, config: Mapping[str, Any]):
        import wandb

        self.run = wandb.init(
            dir=folder,
            name=folder.name,
            group=folder.name,
            config=dict(config),
            settings=wandb.Settings(console="off", silent=True, init_timeout=30),
        )

    def log(self, rows: list[Row]) -> None:
        for env_steps, _, name, value in rows:
            self.run.log({name: value}, step=env_steps)

    def close(self) -> None:
        self.run.finish()


class Tracker:
    """The tracker that `log_to` names. At its first fault it warns, and is then left out."""

    def __init__(self, folder: Path, config: Mapping[str, Any]):
        self.name = config["log_to"]
        kind = {"tensorboard": TensorBoard, "wandb": WeightsAndBiases}.get(self.name)
        self.inner = self._attempt(kind, folder, config) if kind else None

    def log(self, rows: list[Row]) -> None:
        if self.inner:
            self._attempt(self.inner.log, rows)

    def close(self) -> None:
        if self.inner:
            self._attempt(self.inner.close)

    def _attempt(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except Exception as error:
            self.inner = None
            fix = f" Run `pip install {self.name}`." if isinstance(error, ImportError) else ""
            warnings.warn(
                f"log_to = {self.name} failed ({describe(error)}).{fix} "
                "Training goes on, and metrics.csv has everything.",
                stacklevel=2,
            )
