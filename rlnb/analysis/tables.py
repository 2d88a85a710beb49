"""Tables written out as text, in which a user's words stay words."""

import csv
import io
import re
from typing import Any


def as_csv(rows: list[list[Any]]) -> str:
    def inert(cell: Any) -> Any:  # a spreadsheet would run these as formulas
        return (
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell
        )

    text = io.StringIO()
    csv.writer(text).writerows([map(inert, row) for row in rows])
    return text.getvalue()


def as_markdown(rows: list[list[Any]]) -> str:
    def cell(value: Any) -> str:
        # An underscore inside a word is plain text already.
        return re.sub(r"([\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(str(value).split()))

    lines = [f"| {' | '.join(map(cell, row))} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]]) + "\n"


def as_latex(rows: list[list[Any]]) -> str:
    words = {
        "\\": "backslash",
        "~": "asciitilde",
        "^": "asciicircum",
        "<": "less",
        ">": "greater",
        "|": "bar",
    }
    safe = {c: rf"\text{word}{{}}" for c, word in words.items()} | {c: rf"\{c}" for c in "&%$#_{}"}
    table = str.maketrans(safe | {"[": "{[}", "]": "{]}", "*": "{*}"})
    lines = [
        " & ".join(" ".join(str(c).split()).translate(table) for c in row) + r" \\" for row in rows
    ]
    body = [r"\hline", lines[0], r"\hline", *lines[1:], r"\hline"]
    return "\n".join([rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}", *body, r"\end{tabular}", ""])
