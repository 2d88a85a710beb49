"""Turning Ctrl-C and SIGTERM into a flag that is read at a safe moment."""

import signal
import threading
import time
from collections.abc import Callable
from typing import Any, Self


class Stop:
    """Inside `with`, signals are only noted. If `impatient`, a second Ctrl-C interrupts at once.

    `asked` counts requests that come some other way. Presses within `bounce` seconds of the first
    are one press, as in a double-click.
    """

    def __init__(
        self, asked: Callable[[], int] = lambda: 0, impatient: bool = False, bounce: float = 0
    ):
        self.asked, self.impatient, self.bounce = asked, impatient, bounce
        self.signal: int | None = None
        self.signalled_at, self.insisted = 0.0, False
        self._before: dict[int, Any] = {}

    def __bool__(self) -> bool:
        return self.count() > 0

    def count(self) -> int:
        """1 asks to save and stop, and 2 to stop now. SIGTERM may come twice, so it only asks."""
        return max(bool(self.signal) + self.insisted, self.asked())

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._before[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        if self.signal:  # or the second click of a pair would hit whatever runs next
            time.sleep(max(0, self.signalled_at + self.bounce / 2 - time.monotonic()))
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _note(self, number: int, _: object) -> None:
        if not self.signal:
            self.signal, self.signalled_at = number, time.monotonic()
        elif number == signal.SIGTERM:
            self.signal = number
        elif self.signal == signal.SIGINT and time.monotonic() >= self.signalled_at + self.bounce:
            self.insisted = True
            if self.impatient:
                raise KeyboardInterrupt
