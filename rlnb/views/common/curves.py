"""The learning curves of many runs: each seed, their mean, and its band."""

import os
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from rlnb.analysis import statistics
from rlnb.analysis.record import Record
from rlnb.analysis.standings import Contender
from rlnb.views.common.canvas import GREY, Plot, line_style, panels, plain, steps_axis

FEWEST_FOR_A_BAND = 3  # with two seeds, it would fill the panel


def baseline_style(index: int) -> dict[str, Any]:
    """Grey, so that colours are left to the runs."""
    marker = {"marker": "sD^vP*Xo<>ph"[index % 12], "markersize": 4}
    return marker | {"color": "#444444", "markerfacecolor": "white", "linewidth": 0.8}


def curves(
    records: list[Record],
    chances: dict[str, float],
    against: str,
    baselines: Sequence[Contender],
    most_columns: int,
) -> Plot:
    """`chances` has the score of random actions on each task."""
    drawn = [record for record in records if record.curve]
    tasks, variants = (
        list(dict.fromkeys(getattr(r, key) for r in drawn)) for key in ("task", "variant")
    )
    styles = {variant: line_style(index) for index, variant in enumerate(variants)}
    columns, height = (2, 3.1) if len(tasks) <= 8 else (most_columns, 2.2)
    plot, axes = panels(f"Learning curves against {against}", max(1, len(tasks)), columns, height)
    shared = os.path.commonprefix(tasks)
    family = shared[: shared.find(":") + 1]  # such as dmc:, for which a small panel has no room
    beside: dict[str, dict[str, Any]] = {}
    for ax, task in zip(axes, tasks, strict=False):
        for variant, style in styles.items():
            runs = [r for r in drawn if (r.task, r.variant) == (task, variant)]
            _draw_variant(ax, runs, against, style)
        last = max(r.config["steps"] for r in drawn if r.task == task)
        for index, baseline in enumerate(baselines):
            steps, scores = baseline.curves.get(task, np.empty((2, 0)))
            if (shown := steps <= 1.1 * last).any():
                beside[baseline.name] = baseline_style(index)
                ax.plot(steps[shown], scores[shown], **beside[baseline.name])
        if task in chances:
            ax.axhline(chances[task], color=GREY, linestyle="--", linewidth=1)
        title = task if columns == 2 else textwrap.fill(task.removeprefix(family), 110 // columns)
        ax.set_title(plain(title), fontsize=11 if columns == 2 else 9)
        ax.set(xlabel="minutes of training", ylabel="return", xlim=(0, None))
        if against == "steps":
            steps_axis(ax)
    handles = [Line2D([], [], **style) for style in (*styles.values(), *beside.values())]
    handles.append(Line2D([], [], color=GREY, linestyle="--", linewidth=1))
    plot.legend_below(handles, [*variants, *beside, "random actions"])
    return plot


def _draw_variant(ax: Any, runs: list[Record], against: str, style: dict[str, str]) -> None:
    finished = []
    for run in runs:
        steps, seconds, score = np.array(run.curve).T
        x, done = steps if against == "steps" else seconds / 60, run.status == "finished"
        ax.plot(
            x,
            score,
            "-" if done else ":",
            color=style["color"],
            alpha=0.35 if done else 0.8,
            linewidth=0.8,
        )
        finished += [(x, score)] * done
    if finished:  # the mean stops where the shortest run does
        points = statistics.shared_points([x for x, _ in finished])
        points = points if len(points) <= 200 else np.linspace(points[0], points[-1], 200)
        curves = np.array([np.interp(points, x, score) for x, score in finished])
        ax.plot(
            points, curves.mean(0), linewidth=2, marker="o" if len(points) == 1 else None, **style
        )
        if len(curves) >= FEWEST_FOR_A_BAND and len(points) > 1:
            low, high = statistics.band(curves)
            outline = [*zip(points, low, strict=True), *zip(points[::-1], high[::-1], strict=True)]
            # As a bare artist, a wide band does not stretch the axes away from the curves.
            ax.add_artist(Polygon(outline, color=style["color"], alpha=0.15, linewidth=0))
