"""The one loop that trains every method: iterate, log, evaluate, checkpoint, stop and resume."""

import io
import math
import time
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from statistics import fmean
from typing import Any

import numpy as np

from rlnb.envs.base import Episode
from rlnb.envs.words import one_line
from rlnb.methods.base import Method
from rlnb.methods.evaluate import agent_metrics, play, random_score, summarise
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.clock import Clock, timed
from rlnb.runs.errors import BadInput, RunFailed, describe
from rlnb.runs.files import write_atomically, write_json, write_yaml
from rlnb.runs.folder import FORMAT, SOLVED, RunFolder
from rlnb.runs.metrics import Row
from rlnb.runs.outcome import measures_of
from rlnb.runs.progress import CURVE, Progress
from rlnb.runs.randomness import Randomness
from rlnb.runs.stop import Stop
from rlnb.training.advice import advice
from rlnb.training.heartbeat import Heartbeat
from rlnb.training.identity import Identity
from rlnb.training.members import Members, TrainMember
from rlnb.training.portable import TO_PLAY, portable_policy
from rlnb.training.probe import Code
from rlnb.training.provenance import provenance
from rlnb.training.sources import keep_sources
from rlnb.training.trackers import Tracker

Watcher = Callable[[Progress, list[Row]], None]
_CURVE_SEEDS = 2**32  # beyond any run's own seed, so the final score has episodes to itself


class _Stopped(Exception):
    """Leaves an evaluation early. A resumed run does it again."""


def refuse_lost_checkpoint(folder: RunFolder) -> None:
    """Starting again from nothing would write over the curve and the score."""
    if (
        folder.holds_run()
        and folder.summary()["env_steps"]
        and not Checkpoints(folder.path).exists()
    ):
        raise BadInput(
            f"{folder.path} cannot be trained on, since its checkpoint folder is gone. "
            "Restore a copy, or give a new out to start afresh."
        )


class Driver:
    """One invocation. It holds the folder's lock, and writes nothing before `run`."""

    def __init__(
        self,
        method: Method,
        folder: RunFolder,
        identity: Identity,
        code: Code,
        stop: Stop,
        watch: Watcher,
        train_member: TrainMember,
    ):
        self.train_member = train_member
        self.method, self.settings, self.folder = method, method.settings, folder
        self.identity, self.code, self.stop, self.watch = identity, code, stop, watch
        self.report = Heartbeat(self.show_progress)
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
        self.rows = folder.metrics_until(self.record["rows"])
        self.score = next((row[3] for row in reversed(self.rows) if row[2] == CURVE), None)
        self.members: Members | None = None  # while they train
        if wanted := method.members():
            self.members = Members(folder, wanted, train_member)
            for name in self.members.unfinished():
                refuse_lost_checkpoint(self.members.folders[name])
                self.members.folders[name].read_metrics()  # which refuses a damaged file
        self.first_step = self.saved_step = self.steps_done()
        self.planned_steps = self.first_plan()
        self.made_with = provenance(method.device)

    def first_plan(self) -> int | None:
        """The steps for which the run's schedules were laid out, if it may have any."""
        if not self.settings.has_schedule() and "method" not in self.identity.code:
            return None
        begun = self.checkpoints.exists()
        return (self.folder.planned_steps() if begun else None) or self.settings.steps

    def run(self) -> None:
        self.began = self.saved_at = time.monotonic()
        self.earlier_seconds = self.record["seconds"]
        done = min(self.first_step, self.identity.config["steps"])  # it may have passed those
        config = self.settings.stored() | {"steps": max(self.settings.steps, done)}
        if self.planned_steps not in (None, config["steps"]):
            warnings.warn(
                f"{self.folder.path} was planned for {self.planned_steps:,} steps, and keeps the "
                f"schedule of that plan. It will not be the run that steps = {config['steps']:,} "
                "makes from the start. For that one, give a new out.",
                stacklevel=2,
            )
        try:
            self.folder.report_file.unlink(missing_ok=True)  # it is about to be out of date
            self.write_summary("running")
            write_yaml(self.folder.config_file, config)
            self.folder.write_metrics(self.rows)
            keep_sources(self.code, self.folder)
            if not self.checkpoints.exists() or len(self.rows) < self.record["rows"]:
                self.save()
            self.tracker = Tracker(self.folder.path, config)
            with closing(self.tracker), Clock(self.record["time"]), self.report:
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
                    self.add_to_curve(self.play(s.curve_episodes, _CURVE_SEEDS + s.seed))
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
        self.members = members = Members(self.folder, self.method.members(), self.train_member)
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
            played = self.play(s.eval_episodes, s.seed)
            if s.time_limit_yields and any(episode.length == s.time_limit for episode in played):
                warnings.warn(
                    f"Episodes were cut at the default time_limit of {s.time_limit:,} steps, and "
                    "are scored up to there. Set time_limit to the length that you mean.",
                    stacklevel=2,
                )
            score, length = summarise(played), fmean(episode.length for episode in played)
            final = {"env_steps": self.method.env_steps, "eval": score, "length": length}
            if done:  # a run that only paused keeps the curve of an unbroken one
                self.record["final"] = final
                self.add_to_curve(played)
                self.save()
        chance = random_score(self.method.spec, s)
        paused = ("interrupted", f"it reached minutes = {s.minutes or 0:g}")
        finished = ("finished", SOLVED if solved else "it did its steps")
        self.write_summary(*(finished if done else paused), final, chance)
        self.report()

    def pulse(self) -> None:
        self.report()
        if self.stop:
            raise _Stopped

    def show_progress(self, busy: float) -> None:
        steps = self.steps_done()
        speed = (steps - self.first_step) / max(time.monotonic() - self.began, 1e-9)
        now = Progress(str(self.folder.path), steps, self.settings.steps, speed, self.score)
        now.busy, now.stopping = busy, bool(busy and self.stop)
        self.watch(now, self.rows)

    def play(self, episodes: int, seed: int) -> list[Episode]:
        return play(self.method.policy, self.settings, episodes, seed, self.pulse)

    @timed("saving")
    def add_to_curve(self, played: list[Episode]) -> None:
        score = summarise(played)
        self.score = score["return_mean"]
        measures = {f"eval/{name}": value for name, value in measures_of(score).items()}
        self.keep_prediction()
        self.log({CURVE: self.score} | measures | agent_metrics(played))
        self.record["curve_at"] = self.method.env_steps
        if self.record["best"] is None or self.score > self.record["best"]:
            self.record["best"] = self.score
            state = self.state()
            self.checkpoints.save({key: state[key] for key in TO_PLAY if key in state}, "best")

    def keep_prediction(self) -> None:
        with Randomness(0):  # a model of the user's may draw, and must not change the run by it
            arrays: dict[str, Any] = self.method.prediction_to_keep()
        if arrays:
            path, data = self.folder.prediction_file(self.method.env_steps), io.BytesIO()
            np.savez_compressed(data, **arrays)
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, data.getvalue())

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
        if "method" in self.identity.code:
            state["policy"] = portable_policy(self.method)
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
        final: dict[str, Any] | None = None,
        chance: float | None = None,
    ) -> None:
        if status != "running" and (found := self.identity.fingerprint):
            # Code may fill a list only now and then, and not in the probe.
            found.logs = sorted({*found.logs, *self.code.changed_since()})
        about = {"format": FORMAT, "notebook": self.method.notebook, "method": self.identity.method}
        outcome = {"status": status, "stop_reason": reason, "env_steps": self.saved_step}
        outcome["planned_steps"] = self.planned_steps
        scores = {
            "seconds": round(self.record["seconds"], 3),
            "time": {part: round(spent, 3) for part, spent in self.record["time"].items()},
            "compiled": self.method.compiled_paths(),
            "eval": final and final["eval"],
            "episode_length": final and final.get("length"),
            "random_return": chance,
            "read_as": one_line(self.method.spec),
        }
        if status == "finished" and final and chance is not None and reason != SOLVED:
            scores["advice"] = advice(
                self.settings, self.method.spec, self.rows, final["eval"], chance
            )
        write_json(
            self.folder.summary_file,
            about | outcome | scores | self.made_with | self.identity.for_summary(),
        )
