"""Where a run's time goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

PARTS = ("environment", "acting", "learning", "evaluation", "saving", "members")
_running: ContextVar["Clock | None"] = ContextVar("clock", default=None)


class Clock:
    """Adds each second to one entry of `spent`: that of the innermost `timed` around it."""

    def __init__(self, spent: dict[str, float]):
        self.spent, self.since = spent, time.monotonic()
        self.part: str | None = None

    def turn_to(self, part: str | None) -> str | None:
        before, now = self.part, time.monotonic()
        if before:
            self.spent[before] = self.spent.get(before, 0) + now - self.since
        self.part, self.since = part, now
        return before

    def __enter__(self) -> None:
        self._outer = _running.set(self)

    def __exit__(self, *_: object) -> None:
        _running.reset(self._outer)


@contextmanager
def timed(part: str) -> Iterator[None]:
    """Outside a run, this does nothing."""
    clock = _running.get()
    before = clock.turn_to(part) if clock else None
    try:
        yield
    finally:
        if clock:
            clock.turn_to(before)
