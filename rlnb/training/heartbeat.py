"""Signs of life while one iteration takes long."""

import threading
import time
from collections.abc import Callable

SECONDS = 2


class Heartbeat:
    """Inside `with`, `report` is called from a thread whenever nobody has called for a while.

    It is told how many seconds that has been.
    """

    def __init__(self, report: Callable[[float], None]):
        self.report, self.called_at = report, time.monotonic()
        self.turn, self.over = threading.Lock(), threading.Event()
        self.thread = threading.Thread(target=self._beat, daemon=True)

    def __call__(self) -> None:
        with self.turn:
            self.report(0)
            self.called_at = time.monotonic()

    def _beat(self) -> None:
        while not self.over.wait(SECONDS / 2):
            with self.turn:
                if (silence := time.monotonic() - self.called_at) >= SECONDS:
                    self.report(silence)

    def __enter__(self) -> None:
        self.thread.start()

    def __exit__(self, *_: object) -> None:
        self.over.set()
        self.thread.join()
