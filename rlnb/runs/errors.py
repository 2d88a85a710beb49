"""The errors that a user is meant to read."""

import difflib
from collections.abc import Iterable


class BadInput(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback, which would only bury the message.
        return [f"BadInput: {self}"]


class RunFailed(RuntimeError):
    """Training stopped on a fault. The run folder keeps the last good checkpoint."""


class OtherCode(RuntimeError):
    """A child process imports the user's files anew, and did not get what its parent holds."""

    def __init__(self, part: str):
        super().__init__(
            f"A new process would not have this one's {part}: it was changed after its import, "
            "in memory or on disk. Save the change in its file and restart to use other processes."
        )


def nearest(name: object, choices: Iterable[str]) -> str:
    """The sentence that points from a wrong name to the closest valid one."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    found = difflib.get_close_matches(str(name).lower()[:200], by_lower_case, n=1, cutoff=0)
    return f"The nearest valid choice is {by_lower_case[found[0]]!r}." if found else ""


def describe(error: BaseException) -> str:
    """An exception as one short text, with its type unless it is one of ours."""
    ours = isinstance(error, BadInput | RunFailed)
    return str(error) if ours else f"{type(error).__name__}: {error}"
