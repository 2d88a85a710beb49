"""`metrics.csv`: appended to as a run goes, and read even after a spreadsheet has saved it."""

import csv
import io
import os
from collections.abc import Iterable
from pathlib import Path

from rlnb.runs.errors import BadInput
from rlnb.runs.files import read_text, write_atomically

COLUMNS = ("env_steps", "seconds", "name", "value")
Row = tuple[int, float, str, float]


def _table(path: Path, open_ended: bool) -> tuple[list[str], list[list[str]], str]:
    """The header, the other lines, and the sign between their cells."""
    text = read_text(path, limit=None)
    if open_ended:
        text = text[: text.rfind("\n") + 1]
    sign = max(",;\t", key=text.partition("\n")[0].count)
    try:
        lines = csv.reader(io.StringIO(text, newline=None), delimiter=sign, skipinitialspace=True)
        header, *rest = [line for line in lines if any(line)] or [list(COLUMNS)]
    except csv.Error as error:
        raise BadInput(f"{path} is damaged ({error}). Restore a copy.") from None
    return [name.strip() for name in header], rest, sign


def read_rows(path: Path, open_ended: bool, only: str | None = None) -> list[Row]:
    """An `open_ended` file is being written, or was until a kill: its last line may be half."""
    header, lines, sign = _table(path, open_ended)
    if missing := [name for name in COLUMNS if name not in header]:
        raise BadInput(f"{path} has no column {missing[0]} in its first line. Restore a copy.")
    steps, seconds, name, value = map(header.index, COLUMNS)

    def number(cell: str) -> float:  # a spreadsheet that writes semicolons has decimal commas
        return float(cell if sign == "," else cell.replace(",", "."))

    rows = []
    for line in lines:
        try:
            if any(line[len(header) :]):
                raise ValueError
            if only in (None, metric := line[name].strip()):
                when = int(number(line[steps])), number(line[seconds])
                rows.append((*when, metric, number(line[value])))
        except (ValueError, IndexError, OverflowError):
            raise BadInput(
                f"{path} is damaged at the line {sign.join(line)[:80]!r}. Restore a copy."
            ) from None
    return sorted(rows, key=lambda row: row[0])


def added_columns(path: Path) -> list[str]:
    return [name for name in _table(path, False)[0] if name and name not in COLUMNS]


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    write_atomically(path, _csv([COLUMNS, *rows]))


def append_rows(path: Path, rows: Iterable[Row], durably: bool = False) -> None:
    with path.open("a", encoding="utf-8", newline="") as file:
        file.write(_csv(rows))
        if durably:
            file.flush()
            os.fsync(file.fileno())
