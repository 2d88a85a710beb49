"""Dreamer (Hafner et al., 2020): an actor and a critic that learn inside the world model."""

from collections.abc import Callable

import torch
from torch import Tensor

from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.agent import Agent, Dream
from rlnb.methods.worldmodel.loop import Metrics
from rlnb.methods.worldmodel.model import Batch
from rlnb.methods.worldmodel.novelty import Novelty
from rlnb.methods.worldmodel.settings import DreamingSettings
from rlnb.methods.worldmodel.variational import WorldModelMethod
from rlnb.rl.returns import lambda_return
from rlnb.runs.errors import BadInput

Reward = Callable[[Tensor, Tensor], Tensor]  # states [H + 1, N, Z], actions [H, N, A] -> [H, N]


class Dreamer(WorldModelMethod):
    notebook = "dreamer"

    def improve(self, z: Tensor, batch: Batch) -> Metrics:
        """The behaviour learning of Algorithm 1, from the states that the model was fitted on."""
        start, alive = self.dream_starts(z, batch)
        metrics = self.fit_novelty(z, batch)
        return metrics | self.update_actor_critic(self.agent, start, alive, self.dreamed_reward)

    def update_actor_critic(
        self, agent: Agent, start: Tensor, alive: Tensor, reward_of: Reward
    ) -> Metrics:
        """Dream once from `start` [N, Z], and take one step on the actor and one on the critic."""
        s = self.settings
        dream = self.imagine(agent, start)
        reward = reward_of(dream.z, dream.action)
        discount = s.discount * self.model.continuation(dream.z[1:])
        value = agent.values(agent.critics, dream.z)  # of twin critics, the lower one counts

        dream.value = value[:, :-1]
        dream.returns = lambda_return(reward, value[:, 1:].amin(0), discount, s.lam)  # equation 6
        dream.weight = torch.cat([alive[None], discount[:-1].detach()]).cumprod(0)
        dream.entropy_weight, target = agent.entropy_weight(), dream.returns.detach()
        if agent.slow_critics is not None:
            with torch.no_grad():
                slow_value = agent.values(agent.slow_critics, dream.z[1:]).amin(0)
                target = lambda_return(reward, slow_value, discount, s.lam)

        actor_loss, critic_loss = self.actor_loss(dream), self.critic_loss(dream, target)
        agent.descend(actor_loss, critic_loss)
        entropy = dream.entropy()
        if s.adapts_entropy:
            agent.adapt(entropy / self.spec.action_size)
        losses = {"loss/actor": actor_loss, "loss/critic": critic_loss}
        return losses | {"dream/reward": reward.mean(), "policy/entropy": entropy.mean()}

    def imagine(self, agent: Agent, start: Tensor) -> Dream:
        """The actor acts, and the prior says what follows, for `horizon` steps."""
        states, steps = [start], []
        for _ in range(self.settings.horizon):
            outputs = agent.outputs(states[-1].detach())
            policy = agent.distribution(outputs)
            sample = policy.sample()  # equation 3
            action = policy.action(sample)
            steps.append((outputs, sample.detach(), action))
            states.append(self.imagine_step(states[-1], action))
        outputs, sample, action = (torch.stack(column) for column in zip(*steps, strict=True))
        return Dream(torch.stack(states), agent.distribution(outputs), sample, action)

    def imagine_step(self, z: Tensor, action: Tensor) -> Tensor:
        """Gradients flow back through the model, unless the actor learns by REINFORCE."""
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.uses_reinforce):
            return self.model.rssm.imagine(z, action)

    def actor_loss(self, dream: Dream) -> Tensor:
        """Equation 7, negated: the actor raises the λ-returns of its dreams."""
        objective = dream.returns
        if self.uses_reinforce:
            advantage = (dream.returns - dream.value.amin(0)).detach()
            # While the critic lags behind the returns, every action would look good.
            advantage = advantage - advantage.mean(-1, keepdim=True)
            objective = dream.log_prob() * advantage
        if self.settings.entropy:
            objective = objective + dream.entropy_weight * dream.exploration_bonus()
        return -(dream.weight * objective).mean()

    def critic_loss(self, dream: Dream, target: Tensor) -> Tensor:
        """Equation 8, summed over the critics."""
        return (dream.weight * (dream.value - target) ** 2 / 2).sum(0).mean()

    def task_reward(self, z: Tensor, action: Tensor) -> Tensor:
        """What the model predicts for arriving in each state of a dream but the first."""
        return self.model.reward(z[1:])

    def dreamed_reward(self, z: Tensor, action: Tensor) -> Tensor:
        reward = self.task_reward(z, action)
        return reward + self.bonus_ensemble(z[:-1], action) if self.bonus_ensemble else reward

    def fit_novelty(self, z: Tensor, batch: Batch) -> Metrics:
        return {"loss/novelty": self.bonus_ensemble.fit(z, batch)} if self.bonus_ensemble else {}

    # Acting

    def choose(self, z: Tensor) -> Tensor:
        return self.agent.act(z)

    def explore(self, z: Tensor) -> Tensor:
        return self.agent.act(z, sample=True)

    # Networks and settings

    def __init__(self, settings: DreamingSettings, spec: Spec | None = None):
        super().__init__(settings, spec)
        self.agent = self.make_agent()
        state = settings.state_size, self.model.rssm.state
        self.bonus_ensemble = Novelty(self, *state) if settings.ensemble_bonus else None

    def check_task(self) -> None:
        super().check_task()
        if self.settings.adapts_entropy and self.spec.discrete:
            raise BadInput("entropy_rate is for continuous actions, unlike these. Set it to 0.")

    def make_agent(self) -> Agent:
        return Agent(self)

    practise = update_actor_critic  # its name in release 1

    class Settings(DreamingSettings):
        presets = "dreamer"
