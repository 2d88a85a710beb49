"""The one loop that trains every method: iterate, log, evaluate, checkpoint, stop and resume."""

import math
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from rlnb.evaluate import evaluate, random_score
from rlnb.method import Method
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.clock import Clock, timed
from rlnb.runs.errors import BadInput, RunFailed, describe
from rlnb.runs.files import write_json, write_yaml
from rlnb.runs.folder import FORMAT, SOLVED, Row, RunFolder, differences, has_finished
from rlnb.runs.outcome import measures_of
from rlnb.runs.progress import CURVE, Progress
from rlnb.runs.settings import Settings
from rlnb.runs.stop import Stop
from rlnb.training.identity import code_of, default_folder, identity
from rlnb.training.members import Members
from rlnb.training.provenance import provenance
from rlnb.training.trackers import Tracker

Watcher = Callable[[Progress, list[Row]], None]
_CURVE_SEEDS = 2**32  # beyond any run's own seed, so the final score has episodes to itself


class _Stopped(Exception):
    """Leaves an evaluation early. A resumed run does it again."""


def train(
    kind: type[Method],
    settings: Settings,
    stop: Stop,
    watch: Watcher = lambda progress, rows: None,
    patience: float = 5,
    code: dict[str, str] | None = None,
) -> RunFolder:
    """Start the run, continue it, or find it finished. Bad input leaves no trace on disk."""
    folder = RunFolder(settings.out or default_folder(kind, settings))
    code = code_of(kind, settings) if code is None else code
    if _is_finished(folder, kind, settings, code):
        return folder
    with closing(kind(settings)) as method:
        if not Checkpoints(folder.path).exists():
            method.start()
        method.state_dict()  # refuses what cannot be saved
        with folder.locked(patience), stop:
            if not _is_finished(folder, kind, settings, code):  # another process may have run it
                _Driver(method, folder, code, stop, watch).run()
    return folder


def _is_finished(
    folder: RunFolder, kind: type[Method], settings: Settings, code: dict[str, str]
) -> bool:
    """Also refuses a folder that holds anything but this run."""
    folder.refuse_other_files()
    if not folder.holds_run():
        return False
    summary = folder.summary()
    if not folder.config_file.exists() and not Checkpoints(folder.path).exists():
        return False  # killed between its first two files
    # A setting that is newer than the run has its default there.
    defaults = {name: field.default for name, field in kind.Settings.model_fields.items()}
    stored = identity(summary["method"], defaults | folder.config(), summary["code"])
    wanted = identity(kind.__name__, settings.stored(), code)
    if found := differences(stored, wanted):
        more = f"; and {len(found) - 8} more" if len(found) > 8 else ""
        raise BadInput(
            f"{folder.path} holds a different run: {'; '.join(found[:8])}{more}. "
            "Give another out, or none to have one chosen."
        )
    return has_finished(summary, settings.steps)


class _Driver:
    """One invocation. It holds the folder's lock."""

    def __init__(
        self, method: Method, folder: RunFolder, code: dict[str, str], stop: Stop, watch: Watcher
    ):
        self.method, self.settings, self.folder = method, method.settings, folder
        self.stop, self.watch = stop, watch
        self.checkpoints = Checkpoints(folder.path)
        self.record: dict[str, Any] = {
            "rows": 0,
            "seconds": 0.0,
            "time": {},
            "curve_at": 0,
            "best": None,
            "final": None,
        }
        if self.checkpoints.exists():
            state = self.checkpoints.load()
            self.record = state.pop("driver")
            method.load_state_dict(state)
        self.rows: list[Row] = []
        self.score: float | None = None
        self.members: Members | None = None  # while they train
        if wanted := method.members():
            self.members = Members(folder, wanted)
        self.first_step = self.saved_step = self.steps_done()
        kind = type(method)
        self.about = {"format": FORMAT, "notebook": kind.notebook, "method": kind.__name__}
        self.made_with = {"code": code, **provenance(method.device)}

    def run(self) -> None:
        self.began = self.saved_at = time.monotonic()
        self.earlier_seconds = self.record["seconds"]
        config = self.settings.stored() | {"steps": max(self.settings.steps, self.first_step)}
        try:
            self.write_summary("running")
            write_yaml(self.folder.config_file, config)
            self.rows = self.folder.rewind_metrics(self.record["rows"])
            self.score = next((row[3] for row in reversed(self.rows) if row[2] == CURVE), None)
            if not self.checkpoints.exists():
                self.save()
            self.tracker = Tracker(self.folder.path, config)
            with closing(self.tracker), Clock(self.record["time"]):
                self.tracker.log(self.rows)
                self.loop()
        except (_Stopped, KeyboardInterrupt):
            self.write_summary("interrupted", "it was asked to stop")
        except Exception as error:
            reason = f"at step {self.method.env_steps:,}: {describe(error)}"
            with suppress(OSError):  # on a full disk, the freed lock still marks it as stopped
                self.write_summary("failed", reason)
            raise RunFailed(
                f"The run failed {reason.rstrip('.')}. {self.folder.path} keeps its checkpoint "
                f"from step {self.saved_step:,}."
            ) from error

    def loop(self) -> None:
        s, method = self.settings, self.method
        deadline = self.began + 60 * (s.minutes or math.inf)
        try:
            while method.env_steps < s.steps and time.monotonic() < deadline:
                if method.solved():
                    break
                self.pulse()
                if time.monotonic() - self.saved_at >= s.checkpoint_seconds:
                    self.save()
                if method.env_steps // s.eval_every > self.record["curve_at"] // s.eval_every:
                    self.add_to_curve(self.evaluate(s.curve_episodes, _CURVE_SEEDS + s.seed))
                before = method.env_steps
                with timed("learning"):  # a method marks what else it does
                    metrics = self.train_members(deadline) if method.members() else method.iterate()
                self.record["seconds"] = self.earlier_seconds + time.monotonic() - self.began
                if metrics is None:
                    self.pulse()
                    break
                self.log(metrics)
                if method.env_steps <= before:
                    raise RunFailed(
                        "iterate() did not add to env_steps, so the run would never end"
                    )
        except _Stopped:
            self.save()
            raise
        self.save()
        self.finish()

    @timed("members")
    def train_members(self, deadline: float) -> dict[str, float] | None:
        """None if they were stopped, or ran out of time."""
        self.members = members = Members(self.folder, self.method.members())
        jobs = self.method.members_at_once()
        members.train(jobs, lambda: bool(self.stop) or time.monotonic() > deadline, self.report)
        if members.unfinished():
            self.method.adopt_unfinished(members.folders)
            return None
        self.members, self.saved_at = None, -math.inf
        return self.method.adopt(members.folders)

    def steps_done(self) -> int:
        return max(self.method.env_steps, sum(self.members.steps.values()) if self.members else 0)

    def finish(self) -> None:
        s, solved = self.settings, self.method.solved()
        done = solved or self.method.env_steps >= s.steps
        final = self.record["final"]
        if final is None or final["env_steps"] != self.method.env_steps:
            score = self.evaluate(s.eval_episodes, s.seed)
            final = {"env_steps": self.method.env_steps, "eval": score}
            if done:  # a run that only paused keeps the curve of an unbroken one
                self.record["final"] = final
                self.add_to_curve(score)
                self.save()
        chance = random_score(self.method.spec, s)
        paused = ("interrupted", f"it reached minutes = {s.minutes or 0:g}")
        finished = ("finished", SOLVED if solved else "it did its steps")
        self.write_summary(*(finished if done else paused), final["eval"], chance)
        self.report()

    def pulse(self) -> None:
        self.report()
        if self.stop:
            raise _Stopped

    def report(self) -> None:
        steps = self.steps_done()
        speed = (steps - self.first_step) / max(time.monotonic() - self.began, 1e-9)
        self.watch(
            Progress(str(self.folder.path), steps, self.settings.steps, speed, self.score),
            self.rows,
        )

    def evaluate(self, episodes: int, seed: int) -> dict[str, float]:
        return evaluate(self.method.policy, self.settings, episodes, seed, self.pulse)

    @timed("saving")
    def add_to_curve(self, score: dict[str, float]) -> None:
        self.score = score["return_mean"]
        self.log({CURVE: self.score} | {f"eval/{k}": v for k, v in measures_of(score).items()})
        self.record["curve_at"] = self.method.env_steps
        if self.record["best"] is None or self.score > self.record["best"]:
            self.record["best"] = self.score
            state = self.state()
            self.checkpoints.save(
                {key: state[key] for key in ("spec", "weights", "values")}, "best"
            )

    @timed("saving")
    def log(self, metrics: dict[str, float]) -> None:
        when = self.method.env_steps, round(self.record["seconds"], 3)
        rows = [(*when, name, float(value)) for name, value in metrics.items()]
        for _, _, name, value in rows:
            if not math.isfinite(value):
                raise RunFailed(f"{name} is not finite ({value})")
        self.folder.append_metrics(rows)
        self.rows += rows
        self.tracker.log(rows)

    def state(self) -> dict[str, Any]:
        state = self.method.state_dict()
        for name, weights in state["weights"].items():
            if any(value.isnan().any() for value in weights.values()):
                raise RunFailed(f"the weights of {name} are not finite")
        driver = self.record | {"rows": len(self.rows)}
        return state | {"spec": self.method.spec.stored(), "driver": driver}

    @timed("saving")
    def save(self) -> None:
        self.folder.append_metrics([], durably=True)
        self.checkpoints.save(self.state())
        self.saved_step, self.saved_at = self.steps_done(), time.monotonic()
        self.write_summary("running")

    def write_summary(
        self,
        status: str,
        reason: str | None = None,
        score: dict[str, float] | None = None,
        chance: float | None = None,
    ) -> None:
        outcome = {"status": status, "stop_reason": reason, "env_steps": self.saved_step}
        scores = {
            "seconds": round(self.record["seconds"], 3),
            "time": {part: round(spent, 3) for part, spent in self.record["time"].items()},
            "eval": score,
            "random_return": chance,
        }
        write_json(self.folder.summary_file, self.about | outcome | scores | self.made_with)
