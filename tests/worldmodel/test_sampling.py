"""Which sequences replay serves, and the noise that collects them."""

import numpy as np
import pytest
import torch
from helpers import tiny
from scipy import stats

import rlnb
from rlnb.methods.worldmodel import sampling
from rlnb.rl.noise import LastingNoise

ROWS = 5000


def drawn(reward, **changes):
    """The middle rows of many sequences. Stream 0 is the run's own, and 1 is borrowed."""
    replay = rlnb.Replay(10**6)
    index = np.arange(2 * ROWS).reshape(2, ROWS).T
    replay.add({"index": index, "reward": reward(index).astype(np.float32)})
    np.random.seed(0)
    settings = tiny(rlnb.Dreamer, batch=100, updates=100, sequence=4, **changes)
    batches = torch.cat([batch["index"] for batch in sampling.draw(replay, settings)], 1)
    assert batches.shape == (4, 10_000) and (batches.diff(dim=0) == 1).all()
    return batches[2].numpy()


def test_the_recent_share_comes_from_the_runs_own_newest_rows():
    middle = drawn(np.zeros_like, recent_share=0.5)
    newest = (middle >= ROWS - 1001) & (middle < ROWS)
    assert newest.mean() == pytest.approx(0.5 + 0.5 * 0.1, abs=0.02)


@pytest.mark.parametrize("offset", [0, -7])
def test_the_rewarded_share_follows_the_reward_above_the_least(offset):
    middle = drawn(lambda i: offset + (i == 50) + 3 * (i == 7000), rewarded_share=0.4)
    assert [(middle == 50).mean(), (middle == 7000).mean()] == pytest.approx([0.1, 0.3], abs=0.02)


def test_with_no_reward_yet_every_sequence_is_as_likely():
    middle = drawn(np.zeros_like, rewarded_share=1)
    assert stats.kstest(middle, "uniform", (0, 2 * ROWS)).pvalue > 0.01


def test_lasting_noise_is_standard_and_as_correlated_as_asked():
    torch.manual_seed(0)
    noise = LastingNoise(0.7, 5000)
    *_, before, after = (noise.next().numpy() for _ in range(20))
    assert stats.kstest(after, "norm").pvalue > 0.01
    assert np.corrcoef(before, after)[0, 1] == pytest.approx(0.7, abs=0.03)
    assert stats.kstest(noise.uniform(), "uniform", (-1, 2)).pvalue > 0.01
