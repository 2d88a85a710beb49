"""Letting a kernel save its run when whatever started it has been ended."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

SECONDS_TO_SAVE = 30


@contextmanager
def time_to_save() -> Iterator[threading.Event]:
    """The event is set once the kernel's parent is gone, as papermill is after a SIGTERM.

    ipykernel has a thread that then ends the process, and offers no hook. Inside `with`, that
    thread finds an `os._exit` that waits.
    """
    orphaned, saved = threading.Event(), threading.Event()

    def leave(code: int) -> None:
        orphaned.set()
        saved.wait(SECONDS_TO_SAVE)
        os._exit(code)

    poller = vars(sys.modules.get("ipykernel.parentpoller", SimpleNamespace()))
    poller["os"] = SimpleNamespace(**vars(os) | {"_exit": leave})
    try:
        yield orphaned
    finally:
        poller["os"] = os
        saved.set()
