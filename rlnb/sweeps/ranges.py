"""The `search` of a sweep file: how many trials, and the range of each setting."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainValidator

from rlnb.runs.files import read_yaml

FIRST_TRIAL_SEED = 1000


@dataclass
class Range:
    kind: str  # linear, log, whole or choices
    values: list[Any]  # its two ends, or the choices

    def examples(self) -> list[Any]:
        """If a setting takes these, it takes the whole range."""
        if self.kind in ("choices", "whole"):
            return self.values
        low, high = self.values
        return [low, high, low + min(high - low, 1) / 2]  # the last is no whole number

    def propose(self, trial: Any, name: str) -> Any:
        """`trial` is Optuna's."""
        if self.kind == "choices":  # by number, since Optuna takes no lists or mappings
            return self.values[trial.suggest_categorical(name, list(range(len(self.values))))]
        low, high = self.values
        if self.kind == "whole":
            return trial.suggest_int(name, low, high)
        value = trial.suggest_float(name, low, high, log=self.kind == "log")
        return min(max(float(f"{value:.4g}"), low), high)

    def __str__(self) -> str:
        if self.kind == "choices":
            return " or ".join(map(str, self.values))
        return "{:g} to {:g}, {kind}".format(*self.values, kind=self.kind)


def read_range(given: Any) -> Range:
    pairs = list(given.items()) if isinstance(given, dict) else []
    kind, values = pairs[0] if len(pairs) == 1 else (None, None)
    if kind not in ("linear", "log", "whole", "choices") or not isinstance(values, list):
        raise ValueError(
            "write a range as {linear: [0, 1]}, {log: [1e-4, 1e-2]}, {whole: [1, 10]} or "
            "{choices: [relu, tanh]}"
        )
    if kind == "choices":
        if len(values) < 2:
            raise ValueError("give two choices or more, or move the value to parameters")
        return Range(kind, values)
    numbers = (int,) if kind == "whole" else (int, float)
    are_numbers = all(type(value) in numbers and math.isfinite(value) for value in values)
    if len(values) != 2 or not are_numbers or values[0] >= values[1]:
        raise ValueError(f"give two {'whole ' * (kind == 'whole')}numbers, the lower first")
    if kind == "log" and values[0] <= 0:
        raise ValueError("a log range lies above 0. Raise its lower end, or use linear")
    return Range(kind, values)


class SearchFile(BaseModel):
    model_config = ConfigDict(extra="forbid")
    trials: int = Field(ge=2, le=1000)
    ranges: dict[str, Annotated[Range, PlainValidator(read_range)]] | None = None
    batch: int = Field(4, ge=1)  # trials that are proposed together, and so can run together
    stop_early: bool = True
    seeds: int = Field(5, ge=1, le=100)  # new ones, for the winner and what it is set against


def default_ranges(notebook: str) -> dict[str, Range]:
    stored = read_yaml(Path(__file__).with_suffix(".yaml")).get(notebook, {})
    return {name: read_range(given) for name, given in stored.items()}
