"""Which variant is better, and how sure is that?"""

import itertools
import os
from collections import Counter
from functools import cached_property
from html import escape
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.parse import quote

import numpy as np

from rlnb.analysis import statistics
from rlnb.analysis.baselines import read_baselines
from rlnb.analysis.grouping import rename
from rlnb.analysis.reading import as_folder, read_runs
from rlnb.analysis.record import Record
from rlnb.analysis.standings import baselines_for, normalised, scale_of
from rlnb.analysis.tables import as_csv, as_latex, as_markdown
from rlnb.runs.files import write_atomically
from rlnb.runs.manifest import COMPARISON_FILES, read_manifest
from rlnb.runs.suites import RETURN, check_references, reference_of
from rlnb.views.common.canvas import BLUE, Html, Plot, note, table
from rlnb.views.common.curves import curves
from rlnb.views.common.search import findings
from rlnb.views.common.standings import Standings

ENOUGH_SEEDS = 5  # with fewer, even a clean sweep is too often luck
MOST_PAIRS = 28
MOST_LEADERS = 8
ALL_TASKS = "all, normalised"
NO_SCORES = "No run has finished, so there are no scores."
NONE_ON_ALL = "This plot takes a variant that has finished every task in the folder, and none has."
_STATISTICS = {
    "Mean": statistics.mean,
    "Median": statistics.median,
    "IQM": statistics.interquartile_mean,
}


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _with_interval(estimate: float, low: float, high: float) -> str:
    return _number(estimate) + ("" if np.isnan(low) else f" ({_number(low)} to {_number(high)})")


class Comparison:
    """The runs of a folder, grouped by variant and task. Only finished runs have a score."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        vary: list[str] | None = None,
        references: Any = None,
        baselines: str | os.PathLike[str] | None = None,
        names: Any = None,
        suite: str | None = None,
    ):
        self.folder = as_folder(folder)
        self.shown_in = self.folder  # the folder of the page that holds its links
        self._records = read_runs(self.folder, vary, suite)
        rename(self._records, names)
        self._groups: dict[str, dict[str, list[Record]]] = {}
        for record in self._records:
            if record.status == "finished":
                self._groups.setdefault(record.variant, {}).setdefault(record.task, []).append(
                    record
                )
        self._finished = [record for record in self._records if record.status == "finished"]
        self._tasks = list(dict.fromkeys(record.task for record in self._finished))
        manifest, envs = read_manifest(self.folder), {record.env for record in self._records}
        self._references = manifest.references if manifest else {}
        self._references |= check_references(references, envs)
        self._search = manifest and manifest.search
        self._baselines = manifest.baselines if manifest else []
        if baselines:
            self._baselines = read_baselines(Path(str(baselines)).expanduser(), envs)

    def _scores(self, variant: str, tasks: list[str], pooled: bool = False) -> list[np.ndarray]:
        """Each task's runs: their returns, or if `pooled` their normalised scores."""
        return [
            np.array([normalised(run, self._references) if pooled else run.score for run in runs])
            for runs in (self._groups[variant][task] for task in tasks)
        ]

    @cached_property
    def _standings(self) -> Standings:
        return Standings(self._groups, self._references, self._baselines)

    def beside_published(self) -> Html:
        """Tasks as rows and methods as columns, with others' scores and their sources."""
        return self._standings.table() if self._finished else note(NO_SCORES)

    def aggregate(self) -> Plot | Html:
        """The mean normalised score over the tasks, through training."""
        if len(self._tasks) < 2:
            return note("An aggregate curve takes several tasks.")
        return self._standings.plot() if self._standings.complete() else note(NONE_ON_ALL)

    def profile(self) -> Plot | Html:
        """The performance profile: the share of all runs that end above each normalised score."""
        if not self._finished:
            return note(NO_SCORES)
        return self._standings.profile() if self._standings.complete() else note(NONE_ON_ALL)

    def search(self) -> Html | None:
        """What the folder's search found, if it holds one."""
        if not self._search:
            return None
        again = {v: self._scores(v, list(tasks))[0] for v, tasks in self._groups.items()}
        return findings(self._search, again)

    def _steps(self, variants: list[str], task: str) -> list[int]:
        """The run lengths that were asked for. A run may pass its own by part of an action."""
        return sorted(
            {run.config["steps"] for v in variants for run in self._groups[v].get(task, [])}
        )

    def _parts(self) -> list[tuple[str, str, list[str]]]:
        """A label, a variant and its tasks: each task alone, and all of them if it ran them all."""
        parts = [
            (task, v, [task])
            for task in self._tasks
            for v in self._groups
            if task in self._groups[v]
        ]
        if len(self._tasks) > 1:
            parts += [
                (ALL_TASKS, v, self._tasks)
                for v, g in self._groups.items()
                if len(g) == len(self._tasks)
            ]
        return parts

    def _rows(self) -> list[list[Any]]:
        """Task, variant, runs, steps, and an estimate with its interval for each statistic."""
        rows = []
        for name, variant, tasks in self._parts():
            scores = self._scores(variant, tasks, name == ALL_TASKS)
            found = [statistics.interval(statistic, scores) for statistic in _STATISTICS.values()]
            steps = sorted({n for task in tasks for n in self._steps([variant], task)})
            rows.append(
                [name, variant, sum(map(len, scores)), " / ".join(f"{n:,}" for n in steps), *found]
            )
        return rows

    def _text_rows(self) -> list[list[Any]]:
        rows = [[*row[:4], *(_with_interval(*found) for found in row[4:])] for row in self._rows()]
        return [["Task", "Variant", "Runs", "Steps", *_STATISTICS], *rows]

    def table(self) -> Html:
        header, *rows = self._text_rows()
        return table(header, rows) if rows else note(NO_SCORES)

    def _rivals(self) -> list[tuple[str, str]]:
        """The pairs that share a task. Of too many, those that hold the best variant of one."""
        groups = self._groups
        pairs = [
            (a, b) for a, b in itertools.combinations(groups, 2) if groups[a].keys() & groups[b]
        ]
        if len(pairs) <= MOST_PAIRS:
            return pairs
        means = {
            v: float(statistics.mean(self._scores(v, list(g), True))) for v, g in groups.items()
        }
        ranked = sorted(means, key=lambda variant: -means[variant])
        best = {next(v for v in ranked if task in groups[v]) for task in self._tasks}
        return [pair for pair in pairs if best.intersection(pair)]

    def _pairs(self) -> list[tuple[str, str, tuple[float, float, float], str]]:
        """Two variants, the chance that the first beats the second, and what may be concluded."""
        found = []
        for a, b in self._rivals():
            tasks = [task for task in self._groups[a] if task in self._groups[b]]
            if statistics.chance_of_beating(self._scores(a, tasks), self._scores(b, tasks)) < 0.5:
                a, b = b, a
            both = self._scores(a, tasks), self._scores(b, tasks)
            chance = statistics.chance_interval(*both)
            seeds = min(len(scores) for variant in both for scores in variant)
            verdict = f"{a} is better" if chance[1] > 0.5 else "no clear difference"
            if seeds < ENOUGH_SEEDS:
                verdict = f"too few seeds to name a winner ({seeds}; it takes {ENOUGH_SEEDS})"
                chance = (chance[0], np.nan, np.nan)
            if any(len(self._steps([a, b], task)) > 1 for task in tasks):
                verdict += "; at unequal steps"
            found.append((a, b, chance, verdict))
        return found

    def chances(self) -> Html:
        rows: list[list[object]] = [
            [a, b, _with_interval(*chance), verdict] for a, b, chance, verdict in self._pairs()
        ]
        if not rows:
            return note("No two variants have finished runs on the same task.")
        return table(["A", "B", "Chance that A beats B", "Verdict"], rows)

    def _cautions(self) -> list[str]:
        cautions = [caution for record in self._records for caution in record.cautions]
        if any(record.planned_steps for record in self._finished):
            cautions.append(
                "Some runs were extended or cut after their schedule was laid out for "
                "planned_steps. They are not the runs that their settings make from the start."
            )
        if len({r.fingerprint and r.fingerprint.package for r in self._finished}) > 1:
            cautions.append("These runs were made by more than one version of rlnb's own code.")
        if left_out := Counter(r.status for r in self._records if r.status != "finished"):
            counts = ", ".join(f"{count} {status}" for status, count in left_out.items())
            cautions.append(
                f"Left out of the scores: {counts}. They are listed with the other runs below."
            )
        groups = [runs for tasks in self._groups.values() for runs in tasks.values()]
        if groups and (fewest := min(map(len, groups))) < ENOUGH_SEEDS:
            cautions.append(
                f"Too few seeds: some variant has {fewest} on a task, and naming a winner takes "
                f"{ENOUGH_SEEDS}. The intervals assume bell-shaped scores, and cannot allow for "
                "a kind of failure that none of these seeds has met."
            )
        if any(len({run.seed for run in runs}) < len(runs) for runs in groups):
            cautions.append(
                "Some variant has the same seed twice, and those runs are not independent."
            )
        for task in self._tasks:
            if len(steps := self._steps(list(self._groups), task)) > 1:
                cautions.append(
                    f"Unequal steps: final scores on {task} were taken after {steps[0]:,} to "
                    f"{steps[-1]:,} steps. Compare the curves at equal steps."
                )
        if partial := [v for v, tasks in self._groups.items() if len(tasks) < len(self._tasks)]:
            cautions.append(
                f"Not on every task, so without a score over all: {'; '.join(partial)}."
            )
        envs = dict.fromkeys(record.env for record in self._finished)
        unknown = [env for env in envs if not reference_of(env, self._references)]
        if unknown and len(self._tasks) > 1:
            cautions.append(
                f"No fixed reference for {', '.join(unknown)}: the score over all tasks counts a "
                "gain there in multiples of what random actions score, so one task may outweigh "
                "the rest. Give its poor and good score, as in "
                f"references = {{{unknown[0]!r}: [0, 200]}}."
            )
        return cautions

    def _leaders(self) -> str:
        """The best means: over all tasks if some variant ran them all, or else on each task."""
        parts = self._parts()
        means = [
            (name, v, statistics.mean(self._scores(v, tasks, name == ALL_TASKS)))
            for name, v, tasks in [part for part in parts if part[0] == ALL_TASKS] or parts
        ]
        means.sort(key=lambda row: (row[0], -float(row[2])))
        rows: list[list[object]] = [[task, v, _number(float(mean))] for task, v, mean in means]
        if len(rows) > MOST_LEADERS:
            rows[MOST_LEADERS:] = [[f"and {len(rows) - MOST_LEADERS} more", "", ""]]
        return table(["Task", "Variant", "Mean"], rows).html if rows else ""

    def _repr_html_(self) -> str:
        pairs = self._pairs()
        wins = [
            f"{a} beats {b}{' at unequal steps' * ('unequal' in v)}"
            for a, b, _, v in pairs
            if v.startswith(f"{a} is better")
        ]
        headline = (
            "; ".join(wins[:3]) + "; and more below" * (len(wins) > 3) or "No winner can be named"
        )
        if len(self._groups) == 1:
            headline = f"One variant has scores: {next(iter(self._groups))}"
        about = f"{len(self._finished)} of {len(self._records)} runs finished"
        items = "".join(f"<li>{escape(caution)}</li>" for caution in self._cautions())
        style = f"border-left:6px solid {BLUE};padding:.5em 1em;background:#8881"
        return (
            f'<div class="outcome" style="{style}">{about}<br>'
            f'<b style="font-size:1.4em">{escape(headline)}</b>{self._leaders()}'
            f"<ul>{items}</ul></div>"
        )

    def curves(self, against: str = "steps") -> Plot:
        """A panel for each task, against `steps` or `time`. Unfinished runs are dotted."""
        return self._curves(against, 3)

    def _curves(self, against: str, most_columns: int) -> Plot:
        chances = {
            task: fmean(r.summary["random_return"] for r in self._finished if r.task == task)
            for task in self._tasks
        }
        in_returns = [r for r in self._finished if scale_of(r, {}).measure == RETURN]
        baselines = baselines_for(in_returns, self._baselines) if against == "steps" else []
        return curves(self._records, chances, against, baselines, most_columns)

    def runs(self) -> Html:
        """Every run, finished or not, with a link to its report."""
        lines = []
        for r in self._records:
            name = r.path.relative_to(self.folder).as_posix()
            way = Path(os.path.relpath(r.path, self.shown_in)).as_posix()
            link = (
                f'<a href="./{quote(way)}/report.html" data-folder="{escape(way)}">report</a>'
                if (r.path / "report.html").exists()
                else ""
            )
            status = r.status + (f": {r.reason}" if r.reason and r.status != "finished" else "")
            steps, score = (
                f"{r.summary.get('env_steps', 0):,}",
                "" if np.isnan(r.score) else _number(r.score),
            )
            cells = r.variant or name, r.task, r.seed, status, steps, score
            lines.append(
                "<tr>"
                + "".join(f"<td>{escape(str(cell))}</td>" for cell in cells)
                + f"<td>{link}</td></tr>"
            )
        header = "".join(
            f"<th>{word}</th>"
            for word in ("Variant", "Task", "Seed", "Status", "Steps", "Return", "")
        )
        return Html(f"<table><tr>{header}</tr>{''.join(lines)}</table>", f"{len(lines)} runs")

    def save(self) -> list[str]:
        """Write the tables as CSV, Markdown and LaTeX, and the figures as PDF, beside the runs."""
        ends = [f"{name.lower()}{end}" for name in _STATISTICS for end in ("", "_low", "_high")]
        numbers = [[*row[:4], *itertools.chain(*row[4:])] for row in self._rows()]
        text = self._text_rows()
        tables = {
            "comparison.csv": as_csv([["task", "variant", "runs", "steps", *ends], *numbers]),
            "comparison.md": as_markdown(text),
            "comparison.tex": as_latex(text),
        }
        if self._finished:
            rows = self._standings.rows()
            tables["comparison-tasks.md"] = as_markdown(rows)
            tables["comparison-tasks.tex"] = as_latex(rows)
        figures = {
            "comparison.pdf": self._curves("steps", 4),
            "comparison-profile.pdf": self.profile(),
            "comparison-mean.pdf": self.aggregate(),
        }
        plots = {name: plot for name, plot in figures.items() if isinstance(plot, Plot)}
        for name in (
            set(COMPARISON_FILES) - tables.keys() - plots.keys()
        ):  # of an earlier comparison
            (self.folder / name).unlink(missing_ok=True)
        for name, content in tables.items():
            write_atomically(self.folder / name, content)
        for name, plot in plots.items():
            plot.save_for_print(self.folder / name)
        return [*tables, *plots]
