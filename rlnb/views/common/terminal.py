"""Progress as text: one bar in a terminal, and a line now and then in a log file."""

import math
import time
from typing import Any, TextIO

from tqdm import tqdm

from rlnb.runs.metrics import Row
from rlnb.runs.progress import Progress


class Display:
    """Shows nothing."""

    def show(self, progress: Progress, rows: list[Row]) -> None:
        pass

    def close(self) -> None:
        pass


class Bar(Display):
    def __init__(self, stream: TextIO):
        self.stream = stream
        self.bar: Any = None

    def show(self, progress: Progress, rows: list[Row]) -> None:
        if self.bar is None:
            layout = "{percentage:3.0f}%|{bar}| {desc}"
            self.bar = tqdm(
                total=1, file=self.stream, bar_format=layout, dynamic_ncols=True, miniters=0
            )
        self.bar.set_description_str(str(progress), refresh=False)
        self.bar.update(min(1, progress.env_steps / progress.steps) - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


class Lines(Display):
    """A line for each tenth of the work, and one at least every ten minutes."""

    def __init__(self, stream: TextIO):
        self.stream, self.tenth, self.shown_at = stream, -1, -math.inf

    def show(self, progress: Progress, rows: list[Row]) -> None:
        tenth = 10 * progress.env_steps // progress.steps
        if tenth > self.tenth or time.monotonic() > self.shown_at + 600:
            self.tenth, self.shown_at = tenth, time.monotonic()
            print(progress, file=self.stream, flush=True)


def terminal_display(stream: TextIO) -> Display:
    return Bar(stream) if stream.isatty() else Lines(stream)
