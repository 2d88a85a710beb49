"""Exercises of the chapters on policy gradients, and on comparing runs."""

from typing import Any

import torch
from torch import Tensor

from rlnb.analysis.statistics import chance_of_beating, interquartile_mean
from rlnb.exercises.exercise import Exercise, flags, numbers, positive, share, stand_in
from rlnb.methods.onpolicy.ppo import PPO
from rlnb.rl.returns import advantages


def _returns(reward: Tensor, ended: Tensor, gamma: float) -> Tensor:
    return advantages(reward, 0 * reward, 0 * reward, ended, ended, gamma, 1)


def _steps(n: int) -> dict[str, Any]:
    values = {name: numbers(n) for name in ("reward", "value", "next_value")}
    terminated = flags(n)
    return values | {"terminated": terminated, "ended": terminated | flags(n), "gamma": share()}


def _td_errors(*step: Any) -> Tensor:
    return advantages(*step, lam=0)  # type: ignore[misc]


def _clipped(ratio: Tensor, advantage: Tensor, width: float) -> Tensor:
    return PPO.policy_loss(stand_in(clip_range_now=lambda: width), ratio, advantage)


EXERCISES = {
    "returns_to_go": Exercise(
        lambda n: {"reward": numbers(n), "ended": flags(n), "gamma": share()},
        _returns,
        {
            "It adds the rewards of the next episode too.": lambda r, e, g: _returns(r, e < 0, g),
            "It does not discount.": lambda r, e, g: _returns(r, e, 1),
        },
    ),
    "gae": Exercise(
        lambda n: {"td_error": numbers(n), "ended": flags(n), "gamma": share(), "lam": share()},
        lambda d, e, gamma, lam: advantages(d, 0 * d, 0 * d, e, e, gamma, lam),
        {
            "It reads past an episode's end.": lambda d, e, g, lam: _returns(d, e < 0, g * lam),
            "Later errors fade by γ as well as by λ.": lambda d, e, g, lam: _returns(d, e, lam),
            "It does not use λ.": lambda d, e, g, lam: _returns(d, e, g),
        },
    ),
    "td_errors": Exercise(
        _steps,
        _td_errors,
        {
            "When only time ran out, what would have followed still counts.": (
                lambda r, v, after, _, ended, g: _td_errors(r, v, after, ended, ended, g)
            ),
            "After the task has ended, nothing follows.": (
                lambda r, v, after, _, ended, g: _td_errors(r, v, after, ended < 0, ended, g)
            ),
        },
    ),
    "clipped_loss": Exercise(
        lambda n: {"ratio": positive(n), "advantage": numbers(n), "width": 0.2},
        _clipped,
        {
            "It never clips.": lambda ratio, a, width: _clipped(ratio, a, 1e9),
            "Clip only where that makes the loss higher: a bad move must stay costly.": (
                lambda ratio, a, width: _clipped(ratio.clamp(1 - width, 1 + width), a, width)
            ),
        },
    ),
    "iqm": Exercise(
        lambda n: {"scores": numbers(2 * n)},
        lambda scores: interquartile_mean([scores.numpy()]),
        {"That is the plain mean.": torch.mean, "That is the median.": lambda x: x.quantile(0.5)},
    ),
    "chance_of_beating": Exercise(
        lambda n: {"ours": numbers(n).round(), "theirs": numbers(n + 1).round()},
        lambda x, y: chance_of_beating([x.numpy()], [y.numpy()]),
        {"A tie counts half.": lambda x, y: chance_of_beating([x.numpy() - 0.5], [y.numpy()])},
    ),
}
