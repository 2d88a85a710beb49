"""Figures and notes that show alike in JupyterLab and in a report, with no pyplot state."""

import base64
import io
import math
from html import escape
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000"
BLUE, ORANGE, GREY = *COLOURS[:2], "#777777"
DPI = 100


class Plot(Figure):
    """A matplotlib figure that displays itself. `about` is its text for screen readers."""

    about = "A plot"

    def png(self) -> bytes:
        file = io.BytesIO()
        self.set_dpi(DPI)
        FigureCanvasAgg(self).print_png(file)  # savefig would draw it twice
        return file.getvalue()

    def html(self) -> str:
        data = base64.b64encode(self.png()).decode()
        return f'<img alt="{escape(self.about)}" src="data:image/png;base64,{data}">'

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"image/png": base64.b64encode(self.png()).decode(), "text/plain": self.about}


def panels(
    about: str, count: int = 1, columns: int = 3, height: float = 2.3
) -> tuple[Plot, list[Any]]:
    """A figure as wide as the page, and its `count` axes."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    plot = Plot(figsize=(8.4, rows * height + 0.3), layout="constrained")
    plot.about = about
    axes = [plot.add_subplot(rows, columns, i + 1) for i in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=9)
        ax.set_prop_cycle(color=COLOURS)
        if columns > 2:  # ticks take most of the time to draw, and a small panel needs few
            ax.locator_params(nbins=5)
    return plot, axes


def line_style(index: int) -> dict[str, Any]:
    """Once the colours run out, they come again with other dashes."""
    dashes, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": ("-", "--", "-.", ":")[dashes % 4]}


def plain(text: object) -> str:
    """Text that matplotlib will not take for maths."""
    return str(text).replace("$", r"\$")


def steps_axis(ax: Any) -> None:
    ax.set_xlabel("environment steps")
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))


class Html:
    """A piece of a page. `text` stands in for it where there is no browser."""

    def __init__(self, html: str, text: str):
        self.html, self.text = html, text

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return self.text


def note(text: str) -> Html:
    return Html(f"<p><i>{escape(text)}</i></p>", text)


def table(header: list[str], rows: list[list[object]]) -> Html:
    def line(cells: list[Any], tag: str) -> str:
        return "".join(
            f'<{tag} style="text-align:left">{escape(str(cell))}</{tag}>' for cell in cells
        )

    body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in rows)
    text = "\n".join("  ".join(map(str, row)) for row in [list[object](header), *rows])
    return Html(f"<table><tr>{line(header, 'th')}</tr>{body}</table>", text)
