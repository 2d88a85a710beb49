"""Sets of tasks that one setting has to learn, and the fixed scale of each task's scores."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from rlnb.runs.errors import BadInput, nearest
from rlnb.runs.files import parse_yaml, read_yaml

RETURN = "return_mean"
References = dict[str, tuple[float, float]]  # by a task's name


class Reference(NamedTuple):
    """The values of `measure`, an entry of a run's `eval`, that count as 0 and as 1."""

    zero: float
    one: float
    measure: str = RETURN

    def normalise(self, score: Any) -> Any:
        return (score - self.zero) / (self.one - self.zero)


@dataclass(frozen=True)
class Suite:
    """A setting is chosen on the `tuning` tasks, and only then run on the `untouched` ones.

    The suite's figure is `scale` times the mean normalised score, and `unit` says what that is.
    """

    name: str
    steps: int
    unit: str
    tuning: list[str]
    untouched: list[str]
    references: References
    measure: str = RETURN
    scale: float = 1

    @property
    def tasks(self) -> list[str]:
        return self.tuning + self.untouched

    def reference(self, env: str) -> Reference | None:
        for pattern, (zero, one) in self.references.items():
            if fnmatchcase(env, pattern):
                return Reference(zero, one, self.measure)
        return None


@functools.cache
def suites() -> dict[str, Suite]:
    stored = read_yaml(Path(__file__).with_suffix(".yaml"))
    return {name: Suite(name, **fields) for name, fields in stored.items()}


def find_suite(name: str) -> Suite:
    """`dmc20` is all of that suite, and `dmc20-tuning` or `dmc20-untouched` a part."""
    known = dict(suites())
    for whole, suite in suites().items():
        known[f"{whole}-tuning"] = replace(suite, untouched=[])
        known[f"{whole}-untouched"] = replace(suite, tuning=[])
    if name not in known:
        raise BadInput(f"Unknown suite {name!r}. {nearest(name, known)}")
    return known[name]


def suite_of(envs: Collection[str]) -> Suite | None:
    """The suite whose scale all of these tasks have."""
    return next((s for s in suites().values() if all(map(s.reference, envs))), None)


def reference_of(env: str, own: References) -> Reference | None:
    if env in own:
        return Reference(*own[env])
    return suite.reference(env) if (suite := suite_of([env])) else None


def check_references(given: Any, envs: Collection[str]) -> References:
    """A user's own references, each for one of `envs`."""
    finite = Annotated[float, Field(allow_inf_nan=False)]
    try:
        pairs = TypeAdapter(dict[str, tuple[finite, finite]]).validate_python(
            (parse_yaml(given, "references") if isinstance(given, str) else given) or {}
        )
    except ValidationError:
        raise BadInput(
            "references takes each task's poor and good score, as in {MyTask-v0: [0, 200]}."
        ) from None
    pairs = {env.removeprefix("gym:"): pair for env, pair in pairs.items()}
    for env, (zero, one) in pairs.items():
        if env not in envs:
            raise BadInput(f"references has {env!r}, but no run is on it. {nearest(env, envs)}")
        if zero >= one:
            raise BadInput(f"references has [{zero:g}, {one:g}] for {env}. Put the lower first.")
    return pairs
