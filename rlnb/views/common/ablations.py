"""What a method's ingredients buy, from sweeps that ship with the package."""

import pandas as pd

from rlnb.analysis.published import DATA
from rlnb.runs.errors import nearest
from rlnb.views.common.canvas import BLUE, GREY, Html, Plot, note, panels, plain, steps_axis


def ablations(name: str) -> Plot | Html:
    """Each seed of each variant of `benchmarks/NAME.yaml`, over those of its first variant."""
    points = pd.read_csv(DATA / "ablations.csv")
    if name not in set(points.sweep):
        return note(f"This rlnb has no curves of {name!r}. {nearest(name, set(points.sweep))}")
    points = points[points.sweep == name]
    (whole, usual), *others = points.groupby("variant", sort=False)
    about = f"Learning curves on {points.task.iloc[0]}, with another variant in each panel"
    plot, axes = panels(about, len(others), 2 if len(others) == 4 else 3, height=2.2)
    for ax, (variant, changed) in zip(axes, others, strict=True):
        for runs, colour in (usual, GREY), (changed, BLUE):
            for _, run in runs.groupby("seed"):
                ax.plot(run.steps, run.score, color=colour, linewidth=1.2, alpha=0.8)
        ax.set_title(plain(variant), fontsize=10)
        ax.set_ylabel("return")
        steps_axis(ax)
    for ax in axes[1:]:
        ax.sharey(axes[0])
    axes[0].autoscale()
    labels = [f"{whole}, on {points.task.iloc[0]}", "the panel's variant; a line for each seed"]
    plot.legend_below([axes[0].lines[0], axes[0].lines[-1]], labels)
    return plot
