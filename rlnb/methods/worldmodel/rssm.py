"""The recurrent state-space model (Hafner et al., 2019).

A latent state z is one tensor [..., belief + state]: the deterministic h, then the stochastic s.
"""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlnb.nn.layers import ACTIVATIONS, mlp
from rlnb.rl.distributions import Gaussian, kl

MIN_STD = 0.1


def gaussian(raw: Tensor) -> Gaussian:
    """A layer's outputs [..., 2S] as the mean and the spread of the stochastic state."""
    mean, spread = raw.chunk(2, -1)
    # softplus is several times faster on contiguous memory.
    return Gaussian(mean, F.softplus(spread.contiguous()) + MIN_STD)


class RSSM(nn.Module):
    distribution: Any = staticmethod(gaussian)
    outputs_per_entry = 2  # of the state: a mean and a spread

    def __init__(
        self,
        belief: int,
        state: int,
        hidden: int,
        action: int,
        embedding: int,
        activation: str,
        layer_norm: bool = False,
    ):
        super().__init__()
        self.sizes, self.size = [belief, state], belief + state
        self.activation = ACTIVATIONS[activation]()
        self.entry = nn.Linear(state + action, hidden)
        self.entry_norm = nn.LayerNorm(hidden) if layer_norm else nn.Identity()
        self.cell = nn.GRUCell(hidden, belief)
        outputs = self.outputs_per_entry * state
        self.prior_net = mlp(belief, hidden, 1, outputs, activation, layer_norm=layer_norm)
        # The posterior's first layer is in two halves, so that a whole sequence of observations
        # goes through its half at once.
        self.from_observation = nn.Linear(embedding, hidden)
        self.from_belief = nn.Linear(belief, hidden, bias=False)
        self.posterior_net = nn.Linear(hidden, outputs)

    def advance(self, z: Tensor, action: Tensor) -> Tensor:
        """h_t = GRU(s_{t−1}, a_{t−1}, h_{t−1}), over any leading axes."""
        if z.ndim > 2:
            return self.advance(z.flatten(0, -2), action.flatten(0, -2)).unflatten(0, z.shape[:-1])
        h, s = z.split(self.sizes, -1)
        return self.recur(h, s, action)

    def recur(self, h: Tensor, s: Tensor, action: Tensor) -> Tensor:
        x = self.entry_norm(self.entry(torch.cat([s, action], -1)))
        return self.cell(self.activation(x), h)

    def prior(self, h: Tensor) -> Gaussian:
        """p(s | h): what the model expects before it looks."""
        return self.distribution(self.prior_net(h))

    def imagine(self, z: Tensor, action: Tensor, sample: bool = True) -> Tensor:
        """One step without an observation: the first two lines of PlaNet's equation 4."""
        h = self.advance(z, action)
        prior = self.prior(h)
        return torch.cat([h, prior.sample() if sample else prior.mode()], -1)

    def observe(
        self, z: Tensor, embedding: Tensor, action: Tensor, first: Tensor, sample: bool = True
    ) -> tuple[Tensor, Gaussian]:
        """Filter from `z` [B, Z] through sequences [T, B, ...], to states and posteriors q(s|h, o).

        Row t holds an observation and the action that led to it. Where `first`, memory is wiped.
        """
        keep = (~first)[..., None].float()
        belief_weight = self.from_belief.weight.T
        (h, s), rows = z.split(self.sizes, -1), []
        steps = zip(self.from_observation(embedding), action * keep, keep, strict=True)
        for seen, previous_action, kept in steps:
            h = self.recur(h * kept, s * kept, previous_action)
            hidden = self.activation(seen.addmm(h, belief_weight))  # one layer on o and h
            raw = self.posterior_net(hidden)
            posterior = self.distribution(raw)
            s = posterior.sample() if sample else posterior.mode()
            rows.append((h, s, raw))
        h, s, raw = (torch.stack(column) for column in zip(*rows, strict=True))
        return torch.cat([h, s], -1), self.distribution(raw)

    def overshoot(
        self, z: Tensor, posterior: Gaussian, action: Tensor, first: Tensor, distance: int
    ) -> Iterator[tuple[int, Tensor, Tensor, Tensor]]:
        """Predict every row of the sequences [T, B, ...] from the posterior d rows before it.

        For d = 1 … `distance`, gives d and, for rows d onwards: the predicted states, the KL from
        the fixed posterior to the prediction, and whether both rows lie in one episode.
        """
        same_episode = torch.ones_like(first)
        for d in range(1, distance + 1):
            h = self.advance(z[:-1], action[d:])
            prior = self.prior(h)
            z = torch.cat([h, prior.sample()], -1)
            same_episode = same_episode[:-1] & ~first[d:]
            target = Gaussian(posterior.mean[d:].detach(), posterior.std[d:].detach())
            yield d, z, kl(target, prior), same_episode

    def belief(self, z: Tensor) -> Tensor:
        return z[..., : self.sizes[0]]

    def state(self, z: Tensor) -> Tensor:
        return z[..., self.sizes[0] :]
