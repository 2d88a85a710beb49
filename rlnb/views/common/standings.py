"""A suite's tasks and their aggregate, beside the published scores."""

from html import escape
from typing import Any

import numpy as np

from rlnb.analysis.record import Record
from rlnb.analysis.standings import Contender, baselines_for, mean_curve, of_variant
from rlnb.runs.suites import Reference, Suite
from rlnb.views.common.canvas import Html, Plot, line_style, panels, plain, steps_axis, table
from rlnb.views.common.curves import baseline_style


class Standings:
    """`groups` has the finished runs by variant and task. All are on the scale of `suite`."""

    def __init__(self, groups: dict[str, dict[str, list[Record]]], suite: Suite):
        runs = [run for tasks in groups.values() for seeds in tasks.values() for run in seeds]
        self.suite = suite
        self.references: dict[str, Reference] = {
            run.task: reference for run in runs if (reference := suite.reference(run.env))
        }
        self.variants = [of_variant(name, tasks, suite.measure) for name, tasks in groups.items()]
        self.baselines = baselines_for(runs)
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
            return {f"Mean of these {len(tasks)}": tasks} if len(tasks) > 1 else {}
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

    def _cell(self, contender: Contender, score: float, tasks: list[str]) -> str:
        text = f"{score:,.0f}" if abs(score) >= 99.95 else f"{score:#.3g}"
        if all(contender.steps[task] == self.steps[task] for task in tasks):
            return text
        steps = {contender.steps[task] for task in tasks}
        return f"{text} (at {f'{steps.pop():,}' if len(steps) == 1 else 'other steps'})"

    def legend(self) -> str:
        sources = "".join(f" {b.name}: {b.source}." for b in self.baselines)
        means = f" A mean over tasks is in this unit: {self.suite.unit}." * bool(self.parts())
        return f"Each score is a mean over seeds.{means}{sources}"

    def table(self) -> Html:
        header, *rows = self.rows()
        scores, legend = table(header, rows), self.legend()
        return Html(
            f"{scores.html}<p><small>{escape(legend)}</small></p>", f"{scores.text}\n{legend}"
        )

    def plot(self) -> Plot:
        """The suite's figure through training, for all that have every task."""
        plot, (ax,) = panels("The mean over tasks against environment steps", height=3.4)
        last = max(self.steps.values())
        styles = [line_style(index) for index in range(len(self.variants))]
        styles += [baseline_style(index) for index in range(len(self.baselines))]
        for contender, style in zip(self.variants + self.baselines, styles, strict=True):
            if (final := self.figure(contender, list(self.references))) is None:
                continue
            steps, scores = mean_curve(self._normalised_curves(contender))
            label = f" {plain(contender.name[:60])}"  # a leading _ would hide it
            if (shown := steps <= 1.1 * last).any():
                ax.plot(steps[shown], self.suite.scale * scores[shown], **style, label=label)
            else:
                ax.axhline(final, **style | {"linestyle": ":"}, label=f"{label}, at other steps")
        ax.set_xlim(left=0)
        ax.set_title(f"Mean of {len(self.references)} tasks: {self.suite.unit}", fontsize=11)
        steps_axis(ax)
        if ax.lines:
            plot.legend(frameon=False, loc="outside right center", fontsize=9)
        return plot

    def _normalised_curves(self, contender: Contender) -> list[np.ndarray]:
        curves = [(contender.curves[task], scale) for task, scale in self.references.items()]
        return [np.array([steps, scale.normalise(scores)]) for (steps, scores), scale in curves]
