"""Boxes and arrows: what flows where."""

import re
from typing import Any

from rlnb.runs.errors import BadInput, nearest
from rlnb.views.common.canvas import BLUE, GREY, ORANGE, Plot, panels

_FILLS = {"*": "#d6e8f5", "!": "#fdeccb", "": "#f1f1f1"}  # what learns, a loss, and all else
_EDGES = {"*": BLUE, "!": ORANGE, "": GREY}


def diagram(boxes: str, arrows: str) -> Plot:
    """`boxes` is a grid, with | between its columns. A box that starts with * learns, and one
    with ! is a loss. `arrows` has a line `from > to: label` for each, and >> for a gradient."""
    grid = [[cell.strip() for cell in line.split("|")] for line in boxes.strip().splitlines()]
    flows = [line.strip() for line in arrows.strip().splitlines()]
    about = re.sub(r"[$\\]", "", re.sub(" >>? ", " to ", "; ".join(flows)))
    plot, (ax,) = panels(f"A diagram: {about}", height=0.95 * len(grid) - 0.2)
    ax.set(xlim=(-0.5, max(map(len, grid)) - 0.5), ylim=(len(grid) - 0.65, -0.35))
    ax.axis("off")
    drawn = {}
    for y, row in enumerate(grid):
        for x, cell in ((x, cell) for x, cell in enumerate(row) if cell):
            kind, name = cell[0] if cell[0] in _FILLS else "", cell.lstrip("*!")
            look = {"boxstyle": "round,pad=0.45", "fc": _FILLS[kind], "ec": _EDGES[kind]}
            drawn[name] = ax.text(x, y, name, ha="center", va="center", fontsize=10, bbox=look)
    plot.draw_without_rendering()  # an arrow can end at a box only once that has its size
    for flow in flows:
        _draw_arrow(ax, flow, drawn)
    return plot


def _draw_arrow(ax: Any, flow: str, boxes: dict[str, Any]) -> None:
    if not (parts := re.fullmatch(r"(.+?) (>>?) (.+?)(?:: (.*))?", flow)):
        raise BadInput(f"The arrow {flow!r} should read `from > to` or `from > to: label`.")
    start, sign, end, label = parts.groups()
    for name in {start, end} - boxes.keys():
        raise BadInput(f"The diagram has no box {name!r}. {nearest(name, boxes)}")
    tail, head = boxes[start].get_position(), boxes[end].get_position()
    look = {"color": ORANGE, "linestyle": "--"} if sign == ">>" else {"color": "#444444"}
    ends = {"patchA": boxes[start].get_bbox_patch(), "patchB": boxes[end].get_bbox_patch()}
    ax.annotate("", head, tail, arrowprops={"arrowstyle": "-|>"} | look | ends, zorder=4)
    if label:
        x, y = (tail[0] + head[0]) / 2, (tail[1] + head[1]) / 2
        y -= 0.17 if tail[1] == head[1] else 0  # above a level arrow, which may be short
        paper = {"fc": "white", "ec": "none", "pad": 1}
        ax.text(x, y, label, ha="center", va="center", fontsize=9, bbox=paper, zorder=5)
