"""What an exercise is made of, and the random inputs on which answers are tried."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Exercise(NamedTuple):
    """`inputs(n)` draws arguments of about that size, by name. `library` gives rlnb's result.

    `slips` has a hint for each usual mistake, with the function that makes it.
    """

    inputs: Callable[[int], dict[str, Any]]
    library: Callable[..., Any]
    slips: Mapping[str, Callable[..., Any]]


def numbers(*shape: int) -> Tensor:
    """Few digits, so that a case can be worked by hand."""
    return torch.randn(shape).round(decimals=1)


def positive(*shape: int) -> Tensor:
    return numbers(*shape).abs() + 0.1


def flags(*shape: int) -> Tensor:
    return torch.rand(shape) < 0.35


def share() -> float:
    return int(torch.randint(5, 10, ())) / 10


def stand_in(settings: Mapping[str, Any] | None = None, **parts: Any) -> Any:
    """For the `self` of one of a method's functions, with just what that reads."""
    return SimpleNamespace(settings=SimpleNamespace(**settings or {}), **parts)
