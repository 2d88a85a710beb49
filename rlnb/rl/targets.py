"""Target networks: slow copies that give a critic something steady to aim at."""

from torch import nn


def soft_update(target: nn.Module, network: nn.Module, rate: float) -> None:
    """Move each weight of `target` by the share `rate` of the way to that of `network`."""
    for slow, fast in zip(target.parameters(), network.parameters(), strict=True):
        slow.detach().lerp_(fast.detach(), rate)
