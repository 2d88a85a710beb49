import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import distributions as D
from torch import nn
from torch.testing import assert_close

from rlnb.nn import convolutions, images
from rlnb.nn.layers import mlp
from rlnb.nn.normalisers import Normaliser, Whitener
from rlnb.nn.optimiser import Optimiser, RMSprop
from rlnb.rl.distributions import Gaussian, OneHot, TanhNormal, kl, scale_gradient
from rlnb.rl.returns import lambda_return

seeds, unit = st.integers(0, 10**6), st.floats(0, 1)


def gaussian():
    return Gaussian(torch.randn(4, 3).requires_grad_(), (torch.rand(4, 3) + 0.1).requires_grad_())


@given(seeds, unit, st.integers(1, 8))
def test_lambda_return_is_the_weighted_mean_of_n_step_returns(seed, lam, horizon):
    torch.manual_seed(seed)
    reward, value, discount = torch.rand(3, horizon, 2, dtype=torch.float64)
    reach = torch.cat([torch.ones(1, 2), discount]).cumprod(0)
    n_step = (reach[:-1] * reward).cumsum(0) + reach[1:] * value
    shares = [(1 - lam) * lam**n for n in range(horizon - 1)] + [lam ** (horizon - 1)]
    want = torch.tensor(shares, dtype=torch.float64) @ n_step
    assert_close(lambda_return(reward, value, discount, lam)[0], want)


def test_nothing_after_an_ending_counts():
    reward, value = torch.randn(2, 5)
    discount = torch.tensor([0.9, 0.9, 0, 0.9, 0.9])
    assert lambda_return(reward, value, discount, 0.7)[2] == reward[2]


@given(seeds)
def test_kl_agrees_with_torch(seed):
    torch.manual_seed(seed)
    q, p = gaussian(), gaussian()
    assert_close(kl(q, p), D.kl_divergence(D.Normal(*q), D.Normal(*p)).sum(-1))


def test_balancing_keeps_the_kl_and_scales_only_the_posteriors_gradient():
    q, p = gaussian(), gaussian()
    plain, balanced = kl(q, p).sum(), kl(scale_gradient(q, 0.25), p).sum()
    (q0, p0), (q1, p1) = (torch.autograd.grad(x, [q.mean, p.mean]) for x in (plain, balanced))
    assert_close((balanced, q1, p1), (plain, q0 / 4, p0))


@given(seeds)
def test_tanh_normal_density_agrees_with_torch(seed):
    torch.manual_seed(seed)
    ours = TanhNormal(torch.randn(6, 4, dtype=torch.float64) / 2, 1)
    draw = ours.sample()
    theirs = D.TransformedDistribution(D.Normal(*ours.inner), D.TanhTransform())
    assert_close(ours.log_prob(draw), theirs.log_prob(ours.action(draw)).sum(-1))


def test_an_untrained_actor_has_the_papers_spread():
    assert_close(TanhNormal(torch.zeros(2), 5).inner, (torch.zeros(1), torch.tensor([5.0001])))


def test_one_hot_draws_follow_their_chances():
    torch.manual_seed(0)
    chances = torch.tensor([0.1, 0.6, 0.3])
    policy = OneHot(chances.log().expand(20_000, 3))
    assert_close(policy.sample_with(torch.randn(20_000, 3)).mean(0), chances, atol=0.015, rtol=0)
    assert_close(policy.sample().mean(0), chances, atol=0.015, rtol=0)
    assert_close(policy.entropy()[0], D.Categorical(chances).entropy())


@pytest.mark.parametrize("bits", range(1, 9))
@pytest.mark.parametrize("noisy", [False, True])
def test_bit_depth_round_trip_gives_each_levels_lowest_byte(bits, noisy):
    torch.manual_seed(0)
    every, level = torch.arange(256, dtype=torch.uint8), 2 ** (8 - bits)
    numbers = images.dequantise(every, bits, noisy)
    assert numbers.abs().max() <= 0.5
    assert torch.equal(images.quantise(numbers, bits), every // level * level)
    assert (numbers[0] == numbers[1]) == (bits < 8 and not noisy)


@pytest.mark.parametrize(
    "kind, plain, kernel, side",
    [
        (convolutions.ToFewPixels, nn.Conv2d, 4, 6),
        (convolutions.Transposed, nn.ConvTranspose2d, 5, 5),
        (convolutions.FromOnePixel, nn.ConvTranspose2d, 5, 1),
        (convolutions.ToFewChannels, nn.ConvTranspose2d, 6, 7),
    ],
)
def test_a_rearranged_convolution_has_the_values_and_slopes_of_torchs(kind, plain, kernel, side):
    layer = kind(5, 3, kernel, 2).double().to(memory_format=torch.channels_last)
    x = torch.randn(2, 5, side, side, dtype=float, requires_grad=True)
    both = layer(x), plain.forward(layer, x)
    assert_close(*both)
    assert_close(*(torch.autograd.grad(y.sin().sum(), [x, *layer.parameters()]) for y in both))


def test_patches_are_a_transposed_convolution():
    patches, x = images.Patches(5, 3, 64), torch.randn(2, 8, 8, 5)
    nn.init.zeros_(patches.bias)
    kernel = patches.weight.view(8, 8, 3, 5).permute(3, 2, 0, 1)
    want = nn.functional.conv_transpose2d(x.permute(0, 3, 1, 2), kernel, stride=8)
    assert_close(patches(x.flatten(1)), want)


@given(seeds, st.lists(st.integers(1, 20), min_size=2, max_size=5))
def test_running_statistics_equal_those_of_all_rows(seed, sizes):
    torch.manual_seed(seed)
    rows, normaliser = torch.randn(sum(sizes), 3) * 4 + 7, Normaliser(3)
    for some in rows.split(sizes):
        normaliser.update(some)
    assert_close(normaliser.mean, rows.mean(0))
    assert_close(normaliser.variance, rows.var(0, correction=0), atol=1e-4, rtol=1e-4)
    assert_close(normaliser.undo(normaliser(rows)), rows)


@pytest.mark.parametrize("clip", [0.1, 100])
def test_the_optimiser_is_torchs_adam_after_clipping(clip):
    ours = mlp(3, 5, 1, 2, "elu")
    theirs = copy.deepcopy(ours)
    optimiser = Optimiser(ours.parameters(), lr=0.1, clip=clip, eps=1e-3, weight_decay=0.2)
    adam = torch.optim.Adam(theirs.parameters(), 0.1, eps=1e-3, weight_decay=0.2)
    for x in torch.randn(6, 8, 3, generator=torch.Generator().manual_seed(0)):
        optimiser.step(ours(x).square().sum())
        adam.zero_grad()
        theirs(x).square().sum().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), clip)
        adam.step()
    assert_close(list(ours.parameters()), list(theirs.parameters()), atol=1e-4, rtol=1e-4)


def test_warm_up_raises_the_rate_in_equal_steps():
    weight = nn.Parameter(torch.zeros(1))
    optimiser, places = Optimiser([weight], lr=1, clip=10, warmup=4), [0.0]
    for _ in range(6):
        optimiser.step(-weight.sum())  # under a constant gradient, Adam moves by its rate
        places.append(weight.item())
    assert torch.tensor(places).diff().tolist() == pytest.approx([0.25, 0.5, 0.75, 1, 1, 1], 1e-4)


def test_each_copy_in_a_stack_is_clipped_as_if_it_were_alone():
    slopes = torch.randn(5, 2, 3, 4) * torch.tensor([0.01, 100]).view(2, 1, 1)
    stack, *alone = (nn.Parameter(torch.zeros(n, 3, 4)) for n in (2, 1, 1))
    for weight, own in zip([stack, *alone], [slopes, *slopes.split(1, 1)], strict=True):
        optimiser = Optimiser([weight], lr=0.1, clip=1, eps=0.1, stacked=weight is stack)
        for slope in own:
            optimiser.step((weight * slope).sum())
    assert_close(stack, torch.cat(alone))


def test_an_optimiser_leaves_other_modules_without_gradient():
    ours, other = mlp(2, 4, 1, 2, "relu"), mlp(2, 4, 1, 1, "relu")
    Optimiser(ours.parameters(), lr=0.1, clip=1).step(other(ours(torch.randn(8, 2))).sum())
    assert all(p.grad is None for p in other.parameters())
    assert all(p.grad is not None for p in ours.parameters())


def test_whitened_images_have_no_mean_and_unrelated_channels_of_unit_spread():
    torch.manual_seed(0)
    images = torch.rand(4, 4, 3) + torch.randn(60, 4, 4, 3) @ torch.randn(3, 3)
    whitener = Whitener(4, 3)
    for some in images.split([1, 9, 50]):
        whitener.update(some)
    pixels = whitener(images).flatten(0, 2)
    assert whitener(images).mean(0).abs().max() < 1e-3
    torch.testing.assert_close(pixels.T @ pixels / len(pixels), torch.eye(3), atol=1e-2, rtol=0)


def test_rmsprops_steps_are_as_long_as_its_rate_from_the_first():
    weight = torch.nn.Parameter(torch.zeros(1))
    optimiser = RMSprop([weight], lr=0.1, clip=9)
    for steps in range(1, 4):
        optimiser.step(3 * weight.sum())
        assert weight.item() == pytest.approx(-0.1 * steps, rel=1e-3)
