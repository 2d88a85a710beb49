"""`rlnb.check_answer`: does a reader's function give what rlnb's gives, and if not, why not?"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rlnb.exercises import models, policies, teams, values
from rlnb.exercises.exercise import Exercise
from rlnb.runs.errors import BadInput, describe, nearest
from rlnb.runs.randomness import Randomness

EXERCISES = policies.EXERCISES | values.EXERCISES | models.EXERCISES | teams.EXERCISES
CASES, LARGEST = 60, 8


class Verdict:
    """True if the answer is right."""

    def __init__(self, is_right: bool, text: str):
        self.is_right, self.text = is_right, text

    def __bool__(self) -> bool:
        return self.is_right

    def __repr__(self) -> str:
        return self.text


def check_answer(answer: Callable[..., Any]) -> Verdict:
    """The function's name says which exercise it answers."""
    name = getattr(answer, "__name__", str(answer))
    if name not in EXERCISES:
        raise BadInput(f"No exercise is called {name!r:.80}. {nearest(name, EXERCISES)}")
    with Randomness(0), torch.no_grad():
        return _judge(answer, EXERCISES[name], cases_of(EXERCISES[name]))


def cases_of(exercise: Exercise) -> list[dict[str, Any]]:
    """The smallest come first, so that the one which is shown is easy to follow."""
    return [exercise.inputs(2 + (LARGEST - 1) * index // CASES) for index in range(CASES)]


def _judge(answer: Callable[..., Any], exercise: Exercise, cases: list[dict[str, Any]]) -> Verdict:
    given = []
    for case in cases:
        try:
            if (result := _call(answer, case)) is None or result is ...:
                return Verdict(False, "Not answered yet: the function returns nothing.")
            given.append(_as_array(result))
        except Exception as error:
            return Verdict(False, f"It raised {describe(error)}\n{_listed(case)}")

    def differences(function: Callable[..., Any]) -> list[int]:
        results = (_as_array(_call(function, case)) for case in cases)
        return [at for at, result in enumerate(results) if not _alike(given[at], result)]

    if not (wrong := differences(exercise.library)):
        return Verdict(True, f"Right, on all {len(cases)} inputs.")
    case, yours = cases[wrong[0]], given[wrong[0]]
    ours = _as_array(_call(exercise.library, case))
    known = (hint for hint, slip in exercise.slips.items() if not differences(slip))
    lines = [f"Wrong on {len(wrong)} of {len(cases)} inputs. {next(known, _guess(yours, ours))}"]
    return Verdict(False, "\n".join([*lines, _listed(case | {"yours": yours, "rlnb's": ours})]))


def _call(function: Callable[..., Any], case: dict[str, Any]) -> Any:
    return function(*copy.deepcopy(case).values())  # an answer may write into its arguments


def _as_array(result: Any) -> np.ndarray:
    return torch.as_tensor(result, dtype=torch.float64).numpy()


def _alike(x: np.ndarray, y: np.ndarray) -> bool:
    return x.shape == y.shape and np.allclose(x, y, rtol=1e-3, atol=1e-4, equal_nan=True)


def _guess(yours: np.ndarray, ours: np.ndarray) -> str:
    if yours.shape != ours.shape:
        return f"Its shape is {list(yours.shape)}, and should be {list(ours.shape)}."
    if not np.isfinite(yours).all():
        return "It is not finite. Look for a division by 0, or a logarithm of it."
    return "Its sign is wrong." if _alike(-yours, ours) else "Try this one by hand."


def _listed(values: dict[str, Any]) -> str:
    arrays = {name: _as_array(value).round(4).tolist() for name, value in values.items()}
    return "\n".join(f"  {name} = {array}" for name, array in arrays.items())
