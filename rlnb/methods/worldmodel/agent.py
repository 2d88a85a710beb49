"""The networks that learn in dreams, and what they learn from."""

import copy
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from rlnb.methods.worldmodel.model import network
from rlnb.methods.worldmodel.variational import WorldModelMethod
from rlnb.nn.optimiser import Optimiser
from rlnb.rl.distributions import ILLEGAL, OneHot, TanhNormal
from rlnb.rl.targets import soft_update

SLOW_CRITIC_RATE = 0.1
LOG_BARRIER = 0.3
LARGEST_BOOST = 5


@dataclass
class Dream:
    """H imagined steps from N starts. Row t of the other fields belongs to the action in z[t]."""

    z: Tensor  # [H + 1, N, Z]
    policy: TanhNormal | OneHot  # over [H, N, A]
    sample: Tensor  # [H, N, A], what `policy.log_prob` scores
    action: Tensor  # [H, N, A], what the model was given
    value: Tensor = field(init=False)  # [critics, H, N]
    returns: Tensor = field(init=False)  # [H, N], the λ-returns
    weight: Tensor = field(init=False)  # [H, N], the discounted chance of getting this far
    entropy_weight: Tensor | float = field(init=False)

    def log_prob(self) -> Tensor:
        return self.policy.log_prob(self.sample)

    def exploration_bonus(self) -> Tensor:
        """The policy's entropy [H, N], and for discrete actions a pull on their log-chances.

        Entropy has no slope where a chance is near zero, so without that pull an action that an
        early, wrong model ruled out would never come back.
        """
        if isinstance(self.policy, OneHot):
            allowed = self.policy.logits * (self.policy.logits > ILLEGAL / 2)
            return self.policy.entropy() + LOG_BARRIER * allowed.mean(-1)
        return self.policy.entropy()

    def entropy(self) -> Tensor:
        """An estimate [..., 1] over the whole dream, from the actions that it took."""
        surprise = -self.log_prob().detach()
        return (surprise.sum((0, -1)) / self.decided.sum((0, -1)))[..., None]

    # Losses written for release 1 read these.

    @property
    def draw(self) -> Tensor:
        return self.sample

    @property
    def decided(self) -> Tensor:
        return torch.ones_like(self.sample[..., 0], dtype=torch.bool)


class Agent(nn.Module):
    """An actor and a critic on latent states [..., Z]. Twin critics also have slow copies."""

    boost: Tensor  # [..., 1], the logarithm of what `entropy` is multiplied by

    def __init__(self, method: WorldModelMethod, extra_inputs: int = 0):
        super().__init__()
        s, size, spec = method.settings, method.model.size, method.spec
        self.settings, self.discrete, self.classes = s, spec.discrete, spec.classes
        self.legal = method.model.legal
        self.lasting_noise = method.lasting_noise and method.lasting_noise.next
        outputs = spec.action_size if spec.discrete else 2 * spec.action_size  # logits, or μ and σ
        self.actor = self.make_network(size + extra_inputs, s.actor_layers, outputs)
        critics = [self.make_network(size, s.critic_layers, 1) for _ in range(s.critics)]
        self.critics = nn.ModuleList(critics)
        self.slow_critics = copy.deepcopy(self.critics) if s.critics > 1 else None
        if s.adapts_entropy:
            self.register_buffer("boost", torch.zeros(1))
        self.to(method.device)
        self.actor_optimiser = self.make_optimiser(method, self.actor, s.actor_lr)
        self.critic_optimiser = self.make_optimiser(method, self.critics, s.critic_lr)

    def make_network(self, inputs: int, layers: int, outputs: int) -> nn.Module:
        return network(self.settings, inputs, layers, outputs)

    def make_optimiser(self, method: WorldModelMethod, network: nn.Module, lr: float) -> Optimiser:
        return method.optimiser(network, lr=lr)

    def outputs(self, z: Tensor) -> Tensor:
        return self.masked(self.actor(z), z)

    def masked(self, logits: Tensor, z: Tensor) -> Tensor:
        legal = self.legal(z)
        return logits if legal is None else torch.where(legal, logits, ILLEGAL)

    def distribution(self, outputs: Tensor) -> TanhNormal | OneHot:
        if self.discrete:
            return OneHot(outputs, self.classes)
        return TanhNormal(outputs, self.settings.start_std)

    def act(self, z: Tensor, sample: bool = False) -> Tensor:
        policy = self.distribution(self.outputs(z))
        if sample and self.lasting_noise:
            return policy.action(policy.sample_with(self.lasting_noise()))
        return policy.action(policy.sample()) if sample else policy.mode()

    def values(self, critics: nn.ModuleList, z: Tensor) -> Tensor:
        """Each critic's values [critics, T, N] of the states [T, N, Z]."""
        return torch.stack([critic(z) for critic in critics])[..., 0]

    def entropy_weight(self) -> Tensor | float:
        s = self.settings
        return s.entropy * self.boost.exp() if s.adapts_entropy else s.entropy

    def adapt(self, entropy: Tensor) -> None:
        """Like SAC's temperature, the bonus grows while `entropy` [..., 1] is short of its target.

        It never falls below its start, or an actor that has seen no reward would chase noise.
        """
        s = self.settings
        shortfall = (s.target_entropy - entropy).clamp(-1, 1)
        self.boost.add_(s.entropy_rate * shortfall).clamp_(0, LARGEST_BOOST)

    def descend(self, actor_loss: Tensor, critic_loss: Tensor) -> None:
        """Each loss moves its own network alone. Slow critics then follow a little of the way."""
        self.actor_optimiser.step(actor_loss, keep_graph=True)
        self.critic_optimiser.step(critic_loss)
        if self.slow_critics is not None:
            soft_update(self.slow_critics, self.critics, SLOW_CRITIC_RATE)
