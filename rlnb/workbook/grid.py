"""Reading a sweep file, and spelling it out as one entry for each run."""

import itertools
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlnb.catalogue import find_notebook
from rlnb.runs.errors import BadInput, nearest
from rlnb.runs.files import read_yaml

MAX_RUNS = 1_000
_KEYS = ("notebook", "parameters", "grid", "variants", "vary")
_VARIANT_KEYS = ("name", "notebook", "parameters")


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


def _mapping(value: object, place: str, keys: tuple[str, ...] | None = None) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise BadInput(f"{place} must hold `name: value` pairs.")
    for key in value:
        if keys and key not in keys:
            raise BadInput(f"{place} has the unknown key {key!r}. {nearest(key, keys)}")
    if "out" in value:
        raise BadInput(f"{place} sets out, but a sweep names its runs' folders. Use --out.")
    return {str(key): item for key, item in value.items()}


def _variants(sweep: dict[str, Any], path: Path) -> list[dict[str, Any]]:
    if "variants" not in sweep:
        return [{"name": ""}]
    if not isinstance(sweep["variants"], list) or not sweep["variants"]:
        raise BadInput(f"{path}: variants must be a list of one or more `- name: ...` entries.")
    variants, names = [], set()
    for number, given in enumerate(sweep["variants"], 1):
        variant = _mapping(given, f"{path}: variant {number}", _VARIANT_KEYS)
        name = _text(variant.get("name"))
        if variant.get("name") in (None, "") or name in names:
            raise BadInput(f"{path}: variant {number} needs a name of its own.")
        names.add(name)
        variants.append(variant | {"name": name})
    return variants


def read_vary(path: Path) -> Any:
    return read_yaml(path).get("vary")


def read_sweep(path: Path) -> list[Entry]:
    sweep = _mapping(read_yaml(path), str(path), _KEYS)
    fixed, grid = (_mapping(sweep.get(key), f"{path}: {key}") for key in ("parameters", "grid"))
    for name, values in grid.items():
        if not isinstance(values, list) or not values:
            raise BadInput(
                f"{path}: grid: {name} needs a list of one or more values, such as [0, 1]."
            )
    variants = _variants(sweep, path)
    if (size := len(variants) * math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise BadInput(
            f"{path}: grid makes {size:,} runs, past the limit of {MAX_RUNS:,}. Split it."
        )
    entries = []
    for variant in variants:
        place = f"{path}: variant {variant['name']!r}" if variant["name"] else str(path)
        own = _mapping(variant.get("parameters"), f"{place}: parameters")
        for name in (fixed | own).keys() & grid.keys():
            where = place if name in own else path
            raise BadInput(f"{where}: {name} is both in parameters and in grid. Keep one.")
        notebook = variant.get("notebook") or sweep.get("notebook")
        if not isinstance(notebook, str):
            raise BadInput(f"{place} names no notebook. Add a line such as `notebook: dreamer`.")
        try:
            source = find_notebook(notebook, path.parent)
        except BadInput as error:
            raise BadInput(f"{place}: {error}") from None
        for values in itertools.product(*grid.values()):
            point = dict(zip(grid, values, strict=True))
            entries.append(Entry(source, fixed | own | point, variant["name"], point))
    return entries
