"""Planners: optimising by sampling, keeping the best, and sampling near them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from rlnb.envs.spaces import Spec
from rlnb.rl.distributions import Gaussian, OneHot
from rlnb.runs.errors import BadInput

LEAST_STD = 0.05


class Round(NamedTuple):
    plans: Tensor  # [horizon, envs, candidates, A], in [-1, 1]
    scores: Tensor  # [envs, candidates]
    mean: Tensor  # [horizon, envs, A], of the elites


def cross_entropy(
    score: Callable[[Tensor], Tensor], plans: Tensor, iterations: int, elites: int
) -> Iterator[Round]:
    """Improve on the first `plans` [horizon, envs, candidates, A], round by round."""
    for remaining in reversed(range(iterations)):
        plans = plans.clamp(-1, 1)
        scores = score(plans)
        chosen = scores.topk(elites).indices  # [envs, elites]
        best = plans.take_along_dim(chosen[None, :, :, None], dim=2)
        variance, mean = torch.var_mean(best, 2, correction=0, keepdim=True)
        yield Round(plans, scores, mean[:, :, 0])
        if remaining:
            plans = Gaussian(mean.expand_as(plans), (variance + 1e-6).sqrt()).sample()


def mppi(
    score: Callable[[Tensor], Tensor],
    start: Gaussian,
    proposals: Tensor,
    candidates: int,
    iterations: int,
    elites: int,
    temperature: float,
) -> tuple[list[Round], Tensor, Tensor]:
    """As the cross-entropy method, but the better an elite, the more it counts.

    `start` is over plans [horizon, envs, 1, A]. The `proposals` [horizon, envs, N, A] are among the
    candidates of every round. Gives the rounds, and one last elite drawn by its weight with the
    elites' spread, both [horizon, envs, A].
    """
    (mean, std), rounds = start, []
    for _ in range(iterations):
        shape = -1, -1, candidates - proposals.shape[2], -1
        drawn = Gaussian(mean.expand(shape), std).sample().clamp(-1, 1)
        plans = torch.cat([proposals, drawn], 2)
        scores = score(plans)
        top = scores.topk(elites)
        best = plans.take_along_dim(top.indices[None, :, :, None], dim=2)
        weight = (temperature * top.values).softmax(-1)[..., None]  # [envs, elites, 1]
        mean = (weight * best).sum(2, keepdim=True)
        std = (weight * (best - mean) ** 2).sum(2, keepdim=True).sqrt().clamp(LEAST_STD, 2)
        rounds.append(Round(plans, scores, mean[:, :, 0]))
    winner = OneHot(temperature * top.values).sample()[..., None]
    return rounds, (winner * best).sum(2), std[:, :, 0]


def refuse_discrete(spec: Spec, what: str, fix: str) -> None:
    if spec.discrete:
        raise BadInput(f"{what} plans over continuous actions, and this task's are discrete. {fix}")
