"""TD-MPC2 (Hansen et al., 2024): short plans in a model that predicts only rewards and values."""

import copy
from functools import partial
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.implicit import ImplicitModel
from rlnb.methods.worldmodel.loop import LatentMethod, Metrics
from rlnb.methods.worldmodel.model import Batch
from rlnb.methods.worldmodel.novelty import Novelty
from rlnb.methods.worldmodel.settings import LatentSettings
from rlnb.nn.layers import mlp, start_small
from rlnb.rl.distributions import Gaussian, TanhNormal
from rlnb.rl.planners import Round, mppi, refuse_discrete
from rlnb.rl.scalars import PercentileRange
from rlnb.rl.targets import soft_update
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting


class TDMPC2(LatentMethod):
    """A batch has H + 1 rows, and so H actions. Row 0 is encoded, and the rest is predicted."""

    notebook = "tdmpc2"
    model: ImplicitModel

    def learn(self, batch: Batch) -> Metrics:
        """One update: a step on the model and its critics, and then one on the policy."""
        s, model = self.settings, self.model
        states = [model.encode({key: rows[0] for key, rows in batch.items()})]
        for action in batch["action"][1:]:
            states.append(model.next(states[-1], action))
        z = torch.stack(states)
        # Later steps count less, and those of the next episode not at all.
        same_episode = (~batch["first"][1:]).float()
        weight = torch.cat([torch.ones_like(same_episode[:1]), s.fading * same_episode]).cumprod(0)

        losses = self.model_losses(batch, z, weight[:-1] * same_episode)
        self.model_optimiser.step(torch.stack(list(losses.values())).sum())
        losses["actor"] = self.actor_loss(z.detach(), weight)
        self.actor_optimiser.step(losses["actor"])
        if self.bonus_ensemble:
            losses["novelty"] = self.fit_novelty(self.bonus_ensemble, batch)
        soft_update(self.slow_critics, model.critics, s.target_rate)
        return {f"loss/{name}": loss.detach() for name, loss in losses.items()}

    def model_losses(self, batch: Batch, z: Tensor, weight: Tensor) -> Metrics:
        """Equation 3, from predicted states [H + 1, B, Z] and each step's `weight` [H, B]."""
        s, model = self.settings, self.model
        after = {key: rows[1:] for key, rows in batch.items()}
        action, reward, goes_on = after["action"], after["reward"], (~after["terminal"]).float()
        with torch.no_grad():
            next_z = model.encode(after)
            target = reward + s.discount * goes_on * self.next_value(next_z)
            if self.bonus_ensemble:  # only the critics hear of it, so `reward` stays true
                target += self.bonus_ensemble(z[:-1], action)
        reward_error = model.scalar.loss(model.reward_logits(z[:-1], action), reward)
        q_error = model.scalar.loss(self.q_logits(model.critics, z[:-1], action), target).mean(0)
        errors = {
            "consistency": s.consistency_weight * (z[1:] - next_z).square().mean(-1),
            "reward": s.reward_weight * reward_error,
            "critic": s.value_weight * q_error,
        }
        if model.continuation_head is not None:
            logit = model.continuation_head(z[1:]).squeeze(-1)
            error = F.binary_cross_entropy_with_logits(logit, goes_on, reduction="none")
            errors["continuation"] = s.continuation_weight * error
        return {name: (weight * error).mean() for name, error in errors.items()}

    def next_value(self, z: Tensor) -> Tensor:
        """Of two slow critics, at an action of the policy."""
        q = self.two_values(self.slow_critics, z, self.sample(z))
        return q.amin(0) if self.settings.target_from == "lower" else q.mean(0)

    def actor_loss(self, z: Tensor, weight: Tensor) -> Tensor:
        """Equation 4, negated. As in the authors' code, the entropy is multiplied by A."""
        policy = self.prior(z)
        sample = policy.sample()
        q = self.two_values(self.model.critics, z, policy.action(sample)).mean(0)
        entropy = -self.spec.action_size * policy.log_prob(sample)
        return -(weight * (q / self.q_range.update(q[0]) + self.settings.entropy * entropy)).mean()

    def fit_novelty(self, ensemble: Novelty, batch: Batch) -> Tensor:
        """On the first step of each sequence, between states that were both seen."""
        step = {key: rows[:2] for key, rows in batch.items()}
        return ensemble.fit(self.model.encode(step).detach(), step)

    # Acting

    def plan_return(self, z: Tensor, plans: Tensor) -> Tensor:
        """Equation 6 [envs, candidates], of `plans` [H, envs, candidates, A] from `z` [envs, Z]."""
        model, states = self.model, [z[:, None].expand(-1, plans.shape[2], -1)]
        for action in plans:
            states.append(model.next(states[-1], action))
        dream = torch.stack(states)
        reward = model.scalar.mean(model.reward_logits(dream[:-1], plans))
        discount = self.settings.discount * model.continuation(dream[1:])
        total = self.final_value(dream[-1])
        for t in reversed(range(len(plans))):
            total = reward[t] + discount[t] * total
        return total

    def final_value(self, z: Tensor) -> Tensor:
        """What all that comes after a plan is worth."""
        if not self.settings.plan_with_value:
            return z.new_zeros(z.shape[:-1])
        return self.two_values(self.model.critics, z, self.sample(z)).mean(0)

    def search(self, z: Tensor, last_plan: Tensor | None) -> tuple[list[Round], Tensor, Tensor]:
        """MPPI, with plans that the policy proposes among the candidates."""
        s, proposals = self.settings, self.propose(z)
        mean = proposals.mean(2, keepdim=True)
        if s.keeps_plan:
            mean = torch.zeros_like(mean)
            if last_plan is not None:  # its first action has been taken
                mean[:-1, :, 0] = last_plan[1:]
        start = Gaussian(mean, torch.full_like(mean, s.plan_std))
        sizes = s.candidates, s.plan_iterations, s.elites
        return mppi(partial(self.plan_return, z), start, proposals, *sizes, s.temperature)

    def propose(self, z: Tensor) -> Tensor:
        """Plans [H, envs, proposals, A] that the policy makes as it acts in the model."""
        state = z[:, None].expand(-1, self.settings.proposals, -1)
        actions = [self.sample(state)]
        for _ in range(self.settings.plan_horizon - 1):
            state = self.model.next(state, actions[-1])
            actions.append(self.sample(state))
        return torch.stack(actions)

    def plan(self, z: Tensor) -> list[Round]:
        """The rounds of one search, as at the start of an episode."""
        return self.search(z, None)[0]

    def choose(self, z: Tensor) -> Tensor:
        return self.intention(z).mean if self.settings.plans else self.prior(z).mode()

    def explore(self, z: Tensor) -> Tensor:
        if self.settings.plans:
            mean, std = self.intention(z)
            return mean + std * self.standard_noise(mean)
        mean, std = self.prior(z).inner
        return (mean + std * self.standard_noise(mean)).tanh()

    def standard_noise(self, like: Tensor) -> Tensor:
        return self.lasting_noise.next() if self.lasting_noise else torch.randn_like(like)

    def intention(self, z: Tensor) -> Gaussian:
        """The first action [envs, A] of the chosen plan, and how much the elites differ on it."""
        mean, plan, std = self._decide(z, self.model.plan)
        if self.model.plan is not None:
            self.model.plan = mean
        return Gaussian(plan[0], std[0])

    def decide(self, z: Tensor, last_plan: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """What acting needs of a search, as plain tensors, so that it can be compiled."""
        rounds, plan, std = self.search(z, last_plan)
        return rounds[-1].mean, plan, std

    # Networks and settings

    def prior(self, z: Tensor) -> TanhNormal:
        return TanhNormal(self.actor(z), start_std=0.5)

    def sample(self, z: Tensor) -> Tensor:
        return self.prior(z).sample().tanh()

    def q_logits(self, critics: nn.Module, z: Tensor, action: Tensor) -> Tensor:
        """[critics, ..., bins]"""
        x = torch.cat([z, action], -1)
        return critics(x.expand(self.settings.critics, *x.shape))

    def two_values(self, critics: nn.Module, z: Tensor, action: Tensor) -> Tensor:
        """The values [2, ...] of two critics that are drawn at random."""
        q = self.model.scalar.mean(self.q_logits(critics, z, action))
        return q[torch.randperm(len(q), device=q.device)[:2]] if len(q) > 2 else q

    def __init__(self, settings: "TDMPC2.Settings", spec: Spec | None = None):
        super().__init__(settings, spec)
        s, outputs = settings, 2 * self.spec.action_size
        actor = mlp(s.latent, s.units, 2, outputs, s.activation, layer_norm=True)
        self.actor = start_small(actor, 0.1).to(self.device)
        self.actor_optimiser = self.optimiser(self.actor, lr=s.actor_lr)
        self.slow_critics = copy.deepcopy(self.model.critics)
        self.q_range = PercentileRange().to(self.device)
        self.bonus_ensemble = Novelty(self, s.latent, lambda z: z) if s.ensemble_bonus else None
        self._decide = self.compiled(self.decide)

    def make_model(self) -> ImplicitModel:
        return ImplicitModel(self.spec, self.settings)

    def check_task(self) -> None:
        super().check_task()
        refuse_discrete(self.spec, "TD-MPC2", "Use the dreamer_v3 notebook.")
        if self.spec.images:
            raise BadInput("TD-MPC2 takes numbers here, not images. Use the dreamer_v3 notebook.")

    class Settings(LatentSettings):
        presets = "tdmpc2"

        latent: int = setting(64, "Size of the state", ge=2)
        group: int = setting(8, "Entries of the state that share one softmax", ge=2)
        activation: Literal["relu", "silu", "mish"] = setting("silu", "Of every hidden layer")
        normalise: bool = setting(True, "Standardise observations")
        bins: int = setting(101, "Of a two-hot reward or value", ge=2)
        critics: int = setting(2, "Q-functions, of which two are drawn for each use", ge=1, le=64)
        discount: float = setting(0.98, "γ, per decision", ge=0, le=1)
        fading: float = setting(0.5, "A predicted step's weight, of the one before", gt=0, le=1)
        consistency_weight: float = setting(20, "Weight of predicting the next state", ge=0)
        value_weight: float = setting(0.1, "Weight of the critics' loss", ge=0)
        target_rate: float = setting(0.05, "How fast the slow critics follow", gt=0, le=1)
        target_from: Literal["lower", "mean"] = setting("lower", "Of two critics, in a target")
        ensemble_bonus: float = setting(0, "Value of going where predictors disagree", ge=0)
        entropy: float = setting(1e-3, "Weight of the policy's entropy bonus", ge=0)
        actor_lr: float = setting(1e-3, "Learning rate of the policy", gt=0)

        act_with: Literal["plan", "policy"] = setting("plan", "A search, or the policy alone")
        plan_from: Literal["policy", "last plan"] = setting("policy", "Where a search starts")
        plan_with_value: bool = setting(True, "Count what the critics expect after a plan")
        plan_horizon: int = setting(3, "Decisions in one plan", ge=1)
        plan_iterations: int = setting(2, "Rounds of sampling and refitting", ge=1)
        plan_std: float = setting(0.5, "Spread of the first round's candidates", gt=0)
        candidates: int = setting(48, "Plans tried in one round", ge=2)
        proposals: int = setting(4, "How many of those the policy makes", ge=1)
        elites: int = setting(8, "Best plans, to which the next round is fitted", ge=1)
        temperature: float = setting(0.5, "An elite counts by exp(this × its return)", ge=0)

        def check(self) -> None:
            super().check()
            if self.latent % self.group:
                raise BadInput(
                    f"latent = {self.latent} does not split into groups of {self.group}. "
                    "Make it a multiple of group."
                )
            if self.elites > self.candidates or self.proposals >= self.candidates:
                raise BadInput(
                    f"candidates = {self.candidates} is too few for {self.elites} elites and "
                    f"{self.proposals} proposals. Raise it above both, or lower those."
                )

        @property
        def plans(self) -> bool:
            return self.act_with == "plan"

        @property
        def keeps_plan(self) -> bool:
            return self.plans and self.plan_from == "last plan"

        def update_floats(self, spec: Any) -> int:
            states = self.batch * self.sequence + self.envs * self.candidates * self.plan_horizon
            networks = 3 + 2 * self.critics
            per_state = 8 * self.units + 4 * self.bins + 3 * self.latent
            return networks * (states * per_state + 4 * self.units * (self.units + per_state // 4))

        def for_probe(self) -> dict[str, Any]:
            search = {"plan_horizon": 3, "plan_iterations": 2, "candidates": 8}
            return super().for_probe() | search | {"elites": 2, "proposals": 2}
