"""How `rlnb run` and the kernel that it starts talk: small files in a private folder."""

import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from rlnb.notebook.history import shell

VARIABLE = "RLNB_CHANNEL"


class Channel:
    def __init__(self, path: Path):
        self.path = path
        self.notebook_file = path / "source.ipynb"

    @classmethod
    def of_this_kernel(cls) -> Self | None:
        return cls(Path(os.environ[VARIABLE])) if VARIABLE in os.environ else None

    def send(self, name: str, value: object) -> None:
        """Whole or not at all. It need not outlive a crash, so it does not wait for the disk."""
        draft = self.path / f"{name}.{os.getpid()}"
        draft.write_text(json.dumps(value))
        draft.replace(self.path / f"{name}.json")

    def read(self, name: str) -> Any:
        """The latest value sent under `name`, or None."""
        try:
            return json.loads((self.path / f"{name}.json").read_bytes())
        except OSError:
            return None


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Each call warns anew. In a kernel a warning is one line, which `rlnb run` hears too."""

    def one_line(message: Warning | str, *_: object) -> str:
        if channel := Channel.of_this_kernel():
            channel.send("warnings", [*(channel.read("warnings") or []), str(message)])
        return f"Warning: {message}\n"

    usual = warnings.formatwarning
    warnings.formatwarning = one_line if shell() else usual  # type: ignore[assignment]
    try:
        with warnings.catch_warnings():
            yield
    finally:
        warnings.formatwarning = usual
