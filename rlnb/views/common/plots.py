"""What every run can show: its settings, its learning curve and its losses."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from rlnb.runs.folder import RunFolder
from rlnb.runs.metrics import Row
from rlnb.runs.progress import CURVE
from rlnb.runs.series import series
from rlnb.runs.settings import Settings
from rlnb.views.common.canvas import (
    BLUE,
    GREY,
    Html,
    Plot,
    line_style,
    note,
    panels,
    plain,
    steps_axis,
    table,
)

if TYPE_CHECKING:
    from rlnb.training.run import Run

SPREAD = "train/return_std"


def lines_of(run: "Run", prefix: str = "") -> dict[str, np.ndarray]:
    """Steps and values [2, N] of each metric whose name starts so, by the rest of its name."""
    found: dict[str, list[tuple[int, float]]] = {}
    for steps, _, name, value in RunFolder(run.path).read_metrics():
        if name.startswith(prefix):
            found.setdefault(name.removeprefix(prefix), []).append((steps, value))
    return {name: np.array(points).T for name, points in found.items()}


def settings_table(settings: Settings) -> Html:
    """The values that differ from the preset's, then all of them, folded away."""
    kind, values = type(settings), settings.stored()
    chosen = {k: getattr(settings, k) for k in ("env", "preset", "obs") if k in values}
    try:
        preset = kind.resolve(**chosen).stored()
    except ValueError:  # a subclass's preset need not be valid by itself
        preset = values
    main = [
        name
        for name in values
        if name in (*chosen, "seed", "steps") or values[name] != preset[name]
    ]
    line = ", ".join(f"{name} = {values[name]!s:.200}" for name in main)
    rows: list[list[object]] = [
        [k, f"{v!s:.200}", kind.model_fields[k].description or ""] for k, v in values.items()
    ]
    everything = table(["Setting", "Value", "Meaning"], rows).html
    return Html(
        f"{note(line).html}<details><summary>All settings</summary>{everything}</details>", line
    )


def curve_of(rows: list[Row], chance: float | None = None) -> Plot:
    plot, (ax,) = panels("The learning curve: return against environment steps", height=3)
    exploring, (steps, spread) = series(rows, "train/return"), series(rows, SPREAD)
    ax.plot(*exploring, ".", color=BLUE, alpha=0.35, label="while exploring")
    if len(steps):
        mean = np.interp(steps, *exploring)
        band = {"color": BLUE, "alpha": 0.1, "linewidth": 0, "label": "± one standard deviation"}
        ax.fill_between(steps, mean - spread, mean + spread, **band)
    ax.plot(*series(rows, CURVE), "o-", color=BLUE, markersize=4, label="evaluation")
    if chance is not None:
        ax.axhline(chance, color=GREY, linestyle="--", linewidth=1, label="random actions")
    ax.set_xlim(0, max((row[0] for row in rows), default=1) * 1.02)
    ax.set_ylabel("return of an episode")
    steps_axis(ax)
    plot.legend(frameon=False, loc="outside upper center", ncols=4, fontsize=9)
    return plot


def _behind(plot: Plot, run: "Run", folder: str, names: list[str]) -> None:
    """Add the folder's other runs on the same task. `names` has a metric for each panel."""
    from rlnb.analysis.reading import read_runs

    def task(config: dict[str, Any]) -> list[Any]:
        return [config.get(name) or None for name in ("env", "env_args", "wrappers", "time_limit")]

    styles: dict[str, dict[str, Any]] = {}
    for other in read_runs(folder):
        if (
            task(other.config) == task(run.config)
            and other.curve
            and not other.path.samefile(run.path)
        ):
            label = None if other.variant in styles else plain(other.variant)
            style = styles.setdefault(other.variant, line_style(1 + len(styles)))
            rows = RunFolder(other.path).read_metrics()
            for ax, name in zip(plot.axes, names, strict=True):
                ax.plot(*series(rows, name), **style, alpha=0.7, linewidth=1, label=label)
                ax.autoscale(axis="x")
    plot.legends.clear()
    entries = plot.axes[0].get_legend_handles_labels()
    plot.legend(*entries, frameon=False, loc="outside upper center", ncols=3)


def learning_curve(run: "Run", compare_with: str | None = None) -> Plot:
    """`compare_with` is a folder whose runs on the same task are drawn behind this one."""
    plot = curve_of(RunFolder(run.path).read_metrics(), run.summary["random_return"])
    if compare_with:
        _behind(plot, run, compare_with, [CURVE])
    return plot


def rates(run: "Run", compare_with: str | None = None) -> Plot | Html:
    """The task's own measures in evaluation: how often it wins, succeeds or covers."""
    lines = lines_of(run)
    names = [name for name in lines if name.startswith("eval/") and name.endswith("_rate")]
    if not names:
        return note("This run has no rate of wins, success or cover to show.")
    plot, axes = panels("Rates against environment steps", len(names), height=2.8)
    for ax, name in zip(axes, names, strict=True):
        ax.plot(*lines[name], "o-", color=BLUE, markersize=4, label="this run", zorder=3)
        ax.set(ylabel=plain(name.removeprefix("eval/").replace("_", " ")), ylim=(-0.03, 1.03))
        ax.set_xlim(left=0)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        steps_axis(ax)
    if compare_with:
        _behind(plot, run, compare_with, names)
    return plot


def each_agent(run: "Run") -> Plot | Html:
    """Each agent's return and events in evaluation; an adaptive one's return with each partner."""
    found: dict[str, dict[str, np.ndarray]] = {}
    for name, line in lines_of(run, "agent/").items():
        measure, _, agent = name.rpartition("/")
        found.setdefault(measure.removeprefix("events/"), {})[agent] = line
    if partners := lines_of(run, "train/with/"):
        found = {"return in training, by partner": dict(sorted(partners.items()))} | found
    if not found:
        return note("This run has no curves for single agents of a team.")
    plot, axes = panels("Each agent against environment steps", len(found))
    handles: dict[str, Any] = {}
    names = list(dict.fromkeys(name for lines in found.values() for name in lines))
    for ax, (measure, lines) in zip(axes, found.items(), strict=True):
        # Each is thinner than the last, so that agents which do the same all stay in sight.
        for width, (name, line) in zip(np.linspace(3, 1, len(lines)), lines.items(), strict=True):
            style = line_style(names.index(name)) | {"linewidth": width, "markersize": 2 * width}
            (handles[name],) = ax.plot(*line, **style, marker="." if line.shape[1] < 30 else None)
        ax.set_title(plain(measure), fontsize=10)
        steps_axis(ax)
    plot.legend_below(list(handles.values()), list(handles))
    return plot


def losses(run: "Run") -> Plot | Html:
    """Every metric that the method logged, a panel each."""
    lines = lines_of(run)
    names = [name for name in lines if name not in (CURVE, "train/return", SPREAD)]
    if not names:
        return note("The run stopped before its first update, so it has no losses yet.")
    plot, axes = panels("Each loss against environment steps", len(names), height=1.9)
    for ax, name in zip(axes, names, strict=True):
        steps, values = lines[name]
        ax.plot(steps, values, color=BLUE, linewidth=1, marker="." if len(steps) < 10 else None)
        ax.set_title(plain(name), fontsize=10)
        if values.min() > 0 and values.max() > 100 * values.min():  # two powers of ten to label
            ax.set_yscale("log")
        steps_axis(ax)
    return plot
