import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from rlnb.nn.kfac import KFAC


def joined(weight, bias):
    return torch.cat([weight.flatten(1), bias[:, None]], 1)


def factors_by_hand(conv, linear, images, actions):
    """One sample and one position at a time, with no unfold and no hook."""
    found = [[0, 0], [0, 0]]
    for image, action in zip(images, actions, strict=True):
        first = conv(image[None])
        hidden = first.tanh().flatten()
        logits = linear(hidden)
        slopes = torch.autograd.grad(logits.log_softmax(0)[action], [first, logits])
        padded, one = nn.functional.pad(image, [1] * 4), torch.ones(1, dtype=image.dtype)
        for row in range(2):
            for column in range(2):
                patch = padded[:, 2 * row : 2 * row + 3, 2 * column : 2 * column + 3]
                x, g = torch.cat([patch.flatten(), one]), slopes[0][0, :, row, column]
                found[0] = [found[0][0] + x.outer(x) / 4, found[0][1] + g.outer(g)]
        x, g = torch.cat([hidden.detach(), one]), slopes[1]
        found[1] = [found[1][0] + x.outer(x), found[1][1] + g.outer(g)]
    return [[factor / len(images) for factor in pair] for pair in found]


@given(st.integers(0, 999), st.sampled_from([1e-3, 1e3]))
def test_the_step_is_that_of_explicit_kronecker_products(seed, kl):
    torch.manual_seed(seed)
    conv, linear = nn.Conv2d(2, 3, 3, 2, 1), nn.Linear(12, 4)
    network = nn.Sequential(conv, nn.Tanh(), nn.Flatten(), linear).double()
    network.to(memory_format=torch.channels_last)
    images, actions = torch.randn(9, 2, 4, 4).double(), torch.randint(4, (9,))
    kfac = KFAC(network, damping=0.01, kl=kl, refresh=1, lr=0.25)
    with kfac.tracing() as trace:
        log_prob = network(images).log_softmax(1)[range(9), actions]
    kfac.measure(trace, log_prob)
    assert all(parameter.grad is None for parameter in network.parameters())

    loss, wanted, length = -(torch.randn(9) * log_prob).mean(), [], 0
    factors = factors_by_hand(conv, linear, images, actions)
    for layer, (a, g) in zip((conv, linear), factors, strict=True):
        slope = joined(*torch.autograd.grad(loss, [layer.weight, layer.bias], retain_graph=True))
        fisher = torch.kron(a, g) + 0.01 * torch.eye(slope.numel())
        wanted.append(torch.linalg.solve(fisher, slope.T.flatten()).view(slope.T.shape).T)
        length += (wanted[-1] * slope).sum().item()
    share = min(1, (kl / (0.25**2 * length)) ** 0.5)
    before = [joined(layer.weight, layer.bias) for layer in (conv, linear)]
    assert kfac.step(loss).item() == pytest.approx(share, rel=1e-3)
    assert (share == 1) == (kl > 1)
    for layer, old, direction in zip((conv, linear), before, wanted, strict=True):
        moved = (old - joined(layer.weight, layer.bias)) / (0.025 * share)
        assert_close(moved, direction, rtol=0, atol=2e-3 * direction.abs().max().item())
