"""Turning Ctrl-C and SIGTERM into a flag that is read at a safe moment."""

import signal
import threading
from collections.abc import Callable
from typing import Any, Self


class Stop:
    """Inside `with`, signals are only noted. If `impatient`, a second Ctrl-C interrupts at once."""

    def __init__(self, asked: Callable[[], bool] = lambda: False, impatient: bool = False):
        self.asked, self.impatient, self.signals = asked, impatient, 0
        self.signal: int | None = None
        self._before: dict[int, Any] = {}

    def __bool__(self) -> bool:
        return self.count() > 0

    def count(self) -> int:
        return max(self.signals, self.asked())

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._before[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _note(self, number: int, _: object) -> None:
        if self.impatient and number == self.signal == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = number
        self.signals += 1
