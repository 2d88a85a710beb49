"""A user's own CSV of scores from elsewhere, as people and spreadsheets save it."""

import csv
import io
import math
import re
import warnings
from collections.abc import Collection
from pathlib import Path
from statistics import fmean
from typing import Any

from rlnb.runs.errors import BadInput
from rlnb.runs.files import read_text

COLUMNS = ("task", "method", "steps", "score")
Point = dict[str, Any]  # those four, and a source
_GROUPED = r"-?[1-9]\d{0,2}([,.' ]\d{3})+"


def read_baselines(path: Path, envs: Collection[str]) -> list[Point]:
    """The points on these tasks. Lines that differ only in their score are seeds: their mean."""
    rows, sign = _rows(path)
    _check_decimal_signs(path, rows, sign)
    # A paper's table has cheetah-run for dmc:cheetah-run.
    short = {env.partition(":")[2].lower(): env for env in envs if ":" in env}
    known = short | {env.lower(): env for env in envs}
    scores: dict[tuple[str, str, int], list[float]] = {}
    sources, others = dict[str, str](), set()
    for line, row in rows.items():
        place = f"{path}, line {line}"
        for name in (name for name in COLUMNS if not row[name]):
            raise BadInput(f"{place} has no {name}. Fill it in, or remove the line.")
        steps, score = _steps(row["steps"], place), _number(row["score"], place)
        if task := known.get(row["task"].lower()):
            scores.setdefault((task, row["method"], steps), []).append(score)
            sources[row["method"]] = row.get("source") or sources.get(row["method"], path.name)
        else:
            others.add(row["task"])
    if not scores:
        raise BadInput(f"{path} has no score on these tasks: {', '.join(sorted(envs))}.")
    if others:
        message = f"{path} also has {', '.join(sorted(others))}, on which there are no runs."
        warnings.warn(message, stacklevel=2)
    return [
        dict(zip(COLUMNS, (*key, fmean(found)), strict=True)) | {"source": sources[key[1]]}
        for key, found in scores.items()
    ]


def _rows(path: Path) -> tuple[dict[int, dict[str, str]], str]:
    """By line, and the sign between cells. The heading is the line that names the columns."""
    text = read_text(path, limit=20_000_000)
    for sign in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=sign, skipinitialspace=True)
        heading: list[str] = []
        rows = {}
        try:
            for cells in ([" ".join(cell.split()) for cell in line] for line in reader):
                if {cell.lower() for cell in cells} >= set(COLUMNS):
                    heading = [cell.lower() for cell in cells]
                    for name in (name for name in COLUMNS if heading.count(name) > 1):
                        raise BadInput(f"{path} has two columns named {name}. Keep one.")
                elif heading and any(cells[len(heading) :]):
                    raise BadInput(
                        f"{path}, line {reader.line_num} has more cells than the heading. Put "
                        f"quotes around any that holds {sign!r}."
                    )
                elif heading and any(cells):
                    padded = cells + [""] * len(heading)
                    rows[reader.line_num] = dict(zip(heading, padded, strict=False))
        except csv.Error as error:
            raise BadInput(f"{path} is no CSV file ({error}). Save it as CSV.") from None
        if heading:
            return rows, sign
    raise BadInput(f"{path} needs a heading with the columns {', '.join(COLUMNS)}.")


def _check_decimal_signs(path: Path, rows: dict[int, dict[str, str]], sign: str) -> None:
    """1,234 is a thousand or one, unless another score shows which. So is 1.234 after a ;."""
    scores = {line: row["score"].replace("−", "-") for line, row in rows.items()}
    commas, points = ({n: text for n, text in scores.items() if x in text} for x in ",.")
    marked = commas or (points if sign == ";" else {})
    if marked and ((commas and points) or all(re.fullmatch(_GROUPED, x) for x in marked.values())):
        line, text = next(iter(marked.items()))
        raise BadInput(
            f"{path}, line {line}: the sign in {text!r} may mark decimals or thousands. Save the "
            "file with commas between cells, and with scores written as 1234.5."
        )


def _number(text: str, place: str) -> float:
    try:
        if math.isfinite(value := float(text.replace("−", "-").replace(",", "."))):
            return value
    except ValueError:
        pass
    raise BadInput(f"{place}: {text!r} is no plain number. Write one such as 1234.5.")


def _steps(text: str, place: str) -> int:
    steps = _number(re.sub(r"[,.' ]", "", text) if re.fullmatch(_GROUPED, text) else text, place)
    if steps < 0 or steps % 1:
        raise BadInput(f"{place}: steps is {text!r}. Count single steps, as in 500000.")
    return int(steps)
