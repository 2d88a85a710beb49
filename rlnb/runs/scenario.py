"""Where a run keeps its copy of a user's own Doom scenario, and what that copy is called."""

from pathlib import Path

PREFIX = "doom:"
CONFIG = Path("scenario", "scenario.cfg")  # within the run folder
NAME = "name.txt"  # beside it: the `env` that the run was started with


def is_copy(config: Path) -> bool:
    return config.parts[-2:] == CONFIG.parts and config.with_name(NAME).is_file()


def copy_in(run: Path) -> str | None:
    """The `env` that plays a run's own copy, if it has one."""
    return f"{PREFIX}{run.absolute() / CONFIG}" if is_copy(run / CONFIG) else None


def original_name(env: str) -> str:
    """A copy goes by the name of what it copies, so that it belongs to the same runs."""
    config = Path(env.removeprefix(PREFIX))
    return config.with_name(NAME).read_text("utf-8") if is_copy(config) else env
