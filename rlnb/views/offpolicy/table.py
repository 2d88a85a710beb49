"""A table of action values on a grid, as it is learned."""

from typing import Any

import ipywidgets
import numpy as np

from rlnb.views.common.canvas import BLUE, GREY, panels
from rlnb.views.common.controls import Picture

ARROWS, CELLS = "←↓→↑", {"H": "hole", "G": "goal"}  # as FrozenLake has them


def q_table(tables: Any, exact: Any, lake: Any) -> ipywidgets.Widget:
    """`tables` [episodes, cells, 4] on their way to `exact` [cells, 4]. `lake` is the map."""
    tables, letters = np.asarray(tables), np.asarray(lake).astype(str)
    errors, last = np.abs(tables - exact).max((1, 2)), len(tables) - 1
    now = ipywidgets.IntSlider(last, 0, last, description="episode", continuous_update=False)
    play = ipywidgets.Play(last, min=0, max=last, step=max(1, last // 40), interval=400)
    ipywidgets.link((play, "value"), (now, "value"))
    widget = Picture(ipywidgets.HBox([play, now]))

    def redraw(_: object = None) -> None:
        q = tables[now.value].reshape(*letters.shape, -1)
        plot, (grid, curve) = panels("A table of action values, and its error", 2, height=3)
        grid.imshow(q.max(-1), cmap="Blues", vmin=0, vmax=1.8 * np.max(exact))
        for (row, column), letter in np.ndenumerate(letters):
            own = q[row, column]
            arrow = ARROWS[own.argmax()] if own.any() else ""
            text = CELLS.get(letter, f"{arrow}\n{own.max():.2f}")
            grid.text(column, row, text, ha="center", va="center")
        grid.set(xticks=[], yticks=[])
        grid.spines[:].set(visible=True, color=GREY)
        grid.set_title(f"best action and value, episode {now.value:,}", fontsize=10)
        curve.plot(errors, color=BLUE)
        curve.axvline(now.value, color=GREY, linewidth=1)
        curve.set(xlabel="episode", ylabel="largest error in the table", ylim=(0, None))
        widget.image.value = plot.png()

    now.observe(redraw, "value")
    redraw()
    return widget
