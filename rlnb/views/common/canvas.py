"""Figures and notes that show alike in JupyterLab and in a report, with no pyplot state."""

import base64
import io
import math
import textwrap
from html import escape
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import EngFormatter, MaxNLocator

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000"
BLUE, ORANGE, GREY = *COLOURS[:2], "#777777"
DPI = 100
COLUMN, PAGE, PRINT_SIZE = 3.25, 6.75, 7  # inches and points, as in a paper of two columns


class Plot(Figure):
    """A matplotlib figure that displays itself. `about` is its text for screen readers."""

    about = "A plot"
    entries: tuple[list[Any], list[str]] | None = None  # of `legend_below`

    def png(self) -> bytes:
        file = io.BytesIO()
        self.set_dpi(DPI)
        FigureCanvasAgg(self).print_png(file)  # savefig would draw it twice
        return file.getvalue()

    def html(self) -> str:
        data = base64.b64encode(self.png()).decode()
        return f'<img alt="{escape(self.about)}" src="data:image/png;base64,{data}">'

    def legend_below(self, handles: list[Any], labels: list[str], size: float = 9) -> None:
        """In as many columns as fit. The figure grows, so that no legend squeezes its panels."""
        self.entries, letters = (handles, labels), int(self.get_figwidth() * 72 / (0.6 * size))
        # The space is there since a leading _ would hide a label.
        wrapped = [textwrap.wrap(label, letters - 8) or [""] for label in labels]
        texts = [" " + plain("\n ".join(lines)) for lines in wrapped]
        longest = max(len(line) for lines in wrapped for line in lines)
        legend = self.legend(
            handles,
            texts,
            frameon=False,
            loc="outside lower center",
            ncols=max(1, letters // (longest + 9)),
            fontsize=size,
            handlelength=2.8,  # long enough to tell the dashes apart
            columnspacing=1,
        )
        inches = legend.get_window_extent(FigureCanvasAgg(self).get_renderer()).height / self.dpi
        self.set_figheight(self.get_figheight() + inches)

    def save_for_print(self, path: Path) -> None:
        """As a PDF that a paper can include unscaled: one panel fills a column, and more a page."""
        grid: Any = self.axes[0].get_gridspec()
        one = len(self.axes) == 1
        self.set_size_inches((COLUMN, 2.2) if one else (PAGE, 0.6 + 1.2 * grid.nrows))
        self.legends.clear()
        for index, ax in enumerate(self.axes):
            ax.xaxis.label.set_visible(index + grid.ncols >= len(self.axes))
            ax.yaxis.label.set_visible(index % grid.ncols == 0)
            ax.tick_params(labelsize=PRINT_SIZE)
            ax.title.set(fontsize=PRINT_SIZE, wrap=one)
            for label in (ax.xaxis.label, ax.yaxis.label):
                label.set_fontsize(PRINT_SIZE)
            for line in ax.lines:
                line.set(linewidth=min(line.get_linewidth(), 1.2), markersize=3)
        if self.entries:
            self.legend_below(*self.entries, PRINT_SIZE)
        with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
            self.savefig(path, metadata={"CreationDate": None})

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"image/png": base64.b64encode(self.png()).decode(), "text/plain": self.about}


def panels(
    about: str, count: int = 1, columns: int = 3, height: float = 2.3
) -> tuple[Plot, list[Any]]:
    """A figure as wide as the page, and its `count` axes."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    # The gap between rows tells one panel's label from the next one's title.
    layout = ConstrainedLayoutEngine(hspace=0.1)
    plot = Plot(figsize=(8.4, rows * height + 0.3), layout=layout)
    plot.about = about
    axes = [plot.add_subplot(rows, columns, i + 1) for i in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=9)
        ax.set_prop_cycle(color=COLOURS)
        if columns > 1:  # ticks take most of the time to draw, and a small panel needs few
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
