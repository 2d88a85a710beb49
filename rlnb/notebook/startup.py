"""What a process that only drives notebooks can do without."""

import sys


def skip_slow_imports() -> None:
    """Call this before nbformat is imported.

    jsonschema loads this optional grammar of web addresses if it is installed, as it is beside
    JupyterLab. That takes over a second, and no notebook is ever checked with it.
    """
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
