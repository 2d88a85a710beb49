"""A pool of Dreamer actors over one world model, each dreaming at its own time scale.

Member i, counted from 1, holds every imagined action for i steps. The members are one stack of
networks, so their dreams are [H, members, N, ...] and they learn in a single computation.
"""

import functools
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.acting import LatentPolicy
from rlnb.methods.worldmodel.agent import Agent, Dream
from rlnb.methods.worldmodel.dreamer import Dreamer
from rlnb.methods.worldmodel.loop import Metrics
from rlnb.methods.worldmodel.model import Batch, network
from rlnb.methods.worldmodel.settings import DreamingSettings, PlanSettings
from rlnb.methods.worldmodel.variational import WorldModelMethod
from rlnb.nn.optimiser import Optimiser
from rlnb.rl.planners import Round, cross_entropy, refuse_discrete
from rlnb.rl.policies import Policy
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting


class ActorPool(Dreamer):
    notebook = "actor_pool"
    agent: "Pool"

    def improve(self, z: Tensor, batch: Batch) -> Metrics:
        pool, (start, alive) = self.agent, self.dream_starts(z, batch)
        metrics = self.fit_novelty(z, batch)
        for _ in range(self.settings.pool_updates):
            metrics |= self.update_actor_critic(
                pool, pool.spread(start), pool.spread(alive), self.dreamed_reward
            )
        if self.merge is not None:
            merged = self.update_actor_critic(self.merge, start, alive, self.dreamed_reward)
            metrics |= {f"{name}_merge": value for name, value in merged.items()}
        return metrics

    def imagine(self, agent: Agent, start: Tensor) -> Dream:
        """As Dreamer's, but a member takes a new action only when its turn has come."""
        if not isinstance(agent, Pool):
            return super().imagine(agent, start)
        states, steps, action = [start], [], None
        for t in range(self.settings.horizon):
            outputs = agent.outputs(states[-1].detach())
            policy = agent.distribution(outputs)
            sample, decides = policy.sample(), agent.decides(t, start)
            new_action = policy.action(sample)
            action = new_action if action is None else torch.where(decides, new_action, action)
            steps.append((outputs, sample.detach(), action, decides[..., 0]))
            states.append(self.imagine_step(states[-1], action))
        outputs, sample, action, decided = map(torch.stack, zip(*steps, strict=True))
        return HeldDream(torch.stack(states), agent.distribution(outputs), sample, action, decided)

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
        score = functools.partial(self.model.predicted_return, z)
        proposed = policy.action(policy.sample())
        return list(cross_entropy(score, proposed, s.plan_iterations, s.elites))

    def check_task(self) -> None:
        if self.settings.act_with == "plan":
            refuse_discrete(self.spec, "act_with = plan", "Use merge or member.")
        super().check_task()

    def __init__(self, settings: "ActorPool.Settings", spec: Spec | None = None):
        super().__init__(settings, spec)
        self.merge = Merge(self, self.agent) if settings.act_with == "merge" else None

    def make_agent(self) -> "Pool":
        return Pool(self)

    class Settings(DreamingSettings, PlanSettings):
        presets = "actor_pool"

        pool_size: int = setting(
            3, "Members; the i-th holds imagined actions for i steps", ge=1, le=64
        )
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

        def imagined_states(self) -> int:
            planned = PlanSettings.imagined_states(self) if self.act_with == "plan" else 0
            return max(self.pool_size * super().imagined_states(), planned)


@dataclass
class HeldDream(Dream):
    """Where an action is only held, the actor had no say, and has nothing to learn."""

    decisions: Tensor  # [H, members, N]

    @property
    def decided(self) -> Tensor:
        return self.decisions

    def log_prob(self) -> Tensor:
        return self.decided * super().log_prob()

    def exploration_bonus(self) -> Tensor:
        return self.decided * super().exploration_bonus()


class Pool(Agent):
    """The members, as a stack of independent networks. States are [..., members, N, Z]."""

    def __init__(self, method: Dreamer):
        self.size = method.settings.pool_size
        super().__init__(method)
        if self.settings.adapts_entropy:
            self.boost = self.boost.repeat(self.size, 1)

    def make_network(self, inputs: int, layers: int, outputs: int) -> nn.Module:
        return network(self.settings, inputs, layers, outputs, copies=self.size)

    def make_optimiser(self, method: WorldModelMethod, network: nn.Module, lr: float) -> Optimiser:
        return method.optimiser(network, lr=lr, stacked=True)

    def values(self, critics: nn.ModuleList, z: Tensor) -> Tensor:
        """A stacked network wants the members' axis first."""
        values = [critic(z.transpose(0, 1)).transpose(0, 1) for critic in critics]
        return torch.stack(values)[..., 0]

    def descend(self, actor_loss: Tensor, critic_loss: Tensor) -> None:
        """The losses are means over the members, and each should learn as it would alone."""
        super().descend(actor_loss * self.size, critic_loss * self.size)

    def decides(self, t: int, z: Tensor) -> Tensor:
        """Which states [members, N, 1] get a new action at step `t` of a dream."""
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


class Merge(Agent):
    """An actor that is told the members' opinions along with the state. It has its own critic."""

    def __init__(self, method: Dreamer, pool: Pool):
        opinion = method.spec.action_size * (1 if method.spec.discrete else 2)
        super().__init__(method, extra_inputs=pool.size * opinion)
        self.ask = torch.no_grad()(pool.opinions)

    def outputs(self, z: Tensor) -> Tensor:
        return self.masked(self.actor(torch.cat([z, self.ask(z)], -1)), z)
