"""A pool of Dreamer actors over one world model, each dreaming at its own time scale.

Member i, counted from 1, holds every imagined action for i steps. The members are one stack of
networks, so their dreams are [H, members, N, ...] and they learn in a single computation.
"""

import functools
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from rlnb.envs.spaces import Spec
from rlnb.method import Policy
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting
from rlnb.worldmodel.acting import LatentPolicy
from rlnb.worldmodel.cem import PlanSettings, Round, plan, refuse_discrete
from rlnb.worldmodel.dreamer import ActorCritic, Dreamer, DreamingSettings
from rlnb.worldmodel.method import Metrics
from rlnb.worldmodel.model import Batch


class ActorPoolSettings(DreamingSettings, PlanSettings):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper *": {
            "units": 200,
            "batch": 12,
            "model_lr": 1e-3,
            "likelihood": "squared_error",
            "overshooting": 49,
            "pool_updates": 5,
            "plan_horizon": 8,
            "candidates": 1200,
        },
    }

    pool_size: int = setting(3, "Members; the i-th holds imagined actions for i steps", ge=1, le=64)
    pool_updates: int = setting(1, "Updates of the members for each of the model", ge=1)
    act_with: Literal["merge", "plan", "member"] = setting(
        "merge", "A network that hears all members, a plan that they start, or one of them"
    )
    member: int = setting(1, "Which one acts when act_with is member, counted from 1", ge=1)

    def check(self) -> None:
        super().check()
        if self.member > self.pool_size:
            raise BadInput(
                f"member = {self.member} is not in a pool of {self.pool_size}. "
                "Lower member, or raise pool_size."
            )


class Pool(ActorCritic):
    def __init__(self, method: Dreamer):
        self.size = method.settings.pool_size
        super().__init__(method, copies=self.size)

    def decides(self, t: int, z: Tensor) -> Tensor:
        holds = torch.arange(1, self.size + 1, device=z.device).view(-1, 1, 1)
        return (t % holds == 0).expand(-1, z.shape[1], 1)

    def spread(self, x: Tensor) -> Tensor:
        """[...] -> [members, ...]: the same for every member."""
        return x.expand(self.size, *x.shape)

    def opinions(self, z: Tensor) -> Tensor:
        """What all members would do in `z` [N, Z], side by side: each μ and σ, or each chance."""
        policy = self.distribution(self.outputs(self.spread(z)))
        each = policy.logits.exp() if self.discrete else torch.cat(policy.inner, -1)  # type: ignore[union-attr]
        return each.transpose(0, 1).flatten(1)


class Merge(ActorCritic):
    """An actor that is told the members' opinions along with the state. It has its own critic."""

    def __init__(self, method: Dreamer, pool: Pool):
        opinion = method.spec.action_size * (1 if method.spec.discrete else 2)
        super().__init__(method, extra_inputs=pool.size * opinion)
        self.ask = torch.no_grad()(pool.opinions)

    def outputs(self, z: Tensor) -> Tensor:
        return self.actor(torch.cat([z, self.ask(z)], -1))


class ActorPool(Dreamer):
    Settings = ActorPoolSettings
    notebook = "actor_pool"
    agent: Pool

    def __init__(self, settings: ActorPoolSettings, spec: Spec | None = None):
        super().__init__(settings, spec)
        self.merge = Merge(self, self.agent) if settings.act_with == "merge" else None

    def make_agent(self) -> Pool:
        return Pool(self)

    def improve(self, z: Tensor, batch: Batch) -> Metrics:
        pool, (start, alive) = self.agent, self.dream_starts(z, batch)
        for _ in range(self.settings.pool_updates):
            metrics = self.practise(pool, pool.spread(start), pool.spread(alive), self.task_reward)
        if self.merge is not None:
            merged = self.practise(self.merge, start, alive, self.task_reward)
            metrics |= {f"{name}_merge": value for name, value in merged.items()}
        return metrics

    def choose(self, z: Tensor, sample: bool = False) -> Tensor:
        if self.merge is not None:
            return self.merge.act(z, sample)
        if self.settings.act_with == "plan":
            return self.plan(z)[-1].mean[0]
        return self.ask_member(self.settings.member, z, sample)

    def explore(self, z: Tensor) -> Tensor:
        return self.choose(z, sample=True)

    def ask_member(self, member: int, z: Tensor, sample: bool = False) -> Tensor:
        return self.agent.act(self.agent.spread(z), sample)[member - 1]

    def member_policy(self, member: int) -> Policy:
        """One member alone, counted from 1. Like every policy, it decides anew at each step."""
        choose = functools.partial(self.ask_member, member)
        return LatentPolicy(self.model, choose, self.spec, self.settings)

    def plan(self, z: Tensor) -> list[Round]:
        """Search from states [envs, Z]. The members take turns to propose the first plans."""
        s, pool = self.settings, self.agent
        proposer = torch.arange(s.candidates, device=z.device) % pool.size
        outputs = pool.outputs(pool.spread(z))[proposer].transpose(0, 1)
        policy = pool.distribution(outputs.expand(s.plan_horizon, -1, -1, -1))
        return plan(self.model, z, policy.action(policy.draw()), s)

    def check_task(self) -> None:
        if self.settings.act_with == "plan":
            refuse_discrete(self.spec, "act_with = plan", "Use merge or member.")
        super().check_task()

    def imagined_states(self) -> int:
        s = self.settings
        planned = s.plan_horizon * s.candidates * s.envs if s.act_with == "plan" else 0
        return max(super().imagined_states() * s.pool_size, planned)
