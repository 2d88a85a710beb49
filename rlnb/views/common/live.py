"""The learning curve of a run in progress, redrawn in one notebook output."""

import math
import time
from html import escape

from IPython.display import HTML, DisplayHandle

from rlnb.runs.metrics import Row
from rlnb.runs.progress import Progress
from rlnb.views.common.plots import curve_of
from rlnb.views.common.terminal import Display

REDRAW_SECONDS = 3


class LiveCurve(Display):
    def __init__(self) -> None:
        self.handle, self.drawn_at = DisplayHandle(), -math.inf
        self.latest: tuple[Progress, list[Row]] | None = None

    def show(self, progress: Progress, rows: list[Row]) -> None:
        self.latest = progress, rows
        if time.monotonic() > self.drawn_at + REDRAW_SECONDS:
            self._draw(progress, rows)

    def close(self) -> None:
        if self.latest:
            self._draw(*self.latest)

    def _draw(self, progress: Progress, rows: list[Row]) -> None:
        plot = curve_of(rows)
        plot.axes[0].set_xlim(0, max(progress.steps, progress.env_steps))
        put = self.handle.display if self.drawn_at == -math.inf else self.handle.update
        put(HTML(f"<p>{escape(str(progress))}</p>{plot.html()}"))
        self.drawn_at = time.monotonic()
