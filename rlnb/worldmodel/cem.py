"""The cross-entropy method: optimising by sampling, keeping the best, and sampling near them."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from rlnb.envs.spaces import Spec
from rlnb.nn.distributions import Gaussian
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting
from rlnb.worldmodel.model import WorldModel
from rlnb.worldmodel.settings import WorldModelSettings


class PlanSettings(WorldModelSettings):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "smoke": {"plan_horizon": 3, "plan_iterations": 2, "candidates": 12, "elites": 3},
        "paper *": {"plan_iterations": 10, "candidates": 1000, "elites": 100},
    }

    plan_horizon: int = setting(12, "Decisions in one plan", ge=1)
    plan_iterations: int = setting(4, "Rounds of sampling and refitting for each decision", ge=1)
    candidates: int = setting(120, "Plans tried in one round", ge=1)
    elites: int = setting(12, "Best plans, to which the next round is fitted", ge=1)

    def check(self) -> None:
        super().check()
        if self.elites > self.candidates:
            raise BadInput(
                f"elites = {self.elites} is more than the {self.candidates} candidates that they "
                "are picked from. Lower elites, or raise candidates."
            )

    def for_probe(self) -> dict[str, Any]:
        search = {"plan_horizon": 3, "plan_iterations": 2, "candidates": 8, "elites": 2}
        return super().for_probe() | search


class Round(NamedTuple):
    plans: Tensor  # [horizon, envs, candidates, A], in [-1, 1]
    scores: Tensor  # [envs, candidates]
    mean: Tensor  # [horizon, envs, A], of the elites


def cross_entropy(
    score: Callable[[Tensor], Tensor], plans: Tensor, iterations: int, elites: int
) -> Iterator[Round]:
    """Improve on the first `plans`, round by round, for all environments at once."""
    for remaining in reversed(range(iterations)):
        plans = plans.clamp(-1, 1)
        scores = score(plans)
        best = plans.take_along_dim(scores.topk(elites).indices[None, :, :, None], dim=2)
        variance, mean = torch.var_mean(best, 2, correction=0, keepdim=True)
        yield Round(plans, scores, mean[:, :, 0])
        if remaining:
            plans = Gaussian(mean.expand_as(plans), (variance + 1e-6).sqrt()).draw()


def predicted_return(model: WorldModel, z: Tensor, plans: Tensor) -> Tensor:
    """The rewards that the model expects of `plans` from `z` [envs, Z], summed with no discount."""
    states = [z[:, None].expand(-1, plans.shape[2], -1)]
    for action in plans:
        states.append(model.rssm.imagine(states[-1], action))
    dreamt = torch.stack(states)
    return (model.continuation(dreamt[:-1]).cumprod(0) * model.reward(dreamt[1:])).sum(0)


def plan(model: WorldModel, z: Tensor, first_plans: Tensor, s: PlanSettings) -> list[Round]:
    def score(plans: Tensor) -> Tensor:
        return predicted_return(model, z, plans)

    return list(cross_entropy(score, first_plans, s.plan_iterations, s.elites))


def refuse_discrete(spec: Spec, what: str, fix: str) -> None:
    if spec.discrete:
        raise BadInput(f"{what} plans over continuous actions, and this task's are discrete. {fix}")
