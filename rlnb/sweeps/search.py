"""A search for good settings: Optuna proposes trials, and each is an ordinary run.

It keeps no state but those runs. Its proposals follow from their results alone, so the same
command goes through the same trials again, finds the finished ones, and carries on.
"""

import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rlnb.runs.errors import BadInput, RunFailed
from rlnb.runs.files import write_yaml
from rlnb.runs.folder import RunFolder
from rlnb.runs.manifest import Manifest, read_manifest
from rlnb.runs.progress import CURVE, number
from rlnb.sweeps.grid import Entry
from rlnb.sweeps.job import Job
from rlnb.sweeps.placing import Checked
from rlnb.sweeps.plan import Planner
from rlnb.sweeps.ranges import FIRST_TRIAL_SEED, SearchFile, default_ranges

CarryOut = Callable[[list[Job], Callable[[], None]], list[str | None]]
# Under another value of one of these, a score means something else.
NOT_SEARCHED = ("env", "env_args", "wrappers", "time_limit", "seed", "steps", "minutes", "out")
RANDOM_TRIALS = 8  # before the sampler begins to follow the scores
KEPT_PERCENT = 75  # a trial goes on while it is among so many of those that finished
GRACE_TENTHS = 3  # of its steps, in which no trial is stopped
OPTUNA_STATES = {"finished": "COMPLETE", "stopped": "PRUNED", "failed": "FAIL"}


@dataclass
class Trial:
    number: int
    parameters: dict[str, Any]
    state: str = "running"  # then finished, stopped or failed
    score: float | None = None  # if it was stopped, the point of its curve at which it was
    reason: str = ""
    folder: str = ""
    judged: int = -1  # the last tenth of its steps at which it was


class Search:
    """`start` is the run that the file's parameters make. Making a search checks its ranges."""

    def __init__(
        self, wanted: SearchFile, start: Entry, checked: Checked, planner: Planner, folder: Path
    ):
        if not find_spec("optuna"):
            raise BadInput('A search needs Optuna. In the checkout, run `pip install ".[search]"`.')
        self.wanted, self.start, self.planner, self.folder = wanted, start, planner, folder
        self.ranges = wanted.ranges or default_ranges(checked["notebook"])
        self.trials: list[Trial] = []
        self.listed: list[dict[str, Any]] = []  # the runs of all rounds so far
        place = f"{planner.path}: search"
        if not self.ranges:
            raise BadInput(f"{place} needs ranges, since this method has none by default.")
        for name in self.ranges.keys() & NOT_SEARCHED:
            raise BadInput(
                f"{place} cannot compare trials that differ in {name}. Remove its range."
            )
        if "seed" in start.parameters or checked["claim"]["config"]["minutes"]:
            raise BadInput(
                f"{place} chooses its seeds and needs whole runs. Remove seed or minutes."
            )
        ends = [{name: x} for name, own in self.ranges.items() for x in own.examples()]
        planner.check([self._entry("", end, end) for end in ends], folder)

    def describe(self) -> str:
        ranges = "".join(f"\n  {name}: {own}" for name, own in self.ranges.items())
        return (
            f"{self.wanted.trials} trials, then the winner on {self.wanted.seeds} new seeds{ranges}"
        )

    def _entry(self, name: str, changes: dict[str, Any], point: dict[str, Any]) -> Entry:
        return replace(
            self.start, parameters=self.start.parameters | changes, name=name, point=point
        )

    def run(self, carry_out: CarryOut) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(
                n_startup_trials=RANDOM_TRIALS, seed=0, constant_liar=True
            ),
            pruner=optuna.pruners.PercentilePruner(KEPT_PERCENT, 4, GRACE_TENTHS),
        )
        if not read_manifest(self.folder):
            self.planner.lay_out(self.folder, Manifest([]))
        while left := self.wanted.trials - len(self.trials):
            asked = [self.study.ask() for _ in range(min(left, self.wanted.batch))]
            trials = [
                Trial(own.number, {name: r.propose(own, name) for name, r in self.ranges.items()})
                for own in asked
            ]
            self._train(trials, asked, carry_out)
            # Only now, and in order: which run ends first must not change what comes next.
            for trial, own in zip(trials, asked, strict=True):
                score = trial.score if trial.state == "finished" else None
                self.study.tell(own, score, optuna.trial.TrialState[OPTUNA_STATES[trial.state]])
                outcome = trial.reason if trial.score is None else f"return {number(trial.score)}"
                print(f"Trial {trial.number} {trial.state}: {outcome}", flush=True)
            self.trials += trials
            is_hopeless = len(self.trials) >= min(RANDOM_TRIALS, self.wanted.trials)
            if is_hopeless and all(trial.state == "failed" for trial in self.trials):
                raise RunFailed(f"Every trial has failed. The first: {self.trials[0].reason}")

    def _train(self, trials: list[Trial], asked: list[Any], carry_out: CarryOut) -> None:
        jobs = self._jobs(trials)
        going = [(t, own, jobs[t.number]) for t, own in zip(trials, asked, strict=True) if t.folder]
        judged_at = 0.0

        def judge(at_once: bool = False) -> None:
            nonlocal judged_at
            if self.wanted.stop_early and (at_once or time.monotonic() > judged_at + 1):
                judged_at = time.monotonic()
                for each in going:
                    _judge(*each)

        judge(at_once=True)
        faults = carry_out(list(jobs.values()), judge) if jobs else []
        judge(at_once=True)
        for (trial, _, job), fault in zip(going, faults, strict=True):
            Path(job.halt).unlink(missing_ok=True)
            if trial.state == "running" and fault:
                trial.state, trial.reason = "failed", fault.replace(job.folder, trial.folder)
            elif trial.state == "running":
                trial.state = "finished"
                trial.score = RunFolder(job.folder).summary()["eval"]["return_mean"]

    def _jobs(self, trials: list[Trial]) -> dict[int, Job]:
        """By the number of each trial that can run: settings that are fine alone may clash."""
        folder, runnable = self.folder / "trials", []
        entries = [
            self._entry(
                f"trial {t.number}", t.parameters | {"seed": FIRST_TRIAL_SEED + t.number}, {}
            )
            for t in trials
        ]
        found = self.planner.check(entries, folder, lenient=True)
        for trial, entry, checked in zip(trials, entries, found, strict=True):
            if "refused" in checked:
                trial.state, trial.reason = "failed", checked["refused"]
            else:
                runnable.append((trial, entry, checked))
        if not runnable:
            return {}
        trials, entries, found = map(list, zip(*runnable, strict=True))
        jobs, manifest = self.planner.plan(entries, found, folder)
        manifest.runs = self.listed = self.listed + manifest.runs
        self.planner.lay_out(folder, manifest)
        for trial, job in zip(trials, jobs, strict=True):
            halt = folder.absolute() / f".stop-{trial.number}"
            halt.unlink(missing_ok=True)  # a killed search with other ranges may have left it
            job.brief, job.halt = True, str(halt)
            trial.folder = f"trials/runs/{Path(job.folder).name}"
        return {trial.number: job for trial, job in zip(trials, jobs, strict=True)}

    @property
    def winner(self) -> Trial:
        return self.trials[self.study.best_trial.number]

    def finalists(self) -> tuple[list[Entry], list[Checked]]:
        """The best of many noisy trials is lucky, so it is run again on new seeds."""
        given = self.start.parameters
        variants = {
            "Winner": given | self.winner.parameters,
            "Preset": {name: value for name, value in given.items() if name not in self.ranges},
            "Start": given,
        }
        entries = [
            replace(self.start, parameters=own | {"seed": seed}, name=name, point={"seed": seed})
            for name, own in variants.items()
            for seed in range(self.wanted.seeds)
        ]
        different: dict[str, tuple[Entry, Checked]] = {}
        found = self.planner.check(entries, self.folder, lenient=True)
        for entry, checked in zip(entries, found, strict=True):
            if "refused" in checked:
                warnings.warn(f"{entry.name} is not run: {checked['refused']}", stacklevel=2)
            else:
                different.setdefault(checked["mark"], (entry, checked))
        return [pair[0] for pair in different.values()], [pair[1] for pair in different.values()]

    def conclude(self) -> dict[str, Any]:
        """Write the winner's settings, and return what the report shows."""
        write_yaml(self.folder / "best.yaml", self.start.parameters | self.winner.parameters)
        print(f"Trial {self.winner.number} is the best. Its settings: {self.folder / 'best.yaml'}")
        return {
            "ranges": {name: asdict(own) for name, own in self.ranges.items()},
            "trials": [asdict(trial) for trial in self.trials],
            "winner": self.winner.number,
            "importance": self._importance(),
        }

    def _importance(self) -> dict[str, float]:
        """By PED-ANOVA: how unlike all trials the best quarter is, setting by setting."""
        import optuna

        scores = [trial.value for trial in self.study.trials if trial.value is not None]
        if len(self.trials) < RANDOM_TRIALS or min(scores) == max(scores):
            return {}
        ranked = optuna.create_study(direction="maximize")
        for trial, own in zip(self.trials, self.study.trials, strict=True):
            value = trial.score if trial.state == "finished" else min(scores) - 1
            given: Any = {"params": own.params, "distributions": own.distributions, "value": value}
            ranked.add_trial(optuna.trial.create_trial(**given))
        with warnings.catch_warnings(action="ignore"):  # that it is experimental
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
            return optuna.importance.get_param_importances(ranked, evaluator=evaluator)


def _judge(trial: Trial, own: Any, job: Job) -> None:
    """Show Optuna the curve point by point, so that the verdict is the same whenever we look."""
    with suppress(BadInput):  # it has not begun, or its own job will say what is wrong
        for steps, _, _, score in RunFolder(job.folder).read_metrics(CURVE):
            tenth = 10 * steps // job.steps
            if trial.state == "running" and trial.judged < tenth < 9:
                trial.judged = tenth
                own.report(score, tenth)
                if own.should_prune():
                    trial.state, trial.score = "stopped", score
                    trial.reason = f"after {steps:,} steps"
                    Path(job.halt).touch()
