"""Where a curriculum's teacher had episodes start, round by round."""

import io
from typing import Any

import ipywidgets
import numpy as np
from PIL import Image

from rlnb.training.run import Run
from rlnb.views.common.canvas import BLUE, GREY, Html, Plot, note, panels, steps_axis
from rlnb.views.common.controls import Picture
from rlnb.views.common.movies import movie

_NONE_YET = "The run stopped before its first round ended, so it has no starts to show."


class _Rounds:
    """One figure, which `show` turns to any of the rounds that the run has kept."""

    def __init__(self, run: Run, history: dict[int, dict[str, Any]]):
        self.rounds = list(history.items())
        self.plot, (field, line) = panels("The starts of one round", 2, height=3.2)
        self.dots = field.scatter([], [], 10, [], vmin=0, vmax=1, cmap="viridis")
        self.plot.colorbar(self.dots, ax=field, label="success", location="right")
        every = np.concatenate([self.points(kept) for kept in history.values()])
        field.update_datalim(every)
        field.autoscale_view()
        field.set(xlabel="x", ylabel="y", title=" ", box_aspect=1)
        far = run.metrics[run.metrics.name == "curriculum/from_easy"]
        line.plot(far.env_steps, far.value, color=BLUE, linewidth=1, marker="." * (len(far) < 10))
        line.set(ylabel="distance from the easy starts", ylim=(0, None))
        steps_axis(line)
        self.now = line.axvline(0, color=GREY, linewidth=1)

    @staticmethod
    def points(kept: dict[str, Any]) -> np.ndarray:
        """A start's numbers in pairs. An odd one out is drawn on the x axis."""
        return np.pad(kept["starts"], ((0, 0), (0, kept["starts"].shape[1] % 2))).reshape(-1, 2)

    def show(self, index: int) -> Plot:
        number, kept = self.rounds[index]
        self.dots.set_offsets(points := self.points(kept))
        self.dots.set_array(kept["success"].repeat(len(points) // len(kept["success"])))
        self.dots.axes.set_title(f"round {number + 1}", fontsize=10)
        self.now.set_xdata([kept["steps"]] * 2)
        return self.plot


def starts_video(run: Run) -> Html:
    if not (history := getattr(run.method(), "history", None)):
        return note(_NONE_YET)
    rounds = _Rounds(run, history)
    pictures = (Image.open(io.BytesIO(rounds.show(i).png())) for i in range(len(history)))
    frames = [np.asarray(picture.convert("RGB")) for picture in pictures]
    return movie(frames, 3, "The teacher's starts, from its first round on.")


def scrub_starts(run: Run) -> ipywidgets.Widget | Html:
    if not (history := getattr(run.method(), "history", None)):
        return note(_NONE_YET)
    rounds, options = _Rounds(run, history), [(str(n + 1), i) for i, n in enumerate(history)]
    slider = ipywidgets.SelectionSlider(options=options, value=len(options) // 4)
    slider.description, slider.continuous_update = "round", False
    widget = Picture(slider)

    def redraw(_: object = None) -> None:
        widget.image.value = rounds.show(slider.value).png()

    slider.observe(redraw, "value")
    redraw()
    return widget
