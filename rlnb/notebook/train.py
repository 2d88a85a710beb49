"""`rlnb.train`: the driver, with the progress display that suits where it is running."""

import atexit
import gc
import signal
import sys
import time
import warnings
from contextlib import closing, suppress
from dataclasses import asdict
from typing import Any

from rlnb.methods.base import Method
from rlnb.notebook.channel import Channel, plain_warnings
from rlnb.notebook.history import is_watched
from rlnb.notebook.orphans import time_to_save
from rlnb.notebook.parameters import check_notebook
from rlnb.runs.errors import BadInput
from rlnb.runs.files import write_atomically
from rlnb.runs.fingerprint import Fingerprint
from rlnb.runs.folder import RunFolder
from rlnb.runs.metrics import Row
from rlnb.runs.ownership import edited_modules
from rlnb.runs.progress import Progress
from rlnb.runs.settings import Settings
from rlnb.runs.stop import Stop
from rlnb.training import opening
from rlnb.training.identity import Request
from rlnb.training.run import Run
from rlnb.views.common.live import LiveCurve
from rlnb.views.common.terminal import Display, terminal_display

DOUBLE_CLICK = 3  # seconds within which a second click on stop is not a second request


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
    channel, watched = Channel.of_this_kernel(), is_watched()
    if channel:  # or the report would wait while the ending kernel searches torch for garbage
        atexit.register(gc.freeze)
    patience = (channel and channel.read("patience")) or 5
    with plain_warnings(), time_to_save() as orphaned, closing(_display(channel)) as display:
        check_notebook(method, settings)
        settings = _for_this_definition(method, settings)
        _note_skipped_preset(method, settings)
        if channel and (checked := channel.read("sweep")):
            _refuse_edits_since(checked, method, settings)

        def asked() -> bool:
            return orphaned.is_set() or bool(channel and channel.read("stop"))

        stop = Stop(asked, impatient=True, bounce=DOUBLE_CLICK * watched)
        folder = opening.train(method, settings, stop, display.show, patience)
    if channel:
        channel.send("folder", str(folder.path.absolute()))
    if stop and not (watched and stop.signal == signal.SIGINT):
        raise KeyboardInterrupt  # the run is saved, and nobody wants the rest of the script
    return Run(folder, method, None if isinstance(settings.env, str) else settings.env)


def _display(channel: Channel | None) -> Display:
    if channel:
        return _ToLauncher(channel)
    return LiveCurve() if is_watched() else terminal_display(sys.stdout)


def _for_this_definition(method: type[Method], settings: Settings) -> Settings:
    """A cell that defines a class again makes a new `Settings` inside it too."""
    if isinstance(settings, method.Settings):
        return settings
    if type(settings).__qualname__ != method.Settings.__qualname__:
        name = method.__name__
        raise BadInput(f"These are not settings of {name}. Use rlnb.configure({name}).")
    return method.Settings.resolve(**settings.given_by_name())


def _note_skipped_preset(method: type[Method], settings: Settings) -> None:
    """`Settings(...)` takes the defaults, whichever preset it names."""
    given = {name: value for name, value in settings if name in settings.model_fields_set}
    if skipped := sorted(settings.from_preset(given).keys() - given.keys()):
        name = method.__name__
        warnings.warn(
            f"{name}.Settings(...) applies no preset, so this run lacks the {settings.preset} "
            f"preset's {', '.join(skipped)}. Use rlnb.configure({name}, ...).",
            stacklevel=3,
        )


def _refuse_edits_since(checked: dict[str, Any], method: type[Method], settings: Settings) -> None:
    """A sweep's seeds have to run the same code, though each imports it at another time."""
    request = Request(method, settings)  # which imports the environment's module
    if files := edited_modules(checked["at"]):
        then, now = Fingerprint(**checked["fingerprint"]), request.fingerprint(settings)
        if then.edits(now) or then.behaves_otherwise(now):
            raise BadInput(
                f"{', '.join(files)} was edited after the sweep began, so this run would not match "
                "its other seeds. Undo the edit to go on, or keep it to do all of them again."
            )
