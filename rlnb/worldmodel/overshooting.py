"""Latent overshooting: training the prior on its own predictions, several steps ahead."""

from collections.abc import Iterator

import torch
from torch import Tensor

from rlnb.nn.distributions import Gaussian, kl
from rlnb.worldmodel.rssm import RSSM


def overshoot(
    rssm: RSSM, z: Tensor, posterior: Gaussian, action: Tensor, first: Tensor, distance: int
) -> Iterator[tuple[int, Tensor, Tensor, Tensor]]:
    """Predict every row of the sequences [T, B, ...] from the posterior d rows before it.

    For d = 1 … `distance`, gives d and, for rows d onwards: the predicted states, the KL from
    the fixed posterior to the prediction, and whether both rows lie in one episode.
    """
    same_episode = torch.ones_like(first)
    for d in range(1, distance + 1):
        h = rssm.advance(z[:-1], action[d:])
        prior = rssm.prior(h)
        z = torch.cat([h, prior.draw()], -1)
        same_episode = same_episode[:-1] & ~first[d:]
        target = Gaussian(posterior.mean[d:].detach(), posterior.std[d:].detach())
        yield d, z, kl(target, prior), same_episode
