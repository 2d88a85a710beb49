"""Reading a sweep file, and spelling it out as one entry for each run."""

import itertools
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rlnb.catalogue import find_notebook
from rlnb.runs.errors import BadInput, nearest
from rlnb.runs.files import read_yaml
from rlnb.runs.settings import convert
from rlnb.runs.suites import Suite, find_suite
from rlnb.sweeps.ranges import SearchFile

MAX_RUNS = 1_000


@dataclass
class Entry:
    notebook: Path
    parameters: dict[str, Any]
    name: str  # of its variant in the file, if it has one
    point: dict[str, Any]  # its values on the grid

    def label(self, without: tuple[str, ...] = ()) -> str:
        values = [
            f"{name}={_text(value)}" for name, value in self.point.items() if name not in without
        ]
        return ", ".join(filter(None, [self.name, *values])) or self.notebook.stem


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


class _Part(BaseModel):
    """A key that is there with nothing after it counts as left out."""

    model_config = ConfigDict(extra="forbid")
    notebook: str | None = None
    parameters: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in given.items() if v is not None or k not in cls.model_fields}


class Variant(_Part):
    name: Any = ""


class SweepFile(_Part):
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    variants: Annotated[list[Variant], Field(min_length=1)] | None = None
    vary: Any = None
    suite: str | None = None
    references: Any = None
    baselines: str | None = None
    search: SearchFile | None = None


def _explain(error: Any, path: Path) -> str:
    """One of pydantic's errors, in the file's own terms."""
    where, kind, place = list(error["loc"]), SweepFile, str(path)
    if where[0] == "variants" and len(where) > 1:
        where, kind, place = where[2:], Variant, f"{path}: variant {where[1] + 1}"  # type: ignore[assignment]
    if where[:1] == ["search"] and len(where) > 1:
        where, kind, place = where[1:], SearchFile, f"{path}: search"  # type: ignore[assignment]
    if error["type"] == "extra_forbidden":
        return f"{place} has the unknown key {where[0]!r}. {nearest(where[0], kind.model_fields)}"
    place = ": ".join([place, *map(str, where)])
    if where == ["variants"]:
        return f"{place} must be a list of one or more `- name: ...` entries."
    if error["type"] in ("list_type", "too_short"):
        return f"{place} needs a list of one or more values, such as [0, 1]."
    if error["type"] in ("dict_type", "model_type"):
        return f"{place} must hold `name: value` pairs."
    return f"{place}: {error['msg'].removeprefix('Value error, ').rstrip('.')}."


def read_file(path: Path) -> SweepFile:
    try:
        return SweepFile.model_validate(read_yaml(path))
    except ValidationError as error:
        raise BadInput(_explain(error.errors()[0], path)) from None


def read_sweep(path: Path) -> list[Entry]:
    sweep = read_file(path)
    variants, grid = sweep.variants or [Variant()], sweep.grid
    if sweep.search and (grid or sweep.variants or sweep.suite):
        raise BadInput(
            f"{path}: a search is for one method on one task, so it takes no grid, variants or "
            "suite. Put the task in parameters, and a list of values under ranges."
        )
    suite = _suite(sweep, path)
    if suite:
        grid = {"env": suite.tasks} | grid
    names = [_text(variant.name) for variant in variants]
    for number, name in enumerate(names if sweep.variants else []):
        if not name or name in names[:number]:
            raise BadInput(f"{path}: variant {number + 1} needs a name of its own.")
    if (size := len(variants) * math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise BadInput(
            f"{path}: grid makes {size:,} runs, past the limit of {MAX_RUNS:,}. Split it."
        )
    entries = []
    for variant, name in zip(variants, names, strict=True):
        place = f"{path}: variant {name!r}" if name else str(path)
        fixed = sweep.parameters | variant.parameters
        if "out" in fixed | grid:
            raise BadInput(f"{place} sets out, but a sweep names its runs' folders. Use --out.")
        for both in fixed.keys() & grid.keys():
            where = place if both in variant.parameters else path
            raise BadInput(f"{where}: {both} is both in parameters and in grid. Keep one.")
        if not (notebook := variant.notebook or sweep.notebook):
            raise BadInput(f"{place} names no notebook. Add a line such as `notebook: dreamer`.")
        try:
            source = find_notebook(notebook, path.parent)
        except BadInput as error:
            raise BadInput(f"{place}: {error}") from None
        for values in itertools.product(*grid.values()):
            point = dict(zip(grid, values, strict=True))
            parameters = _within(suite, fixed | point, place) if suite else fixed | point
            entries.append(Entry(source, parameters, name, point))
    return entries


def _suite(sweep: SweepFile, path: Path) -> Suite | None:
    if sweep.suite is None:
        return None
    for given in (sweep.grid, sweep.parameters, *(v.parameters for v in sweep.variants or [])):
        if "env" in given:
            raise BadInput(f"{path} has both suite and env, but a suite names its tasks. Keep one.")
    try:
        return find_suite(sweep.suite)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _within(suite: Suite, parameters: dict[str, Any], place: str) -> dict[str, Any]:
    """One setting for all tasks, at the suite's budget. `smoke` keeps its own few steps."""
    usual = (
        {} if parameters.get("preset") == "smoke" else {"preset": "general", "steps": suite.steps}
    )
    parameters = parameters | {k: v for k, v in usual.items() if parameters.get(k) is None}
    steps = convert(parameters.get("steps"), int, "steps")
    if isinstance(steps, int | float) and steps > suite.steps:
        raise BadInput(
            f"{place}: {suite.name} allows {suite.steps:,} steps, not {steps:,.0f}. Lower steps, "
            "or list the tasks as env in grid."
        )
    return parameters
