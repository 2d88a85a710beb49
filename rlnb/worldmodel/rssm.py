"""The recurrent state-space model (Hafner et al., 2019).

A latent state z is one tensor [..., belief + state]: the deterministic h, then the stochastic s.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlnb.nn.distributions import Gaussian
from rlnb.nn.layers import ACTIVATIONS, mlp

MIN_STD = 0.1


def _gaussian(raw: Tensor) -> Gaussian:
    mean, spread = raw.chunk(2, -1)
    # torch's vector code passes over short rows that lie apart.
    return Gaussian(mean, F.softplus(spread.contiguous()) + MIN_STD)


class RSSM(nn.Module):
    def __init__(
        self, belief: int, state: int, hidden: int, action: int, embedding: int, activation: str
    ):
        super().__init__()
        self.sizes, self.size = [belief, state], belief + state
        self.activation = ACTIVATIONS[activation]()
        self.entry = nn.Linear(state + action, hidden)
        self.cell = nn.GRUCell(hidden, belief)
        self.prior_net = mlp(belief, hidden, 1, 2 * state, activation)
        # The posterior's first layer is in two halves, so that a whole sequence of observations
        # goes through its half at once.
        self.from_observation = nn.Linear(embedding, hidden)
        self.from_belief = nn.Linear(belief, hidden, bias=False)
        self.posterior_net = nn.Linear(hidden, 2 * state)

    def advance(self, z: Tensor, action: Tensor) -> Tensor:
        """h_t = GRU(s_{t−1}, a_{t−1}, h_{t−1}), over any leading axes."""
        if z.ndim > 2:
            return self.advance(z.flatten(0, -2), action.flatten(0, -2)).unflatten(0, z.shape[:-1])
        h, s = z.split(self.sizes, -1)
        return self._recur(h, s, action)

    def _recur(self, h: Tensor, s: Tensor, action: Tensor) -> Tensor:
        return self.cell(self.activation(self.entry(torch.cat([s, action], -1))), h)

    def prior(self, h: Tensor) -> Gaussian:
        """p(s | h): what the model expects before it looks."""
        return _gaussian(self.prior_net(h))

    def imagine(self, z: Tensor, action: Tensor, sample: bool = True) -> Tensor:
        """One step without an observation."""
        h = self.advance(z, action)
        prior = self.prior(h)
        return torch.cat([h, prior.draw() if sample else prior.mean], -1)

    def observe(
        self, z: Tensor, embedding: Tensor, action: Tensor, first: Tensor, sample: bool = True
    ) -> tuple[Tensor, Gaussian]:
        """Filter from `z` [B, Z] through sequences [T, B, ...], to states and posteriors q(s|h, o).

        Row t holds an observation and the action that led to it. Where `first`, memory is wiped.
        """
        keep, from_belief = (~first)[..., None].float(), self.from_belief.weight.T
        (h, s), rows = z.split(self.sizes, -1), []
        steps = zip(self.from_observation(embedding), action * keep, keep, strict=True)
        for seen, previous_action, kept in steps:
            h = self._recur(h * kept, s * kept, previous_action)
            raw = self.posterior_net(self.activation(seen.addmm(h, from_belief)))
            s = _gaussian(raw).draw() if sample else _gaussian(raw).mean
            rows.append((h, s, raw))
        h, s, raw = (torch.stack(column) for column in zip(*rows, strict=True))
        return torch.cat([h, s], -1), _gaussian(raw)

    def belief(self, z: Tensor) -> Tensor:
        return z[..., : self.sizes[0]]

    def state(self, z: Tensor) -> Tensor:
        return z[..., self.sizes[0] :]
