"""Notebooks and runs as single HTML files, with no script and nothing to fetch."""

import re
from collections.abc import Mapping
from copy import deepcopy
from html import escape
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup
from math_core import LatexToMathML
from nbconvert.filters import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from rlnb.notebook.kernel import FIRST_SEED, read_notebook
from rlnb.runs.files import write_atomically
from rlnb.runs.folder import RunFolder
from rlnb.runs.outcome import outcome_html
from rlnb.views.common.canvas import note
from rlnb.views.common.plots import curve_of

# The browser itself then refuses any script or request that a notebook's output may hold.
_POLICY = "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
_SKIPPED = "A sweep runs this cell for its first seed. `rlnb resume` on this folder runs it here."


class _Renderer(IPythonRenderer):
    """Maths becomes MathML, which browsers draw without a script."""

    def _math(self, tex: str, block: bool) -> str:
        try:
            return str(LatexToMathML().convert_with_local_state(tex, displaystyle=block))
        except Exception:  # TeX that the converter does not know is still worth reading
            return f"<code>{escape(tex)}</code>"

    def inline_math(self, body: str) -> str:
        return self._math(body, False)

    def block_math(self, body: str) -> str:
        return self._math(body, True)

    def latex_environment(self, name: str, body: str) -> str:
        return self._math(rf"\begin{{{name}}}{body}\end{{{name}}}", True)


def _markdown(text: str, attachments: dict[str, Any] | None = None) -> str:
    renderer = _Renderer(escape=False, embed_images=True, attachments=attachments)
    return MarkdownWithMath(renderer=renderer).render(text)


def _output(output: NotebookNode) -> str:
    if output.output_type == "stream":
        return f"<pre>{escape(strip_ansi(output.text))}</pre>"
    if output.output_type == "error":
        trace = escape(strip_ansi("\n".join(output.traceback)))
        title = escape(f"{output.ename}: {output.evalue}".rstrip(": "))
        return f'<details class="fault"><summary>{title}</summary><pre>{trace}</pre></details>'
    data = output.data
    if "text/html" in data:
        return data["text/html"]
    if "text/markdown" in data or "text/latex" in data:
        return _markdown(data.get("text/markdown") or data["text/latex"])
    for kind in ("image/png", "image/jpeg", "image/gif"):
        if kind in data:
            about = escape(data.get("text/plain", ""))
            return f'<img alt="{about}" src="data:{kind};base64,{escape(data[kind])}">'
    return data.get("image/svg+xml") or f"<pre>{escape(data.get('text/plain', ''))}</pre>"


def _cells(notebook: NotebookNode) -> str:
    """The cells as far as they ran."""
    ran = any(cell.get("execution_count") for cell in notebook.cells)
    parts = []
    # A kernel sends printed text in pieces, as time passes.
    whole, _ = CoalesceStreamsPreprocessor().preprocess(deepcopy(notebook), {})
    for cell in whole.cells:
        if "papermill-error-cell-tag" in cell.metadata.get("tags", ()):
            continue
        if cell.cell_type == "markdown":
            parts.append(_markdown(cell.source, cell.get("attachments")))
        elif cell.cell_type == "code" and cell.source.strip():
            if not cell.metadata.get("jupyter", {}).get("source_hidden"):  # as in JupyterLab
                parts.append(highlight(cell.source, PythonLexer(), HtmlFormatter()))
            parts += [f'<div class="output">{_output(output)}</div>' for output in cell.outputs]
            if ran and FIRST_SEED in cell.metadata.get("tags", ()) and not cell.execution_count:
                parts.append(f'<div class="output">{note(_SKIPPED).html}</div>')
            if ran and any(output.output_type == "error" for output in cell.outputs):
                break
    return "\n".join(parts)


def _write(path: Path, title: str, body: str) -> Path:
    soup = BeautifulSoup(body, "html.parser")
    for tag in soup(["script", "iframe", "link", "meta", "base", "object", "embed"]):
        tag.decompose()
    for link in soup.select('a[href$=".ipynb"]:not([href*="//"])'):  # a report travels alone
        link.name, link.attrs = "span", {"data-chapter": Path(str(link["href"])).stem}
    style = Path(__file__).with_suffix(".css").read_text() + HtmlFormatter().get_style_defs(
        ".highlight pre"
    )
    style = re.sub(r"\.highlight pre \{ background.*?\}", "", style)
    page = (
        f'<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><style>{style}</style></head><body>{soup}</body></html>'
    )
    write_atomically(path, page)
    return path


def report_notebook(notebook: NotebookNode, path: Path) -> Path:
    """Any executed notebook. If it shows a run, that outcome is repeated at the top."""
    body = _cells(notebook)
    outcome = BeautifulSoup(body, "html.parser").find("div", class_="outcome")
    return _write(path, path.stem, f"{outcome or ''}{body}")


def _stored_cells(folder: RunFolder, summary: Mapping[str, Any]) -> str:
    """The run's notebook, unless the run has been trained on since that was executed."""
    notebook = read_notebook(folder.notebook_file)
    body, steps = _cells(notebook), summary["env_steps"]
    if "rlnb" in notebook.metadata:
        stale = notebook.metadata.rlnb.get("env_steps") != steps and 'class="output"' in body
    else:  # format 1 says so only on its result card
        cards = BeautifulSoup(body, "html.parser").find_all("div", class_="outcome")
        stale = bool(cards) and not any(f" {steps:,} steps" in card.text for card in cards)
    if stale:
        return note(
            "The run has been trained on since its notebook was executed, so the notebook is left "
            f"out. `rlnb resume {folder.path}` executes it again."
        ).html
    return body


def report_run(folder: RunFolder, summary: Mapping[str, Any] | None = None) -> Path:
    summary, config = summary or folder.summary(), folder.config()
    body = _stored_cells(folder, summary) if folder.notebook_file.exists() else ""
    if summary["status"] != "finished" or 'class="outcome"' not in body:
        body = curve_of(folder.read_metrics(), summary["random_return"]).html() + body
    rows = "".join(
        f"<tr><td>{escape(k)}</td><td>{escape(str(v))}</td></tr>" for k, v in config.items()
    )
    made = {**summary["versions"], "commit": summary["commit"], **summary["hardware"]}
    footer = (
        f"<footer><details><summary>All settings</summary><table>{rows}</table></details>"
        f"{escape(', '.join(f'{k} {v}' for k, v in made.items() if v))}</footer>"
    )
    title = f"{summary['method']} on {config['env']}"
    return _write(folder.report_file, title, outcome_html(folder, summary, config) + body + footer)
