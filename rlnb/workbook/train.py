"""`rlnb.train`: the driver, with the progress display that suits where it is running."""

import atexit
import gc
import signal
import sys
import time
import warnings
from contextlib import closing, suppress
from dataclasses import asdict

from rlnb.method import Method
from rlnb.runs.files import write_atomically
from rlnb.runs.folder import Row, RunFolder
from rlnb.runs.progress import Progress
from rlnb.runs.settings import Settings
from rlnb.runs.stop import Stop
from rlnb.training import driver
from rlnb.training.run import Run
from rlnb.views.live import LiveCurve
from rlnb.views.terminal import Display, terminal_display
from rlnb.workbook.cells import shell
from rlnb.workbook.channel import Channel


def _ends_anew(now: Progress, before: Progress) -> bool:
    """The last steps and the last score must get through. Every step of evaluation need not."""
    changed = (now.env_steps, now.score) != (before.env_steps, before.score)
    return changed and now.env_steps >= now.steps


class _ToLauncher(Display):
    """Progress goes to `rlnb run`, which has the terminal."""

    def __init__(self, channel: Channel):
        self.channel, self.sent_at = channel, 0.0
        self.sent: Progress | None = None

    def show(self, progress: Progress, rows: list[Row]) -> None:
        if self.sent is None:  # so that even a killed run has its notebook to resume with
            self.channel.send("training", True)
            notebook = self.channel.notebook_file.read_bytes()
            write_atomically(RunFolder(progress.folder).notebook_file, notebook)
        elif time.monotonic() < self.sent_at + 0.25 and not _ends_anew(progress, self.sent):
            return
        self.sent, self.sent_at = progress, time.monotonic()
        with suppress(OSError):
            self.channel.send("progress", asdict(progress))

    def close(self) -> None:
        self.channel.send("training", False)


def train(method: type[Method], settings: Settings) -> Run:
    """Train, or carry on training, or find the run already finished. Returns it, opened."""
    channel = Channel.of_this_kernel()
    if channel:  # or the report would wait while the ending kernel searches torch for garbage
        atexit.register(gc.freeze)
    # Only a person's front end offers the kernel a keyboard; papermill does not.
    watched = bool(getattr(getattr(shell(), "kernel", None), "_allow_stdin", False))
    display = (
        _ToLauncher(channel)
        if channel
        else LiveCurve()
        if watched
        else terminal_display(sys.stdout)
    )
    stop = Stop(lambda: bool(channel and channel.read("stop")), impatient=True)
    patience = (channel and channel.read("patience")) or 5
    with closing(display), warnings.catch_warnings():
        if channel:
            _pass_warnings_on(channel)
        folder = driver.train(method, settings, stop, display.show, patience)
    if channel:
        channel.send("folder", str(folder.path.absolute()))
    if stop and not (watched and stop.signal == signal.SIGINT):
        raise KeyboardInterrupt  # the run is saved, and nobody wants the rest of the script
    return Run(folder, method, None if isinstance(settings.env, str) else settings.env)


def _pass_warnings_on(channel: Channel) -> None:
    def show(message: Warning | str, *_: object) -> None:
        print(f"Warning: {message}", file=sys.stderr)
        channel.send("warnings", [*(channel.read("warnings") or []), str(message)])

    warnings.showwarning = show  # type: ignore[assignment]
