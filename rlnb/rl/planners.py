"""The cross-entropy method: optimising by sampling, keeping the best, and sampling near them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from rlnb.envs.spaces import Spec
from rlnb.rl.distributions import Gaussian
from rlnb.runs.errors import BadInput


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


def refuse_discrete(spec: Spec, what: str, fix: str) -> None:
    if spec.discrete:
        raise BadInput(f"{what} plans over continuous actions, and this task's are discrete. {fix}")
