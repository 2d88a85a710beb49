"""Methods against tasks: a table, the aggregate curve and the performance profile."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

from rlnb.analysis import statistics
from rlnb.analysis.baselines import Point
from rlnb.analysis.record import Record
from rlnb.analysis.standings import Contender, baselines_for, mean_curve, of_variant, scale_of
from rlnb.runs.suites import References, Suite, suite_of
from rlnb.views.common.canvas import Html, Plot, line_style, panels, plain, steps_axis, table
from rlnb.views.common.curves import baseline_style

NO_SUITE = Suite("", 0, "the normalised score", [], [], {})
FEWEST_FOR_A_BAND = 5  # a bootstrap of fewer seeds is far too narrow


def _number(score: float) -> str:
    return f"{score:,.0f}" if abs(score) >= 99.95 else f"{score:#.3g}"


class Standings:
    """`groups` has the finished runs by variant and task. `own` are the user's baselines."""

    def __init__(
        self,
        groups: dict[str, dict[str, list[Record]]],
        references: References | None = None,
        own: Sequence[Point] = (),
    ):
        runs = [run for tasks in groups.values() for seeds in tasks.values() for run in seeds]
        suite = suite_of({run.env for run in runs})
        self.suite = NO_SUITE
        if suite and all(suite.measure in run.summary["eval"] for run in runs):
            self.suite, references = suite, {}  # its figure means what it does in the literature
        self.references = {run.task: scale_of(run, references or {}) for run in runs}
        self.variants = [of_variant(name, tasks, self.references) for name, tasks in groups.items()]
        self.baselines = baselines_for(runs, own)
        self.steps = {run.task: run.config["steps"] for run in runs}

    def figure(self, contender: Contender, tasks: list[str]) -> float | None:
        """The suite's figure over `tasks`, if it has a score on each."""
        if not set(tasks) <= contender.scores.keys():
            return None
        scores = [self.references[task].normalise(contender.scores[task]) for task in tasks]
        return self.suite.scale * float(np.mean(scores))

    def parts(self) -> dict[str, list[str]]:
        """The sets of tasks that get a mean."""
        tasks, suite = list(self.references), self.suite
        if set(tasks) != set(suite.tasks):
            has_mean = len(tasks) > 1 and self.complete()
            return {f"Mean of these {len(tasks)}": tasks} if has_mean else {}
        return {suite.name: tasks, "Tuning tasks": suite.tuning, "Untouched tasks": suite.untouched}

    def rows(self) -> list[list[Any]]:
        """The heading, the means, and each task. A score at other steps than the runs' says so."""
        everyone = self.variants + self.baselines
        rows: list[list[Any]] = [["Task", *(contender.name for contender in everyone)]]
        for name, tasks in self.parts().items():
            figures = [(c, self.figure(c, tasks)) for c in everyone]
            rows.append([name, *("" if f is None else self._cell(c, f, tasks) for c, f in figures)])
        for task in self.references:
            cells = (
                self._cell(c, c.scores[task], [task]) if task in c.scores else "" for c in everyone
            )
            rows.append([task, *cells])
        return rows

    def _scaled(self, contender: Contender, tasks: list[str]) -> list[np.ndarray]:
        """Each task's seeds in the suite's unit. A baseline has only its mean."""
        seeds = {task: contender.seeds.get(task, [contender.scores[task]]) for task in tasks}
        scales = self.references
        return [self.suite.scale * scales[task].normalise(np.array(seeds[task])) for task in tasks]

    def _at_our_steps(self, contender: Contender, tasks: list[str]) -> bool:
        return all(contender.steps[task] == self.steps[task] for task in tasks)

    def _cell(self, contender: Contender, score: float, tasks: list[str]) -> str:
        text = _number(score)
        if contender.seeds:
            one = [contender.seeds[tasks[0]]]
            mean, low, _ = statistics.interval(
                statistics.mean, one if len(tasks) == 1 else self._scaled(contender, tasks)
            )
            text += "" if np.isnan(low) else f" ± {_number(mean - low)}"
        if self._at_our_steps(contender, tasks):
            return text
        steps = {contender.steps[task] for task in tasks}
        return f"{text} (at {f'{steps.pop():,}' if len(steps) == 1 else 'other steps'})"

    def legend(self) -> str:
        sources = "".join(f" {b.name}: {b.source}." for b in self.baselines)
        means = f" A mean over tasks is in this unit: {self.suite.unit}." * bool(self.parts())
        several = any(len(seeds) > 1 for v in self.variants for seeds in v.seeds.values())
        interval = ", ± half of its 95% interval" * several
        return f"Each score is a mean over seeds{interval}.{means}{sources}"

    def table(self) -> Html:
        header, *rows = self.rows()
        scores, legend = table(header, rows), self.legend()
        return Html(
            f"{scores.html}<p><small>{escape(legend)}</small></p>", f"{scores.text}\n{legend}"
        )

    def complete(self) -> list[tuple[Contender, dict[str, Any]]]:
        """All that have a score on every task, each with its style."""
        styles = [line_style(index) for index in range(len(self.variants))]
        styles += [baseline_style(index) for index in range(len(self.baselines))]
        pairs = zip(self.variants + self.baselines, styles, strict=True)
        return [(c, style) for c, style in pairs if self.references.keys() <= c.scores.keys()]

    def plot(self) -> Plot:
        """The suite's figure through training."""
        plot, (ax,) = panels("The mean over tasks against environment steps", height=3.4)
        last, names = max(self.steps.values()), []
        for contender, style in self.complete():
            steps, scores = mean_curve(self._normalised_curves(contender))
            shown = steps <= 1.1 * last
            names.append(contender.name + ", at other steps" * (not shown.any()))
            if shown.any():
                ax.plot(steps[shown], self.suite.scale * scores[shown], **style, label=names[-1])
            else:
                final = self.figure(contender, list(self.references))
                ax.axhline(final, **style | {"linestyle": ":"}, label=names[-1])
        ax.set_xlim(left=0)
        ax.set_title(f"Mean of {len(self.references)} tasks: {self.suite.unit}", fontsize=11)
        steps_axis(ax)
        if names:
            plot.legend_below(list(ax.lines), names)
        return plot

    def profile(self) -> Plot:
        """For each score, the share of runs that end above it."""
        plot, (ax,) = panels("The share of runs above each score", height=3.4)
        tasks, complete = list(self.references), self.complete()
        scores = [self._scaled(contender, tasks) for contender, _ in complete]
        ends = np.concatenate([[0, self.suite.scale], *(task for own in scores for task in own)])
        bars, names = np.linspace(ends.min(), ends.max(), 201), list[str]()
        for (contender, style), own in zip(complete, scores, strict=True):
            marks = {"markevery": (5 * len(names) % 25, 25), "drawstyle": "steps-post"}
            ax.plot(bars, statistics.profile(own, bars), **style, **marks)
            if min(map(len, own)) >= FEWEST_FOR_A_BAND:
                band = statistics.profile_band(own, bars)
                ax.fill_between(bars, *band, step="post", color=style["color"], alpha=0.15, lw=0)
            is_alike = self._at_our_steps(contender, tasks)
            names.append(contender.name + ", at other steps" * (not is_alike))
        ax.set(xlabel=plain(f"τ: {self.suite.unit}"), ylabel="share of runs above τ")
        if names:
            plot.legend_below(list(ax.lines), names)
        return plot

    def _normalised_curves(self, contender: Contender) -> list[np.ndarray]:
        curves = [(contender.curves[task], scale) for task, scale in self.references.items()]
        return [np.array([steps, scale.normalise(scores)]) for (steps, scores), scale in curves]
