"""ViZDoom's scenarios, and its engine."""

import importlib.util

from rlnb.runs.errors import BadInput

if not importlib.util.find_spec("vizdoom"):
    raise BadInput(
        "ViZDoom is not installed, and only the doom: tasks need it. Run `pip install vizdoom`. "
        "On a Mac, that needs macOS 14 or later."
    )
