import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from rlnb.rl.distributions import Categoricals, Gaussian, categorical_kl, unimix
from rlnb.rl.planners import mppi
from rlnb.rl.scalars import PercentileRange, TwoHot, symexp, symlog


@given(st.floats(-1e8, 1e8), st.sampled_from([2, 11, 255]))
def test_a_two_hot_target_stands_for_its_number_exactly(number, bins):
    value, scalar = torch.tensor(number), TwoHot(bins, 20)
    target = scalar.target(value)
    assert target.sum() == pytest.approx(1) and 1 <= target.count_nonzero() <= 2
    assert scalar.mean(target.log()) == pytest.approx(number, rel=1e-4, abs=1e-4)
    assert symexp(symlog(value)) == pytest.approx(number, rel=1e-5)


def test_a_number_past_the_last_bin_is_put_in_it():
    assert TwoHot(3, 1).target(torch.tensor([-99.0, 99])).tolist() == [[1, 0, 0], [0, 0, 1]]


def test_the_range_is_numpys_and_never_scales_up():
    values = torch.randn(1001, generator=torch.Generator().manual_seed(0))
    low, high = np.percentile(values, [5, 95])
    assert PercentileRange(1).update(values) == pytest.approx(high - low)
    assert PercentileRange(0.5).update(10 * values) == pytest.approx(5 * (high - low))
    assert PercentileRange(1).update(values / 100) == 1


def test_categoricals_are_torchs():
    torch.manual_seed(0)
    q, p = unimix(3 * torch.randn(2, 4, 3), -2).requires_grad_()
    theirs = [torch.distributions.Categorical(chance.T) for chance in (q, p)]
    wanted = torch.distributions.kl_divergence(*theirs).sum()
    assert_close(categorical_kl(Categoricals(q), Categoricals(p)), wanted)
    drawn = Categoricals(q.expand(20_000, 4, 3)).sample().view(-1, 4, 3)
    assert (drawn.sum(1) == 1).all() and (drawn * (1 - drawn) == 0).all()
    assert_close(drawn.mean(0), q, atol=0.015, rtol=0)
    weights = torch.randn(4, 3)
    assert_close(torch.autograd.grad((drawn[0] * weights).sum(), q)[0], weights)


def test_mppi_finds_each_environments_optimum_and_keeps_a_better_proposal():
    torch.manual_seed(0)
    best = torch.tensor([[[0.3, -0.7], [1.0, 0.0]], [[-0.2, 0.9], [0.5, -1.0]]])  # [H, envs, A]
    start = Gaussian(torch.zeros(2, 2, 1, 2), torch.ones(2, 2, 1, 2))

    def score(plans):
        return -1000 * ((plans - best[:, :, None]) ** 2).sum((0, 3))

    rounds, _, _ = mppi(score, start, start.mean, 500, 10, 50, 0.01)
    assert_close(rounds[-1].mean, best, atol=0.04, rtol=0)
    assert mppi(score, start, best[:, :, None], 5, 1, 3, 1)[1].equal(best)
