"""Starting child processes that leave stopping to their parent, and ending those that hang."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import psutil

_STOPS = {signal.SIGINT, signal.SIGTERM}
_JANITOR = "janitor.py"


@contextmanager
def deaf_to_stops() -> Iterator[None]:
    """A process started meanwhile hears neither Ctrl-C nor SIGTERM.

    A scheduler signals every process of a job at once, and the run needs its children to save.
    """
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def start_child(module: str, variables: Mapping[str, str] = {}, **options: Any) -> Any:
    """Run `module`, which calls `become_child` and then serves its standard input until it ends."""
    with deaf_to_stops():
        return subprocess.Popen(
            [sys.executable, "-m", module],
            stdin=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **variables},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # that, on Windows
            **options,
        )


def become_child() -> None:
    """Go on ignoring stops, but in a way that this process's own children do not inherit."""
    for number in _STOPS:
        signal.signal(number, lambda *_: None)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)


def take_input() -> int:
    """Move standard input to a descriptor of its own, for a thread to wait on.

    On Windows, importing NumPy or SciPy hangs while a read of standard input is pending.
    """
    own = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return own


def kill_family(pid: int) -> None:
    """End a process and all below it. A Doom janitor is left to clear up, and then ends itself."""
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                if not any(word.endswith(_JANITOR) for word in process.cmdline()):
                    process.kill()
