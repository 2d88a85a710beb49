"""The real code, shown beside its equation."""

import functools
import importlib
import inspect
import linecache
import re
import textwrap
import tokenize
from html import escape
from pathlib import Path
from typing import Any

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from rlnb.runs.errors import BadInput
from rlnb.views.common.canvas import Html, note

PACKAGE = Path(__file__).parents[2]
# The colours are its own, so that it can be read under a dark theme too.
_BOX = (
    "background:#fbfaf4;color:#1c1c1c;border-left:3px solid #d9c98a;padding:.4em .7em;margin:.4em 0"
)
_CODE = "font-size:12.5px;background:none;color:inherit;margin:0;overflow-x:auto;white-space:pre"


def source(*things: Any) -> Html:
    """Functions or classes, highlighted, each with its file and line.

    A name such as "RSSM.observe" finds one inside rlnb, without an import that might later break.
    """
    shown = [_show(thing) for thing in things]
    return Html("".join(each.html for each in shown), "\n".join(each.text for each in shown))


def _show(thing: Any) -> Html:
    found: Any = _find(thing) if isinstance(thing, str) else thing
    if found is None:  # a notebook from another release should still run
        return note(f"This rlnb has no code named {thing}.")
    found = inspect.unwrap(getattr(found, "fget", found))  # a property's own function
    try:
        file, lines, line = _locate(found)
    except (OSError, TypeError, tokenize.TokenError):
        raise BadInput(
            f"{found!r:.80} has no source to show. Give a function or a class written in Python."
        ) from None
    if file.is_relative_to(PACKAGE):
        place = file.relative_to(PACKAGE.parent).as_posix()
    else:
        place = file.name if file.is_file() else "a cell of this notebook"
    title, code = f"{found.__qualname__}: {place}, line {line}", textwrap.dedent("".join(lines))
    marked = highlight(code, PythonLexer(), HtmlFormatter(noclasses=True, nowrap=True))
    return Html(
        f'<div class="source" style="{_BOX}"><small style="color:#666">{escape(title)}</small>'
        f'<pre style="{_CODE}">{marked}</pre></div>',
        f"# {title}\n{code}",
    )


def _locate(thing: Any) -> tuple[Path, list[str], int]:
    """Its file, its lines, and the number of the first."""
    if isinstance(thing, type) and thing.__module__ == "__main__":  # Python keeps no file for it
        for file in reversed(list(linecache.cache)):
            lines = linecache.getlines(file)
            for at, text in enumerate(lines):
                if re.match(rf"class {thing.__name__}\b", text) and not Path(file).is_file():
                    return Path(file), inspect.getblock(lines[at:]), at + 1
    lines, line = inspect.getsourcelines(thing)
    return Path(inspect.getfile(thing)), lines, line


def _find(name: str) -> Any:
    first, *rest = name.split(".")
    definition = re.compile(rf"^(class|def) {re.escape(first)}\b", re.MULTILINE)
    for folder in ("methods", "rl", "nn", "envs"):
        for path in sorted((PACKAGE / folder).rglob("*.py")):
            if definition.search(path.read_text(encoding="utf-8")):
                module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
                found = getattr(importlib.import_module(module), first)
                return functools.reduce(lambda owner, part: getattr(owner, part, None), rest, found)
    return None
