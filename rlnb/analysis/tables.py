"""Tables written out as text, in which a user's words stay words."""

import re
from typing import Any

import pandas as pd

# pandas leaves these, which TeX prints as other signs, or reads as arguments at a row's start.
_ALSO_SPECIAL = str.maketrans(
    {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
    }
)


def as_csv(rows: list[list[Any]]) -> str:
    def inert(cell: Any) -> Any:  # a spreadsheet would run these as formulas
        return (
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell
        )

    return (
        pd.DataFrame(rows, dtype=object).map(inert).to_csv(header=False, index=False, na_rep="nan")
    )


def as_markdown(rows: list[list[Any]]) -> str:
    def cell(value: Any) -> str:
        # An underscore inside a word is plain text already.
        return re.sub(r"([\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(str(value).split()))

    lines = [f"| {' | '.join(map(cell, row))} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]]) + "\n"


def as_latex(rows: list[list[Any]]) -> str:
    """A plain tabular, which needs no package."""
    cells = pd.DataFrame(rows).map(lambda cell: " ".join(str(cell).split()))
    styled = cells.style.format(lambda text: text.translate(_ALSO_SPECIAL), escape="latex")
    header, *lines = styled.hide().hide(axis="columns").to_latex().splitlines()[1:-1]
    body = [r"\hline", header, r"\hline", *lines, r"\hline"]
    return "\n".join([rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}", *body, r"\end{tabular}", ""])
