"""One stored run, as far as comparisons need it."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from rlnb.runs.errors import BadInput, describe
from rlnb.runs.fingerprint import Fingerprint
from rlnb.runs.folder import RunFolder
from rlnb.runs.progress import CURVE


@dataclass
class Record:
    """`task` and `variant` name the group whose seeds may be pooled. `env` is the bare name."""

    path: Path
    variant: str = ""
    env: str = ""
    seed: int | None = None
    task: str = ""
    status: str = "not started"
    reason: str = ""
    summary: dict[str, Any] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    curve: list[tuple[int, float, float]] = field(default_factory=list)  # steps, seconds, return
    fingerprint: Fingerprint | None = None
    planned_steps: int | None = None  # only if its schedule was laid out for another length
    cautions: list[str] = field(default_factory=list)  # about how it was grouped

    @property
    def score(self) -> float:
        return (self.summary.get("eval") or {}).get("return_mean", float("nan"))

    @cached_property
    def sees(self) -> list[dict[str, str]] | None:
        """What each agent's entries were taken for, if the checkpoint still says."""
        from rlnb.envs.spaces import Spec
        from rlnb.envs.words import entries
        from rlnb.runs.checkpoint import Checkpoints  # it loads torch, which few comparisons need

        with suppress(BadInput):
            spec = Spec.from_stored(Checkpoints(self.path).load(only=["spec"])["spec"])
            return [entries(agent) for agent in spec.agents]
        return None

    def read(self) -> "Record":
        try:
            if RunFolder(self.path).holds_run():
                self._read(RunFolder(self.path))
        except (BadInput, LookupError, TypeError, ValueError) as error:  # whatever an edit left
            self.status, self.reason = "unreadable", describe(error)
        self.task = self.env
        return self

    def _read(self, folder: RunFolder) -> None:
        summary, config = folder.summary(), folder.config()
        curve = [(steps, seconds, value) for steps, seconds, _, value in folder.read_metrics(CURVE)]
        steps, planned = int(config["steps"]), folder.planned_steps()
        self.env, self.seed = str(config["env"]), int(config["seed"])
        if summary["status"] == "finished":
            summary["eval"]["return_mean"] = float(summary["eval"]["return_mean"])
            summary["random_return"] = float(summary["random_return"])
        summary |= {"env_steps": int(summary["env_steps"]), "code": dict(summary["code"])}
        config |= {"steps": steps, "env_args": dict(config.get("env_args", {}))}
        if summary.get("fingerprint"):
            self.fingerprint = Fingerprint(**summary["fingerprint"])
        self.planned_steps = None if planned == steps else planned
        self.summary, self.config, self.curve = summary, config, curve
        self.status, self.reason = summary["status"], summary["stop_reason"] or ""
